package kafka

import (
	"context"
	"sync"
	"time"
)

// A gate lets a few goroutines at a time do something that costs a thread or much memory, so
// that neither grows with the partitions. One that takes long stops counting, and so cannot hold the others up for good.
type gate struct {
	places   chan struct{}
	patience time.Duration
}

func newGate(places int, patience time.Duration) gate {
	return gate{make(chan struct{}, places), patience}
}

// newRequestGate is for calls that wait in C for an answer. The Go runtime keeps each thread that it has once needed.
func newRequestGate() gate { return newGate(4, 100*time.Millisecond) }

// enter does not wait once ctx has ended. To leave twice does no harm.
func (g gate) enter(ctx context.Context) (leave func()) {
	select {
	case g.places <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	free := sync.OnceFunc(func() { <-g.places })
	overdue := time.AfterFunc(g.patience, free)
	return func() {
		overdue.Stop()
		free()
	}
}
