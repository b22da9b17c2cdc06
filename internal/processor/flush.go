package processor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/goka/goka/internal/wait"
)

// A flushRequest waits until all that was handled when it was made is marked.
type flushRequest struct {
	ctx    context.Context
	marked chan struct{}

	// Set by the worker when it first sees the request.
	through     []int64
	checkpoints int
}

// handled returns how far this attempt or an earlier one has handled each input.
func (a *attempt) handled() []int64 {
	through := a.task.Through()
	if earlier := a.abandoned.Load(); earlier != nil {
		for i := range through {
			through[i] = max(through[i], (*earlier)[i])
		}
	}
	return through
}

// flush asks for a commit from any goroutine, and returns a function that waits for it.
func (w *worker) flush(ctx context.Context) (await func() error) {
	if a := w.running.Load(); a != nil {
		return a.flush(ctx)
	}
	return func() error {
		if w.abandoned.Load() == nil {
			return nil // it has handled nothing yet
		}
		var a *attempt
		if err := wait.Until(ctx, func() bool { a = w.running.Load(); return a != nil || w.ctx.Err() != nil }); a == nil {
			return cmp.Or(err, w.stoppedEarly())
		}
		return a.flush(ctx)()
	}
}

func (w *worker) stoppedEarly() error {
	return fmt.Errorf("topic %s partition %d stopped before it could commit", w.partition.Topic, w.partition.Number)
}

func (a *attempt) flush(ctx context.Context) (await func() error) {
	request := &flushRequest{ctx: ctx, marked: make(chan struct{})}
	a.requestsMu.Lock()
	a.requests = append(a.requests, request)
	a.requestsMu.Unlock()
	a.wake.Notify()
	return func() error {
		select {
		case <-request.marked:
		case <-a.ctx.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
		select {
		case <-request.marked:
		default:
			if !a.finished.Load() {
				return a.stoppedEarly()
			}
		}
		return a.account.sync(ctx, nil)
	}
}

func (a *attempt) answerFlushes() {
	a.requestsMu.Lock()
	defer a.requestsMu.Unlock()
	a.requests = slices.DeleteFunc(a.requests, func(r *flushRequest) bool {
		done, marked := a.task.Work()
		if r.through == nil {
			r.checkpoints = done
			r.through, a.sealWanted = a.handled(), a.task.Pending()
		}
		for i, offset := range a.task.Marked() {
			if offset < r.through[i] || marked < r.checkpoints {
				return r.ctx.Err() != nil
			}
		}
		close(r.marked)
		return true
	})
}
