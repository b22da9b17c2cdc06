package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/replica"
)

// Commit commits all that has been handled, and waits for it.
func (p *Processor) Commit(ctx context.Context) error {
	return p.eachOwner(func(w *worker) error { return w.commit(ctx) })
}

// Visit runs a handler for every key of the partitions that the processor has
// now, and commits. It returns how many it has visited.
func (p *Processor) Visit(ctx context.Context, table string, handle func(*frame.Frame) error) (int64, error) {
	if _, err := p.ownerOf(table); err != nil {
		return 0, err
	}
	if err := p.WaitReady(ctx); err != nil {
		return 0, err
	}
	var visited atomic.Int64
	err := p.eachOwner(func(w *worker) error {
		if !slices.Contains(w.logs, kafka.Partition{Topic: table, Number: w.partition.Number}) {
			return nil
		}
		if !w.running.Load() {
			return w.stoppedEarly()
		}
		if err := w.commit(ctx); err != nil { // a visit meets only stored keys
			return err
		}
		answer := make(chan error, 1)
		w.post(engine.VisitAsked{Context: ctx, Table: table, Handle: handle, Commit: true, Visited: &visited, Done: func(err error) { answer <- err }})
		return w.await(ctx, answer)
	})
	return visited.Load(), err
}

// eachOwner asks the partitions side by side. Unlike an errgroup, it returns all of their errors.
func (p *Processor) eachOwner(ask func(*worker) error) error {
	s := p.current.Load()
	if s == nil {
		return replica.ErrNotRunning
	}
	workers := s.owned()
	results := make([]error, len(workers))
	var asking sync.WaitGroup
	for i, w := range workers {
		asking.Go(func() { results[i] = ask(w) })
	}
	asking.Wait()
	return errors.Join(results...)
}

func (w *worker) commit(ctx context.Context) error {
	if !w.hasRun.Load() {
		return nil // it has handled nothing, and may be busy with a restore
	}
	answer := make(chan error, 1)
	w.post(engine.CommitAsked{Context: ctx, Done: func(err error) { answer <- err }})
	err := w.await(ctx, answer)
	if w.finished.Load() {
		return nil
	}
	return err
}

// await gives up when ctx ends or the partition stops.
func (w *worker) await(ctx context.Context, answer <-chan error) error {
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-w.ctx.Done():
	case <-w.engineStopped:
	}
	if len(answer) > 0 {
		return <-answer
	}
	return w.stoppedEarly()
}

func (w *worker) stoppedEarly() error {
	return fmt.Errorf("topic %s partition %d stopped before it could commit", w.partition.Topic, w.partition.Number)
}
