package task

import (
	"errors"
	"fmt"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/record"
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

func sendDeadLetter(from origin, f *frame.Frame, to plan.Topic, cause error) error {
	header := func(key, format string, value any) record.Header {
		return record.Header{Key: key, Value: fmt.Appendf(nil, format, value)}
	}
	f.Headers = []record.Header{
		header("goka-source-topic", "%s", from.input.Name),
		header("goka-source-partition", "%d", f.Source.Partition),
		header("goka-source-offset", "%d", from.offset),
		header("goka-source-timestamp", "%d", f.Record.Timestamp.UnixMilli()),
		header("goka-attempts", "%d", from.input.attempts),
		header("goka-error", "%.1000s", cause),
	}
	if rekeyed := record.FindHeader(f.Record.Headers, record.RekeyedHeader); rekeyed != nil {
		f.Headers = append(f.Headers, header("goka-source-input", "%s", rekeyed))
	}
	value := f.Record.Value
	if f.Firing != nil {
		value, f.Headers = f.State, append(f.Headers, header("goka-timer", "%s", f.Firing.Name))
	}
	// It gets a new timestamp, or retention could remove an old message at once.
	return f.Emit(record.Draft{
		Outgoing:    record.Outgoing{Topic: to.Name, Key: f.Record.Key, Value: value, Headers: f.Record.Headers},
		Partitioner: to.Partitioner, Err: to.Err,
	})
}
