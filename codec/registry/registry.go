// Package registry makes a codec of confluent-kafka-go's Schema Registry
// serializers and deserializers, for Avro, JSON Schema or Protocol Buffers.
package registry

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"google.golang.org/protobuf/proto"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/versioned"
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
// id must be in the payload, as it is by default: an encoding without one is refused.
//
// A record of another type than T is refused. It is of T's type if it has T's name,
// or all of T's fields, or only fields of T's. For Avro and JSON Schema, most of T's
// fields are enough if the topic's subject has no record of another name.
//
// If a request to the registry or its token endpoint fails, is cut short or has
// our credentials refused, the error wraps [codec.ErrUnavailable]: that is no
// fault of the message.
//
// The deserializers allocate whatever a count in the message asks for, so the
// codec checks those first. It needs the schema to do that for Avro, and to know the type. So d
// must be one of confluent-kafka-go's deserializers, or embed one. Avro that
// an encoding rule has encrypted is not checked.
func New[T any](topic string, s Serializer, d Deserializer) codec.Codec[T] {
	goType := reflect.TypeFor[T]()
	if isPointer[T]() {
		goType = goType.Elem()
	}
	return adapter[T]{topic, s, d, embedded[serde.BaseSerializer](s), schemasOf(d, topic, goType)}
}

type adapter[T any] struct {
	topic string
	Serializer
	Deserializer
	base    *serde.BaseSerializer // nil if the serializer does not show it
	schemas *schemas              // nil if the deserializer does not show its registry
}

func isPointer[T any]() bool { return reflect.TypeFor[T]().Kind() == reflect.Pointer }

func (a adapter[T]) Encode(v T) ([]byte, error) {
	var message any = &v // the serdes want one pointer
	if isPointer[T]() {
		message = v
	}
	data, err := a.Serialize(a.topic, message)
	if isOutage(err) || isBrokenReply(err) {
		return nil, unavailable(err)
	}
	if err == nil && !a.hasSchemaID(data) {
		return nil, errors.New("the serializer has put no schema id into the value, and a codec cannot send one in a header: leave its SchemaIDSerializer at the default")
	}
	return data, err
}

func (a adapter[T]) hasSchemaID(data []byte) bool {
	var id serde.SchemaID
	switch {
	case a.base != nil: // it is asked, since a bare value may begin as an id does
		id.ID, id.GUID[0] = 1, 1
		_, prefix, err := a.base.SchemaIDSerializer(a.topic, a.base.SerdeType, nil, id)
		return err != nil || len(prefix) > 0
	case a.schemas == nil: // both halves are the application's, and so is their format
		return true
	case checkFrame(data, false) != nil:
		return false
	}
	_, err := a.schemas.base.SchemaIDDeserializer(a.topic, a.schemas.base.SerdeType, nil, data, &id)
	return err == nil
}

func (a adapter[T]) Decode(data []byte) (v T, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the deserializer panicked: %v", p)
		}
	}()
	var message any = &v
	if isPointer[T]() {
		message = reflect.New(reflect.TypeFor[T]().Elem()).Interface()
		v = message.(T)
	}
	_, isProtobuf := message.(proto.Message)
	if err := checkFrame(data, isProtobuf); err != nil {
		return v, err
	}
	if a.schemas != nil {
		if err := a.schemas.check(data); err != nil {
			return v, err
		}
	}
	// The result for Avro's "bytes" would be a part of data.
	err = a.DeserializeInto(a.topic, bytes.Clone(data), message)
	if isOutage(err) {
		return v, unavailable(err)
	}
	return v, err
}

// checkFrame refuses a schema id that is cut short, and a count of message
// indexes that is false. Other faults are left to the deserializer.
func checkFrame(data []byte, isProtobuf bool) error {
	if len(data) == 0 {
		return errors.New("the value is empty, and has no schema id")
	}
	if err := versioned.Refuse(data); err != nil {
		return err
	}
	var idBytes int
	switch data[0] {
	case serde.MagicByteV0:
		idBytes = 4
	case serde.MagicByteV1:
		idBytes = 16
	default:
		return nil
	}
	if len(data) < 1+idBytes {
		return fmt.Errorf("the value has %d bytes, too few for a schema id", len(data))
	}
	body := data[1+idBytes:]
	if count, _ := binary.Varint(body); isProtobuf && count > int64(len(body)) {
		return fmt.Errorf("the value is not Protocol Buffers: it claims %d message indexes in %d bytes", count, len(body))
	}
	return nil
}
