package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/stats"
)

// fewRecords is how many a restore may have before it needs the memory that the ballast stands in for.
const fewRecords = 100_000

// maxOffsetsAhead is how short a restore must be to be fetched before its turn. Such a one takes
// its time waiting for the brokers, which an app would otherwise do for each table after the other.
const maxOffsetsAhead = 1000

// A driver moves events into one partition's engine, and work out of it.
type driver struct {
	session   *session
	worker    *worker
	partition *engine.Partition

	calls      sync.WaitGroup
	feeds      []*kafka.Feed
	sources    []source               // the same, as the engine may take from them
	ahead      map[int]*kafka.Stretch // by table
	stopAudits map[int]func()         // by table; each returns once the changelog's feed is closed

	// These are the latest that were passed on.
	ends    *engine.EndsSeen
	senders *eventtime.Reading
}

// own runs the partition until it has stopped.
func (w *worker) own() {
	d := &driver{session: w.session, worker: w, partition: engine.New(w.engineConfig()), stopAudits: map[int]func(){}, ahead: map[int]*kafka.Stretch{}}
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
	var bindings []engine.Binding
	for _, n := range s.nodes {
		bindings = append(bindings, engine.Binding{Targets: n.targets, Store: n.store})
	}
	return engine.Config{
		Context: w.ctx, Options: options, Task: w.task, Bindings: bindings, Meters: w.meters, Owner: w.signature,
		Committer: s.committer, Overdraft: &s.overdraft,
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
	p.Step(now, engine.Rebalanced{Partitions: int(d.session.assignedTasks.Load())})
	for _, event := range w.takePosted() {
		p.Step(now, event)
	}
	if ends := w.ends.Load(); ends != d.ends {
		d.ends = ends
		p.Step(now, *ends)
	}
	if senders := d.session.readings.latest.Load(); senders != d.senders {
		d.senders = senders
		p.Step(now, engine.SendersSeen{Reading: senders})
	}
	for i, feed := range d.sources {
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
	if paused := d.partition.Paused(); w.paused.Swap(paused) != paused && paused {
		d.session.readings.ask()
	}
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
	case work.Survey && d.session.matches(d.worker.partition.Topic):
		err = d.worker.surveyMatched()
	case work.Survey:
		err = d.survey()
	case work.Restore != nil:
		d.fetchAhead(work.Ahead)
		err = d.restore(*work.Restore)
		d.worker.wake.Notify() // its last batch has moved the partition on
	case work.CatchUp:
		err = d.catchUp()
	case work.Open != nil:
		d.openFeeds(work.Open)
		d.senders = nil // so that this task gets the latest too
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
	for _, span := range work.Audits {
		d.audit(span)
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
	s, w := d.session, d.worker
	survey := engine.Surveyed{Commits: w.task.Commits()}
	if err := w.readCommits(survey.Commits); err != nil {
		return err
	}
	logs, err := s.admin.LogsOf(w.stopAsked, s.topics.described, w.logs)
	if err != nil {
		return err
	}
	survey.Inputs = logs[:len(w.inputs)]
	s.topics.noticeExpiry(survey.Commits[:len(w.inputs)], survey.Inputs)
	// This comes last, since the logs were given the ids that the session began with.
	if err := w.verifyTopics(); err != nil {
		return err
	}
	for i, part := range w.task.Tables() {
		n := s.nodes[part.Index]
		survey.Changelogs = append(survey.Changelogs, engine.Changelog{Log: logs[len(w.inputs)+i], DeleteRetention: n.deleteRetention, CompactionLag: n.compactionLag})
		commits := survey.Commits
		if s.topology.IsApp() {
			commits = s.ofNode(n.Node, commits)
		}
		if err := s.checkTableAgainst(w.stopAsked, n.Node, commits); err != nil {
			return err
		}
	}
	w.post(survey)
	return nil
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
	if err == nil && w.task.Displaced(commits) {
		err = fmt.Errorf("%w: another version was admitted to the group at the same time", errOtherLayout)
	}
	return cmp.Or(err, s.mode.check(commits))
}

func (d *driver) fetchAhead(spans []engine.Span) {
	for _, span := range spans {
		if span.To-span.From <= maxOffsetsAhead {
			d.ahead[span.Table] = d.fetch(span)
		}
	}
}

func (d *driver) fetch(span engine.Span) *kafka.Stretch {
	return d.session.fetcher.Begin(d.worker.table(span.Table), span.From, span.To)
}

func (d *driver) restore(span engine.Span) error {
	if span.To-span.From > fewRecords {
		d.session.ballast.Store(nil)
	}
	changes := d.ahead[span.Table]
	if delete(d.ahead, span.Table); changes == nil {
		changes = d.fetch(span)
	}
	return replica.Restore(d.worker.stopAsked, d.worker.log, changes, func(batch record.Batch) error {
		d.partition.Step(time.Now(), engine.Restored{Table: span.Table, Batch: batch})
		if d.partition.Phase() == engine.Closing {
			return errors.New("the task has ended") // and knows why
		}
		return nil
	})
}

func (d *driver) catchUp() error {
	w := d.worker
	for _, c := range d.session.allCopies() {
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
		d.feeds = append(d.feeds, d.session.fetcher.Open(w.logs[i], offset, w.data.Notify))
		d.sources = append(d.sources, w.guard(i, d.feeds[i]))
	}
	w.feeds.Store(new(d.feeds))
}

// audit reads a stretch of the changelog beside the handlers, since an open transaction can hold it up.
func (d *driver) audit(span engine.Span) {
	w, table := d.worker, d.worker.table(span.Table)
	ctx, cancel := context.WithCancel(w.stopAsked)
	var reading sync.WaitGroup
	reading.Go(func() {
		defer cancel()
		err := d.session.fetcher.Read(ctx, table, span.From, span.To, func(batch record.Batch) error {
			return engine.Audit(table.Topic, table.Number, batch)
		})
		if ctx.Err() == nil {
			w.post(engine.Audited{Span: span, Err: err})
		}
	})
	d.stopAudits[span.Table] = func() {
		cancel()
		reading.Wait()
	}
}

func (d *driver) closeFeeds() {
	for _, stop := range d.stopAudits {
		stop()
	}
	for _, feed := range d.feeds {
		feed.Close()
	}
	for _, changes := range d.ahead {
		changes.Close()
	}
	clear(d.ahead)
	d.feeds, d.sources = nil, nil
	d.worker.feeds.Store(nil)
}
