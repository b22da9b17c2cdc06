package collections

import (
	"slices"
	"strings"

	"github.com/goka/goka/internal/record"
)

// A queue's front, or the old edge of a window, is read a few entries at a time, and each read
// of the store costs far more than an entry. So an owner keeps some pages that it has read.
const (
	recentPages, recentPageBytes = 8, 16 << 10
	readAheadEntries             = 128

	// risingGets is how many reads of single entries must go up in order before the next ones are read ahead.
	risingGets = 8
)

// A recentPage has all that the store holds of a set in some slots.
type recentPage struct {
	set     *Set
	covers  record.Interval
	entries []record.Entry
}

type readAhead struct {
	pages   [recentPages]recentPage // the one that was used last comes first
	lastGet string
	rising  int
}

func (r *readAhead) find(s *Set, slot string) *recentPage {
	for i, p := range &r.pages {
		if p.set == s && p.covers.Contains(slot) {
			copy(r.pages[1:], r.pages[:i])
			r.pages[0] = p
			return &r.pages[0]
		}
	}
	return nil
}

// drop follows a change of what the store has of a set.
func (r *readAhead) drop(s *Set) {
	for i := range r.pages {
		if r.pages[i].set == s {
			r.pages[i] = recentPage{}
		}
	}
}

// read starts a page at the first of some slots. If it goes on from another, it takes that one's place, and reads further.
func (r *readAhead) read(s *Set, slots record.Interval, limit int) *recentPage {
	replaced := slices.IndexFunc(r.pages[:], func(p recentPage) bool { return p.set == s && p.covers.To == slots.From })
	if replaced >= 0 {
		limit = max(limit, readAheadEntries)
	} else {
		replaced = recentPages - 1
	}
	entries, bytes := s.page(slots, false, limit), 0
	for i, e := range entries {
		bytes += len(e.Slot) + len(e.Value)
		if bytes > recentPageBytes && i > 0 {
			entries = slices.Clone(entries[:i])
			break
		}
	}
	if len(entries) > 0 {
		slots.To = record.After(entries[len(entries)-1].Slot)
	}
	p := recentPage{s, slots, entries}
	if len(entries) == 1 && len(entries[0].Value) > recentPageBytes {
		return new(p)
	}
	copy(r.pages[1:], r.pages[:replaced])
	r.pages[0] = p
	return &r.pages[0]
}

func (p *recentPage) index(slot string) int {
	i, _ := slices.BinarySearchFunc(p.entries, slot, func(e record.Entry, slot string) int { return strings.Compare(e.Slot, slot) })
	return i
}

func (p *recentPage) within(slots record.Interval) []record.Entry {
	return p.entries[p.index(slots.From):p.index(slots.To)]
}

// storedPage is [Stored.Page] for some slots of a span.
func (s *Set) storedPage(in *span, slots record.Interval, backward bool, limit int) []record.Entry {
	if s.owner == nil || backward {
		return s.page(slots, backward, limit)
	}
	for !slots.Empty() {
		p := s.owner.find(s, slots.From)
		if p == nil {
			p = s.owner.read(s, record.Interval{From: slots.From, To: max(slots.To, s.storedTo(in))}, limit)
		}
		if entries := p.within(slots); len(entries) > 0 {
			return entries
		}
		slots.From = p.covers.To
	}
	return nil
}

// getStored returns nil for a slot that holds nothing.
func (s *Set) getStored(in *span, slot string) []byte {
	if slot >= s.storedTo(in) {
		return nil
	}
	if p := s.pageForGet(in, slot); p != nil {
		if i := p.index(slot); i < len(p.entries) && p.entries[i].Slot == slot {
			return p.entries[i].Value
		}
		return nil
	}
	value, err := s.stored.Get(slot)
	s.fail(err)
	if s.owner != nil && len(value) <= recentPageBytes {
		s.owner.keepGet(s, slot, value)
	}
	return value
}

func (s *Set) pageForGet(in *span, slot string) *recentPage {
	if s.owner == nil {
		return nil
	}
	r := &s.owner.readAhead
	if p := r.find(s, slot); p != nil {
		return p
	}
	r.rising++
	if slot < r.lastGet || !in.Contains(r.lastGet) {
		r.rising = 0
	}
	r.lastGet = slot
	if r.rising < risingGets {
		return nil
	}
	return r.read(s, record.Interval{From: slot, To: s.storedTo(in)}, readAheadEntries)
}

// keepGet is for the Put that often follows. It takes the least used place.
func (r *readAhead) keepGet(s *Set, slot string, value []byte) {
	p := recentPage{set: s, covers: record.Interval{From: slot, To: record.After(slot)}}
	if value != nil {
		p.entries = []record.Entry{{Slot: slot, Value: value}}
	}
	r.pages[recentPages-1] = p
}
