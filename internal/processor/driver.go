package processor

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
)

// fewRecords is how many a restore may have before it needs the memory that the ballast stands in for.
const fewRecords = 100_000

// A driver moves events into one partition's engine, and work out of it.
type driver struct {
	session   *session
	worker    *worker
	partition *engine.Partition

	calls        sync.WaitGroup
	feeds        []*kafka.Feed
	sources      []source           // the same, as the engine may take from them
	stopWatching context.CancelFunc // the stages before a join's table
	stopAudit    func()             // returns once the changelog's feed is closed
	ends         *engine.EndsSeen   // the latest that was passed on
}

// own runs the partition until it has stopped.
func (w *worker) own() {
	d := &driver{session: w.session, worker: w, partition: engine.New(w.engineConfig())}
	defer w.holdJoins()()
	defer d.closeFeeds()
	defer func() {
		if d.partition.Phase() != engine.Stopped { // a handler has ended this goroutine
			w.abort()
			d.calls.Wait()
		}
	}()
	defer w.running.Store(false)
	defer context.AfterFunc(w.stopAsked, w.wake.Notify)()
	defer context.AfterFunc(w.ctx, w.wake.Notify)()
	alarm := time.AfterFunc(0, w.wake.Notify)
	defer alarm.Stop()

	for d.partition.Phase() != engine.Stopped {
		w.wake.Clear()
		now := time.Now()
		d.deliver(now)
		work := d.partition.Ready(now)
		d.publish()
		d.carryOut(work)
		alarm.Reset(work.Wait)
		if !d.handle() {
			select {
			case <-w.wake:
			case <-w.data:
			}
		}
	}

	finished, err := d.partition.Outcome()
	w.finished.Store(finished)
	w.unfinished = err
	close(w.engineStopped)
	if w.ctx.Err() != nil || err != nil {
		w.announce(stats.Lost)
	} else {
		w.announce(stats.Released)
	}
}

func (w *worker) engineConfig() engine.Config {
	s := w.session
	options := s.cfg
	options.Logger = w.log
	partitions := max(s.topics.described[w.partition.Topic].Partitions, 1) // which is not known of a topic that a pattern has found
	return engine.Config{
		Context: w.ctx, Options: options,
		Plan: w.stage.plan, Inputs: w.inputs, Targets: w.stage.targets,
		Partition: w.partition.Number, Partitions: partitions, Owner: w.signature,
		Store: w.stage.store, Committer: s.committer, Overdraft: &s.overdraft, Meter: w.meter,
		Now: time.Now, Random: rand.Uint64, TimeHeld: s.timeHeld.Load,
		Wake: w.wake.Notify, Woken: func() bool { return len(w.wake) > 0 },
	}
}

// deliver passes on all that has happened since the last turn.
func (d *driver) deliver(now time.Time) {
	w, p := d.worker, d.partition
	if w.stopAsked.Err() != nil { // first, since it also makes requests fail
		p.Step(now, engine.Stop{Revoked: w.revoked.Load()})
	}
	p.Step(now, engine.Rebalanced{Partitions: int(d.session.assignedWeight.Load() / w.stage.weight())})
	for _, event := range w.takeInbox() {
		p.Step(now, event)
	}
	if ends := w.ends.Load(); ends != d.ends {
		d.ends = ends
		p.Step(now, *ends)
	}
	for i, feed := range d.sources {
		if senders := w.senders[i].Swap(nil); senders != nil {
			p.Step(now, engine.SendersSeen{Input: i, Senders: *senders})
		}
		for more := true; more && p.Wants(i); {
			batch, taken, err := feed.Take()
			if err != nil {
				p.Step(now, engine.Failed{Err: err})
			}
			p.Step(now, engine.Fetched{Input: i, Batch: batch, AtEnd: !taken && feed.Drained()})
			more = taken
		}
	}
}

// publish tells other goroutines how the partition stands.
func (d *driver) publish() {
	w, phase := d.worker, d.partition.Phase()
	w.running.Store(phase == engine.Running || phase == engine.Draining)
	w.paused.Store(d.partition.Paused())
	switch phase {
	case engine.Surveying:
		w.announce(stats.Restoring)
	case engine.Running:
		w.hasRun.Store(true)
		w.announce(stats.Running)
	}
	if d.partition.NeedsItsMemory() {
		d.session.ballast.Store(nil)
	}
}

// carryOut blocks for the requests of a task's start, during which the partition has nothing else to do.
func (d *driver) carryOut(work engine.Work) {
	var err error
	switch {
	case work.Failure != nil:
		d.session.fail(work.Failure)
	case work.Survey && d.worker.inputs[0].Pattern != nil:
		err = d.worker.surveyMatched()
	case work.Survey:
		err = d.survey()
	case work.Restore != nil:
		err = d.restore(*work.Restore)
		d.worker.wake.Notify() // its last batch has moved the partition on
	case work.CatchUp:
		err = d.catchUp()
	case work.Open != nil:
		d.openFeeds(work.Open)
		d.watchUpstream()
	}
	if err != nil {
		d.worker.post(engine.Failed{Err: err})
	}
	if work.ReadInputs {
		d.worker.askForInputs()
	}
	if work.Close {
		d.closeFeeds()
	}
	if work.Audit != nil {
		d.audit(*work.Audit)
	}
	for _, call := range work.Calls {
		d.calls.Go(func() { call.Run(d.worker.post) })
	}
}

func (d *driver) handle() (changed bool) {
	now := time.Now()
	d.worker.busySince.Store(now.UnixMilli())
	defer d.worker.busySince.Store(0)
	return d.partition.Handle(now)
}

func (d *driver) survey() error {
	s, w, p := d.session, d.worker, d.worker.stage.plan
	survey, names := engine.Surveyed{DeleteRetention: w.stage.deleteRetention, CompactionLag: w.stage.compactionLag}, ownNames(p)
	var partitions []kafka.Partition // the inputs, and then any table
	for _, in := range w.inputs {
		survey.Commits, names = append(survey.Commits, record.Commit{Topic: in.Name, Partition: w.partition.Number}), append(names, in.Name)
		partitions = append(partitions, kafka.Partition{Topic: in.Name, Number: w.partition.Number})
	}
	if p.Table != nil {
		partitions = append(partitions, w.partition)
	}
	if err := w.readCommits(survey.Commits); err != nil {
		return err
	}
	logs, err := s.admin.LogsOf(w.stopAsked, s.topics.described, partitions)
	if err != nil {
		return err
	}
	if survey.Inputs = logs[:len(w.inputs)]; p.Table != nil {
		survey.Changelog = logs[len(w.inputs)]
	}
	s.topics.noticeExpiry(survey.Commits, survey.Inputs)
	// This comes last, since the logs were given the ids that the session began with.
	err = s.verifyTopics(w.stopAsked, names...)
	if err == nil && p.Table != nil {
		err = s.checkTableAgainst(w.stopAsked, p, survey.Commits)
	}
	if err == nil {
		w.post(survey)
	}
	return err
}

// readCommits fills in those that a task starts from. An input that the task would be the first to read is announced before.
func (w *worker) readCommits(commits []record.Commit) error {
	s := w.session
	err := s.fetcher.StableCommitted(w.stopAsked, commits)
	if err == nil && len(s.unannounced(commits, kafka.Membership{}.Lacks)) > 0 {
		if err = s.announceInputs(w.stopAsked); err == nil {
			err = s.fetcher.StableCommitted(w.stopAsked, commits)
		}
	}
	return cmp.Or(err, s.mode.check(commits))
}

func (d *driver) restore(span engine.Span) error {
	if span.To-span.From > fewRecords {
		d.session.ballast.Store(nil)
	}
	return d.session.clients().Restore(d.worker.stopAsked, d.worker.log, d.worker.partition, span.From, span.To, func(batch record.Batch) error {
		d.partition.Step(time.Now(), engine.Restored{Batch: batch})
		if d.partition.Phase() == engine.Closing {
			return errors.New("the task has ended") // and knows why
		}
		return nil
	})
}

func (d *driver) catchUp() error {
	w := d.worker
	for _, c := range w.stage.copies {
		if err := c.CatchUp(w.stopAsked, w.partition.Number); err != nil {
			return err
		}
	}
	ends, err := d.session.readEnds(w.stopAsked, w)
	if err == nil {
		w.post(engine.CaughtUp{Ends: ends[0]})
	}
	return err
}

func (d *driver) openFeeds(offsets []int64) {
	w := d.worker
	for i, offset := range offsets {
		d.feeds = append(d.feeds, d.session.fetcher.Open(kafka.Partition{Topic: w.inputs[i].Name, Number: w.partition.Number}, offset, w.data.Notify))
		d.sources = append(d.sources, w.guard(i, d.feeds[i]))
	}
	w.feeds.Store(new(d.feeds))
}

// watchUpstream lasts until the table of a join has caught up, or the feeds are closed.
func (d *driver) watchUpstream() {
	w := d.worker
	upstream := engine.NewUpstream(w.stage.plan, w.partition.Number)
	if upstream == nil {
		return
	}
	ctx, cancel := context.WithCancel(w.stopAsked)
	d.stopWatching = cancel
	go func() {
		if err := w.awaitUpstream(ctx, upstream); err != nil && ctx.Err() == nil {
			d.session.fail(err)
		}
	}()
}

// audit reads a stretch of the changelog beside the handlers, since an open transaction can hold it up.
func (d *driver) audit(span engine.Span) {
	w := d.worker
	ctx, cancel := context.WithCancel(w.stopAsked)
	var reading sync.WaitGroup
	reading.Go(func() {
		defer cancel()
		err := d.session.fetcher.Read(ctx, w.partition, span.From, span.To, func(batch record.Batch) error {
			return engine.Audit(w.partition.Topic, w.partition.Number, batch)
		})
		if ctx.Err() == nil {
			w.post(engine.Audited{To: span.To, Err: err})
		}
	})
	d.stopAudit = func() {
		cancel()
		reading.Wait()
	}
}

func (d *driver) closeFeeds() {
	if d.stopAudit != nil {
		d.stopAudit()
	}
	if d.stopWatching != nil {
		d.stopWatching()
	}
	for _, feed := range d.feeds {
		feed.Close()
	}
	d.feeds, d.sources = nil, nil
	d.worker.feeds.Store(nil)
}
