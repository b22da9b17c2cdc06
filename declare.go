package goka

import (
	stdcontext "context"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/graph"
)

// NewStream declares a topic of events. A mistake in it is reported where it is used.
func NewStream[T any](name string, c codec.Codec[T], options ...TopicOption) Stream[T] {
	return graph.NewStream(name, c, options...)
}

// NewTable declares a compacted topic that holds the latest T of each key.
func NewTable[T any](name string, c codec.Codec[T], options ...TopicOption) Table[T] {
	return graph.NewTable(name, c, options...)
}

// PartitionedBy declares how a topic's keys map to its partitions. The default is [JavaPartitioner].
func PartitionedBy(p Partitioner) TopicOption { return graph.PartitionedBy(p) }

// AllowDeletePolicy accepts a table whose topic drops old keys. See [graph.AllowDeletePolicy].
func AllowDeletePolicy() TopicOption { return graph.AllowDeletePolicy() }

// TimeToLive has a table's values expire. See [graph.TimeToLive].
func TimeToLive(d time.Duration) TopicOption { return graph.TimeToLive(d) }

// NewMap declares an ordered map for each key of a table. See [graph.NewMap].
func NewMap[K EntryKey, V any](name string, c codec.Codec[V], options ...CollectionOption) Map[K, V] {
	return graph.NewMap[K](name, c, options...)
}

// NewList declares a list for each key of a table. See [graph.NewList].
func NewList[V any](name string, c codec.Codec[V], options ...CollectionOption) List[V] {
	return graph.NewList(name, c, options...)
}

// EntryTimeToLive has a collection's entries expire. See [graph.EntryTimeToLive].
func EntryTimeToLive(d time.Duration) CollectionOption { return graph.EntryTimeToLive(d) }

// Define starts the graph of a group that keeps its state in a table. No other
// group may write to that table.
func Define[S any](group string, t Table[S]) *Graph[S] { return graph.Define(group, t) }

// Stateless starts the graph of a group that has no table.
func Stateless(group string) *Graph[None] { return graph.Stateless(group) }

// On binds a stream or table to a handler, for a graph's Input method.
func On[S, T any](source Source[T], handler func(*Context[S], T) error) Input[S, T] {
	return graph.On(source, handler)
}

// OnAsync binds a stream or table to a slow call, and to a handler for its
// result. See [graph.OnAsync].
func OnAsync[S, T, R any](source Source[T], limit int,
	call func(ctx stdcontext.Context, key string, message T) (R, error),
	apply func(ctx *Context[S], message T, result R) error,
) Input[S, T] {
	return graph.OnAsync(source, limit, call, apply)
}

// OnBatch binds a stream or table to a function that writes many messages at once. See [graph.OnBatch].
func OnBatch[T any](source Source[T], size int, delay time.Duration, write func(ctx stdcontext.Context, batch []Received[T]) error) Input[None, T] {
	return graph.OnBatch(source, size, delay, write)
}

// NewStreamPattern declares all topics that match a regular expression as one stream. See [graph.NewStreamPattern].
func NewStreamPattern[T any](pattern string, c codec.Codec[T]) Stream[T] {
	return graph.NewStreamPattern(pattern, c)
}

// NewLoop declares the stream by which a group's handlers send messages to other keys. See [graph.Graph.Loop].
func NewLoop[T any](group string, c codec.Codec[T]) Stream[T] { return graph.NewLoop(group, c) }

// NewKeyed gives typed keys to a stream or table. See [graph.Keyed].
func NewKeyed[K, T any](source Source[T], keys codec.Codec[K]) Keyed[K, T] {
	return graph.NewKeyed(source, keys)
}

// Stop has the processor stop with the failure.
func Stop() Action { return graph.Stop() }

// Skip passes a failed message over.
func Skip() Action { return graph.Skip() }

// Retry handles a failed message again after a delay. Only its partition waits.
func Retry(delay time.Duration) Action { return graph.Retry(delay) }

// DeadLetter sends a failed message to one of the graph's outputs. See [graph.DeadLetter].
func DeadLetter(to Stream[[]byte]) Action { return graph.DeadLetter(to) }

// OriginOf returns the id, position and headers of the message that an asynchronous call is made for.
func OriginOf(ctx stdcontext.Context) (Origin, bool) { return context.OriginOf(ctx) }
