package graph

import (
	"errors"
	"fmt"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/hidden"
	"github.com/goka/goka/internal/record"
)

// Keyed gives keys of type K to a stream or table. The graph is still built
// from the stream or table itself. Two keys are equal if their bytes are.
type Keyed[K, T any] struct {
	topic Source[T]
	keys  codec.Codec[K]
}

// NewKeyed wraps a stream or table whose keys the given codec encodes.
func NewKeyed[K, T any](source Source[T], keys codec.Codec[K]) Keyed[K, T] {
	return Keyed[K, T]{source, keys}
}

// Raw returns a key's bytes, for a lookup or a view.
func (k Keyed[K, T]) Raw(key K) (string, error) {
	data, err := k.keys.Encode(key)
	if err != nil {
		err = fmt.Errorf("encode a key of topic %s: %w", k.topic.Name(), err)
	}
	return string(data), err
}

// Key decodes the key of the message that is being handled. If it cannot, the message fails.
func (k Keyed[K, T]) Key(e context.Event) (key K) {
	frame.Use(e, "Key", func(f *frame.Frame) (err error) {
		if f.Record.Key == nil {
			return errors.New("the key is null")
		}
		key, err = k.keys.Decode(f.Record.Key)
		return err
	})
	return key
}

// Message encodes a record for the topic.
func (k Keyed[K, T]) Message(key K, v T) context.Message {
	return k.build(key, func(raw string) context.Message { return k.topic.Message(raw, v) })
}

// Tombstone returns a record for the topic with a null value.
func (k Keyed[K, T]) Tombstone(key K) context.Message { return k.build(key, k.topic.Tombstone) }

func (k Keyed[K, T]) build(key K, message func(raw string) context.Message) context.Message {
	raw, err := k.Raw(key)
	if err != nil {
		return context.Message(hidden.New(record.Draft{Outgoing: record.Outgoing{Topic: k.topic.Name()}, Err: err}))
	}
	return message(raw)
}
