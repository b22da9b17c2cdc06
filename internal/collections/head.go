package collections

import (
	"encoding/binary"
	"errors"

	"github.com/goka/goka/internal/record"
)

// Upper bounds on the encoded parts. The first leaves room for what frames the set in its record.
const (
	setBytes    = 48
	memberBytes = 1 + segmentBytes + 3*binary.MaxVarintLen64 + 4*(1+segmentBytes+1) // with the ranges that its end leaves
)

func fieldBytes(length int) int { return length + 1 + min(length/127, binary.MaxVarintLen32) }

// Size is an upper bound on what the set adds to the head, or zero if there is nothing to log.
func (s *Set) Size() int {
	if s == nil {
		return 0
	}
	size := s.pendingBytes
	for _, m := range s.members {
		size += memberBytes + fieldBytes(len(m.name))
	}
	for _, r := range s.ranges {
		size += fieldBytes(len(r.From)) + fieldBytes(len(r.To))
	}
	if size == 0 {
		return 0
	}
	return setBytes + size
}

// Memory estimates what the set takes on the heap.
func (s *Set) Memory() int64 {
	const fixedBytes, perMemberBytes, perChangeBytes = 400, 256, 112
	return int64(fixedBytes + s.Size() + len(s.members)*perMemberBytes + (s.pending.Len()+len(s.ranges))*perChangeBytes)
}

// Encode returns the set's part of the head, or nil. docs/formats.md has the layout.
func (s *Set) Encode() []byte {
	if s.Size() == 0 {
		return nil
	}
	b := record.AppendNumbers(make([]byte, 0, s.Size()), int64(len(s.members)))
	for _, m := range s.members {
		b = append(record.AppendField(b, m.name), m.segment...)
		b = record.AppendNumbers(b, int64(m.kind), m.length, m.next, m.expiresAt)
	}
	b = record.AppendNumbers(b, int64(len(s.ranges)))
	for _, r := range s.ranges {
		b = record.AppendField(record.AppendField(b, r.From), r.To)
	}
	s.pending.Scan(func(slot string, c change) bool {
		b = record.AppendField(record.AppendField(b, slot), c.value)
		return true
	})
	return b
}

var errMalformed = errors.New("its collections are malformed")

// Parse is the reverse of Encode, and keeps the data. The owner is nil for a set that is only read.
func Parse(data []byte, stored Stored, owner *Owner) (*Set, error) {
	s := &Set{stored: stored, owner: owner}
	if data == nil {
		return s, nil
	}
	r := record.NewReader(data)
	s.members = readMembers(&r)
	for range r.Count(2) {
		s.ranges = append(s.ranges, removedRange{Interval: record.Interval{From: string(r.Field()), To: string(r.Field())}})
	}
	for r.More() {
		slot, c := string(r.Field()), change{value: r.Field()}
		if len(c.value) == 0 {
			c.value = nil
		}
		s.setPending(slot, &c)
	}
	if _, ok := r.Rest(); !ok {
		return nil, errMalformed
	}
	return s, nil
}

// DeclarationsIn is [Set.Declarations] for an encoded set. It does not read the pending changes.
func DeclarationsIn(data []byte) []Declaration {
	r := record.NewReader(data)
	return (&Set{members: readMembers(&r)}).Declarations()
}

func readMembers(r *record.Reader) (members []*member) {
	for range r.Count(1 + segmentBytes + 4) {
		name, segment := string(r.Field()), string(r.Bytes(segmentBytes))
		m := newMember(name, Type(r.Number()), segment)
		m.counts = counts{r.Number(), r.Number(), r.Number()}
		members = append(members, m)
	}
	return members
}
