package window

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka"
)

const defaultMaxOpen = 10_000

// An Aggregation describes how records of type T are summed up, for each key and
// window, in an aggregate of type A. Windows and Add are required.
//
// The On handlers run as part of a message or a timer's firing, and their errors
// fail it. Changing a value that they are given stores nothing.
type Aggregation[T, A any] struct {
	Windows Windows

	// Grace is how long a window waits for records that are out of order. It closes
	// when the watermark reaches its end plus Grace.
	Grace time.Duration

	// Add returns the aggregate with one more record. A window starts from A's zero
	// value, and no two windows share an aggregate, so Add may change it in place.
	// It must not change the record, which other windows may be given too.
	Add func(aggregate A, record T) A

	// Merge combines two sessions that a record has bridged, and may change either.
	// Sessions need it, and other windows refuse it.
	Merge func(earlier, later A) A

	// OnUpdate is called for each window that a record was added to.
	OnUpdate func(goka.Event, Result[A]) error

	// OnClose is called once for each window, with its final aggregate.
	OnClose func(goka.Event, Result[A]) error

	// OnLate is called once for a record that has missed a window. If only some of
	// its hopping windows had closed, it has been added to the others.
	//
	// With sessions, a record is late if it is more than Grace behind the watermark
	// and inside no open session.
	OnLate func(goka.Event, T) error

	// MaxOpen limits a key's open windows. A message that would open more fails.
	// The default is 10,000.
	MaxOpen int
}

func (a Aggregation[T, A]) check() error {
	problems := []error{a.Windows.check(a.MaxOpen), checkDuration("Grace", a.Grace, 0)}
	if a.Add == nil {
		problems = append(problems, errors.New("there is no Add function"))
	}
	if a.Windows.sessions() && a.Merge == nil {
		problems = append(problems, errors.New("sessions need a Merge function"))
	}
	if a.Windows.sizeMs > 0 && a.Merge != nil {
		problems = append(problems, errors.New("only sessions use a Merge function"))
	}
	if a.MaxOpen < 0 {
		problems = append(problems, fmt.Errorf("MaxOpen is %d, which is negative", a.MaxOpen))
	}
	return errors.Join(problems...)
}

// An Aggregator has the handlers for a graph whose table uses [Codec]. Bind both:
// without OnTimer no window would close. It holds no state of its own.
type Aggregator[T, A any] struct {
	spec    Aggregation[T, A]
	graceMs int64
}

// NewAggregator checks an aggregation, and returns its handlers.
func NewAggregator[T, A any](spec Aggregation[T, A]) (*Aggregator[T, A], error) {
	spec.MaxOpen = cmp.Or(spec.MaxOpen, defaultMaxOpen)
	if err := spec.check(); err != nil {
		return nil, fmt.Errorf("window.NewAggregator: %w", err)
	}
	return &Aggregator[T, A]{spec, spec.Grace.Milliseconds()}, nil
}

// A change is what a record did to its key's windows.
type change[A any] struct {
	added, late bool
	updates     []Result[A] // left empty without OnUpdate, to spare the allocation
}

// OnMessage adds a record to its windows.
func (a *Aggregator[T, A]) OnMessage(ctx *goka.Context[State[A]], record T) error {
	ms, err := eventMs(ctx)
	if err != nil {
		return err
	}
	state, horizon := ctx.Value(), horizonMs(ctx, a.graceMs)
	limit := max(a.spec.MaxOpen, len(state.open)) // windows from before MaxOpen was lowered still take records

	var c change[A]
	if a.spec.Windows.sessions() {
		c = a.addToSession(&state, record, ms, horizon)
	} else {
		c = a.addToFixed(&state, record, ms, horizon)
	}
	if len(state.open) > limit {
		return fmt.Errorf("window: key %.100q would have %d open windows, but MaxOpen is %d", ctx.Key(), len(state.open), a.spec.MaxOpen)
	}
	if c.added {
		a.store(ctx, state) // before any handler can change an aggregate
	}

	for _, update := range c.updates {
		if err := a.spec.OnUpdate(ctx, update); err != nil {
			return err
		}
	}
	if c.late {
		return reportLate(ctx, a.spec.OnLate, record)
	}
	return nil
}

// OnTimer closes the key's windows that are due. It ignores timers that it has
// not set, so a graph's own timer handler can pass all on to it.
func (a *Aggregator[T, A]) OnTimer(ctx *goka.Context[State[A]], timer goka.Timer) error {
	horizon, ours := firingHorizonMs(timer, a.graceMs)
	if !ours {
		return nil
	}
	state := ctx.Value()
	closed := state.takeClosed(horizon)
	a.store(ctx, state)
	if a.spec.OnClose == nil || timer.Name == dropTimer {
		return nil
	}
	for _, w := range closed {
		if err := a.spec.OnClose(ctx, w.result()); err != nil {
			return err
		}
	}
	return nil
}

func (a *Aggregator[T, A]) addToFixed(state *State[A], record T, ms, horizonMs int64) (c change[A]) {
	windows := &a.spec.Windows
	for start := windows.firstStartAfter(ms); start <= ms; start += windows.hopMs {
		end := start + windows.sizeMs
		if end <= horizonMs {
			c.late = true
			continue
		}
		w := state.ensure(bounds{start, end})
		w.value, c.added = a.spec.Add(w.value, record), true
		if a.spec.OnUpdate != nil {
			c.updates = append(c.updates, w.result())
		}
	}
	return c
}

func (a *Aggregator[T, A]) store(ctx *goka.Context[State[A]], state State[A]) {
	if len(state.open) == 0 {
		forget(ctx)
		return
	}
	ctx.SetValue(state)
	wakeAt(ctx, state.open[0].endMs+a.graceMs)
}

func reportLate[T any](e goka.Event, onLate func(goka.Event, T) error, record T) error {
	e.MarkLate()
	if onLate == nil {
		return nil
	}
	return onLate(e, record)
}

// addToSession merges the record with the sessions that it touches.
//
// Invariant: every closed session ended at or before the horizon, and no open
// one starts before such an end. A record behind the horizon is taken only inside
// an open session, where it cannot move the start. So a closed session is never
// overlapped, and nothing need be remembered of it.
func (a *Aggregator[T, A]) addToSession(state *State[A], record T, ms, horizonMs int64) change[A] {
	holdsRecord := func(w window[A]) bool { return w.startMs <= ms && ms < w.endMs }
	if ms < horizonMs && !slices.ContainsFunc(state.open, holdsRecord) {
		return change[A]{late: true}
	}

	own := bounds{ms, ms + a.spec.Windows.gapMs}
	merged := window[A]{bounds: own}
	touched := make([]bounds, 0, 2)
	apart := state.open[:0]
	for _, w := range state.open {
		switch {
		case w.endMs <= own.startMs || own.endMs <= w.startMs:
			apart = append(apart, w)
			continue
		case len(touched) == 0:
			merged.value = w.value
		default:
			merged.value = a.spec.Merge(merged.value, w.value)
		}
		merged.bounds = bounds{min(merged.startMs, w.startMs), max(merged.endMs, w.endMs)}
		touched = append(touched, w.bounds)
	}
	merged.value = a.spec.Add(merged.value, record)
	state.open = apart
	*state.ensure(merged.bounds) = merged

	if a.spec.OnUpdate == nil {
		return change[A]{added: true}
	}
	update := merged.result()
	for _, b := range touched {
		if b != merged.bounds {
			update.Replaces = append(update.Replaces, b.span())
		}
	}
	return change[A]{added: true, updates: []Result[A]{update}}
}
