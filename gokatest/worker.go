package gokatest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/task"
	"github.com/goka/goka/storage"
)

const (
	never          = 100 * 365 * 24 * time.Hour
	outageDeadline = 5 * time.Minute
)

// A worker drives the task of one partition of one graph.
type worker struct {
	*Tester
	plan      *plan.Plan
	targets   frame.Targets
	partition int32
	commits   []record.Commit
	upTo      stage
	tableEnd  int // when it was last looked at

	task    *task.Task     // nil until it is started again
	parcels []*task.Parcel // in exactly-once mode, those that are not committed
	senders []task.Senders // what the task was last told of each input's
	cancel  context.CancelFunc
	stopped *bool // shared by the graph's workers

	waited time.Duration // for the delays of its present retry, which the clock does not show
}

// Start adds a graph, which handles what its inputs hold already.
func Start[S any](tt *Tester, g *goka.Graph[S]) {
	tt.t.Helper()
	p, err := plan.Of(g)
	tt.must(err)
	stopped := new(bool)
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
	for partition := range tt.partitions {
		w := &worker{Tester: tt, plan: &p, targets: targets, partition: partition, upTo: committed, stopped: stopped, cancel: func() {}}
		for range p.Inputs {
			w.commits = append(w.commits, record.Commit{Offset: record.NoOffset})
		}
		tt.workers = append(tt.workers, w)
	}
	tt.must(tt.settle())
}

func (w *worker) records(topic string) []stored { return w.topic(topic).partitions[w.partition] }

func (w *worker) start() (err error) {
	config := task.Config{
		Logger: slog.New(slog.DiscardHandler), Group: w.plan.Group, Partition: w.partition, Partitions: w.partitions,
		Inputs: w.plan.Inputs, Targets: w.targets, Decide: w.plan.Decide, Time: w.plan.Time, Writer: producer{w.Tester},
		DeferTimeout: never, OutageDeadline: never,
		Committed: func(input int) int64 { return w.commits[input].Offset },
		Now:       w.Now, Random: rand.Uint64, Wake: w.wake.Notify,
	}
	w.parcels, w.senders = nil, make([]task.Senders, len(w.plan.Inputs))
	if w.exactlyOnce {
		config.Submit = func(p *task.Parcel) { w.parcels = append(w.parcels, p) }
	}
	config.Context, w.cancel = context.WithCancel(w.t.Context())
	survey := task.Survey{Commits: w.commits}
	for _, in := range w.plan.Inputs {
		survey.Inputs = append(survey.Inputs, record.Log{End: int64(len(w.records(in.Name)))})
	}
	var changelog record.Batch
	if w.plan.Table != nil {
		config.Store, _ = storage.Memory(storage.Spec{}) // never fails
		for _, r := range w.records(w.plan.Table.Name) {
			changelog = record.Batch{Records: append(changelog.Records, r.Record), Next: r.Offset + 1}
		}
		survey.Changelog.End, w.tableEnd = changelog.Next, int(changelog.Next)
	}
	if w.task, err = task.Start(config, survey); err == nil && w.plan.Table != nil {
		err = w.task.Table().Restore(changelog, 0, nil)
	}
	if err == nil {
		err = w.task.Begin()
	}
	if err == nil {
		w.commits = w.task.Commits()
		w.sight()
	}
	return err
}

func (w *worker) sight() {
	s := task.Sighting{At: w.Now()}
	for _, in := range w.plan.Inputs {
		s.Ends = append(s.Ends, int64(len(w.records(in.Name))))
	}
	w.task.SawInputEnds(s)
}

func (w *worker) crash() {
	w.cancel()
	w.task, *w.stopped, w.replaying = nil, false, true
}

// judge passes on the errors that would end Run.
func (w *worker) judge(err error) error {
	if later, ok := task.IsLater(err); ok {
		if w.waited += later.Delay; w.waited < outageDeadline || !errors.Is(later.Err, codec.ErrUnavailable) {
			return nil
		}
		err = fmt.Errorf("still failing after %s (WithOutageDeadline): %w", outageDeadline, later.Err)
	}
	if _, passing := errors.AsType[*task.Restart](err); passing {
		w.crash()
		return w.judge(w.start())
	}
	*w.stopped = *w.stopped || err != nil
	return err
}

// advance takes the task's checkpoints up to its stage, and reports whether it got any further.
func (w *worker) advance() (progressed bool, err error) {
	if *w.stopped {
		return false, nil
	}
	if w.task == nil {
		if err := w.judge(w.start()); err != nil {
			return false, err
		}
	}
	if err := w.noticeSeeding(); err != nil {
		return false, err
	}
	w.sight()
	for {
		sealed := w.upTo == emitted || w.task.Seal()
		progress, err := w.task.Advance()
		if err == nil && w.upTo == committed && len(w.parcels) > 0 {
			if err = w.transact(); err == nil {
				continue
			}
		}
		if progress.Marked && w.upTo == committed && !w.exactlyOnce {
			w.commits = w.task.Commits()
		}
		progressed = progressed || progress.Marked || err != nil
		if err != nil || sealed || !progress.Marked {
			return progressed, w.judge(err)
		}
	}
}

// noticeSeeding starts the task again if the test has written to its table.
func (w *worker) noticeSeeding() error {
	if w.plan.Table == nil {
		return nil
	}
	records := w.records(w.plan.Table.Name)
	unseen := records[w.tableEnd:]
	w.tableEnd = len(records)
	if !slices.ContainsFunc(unseen, func(s stored) bool { return record.FindStamp(s.Headers) == nil }) {
		return nil
	}
	w.crash()
	return w.judge(w.start())
}

func (w *worker) appendHeads(heads []head) []head {
	if *w.stopped {
		return heads
	}
	for i, offset := range w.task.Through() {
		if waiting := w.records(w.plan.Inputs[i].Name)[offset:]; len(waiting) > 0 {
			heads = append(heads, head{w, i, &waiting[0]})
		}
	}
	return heads
}

func (w *worker) waiting() bool { return !*w.stopped && (w.task.Open() > 0 || w.task.Pending()) }

func (w *worker) handle(input int, message *stored) error {
	err := w.task.Handle(input, &message.Record, nil)
	if err == nil {
		w.waited = 0
	}
	return w.judge(err)
}
