package engine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/topology"
)

// A later is the error of a message or firing that must wait. Nothing is handled
// for the delay, but checkpoints move on.
type later struct {
	delay time.Duration
	err   error
}

func (l *later) Error() string { return l.err.Error() }

// asLater looks at the error itself, and not at what a handler may have wrapped.
func asLater(err error) (*later, bool) {
	l, ok := err.(*later) //nolint:errorlint // as said
	return l, ok
}

// discardToMakeRoom drops a failed handler's effects. It reports whether they may only have lacked the
// room that earlier messages' changes take in the key's record. Nothing is then handled until those are spilled.
func (t *task) discardToMakeRoom(f *frame.Frame) bool {
	overfull := f.Overfull
	f.Discard()
	if t.roomFor != f.Key {
		t.roomFor, t.roomsMade = strings.Clone(f.Key), 0
	}
	if !overfull || t.roomsMade == maxRoomsMade || !t.table.MakeRoom(f.Key) {
		t.roomsMade = 0
		return false
	}
	t.roomsMade++
	return true
}

// maxRoomsMade ends the waiting of a message that can never fit, while entries that expire keep bringing new changes.
const maxRoomsMade = 3

// decide settles a failed message. If it returns nil, the frame holds what is
// to be released in the message's place.
func (t *task) decide(from origin, f *frame.Frame, cause error) error {
	in := from.input
	if t.discardToMakeRoom(f) {
		return &later{err: from.explain(cause)}
	}
	if f.Firing != nil {
		cause = fmt.Errorf("timer %q of key %.100q: %w", f.Firing.Name, f.Key, cause)
	}
	in.meter.Failures.Add(1)
	t.meter.Errors.Add(from.explain(cause))
	if errors.Is(cause, codec.ErrUnavailable) {
		delay, err := in.unavailable.Failed(t.turnAt, cause)
		if err != nil {
			return from.explain(err)
		}
		return &later{delay, from.explain(cause)}
	}
	if _, fatal := errors.AsType[*frame.Fatal](cause); fatal || t.config.Plan.Decide == nil || t.config.Context.Err() != nil {
		return from.explain(cause)
	}
	in.attempts++
	in.unavailable.Over()
	var decision topology.Decision
	if err := Guard(func() error { decision = t.config.Plan.Decide(f, in.attempts, cause); return nil }); err != nil {
		return from.explain(fmt.Errorf("the error policy, asked about %w: %w", cause, err))
	}
	switch {
	case decision.Retry:
		return &later{decision.Delay, from.explain(cause)}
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
