package graph

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// A Source is a [Stream] or a [Table] whose values have type T. Only those implement it.
type Source[T any] interface {
	context.Topic
	Codec() codec.Codec[T]
	Message(key string, v T) context.Message
	Tombstone(key string) context.Message
}

// A Stream is a topic of events of type T. The same value serves as an input,
// as an output and for an emitter.
type Stream[T any] struct{ topic[T] }

// NewStream declares a stream. A mistake in it is reported where it is used.
func NewStream[T any](name string, c codec.Codec[T], options ...TopicOption) Stream[T] {
	return Stream[T]{topic[T]{declare(name, c != nil, false, options), c}}
}

// A Table is a compacted topic that holds the latest T of each key.
type Table[T any] struct{ topic[T] }

// NewTable declares a table. A mistake in it is reported where it is used.
func NewTable[T any](name string, c codec.Codec[T], options ...TopicOption) Table[T] {
	return Table[T]{topic[T]{declare(name, c != nil, true, options), c}}
}

type topic[T any] struct {
	declaration
	codec codec.Codec[T]
}

type declaration = topology.Declaration

var legalTopicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func declare(name string, hasCodec, isTable bool, options []TopicOption) declaration {
	declared := topology.Topic{Name: name, IsTable: isTable}
	for _, o := range options {
		if o.apply != nil {
			o.apply(&declared)
		}
	}
	switch {
	case !legalTopicName.MatchString(name) || name == "." || name == "..":
		declared.Err = fmt.Errorf("%q is not a topic name: Kafka allows 1 to 249 ASCII letters, digits, '.', '_' and '-'", name)
	case !hasCodec:
		declared.Err = fmt.Errorf("topic %s has no codec", name)
	case !isTable && (declared.TimeToLive != 0 || declared.AllowDeletion):
		declared.Err = fmt.Errorf("topic %s is a stream, and TimeToLive and AllowDeletePolicy apply only to a table", name)
	}
	return topology.Declare(declared)
}

// Name returns the topic's name.
func (t topic[T]) Name() string { return topology.TopicOf(t.declaration).Name }

// Codec returns the codec of its values.
func (t topic[T]) Codec() codec.Codec[T] { return t.codec }

// Message encodes a record for this topic.
func (t topic[T]) Message(key string, v T) context.Message {
	d := draft(t.declaration, key)
	if d.Err == nil {
		if d.Value, d.Err = t.codec.Encode(v); d.Err != nil {
			d.Err = fmt.Errorf("encode the value of key %.100q for topic %s: %w", key, t.Name(), d.Err)
		}
	}
	if d.Value == nil {
		d.Value = []byte{}
	}
	return context.Message(d.Message())
}

// Tombstone returns a record for this topic with a null value.
func (t topic[T]) Tombstone(key string) context.Message {
	return context.Message(draft(t.declaration, key).Message())
}

func draft(to declaration, key string) record.Draft { return topology.TopicOf(to).Draft([]byte(key)) }

// A TopicOption is a setting of a stream or table.
type TopicOption struct{ apply func(*topology.Topic) }

// A Partitioner is a rule that maps keys to partitions. All writers of a topic
// must use the same one.
type Partitioner int

// The default partitioners of three families of clients.
const (
	// JavaPartitioner is murmur2, as in Java's client, Kafka Streams and
	// franz-go. It is the default.
	JavaPartitioner = Partitioner(record.Murmur2)

	// LibrdkafkaPartitioner is CRC32, as in the clients built on librdkafka.
	LibrdkafkaPartitioner = Partitioner(record.CRC32)

	// SaramaPartitioner is FNV-1a, as in sarama and lovoo/goka.
	SaramaPartitioner = Partitioner(record.FNV1a)
)

// PartitionedBy declares how the topic's keys map to its partitions.
func PartitionedBy(p Partitioner) TopicOption {
	return TopicOption{func(t *topology.Topic) {
		if p < JavaPartitioner || p > SaramaPartitioner {
			t.Err = fmt.Errorf("topic %s has unknown partitioner %d", t.Name, p)
			return
		}
		t.Partitioner = record.Partitioner(p)
	}}
}

// AllowDeletePolicy lets a processor use a table whose topic has "delete" in
// its cleanup.policy. The broker then drops keys that have not changed within
// the topic's retention, and they are gone after the next restore.
func AllowDeletePolicy() TopicOption {
	return TopicOption{func(t *topology.Topic) { t.AllowDeletion = true }}
}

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
		return context.Message(record.Draft{Outgoing: record.Outgoing{Topic: k.topic.Name()}, Err: err}.Message())
	}
	return message(raw)
}
