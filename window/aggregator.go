package window

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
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

	// Merge combines the aggregates of two runs of records, and may change either.
	// Sessions, Sliding and LastN need it, and other windows refuse it.
	Merge func(earlier, later A) A

	// Distinct, if it is set, returns a record's id. A window then takes only the first record
	// of each id, and may have any number of ids. It needs tumbling, hopping or calendar windows.
	Distinct func(record T) string

	// OnUpdate is called for each window that a record was added to.
	OnUpdate func(goka.Event, Result[A]) error

	// OnClose is called once for each window, with its final aggregate.
	OnClose func(goka.Event, Result[A]) error

	// OnLate is called once for a record that has missed a window. If only some of
	// its hopping or sliding windows had closed, it has been added to the others.
	//
	// With sessions, a record is late if it could be part of one that has closed.
	// EveryN and LastN have no late records.
	OnLate func(goka.Event, T) error

	// MaxOpen limits a key's open windows. A message that would open more fails.
	// The default is 10,000. It does not apply to Sliding, which has one for each millisecond of Grace at the most.
	MaxOpen int
}

// Count returns an aggregation that counts the records in each window.
func Count[T any](windows Windows, grace time.Duration) Aggregation[T, int64] {
	count := Aggregation[T, int64]{Windows: windows, Grace: grace, Add: func(n int64, _ T) int64 { return n + 1 }}
	if windows.merges() {
		count.Merge = func(earlier, later int64) int64 { return earlier + later }
	}
	return count
}

func (a Aggregation[T, A]) check() error {
	problems := []error{a.Windows.check(a.MaxOpen), checkDuration("Grace", a.Grace, 0)}
	if a.Add == nil {
		problems = append(problems, errors.New("there is no Add function"))
	}
	if a.Windows.merges() && a.Merge == nil {
		problems = append(problems, errors.New("sliding windows, LastN and sessions need a Merge function"))
	}
	if a.Windows.kind != 0 && !a.Windows.merges() && a.Merge != nil {
		problems = append(problems, errors.New("only sliding windows, LastN and sessions use a Merge function"))
	}
	if a.Distinct != nil && (a.Windows.merges() || a.Windows.ByArrival()) {
		problems = append(problems, fmt.Errorf("distinct ids need tumbling, hopping or calendar windows, and these are %s", a.Windows))
	}
	if a.Windows.records > 0 && a.Grace != 0 {
		problems = append(problems, errors.New("EveryN and LastN go by the order of arrival, and take no Grace"))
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
	rule    record.WindowRule
	rooms   *rooms
	roomy
}

// NewAggregator checks an aggregation, and returns its handlers.
func NewAggregator[T, A any](spec Aggregation[T, A]) (*Aggregator[T, A], error) {
	spec.MaxOpen = cmp.Or(spec.MaxOpen, defaultMaxOpen)
	if err := spec.check(); err != nil {
		return nil, fmt.Errorf("window.NewAggregator: %w", err)
	}
	graceMs := spec.Grace.Milliseconds()
	rooms := newRooms(spec.Windows, graceMs, spec.MaxOpen)
	return &Aggregator[T, A]{spec, graceMs, spec.Windows.rule(graceMs), rooms, frame.NewRoomy(rooms.atFirst())}, nil
}

// A change is what a record did to its key's windows.
type change[A any] struct {
	id          string // the record's, with Distinct
	added, late bool
	aggregate   A           // one that it was added to
	updates     []Result[A] // left empty without OnUpdate, to spare the allocation
}

// OnMessage adds a record to its windows.
func (a *Aggregator[T, A]) OnMessage(ctx *goka.Context[State[A]], record T) error {
	ms, err := eventMs(ctx)
	if err != nil {
		return err
	}
	frame.WindowHostOf(ctx).StateRoom(a.rooms.byCount)
	switch a.spec.Windows.kind {
	case sliding:
		return a.addToSliding(ctx, record, ms)
	case everyN:
		return a.addToEveryN(ctx, record, ms)
	case lastN:
		return a.addToLastN(ctx, record, ms)
	default:
		return a.addToValue(ctx, record, ms)
	}
}

// addToValue is for the windows that are all in the key's value.
func (a *Aggregator[T, A]) addToValue(ctx *goka.Context[State[A]], record T, ms int64) error {
	if hasWindowsInParts(ctx) {
		return otherKind(ctx)
	}
	run, firstMs, lastMs := frame.RunOf[T](frame.WindowHostOf(ctx))
	if firstMs == 0 {
		return errNoEventTime
	}
	state, closed := windowsEnding(ctx, min(ms, firstMs)+1, a.spec.Windows.lastEndMs(max(ms, lastMs))), limitsOf(ctx, a.rule)
	limit := max(a.spec.MaxOpen, state.count()) // windows from before MaxOpen was lowered still take records
	var c change[A]
	a.add(ctx, &state, &c, record, ms, closed)
	most := state.count()
	if run != nil {
		state, c, most = a.addRun(ctx, state, c, run, closed)
	}
	if most > limit {
		return fmt.Errorf("window: key %.100q would have %d open windows, but MaxOpen is %d", ctx.Key(), most, a.spec.MaxOpen)
	}
	if failed(ctx) {
		return nil
	}
	if c.added {
		a.store(ctx, state) // before any handler can change an aggregate
		stateRoomFor(a.rooms, ctx, c.aggregate, state.count())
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

// addRun also returns the most windows that were open meanwhile. It takes copies, which the loop moves to the heap.
func (a *Aggregator[T, A]) addRun(e goka.Event, state State[A], c change[A], run frame.Run[T], closed limits) (_ State[A], _ change[A], most int) {
	most = state.count()
	for ms, record := range run {
		a.add(e, &state, &c, record, ms, closed)
		most = max(most, state.count())
	}
	return state, c, most
}

func (a *Aggregator[T, A]) add(e goka.Event, state *State[A], c *change[A], record T, ms int64, closed limits) {
	if a.spec.Distinct != nil {
		c.id = a.spec.Distinct(record)
	}
	switch windows := &a.spec.Windows; windows.kind {
	case sessions:
		if a.missesSession(e, *state, ms, closed) {
			c.late = true
		} else {
			a.addToSession(state, c, record, ms)
		}
	case byCalendar:
		a.addToWindow(e, state, c, record, ms, windows.calendar.around(ms), closed)
	default:
		for start := windows.firstStartAfter(ms); start <= ms; start += windows.hopMs {
			a.addToWindow(e, state, c, record, ms, bounds{start, start + windows.sizeMs}, closed)
		}
	}
}

// OnTimer closes the key's windows that are due. It ignores timers that it has
// not set, so a graph's own timer handler can pass all on to it.
func (a *Aggregator[T, A]) OnTimer(ctx *goka.Context[State[A]], timer goka.Timer) error {
	horizon, ours := firingHorizonMs(timer, a.graceMs)
	if !ours {
		return nil
	}
	startMs, report := limitsOf(ctx, a.rule).startMs, a.spec.OnClose != nil && !onlyDrops(timer)
	if hasWindowsInParts(ctx) {
		if a.spec.Windows.kind != sliding || partsOf(ctx, slidingParts).Empty() {
			return otherKind(ctx)
		}
		return a.closeSliding(ctx, startMs, horizon, report)
	}
	state := windowsEnding(ctx, math.MinInt64, horizon)
	closed := state.takeClosed(horizon)
	a.store(ctx, state)
	dropIDs(ctx, horizon)
	if n := len(closed.open); n > 0 && a.spec.Windows.kind == sessions {
		a.rememberSession(ctx, closed.open[n-1].endMs)
	}
	if !report {
		return nil
	}
	results := closed.Open()
	if failed(ctx) {
		return nil
	}
	for _, w := range results {
		if err := a.spec.OnClose(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

func (a *Aggregator[T, A]) addToWindow(e goka.Event, state *State[A], c *change[A], record T, ms int64, b bounds, closed limits) {
	if b.endMs <= closed.horizonMs || ms < closed.startMs {
		c.late = true
		return
	}
	b.startMs = max(b.startMs, closed.startMs)
	if a.spec.Distinct != nil && !firstIn(e, b, c.id) {
		return
	}
	w := state.ensure(b)
	w.value, c.added = a.spec.Add(w.value, record), true
	c.aggregate = w.value
	if a.spec.OnUpdate != nil {
		c.updates = append(c.updates, w.result())
	}
}

func (a *Aggregator[T, A]) store(ctx *goka.Context[State[A]], state State[A]) {
	if state.count() == 0 {
		forget(ctx)
		return
	}
	ctx.SetValue(state)
	wakeAt(ctx, state.nextEndMs()+a.graceMs)
}

func reportLate[T any](e goka.Event, onLate func(goka.Event, T) error, record T) error {
	e.MarkLate()
	if onLate == nil {
		return nil
	}
	return onLate(e, record)
}
