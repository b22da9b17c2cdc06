package gokatest

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/storage"
)

const (
	never          = 100 * 365 * 24 * time.Hour
	outageDeadline = 5 * time.Minute
)

// A deployment is a graph or app that has been started.
type deployment struct {
	targets []frame.Targets // of each node
	stopped bool

	watcher *eventtime.Watcher // nil if it has no senders
	reading *eventtime.Reading
	readAt  int64 // the tester's changes then
}

// A worker drives the engine of one partition of one deployment, as an instance of its own.
type worker struct {
	tester     *Tester
	deployment *deployment
	task       *topology.Task
	inputs     []topology.Feed
	tables     []topology.Part
	upTo       reach
	fetchTo    []int64 // where each input ends for now, or nil

	partition *engine.Partition
	committer *engine.Committer
	cancel    context.CancelFunc
	fetched   []int64 // the next offset to pass on, for each input
	alignedAt int64   // the tester's changes when it was last told of its senders
	tableEnds []int64 // when they were last looked at

	wait    time.Duration // until its next wall-clock timer
	skipped time.Duration // the delays of its retries, which the clock does not show
}

func (tt *Tester) add(layout *topology.Layout, taskOf func(number int32) *topology.Task) {
	d := &deployment{watcher: eventtime.NewWatcher(layout.Group, layout.Watches), readAt: -1}
	for _, n := range layout.Nodes {
		d.targets = append(d.targets, tt.targetsOf(n))
	}
	for number := range tt.partitions {
		task := taskOf(number)
		w := &worker{tester: tt, deployment: d, task: task, inputs: task.Feeds(), tables: task.Tables(), upTo: committed}
		w.start()
		tt.workers = append(tt.workers, w)
	}
}

func (tt *Tester) targetsOf(n *topology.Node) frame.Targets {
	targets := n.Targets(func(name string) *record.Route { return tt.topic(name).route })
	targets.Resolve = func(_ context.Context, name string) (*record.Route, error) {
		if n.Allows(name) {
			return tt.topic(name).route, nil
		}
		return nil, nil
	}
	for _, t := range n.Joins {
		targets.Joins[t.Name] = tt.newCopy(t)
	}
	for _, t := range n.Lookups {
		targets.Lookups[t.Name] = tt.newCopy(t)
	}
	return targets
}

// start begins on an empty disk.
func (w *worker) start() {
	tt := w.tester
	options := config.Config{Logger: slog.New(slog.DiscardHandler), Memory: 1 << 40, DeferTimeout: never, OutageDeadline: outageDeadline}
	durability := engine.AcknowledgedWrites(producer{w}, options)
	if w.task.Mode(tt.mode) == record.ExactlyOnce {
		durability = engine.Transactions(never, options)
	}
	w.committer = engine.NewCommitter(options, durability, func() {})
	c := engine.Config{
		Options: options, Task: w.task, Meters: engine.NewMeters(w.task, new(stats.Latency), nil), Committer: w.committer, Immediate: true,
		Now: tt.Now, Random: rand.Uint64, Wake: tt.wake.Notify, Woken: func() bool { return false },
	}
	c.Context, w.cancel = context.WithCancel(tt.t.Context())
	for _, targets := range w.deployment.targets {
		store, _ := storage.Memory(storage.Spec{}) // never fails
		c.Bindings = append(c.Bindings, engine.Binding{Targets: targets, Store: store})
	}
	w.partition, w.tableEnds = engine.New(c), w.ends().Changelogs
}

func (w *worker) crash() {
	w.cancel()
	w.deployment.stopped = false
	w.tester.replaying = true
	w.start()
}

func (w *worker) records(topic string) []stored {
	return w.tester.topic(topic).partitions[w.task.Number]
}

func (w *worker) changelog(table int) []stored { return w.records(w.tables[table].Table.Name) }

func (w *worker) now() time.Time { return w.tester.Now().Add(w.skipped) }

func (w *worker) step(event engine.Event) { w.partition.Step(w.now(), event) }

func (w *worker) handle() (changed bool) { return !w.deployment.stopped && w.partition.Handle(w.now()) }

// advance carries out the engine's work until there is none, and reports whether
// it has committed anything. It returns the errors that would end Run.
func (w *worker) advance() (progressed bool, err error) {
	if w.seeded() && !w.deployment.stopped {
		w.crash()
	}
	w.step(w.ends())
	for again := true; again && !w.deployment.stopped; {
		work := w.partition.Ready(w.now())
		if work.Failure != nil {
			w.deployment.stopped = true
			return false, work.Failure
		}
		if w.partition.Phase() == engine.Draining && w.upTo < committed {
			w.crash() // it would never get its commit
			continue
		}
		w.carryOut(work)
		hadRound, err := w.commit()
		if err != nil {
			return false, err
		}
		progressed = progressed || hadRound
		again = hadRound || work.Wait == 0 || work.Retrying || len(work.Calls) > 0 || w.partition.Phase() != engine.Running
	}
	return progressed, nil
}

func (w *worker) carryOut(work engine.Work) {
	switch {
	case work.Survey:
		w.step(w.survey())
	case work.Restore != nil:
		w.step(engine.Restored{Table: work.Restore.Table, Batch: batchOf(w.changelog(work.Restore.Table)[work.Restore.From:])})
	case work.CatchUp:
		w.step(engine.CaughtUp{Ends: w.ends()})
	case work.Open != nil:
		w.fetched, w.alignedAt = slices.Clone(work.Open), -1
	case work.Close:
		w.tester.replaying = true
	case work.Retrying:
		w.skipped += work.Wait
	}
	for _, call := range work.Calls {
		call.Run(w.step)
	}
	w.wait = work.Wait
}

func (w *worker) survey() engine.Surveyed {
	survey, ends := engine.Surveyed{Commits: w.task.Commits()}, w.ends()
	for i, c := range survey.Commits {
		if found, committed := w.tester.commits[w.task.Group][eventtime.Place{Topic: c.Topic, Partition: c.Partition}]; committed {
			survey.Commits[i] = found
		}
	}
	for _, end := range ends.Inputs {
		survey.Inputs = append(survey.Inputs, record.Log{End: end})
	}
	for _, end := range ends.Changelogs {
		survey.Changelogs = append(survey.Changelogs, engine.Changelog{Log: record.Log{End: end}, DeleteRetention: never, CompactionLag: never})
	}
	return survey
}

func batchOf(records []stored) (batch record.Batch) {
	for _, r := range records {
		batch.Records, batch.Next = append(batch.Records, r.Record), r.Offset+1
	}
	return batch
}

func (w *worker) ends() engine.EndsSeen {
	ends := engine.EndsSeen{At: w.tester.Now()}
	for _, in := range w.inputs {
		ends.Inputs = append(ends.Inputs, int64(len(w.records(in.Name))))
	}
	for i := range w.tables {
		ends.Changelogs = append(ends.Changelogs, int64(len(w.changelog(i))))
	}
	return ends
}

// seeded reports whether the test has written to a table since the last call.
func (w *worker) seeded() (seeded bool) {
	for i, end := range w.tableEnds {
		unseen := w.changelog(i)[end:]
		w.tableEnds[i] += int64(len(unseen))
		seeded = seeded || slices.ContainsFunc(unseen, func(s stored) bool { return record.FindStamp(s.Headers) == nil })
	}
	return seeded
}
