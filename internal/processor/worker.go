package processor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/task"
)

// A worker is the goroutine of one assigned partition. It runs one attempt
// after another, each from the last commit, until the partition is taken away.
type worker struct {
	*session
	partition kafka.Partition // of the anchor
	inputs    []plan.Input
	log       *slog.Logger
	outage    kafka.Outage

	// When stopped ends, the worker drains and commits. When ctx ends, it drops everything.
	ctx, stopped context.Context
	abort, stop  context.CancelFunc
	revoked      atomic.Bool

	running atomic.Pointer[attempt] // while it handles messages
	logEnd  atomic.Pointer[sighting]

	done       chan struct{}
	unfinished error // why the drain fell short; set before done is closed
}

// A sighting is where the changelog ended at some moment.
type sighting struct {
	end int64
	at  time.Time
}

func startWorker(s *session, p kafka.Partition, previous *worker) *worker {
	w := &worker{session: s, partition: p, inputs: s.plan.Inputs, done: make(chan struct{})}
	w.log = s.cfg.Logger.With("partition", p.Number)
	if s.plan.Table == nil {
		// Without a table nothing ties the inputs together.
		in := s.plan.Inputs[slices.Index(inputNames(s.plan), p.Topic)]
		if p.Number >= s.topics.described[in.Name].Partitions {
			in.Start = plan.Earliest // added while we ran, so all of it is new
		}
		w.inputs, w.log = []plan.Input{in}, w.log.With("input", in.Name)
	}
	w.outage = kafka.Outage{Deadline: s.cfg.OutageDeadline, Log: w.log}
	w.ctx, w.abort = context.WithCancel(s.ctx)
	w.stopped, w.stop = context.WithCancel(w.ctx)
	go func() {
		defer close(w.done)
		if previous != nil {
			<-previous.done // one partition's handlers never overlap
		}
		returned := false
		defer func() {
			if !returned {
				s.fail(fmt.Errorf("a handler of partition %d ended its goroutine, as testing.T.FailNow does", p.Number))
			}
		}()
		w.run()
		returned = true
	}()
	return w
}

func (w *worker) run() {
	for w.stopped.Err() == nil {
		err := newAttempt(w).run()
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
	if kafka.IsTransient(err) || errors.Is(err, kafka.ErrOutOfRange) {
		return &task.Restart{Err: err}
	}
	return err
}
