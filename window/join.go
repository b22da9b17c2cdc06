package window

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

const defaultMaxBuffered = 10_000_000

// A Join describes how to pair the records of two streams that have the same key
// and are close in event time. It needs OnMatch or a handler for unmatched records.
//
// The handlers run as part of a message or a timer's firing, and their errors
// fail it. They must not change the records that they are given.
type Join[L, R any] struct {
	// A right record matches a left one if it is at most Before earlier, and at
	// most After later.
	Before, After time.Duration

	// Windows, in place of those two, has records match if they are in the same tumbling or calendar window.
	Windows Windows

	// Grace is how far behind the watermark a record may be, or with Windows its window's end,
	// and still meet all its partners. Beyond that it is late, and meets those that are still stored.
	Grace time.Duration

	// OnMatch is called once for each pair, when its second record arrives.
	OnMatch func(e goka.Event, left L, right R) error

	// These are called for a record without a partner, once any would be late.
	// A record that arrives after that time is only reported as late.
	OnUnmatchedLeft  func(goka.Event, L) error
	OnUnmatchedRight func(goka.Event, R) error

	// ReportAllUnmatched has such a record reported as unmatched too, at once, if no
	// stored one matches it. An outer join then has a result for every record.
	ReportAllUnmatched bool

	// These are called for a late record, which may have missed a partner, after its
	// matches. It may still be matched later on, or be reported as unmatched.
	OnLateLeft  func(goka.Event, L) error
	OnLateRight func(goka.Event, R) error

	// MaxBuffered limits a key's waiting records, both sides together. A message
	// that would add more fails. The default is 10,000,000.
	MaxBuffered int
}

func (j Join[L, R]) check() error {
	problems := []error{checkDuration("Before", j.Before, 0), checkDuration("After", j.After, 0), checkDuration("Grace", j.Grace, 0)}
	if j.Windows.kind != 0 {
		problems = append(problems, j.Windows.err)
		if !j.Windows.followEachOther() {
			problems = append(problems, fmt.Errorf("a join needs tumbling or calendar windows, and these are %s", j.Windows))
		}
		if j.Before != 0 || j.After != 0 {
			problems = append(problems, errors.New("a join goes by Windows, or by Before and After, and not by both"))
		}
	}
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
	spec        Join[L, R]
	left, right reach
	graceMs     int64
	rule        record.WindowRule
	roomy
}

// NewJoiner checks a join, and returns its handlers.
func NewJoiner[L, R any](spec Join[L, R]) (*Joiner[L, R], error) {
	spec.MaxBuffered = cmp.Or(spec.MaxBuffered, defaultMaxBuffered)
	if err := spec.check(); err != nil {
		return nil, fmt.Errorf("window.NewJoiner: %w", err)
	}
	beforeMs, afterMs, graceMs := spec.Before.Milliseconds(), spec.After.Milliseconds(), spec.Grace.Milliseconds()
	return &Joiner[L, R]{
		spec: spec, left: reach{beforeMs, afterMs, spec.Windows}, right: reach{afterMs, beforeMs, spec.Windows}, graceMs: graceMs,
		rule: record.WindowRule{Windows: "Join", Grace: graceMs}, roomy: frame.NewRoomy(bufferRoom(spec.MaxBuffered)),
	}, nil
}

// buffers are a key's two sides, while a message or firing is handled.
type buffers[L, R any] struct {
	state *JoinState[L, R]
	left  side[JoinState[L, R], L]
	right side[JoinState[L, R], R]
}

func buffersOf[L, R any](ctx *goka.Context[JoinState[L, R]]) buffers[L, R] {
	state := new(ctx.Value())
	return buffers[L, R]{
		state: state,
		left:  sideOf(ctx, state, leftParts, leftLoneParts, func(s *JoinState[L, R]) *buffer[L] { return &s.left }),
		right: sideOf(ctx, state, rightParts, rightLoneParts, func(s *JoinState[L, R]) *buffer[R] { return &s.right }),
	}
}

func (b *buffers[L, R]) size() int64 { return b.left.size() + b.right.size() }

func (b *buffers[L, R]) hasParts() bool { return !b.left.parts.Empty() || !b.right.parts.Empty() }

func (b *buffers[L, R]) valueHasRoom() bool { return b.state.size() < maxInValue && !b.hasParts() }

// OnLeft handles a record of the left stream.
func (j *Joiner[L, R]) OnLeft(ctx *goka.Context[JoinState[L, R]], left L) error {
	b := buffersOf(ctx)
	as := role[L, R]{&j.left, &j.right, j.spec.OnMatch, j.spec.OnUnmatchedLeft, j.spec.OnLateLeft}
	return (&meeting[L, R, L, R]{Joiner: j, role: as, ctx: ctx, buffers: &b, own: &b.left, other: &b.right}).handle(left)
}

// OnRight handles a record of the right stream.
func (j *Joiner[L, R]) OnRight(ctx *goka.Context[JoinState[L, R]], right R) error {
	b := buffersOf(ctx)
	onMatch := func(e goka.Event, right R, left L) error { return j.spec.OnMatch(e, left, right) }
	as := role[R, L]{&j.right, &j.left, onMatch, j.spec.OnUnmatchedRight, j.spec.OnLateRight}
	return (&meeting[L, R, R, L]{Joiner: j, role: as, ctx: ctx, buffers: &b, own: &b.right, other: &b.left}).handle(right)
}

// partnersWanted is one if it matters only whether there are any.
func (j *Joiner[L, R]) partnersWanted() int {
	if j.spec.OnMatch == nil {
		return 1
	}
	return math.MaxInt
}

// OnTimer drops the key's records that can find no more partners, in several firings if they are many. It
// ignores timers that it has not set, so a graph's own timer handler can pass all on to it.
func (j *Joiner[L, R]) OnTimer(ctx *goka.Context[JoinState[L, R]], timer goka.Timer) error {
	horizon, ours := firingHorizonMs(timer, j.graceMs)
	if !ours {
		return nil
	}
	limitsOf(ctx, j.rule)
	b := buffersOf(ctx)
	hadParts := b.hasParts()
	if hadParts && !j.keepsChunks(ctx) { // a firing may leave some of what is due, so it must take nothing that is due later
		horizon = min(horizon, j.dropHorizonMs(&b))
	}
	left, right, err := j.takeBefore(&b, horizon)
	if err != nil {
		return err
	}
	if hadParts {
		j.markMatched(ctx, &b, left, right)
		setDeadLetter(ctx, func() (JoinState[L, R], error) { return JoinState[L, R]{left, right}, nil })
	}
	ctx.CancelTimer(closeMoreTimer)
	ctx.CancelTimer(dropMoreTimer)
	if b.size() == 0 {
		forget(ctx)
	} else {
		ctx.SetValue(*b.state)
		wakeAfter(ctx, timer, j.dropHorizonMs(&b)+j.lagMs(ctx))
	}
	if onlyDrops(timer) {
		return nil
	}
	if err := reportUnmatched(ctx, j.spec.OnUnmatchedLeft, left); err != nil {
		return err
	}
	return reportUnmatched(ctx, j.spec.OnUnmatchedRight, right)
}

// takeBefore takes the records that can find no partner from a horizon on, or a piece of them.
func (j *Joiner[L, R]) takeBefore(b *buffers[L, R], horizonMs int64) (buffer[L], buffer[R], error) {
	left, leftErr := b.left.takeBefore(j.left.keptFrom(horizonMs))
	right, rightErr := b.right.takeBefore(j.right.keptFrom(horizonMs))
	return left, right, cmp.Or(leftErr, rightErr)
}

// markMatched marks those of the dropped records whose partners came after them.
func (j *Joiner[L, R]) markMatched(ctx *goka.Context[JoinState[L, R]], b *buffers[L, R], left buffer[L], right buffer[R]) {
	if j.spec.OnUnmatchedLeft != nil {
		b.left.markMatched(left, func(ms int64) bool { return b.right.hasPartner(right, &j.left, ms) })
	}
	if j.spec.OnUnmatchedRight != nil {
		b.right.markMatched(right, func(ms int64) bool { return b.left.hasPartner(left, &j.right, ms) })
	}
	b.left.noteDropped(left)
	b.right.noteDropped(right)
	if !b.hasParts() {
		dropped := partsOf(ctx, droppedParts)
		dropped.change(collections.Collection.Clear)
	}
}

// dropHorizonMs is the first horizon at which some record's last possible partner is late.
func (j *Joiner[L, R]) dropHorizonMs(b *buffers[L, R]) int64 {
	return min(j.left.dropHorizonMs(b.left.firstFrom(math.MinInt64)), j.right.dropHorizonMs(b.right.firstFrom(math.MinInt64)))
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
