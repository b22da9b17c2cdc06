package gokatest

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/engine"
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

// A graph is one that has been started.
type graph struct {
	plan    topology.Plan
	targets frame.Targets
	stopped bool
	place   int // among the stages of its app
}

// A worker drives the engine of one partition of one graph, as an instance of its own.
type worker struct {
	tester  *Tester
	graph   *graph
	number  int32
	commits []record.Commit
	upTo    stage

	partition *engine.Partition
	committer *engine.Committer
	cancel    context.CancelFunc
	fetched   []int64          // the next offset to pass on, for each input
	senders   []engine.Senders // what it was last told of each input's
	upstream  *engine.Upstream // while it waits for that
	tableEnd  int              // when that was last looked at

	wait    time.Duration // until its next wall-clock timer
	skipped time.Duration // the delays of its retries, which the clock does not show
}

func (tt *Tester) add(started *graph) {
	p := &started.plan
	targets := p.Targets(func(name string) *record.Route { return tt.topic(name).route })
	targets.Resolve = func(_ context.Context, name string) (*record.Route, error) {
		if p.Allows(name) {
			return tt.topic(name).route, nil
		}
		return nil, nil
	}
	for _, t := range p.Joins {
		targets.Joins[t.Name] = tt.newCopy(t)
	}
	for _, t := range p.Lookups {
		targets.Lookups[t.Name] = tt.newCopy(t)
	}
	started.targets = targets
	for number := range tt.partitions {
		w := &worker{tester: tt, graph: started, number: number, upTo: committed}
		for _, name := range p.InputNames() {
			w.commits = append(w.commits, tt.keptCommit(p.Group, name, number))
		}
		w.start()
		tt.workers = append(tt.workers, w)
	}
}

// start begins on an empty disk.
func (w *worker) start() {
	tt, p := w.tester, &w.graph.plan
	options := config.Config{Logger: slog.New(slog.DiscardHandler), Memory: 1 << 40, DeferTimeout: never, OutageDeadline: outageDeadline}
	durability := engine.AcknowledgedWrites(producer{w}, options)
	if p.Mode(tt.mode) == record.ExactlyOnce {
		durability = engine.Transactions(never, options)
	}
	w.committer = engine.NewCommitter(options, durability, func() {})
	c := engine.Config{
		Options: options, Plan: p, Inputs: p.Inputs, Targets: w.graph.targets, Partition: w.number, Partitions: tt.partitions,
		Committer: w.committer, Meter: stats.NewMeter(len(p.Inputs), new(stats.Latency), nil), Immediate: true,
		Now: tt.Now, Random: rand.Uint64, Wake: tt.wake.Notify, Woken: func() bool { return false },
	}
	c.Context, w.cancel = context.WithCancel(tt.t.Context())
	if p.Table != nil {
		c.Store, _ = storage.Memory(storage.Spec{}) // never fails
	}
	w.partition, w.tableEnd, w.upstream = engine.New(c), len(w.changelog()), nil
}

func (w *worker) crash() {
	w.cancel()
	w.graph.stopped = false
	w.tester.replaying = true
	w.start()
}

func (w *worker) records(topic string) []stored { return w.tester.topic(topic).partitions[w.number] }

func (w *worker) changelog() []stored {
	if w.graph.plan.Table == nil {
		return nil
	}
	return w.records(w.graph.plan.Table.Name)
}

func (w *worker) now() time.Time { return w.tester.Now().Add(w.skipped) }

func (w *worker) step(event engine.Event) { w.partition.Step(w.now(), event) }

func (w *worker) handle() (changed bool) { return !w.graph.stopped && w.partition.Handle(w.now()) }

// advance carries out the engine's work until there is none, and reports whether
// it has committed anything. It returns the errors that would end Run.
func (w *worker) advance() (progressed bool, err error) {
	if w.seeded() && !w.graph.stopped {
		w.crash()
	}
	w.step(w.ends())
	if w.upstream != nil {
		if caughtUp, behind, _ := w.upstream.Look(brokers{w.tester}); behind == "" { // these brokers never fail
			w.upstream, progressed = nil, true
			w.step(caughtUp)
		}
	}
	for again := true; again && !w.graph.stopped; {
		work := w.partition.Ready(w.now())
		if work.Failure != nil {
			w.graph.stopped = true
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
		ends := w.ends()
		survey := engine.Surveyed{Commits: w.commits, Changelog: record.Log{End: ends.Changelog}, DeleteRetention: never, CompactionLag: never}
		for _, end := range ends.Inputs {
			survey.Inputs = append(survey.Inputs, record.Log{End: end})
		}
		w.step(survey)
	case work.Restore != nil:
		w.step(engine.Restored{Batch: batchOf(w.changelog()[work.Restore.From:])})
	case work.CatchUp:
		w.step(engine.CaughtUp{Ends: w.ends()})
	case work.Open != nil:
		w.fetched, w.senders = slices.Clone(work.Open), make([]engine.Senders, len(work.Open))
		w.upstream = engine.NewUpstream(&w.graph.plan, w.number)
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

func batchOf(records []stored) (batch record.Batch) {
	for _, r := range records {
		batch.Records, batch.Next = append(batch.Records, r.Record), r.Offset+1
	}
	return batch
}

func (w *worker) ends() engine.EndsSeen {
	ends := engine.EndsSeen{At: w.tester.Now(), Changelog: int64(len(w.changelog()))}
	for _, in := range w.graph.plan.Inputs {
		ends.Inputs = append(ends.Inputs, int64(len(w.records(in.Name))))
	}
	return ends
}

// seeded reports whether the test has written to the table since the last call.
func (w *worker) seeded() bool {
	unseen := w.changelog()[w.tableEnd:]
	w.tableEnd += len(unseen)
	return slices.ContainsFunc(unseen, func(s stored) bool { return record.FindStamp(s.Headers) == nil })
}
