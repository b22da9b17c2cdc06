package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// ExactJSON is a codec like [JSON] that rounds no number. Where T leaves a type
// open, as map[string]any does, a number is decoded as a [json.Number] and not
// as a float64. The two codecs write the same bytes.
type ExactJSON[T any] struct {
	// DisallowUnknownFields refuses an object with a field that its struct lacks.
	// Otherwise the field is dropped, and state is written back without it.
	DisallowUnknownFields bool
}

// Encode implements [Codec].
func (ExactJSON[T]) Encode(v T) ([]byte, error) { return JSON[T]().Encode(v) }

// Decode implements [Codec].
func (c ExactJSON[T]) Decode(data []byte) (T, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if c.DisallowUnknownFields {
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
