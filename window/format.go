package window

import (
	"encoding/binary"
	"fmt"
)

// A stored value is a version, a kind, and lists of entries in order of time.
// docs/windows.md gives the layout.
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
	w.data, w.previousMs = binary.AppendUvarint(w.data, uint64(count)), 0
}

func (w *writer) entry(ms int64, detail uint64, value []byte) {
	data := binary.AppendVarint(w.data, ms-w.previousMs)
	data = binary.AppendUvarint(data, detail)
	data = binary.AppendUvarint(data, uint64(len(value)))
	data = append(data, value...)
	w.data, w.previousMs = data, ms
}

// A reader keeps its first error, and reads zeros after it. This package uses
// only the public API, so it cannot share the library's reader.
type reader struct {
	rest       []byte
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
		r.rest = data[2:]
	}
	return r
}

func (r *reader) fail(why string) {
	r.rest = nil
	if r.err == nil {
		r.err = fmt.Errorf("window: the stored value is damaged: %s", why)
	}
}

func (r *reader) uvarint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail("a number is cut short or too large")
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func (r *reader) beginList() (count int) {
	claimed := r.uvarint()
	if claimed > uint64(len(r.rest)/minEntryBytes) {
		r.fail("it is too short for its count")
		return 0
	}
	r.previousMs = 0
	return int(claimed)
}

// entry returns a value that shares the reader's bytes.
func (r *reader) entry() (ms int64, detail uint64, value []byte) {
	zigzag := r.uvarint()
	ms = r.previousMs + (int64(zigzag>>1) ^ -int64(zigzag&1))
	detail, size := r.uvarint(), r.uvarint()
	switch {
	case ms < -maxStoredMs || ms > maxStoredMs: // as is any sum that has overflowed
		r.fail("a time is out of range")
	case size > uint64(len(r.rest)):
		r.fail("a value is cut short")
	default:
		value, r.rest, r.previousMs = r.rest[:size:size], r.rest[size:], ms
	}
	return ms, detail, value
}

func (r *reader) finish() error {
	if len(r.rest) > 0 {
		r.fail("bytes follow its end")
	}
	return r.err
}
