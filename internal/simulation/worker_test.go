package simulation

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
)

const (
	endsInterval  = 2 * time.Second
	purgeInterval = 3 * time.Second // longer than maxCommitDelay
)

// A worker drives the engine for one partition, as the processor's driver does.
type worker struct {
	world   *world
	group   *group
	process *process
	number  int32

	partition  *engine.Partition
	cancel     context.CancelFunc
	task       *topology.Task
	logs       []*log // of the feeds
	changelogs []*log

	posted  []engine.Event
	woken   bool
	alarmAt time.Time
	feeds   []*feed
	tasks   int // an answer is dropped if its task is over

	formerEpoch uint64 // of an app's first table, when the present task began

	ends     *engine.EndsSeen
	caughtUp []int64 // the ends when the present task began
	calling  map[string]bool
	called   string // the key of the latest call
}

func newWorker(p *process, number int32) *worker {
	world, g := p.world, p.group
	w := &worker{world: world, group: g, process: p, number: number, task: p.layout.Task(number), calling: map[string]bool{}}
	config := engine.Config{
		Options: g.options, Task: w.task, Bindings: p.bindings, Meters: engine.NewMeters(w.task, new(stats.Latency), nil),
		Committer: p.committer, Overdraft: &p.overdraft,
		Now: func() time.Time { return world.now }, Random: world.random.Uint64,
		Wake: w.wake, Woken: func() bool { return world.oneIn(4) },
	}
	config.Context, w.cancel = context.WithCancel(context.Background())
	for _, part := range w.task.Tables() {
		w.changelogs = append(w.changelogs, world.topics[part.Table.Name][number])
	}
	w.partition = engine.New(config)
	for i, in := range w.task.Feeds() {
		w.logs = append(w.logs, world.topics[in.Name][in.Partition])
		if in.Kind != topology.External {
			w.purge(w.logs[i], &config.Meters[in.Part].Inputs[in.Index], new(engine.LoopPurge))
		}
	}
	w.watchEnds()
	w.wake()
	return w
}

func (w *worker) after(delay time.Duration, do func()) {
	w.process.after(delay, func() {
		if w.partition.Phase() != engine.Stopped {
			do()
		}
	})
}

func (w *worker) post(event engine.Event) {
	w.posted = append(w.posted, event)
	w.wake()
}

func (w *worker) wake() {
	if !w.woken {
		w.woken = true
		w.after(w.world.between(10*time.Microsecond, 3*time.Millisecond), w.turn)
	}
}

func (w *worker) stop(revoked bool) {
	w.post(engine.Stop{Revoked: revoked})
	w.after(w.group.options.ShutdownTimeout, func() {
		w.cancel()
		w.wake()
	})
}

func (w *worker) turn() {
	now, posted := w.world.now, w.posted
	w.woken, w.posted, w.world.current = false, nil, w
	for _, event := range posted {
		w.partition.Step(now, event)
	}
	for i, f := range w.feeds {
		w.deliver(i, f)
	}
	work := w.partition.Ready(now)
	w.carryOut(work)
	if w.partition.Handle(now) || work.Wait == 0 {
		w.wake()
	} else if at := now.Add(work.Wait); work.Wait < time.Hour && (at.Before(w.alarmAt) || !w.alarmAt.After(now)) {
		w.alarmAt = at
		w.after(work.Wait, w.wake)
	}
	for _, changelog := range w.changelogs {
		w.checkStore(changelog)
	}
	w.checkEpoch()
	if w.partition.Phase() == engine.Stopped {
		w.process.tidy()
	}
}

func (w *worker) deliver(input int, f *feed) {
	for more := true; more && w.partition.Wants(input); {
		fetched := engine.Fetched{Input: input}
		switch more = f.next < f.end; {
		case f.next < f.log.Start:
			w.partition.Step(w.world.now, engine.Failed{Err: record.ErrOutOfRange})
		case more:
			fetched.Batch = f.log.read(f.next, f.end)
			f.next = fetched.Batch.Next
		default:
			fetched.AtEnd = !f.fetching
		}
		w.partition.Step(w.world.now, fetched)
	}
}

func (w *worker) carryOut(work engine.Work) {
	switch {
	case work.Failure != nil:
		w.process.fail(work.Failure)
	case work.Survey:
		w.survey()
	case work.Restore != nil:
		w.restore(*work.Restore)
	case work.CatchUp:
		w.request(func() {
			ends := w.readEnds()
			w.caughtUp = ends.Inputs
			w.post(engine.CaughtUp{Ends: ends})
		})
	case work.Open != nil:
		w.openFeeds(work.Open)
	}
	if work.ReadInputs {
		w.readInputs()
	}
	if work.Close {
		w.tasks++
		w.closeFeeds()
	}
	for _, span := range work.Audits {
		w.audit(span)
	}
	for _, call := range work.Calls {
		call.Run(func(done engine.Event) {
			key := w.called
			w.after(w.world.between(time.Millisecond, 300*time.Millisecond), func() {
				delete(w.calling, key)
				w.post(done)
			})
		})
	}
}

// request is one of those that start a task.
func (w *worker) request(answer func()) {
	task := w.tasks
	w.after(w.world.latency(), func() {
		switch {
		case task != w.tasks:
		case w.world.strikes(failedRequest):
			w.post(engine.Failed{Err: errTimeout})
		default:
			answer()
		}
	})
}

func (w *worker) survey() {
	survey := engine.Surveyed{Commits: w.task.Commits()}
	w.request(func() {
		for i, c := range survey.Commits {
			survey.Commits[i] = w.group.committed(w.world.topics[c.Topic][c.Partition])
		}
		if len(w.changelogs) > 0 {
			w.formerEpoch = w.group.facts[w.changelogs[0]].Epoch
		}
		if w.task.Displaced(survey.Commits) {
			w.world.fired[displacement]++
			w.process.shutDown()
			return
		}
		w.request(func() {
			for _, l := range w.logs {
				survey.Inputs = append(survey.Inputs, l.Log)
			}
			for _, l := range w.changelogs {
				survey.Changelogs = append(survey.Changelogs, engine.Changelog{Log: l.Log, DeleteRetention: deleteRetention, CompactionLag: compactionLag})
			}
			w.post(survey)
		})
	})
}

func (w *worker) restore(span engine.Span) {
	w.request(func() {
		batch := w.changelogs[span.Table].read(span.From, span.To)
		w.post(engine.Restored{Table: span.Table, Batch: batch})
		if batch.Next < span.To {
			w.restore(engine.Span{Table: span.Table, From: batch.Next, To: span.To})
		}
	})
}

func (w *worker) audit(span engine.Span) {
	w.world.fired[audit]++
	w.request(func() {
		batch := w.changelogs[span.Table].read(span.From, span.To)
		if err := engine.Audit(w.changelogs[span.Table].topic, w.number, batch); err != nil || batch.Next == span.To {
			w.post(engine.Audited{Span: span, Err: err})
		} else {
			w.audit(engine.Span{Table: span.Table, From: batch.Next, To: span.To})
		}
	})
}

func (w *worker) openFeeds(offsets []int64) {
	w.world.tell("%s starts partition %d at %v", w.process.name, w.number, offsets)
	for i, l := range w.logs {
		f := &feed{log: l, worker: w, next: offsets[i], isInbox: w.task.Feeds()[i].Kind == topology.Inlet}
		w.feeds, l.feeds = append(w.feeds, f), append(l.feeds, f)
		if f.isInbox && w.world.strikes(slowInbox) {
			f.fetchIn(w.world.between(0, 4*time.Second))
		} else {
			f.fetch()
		}
	}
}

func (w *worker) closeFeeds() {
	for _, f := range w.feeds {
		f.close()
	}
	w.feeds = nil
}

func (w *worker) readEnds() engine.EndsSeen {
	ends := engine.EndsSeen{At: w.world.now}
	for _, l := range w.logs {
		ends.Inputs = append(ends.Inputs, l.End)
	}
	for _, l := range w.changelogs {
		ends.Changelogs = append(ends.Changelogs, l.End)
	}
	w.ends = new(ends.Following(w.ends))
	return *w.ends
}

// readInputs gets no answer to a request that fails.
func (w *worker) readInputs() {
	seen := engine.InputsSeen{At: w.world.now}
	w.after(w.world.latency(), func() {
		for _, l := range w.logs {
			seen.Inputs = append(seen.Inputs, l.End)
		}
		if !w.world.strikes(failedRequest) {
			w.post(seen)
		}
	})
}

func (w *worker) watchEnds() {
	w.after(endsInterval, func() {
		w.post(w.readEnds())
		w.watchEnds()
	})
}

func (w *worker) purge(inner *log, meter *stats.InputMeter, purge *engine.LoopPurge) {
	w.after(purgeInterval, func() {
		w.purge(inner, meter, purge)
		if w.partition.Phase() != engine.Running {
			return
		}
		if below, due := purge.Next(meter.Committed.Load(), w.group.committed(inner).Offset); due {
			inner.deleteBelow(below)
			purge.Purged = below
		}
	})
}

// beginCall is for the slow part of a handler.
func (w *worker) beginCall(key string) {
	w.world.require(!w.calling[key], "two calls for key %s overlap", key)
	w.calling[key], w.called = true, key
}

func (w *worker) checkEpoch() {
	if w.formerEpoch > 0 && w.partition.Phase() == engine.Running {
		w.world.require(w.group.facts[w.changelogs[0]].Epoch > w.formerEpoch, "%s runs partition %d with an epoch that was taken before", w.process.name, w.number)
	}
}

func (w *worker) checkStore(changelog *log) {
	if d := w.process.diskOf(changelog); d.changed {
		d.changed = false
		for key, value := range d.values(changelog) {
			// Read again after a crash, a plain record's value lies for a moment over the collections of a later one.
			bare, _, _ := strings.Cut(value, collectionsFollow)
			held := changelog.table.everHeld[[2]string{key, value}] || changelog.table.plain[[2]string{key, bare}]
			w.world.require(held, "%s has stored a value that the changelog has not acknowledged", w.process.name)
		}
	}
}

func (p *process) visit() {
	workers := slices.DeleteFunc(p.owned(), func(w *worker) bool { return w.partition.Phase() != engine.Running })
	for _, w := range workers {
		handle, committed := p.group.visitor()
		w.post(engine.VisitAsked{Context: context.Background(), Table: w.changelogs[0].topic, Handle: handle, Commit: true, Visited: new(atomic.Int64), Done: func(err error) {
			if err == nil {
				committed()
			}
		}})
	}
}
