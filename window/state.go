package window

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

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
	w.beginList(len(s.open))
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
	return w.data, nil
}

func (c *stateCodec[A]) Decode(data []byte) (State[A], error) {
	s, err := c.DecodeLazily(data, frame.WindowHost{})
	for i := range s.open {
		w := &s.open[i]
		if w.value, err = c.aggregate.Decode(w.encoded); err != nil {
			return State[A]{}, fmt.Errorf("window: decode an aggregate: %w", err)
		}
		w.unknown, w.encoded = unknownFieldsIn(c.aggregate, w.encoded), nil
	}
	return State[A]{open: s.open}, err
}

// DecodeLazily implements [frame.LazyCodec].
func (c *stateCodec[A]) DecodeLazily(data []byte, host frame.WindowHost) (State[A], error) {
	r := newReader(data, kindWindows)
	count := r.beginList()
	open := make([]window[A], 0, roomFor(count))
	for i := range count {
		endMs, lengthMs, encoded := r.entry()
		b := bounds{endMs - int64(lengthMs), endMs}
		if lengthMs == 0 || lengthMs > 2*maxStoredMs || i > 0 && open[i-1].compare(b) >= 0 {
			r.fail("a window is empty, too long or out of order")
		}
		if r.err != nil {
			break
		}
		open = append(open, window[A]{bounds: b, encoded: encoded})
	}
	if err := r.finish(); err != nil {
		return State[A]{}, err
	}
	return State[A]{open, c, host}, nil
}
