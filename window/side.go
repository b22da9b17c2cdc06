package window

import (
	"cmp"
	"math"
	"slices"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/collections"
)

// maxInValue is how many records a key's value buffers. Once there are more, new ones go among its parts.
const maxInValue = 8

const (
	leftParts, rightParts = collections.PartOfValue + "left", collections.PartOfValue + "right"

	// droppedParts has the latest time that each side has dropped, under the name of the side's parts.
	droppedParts = collections.PartOfValue + "dropped"
)

// A side is the buffered records of one stream, whose type is T, in a value of type S.
//
// A record among the parts is never written again, since one message could match more than fit in
// a changelog record. It is marked only if it has found a partner on arrival. For the rest see [hasPartner].
type side[S, T any] struct {
	inValue *buffer[T]
	parts   parts[S]
	in      func(*S) *buffer[T]
}

func sideOf[S, T any](ctx *goka.Context[S], state *S, name string, in func(*S) *buffer[T]) side[S, T] {
	return side[S, T]{in(state), partsOf(ctx, name), in}
}

func (s *side[S, T]) size() int64 { return int64(len(*s.inValue)) + s.parts.Len() }

func timeKeys(fromMs, toMs int64) collections.Keys {
	return collections.Keys{From: collections.Int64Key(fromMs), To: collections.Int64Key(toMs)}
}

func (s *side[S, T]) insert(entry buffered[T], inValue bool) error {
	if inValue {
		s.inValue.insert(entry)
		return nil
	}
	var part S
	*s.in(&part) = buffer[T]{entry}
	data, err := s.parts.encode(part)
	if err == nil {
		s.parts.change(func(c collections.Collection) { c.Append(collections.Int64Key(entry.ms), data, 0) })
	}
	return err
}

// withParts adds those from one time up to another to some records of the value, which arrived before them.
func (s *side[S, T]) withParts(inValue buffer[T], fromMs, toMs int64, wanted int) (buffer[T], error) {
	if s.parts.Empty() {
		return inValue, nil
	}
	all := slices.Clone(inValue)
	for _, data := range s.parts.Scan(timeKeys(fromMs, toMs), false) {
		part, err := s.parts.decode(data)
		if err != nil {
			return nil, err
		}
		all = append(all, *s.in(&part)...)
		if len(all) >= wanted {
			break
		}
	}
	if len(inValue) > 0 {
		slices.SortStableFunc(all, func(a, b buffered[T]) int { return cmp.Compare(a.ms, b.ms) })
	}
	return all, nil
}

// match returns the records from firstMs to lastMs, both included. It may stop at as many as are wanted.
func (s *side[S, T]) match(firstMs, lastMs int64, wanted int) (buffer[T], error) {
	return s.withParts(s.inValue.match(firstMs, lastMs), firstMs, lastMs+1, wanted)
}

func (s *side[S, T]) takeBefore(ms int64) (buffer[T], error) {
	taken, err := s.withParts(s.inValue.takeBefore(ms), math.MinInt64, ms, math.MaxInt)
	if len(taken) > 0 {
		s.parts.deleteRange(timeKeys(math.MinInt64, ms))
	}
	return taken, err
}

// firstFrom returns the time of the first record from a time on, or maxStoredMs.
func (s *side[S, T]) firstFrom(ms int64) int64 {
	firstMs := int64(maxStoredMs)
	if i := s.inValue.countBefore(ms); i < len(*s.inValue) {
		firstMs = (*s.inValue)[i].ms
	}
	if s.parts.Empty() {
		return firstMs
	}
	if key, found := s.parts.firstKey(timeKeys(ms, firstMs)); found {
		return collections.KeyInt64(key)
	}
	return firstMs
}

// noteDropped takes the records that a firing has taken from the side.
func (s *side[S, T]) noteDropped(dropped *parts[S], taken buffer[T]) {
	if len(taken) > 0 {
		dropped.setNumber(s.parts.declared.Name, taken[len(taken)-1].ms)
	}
}

// hasPartner reports whether the side has had a record from firstMs to lastMs. It is asked when the other
// record is dropped. Records are dropped in order, so none that has gone by then was later than lastMs.
func (s *side[S, T]) hasPartner(dropped *parts[S], firstMs, lastMs int64) bool {
	droppedMs, found := dropped.number(s.parts.declared.Name)
	return found && droppedMs >= firstMs || s.firstFrom(firstMs) <= lastMs
}
