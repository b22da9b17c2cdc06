package processor

import (
	"context"
	"fmt"
	"slices"
)

// A flushRequest waits until all that was handled when it was made is marked.
type flushRequest struct {
	ctx     context.Context
	through []int64 // set by the worker when it first sees the request
	marked  chan struct{}
}

// flush asks for a commit from any goroutine, and returns a function that waits for it.
func (a *attempt) flush(ctx context.Context) (wait func() error) {
	request := &flushRequest{ctx: ctx, marked: make(chan struct{})}
	a.requestsMu.Lock()
	a.requests = append(a.requests, request)
	a.requestsMu.Unlock()
	a.wake.Ring()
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
				return fmt.Errorf("topic %s partition %d stopped before it could commit", a.partition.Topic, a.partition.Number)
			}
		}
		return a.account.sync(ctx, nil)
	}
}

func (a *attempt) answerFlushes() {
	a.requestsMu.Lock()
	defer a.requestsMu.Unlock()
	a.requests = slices.DeleteFunc(a.requests, func(r *flushRequest) bool {
		if r.through == nil {
			r.through, a.sealWanted = a.task.Through(), a.task.Pending()
		}
		for i, marked := range a.task.Marked() {
			if marked < r.through[i] {
				return r.ctx.Err() != nil
			}
		}
		close(r.marked)
		return true
	})
}
