// Package codec turns typed values into the bytes of a Kafka record and back.
package codec

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"

	"github.com/goka/goka/internal/versioned"
)

// A Codec converts values of one type. It is called from many goroutines at
// once, and never sees a null value.
type Codec[T any] interface {
	// Encode returns bytes that the caller keeps, so they must not share
	// memory with v. A nil result is an empty value, not a null one.
	Encode(v T) ([]byte, error)

	// Decode must leave data unchanged. Its result must not share memory with
	// data, since handlers are free to change what they are given.
	Decode(data []byte) (T, error)
}

// ErrUnavailable is wrapped by a codec's error if a service that it needs, such
// as a schema registry, is down. A processor then tries the message again until
// its outage deadline, and never skips it or sets it aside.
var ErrUnavailable = errors.New("unavailable for now")

// Bytes returns a codec that copies bytes as they are.
func Bytes() Codec[[]byte] { return bytesCodec{} }

type bytesCodec struct{}

func (bytesCodec) Encode(v []byte) ([]byte, error)    { return bytes.Clone(v), nil }
func (bytesCodec) Decode(data []byte) ([]byte, error) { return bytes.Clone(data), nil }

// String returns a codec that stores a string's bytes, UTF-8 or not.
func String() Codec[string] { return stringCodec{} }

type stringCodec struct{}

func (stringCodec) Encode(v string) ([]byte, error)    { return []byte(v), nil }
func (stringCodec) Decode(data []byte) (string, error) { return string(data), nil }

// Int64 returns a codec that stores a number as decimal text.
func Int64() Codec[int64] { return int64Codec{} }

type int64Codec struct{}

func (int64Codec) Encode(v int64) ([]byte, error) {
	return strconv.AppendInt(make([]byte, 0, 8), v, 10), nil // most fit, and then nothing has to grow
}

func (int64Codec) Decode(data []byte) (int64, error) {
	n, err := strconv.ParseInt(string(data), 10, 64)
	if err != nil {
		return 0, cmp.Or(versioned.Refuse(data), err)
	}
	return n, nil
}
