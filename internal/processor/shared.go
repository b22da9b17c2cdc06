package processor

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
)

// A sharedAnswer has one request at a time made for all who ask.
type sharedAnswer[T any] struct {
	latest atomic.Pointer[answer[T]]
	asking singleflight.Group
}

type answer[T any] struct {
	asked time.Time
	took  time.Duration
	value T
}

// since returns the answer to a request that began after the given time. ask may outlast ctx, since others wait for it too.
func (s *sharedAnswer[T]) since(ctx context.Context, oldest time.Time, ask func() (T, error)) (none T, _ error) {
	for {
		if latest := s.latest.Load(); latest != nil && latest.asked.After(oldest) {
			return latest.value, nil
		}
		select {
		case result := <-s.asking.DoChan("", func() (any, error) { return nil, s.renew(ask) }):
			if result.Err != nil {
				return none, result.Err
			}
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
}

// gatherTime returns how long to wait so that requests take only a fifth of the time, and more callers share each.
func (s *sharedAnswer[T]) gatherTime() time.Duration {
	if latest := s.latest.Load(); latest != nil {
		return min(time.Until(latest.asked.Add(5*latest.took)), time.Second)
	}
	return 0
}

func (s *sharedAnswer[T]) renew(ask func() (T, error)) error {
	asked := time.Now()
	value, err := ask()
	if err == nil {
		s.latest.Store(&answer[T]{asked, time.Since(asked), value})
	}
	return err
}
