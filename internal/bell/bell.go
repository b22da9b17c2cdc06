// Package bell lets any goroutine tell one other to look again, without waiting for it.
package bell

import (
	"context"
	"time"
)

// A Bell is received from by one goroutine. Rings that it has not heard yet count as one.
type Bell chan struct{}

// New returns a silent bell.
func New() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Silence forgets a ring that has not been heard.
func (b Bell) Silence() {
	select {
	case <-b:
	default:
	}
}

// Until polls, for waits that are rare and not urgent.
func Until(ctx context.Context, holds func() bool) error {
	for !holds() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}
