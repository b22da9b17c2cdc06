package collections

import (
	"slices"

	"github.com/goka/goka/internal/record"
)

// SeenIDs is the name of the collection that holds a key's seen ids once they are many.
const SeenIDs = ownPrefix + "seen"

// slotsOf returns all slots of the segment that a slot lies in.
func slotsOf(slot string) record.Interval {
	m := newMember("", 0, slot[:min(segmentBytes, len(slot))])
	return record.Interval{From: m.entries.From, To: m.expiries.To}
}

// OnlySeenIDs returns an encoded set as a plain tombstone leaves it, and its [Set.Due].
// The stored entries of its other collections become orphans.
func OnlySeenIDs(encoded []byte) (left []byte, due int64, err error) {
	all, err := Parse(encoded, nil, nil)
	seen := all.member(SeenIDs)
	if seen == nil {
		return nil, 0, err
	}
	kept, slots := &Set{members: []*member{seen}}, slotsOf(seen.segment)
	kept.ranges = slices.DeleteFunc(all.ranges, func(r removedRange) bool { return !slots.Contains(r.From) })
	all.pending.Scan(func(slot string, c change) bool {
		if slots.Contains(slot) {
			kept.setPending(slot, &c)
		}
		return true
	})
	return kept.Encode(), kept.Due(), nil
}

// KeepOnlySeenIDs clears all other collections, and reports whether there were any.
func (s *Set) KeepOnlySeenIDs() (changed bool) {
	for _, m := range s.members {
		if m.name != SeenIDs {
			s.shrink(m, m.length)
			changed = true
		}
	}
	return changed
}

// RemoveOrphans removes the stored entries of collections that the head does not
// have, and is not removing already. It reports whether there were any.
func (s *Set) RemoveOrphans() (found bool) {
	for rest := AllSlots; !s.owner.NoEntries; {
		first, err := s.stored.Page(rest, false, 1)
		if s.fail(err); len(first) == 0 || err != nil {
			return found
		}
		slot := first[0].Slot
		segment := slotsOf(slot)
		isRemoved := slices.ContainsFunc(s.ranges, func(r removedRange) bool { return segment.Contains(r.From) }) ||
			len(s.pendingPage(segment, false, 1)) > 0 // a queue that was emptied entry by entry has no range
		if segment.Contains(slot) && s.spanOf(slot) == nil && !isRemoved {
			s.changeRanges(append(slices.Clip(s.ranges), removedRange{Interval: segment, checkpoint: s.owner.Filling}))
			found = true
		}
		rest.From = max(segment.To, record.After(slot))
	}
	return false
}
