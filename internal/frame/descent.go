package frame

import (
	"cmp"

	"github.com/goka/goka/internal/record"
)

// A Descent tells an event that was handed on from the others of its unit, which have the same offset. It is zero for all else.
type Descent struct {
	Root *record.Record // the message or firing that has begun the unit

	// Path mixes the places that the event and its forebears had among their handlers' emits.
	// Unlike a place in the unit's queue, it stays the same if a replay has other stages emit more or less.
	Path uint64
}

// DescentOf returns that of one of the frame's emits.
func (f *Frame) DescentOf(emit int) Descent {
	const spread = 0x9e3779b97f4a7c15 // any large odd number
	return Descent{cmp.Or(f.Descent.Root, f.Record), (f.Descent.Path + uint64(emit) + 1) * spread}
}
