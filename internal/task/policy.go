package task

import (
	"errors"
	"fmt"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/plan"
)

// A Later is returned for a message or firing that must wait. The driver passes
// on nothing for the delay, and then carries on where it was. The task carries on meanwhile.
type Later struct {
	Delay time.Duration
	Err   error
}

func (l *Later) Error() string { return l.Err.Error() }

// IsLater looks at the error that Handle returned, and not at what a handler may have wrapped.
func IsLater(err error) (*Later, bool) {
	later, ok := err.(*Later) //nolint:errorlint // as said
	return later, ok
}

// decide settles a failed message. If it returns nil, the frame holds what is
// to be released in the message's place.
func (t *Task) decide(from origin, f *frame.Frame, cause error) error {
	in, now := from.input, t.config.Now()
	f.Discard()
	if f.Firing != nil {
		cause = fmt.Errorf("timer %q of key %.100q: %w", f.Firing.Name, f.Key, cause)
	}
	in.meter.Failures.Add(1)
	t.meter.Errors.Add(from.explain(cause))
	if errors.Is(cause, codec.ErrUnavailable) {
		if in.unavailableSince.IsZero() {
			in.unavailableSince = now
		}
		lasted := now.Sub(in.unavailableSince)
		if lasted >= t.config.OutageDeadline {
			return from.explain(fmt.Errorf("still failing after %s (WithOutageDeadline): %w", t.config.OutageDeadline, cause))
		}
		return &Later{min(50*time.Millisecond+lasted/4, 5*time.Second), from.explain(cause)}
	}
	if _, fatal := errors.AsType[*frame.Fatal](cause); fatal || t.config.Decide == nil || t.config.Context.Err() != nil {
		return from.explain(cause)
	}
	in.attempts, in.unavailableSince = in.attempts+1, time.Time{}
	var decision plan.Decision
	if err := Guard(func() error { decision = t.config.Decide(f, in.attempts, cause); return nil }); err != nil {
		return from.explain(fmt.Errorf("the error policy, asked about %w: %w", cause, err))
	}
	switch {
	case decision.Retry:
		return &Later{decision.Delay, from.explain(cause)}
	case decision.DeadLetter != nil:
		if err := sendDeadLetter(from, f, *decision.DeadLetter, cause); err != nil {
			return from.explain(fmt.Errorf("%w; and its dead letter failed: %w", cause, err))
		}
		in.meter.DeadLetters.Add(1)
		return nil
	case decision.Skip:
		return nil
	default:
		return from.explain(cause)
	}
}
