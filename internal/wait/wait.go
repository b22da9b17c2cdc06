// Package wait holds the ways in which the library's goroutines wait: for one another, for a condition and for time.
package wait

import (
	"context"
	"time"
)

// A Signal tells the one goroutine that receives from it to look again.
// Notifications that it has not received yet count as one.
type Signal chan struct{}

// NewSignal returns a signal with no notification pending.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Clear drops a pending notification.
func (s Signal) Clear() {
	select {
	case <-s:
	default:
	}
}

// Wait takes a notification, or waits for d without one. It returns ctx.Err() if ctx ends first.
func (s Signal) Wait(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s:
	case <-time.After(d):
	}
	return nil
}

// Sleep waits for d. It returns ctx.Err() if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error { return Signal(nil).Wait(ctx, d) }

// Until polls, for waits that are rare and not urgent.
func Until(ctx context.Context, holds func() bool) error {
	for !holds() {
		if err := Sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
