package goka

import (
	"github.com/goka/goka/context"
	"github.com/goka/goka/emitter"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/table"
)

// The everyday names, so that an application imports only this package and codec.
type (
	// Context is what a handler is given: one message, and its key's state of type S.
	// What a handler does through it takes effect only if the handler returns nil.
	//
	// The key's state:
	//
	//	Value() S       the state, or the zero value if there is none
	//	Exists() bool   whether the key has a value
	//	SetValue(v S)   stores a new state
	//	Delete()        removes the value, and leaves timers and collections
	//
	// The message:
	//
	//	Key() string
	//	HasKey() bool   false for a null key
	//	Topic() string
	//	Partition() int32
	//	Offset() int64
	//	Timestamp() time.Time
	//	Headers() []Header
	//	ID() string     the same each time that the message is delivered
	//
	// Outputs:
	//
	//	Emit(m Message)                       sends a message to an output
	//	Forward(output Topic)                 sends the record on as it came
	//	SetHeader(key string, value []byte)   puts a header on all later emits
	//
	// Time:
	//
	//	Now() time.Time                             the wall clock
	//	EventTime() time.Time                       when the event happened
	//	Watermark() time.Time                       how far event time has come
	//	SetTimer(name string, due time.Time)        waits for the wall clock
	//	SetEventTimer(name string, due time.Time)   waits for the watermark
	//	CancelTimer(name string)
	//	Timer(name string) (Timer, bool)            a pending timer
	//	MarkLate()                                  counts the message as late
	//
	// Work outside Kafka:
	//
	//	Context() context.Context         for calls to other services
	//	SetContext(ctx context.Context)   replaces that, for middleware
	//	Defer() (done func(error))        holds the offset back until done is called
	//
	// To read another table, pass the context to that [Table]'s Join or Lookup method.
	//
	// Each method is documented at [github.com/goka/goka/context.Context]:
	//
	//	go doc goka/context.Context.Defer
	Context[S any] = context.Context[S]

	// Event is a [Context] without its state, for middleware and helpers. It has all
	// of Context's methods except Value, Exists, SetValue and Delete.
	//
	// They are listed at [github.com/goka/goka/context.Event]:
	//
	//	go doc goka/context.Event
	Event = context.Event

	// Map gives each key an ordered map of any size. [NewMap] makes one, and the graph's Keep declares it.
	//
	//	Of(ctx)                   the entries of the key that is being handled
	//	Join(ctx, table)          that key's entries in another group's table
	//	Lookup(ctx, table, key)   any key's entries there
	//	In(view, key)             a key's entries in a [View] or [Reader]
	//
	// All of them have Get, Len, All, Backward, From, Range and RangeBackward. Of also has
	// Put, Delete, DeleteRange and Clear. See [graph.MapEntries] and [graph.StoredEntries].
	Map[K EntryKey, V any] = graph.Map[K, V]

	// List is like a [Map] by index. In place of Put and Delete it has Append,
	// KeepLast and DeleteBefore. [NewList] makes one. See [graph.ListEntries].
	List[V any] = graph.List[V]

	// Collection is a [Map] or a [List] of any type.
	Collection = graph.Collection

	// EntryKey is what a [Map] is ordered by. See [graph.EntryKey].
	EntryKey = graph.EntryKey

	// CollectionOption is a setting of a [Map] or [List].
	CollectionOption = graph.CollectionOption

	// Middleware runs around a graph's handlers. See [github.com/goka/goka/context.Middleware].
	Middleware = context.Middleware

	// Failure is what an error policy is asked about. See [graph.Failure].
	Failure = graph.Failure

	// Action is an error policy's answer. See [graph.Action].
	Action = graph.Action

	// View is a local copy of a whole table. [NewView] makes one.
	//
	// Reading, as with a [Reader]:
	//
	//	Get(key)          one key's value
	//	All()             iterates over all keys
	//	Prefix(prefix)    iterates over the keys with a prefix
	//	Range(from, to)   iterates over the keys in a range
	//
	// Following the table:
	//
	//	Run(ctx)           keeps the copy current until ctx ends
	//	CatchUp(ctx)       waits until the copy has all that the table has now
	//	OnChange(notify)   reports each change; call it before Run
	//	Status()           says how far the copy can be trusted
	//
	// Each method is documented at [table.View] or [table.Reader]:
	//
	//	go doc goka/table.View.CatchUp
	//	go doc goka/table.Reader.Get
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

	// Graph is a group's inputs, outputs and table. [Define] and [Stateless] start one.
	// Its methods modify it, and return it for chaining.
	//
	// Topics:
	//
	//	Input(inputs...)         adds inputs, made by On, OnAsync or OnBatch
	//	Loop(input)              binds the stream from NewLoop to its handler
	//	Output(topics...)        declares what handlers emit to
	//	OutputPattern(pattern)   allows outputs that are chosen at run time
	//	Keep(collections...)     gives each key maps and lists
	//	Join(tables...)          declares tables to read by the message's key
	//	Lookup(tables...)        declares tables to read by any key
	//	EmitIDs()                lets receivers drop repeated outputs
	//
	// Handlers:
	//
	//	OnTimer(handler)     handles all timers
	//	OnError(policy)      decides what becomes of a failed message
	//	Use(middleware...)   runs around all handlers
	//
	// Event time:
	//
	//	IdleTimeout(d)               when a silent input stops holding the watermark
	//	AdvanceWhenIdle()            moves the watermark while all inputs are idle
	//	FutureBound(bound, policy)   deals with messages dated too far ahead
	//
	// Each method is documented at [graph.Graph]:
	//
	//	go doc goka/graph.Graph.OnError
	Graph[S any] = graph.Graph[S]

	// Input is a topic bound to a handler. [On], [OnAsync] and [OnBatch] make one. Its methods
	// return a new input, so use the result.
	//
	//	OnNull(handler)       handles records with a null value
	//	StartAt(start)        says where a new group starts to read
	//	Rekey(newKey)         gives each message another key
	//	Dedup(window)         drops repeats from a graph with EmitIDs
	//	DedupBy(window, id)   drops repeats by an id in the message
	//	EventTime(of)         takes the event time from the message
	//	AlignWith(group)      has the watermark wait for the writing group
	//
	// Each method is documented at [graph.Input]:
	//
	//	go doc goka/graph.Input.Rekey
	Input[S, T any] = graph.Input[S, T]

	// Edge is an Input of any message type. See [graph.Edge].
	Edge[S any] = graph.Edge[S]

	// Origin describes the message of an asynchronous call. See [github.com/goka/goka/context.Origin].
	Origin = context.Origin

	// Received is one message of a batch. See [graph.Received].
	Received[T any] = graph.Received[T]

	// None is the state type of a stateless graph.
	None = graph.None

	// Emitter writes messages from outside a processor. [NewEmitter] makes one.
	//
	//	Emit(ctx, m, done)   sends a message, and reports the result to done
	//	EmitSync(ctx, m)     sends a message, and waits for the result
	//	Flush(ctx)           waits for the messages that were sent so far
	//	Close(ctx)           flushes, and releases the emitter
	//
	// Each method is documented at [emitter.Emitter]:
	//
	//	go doc goka/emitter.Emitter.Emit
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
