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

	// A busy key has thousands of emits, and its metadata is parsed for each message.
	// So they stay encoded: those at or above the floor, in order, each as its
	// offset above the one before and its index.
	emits []byte
	count int64
	last  Emit // or else the floor
}

// all decodes emits that readEmits or add has passed.
func (s *sender) all() []Emit {
	r, offset := NewReader(s.emits), s.floor
	emits := make([]Emit, s.count, s.count+1)
	for i := range emits {
		offset += r.Number()
		emits[i] = Emit{offset, r.Number()}
	}
	return emits
}

func (s *sender) endsBefore(e Emit) bool { return s.count == 0 || s.last.compare(e) < 0 }

func (s *sender) add(e Emit) {
	s.emits = AppendNumbers(s.emits, e.Offset-s.last.Offset, e.Index)
	s.count, s.last = s.count+1, e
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
	return id.Offset < from.floor || !from.endsBefore(id.Emit) && slices.Contains(from.all(), id.Emit)
}

// AddID remembers an id that is not a repeat.
func (s *Seen) AddID(id ID, expires int64) {
	if s.sender(id.Lineage) == nil {
		s.senders = append(s.senders, sender{lineage: id.Lineage})
	}
	from := s.sender(id.Lineage)
	from.expires = max(from.expires, expires)
	if id.Floor <= from.floor && from.endsBefore(id.Emit) {
		from.add(id.Emit)
		return
	}
	emits, floor := append(from.all(), id.Emit), max(from.floor, id.Floor)
	slices.SortFunc(emits, Emit.compare)
	*from = sender{lineage: from.lineage, expires: from.expires, floor: floor, last: Emit{Offset: floor}}
	for _, e := range emits {
		if e.Offset >= floor {
			from.add(e)
		}
	}
}

// HasDigest reports whether d is a repeat.
func (s *Seen) HasDigest(d Digest, now int64) bool {
	return s != nil && slices.ContainsFunc(s.digests, func(e digest) bool { return e.Digest == d && e.expires > now })
}

// Digests counts them.
func (s *Seen) Digests() int {
	if s == nil {
		return 0
	}
	return len(s.digests)
}

// DigestAt returns one of them, in the order in which they were added.
func (s *Seen) DigestAt(i int) (d Digest, expires int64) {
	return s.digests[i].Digest, s.digests[i].expires
}

// DropDigests forgets the first n.
func (s *Seen) DropDigests(n int) { s.digests = s.digests[n:] }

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
	emitBytes   = 2 * binary.MaxVarintLen64
	digestBytes = 16 + 8

	// MaxSeenGrowth is the most that one message's ids add to the size of its key's metadata.
	MaxSeenGrowth = keyMetadataBytes + senderBytes + 2*emitBytes + 2*digestBytes
)

// Size is an upper bound on the encoded size, or zero if s is empty.
func (s *Seen) Size() int {
	if s == nil {
		return 0
	}
	n := len(s.senders)*senderBytes + len(s.digests)*digestBytes
	for _, from := range s.senders {
		n += len(from.emits)
	}
	return n
}

// append adds nothing if s is empty.
func (s *Seen) append(b []byte) []byte {
	if s.Size() == 0 {
		return b
	}
	b = AppendNumbers(b, int64(len(s.senders)))
	for _, from := range s.senders {
		b = AppendNumbers(binary.BigEndian.AppendUint64(b, from.lineage), from.expires, from.floor, from.count)
		b = append(b, from.emits...)
	}
	b = AppendNumbers(b, int64(len(s.digests)))
	for _, d := range s.digests {
		b = AppendNumbers(append(b, d.Digest[:]...), d.expires)
	}
	return b
}

func readSeen(r *Reader) *Seen {
	const leastSenderBytes, leastDigestBytes = 8 + 3, 16 + 1
	s := new(Seen)
	for range r.Count(leastSenderBytes) {
		from := sender{lineage: binary.BigEndian.Uint64(r.Bytes(8)), expires: r.Number(), floor: r.Number()}
		from.readEmits(r)
		s.senders = append(s.senders, from)
	}
	for range r.Count(leastDigestBytes) {
		s.digests = append(s.digests, digest{Digest(r.Bytes(len(Digest{}))), r.Number()})
	}
	return s
}

func (s *sender) readEmits(r *Reader) {
	const leastEmitBytes = 2
	s.count = int64(r.Count(leastEmitBytes))
	encoded, last := r.data, Emit{Offset: s.floor}
	for range s.count {
		if next := r.data; len(next) >= 2 && next[0]|next[1] < 0x80 { // as most are
			last, r.data = Emit{last.Offset + int64(next[0]), int64(next[1])}, next[2:]
		} else {
			last = Emit{last.Offset + r.Number(), r.Number()}
		}
		if last.Offset < 0 { // it has overflowed, so the emits would be out of order
			r.fail()
		}
	}
	s.emits, s.last = slices.Clip(encoded[:len(encoded)-len(r.data)]), last
}
