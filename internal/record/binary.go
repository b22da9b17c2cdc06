package record

import (
	"encoding/binary"
	"math"
)

// AppendNumbers appends unsigned varints.
func AppendNumbers(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}

// A Reader takes fields from bytes that it does not trust. After a bad field it
// returns zeros, so its user checks only once, in the end.
type Reader struct {
	data      []byte
	malformed bool
}

// NewReader returns a reader whose results share data's memory.
func NewReader(data []byte) Reader { return Reader{data: data} }

// More reports whether any bytes are left.
func (r *Reader) More() bool { return len(r.data) > 0 }

// Rest returns what has not been read, and whether all fields so far were good.
func (r *Reader) Rest() (rest []byte, ok bool) { return r.data, !r.malformed }

func (r *Reader) fail() { r.data, r.malformed = nil, true }

func (r *Reader) complete() bool { return !r.malformed && len(r.data) == 0 }

// Number reads an unsigned varint.
func (r *Reader) Number() int64 {
	v, n := binary.Uvarint(r.data)
	if n <= 0 || v > math.MaxInt64 {
		r.fail()
		return 0
	}
	r.data = r.data[n:]
	return int64(v)
}

// Count reads a number of things that follow, each of at least leastBytes. So a
// false one cannot claim much more memory than the data takes.
func (r *Reader) Count(leastBytes int) int {
	n := r.Number()
	if n > int64(len(r.data)/leastBytes) {
		r.fail()
		return 0
	}
	return int(n)
}

// Field reads a length, and that many bytes.
func (r *Reader) Field() []byte { return r.Bytes(r.Count(1)) }

// AppendField is the reverse of [Reader.Field].
func AppendField[T string | []byte](b []byte, field T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}

// Bytes reads the next n bytes.
func (r *Reader) Bytes(n int) []byte {
	if n > len(r.data) {
		r.fail()
		return make([]byte, n)
	}
	field := r.data[:n:n]
	r.data = r.data[n:]
	return field
}
