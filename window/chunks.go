package window

import (
	"github.com/goka/goka"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
)

// An entry of a collection costs several times as much as a record in the value. So an inner join in an app gathers a side's
// records in the value, and moves them to its parts in chunks. A chunk lies under the time of its last record, and is dropped with that.
//
// A graph does not, since it may be upgraded one instance at a time, and an earlier release would take a chunk for one record.

// A side is moved once it has more than maxChunkRecords in the value, or the value is over maxChunkBytes.
const maxChunkRecords, maxChunkBytes = 32, 4 << 10

const maxDropDelayMs = 5000

// chunksParts has two numbers for each side, under the name of its parts and these endings.
const (
	chunksParts = collections.PartOfValue + "chunks"
	spanEnding  = " span"  // the most by which a chunk's first record has been before its last
	extraEnding = " extra" // how many more records the chunks have than there are chunks
)

func (s *side[S, T]) chunkNumber(ending string) int64 {
	numbers := partsOf(s.ctx, chunksParts)
	if numbers.Empty() {
		return 0
	}
	n, _ := numbers.number(s.parts.name + ending)
	return n
}

func (s *side[S, T]) changeChunkNumber(ending string, change func(int64) int64) {
	was := s.chunkNumber(ending)
	if is := change(was); is != was {
		numbers := partsOf(s.ctx, chunksParts)
		numbers.setNumber(s.parts.name+ending, is)
	}
}

// moveToChunks cuts the records in the value into chunks that span at most some time, so a search reads few that it does not want.
func (s *side[S, T]) moveToChunks(maxSpanMs int64) error {
	var spanMs, extra int64
	for rest := *s.inValue; len(rest) > 0; {
		chunk := rest.takeBefore(rest[0].ms + maxSpanMs + 1)
		if err := s.addPart(chunk); err != nil {
			return err
		}
		spanMs, extra = max(spanMs, chunk[len(chunk)-1].ms-chunk[0].ms), extra+int64(len(chunk)-1)
	}
	*s.inValue = nil
	s.changeChunkNumber(spanEnding, func(was int64) int64 { return max(was, spanMs) })
	s.changeChunkNumber(extraEnding, func(was int64) int64 { return was + extra })
	return nil
}

func (r *reach) maxChunkSpanMs(ms int64) int64 {
	firstMs, lastMs := r.of(ms)
	return (lastMs - firstMs) / 8
}

// keepsChunks reports whether nobody is told when a record is dropped, so that it may outlast its time. It meets no partner then.
func (j *Joiner[L, R]) keepsChunks(e goka.Event) bool {
	return frame.WindowHostOf(e).IsInApp() && j.spec.OnUnmatchedLeft == nil && j.spec.OnUnmatchedRight == nil
}

// lagMs is how long after its horizon a key's first record is dropped. One firing then takes those that have followed it, too.
func (j *Joiner[L, R]) lagMs(e goka.Event) int64 {
	if !j.keepsChunks(e) {
		return j.graceMs
	}
	return j.graceMs + min(j.left.maxChunkSpanMs(e.EventTime().UnixMilli()), maxDropDelayMs)
}
