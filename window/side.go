package window

import (
	"cmp"
	"math"
	"slices"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/record"
)

// maxInValue is how many records a key's value buffers. Once there are more, new ones go among its parts.
const maxInValue = 8

// One firing drops about this much of a side at the most, so that it fits in memory, in a transaction and in a dead letter.
const (
	maxPieceRecords = 1000
	maxPieceBytes   = 128 << 10
)

const (
	leftParts, rightParts = collections.PartOfValue + "left", collections.PartOfValue + "right"

	// droppedParts has the latest time that each side has dropped, under the name of the side's parts.
	droppedParts = collections.PartOfValue + "dropped"

	// These count, by event time, the late records whose only partners were dropped before they came.
	leftLoneParts, rightLoneParts = leftParts + "-lone", rightParts + "-lone"
)

// A side is the buffered records of one stream, whose type is T, in a value of type S.
//
// A record among the parts is never written again, since one message could match more than fit in
// a changelog record. It is marked only if it has found a partner on arrival. For the rest see [hasPartner].
type side[S, T any] struct {
	ctx      *goka.Context[S]
	inValue  *buffer[T]
	parts    valueParts[S]
	loneName string
	in       func(*S) *buffer[T]
}

func sideOf[S, T any](ctx *goka.Context[S], state *S, name, loneName string, in func(*S) *buffer[T]) side[S, T] {
	return side[S, T]{ctx, in(state), valuePartsOf(ctx, name), loneName, in}
}

func (s *side[S, T]) size() int64 {
	if s.parts.Empty() {
		return int64(len(*s.inValue))
	}
	return int64(len(*s.inValue)) + s.parts.Len() + s.chunkNumber(extraEnding)
}

func timeKeys(fromMs, toMs int64) collections.Keys {
	return collections.Keys{From: collections.Int64Key(fromMs), To: collections.Int64Key(toMs)}
}

// addPart is given one record, or a chunk.
func (s *side[S, T]) addPart(records buffer[T]) error {
	var part S
	*s.in(&part) = records
	data, err := s.parts.codec.Encode(part)
	if err == nil {
		s.parts.change(func(c collections.Collection) { c.Append(collections.Int64Key(records[len(records)-1].ms), data, 0) })
	}
	return err
}

// withParts adds those with some keys to some records of the value, which come first among equals. It stops
// once it has enough, and returns the keys that it has gone through, and how many parts those were.
func (s *side[S, T]) withParts(inValue buffer[T], keys collections.Keys, enough func(records, bytes int) bool) (_ buffer[T], _ collections.Keys, count int, _ error) {
	all, bytes := slices.Clone(inValue), 0
	for key, data := range s.parts.Scan(keys, false) {
		part, err := s.parts.decode(data)
		if err != nil {
			return nil, keys, 0, err
		}
		all, bytes, count = append(all, *s.in(&part)...), bytes+len(data), count+1
		if enough(len(all), bytes) {
			keys.To = record.After(key)
			break
		}
	}
	if len(all) > count { // or else each is a part of its own, and they are in order
		slices.SortStableFunc(all, func(a, b buffered[T]) int { return cmp.Compare(a.ms, b.ms) })
	}
	return all, keys, count, nil
}

// match returns the records from firstMs to lastMs, both included. It may stop at as many as are wanted.
func (s *side[S, T]) match(firstMs, lastMs int64, wanted int) (buffer[T], error) {
	inValue := s.inValue.match(firstMs, lastMs)
	if s.parts.Empty() {
		return inValue, nil
	}
	s.removeLone(firstMs, lastMs)
	spanMs := s.chunkNumber(spanEnding)
	near, _, _, err := s.withParts(inValue, timeKeys(firstMs, lastMs+1+spanMs), func(records, _ int) bool { return spanMs == 0 && records >= wanted })
	return near[near.countBefore(firstMs):near.countBefore(lastMs+1)], err
}

// takeBefore takes only a piece if they are many. It takes all while some are lone, since those are counted from the end.
func (s *side[S, T]) takeBefore(ms int64) (buffer[T], error) {
	inValue := s.inValue.takeBefore(ms)
	if s.parts.Empty() {
		return inValue, nil
	}
	keys, lone := timeKeys(math.MinInt64, ms), partsOf(s.ctx, s.loneName)
	_, hasLone := lone.firstKey(keys)
	taken, keys, count, err := s.withParts(inValue, keys, func(records, bytes int) bool {
		return !hasLone && (records >= maxPieceRecords || bytes >= maxPieceBytes)
	})
	if count > 0 {
		s.parts.deleteRange(keys)
		s.changeChunkNumber(extraEnding, func(was int64) int64 { return was - int64(len(taken)-len(inValue)-count) })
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
func (s *side[S, T]) noteDropped(taken buffer[T]) {
	if len(taken) == 0 {
		return
	}
	lastMs := taken[len(taken)-1].ms
	if dropped := partsOf(s.ctx, droppedParts); !s.droppedFrom(lastMs) {
		dropped.setNumber(s.parts.name, lastMs)
	}
	s.removeLone(math.MinInt64, lastMs)
}

// droppedFrom reports whether the side has dropped a record from a time on, since the key has had parts.
func (s *side[S, T]) droppedFrom(ms int64) bool {
	dropped := partsOf(s.ctx, droppedParts)
	droppedMs, found := dropped.number(s.parts.name)
	return found && droppedMs >= ms
}

// hasPartner reports whether the side has had a record within the reach of another. It is asked by the firing that drops
// the other record, and has taken some from this side. An earlier firing has dropped none that was beyond that reach.
func (s *side[S, T]) hasPartner(taken buffer[T], other *reach, ms int64) bool {
	firstMs, lastMs := other.of(ms)
	return taken.countBefore(firstMs) < taken.countBefore(lastMs+1) || s.droppedFrom(firstMs) || s.firstFrom(firstMs) <= lastMs
}

// markMatched marks those of the taken records that have met a partner. The lone ones
// of a millisecond are its last, since a partner of one meets all that came before.
func (s *side[S, T]) markMatched(taken buffer[T], hasPartner func(ms int64) bool) {
	lone := partsOf(s.ctx, s.loneName)
	for i, entry := range taken {
		count, _ := lone.number(collections.Int64Key(entry.ms))
		isLone := count > 0 && int64(taken.countBefore(entry.ms+1)-i) <= count
		taken[i].matched = entry.matched || !isLone && hasPartner(entry.ms)
	}
}

// addLone keeps a record from passing for matched by a partner that it has not met.
func (s *side[S, T]) addLone(ms int64) {
	lone, key := partsOf(s.ctx, s.loneName), collections.Int64Key(ms)
	count, _ := lone.number(key)
	lone.setNumber(key, count+1)
}

func (s *side[S, T]) removeLone(firstMs, lastMs int64) {
	if lone := partsOf(s.ctx, s.loneName); !lone.Empty() {
		if _, found := lone.firstKey(timeKeys(firstMs, lastMs+1)); found {
			lone.deleteRange(timeKeys(firstMs, lastMs+1))
		}
	}
}
