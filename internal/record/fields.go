package record

import (
	"encoding/binary"
	"time"
)

// AppendOptional appends a field that may be missing, which nil stands for. Its length is stored plus one, so a zero says that.
func AppendOptional(b, field []byte) []byte {
	if field == nil {
		return append(b, 0)
	}
	return AppendPresent(b, field)
}

// AppendPresent is [AppendOptional] for a field that is there.
func AppendPresent[T string | []byte](b []byte, field T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))+1), field...)
}

// Optional is the reverse of [AppendOptional].
func (r *Reader) Optional() []byte {
	length := r.Number() - 1
	if length > int64(len(r.data)) {
		r.fail()
	}
	if length < 0 || r.malformed {
		return nil
	}
	return r.Bytes(int(length))
}

// Present is [Reader.Optional] for a field that must be there.
func (r *Reader) Present() []byte {
	field := r.Optional()
	if field == nil {
		r.fail()
	}
	return field
}

// Sized is [Reader.Present] for a field that must have a certain length.
func (r *Reader) Sized(length int) []byte {
	if field := r.Present(); len(field) == length {
		return field
	}
	r.fail()
	return make([]byte, length)
}

// AppendTime appends a present field with the time's Unix milliseconds.
func AppendTime(b []byte, t time.Time) []byte {
	return binary.BigEndian.AppendUint64(append(b, 8+1), uint64(t.UnixMilli()))
}

// Time is the reverse of [AppendTime]. Its result is in UTC.
func (r *Reader) Time() time.Time {
	return time.UnixMilli(int64(binary.BigEndian.Uint64(r.Sized(8)))).UTC()
}

// SignedNumber reads what [binary.AppendVarint] has written.
func (r *Reader) SignedNumber() int64 {
	zigzag := r.Number()
	return zigzag>>1 ^ -(zigzag & 1)
}
