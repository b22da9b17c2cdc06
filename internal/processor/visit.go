package processor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/task"
)

const (
	// sweepInterval is how often a table with seen ids is walked for those that are due.
	sweepInterval = time.Hour

	walkSteps = 256 // between two runs of messages
)

// A visit is a walk with a handler, which the worker's goroutine carries out.
type visit struct {
	ctx    context.Context
	handle func(*frame.Frame) error
	walk   task.Walk
	over   chan error
}

// Visit runs a handler for every key of the partitions that the processor has
// now, and commits. It returns how many it has visited.
func (p *Processor) Visit(ctx context.Context, table string, handle func(*frame.Frame) error) (int64, error) {
	if p.plan.Table == nil || p.plan.Table.Name != table {
		return 0, fmt.Errorf("table %s is not the processor's", table)
	}
	if err := p.WaitReady(ctx); err != nil {
		return 0, err
	}
	s := p.current.Load()
	if s == nil {
		return 0, replica.ErrNotRunning
	}
	workers := s.owned()
	results := make([]error, len(workers))
	var visited atomic.Int64
	var visiting sync.WaitGroup
	for i, w := range workers {
		visiting.Go(func() { results[i] = w.visit(ctx, handle, &visited) })
	}
	visiting.Wait()
	return visited.Load(), errors.Join(results...)
}

func (w *worker) visit(ctx context.Context, handle func(*frame.Frame) error, visited *atomic.Int64) error {
	a := w.running.Load()
	if a == nil {
		return w.stoppedEarly()
	}
	if err := a.flush(ctx)(); err != nil { // a walk meets only stored keys
		return err
	}
	v := &visit{ctx: ctx, handle: handle, over: make(chan error, 1)}
	a.requestsMu.Lock()
	a.visits = append(a.visits, v)
	a.requestsMu.Unlock()
	a.wake.Notify()
	select {
	case err := <-v.over:
		visited.Add(v.walk.Visited)
		return errors.Join(err, a.flush(ctx)())
	case <-a.ctx.Done():
		return w.stoppedEarly()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// walk takes some steps of a visit or a sweep, if one is due.
func (a *attempt) walk(now time.Time) (worked bool, err error) {
	a.requestsMu.Lock()
	var v *visit
	if len(a.visits) > 0 {
		v = a.visits[0]
	}
	a.requestsMu.Unlock()
	if v != nil {
		a.stepVisit(v)
		return true, nil
	}
	if !a.plan.Dedups || now.Before(a.sweepAt) {
		return false, nil
	}
	for i := 0; i < walkSteps && err == nil && !a.sweep.Done && !a.task.Due(); i++ {
		err = a.task.Sweep(&a.sweep)
	}
	if a.sweep.Done {
		a.sweep, a.sweepAt = task.Walk{}, now.Add(sweepInterval)
	}
	return true, err
}

func (a *attempt) stepVisit(v *visit) {
	err := v.ctx.Err()
	for i := 0; i < walkSteps && err == nil && !v.walk.Done && (i == 0 || !a.interrupted()); i++ {
		err = a.task.Visit(&v.walk, v.handle)
	}
	if err != nil || v.walk.Done {
		a.requestsMu.Lock()
		defer a.requestsMu.Unlock()
		a.visits = a.visits[1:]
		v.over <- err
	}
}
