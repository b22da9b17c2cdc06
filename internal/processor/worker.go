package processor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/task"
)

// A worker is the goroutine that has one partition to itself, either as its
// owner or to tend the local copy while someone else owns it.
type worker struct {
	*session
	partition kafka.Partition // of the anchor
	inputs    []plan.Input
	log       *slog.Logger
	outage    backoff.Outage
	meter     *stats.Meter
	// busySince is when the present run of handlers began, or zero. A partition's
	// workers share it, since each waits for the one before.
	busySince *atomic.Int64
	feeds     atomic.Pointer[[]*kafka.Feed] // of the inputs, while they are open

	// When stopped ends, the worker drains and commits. When ctx ends, it drops everything.
	ctx, stopped context.Context
	abort, stop  context.CancelFunc
	owner        bool // guarded by the session's mutex
	revoked      atomic.Bool
	warm         atomic.Bool // as a standby, it has caught up once
	announced    string      // the latest state

	running   atomic.Pointer[attempt] // while it handles messages
	abandoned atomic.Pointer[[]int64] // how far failed attempts had handled each input
	sighted   atomic.Pointer[sighting]
	senders   []atomic.Pointer[task.Senders] // of each input, until the task is told
	paused    atomic.Bool                    // an input waits for other partitions' event time

	outOfReach atomic.Bool // its latest sighting failed

	done       chan struct{}
	unfinished error // why the drain fell short; set before done is closed
}

// A sighting is where the inputs and the changelog ended at some moment.
type sighting struct {
	task.Sighting
	logEnd int64
}

// replaceWorker ends a partition's worker and starts another. The caller holds the mutex.
func (s *session) replaceWorker(p kafka.Partition, job func(*worker)) *worker {
	previous := s.workers[p]
	if previous != nil {
		previous.abort()
	}
	w := &worker{session: s, partition: p, inputs: s.plan.Inputs, done: make(chan struct{})}
	if w.busySince = new(atomic.Int64); previous != nil {
		w.busySince = previous.busySince
	}
	w.log = s.cfg.Logger.With("partition", p.Number)
	if s.plan.Table == nil {
		// Without a table nothing ties the inputs together.
		in := s.plan.Inputs[slices.Index(s.plan.InputNames(), p.Topic)]
		if p.Number >= s.topics.described[in.Name].Partitions {
			in.Start = plan.Earliest // added while we ran, so all of it is new
		}
		w.inputs, w.log = []plan.Input{in}, w.log.With("input", in.Name)
	}
	w.senders = make([]atomic.Pointer[task.Senders], len(w.inputs))
	w.outage = backoff.New(s.cfg)
	w.outage.Log, w.meter = w.log, stats.NewMeter(len(w.inputs), &s.meters.handler, s.cfg.Errors)
	w.ctx, w.abort = context.WithCancel(s.ctx)
	w.stopped, w.stop = context.WithCancel(w.ctx)
	s.workers[p] = w
	go func() {
		defer close(w.done)
		if previous != nil {
			<-previous.done // one partition's handlers never overlap
		}
		returned := false
		defer func() {
			if !returned {
				s.fail(fmt.Errorf("a handler of partition %d: %w", p.Number, errGoexit))
			}
		}()
		job(w)
		returned = true
	}()
	return w
}

// own runs one attempt after another, each from the last commit, until the partition is taken away.
func (w *worker) own() {
	defer w.holdJoins()()
	w.persist(func() error { return newAttempt(w).run() })
	if w.ctx.Err() != nil || w.unfinished != nil {
		w.announce(stats.Lost)
	} else {
		w.announce(stats.Released)
	}
}

func (w *worker) announce(state string) {
	if w.cfg.OnState != nil && state != w.announced {
		w.announced = state
		w.cfg.OnState(w.partition.Topic, w.partition.Number, state)
	}
}

// persist repeats a job that ends with a [task.Restart].
func (w *worker) persist(job func() error) {
	for w.stopped.Err() == nil {
		err := job()
		_, passing := errors.AsType[*task.Restart](err)
		switch {
		case err == nil || w.ctx.Err() != nil:
			return
		case !passing:
			w.fail(err)
			return
		case w.stopped.Err() != nil:
			w.unfinished = err
			return
		}
		if err := w.outage.Endure(w.stopped, err); err != nil && w.stopped.Err() == nil {
			w.fail(err)
			return
		}
	}
}

// restartIfTransient is for the errors of the library's own requests.
func restartIfTransient(err error) error {
	if record.IsTransient(err) || errors.Is(err, record.ErrOutOfRange) {
		return &task.Restart{Err: err}
	}
	return err
}
