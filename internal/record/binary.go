package record

import (
	"encoding/binary"
	"math"
)

func appendNumbers(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}

// A reader takes fields from bytes that it does not trust. After a bad field it
// returns zeros, so its user checks only once, in the end.
type reader struct {
	data      []byte
	malformed bool
}

func (r *reader) fail() { r.data, r.malformed = nil, true }

func (r *reader) complete() bool { return !r.malformed && len(r.data) == 0 }

func (r *reader) number() int64 {
	v, n := binary.Uvarint(r.data)
	if n <= 0 || v > math.MaxInt64 {
		r.fail()
		return 0
	}
	r.data = r.data[n:]
	return int64(v)
}

// count is a number of things that follow, each of at least leastBytes. So a
// false one cannot claim much more memory than the data takes.
func (r *reader) count(leastBytes int) int {
	n := r.number()
	if n > int64(len(r.data)/leastBytes) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *reader) bytes(n int) []byte {
	if n > len(r.data) {
		r.fail()
		return make([]byte, n)
	}
	field := r.data[:n:n]
	r.data = r.data[n:]
	return field
}
