package record

import (
	"encoding/binary"
	"slices"
)

// Seen is what one key remembers in order to drop repeated messages. Times are
// Unix milliseconds. A nil Seen is empty.
type Seen struct {
	senders []sender
	digests []digest
}

// A sender is one lineage. The highest id alone would not do: it would lose a
// failed 42 that is sent again after 43.
type sender struct {
	lineage uint64
	expires int64
	floor   int64
	emits   []Emit // those at or above the floor, in order
}

// A Digest stands for an id that the application has chosen.
type Digest [16]byte

type digest struct {
	Digest
	expires int64
}

func (s *Seen) sender(lineage uint64) *sender {
	for i := 0; s != nil && i < len(s.senders); i++ {
		if s.senders[i].lineage == lineage {
			return &s.senders[i]
		}
	}
	return nil
}

// HasID reports whether id is a repeat.
func (s *Seen) HasID(id ID) bool {
	from := s.sender(id.Lineage)
	if from == nil {
		return false
	}
	_, found := slices.BinarySearchFunc(from.emits, id.Emit, Emit.compare)
	return found || id.Offset < from.floor
}

// AddID remembers an id that is not a repeat.
func (s *Seen) AddID(id ID, expires int64) {
	if s.sender(id.Lineage) == nil {
		s.senders = append(s.senders, sender{lineage: id.Lineage})
	}
	from := s.sender(id.Lineage)
	from.floor, from.expires = max(from.floor, id.Floor), max(from.expires, expires)
	below, _ := slices.BinarySearchFunc(from.emits, Emit{Offset: from.floor}, Emit.compare)
	at, _ := slices.BinarySearchFunc(from.emits, id.Emit, Emit.compare)
	from.emits = slices.Insert(from.emits[below:], at-below, id.Emit)
}

// HasDigest reports whether d is a repeat.
func (s *Seen) HasDigest(d Digest, now int64) bool {
	return s != nil && slices.ContainsFunc(s.digests, func(e digest) bool { return e.Digest == d && e.expires > now })
}

// AddDigest remembers d.
func (s *Seen) AddDigest(d Digest, expires int64) { s.digests = append(s.digests, digest{d, expires}) }

// Expire forgets what is due, and reports whether anything was.
func (s *Seen) Expire(now int64) bool {
	if s == nil {
		return false
	}
	before := len(s.senders) + len(s.digests)
	s.senders = slices.DeleteFunc(s.senders, func(e sender) bool { return e.expires <= now })
	s.digests = slices.DeleteFunc(s.digests, func(e digest) bool { return e.expires <= now })
	return len(s.senders)+len(s.digests) < before
}

// Upper bounds on the encoded parts. They are close to the memory taken too.
const (
	senderBytes = 8 + 3*binary.MaxVarintLen64
	emitBytes   = 12
	digestBytes = 16 + 8

	// MaxSeenGrowth is the most that one message's ids add to the size of its key's notes.
	MaxSeenGrowth = notesBytes + senderBytes + 2*emitBytes + 2*digestBytes
)

// Size is an upper bound on the encoded size, or zero if s is empty.
func (s *Seen) Size() int {
	if s == nil {
		return 0
	}
	n := len(s.senders)*senderBytes + len(s.digests)*digestBytes
	for _, from := range s.senders {
		n += len(from.emits) * emitBytes
	}
	return n
}

// append adds nothing if s is empty.
func (s *Seen) append(b []byte) []byte {
	if s.Size() == 0 {
		return b
	}
	b = appendNumbers(b, int64(len(s.senders)))
	for _, from := range s.senders {
		b = appendNumbers(binary.BigEndian.AppendUint64(b, from.lineage), from.expires, from.floor, int64(len(from.emits)))
		previous := from.floor
		for _, e := range from.emits {
			b, previous = appendNumbers(b, e.Offset-previous, e.Index), e.Offset
		}
	}
	b = appendNumbers(b, int64(len(s.digests)))
	for _, d := range s.digests {
		b = appendNumbers(append(b, d.Digest[:]...), d.expires)
	}
	return b
}

func readSeen(r *reader) *Seen {
	const leastSenderBytes, leastEmitBytes, leastDigestBytes = 8 + 3, 2, 16 + 1
	s := new(Seen)
	for range r.count(leastSenderBytes) {
		from := sender{lineage: binary.BigEndian.Uint64(r.bytes(8)), expires: r.number(), floor: r.number()}
		offset := from.floor
		for range r.count(leastEmitBytes) {
			if offset += r.number(); offset < 0 { // it has overflowed, so the emits would be out of order
				r.fail()
			}
			from.emits = append(from.emits, Emit{offset, r.number()})
		}
		s.senders = append(s.senders, from)
	}
	for range r.count(leastDigestBytes) {
		s.digests = append(s.digests, digest{Digest(r.bytes(len(Digest{}))), r.number()})
	}
	return s
}
