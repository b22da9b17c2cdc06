package frame

import (
	"iter"

	"github.com/goka/goka/internal/record"
)

// A Run is the decoded form of a frame's Following events, with their times.
type Run[T any] = iter.Seq2[int64, T]

// RunOf returns the further events that a window's handler is to take along, or nil, and the range of their times.
func RunOf[T any](w WindowHost) (run Run[T], firstMs, lastMs int64) {
	if !w.h.Running(windowHandler) || len(w.h.Frame.Following) == 0 {
		return nil, record.Never, 0
	}
	f := w.h.Frame
	firstMs = record.Never
	for i := range f.Following {
		ms := record.Millis(f.Following[i].Timestamp)
		firstMs, lastMs = min(firstMs, ms), max(lastMs, ms)
	}
	return f.Message.(Run[T]), firstMs, lastMs
}
