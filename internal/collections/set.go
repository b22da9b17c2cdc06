// Package collections keeps a key's maps and lists, which can be far larger than one record.
//
// Each entry has a changelog record and a stored row of its own. But only the key's own
// record, its head, is atomic and has a fence. So a handler's changes first go into the
// head, as pending changes, and a read sees the stored entries through them. Once
// the head is stored they are spilled to entry records, and once those are stored the head forgets them.
//
// Invariant: at every point of the changelog, the latest head over the latest
// entry records is a state that the key really had.
package collections

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"

	"github.com/goka/goka/internal/record"
)

// Stored is one key's entries in the local store.
type Stored interface {
	// Get returns nil for a slot that holds nothing.
	Get(slot string) ([]byte, error)
	// Page returns up to limit entries from one end of the slots. There may be more unless it returns none.
	Page(slots record.Interval, backward bool, limit int) ([]record.Entry, error)
}

// An Owner is the partition that may change a set.
type Owner struct {
	Filling uint64 // the number of the checkpoint that takes new changes
	Random  func() uint64
	// NoEntries says that the partition's store has none of any key, as when all collections are small. That spares a search.
	NoEntries bool
	readAhead
}

// A Set is all collections of one key. Their entries share one order of slots.
type Set struct {
	stored Stored
	owner  *Owner // nil for a mere reader
	err    error  // of the store

	members []*member

	// A pending change of a slot is later than any removed range that covers it.
	pending      btree.Map[string, change]
	ranges       []removedRange
	pendingBytes int
	version      uint64 // rises with each change of pending
	removals     int    // among the pending changes

	undo []func() // since the last Keep
}

type change struct {
	value      []byte // nil removes the entry
	checkpoint uint64 // the first whose head holds it
	spilled    bool   // an entry record for this slot may be on its way
}

type removedRange struct {
	record.Interval
	checkpoint uint64
	spillFrom  string // the stored entries below this are gone
}

// A span is the slots that start with one prefix. Its bounds only save work, and are never logged.
type span struct {
	record.Interval
	liveFrom string // all below is removed, so a queue's front need not be searched for again; empty until that is known
	storedTo string // the store has nothing from here on; empty until that is known
}

// Err returns the first failure of the store. After one, reads find nothing.
func (s *Set) Err() error { return s.err }

func (s *Set) fail(err error) { s.err = cmp.Or(s.err, err) }

// Savepoint returns what [Set.Rollback] takes. A nil set has only the first.
func (s *Set) Savepoint() int {
	if s == nil {
		return 0
	}
	return len(s.undo)
}

// Rollback takes back the changes since a savepoint.
func (s *Set) Rollback(savepoint int) {
	if s.Savepoint() <= savepoint {
		return
	}
	for _, undo := range slices.Backward(s.undo[savepoint:]) {
		undo()
	}
	s.undo = slices.Delete(s.undo, savepoint, len(s.undo))
}

// Keep makes the changes so far final.
func (s *Set) Keep() {
	clear(s.undo)
	s.undo = s.undo[:0]
	if cap(s.undo) > 64 {
		s.undo = nil
	}
}

// setPending removes the slot's pending change if c is nil.
func (s *Set) setPending(slot string, c *change) (former *change) {
	s.version++
	var was change
	var had bool
	if c == nil {
		was, had = s.pending.Delete(slot)
	} else {
		was, had = s.pending.Set(slot, *c)
		s.count(slot, c.value, 1)
	}
	if !had {
		return nil
	}
	s.count(slot, was.value, -1)
	return new(was)
}

func (s *Set) count(slot string, value []byte, sign int) {
	s.pendingBytes += sign * (fieldBytes(len(slot)) + fieldBytes(len(value)))
	if value == nil {
		s.removals += sign
	}
}

func (s *Set) change(slot string, c *change) {
	former := s.setPending(slot, c)
	s.undo = append(s.undo, func() { s.setPending(slot, former) })
}

func (s *Set) changeRanges(ranges []removedRange) {
	former := s.ranges
	s.ranges, s.undo = ranges, append(s.undo, func() { s.ranges = former })
}

func (s *Set) covering(slot string) *removedRange {
	for i := range s.ranges {
		if s.ranges[i].Contains(slot) {
			return &s.ranges[i]
		}
	}
	return nil
}

func (s *Set) get(in *span, slot string) []byte {
	if c, pending := s.pending.Get(slot); pending || s.covering(slot) != nil {
		return c.value
	}
	return s.getStored(in, slot)
}

func (s *Set) storedTo(in *span) string {
	if s.owner == nil {
		return in.To
	}
	if in.storedTo == "" {
		in.storedTo = in.From
		if s.owner.NoEntries {
			return in.storedTo
		}
		last, err := s.stored.Page(in.Interval, true, 1)
		s.fail(err)
		if len(last) > 0 {
			in.storedTo = record.After(last[0].Slot)
		}
	}
	return in.storedTo
}

func (s *Set) put(in *span, slot string, value []byte) {
	former, _ := s.pending.Get(slot)
	s.change(slot, &change{value, s.owner.Filling, former.spilled})
	in.liveFrom = min(in.liveFrom, slot)
}

// remove is for a slot that holds something. If that is only in the head, no trace need stay.
func (s *Set) remove(in *span, slot string) {
	former, pending := s.pending.Get(slot)
	if pending && !former.spilled && s.getStored(in, slot) == nil {
		s.change(slot, nil)
		return
	}
	s.change(slot, &change{nil, s.owner.Filling, former.spilled})
}

// removeRange takes time only for the pending changes that it replaces.
func (s *Set) removeRange(in *span, slots record.Interval) {
	atFront := slots.From <= max(in.From, in.liveFrom)
	if atFront {
		former := in.liveFrom
		slots.From, in.liveFrom = max(in.From, former), max(former, slots.To)
		s.undo = append(s.undo, func() { in.liveFrom = former })
	}
	spilled := false
	for page := s.pendingPage(slots, false, firstPageEntries); len(page) > 0; page = s.pendingPage(slots, false, firstPageEntries) {
		for _, e := range page {
			c, _ := s.pending.Get(e.Slot)
			spilled = spilled || c.spilled
			s.change(e.Slot, nil)
		}
	}
	ranges := slices.Clone(s.ranges)
	for i, r := range ranges {
		touches := r.From <= slots.To && slots.From <= r.To || atFront && r.From < slots.From
		if r.checkpoint == s.owner.Filling && in.Contains(r.From) && touches {
			ranges[i].Interval = record.Interval{From: min(r.From, slots.From), To: max(r.To, slots.To)}
			s.changeRanges(ranges)
			return
		}
	}
	if spilled || len(s.storedPage(in, slots.Below(s.storedTo(in)), false, 1)) > 0 {
		s.changeRanges(append(ranges, removedRange{Interval: slots, checkpoint: s.owner.Filling}))
	}
}
