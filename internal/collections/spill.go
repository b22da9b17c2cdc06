package collections

import (
	"slices"

	"github.com/goka/goka/internal/record"
)

// smallBytes of entries may stay in the head for good, where they cost no more records than a value.
const smallBytes = 1 << 10

// NeedsSpill reports whether the head is large, or hides stored entries that take up room.
func (s *Set) NeedsSpill() bool {
	return s.pendingBytes > smallBytes || s.removals > 0 || len(s.ranges) > 0
}

// Pending returns how many changes a spill could take out of the head, and how many of them are ranges.
func (s *Set) Pending() (changes, ranges int) { return s.pending.Len() + len(s.ranges), len(s.ranges) }

// A Spill is the entry records for some pending changes.
type Spill struct {
	Entries    []record.Entry
	RangeBytes int64 // the memory of those that are for ranges

	storedCheckpoint uint64
	changes          int            // that many entries come first, and the rest are for ranges
	reached          []removedRange // with how far each is removed once they are stored
}

// Spill takes the changes that the given checkpoint has stored in the head, and that nothing
// has replaced since. It returns nil if there are none. No other spill may be under way. Removed
// ranges give about maxBytes of records, and wait for the next spill with the rest.
func (s *Set) Spill(storedCheckpoint uint64, maxBytes int) *Spill {
	spill := &Spill{storedCheckpoint: storedCheckpoint}
	s.pending.Scan(func(slot string, c change) bool {
		// An earlier range would hide the entry once the head has forgotten this change.
		if c.checkpoint <= storedCheckpoint && s.covering(slot) == nil {
			spill.Entries = append(spill.Entries, record.Entry{Slot: slot, Value: c.value})
		}
		return true
	})
	spill.changes = len(spill.Entries)
	for _, e := range spill.Entries {
		c, _ := s.pending.Get(e.Slot)
		c.spilled = true
		s.pending.Set(e.Slot, c)
	}
	for _, r := range s.ranges {
		if room := maxBytes - int(spill.RangeBytes); r.checkpoint <= storedCheckpoint && room > 0 {
			spill.RangeBytes += int64(s.spillRange(spill, r, room))
		}
	}
	if len(spill.Entries)+len(spill.reached) == 0 {
		return nil
	}
	return spill
}

func (s *Set) spillRange(spill *Spill, r removedRange, maxBytes int) (bytes int) {
	for r.spillFrom = max(r.spillFrom, r.From); r.spillFrom < r.To && bytes < maxBytes; {
		page := s.page(record.Interval{From: r.spillFrom, To: r.To}, false, maxPageEntries)
		r.spillFrom = r.To
		for _, e := range page {
			spill.Entries = append(spill.Entries, record.Entry{Slot: e.Slot})
			bytes, r.spillFrom = bytes+len(e.Slot)+record.EntryBytes, record.After(e.Slot)
		}
	}
	spill.reached = append(spill.reached, r)
	return bytes
}

// Forget follows the storing of a spill's records. The head must then be logged again.
func (s *Set) Forget(spill *Spill) {
	s.owner.drop(s)
	for _, e := range spill.Entries[:spill.changes] {
		if c, _ := s.pending.Get(e.Slot); c.checkpoint <= spill.storedCheckpoint {
			s.setPending(e.Slot, nil)
		}
		if in := s.spanOf(e.Slot); in != nil && in.storedTo != "" && in.storedTo <= e.Slot {
			in.storedTo = record.After(e.Slot)
		}
	}
	for _, reached := range spill.reached {
		i := slices.IndexFunc(s.ranges, func(r removedRange) bool { return r.Interval == reached.Interval && r.checkpoint == reached.checkpoint })
		s.ranges[i] = reached
		if reached.spillFrom >= reached.To {
			s.ranges = slices.Delete(s.ranges, i, i+1)
		}
	}
}

func (s *Set) spanOf(slot string) *span {
	for _, m := range s.members {
		if m.entries.Contains(slot) {
			return &m.entries
		} else if m.expiries.Contains(slot) {
			return &m.expiries
		}
	}
	return nil
}

// Due returns when the owner must next load the key, if no message comes: see [record.KeyMetadata].
// So a spill that a crash has cut short is taken up again.
func (s *Set) Due() int64 {
	const atOnce = 1
	switch {
	case s.NeedsSpill():
		return atOnce
	case len(s.members) == 0:
		return 0
	}
	due := int64(record.Never)
	for _, m := range s.members {
		if m.expiresAt != 0 {
			due = min(due, m.expiresAt)
		}
	}
	return due
}
