// Package codec turns typed values into the bytes of a Kafka record and back.
package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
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

func (int64Codec) Encode(v int64) ([]byte, error)    { return strconv.AppendInt(nil, v, 10), nil }
func (int64Codec) Decode(data []byte) (int64, error) { return strconv.ParseInt(string(data), 10, 64) }

// JSON returns a codec that follows the rules of [encoding/json]. So it drops
// unexported fields, and takes a missing field as zero.
func JSON[T any]() Codec[T] { return jsonCodec[T]{} }

type jsonCodec[T any] struct{}

// The pointer lets marshalers with pointer receivers apply in both directions.
func (jsonCodec[T]) Encode(v T) ([]byte, error) { return json.Marshal(&v) }

func (jsonCodec[T]) Decode(data []byte) (T, error) {
	var v T
	err := json.Unmarshal(data, &v)
	return v, err
}

// ExactJSON is a codec like [JSON] that rounds no number. Where T leaves a type
// open, as map[string]any does, a number is decoded as a [json.Number] and not
// as a float64. The two codecs write the same bytes.
func ExactJSON[T any]() Codec[T] { return exactJSONCodec[T]{} }

// StrictJSON is [ExactJSON] that also refuses an object with a field that its struct
// lacks. The other two drop such a field, so that state is written back without it.
func StrictJSON[T any]() Codec[T] { return exactJSONCodec[T]{strict: true} }

type exactJSONCodec[T any] struct {
	jsonCodec[T]
	strict bool
}

func (c exactJSONCodec[T]) Decode(data []byte) (T, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if c.strict {
		decoder.DisallowUnknownFields()
	}
	var v T
	err := decoder.Decode(&v)
	if errors.Is(err, io.EOF) {
		return v, errors.New("there is no JSON value")
	}
	if err != nil {
		return v, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return v, errors.New("bytes follow the JSON value")
	}
	return v, nil
}
