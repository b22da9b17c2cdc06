package collections

import (
	"iter"
	"slices"

	"github.com/goka/goka/internal/record"
)

// Most loops end after a few entries, so the pages start small.
const firstPageEntries, maxPageEntries = 16, 512

// scan returns the stored entries through the pending changes. Each step starts
// from the slot before it, so the caller may change the set as it goes.
func (s *Set) scan(in *span, slots record.Interval, backward bool) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		if in.liveFrom == "" && !backward && s.owner != nil {
			s.findFront(in)
		}
		atFront := !backward && slots.From <= in.liveFrom
		live := record.Interval{From: max(slots.From, in.liveFrom), To: slots.To}
		if !backward { // going backward, the caller may yet put entries below the front
			slots = live
		}
		c := cursor{set: s, in: in, backward: backward, slots: slots, morePending: true, unread: live.Below(s.storedTo(in)), pageEntries: firstPageEntries}
		for e, found := c.next(); found; e, found = c.next() {
			if atFront {
				s.moveFront(in, e.Slot)
				atFront = e.Value == nil
			}
			if e.Value != nil && !yield(e.Slot, e.Value) {
				return
			}
		}
	}
}

// findFront steps over the removed entries once, which the store may be slow to forget.
func (s *Set) findFront(in *span) {
	in.liveFrom = in.From
	for range s.scan(in, in.Interval, false) {
		break
	}
}

func (s *Set) moveFront(in *span, to string) {
	former := in.liveFrom
	in.liveFrom = to
	if former != to && len(s.undo) > 0 { // it may have passed removals that will be taken back
		s.undo = append(s.undo, func() { in.liveFrom = former })
	}
}

type cursor struct {
	set      *Set
	in       *span
	backward bool

	slots  record.Interval
	passed string // the latest slot; empty before the first

	pending     []record.Entry // the next pending changes, as they were at a version of the set
	version     uint64
	morePending bool

	unread      record.Interval // of the store
	page        []record.Entry
	pageEntries int
}

func (c *cursor) rest() record.Interval {
	if c.passed == "" {
		return c.slots
	}
	return c.slots.Past(c.passed, c.backward)
}

// next returns an entry without a value for one that is removed.
func (c *cursor) next() (e record.Entry, found bool) {
	if c.version != c.set.version || len(c.pending) == 0 && c.morePending {
		c.pending, c.version = c.set.pendingPage(c.rest(), c.backward, firstPageEntries), c.set.version
		c.morePending = len(c.pending) == firstPageEntries
	}
	if len(c.pending) == 0 || len(c.page) > 0 || c.unreadMayPrecede(c.pending[0].Slot) {
		c.fill()
	}
	switch {
	case len(c.pending) > 0 && (len(c.page) == 0 || !c.precedes(c.page[0].Slot, c.pending[0].Slot)):
		e, c.pending = c.pending[0], c.pending[1:]
	case len(c.page) > 0:
		e = c.page[0]
	default:
		return e, false
	}
	if len(c.page) > 0 && c.page[0].Slot == e.Slot {
		c.page = c.page[1:]
	}
	c.passed = e.Slot
	return e, true
}

func (c *cursor) precedes(a, b string) bool {
	if c.backward {
		return a > b
	}
	return a < b
}

func (c *cursor) unreadMayPrecede(slot string) bool {
	if c.backward {
		return !c.unread.Empty() && c.unread.To > slot
	}
	return !c.unread.Empty() && c.unread.From < slot
}

// fill makes the page start with the next stored entry that no range has removed, if there is one.
func (c *cursor) fill() {
	for {
		if len(c.page) == 0 {
			if c.unread.Empty() {
				return
			}
			rest := c.rest()
			c.page = c.set.storedPage(c.in, record.Interval{From: max(c.unread.From, rest.From), To: min(c.unread.To, rest.To)}, c.backward, c.pageEntries)
			if len(c.page) == 0 {
				c.unread = record.Interval{}
				return
			}
			c.unread, c.pageEntries = c.unread.Past(c.page[len(c.page)-1].Slot, c.backward), min(2*c.pageEntries, maxPageEntries)
		}
		removed := c.set.covering(c.page[0].Slot)
		switch {
		case removed == nil:
			return
		case c.backward:
			c.unread.To = min(c.unread.To, removed.From)
		default:
			c.unread.From = max(c.unread.From, removed.To)
		}
		c.page = c.page[1:]
	}
}

func (s *Set) page(slots record.Interval, backward bool, limit int) []record.Entry {
	if slots.Empty() {
		return nil
	}
	page, err := s.stored.Page(slots, backward, limit)
	s.fail(err)
	return page
}

// pendingPage returns up to limit pending changes from one end of the slots.
func (s *Set) pendingPage(slots record.Interval, backward bool, limit int) (page []record.Entry) {
	take := func(slot string, c change) bool {
		if !slots.Contains(slot) {
			return backward && slot == slots.To
		}
		page = append(slices.Grow(page, limit-len(page)), record.Entry{Slot: slot, Value: c.value})
		return len(page) < limit
	}
	if backward {
		s.pending.Descend(slots.To, take)
	} else {
		s.pending.Ascend(slots.From, take)
	}
	return page
}
