package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// StampHeader is the name of the header that holds a changelog record's Stamp.
const StampHeader = "goka"

// deletedHeader tells consumers that do not read stamps what [Stamp.Absent] does.
const deletedHeader = "goka-deleted"

// RestoredHeader is on a claim. It holds the offset up to which the owner had read the changelog, in decimal.
const RestoredHeader = "goka-restored"

const (
	stampVersion = 1

	// A new field gets a new flag and goes at the end. A reader refuses flags
	// that it does not know, since it would drop the field on its next write.
	flagClaim       = 1 << 0
	flagAbsent      = 1 << 1
	flagKeyMetadata = 1 << 2
	flagCollections = 1 << 3
	flagEntry       = 1 << 4
	knownFlags      = 1<<5 - 1

	cursorFixedBytes = 4 + 8
)

// A Stamp says which messages a changelog record's value includes.
type Stamp struct {
	Epoch  uint64
	Claim  bool // the record only puts Epoch in the log; its key means nothing
	Entry  bool // the record holds an [Entry], and the stamp only Epoch
	Inputs []Cursor

	// Watermark is the event time that the key's later messages are judged by, at least.
	Watermark   int64
	KeyMetadata []byte // encoded
	Collections []byte // encoded; only with KeyMetadata
	Absent      bool   // the key has no value, and the record is empty only to keep KeyMetadata
}

// A Cursor is a place in one input partition.
type Cursor struct {
	Input   InputID
	Lineage uint64
	Through int64 // the next offset to handle
}

// An InputID stands for an input topic's name, in four bytes.
type InputID uint32

// IDOf returns the id of an input topic.
func IDOf(topic string) InputID { return InputID(crc32.ChecksumIEEE([]byte(topic))) }

// MaxStampBytes is the most that a stamp's headers add to a record's size. The
// flags, the count and the epoch need so much less than it allows for them
// that the rest holds the second header of an absent key.
func MaxStampBytes(inputs int) int {
	const metadataFramingBytes = 3 * binary.MaxVarintLen32 // their length, and two counts of seen ids
	return headerFramingBytes + len(StampHeader) + 1 + 4*binary.MaxVarintLen64 + metadataFramingBytes +
		inputs*(cursorFixedBytes+binary.MaxVarintLen64)
}

// Headers returns the headers of a record that carries s.
func (s Stamp) Headers() []Header { return s.HeadersIn(new(StampBuffer)) }

// A StampBuffer lets the stamps of many records share a few allocations. It never reuses memory.
type StampBuffer struct {
	bytes   []byte
	headers []Header
	made    int
}

// room makes sure of some bytes and one header. It allocates for more stamps at once as it has made more.
func (b *StampBuffer) room(bytes int) {
	const maxStamps, maxSpareBytes = 128, 8 << 10
	spare := min(b.made, maxStamps)
	if cap(b.bytes) < bytes {
		b.bytes = make([]byte, 0, bytes+min(spare*bytes, maxSpareBytes))
	}
	if len(b.headers) == 0 {
		b.headers = make([]Header, 1+spare)
	}
	b.made++
}

// HeadersIn is [Stamp.Headers] for one of many.
func (s *Stamp) HeadersIn(buffer *StampBuffer) []Header {
	if s.Entry {
		return []Header{{Key: StampHeader, Value: binary.AppendUvarint([]byte{stampVersion, flagEntry}, s.Epoch)}}
	}
	var flags uint64
	if s.Claim {
		flags |= flagClaim
	}
	if s.Absent {
		flags |= flagAbsent
	}
	if s.KeyMetadata != nil {
		flags |= flagKeyMetadata
	}
	if s.Collections != nil {
		flags |= flagCollections
	}
	const numbers = 6 // the version and flags, the epoch, the count, the watermark and two lengths
	buffer.room((numbers+len(s.Inputs))*binary.MaxVarintLen64 + len(s.Inputs)*cursorFixedBytes + len(s.KeyMetadata) + len(s.Collections))
	b := buffer.bytes[:0]
	b = append(b, stampVersion)
	b = binary.AppendUvarint(b, flags)
	b = binary.AppendUvarint(b, s.Epoch)
	b = binary.AppendUvarint(b, uint64(len(s.Inputs)))
	for _, c := range s.Inputs {
		b = binary.BigEndian.AppendUint32(b, uint32(c.Input))
		b = binary.BigEndian.AppendUint64(b, c.Lineage)
		b = binary.AppendUvarint(b, uint64(c.Through))
	}
	b = AppendNumbers(b, s.Watermark)
	if s.KeyMetadata != nil {
		b = AppendField(b, s.KeyMetadata)
	}
	if s.Collections != nil {
		b = AppendField(b, s.Collections)
	}
	headers := buffer.headers[:1:1]
	headers[0] = Header{Key: StampHeader, Value: b[:len(b):len(b)]}
	buffer.bytes, buffer.headers = b[len(b):], buffer.headers[1:]
	if s.Absent {
		return append(headers, Header{Key: deletedHeader, Value: []byte("true")})
	}
	return headers
}

// FindStamp returns a record's encoded stamp, or nil for a plain record.
func FindStamp(headers []Header) []byte { return FindHeader(headers, StampHeader) }

// AsInput returns a record of another group's table as a handler should see it: nil for a
// claim or an entry, without collections, and with a null value if its key has none.
func AsInput(r *Record) *Record {
	encoded := FindStamp(r.Headers)
	if len(encoded) < 2 || encoded[1]&^flagKeyMetadata == 0 { // as most are
		return r
	}
	s, err := ParseStamp(encoded)
	if err != nil {
		return r
	}
	if s.Claim && len(r.Value) == 0 || s.Entry {
		return nil
	}
	// A handler may pass its headers on, with a value of its own.
	shown := *r
	shown.Headers = slices.DeleteFunc(slices.Clone(r.Headers), func(h Header) bool { return h.Key == deletedHeader })
	if s.Absent && len(r.Value) == 0 {
		shown.Value = nil
	}
	if s.Collections != nil {
		s.KeyMetadata, s.Collections = nil, nil
		shown.Headers = append(slices.DeleteFunc(shown.Headers, func(h Header) bool { return h.Key == StampHeader }), s.Headers()[0])
	}
	return &shown
}

var errMalformedStamp = errors.New("the " + StampHeader + " header is malformed")

// ParseStamp decodes what FindStamp returned.
func ParseStamp(b []byte) (Stamp, error) {
	if len(b) == 0 {
		return Stamp{}, errMalformedStamp
	}
	if b[0] != stampVersion {
		return Stamp{}, UnknownVersion("changelog header", int(b[0]), stampVersion)
	}
	r := NewReader(b[1:])
	flags := r.Number()
	if unknown := flags &^ knownFlags; unknown != 0 {
		return Stamp{}, fmt.Errorf("the changelog header has flags %#x, which a later release of goka wrote", unknown)
	}
	s := Stamp{Claim: flags&flagClaim != 0, Entry: flags&flagEntry != 0, Absent: flags&flagAbsent != 0, Epoch: uint64(r.Number())}
	if flags == flagEntry && r.complete() {
		return s, nil
	}
	for range r.Count(cursorFixedBytes + 1) {
		s.Inputs = append(s.Inputs, Cursor{InputID(binary.BigEndian.Uint32(r.Bytes(4))), binary.BigEndian.Uint64(r.Bytes(8)), r.Number()})
	}
	s.Watermark = r.Number()
	if flags&flagKeyMetadata != 0 {
		s.KeyMetadata = r.Field()
	}
	if flags&flagCollections != 0 {
		s.Collections = r.Field()
	}
	if s.Entry || !r.complete() {
		return Stamp{}, errMalformedStamp
	}
	return s, nil
}

// UnknownVersion returns the error for stored data that this release cannot read.
func UnknownVersion(what string, found, known int) error {
	return fmt.Errorf("the %s has format version %d, and this release of goka reads version %d", what, found, known)
}

// A TableInput follows one partition of another group's table that is read as an input.
type TableInput struct {
	Epoch uint64 // the highest so far
}

// Admit reports whether the next record counts. A former owner's late write does not.
func (t *TableInput) Admit(r *Record) (bool, error) {
	encoded := FindStamp(r.Headers)
	if encoded == nil {
		return true, nil
	}
	stamp, err := ParseStamp(encoded)
	if err != nil || stamp.Epoch < t.Epoch {
		return false, err
	}
	t.Epoch = stamp.Epoch
	return true, nil
}
