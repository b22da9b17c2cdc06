package state

import (
	"slices"

	"github.com/goka/goka/internal/record"
)

// fences remember which messages the restored values already include.
//
// A record is logged only when the outputs of all messages before its stamp
// are acknowledged. So it proves, on its own, that every message for its key
// below the stamp is done, however much of its checkpoint is missing.
type fences struct {
	committed []record.Cursor
	watermark int64 // the committed one

	byKey   map[string][]int64 // the next offset to apply for each input, and then the watermark
	highest []int64
	first   record.Position // of the earliest record that set a fence
}

// align returns a stamp's offsets in the order of the inputs, with NoOffset
// where it does not speak of an input's present lineage. The watermark comes last.
func (f *fences) align(stamp record.Stamp) []int64 {
	through := slices.Repeat([]int64{record.NoOffset}, len(f.committed)+1)
	for i, input := range f.committed {
		for _, c := range stamp.Inputs {
			if c.Input == input.Input && c.Lineage == input.Lineage {
				through[i], through[len(f.committed)] = c.Through, stamp.Watermark
			}
		}
	}
	return through
}

// observe takes the fence of a record at the given position. The latest record
// decides, since its value is the one that was restored. The slice is never changed, since many keys have it.
func (f *fences) observe(key []byte, through []int64, at record.Position) {
	if earlier := f.byKey[string(key)]; earlier != nil && slices.Contains(through, record.NoOffset) {
		// A release of the service that lacks an input leaves its fence as it was.
		through = slices.Clone(through)
		for i := range through {
			if through[i] == record.NoOffset {
				through[i] = earlier[i]
			}
		}
	}
	ahead := through[len(f.committed)] > f.watermark
	for i, input := range f.committed {
		ahead = ahead || through[i] > input.Through
	}
	if !ahead {
		delete(f.byKey, string(key))
		return
	}
	if f.byKey == nil {
		f.byKey, f.highest, f.first = map[string][]int64{}, make([]int64, len(through)), at
	}
	f.byKey[string(key)] = through
	raise(f.highest, through)
}

// passed reports whether no message from marked on is below a fence.
func (f *fences) passed(marked []int64) bool {
	for i := range max(len(f.highest)-1, 0) {
		if marked[i] < f.highest[i] {
			return false
		}
	}
	return true
}

// FencesPassed reports whether all that former owners have logged lies below the given offsets.
func (p *Partition) FencesPassed(through []int64) bool { return p.fences.passed(through) }

// watermarkOf returns the watermark of a fence, or zero.
func watermarkOf(fence []int64) int64 {
	if fence == nil {
		return 0
	}
	return fence[len(fence)-1]
}

func (f *fences) drop() { f.byKey, f.highest = nil, nil }

func raise(offsets, floor []int64) {
	for i := range floor {
		offsets[i] = max(offsets[i], floor[i])
	}
}
