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

	// KeyIndexHeader counts an emit among those that its message has for the same
	// topic and key. Unlike the index in the id, that stays the same if a replay
	// emits in another order, or emits more. A message's first emit needs none.
	KeyIndexHeader = "goka-key-index"

	// OnceHeader says that a transaction has sent a firing's emit to the loop. The receiver need not
	// remember its id, which is there only in case an owner without transactions has sent it before.
	OnceHeader = "goka-once"

	// RekeyedHeader names the input whose message went through the loop for a new key.
	RekeyedHeader = "goka-rekeyed"

	// ReadFromHeader has the topic and partition in which an app has read a record with an id, on the way to its Dedup.
	ReadFromHeader = "goka-read-from"

	// OriginHeader has the partition and offset of a re-keyed message in that input, if it is so large that
	// a dead letter may have to leave it out. In an inbox it has those of a source's message, and its topic.
	OriginHeader = "goka-origin"
)

// An ID names an emitted record by the message that caused it, so that it is
// the same when that message is handled again.
type ID struct {
	Lineage uint64
	Emit

	// Floor is the sender's lowest offset that may yet be replayed. All emits from
	// below it were in the log before this record, so a receiver has met them.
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
const MaxIDBytes = 2*headerFramingBytes + len(IDHeader) + len(KeyIndexHeader) + 16 + 3*20 + 8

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
	text := strconv.AppendQuote(make([]byte, 0, 128), key)
	text = strconv.AppendQuote(append(text, ' '), t.Name)
	text = strconv.AppendInt(append(text, ' '), t.Due, 10)
	sum := sha256.Sum256(strconv.AppendUint(append(text, ' '), t.Cause, 10))
	return Digest(sum[:len(Digest{})])
}

// FiringName returns the id of a firing as text.
func FiringName(firing Digest) string { return firingPrefix + hex.EncodeToString(firing[:]) }

// FiringHeader returns the IDHeader of one of a firing's outputs.
func FiringHeader(firing Digest, index int) Header {
	return Header{IDHeader, fmt.Appendf(nil, "%s-%d", FiringName(firing), index)}
}

// IsFiringID reports whether the value of an IDHeader is that of a firing.
func IsFiringID(value []byte) bool { return bytes.HasPrefix(value, []byte(firingPrefix)) }

// ParseFiringID splits the value of an IDHeader, if it came from FiringHeader.
func ParseFiringID(value []byte) (firing string, index int64, ok bool) {
	if !IsFiringID(value) {
		return "", 0, false
	}
	firing, number, _ := strings.Cut(string(value), "-")
	index, err := strconv.ParseInt(number, 10, 64)
	return firing, index, err == nil
}

// keyedIndexes is where a receiver's seen ids count by KeyIndexHeader. Lower indexes are those of ids.
const keyedIndexes = 1 << 27

// KeyIndex returns the KeyIndexHeader for an emit.
func KeyIndex(index int) Header {
	return Header{KeyIndexHeader, strconv.AppendInt(nil, int64(index), 10)}
}

// An EmitIndex says which of its message's emits a record is.
type EmitIndex struct {
	InMessage int64
	InKey     int64 // negative if the record does not say
}

// EmitIndexOf takes the index in a record's id, and its headers.
func EmitIndexOf(inMessage int64, headers []Header) EmitIndex {
	if inMessage > 0 {
		if inKey, err := strconv.ParseInt(string(FindHeader(headers, KeyIndexHeader)), 10, 32); err == nil {
			return EmitIndex{inMessage, inKey}
		}
	}
	return EmitIndex{inMessage, -1}
}

// Remembered returns the index that a receiver keeps.
func (e EmitIndex) Remembered() int64 {
	if e.InKey < 0 {
		return e.InMessage
	}
	return keyedIndexes + e.InKey
}

// Among reports whether the emit is among those of its message that a key has seen. What earlier releases
// have stored counts too: the first kept only InMessage and sent no KeyIndexHeader, and the second kept both.
func (e EmitIndex) Among(seen func(index int64) bool) bool {
	switch {
	case e.InMessage == 0 || e.InKey == 0:
		if seen(0) || seen(keyedIndexes) { // either is the first for its key
			return true
		}
	case e.InKey < 0:
		return seen(e.InMessage)
	case seen(e.Remembered()):
		return true
	}
	// Only what came without a KeyIndexHeader is left to compare with.
	return e.InMessage > 0 && seen(e.InMessage) && !seen(keyedIndexes) && !seen(keyedIndexes+1)
}
