package collections

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/internal/record"
)

// The library's own collections have names that an application cannot give.
const (
	ownPrefix = "goka."
	// PartOfValue starts the names of those that go when the key's value does.
	PartOfValue = ownPrefix + "value."
)

// IsOwn reports whether a collection is one of the library's.
func IsOwn(name string) bool { return strings.HasPrefix(name, ownPrefix) }

// A Declaration is a collection as a graph knows it.
type Declaration struct {
	Name       string
	Type       Type
	TimeToLive time.Duration
	Err        error // what is wrong with it
}

// A member is a collection that has entries. Their slots start with its segment, which is
// random. So when it is cleared and filled again, the new entries never meet the old.
type member struct {
	name    string
	kind    Type
	segment string
	counts

	// An entry's value starts with its expiry. If it has one, it is in the expiries too, under that time.
	entries, expiries span
}

type counts struct {
	length    int64 // with the entries that have expired
	next      int64 // the index for Append
	expiresAt int64 // nothing expires before this; zero if nothing does
}

const segmentBytes = 6

// AllSlots holds those of any segment.
var AllSlots = record.Interval{To: strings.Repeat("\xff", segmentBytes+1)}

func newMember(name string, kind Type, segment string) *member {
	return &member{
		name: name, kind: kind, segment: segment,
		entries:  span{Interval: record.Interval{From: segment + "\x00", To: segment + "\x01"}},
		expiries: span{Interval: record.Interval{From: segment + "\x02", To: segment + "\x03"}},
	}
}

func (s *Set) member(name string) *member {
	for i := 0; s != nil && i < len(s.members); i++ {
		if s.members[i].name == name {
			return s.members[i]
		}
	}
	return nil
}

// Declarations returns the names and types of the collections that have entries.
func (s *Set) Declarations() (all []Declaration) {
	for i := 0; s != nil && i < len(s.members); i++ {
		all = append(all, Declaration{Name: s.members[i].name, Type: s.members[i].kind})
	}
	return all
}

// HasApplications reports whether any collection is not one of the library's.
func (s *Set) HasApplications() bool {
	return s != nil && slices.ContainsFunc(s.members, func(m *member) bool { return !IsOwn(m.name) })
}

func (s *Set) changeMembers(members []*member) {
	former := s.members
	s.members, s.undo = members, append(s.undo, func() { s.members = former })
}

// changeCounts drops a collection that has become empty.
func (s *Set) changeCounts(m *member, now counts) {
	former := m.counts
	m.counts, s.undo = now, append(s.undo, func() { m.counts = former })
	if m.length == 0 {
		s.removeRange(&m.entries, m.entries.Interval)
		s.removeRange(&m.expiries, m.expiries.Interval)
		s.changeMembers(slices.DeleteFunc(slices.Clone(s.members), func(other *member) bool { return other == m }))
	}
}

func (s *Set) shrink(m *member, by int64) {
	s.changeCounts(m, counts{m.length - by, m.next, m.expiresAt})
}

// DropPartsOfValue follows the deletion of the key's value.
func (s *Set) DropPartsOfValue() {
	if s == nil {
		return
	}
	for _, m := range s.members {
		if strings.HasPrefix(m.name, PartOfValue) {
			s.shrink(m, m.length)
		}
	}
}

// A Collection is one map or list of a set, at some time. Its keys and values are bytes.
type Collection struct {
	set  *Set
	name string
	kind Type
	now  int64
}

// Open takes a nil set for an empty one that is only read. The entries that have expired by now are hidden.
func (s *Set) Open(d Declaration, now int64) (Collection, error) {
	if m := s.member(d.Name); m != nil && m.kind != d.Type {
		return Collection{}, WrongType(d, m.kind)
	}
	return Collection{s, d.Name, d.Type, now}, d.Err
}

// WrongType returns the error for a collection that is stored as another type than is declared.
func WrongType(d Declaration, stored Type) error {
	return fmt.Errorf("collection %s is stored as a %s, but declared as a %s: declare it as before, or give the new one another name", d.Name, stored, d.Type)
}

// Err is [Set.Err].
func (c Collection) Err() error {
	if c.set == nil {
		return nil
	}
	return c.set.err
}

// Keys are those from From on. Unless it is Unbounded, they end before To.
type Keys struct {
	From, To  string
	Unbounded bool
}

// All are all keys.
var All = Keys{Unbounded: true}

func (m *member) slots(keys Keys) record.Interval {
	if keys.Unbounded {
		return record.Interval{From: m.entries.From + keys.From, To: m.entries.To}
	}
	return record.Interval{From: m.entries.From + keys.From, To: m.entries.From + keys.To}
}

// split takes an entry as it is stored.
func split(entry []byte) (expires int64, value []byte) {
	r := record.NewReader(entry)
	expires = r.Number()
	value, _ = r.Rest()
	return expires, value
}

func (c Collection) visible(entry []byte) []byte {
	if expires, value := split(entry); expires == 0 || expires > c.now {
		return value
	}
	return nil
}

// Get returns nil if there is no such entry. The caller must not change the bytes.
func (c Collection) Get(key string) []byte {
	m := c.set.member(c.name)
	if m == nil {
		return nil
	}
	return c.visible(c.set.get(&m.entries, m.entries.From+key))
}

// Scan returns entries in the order of their keys, or in reverse.
func (c Collection) Scan(keys Keys, backward bool) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		m := c.set.member(c.name)
		if m == nil {
			return
		}
		slots := m.slots(keys)
		if m.kind == List { // or a loop that appends would never end
			slots = slots.Below(m.entries.From + Int64Key(m.next))
		}
		for slot, entry := range c.set.scan(&m.entries, slots, backward) {
			if value := c.visible(entry); value != nil && !yield(slot[len(m.entries.From):], value) {
				return
			}
		}
	}
}

// Len takes time only for the entries that have expired and are not yet removed.
func (c Collection) Len() int64 {
	m := c.set.member(c.name)
	if m == nil {
		return 0
	}
	length := m.length
	for e := range c.set.expired(m, c.now) {
		if e.current {
			length--
		}
	}
	return length
}

// Empty reports whether it has no entries, not even expired ones.
func (c Collection) Empty() bool { return c.set.member(c.name) == nil }

func (c Collection) ensure() *member {
	s := c.set
	m := s.member(c.name)
	if m == nil {
		m = newMember(c.name, c.kind, string(binary.BigEndian.AppendUint64(nil, s.owner.Random())[:segmentBytes]))
		m.entries.storedTo, m.expiries.storedTo = m.entries.From, m.expiries.From
		s.changeMembers(append(slices.Clip(s.members), m))
	}
	return m
}

// Put copies the value. It expires at the given time, unless that is zero.
func (c Collection) Put(key string, value []byte, expires int64) {
	m := c.ensure()
	slot := m.entries.From + key
	c.set.replace(m, slot, c.set.get(&m.entries, slot), value, expires)
}

// PutNew is Put for a key that the caller knows to have no entry, not even an expired one. It spares a read of the store.
func (c Collection) PutNew(key string, value []byte) {
	m := c.ensure()
	c.set.replace(m, m.entries.From+key, nil, value, 0)
}

// replace is given the entry that the slot holds, or nil.
func (s *Set) replace(m *member, slot string, former, value []byte, expires int64) {
	key, now := slot[len(m.entries.From):], m.counts
	if former == nil {
		now.length++
	} else {
		s.forgetExpiry(m, key, former)
	}
	s.put(&m.entries, slot, append(binary.AppendUvarint(make([]byte, 0, len(value)+1), uint64(expires)), value...))
	if expires != 0 {
		s.put(&m.expiries, m.expirySlot(expires, key), []byte{0})
		now.expiresAt = min(cmp.Or(now.expiresAt, expires), expires)
	}
	s.changeCounts(m, now)
}

// Append puts a value under the prefix and a number that is higher than any before, which it returns.
func (c Collection) Append(prefix string, value []byte, expires int64) (index int64) {
	m := c.ensure()
	index = m.next
	c.Put(prefix+Int64Key(index), value, expires)
	m.next++ // a rollback restores the counts from before the Put
	return index
}

// NextIndex returns the number that Append would take.
func (c Collection) NextIndex() int64 {
	if m := c.set.member(c.name); m != nil {
		return m.next
	}
	return 0
}

// Delete removes an entry, if there is one.
func (c Collection) Delete(key string) {
	s, m := c.set, c.set.member(c.name)
	if m == nil {
		return
	}
	if former := s.get(&m.entries, m.entries.From+key); former != nil {
		s.forgetExpiry(m, key, former)
		s.remove(&m.entries, m.entries.From+key)
		s.shrink(m, 1)
	}
}

// DeleteKnown is Delete for a key that the caller knows to have an entry, which does not expire. It spares a read of the store.
func (c Collection) DeleteKnown(key string) {
	if m := c.set.member(c.name); m != nil {
		c.set.remove(&m.entries, m.entries.From+key)
		c.set.shrink(m, 1)
	}
}

// fewEntries are removed one by one, since each read must look at all removed ranges.
const fewEntries = 16

// DeleteRange reads the entries, to count them. What it leaves in the expiries is dropped when it is due.
func (c Collection) DeleteRange(keys Keys) {
	s, m := c.set, c.set.member(c.name)
	if m == nil {
		return
	}
	slots, count := m.slots(keys), int64(0)
	var few []string
	for slot := range s.scan(&m.entries, slots, false) {
		count++
		if count <= fewEntries {
			few = append(few, slot)
		}
	}
	if count > fewEntries || count > 0 && few[0] == m.entries.liveFrom {
		s.removeRange(&m.entries, slots)
		s.shrink(m, count)
		return
	}
	for _, slot := range few {
		c.Delete(slot[len(m.entries.From):])
	}
}

// Clear reads nothing.
func (c Collection) Clear() {
	if m := c.set.member(c.name); m != nil {
		c.set.shrink(m, m.length)
	}
}
