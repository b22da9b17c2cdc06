package window

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
)

// A Span is the time from Start up to, but not including, End. Both are in UTC.
type Span struct{ Start, End time.Time }

// A Result is one window of a key, and its aggregate.
type Result[A any] struct {
	Span
	Value A

	// Replaces is set in the update of a session whose span has changed. It has
	// the spans of the sessions that it grew from, which no longer exist and will
	// never close.
	Replaces []Span
}

// State is a key's open windows: the value in an [Aggregator]'s table, whose
// codec must be [Codec].
type State[A any] struct {
	open []window[A] // by end, then start, which is the order of closing

	// In this package's handlers, an aggregate is decoded only when it is needed. A failure then fails the message.
	codec *stateCodec[A]
	host  frame.WindowHost

	// There, open has only those that [windowsEnding] was asked for, and the next. The others stay as they are stored.
	before, after entries
}

// windowsEnding returns the key's state, for a change of the windows that end from one time to another, both included.
// So a message costs little more in a key that has a thousand windows open.
func windowsEnding[A any](ctx *goka.Context[State[A]], fromMs, toMs int64) State[A] {
	s := frame.LazyValue(ctx)
	if s.codec == nil { // it is whole
		return s
	}
	host := s.host
	s, err := s.codec.read(host.Value(), fromMs, toMs)
	host.Undecodable(err)
	s.host = host
	return s
}

func allWindows[A any](ctx *goka.Context[State[A]]) State[A] {
	return windowsEnding(ctx, math.MinInt64, math.MaxInt64)
}

func (s State[A]) count() int { return s.before.count + len(s.open) + s.after.count }

// nextEndMs is for a state that has some window.
func (s State[A]) nextEndMs() int64 {
	if s.before.count > 0 {
		return s.before.firstMs
	}
	return s.open[0].endMs
}

// Open returns the key's windows that have not been closed, ordered by their ends.
// With [Sliding] and [LastN] it returns only the newest.
func (s State[A]) Open() []Result[A] {
	results := make([]Result[A], len(s.open))
	for i := range s.open {
		results[i] = s.decoded(i).result()
	}
	return results
}

// MarshalText always fails. Encoders such as encoding/json would otherwise
// store a State without its windows. Use [Codec].
func (State[A]) MarshalText() ([]byte, error) {
	return nil, errors.New("window: this codec would lose the open windows: declare the table with window.Codec")
}

type bounds struct{ startMs, endMs int64 }

func (b bounds) span() Span { return Span{utc(b.startMs), utc(b.endMs)} }

func instant(ms int64) bounds { return bounds{ms, ms + 1} }

// with returns the least bounds that hold both.
func (b bounds) with(other bounds) bounds {
	return bounds{min(b.startMs, other.startMs), max(b.endMs, other.endMs)}
}

func (b bounds) compare(other bounds) int {
	return cmp.Or(cmp.Compare(b.endMs, other.endMs), cmp.Compare(b.startMs, other.startMs))
}

type window[A any] struct {
	bounds
	value   A
	encoded []byte // nil once value holds it
	unknown unknownFields
}

func (s State[A]) decoded(i int) *window[A] {
	w := &s.open[i]
	if w.encoded != nil {
		w.value, _ = frame.DecodePart(s.host, s.codec.aggregate, w.encoded)
		w.unknown, w.encoded = unknownFieldsIn(s.codec.aggregate, w.encoded), nil
	}
	return w
}

func (w window[A]) result() Result[A] { return Result[A]{Span: w.span(), Value: w.value} }

// ensure returns the window with the given bounds, which it opens if need be.
// The pointer is good until the next change.
func (s *State[A]) ensure(b bounds) *window[A] {
	i, found := slices.BinarySearchFunc(s.open, b, func(w window[A], b bounds) int { return w.compare(b) })
	if !found {
		s.open = slices.Insert(s.open, i, window[A]{bounds: b})
	}
	return s.decoded(i)
}

// takeClosed removes and returns the windows that end at or before the horizon.
func (s *State[A]) takeClosed(horizonMs int64) (closed State[A]) {
	n := sort.Search(len(s.open), func(i int) bool { return s.open[i].endMs > horizonMs })
	closed = *s
	closed.open, s.open = s.open[:n], s.open[n:]
	return closed
}

// Codec returns the codec for an [Aggregator]'s table, given that of its aggregate.
func Codec[A any](aggregate codec.Codec[A]) codec.Codec[State[A]] {
	if aggregate == nil {
		return nil // which goka refuses, with the table's name
	}
	return &stateCodec[A]{aggregate}
}

type stateCodec[A any] struct{ aggregate codec.Codec[A] }

func (c *stateCodec[A]) Encode(s State[A]) ([]byte, error) {
	w := newWriter(kindWindows, len(s.open))
	w.data = slices.Grow(w.data, len(s.before.data)+len(s.open)*usualEntryBytes+len(s.after.data))
	w.beginList(s.count())
	w.data, w.previousMs = append(w.data, s.before.data...), s.before.lastMs
	for _, open := range s.open {
		value := open.encoded
		if value == nil {
			var err error
			if value, err = c.aggregate.Encode(open.value); err == nil {
				value, err = open.unknown.addTo(c.aggregate, value)
			}
			if err != nil {
				return nil, fmt.Errorf("window: encode an aggregate: %w", err)
			}
		}
		w.entry(open.endMs, uint64(open.endMs-open.startMs), value)
	}
	return append(w.data, s.after.data...), nil
}

func (c *stateCodec[A]) Decode(data []byte) (State[A], error) {
	s, err := c.read(data, math.MinInt64, math.MaxInt64)
	for i := range s.open {
		w := &s.open[i]
		if w.value, err = c.aggregate.Decode(w.encoded); err != nil {
			return State[A]{}, fmt.Errorf("window: decode an aggregate: %w", err)
		}
		w.unknown, w.encoded = unknownFieldsIn(c.aggregate, w.encoded), nil
	}
	return State[A]{open: s.open}, err
}

// Lazy implements [frame.Lazy].
func (*stateCodec[A]) Lazy(frame.WindowHost) {}

// DecodeLazily implements [frame.LazyCodec]. It leaves all windows for [windowsEnding].
func (c *stateCodec[A]) DecodeLazily(data []byte, host frame.WindowHost) (State[A], error) {
	return State[A]{codec: c, host: host}, newReader(data, kindWindows).err
}

// usualWindows is how many a message rarely reaches more of.
const usualWindows = 8

func (c *stateCodec[A]) read(data []byte, fromMs, toMs int64) (State[A], error) {
	s, r := State[A]{codec: c}, newReader(data, kindWindows)
	count := r.beginList()
	s.before = r.skipBefore(fromMs, count)
	previous := bounds{endMs: math.MinInt64}
	s.open = make([]window[A], 0, min(count-s.before.count, usualWindows)+1)
	for left := count - s.before.count; left > 0 && r.err == nil; left-- {
		if previous.endMs > toMs {
			s.after = entries{data: r.rest(), count: left}
			return s, nil
		}
		endMs, lengthMs, encoded := r.entry()
		b := bounds{endMs - int64(lengthMs), endMs}
		if lengthMs == 0 || lengthMs > 2*maxStoredMs || endMs <= previous.endMs && previous.compare(b) >= 0 {
			r.fail("a window is empty, too long or out of order")
		}
		s.open, previous = append(s.open, window[A]{bounds: b, encoded: encoded}), b
	}
	if err := r.finish(); err != nil {
		return State[A]{}, err
	}
	return s, nil
}
