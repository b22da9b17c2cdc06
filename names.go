package goka

import (
	stdcontext "context"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/emitter"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/view"
)

// The everyday names, so that an application imports only this package and codec.
type (
	// Context is what a handler is given. See [context.Context] for its methods.
	Context[S any] = context.Context[S]

	// Event is a Context without its state, for middleware and helpers. See [context.Event].
	Event = context.Event

	// Middleware runs around a graph's handlers. See [context.Middleware].
	Middleware = context.Middleware

	// Failure is what an error policy is asked about. See [graph.Failure].
	Failure = graph.Failure

	// Action is an error policy's answer. See [graph.Action].
	Action = graph.Action

	// View is a local copy of a whole table. See [view.View] for its methods.
	View[T any] = view.View[T]

	// Reader reads a processor's own partitions. See [view.Reader] for its methods.
	Reader[T any] = view.Reader[T]

	// Message is a record to be emitted. See [context.Message] for its methods.
	Message = context.Message

	// Timer is one of a key's timers. See [context.Timer].
	Timer = context.Timer
	// Header is one record header. See [context.Header].
	Header = context.Header

	// Stream is a topic of events. See [graph.Stream] for its methods.
	Stream[T any] = graph.Stream[T]

	// Table is a compacted topic. See [graph.Table] for its methods.
	Table[T any] = graph.Table[T]

	// Graph is a group's inputs, outputs and table. See [graph.Graph] for its methods.
	Graph[S any] = graph.Graph[S]

	// Input is a topic bound to a handler. See [graph.Input] for its methods.
	Input[S, T any] = graph.Input[S, T]

	// None is the state type of a stateless graph.
	None = graph.None

	// Emitter writes messages from outside a processor. See [emitter.Emitter] for its methods.
	Emitter = emitter.Emitter

	// MessageError names the message at which a processor stopped. See [context.MessageError].
	MessageError = context.MessageError

	// PanicError holds a handler's panic and its stack. See [context.PanicError].
	PanicError = context.PanicError

	// TopicError says that a topic does not fit the graph. See [graph.TopicError].
	TopicError = graph.TopicError

	// LostOffsetsError says that a group no longer knows where it was. See [graph.LostOffsetsError].
	LostOffsetsError = graph.LostOffsetsError
)

// The places where reading can start. See [graph.Start].
const (
	Earliest = graph.Earliest
	Latest   = graph.Latest
)

// The rules that map keys to partitions. See [graph.Partitioner].
const (
	JavaPartitioner       = graph.JavaPartitioner
	LibrdkafkaPartitioner = graph.LibrdkafkaPartitioner
	SaramaPartitioner     = graph.SaramaPartitioner
)

// What becomes of a message that is dated too far ahead. See [graph.Graph.FutureBound].
const (
	AcceptFuture = graph.AcceptFuture
	RejectFuture = graph.RejectFuture
)

// ErrFuture is wrapped by the failure of a message that [RejectFuture] refuses.
var ErrFuture = graph.ErrFuture

// NewStream declares a topic of events. A mistake in it is reported where it is used.
func NewStream[T any](name string, c codec.Codec[T], options ...graph.TopicOption) Stream[T] {
	return graph.NewStream(name, c, options...)
}

// NewTable declares a compacted topic that holds the latest T of each key.
func NewTable[T any](name string, c codec.Codec[T], options ...graph.TopicOption) Table[T] {
	return graph.NewTable(name, c, options...)
}

// PartitionedBy declares how a topic's keys map to its partitions. The default is [JavaPartitioner].
func PartitionedBy(p graph.Partitioner) graph.TopicOption { return graph.PartitionedBy(p) }

// AllowDeletePolicy accepts a table whose topic drops old keys. See [graph.AllowDeletePolicy].
func AllowDeletePolicy() graph.TopicOption { return graph.AllowDeletePolicy() }

// TimeToLive has a table's values expire. See [graph.TimeToLive].
func TimeToLive(d time.Duration) graph.TopicOption { return graph.TimeToLive(d) }

// Define starts the graph of a group that keeps its state in table. No other
// group may write to that table.
func Define[S any](group string, table Table[S]) *Graph[S] { return graph.Define(group, table) }

// Stateless starts the graph of a group that has no table.
func Stateless(group string) *Graph[None] { return graph.Stateless(group) }

// On binds a stream or table to a handler, for a graph's Input method.
func On[S, T any](source graph.Source[T], handler func(*Context[S], T) error) Input[S, T] {
	return graph.On(source, handler)
}

// OnAsync binds a stream or table to a slow call, and to a handler for its
// result. See [graph.OnAsync].
func OnAsync[S, T, R any](source graph.Source[T], limit int,
	call func(ctx stdcontext.Context, key string, message T) (R, error),
	apply func(ctx *Context[S], message T, result R) error,
) Input[S, T] {
	return graph.OnAsync(source, limit, call, apply)
}

// NewLoop declares the stream by which a group's handlers send messages to other keys. See [graph.Graph.Loop].
func NewLoop[T any](group string, c codec.Codec[T]) Stream[T] { return graph.NewLoop(group, c) }

// WithKeys gives typed keys to a stream or table. See [graph.Keyed].
func WithKeys[K, T any](source graph.Source[T], keys codec.Codec[K]) graph.Keyed[K, T] {
	return graph.WithKeys(source, keys)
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
func OriginOf(ctx stdcontext.Context) (context.Origin, bool) { return context.OriginOf(ctx) }
