// Package registry makes a codec of confluent-kafka-go's Schema Registry
// serializers and deserializers, for Avro, JSON Schema or Protocol Buffers.
package registry

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rest"

	"github.com/goka/goka/codec"
)

// A Serializer is the part of serde.Serializer that a codec needs.
type Serializer interface {
	Serialize(topic string, message any) ([]byte, error)
}

// A Deserializer is the part of serde.Deserializer that a codec needs.
type Deserializer interface {
	DeserializeInto(topic string, payload []byte, message any) error
}

// New returns a codec for one topic, whose name chooses the subject. The schema
// id must be in the payload, as it is by default.
//
// If the registry cannot be reached, is overloaded or refuses our credentials,
// the error wraps [codec.ErrUnavailable]: that is no fault of the message.
func New[T any](topic string, s Serializer, d Deserializer) codec.Codec[T] {
	return adapter[T]{topic, s, d}
}

type adapter[T any] struct {
	topic string
	Serializer
	Deserializer
}

func isPointer[T any]() bool { return reflect.TypeFor[T]().Kind() == reflect.Pointer }

func (a adapter[T]) Encode(v T) ([]byte, error) {
	var message any = &v // the serdes want one pointer
	if isPointer[T]() {
		message = v
	}
	data, err := a.Serialize(a.topic, message)
	return data, classify(err)
}

func (a adapter[T]) Decode(data []byte) (v T, err error) {
	if len(data) == 0 {
		return v, errors.New("the value is empty, and has no schema id")
	}
	var message any = &v
	if isPointer[T]() {
		message = reflect.New(reflect.TypeFor[T]().Elem()).Interface()
		v = message.(T)
	}
	err = a.DeserializeInto(a.topic, data, message)
	return v, classify(err)
}

func classify(err error) error {
	_, unavailable := errors.AsType[*url.Error](err)
	if answer, ok := errors.AsType[*rest.Error](err); ok {
		switch answer.Status {
		case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout, http.StatusTooManyRequests:
			unavailable = true
		default:
			unavailable = answer.Status >= http.StatusInternalServerError
		}
	}
	if unavailable {
		return fmt.Errorf("the schema registry is %w: %w", codec.ErrUnavailable, err)
	}
	return err
}
