package record

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// Headers that the library adds to emitted records.
const (
	// IDHeader holds an [ID].
	IDHeader = "goka-id"

	// RekeyedHeader names the input whose message went through the loop for a new key.
	RekeyedHeader = "goka-rekeyed"
)

// An ID names an emitted record by the message that caused it, so that it is
// the same when that message is handled again.
type ID struct {
	Lineage uint64
	Emit

	// Floor is the sender's lowest offset with an unacknowledged emit. All below
	// it were in the log before this record, so a receiver has met them.
	Floor int64
}

// An Emit is one of a message's outputs.
type Emit struct {
	Offset int64
	Index  int64
}

func (e Emit) compare(other Emit) int {
	return cmp.Or(cmp.Compare(e.Offset, other.Offset), cmp.Compare(e.Index, other.Index))
}

// Header returns the header that carries id: "lineage-offset-index/floor".
func (id ID) Header() Header {
	b := strconv.AppendUint(make([]byte, 0, 40), id.Lineage, 16)
	b = strconv.AppendInt(append(b, '-'), id.Offset, 10)
	b = strconv.AppendInt(append(b, '-'), id.Index, 10)
	return Header{IDHeader, strconv.AppendInt(append(b, '/'), id.Floor, 10)}
}

// MaxIDBytes is the most that an id adds to a record's size.
const MaxIDBytes = headerFramingBytes + len(IDHeader) + 16 + 3*20

// ParseID decodes the value of an IDHeader.
func ParseID(value []byte) (id ID, err error) {
	rest := string(value)
	field := func(end string, base, bits int) uint64 {
		var text string
		text, rest, _ = strings.Cut(rest, end)
		n, parseErr := strconv.ParseUint(text, base, bits)
		err = cmp.Or(err, parseErr)
		return n
	}
	id.Lineage = field("-", 16, 64)
	id.Offset, id.Index, id.Floor = int64(field("-", 10, 63)), int64(field("/", 10, 63)), int64(field("/", 10, 63))
	if err != nil || rest != "" || id.Floor > id.Offset {
		return ID{}, fmt.Errorf("the %s header %.100q is malformed", IDHeader, value)
	}
	return id, nil
}

// FindHeader returns the value of the first header with a key, or nil.
func FindHeader(headers []Header, key string) []byte {
	for _, h := range headers {
		if h.Key == key {
			return h.Value
		}
	}
	return nil
}

// firingPrefix starts the id of a timer's firing, which has no offset and no floor.
const firingPrefix = "t"

// FiringID names the firing of a key's timer.
func FiringID(key string, t Timer) Digest {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %d", key, t.Name, t.Due, t.Cause))
	return Digest(sum[:len(Digest{})])
}

// FiringName returns the id of a firing as text.
func FiringName(firing Digest) string { return firingPrefix + hex.EncodeToString(firing[:]) }

// FiringHeader returns the IDHeader of one of a firing's outputs.
func FiringHeader(firing Digest, index int) Header {
	return Header{IDHeader, fmt.Appendf(nil, "%s-%d", FiringName(firing), index)}
}

// IsFiringID reports whether the value of an IDHeader came from FiringHeader.
func IsFiringID(value []byte) bool { return bytes.HasPrefix(value, []byte(firingPrefix)) }
