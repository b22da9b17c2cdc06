package goka

import (
	"github.com/goka/goka/context"
	"github.com/goka/goka/emitter"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/table"
)

// The everyday names, so that an application imports only this package and codec.
type (
	// Context is what a handler is given. See [github.com/goka/goka/context.Context] for its methods.
	Context[S any] = context.Context[S]

	// Event is a Context without its state, for middleware and helpers. See [github.com/goka/goka/context.Event].
	Event = context.Event

	// Middleware runs around a graph's handlers. See [github.com/goka/goka/context.Middleware].
	Middleware = context.Middleware

	// Failure is what an error policy is asked about. See [graph.Failure].
	Failure = graph.Failure

	// Action is an error policy's answer. See [graph.Action].
	Action = graph.Action

	// View is a local copy of a whole table. See [table.View] for its methods.
	View[T any] = table.View[T]

	// Reader reads a processor's own partitions. See [table.Reader] for its methods.
	Reader[T any] = table.Reader[T]

	// ViewStatus is how a view stands. See [table.Status].
	ViewStatus = table.Status

	// ViewState says how far a view can be trusted. See [table.State].
	ViewState = table.State

	// Entry is a key with its value, as a view lists it. See [table.Entry].
	Entry[T any] = table.Entry[T]

	// Change is a key's new state, as a view reports it. See [table.Change].
	Change[T any] = table.Change[T]

	// Message is a record to be emitted. See [github.com/goka/goka/context.Message] for its methods.
	Message = context.Message

	// Timer is one of a key's timers. See [github.com/goka/goka/context.Timer].
	Timer = context.Timer

	// Header is one record header. See [github.com/goka/goka/context.Header].
	Header = context.Header

	// Stream is a topic of events. See [graph.Stream] for its methods.
	Stream[T any] = graph.Stream[T]

	// Table is a compacted topic. See [graph.Table] for its methods.
	Table[T any] = graph.Table[T]

	// Keyed is a stream or table with typed keys. See [graph.Keyed] for its methods.
	Keyed[K, T any] = graph.Keyed[K, T]

	// Source is a stream or a table of T. See [graph.Source].
	Source[T any] = graph.Source[T]

	// TopicOption is a setting of a stream or table. See [graph.TopicOption].
	TopicOption = graph.TopicOption

	// Partitioner maps keys to partitions. See [graph.Partitioner].
	Partitioner = graph.Partitioner

	// Start is an end of a topic. See [graph.Start].
	Start = graph.Start

	// FuturePolicy is for messages that are dated too far ahead. See [graph.FuturePolicy].
	FuturePolicy = graph.FuturePolicy

	// TableTopic is a table of any type. See [graph.TableTopic].
	TableTopic = graph.TableTopic

	// Topic is a stream or a table of any type. See [github.com/goka/goka/context.Topic].
	Topic = context.Topic

	// Graph is a group's inputs, outputs and table. See [graph.Graph] for its methods.
	Graph[S any] = graph.Graph[S]

	// Input is a topic bound to a handler. See [graph.Input] for its methods.
	Input[S, T any] = graph.Input[S, T]

	// Edge is an Input of any message type. See [graph.Edge].
	Edge[S any] = graph.Edge[S]

	// Origin describes the message of an asynchronous call. See [github.com/goka/goka/context.Origin].
	Origin = context.Origin

	// None is the state type of a stateless graph.
	None = graph.None

	// Emitter writes messages from outside a processor. See [emitter.Emitter] for its methods.
	Emitter = emitter.Emitter

	// MessageError names the message at which a processor stopped. See [github.com/goka/goka/context.MessageError].
	MessageError = context.MessageError

	// PanicError holds a handler's panic and its stack. See [github.com/goka/goka/context.PanicError].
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

// How far a view can be trusted, as its Status says. See [table.State].
const (
	ViewStopped   = table.Stopped
	ViewRestoring = table.Restoring
	ViewCurrent   = table.Current
	ViewStale     = table.Stale
)

// Errors to look for with [errors.Is].
var (
	// ErrRestoring says that a view or reader has not caught up yet.
	ErrRestoring = table.ErrRestoring

	// ErrNotOwned says that the key which a [Local] reader was asked for belongs to another instance.
	ErrNotOwned = table.ErrNotOwned

	// ErrNotRunning says that a view was used after its Run had returned, or a
	// processor while its Run was not under way.
	ErrNotRunning = table.ErrNotRunning

	// ErrClosed says that a message was given to an emitter after Close.
	ErrClosed = emitter.ErrClosed

	// ErrUndecodable says that a [Failure] is that of a message which cannot be decoded.
	ErrUndecodable = graph.ErrUndecodable

	// ErrFuture says that [RejectFuture] has refused a message.
	ErrFuture = graph.ErrFuture
)
