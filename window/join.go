package window

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/goka/goka"
)

const defaultMaxBuffered = 10_000

// A Join describes how to pair the records of two streams that have the same key
// and are close in event time. It needs OnMatch or a handler for unmatched records.
//
// The handlers run as part of a message or a timer's firing, and their errors
// fail it. They must not change the records that they are given.
type Join[L, R any] struct {
	// A right record matches a left one if it is at most Before earlier, and at
	// most After later.
	Before, After time.Duration

	// Grace is how far behind the watermark a record may be. Beyond that it is
	// late, and matches nothing.
	Grace time.Duration

	// OnMatch is called once for each pair, when its second record arrives.
	OnMatch func(e goka.Event, left L, right R) error

	// These are called for a record without a partner, once any would be late.
	OnUnmatchedLeft  func(goka.Event, L) error
	OnUnmatchedRight func(goka.Event, R) error

	// These are called for a late record.
	OnLateLeft  func(goka.Event, L) error
	OnLateRight func(goka.Event, R) error

	// MaxBuffered limits a key's waiting records, both sides together. A message
	// that would add more fails. The default is 10,000.
	MaxBuffered int
}

func (j Join[L, R]) check() error {
	problems := []error{checkDuration("Before", j.Before, 0), checkDuration("After", j.After, 0), checkDuration("Grace", j.Grace, 0)}
	if j.OnMatch == nil && j.OnUnmatchedLeft == nil && j.OnUnmatchedRight == nil {
		problems = append(problems, errors.New("there is no OnMatch, OnUnmatchedLeft or OnUnmatchedRight handler"))
	}
	if j.MaxBuffered < 0 {
		problems = append(problems, fmt.Errorf("MaxBuffered is %d, which is negative", j.MaxBuffered))
	}
	return errors.Join(problems...)
}

// A Joiner has the handlers for a graph whose table uses [JoinCodec]. Bind all
// three. It holds no state of its own.
//
// Invariant: a record is kept while a partner could arrive that is not late. So
// two records that are not late always meet, whatever their order.
type Joiner[L, R any] struct {
	spec                       Join[L, R]
	beforeMs, afterMs, graceMs int64
}

// NewJoiner checks a join, and returns its handlers.
func NewJoiner[L, R any](spec Join[L, R]) (*Joiner[L, R], error) {
	spec.MaxBuffered = cmp.Or(spec.MaxBuffered, defaultMaxBuffered)
	if err := spec.check(); err != nil {
		return nil, fmt.Errorf("window.NewJoiner: %w", err)
	}
	return &Joiner[L, R]{spec, spec.Before.Milliseconds(), spec.After.Milliseconds(), spec.Grace.Milliseconds()}, nil
}

// OnLeft handles a record of the left stream.
func (j *Joiner[L, R]) OnLeft(ctx *goka.Context[JoinState[L, R]], left L) error {
	ms, err := eventMs(ctx)
	if err != nil {
		return err
	}
	state, horizon := ctx.Value(), horizonMs(ctx, j.graceMs)
	if ms < horizon {
		return reportLate(ctx, j.spec.OnLateLeft, left)
	}
	partners := state.right.match(ms-j.beforeMs, ms+j.afterMs)
	state.left.insert(buffered[L]{ms, len(partners) > 0, left})
	err = j.store(ctx, state, j.spec.MaxBuffered)
	for i := 0; i < len(partners) && err == nil && j.spec.OnMatch != nil; i++ {
		err = j.spec.OnMatch(ctx, left, partners[i].record)
	}
	return err
}

// OnRight handles a record of the right stream.
func (j *Joiner[L, R]) OnRight(ctx *goka.Context[JoinState[L, R]], right R) error {
	ms, err := eventMs(ctx)
	if err != nil {
		return err
	}
	state, horizon := ctx.Value(), horizonMs(ctx, j.graceMs)
	if ms < horizon {
		return reportLate(ctx, j.spec.OnLateRight, right)
	}
	partners := state.left.match(ms-j.afterMs, ms+j.beforeMs)
	state.right.insert(buffered[R]{ms, len(partners) > 0, right})
	err = j.store(ctx, state, j.spec.MaxBuffered)
	for i := 0; i < len(partners) && err == nil && j.spec.OnMatch != nil; i++ {
		err = j.spec.OnMatch(ctx, partners[i].record, right)
	}
	return err
}

// OnTimer drops the key's records that can find no more partners. It ignores
// timers that it has not set, so a graph's own timer handler can pass all on to it.
func (j *Joiner[L, R]) OnTimer(ctx *goka.Context[JoinState[L, R]], timer goka.Timer) error {
	horizon, ours := firingHorizonMs(timer, j.graceMs)
	if !ours {
		return nil
	}
	state := ctx.Value()
	left, right := state.left.takeBefore(horizon-j.afterMs), state.right.takeBefore(horizon-j.beforeMs)
	// No limit: a buffer must be able to drain after MaxBuffered has been lowered.
	if err := j.store(ctx, state, math.MaxInt); err != nil || timer.Name == dropTimer {
		return err
	}
	if err := reportUnmatched(ctx, j.spec.OnUnmatchedLeft, left); err != nil {
		return err
	}
	return reportUnmatched(ctx, j.spec.OnUnmatchedRight, right)
}

func (j *Joiner[L, R]) store(ctx *goka.Context[JoinState[L, R]], state JoinState[L, R], limit int) error {
	switch size := state.size(); {
	case size > limit:
		return fmt.Errorf("window: key %.100q would have %d records in its join buffer, but MaxBuffered is %d", ctx.Key(), size, limit)
	case size == 0:
		forget(ctx)
	default:
		ctx.SetValue(state)
		wakeAt(ctx, j.nextExpiryMs(state))
	}
	return nil
}

// nextExpiryMs is the first watermark at which some record's last possible partner is late.
func (j *Joiner[L, R]) nextExpiryMs(state JoinState[L, R]) int64 {
	lastPartnerMs := int64(math.MaxInt64)
	if len(state.left) > 0 {
		lastPartnerMs = state.left[0].ms + j.afterMs
	}
	if len(state.right) > 0 {
		lastPartnerMs = min(lastPartnerMs, state.right[0].ms+j.beforeMs)
	}
	return lastPartnerMs + j.graceMs + 1
}

func reportUnmatched[T any](e goka.Event, onUnmatched func(goka.Event, T) error, expired buffer[T]) error {
	for _, entry := range expired {
		if onUnmatched == nil || entry.matched {
			continue
		}
		if err := onUnmatched(e, entry.record); err != nil {
			return err
		}
	}
	return nil
}
