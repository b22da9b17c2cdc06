package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"

	gojson "github.com/goccy/go-json"

	"github.com/goka/goka/internal/lossless"
	"github.com/goka/goka/internal/versioned"
)

// JSON returns a codec that follows the rules of [encoding/json]. So it drops
// unexported fields, and takes a missing field as zero.
//
// Where T leaves a type open, as map[string]any does, a number is a float64. One
// that a float64 would round, such as 9007199254740993, is a [json.Number].
//
// Decode passes over a field that its struct lacks. If that is in a key's state, and a handler
// reads the state and sets it again, the field stays in the table. [Removed] takes it out.
func JSON[T any]() Codec[T] { return newJSONCodec[T]() }

// A jsonCodec leaves to encoding/json whatever go-json refuses, so its errors are those of encoding/json.
type jsonCodec[T any] struct {
	*lossless.Type
	quick quickWays
}

func newJSONCodec[T any]() jsonCodec[T] {
	return jsonCodec[T]{lossless.TypeFor[T](), quickWaysOf(reflect.TypeFor[T]())}
}

func (c jsonCodec[T]) Encode(v T) ([]byte, error) {
	if c.quick.encode {
		if data, err := gojson.MarshalOf(v); err == nil {
			return data, nil
		}
	}
	// The pointer lets marshalers with pointer receivers apply in both directions. It is to a copy, so that v stays on the stack.
	return json.Marshal(new(v))
}

func (c jsonCodec[T]) Decode(data []byte) (v T, err error) {
	mayRound := c.MayRound(data)
	if c.quick.decode && !mayRound && gojson.UnmarshalOf(data, &v) == nil {
		return v, nil
	}
	onHeap := new(T)
	if err := versioned.Refuse(data); err != nil { // A value with a version's mark is not JSON, so it gets here.
		return *onHeap, err
	}
	if mayRound {
		err = lossless.DecodeUnrounded(data, onHeap)
	} else {
		err = json.Unmarshal(data, onHeap)
	}
	return *onHeap, err
}

// ExactJSON is a codec like [JSON] that decodes every number as a [json.Number]
// where T leaves its type open. The two codecs write the same bytes.
func ExactJSON[T any]() Codec[T] {
	return exactJSONCodec[T]{newJSONCodec[T](), false}
}

// StrictJSON is [ExactJSON] that also refuses an object with a field that its struct lacks.
func StrictJSON[T any]() Codec[T] {
	return exactJSONCodec[T]{newJSONCodec[T](), true}
}

type exactJSONCodec[T any] struct {
	jsonCodec[T]
	strict bool
}

func (c exactJSONCodec[T]) Decode(data []byte) (v T, err error) {
	if err := versioned.Refuse(data); err != nil {
		return v, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if c.strict {
		decoder.DisallowUnknownFields()
	}
	err = decoder.Decode(&v)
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

// Removed is the type for a field of JSON state that is no longer wanted. It reads any value, and keeps nothing:
//
//	Credit codec.Removed `json:"credit,omitzero"`
type Removed struct{}

// UnmarshalJSON drops the value.
func (*Removed) UnmarshalJSON([]byte) error { return nil }

// MarshalJSON writes null, which a program that still has the field takes as zero.
func (Removed) MarshalJSON() ([]byte, error) { return []byte("null"), nil }
