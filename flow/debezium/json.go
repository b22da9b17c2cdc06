package debezium

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/goka/goka/codec"
)

// JSON returns the codec for events that Kafka Connect's JsonConverter has written, with or without
// schemas.enable. A row's columns are decoded as by [codec.JSON]. It writes events without a schema.
//
// A decimal column comes as bytes by default. Where the event has a schema, which says so, it is decoded as a number.
func JSON[T any]() codec.Codec[Event[T]] { return debeziumCodec[T]{codec.JSON[T](), new(schemas)} }

type debeziumCodec[T any] struct {
	rows    codec.Codec[T]
	schemas *schemas
}

func (debeziumCodec[T]) Encode(e Event[T]) ([]byte, error) { return json.Marshal(&e) }

func (c debeziumCodec[T]) Decode(data []byte) (Event[T], error) {
	e, err := c.schemas.open(data)
	if err != nil || isNull(e.After) {
		return Event[T]{Op: e.Op}, err
	}
	row, err := c.rows.Decode(e.After)
	return Event[T]{e.Op, &row}, explain(err)
}

// A rawEvent is an [Event] whose row is yet to be decoded.
type rawEvent struct {
	Op    string          `json:"op"`
	After json.RawMessage `json:"after"`
}

func isNull(value json.RawMessage) bool { return value == nil || string(value) == "null" }

// open takes an event out of the wrapper that holds its schema, if it has one.
func (s *schemas) open(data []byte) (rawEvent, error) {
	var value struct {
		rawEvent
		Schema  json.RawMessage `json:"schema"`
		Payload *rawEvent       `json:"payload"`
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return rawEvent{}, fmt.Errorf("debezium: the value is no change event in JSON: %w", err)
	}
	switch {
	case value.Schema == nil:
		return value.rawEvent, nil
	case value.Payload == nil && isNull(value.Schema): // older converters write a tombstone so
		return rawEvent{Op: "d"}, nil
	case value.Payload == nil:
		return rawEvent{}, nil
	}
	envelope, err := s.parse(value.Schema)
	if err == nil {
		value.Payload.After, err = envelope.field("after").withNumbers(value.Payload.After)
	}
	return *value.Payload, err
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	if mayBeOfDecimal(err) {
		return fmt.Errorf("debezium: %w; if that is a decimal column: its bytes can be read only if the events carry their schema; "+
			"with decimal.handling.mode=string, the field must be a json.Number or a string; with double, it may be a float64", err)
	}
	return fmt.Errorf("debezium: the row: %w", err)
}

// mayBeOfDecimal knows a decimal's forms: a string of digits or of bytes, and an object if its scale is variable.
func mayBeOfDecimal(err error) bool {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return mismatch.Field != "" && (mismatch.Value == "string" || mismatch.Value == "object")
	}
	return strings.HasSuffix(err.Error(), "into Number") // that error has no type
}
