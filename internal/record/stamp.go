package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
)

// StampHeader is the name of the header that holds a changelog record's Stamp.
const StampHeader = "goka"

const (
	stampVersion = 1

	// A new field gets a new flag and goes at the end. A reader refuses flags
	// that it does not know, since it would drop the field on its next write.
	flagClaim = 1 << 0

	cursorFixedBytes = 4 + 8
)

// A Stamp says which messages a changelog record's value includes.
type Stamp struct {
	Epoch  uint64
	Claim  bool // the record only puts Epoch in the log; its key means nothing
	Inputs []Cursor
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

// MaxStampBytes is the most that a stamp adds to a record's size.
func MaxStampBytes(inputs int) int {
	return headerFramingBytes + len(StampHeader) + 1 + 3*binary.MaxVarintLen64 +
		inputs*(cursorFixedBytes+binary.MaxVarintLen64)
}

// Headers returns the headers of a record that carries s.
func (s Stamp) Headers() []Header {
	var flags uint64
	if s.Claim {
		flags |= flagClaim
	}
	b := []byte{stampVersion}
	b = binary.AppendUvarint(b, flags)
	b = binary.AppendUvarint(b, s.Epoch)
	b = binary.AppendUvarint(b, uint64(len(s.Inputs)))
	for _, c := range s.Inputs {
		b = binary.BigEndian.AppendUint32(b, uint32(c.Input))
		b = binary.BigEndian.AppendUint64(b, c.Lineage)
		b = binary.AppendUvarint(b, uint64(c.Through))
	}
	return []Header{{Key: StampHeader, Value: b}}
}

// FindStamp returns a record's encoded stamp, or nil for a plain record.
func FindStamp(headers []Header) []byte {
	for _, h := range headers {
		if h.Key == StampHeader {
			return h.Value
		}
	}
	return nil
}

// IsClaim reports whether a record only puts an epoch in a changelog.
func IsClaim(headers []Header) bool {
	s, err := ParseStamp(FindStamp(headers))
	return err == nil && s.Claim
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
	b = b[1:]
	malformed := false
	number := func() uint64 {
		v, n := binary.Uvarint(b)
		if n <= 0 || v > math.MaxInt64 {
			malformed = true
			return 0
		}
		b = b[n:]
		return v
	}
	flags := number()
	if unknown := flags &^ flagClaim; unknown != 0 {
		return Stamp{}, fmt.Errorf("the changelog header has flags %#x, which a later release of goka wrote", unknown)
	}
	s := Stamp{Claim: flags&flagClaim != 0, Epoch: number()}
	for range number() {
		if malformed || len(b) < cursorFixedBytes {
			return Stamp{}, errMalformedStamp
		}
		c := Cursor{Input: InputID(binary.BigEndian.Uint32(b)), Lineage: binary.BigEndian.Uint64(b[4:])}
		b = b[cursorFixedBytes:]
		c.Through = int64(number())
		s.Inputs = append(s.Inputs, c)
	}
	if malformed || len(b) > 0 {
		return Stamp{}, errMalformedStamp
	}
	return s, nil
}

// UnknownVersion returns the error for stored data that this release cannot read.
func UnknownVersion(what string, found, known int) error {
	return fmt.Errorf("the %s has format version %d, and this release of goka reads version %d", what, found, known)
}
