package window

import (
	"encoding/binary"
	"fmt"

	"github.com/goka/goka/internal/record"
)

// A stored value is a version, a kind, and lists of entries in order of time.
// docs/windows.md gives the layout, and package record reads and writes the fields.
const (
	formatVersion = 1

	kindWindows = 'w'
	kindJoin    = 'j'

	minEntryBytes   = 3
	usualEntryBytes = 24
)

// roomFor is the capacity to decode a list into. It leaves a place for the entry
// that a message adds, and does not let a false count claim much memory.
func roomFor(count int) int { return min(count, 256) + 1 }

type writer struct {
	data       []byte
	previousMs int64
}

func newWriter(kind byte, entries int) writer {
	return writer{data: append(make([]byte, 0, 8+entries*usualEntryBytes), formatVersion, kind)}
}

func (w *writer) beginList(count int) {
	w.data, w.previousMs = record.AppendNumbers(w.data, int64(count)), 0
}

func (w *writer) entry(ms int64, detail uint64, value []byte) {
	w.data = binary.AppendUvarint(binary.AppendVarint(w.data, ms-w.previousMs), detail)
	w.data, w.previousMs = record.AppendField(w.data, value), ms
}

// A reader keeps its first error, and reads zeros after it.
type reader struct {
	fields     record.Reader
	previousMs int64
	err        error
}

func newReader(data []byte, kind byte) (r reader) {
	switch {
	case len(data) > 0 && data[0] != formatVersion:
		r.err = fmt.Errorf("window: the stored value has format version %d, and this release reads only version %d", data[0], formatVersion)
	case len(data) < 2:
		r.fail("it is cut short")
	case data[1] != kind:
		r.err = fmt.Errorf("window: the stored value is of kind %q, not %q: Codec reads %q, and JoinCodec %q", data[1], kind, kindWindows, kindJoin)
	default:
		r.fields = record.NewReader(data[2:])
	}
	return r
}

func (r *reader) fail(why string) {
	if r.err == nil {
		r.err = fmt.Errorf("window: the stored value is damaged: %s", why)
	}
}

func (r *reader) check(why string) {
	if _, ok := r.fields.Rest(); !ok {
		r.fail(why)
	}
}

func (r *reader) rest() []byte {
	rest, _ := r.fields.Rest()
	return rest
}

func (r *reader) beginList() (count int) {
	count, r.previousMs = r.fields.Count(minEntryBytes), 0
	r.check("it is too short for its count")
	return count
}

// entries are a part of a list, in their encoding.
type entries struct {
	data            []byte
	count           int
	firstMs, lastMs int64
}

// skipBefore passes over a list's first entries, as long as they are before some time. It is several times
// as quick as [reader.entry], to which it leaves any that is cut short.
func (r *reader) skipBefore(ms int64, count int) (skipped entries) {
	data, at := r.rest(), 0
	for ; skipped.count < count; skipped.count++ {
		step, stepBytes := binary.Varint(data[at:])
		if stepBytes <= 0 || skipped.lastMs+step >= ms {
			break
		}
		_, detailBytes := binary.Uvarint(data[at+stepBytes:])
		sizeAt := at + stepBytes + max(detailBytes, 0)
		size, sizeBytes := binary.Uvarint(data[sizeAt:])
		if detailBytes <= 0 || sizeBytes <= 0 || size > uint64(len(data)-sizeAt-sizeBytes) {
			break
		}
		if at, skipped.lastMs = sizeAt+sizeBytes+int(size), skipped.lastMs+step; skipped.count == 0 {
			skipped.firstMs = skipped.lastMs
		}
	}
	skipped.data, r.previousMs = r.fields.Bytes(at), skipped.lastMs
	return skipped
}

// entry returns a value that shares the reader's bytes.
func (r *reader) entry() (ms int64, detail uint64, value []byte) {
	r.previousMs += r.fields.SignedNumber()
	detail = uint64(r.fields.Number())
	r.check("a number is cut short or out of range")
	if r.previousMs < -maxStoredMs || r.previousMs > maxStoredMs {
		r.fail("a time is out of range")
	}
	value = r.fields.Field()
	r.check("a value is cut short")
	return r.previousMs, detail, value
}

func (r *reader) finish() error {
	if r.fields.More() {
		r.fail("bytes follow its end")
	}
	return r.err
}
