package graph

import (
	stdcontext "context"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// A Start is an end of a topic.
type Start int

// The places where reading can start.
const (
	Earliest = Start(topology.Earliest) // the oldest record that the broker still has
	Latest   = Start(topology.Latest)   // the next record to be written
)

// An Input binds a topic of T to a handler in a graph whose state is S. Its
// methods return a changed copy, so call them before it is given to a graph.
type Input[S, T any] struct {
	source    Source[T]
	handler   func(*context.Context[S], T) error
	apply     func(c *context.Context[S], message T, result any) error // in place of handler, after an asynchronous call
	onNull    func(*context.Context[S]) error
	rekey     func(key string, message T) string
	eventTime func(T) time.Time
	dedupID   func(T) string
	settings  settings
}

// An Edge is an [Input] of any message type.
type Edge[S any] interface {
	bind(state codec.Codec[S], middleware []context.Middleware) boundInput
}

// On binds a stream or table to a handler.
func On[S, T any](source Source[T], handler func(*context.Context[S], T) error) Input[S, T] {
	return Input[S, T]{source: source, handler: handler, settings: settings{start: Earliest}}
}

// OnAsync binds a stream or table to a handler in two parts, for messages that
// each need a slow call to another service.
//
// call runs ahead on goroutines of its own: at most limit at once for each
// partition, and one at a time, in order, for each key. It sees no state. apply
// then runs as any handler does, in offset order, with the call's result. An
// error of either goes to the graph's error policy. A call can be made again
// after a crash or a rebalance, and is made for a repeat that is then dropped:
// [context.OriginOf] gives the id that makes it idempotent.
func OnAsync[S, T, R any](source Source[T], limit int,
	call func(ctx stdcontext.Context, key string, message T) (R, error),
	apply func(ctx *context.Context[S], message T, result R) error,
) Input[S, T] {
	in := Input[S, T]{source: source, settings: settings{start: Earliest, callLimit: limit, err: handlers.CheckCallLimit(limit)}}
	if call != nil && apply != nil {
		in.settings.call = func(from *frame.InputPartition, r *record.Record) frame.Call {
			message, err := decode(source.Codec(), r)
			made := frame.Call{Message: message, Err: err}
			if err == nil {
				made.Result, made.Err = call(from.CallContext(r), string(r.Key), message)
			}
			return made
		}
		in.apply = func(c *context.Context[S], message T, result any) error {
			typed, _ := result.(R) // a nil interface value is no R
			return apply(c, message, typed)
		}
	}
	return in
}

// OnNull sets the handler for records with a null value, such as a table's
// deletions. Without one, a null value is an error.
func (in Input[S, T]) OnNull(handler func(*context.Context[S]) error) Input[S, T] {
	in.onNull = handler
	return in
}

// StartAt says where a group starts that has never read this input. The
// default is [Earliest].
func (in Input[S, T]) StartAt(start Start) Input[S, T] {
	in.settings.start = start
	return in
}

// Rekey gives each message a new key before its handler sees it. The message
// travels through the group's loop topic, where repeats are dropped, so newKey
// must depend on its arguments alone. A null value keeps its key, and goes to
// the [Input.OnNull] handler. A null key is given as "", and stays null if
// newKey returns "" for it but not for another key, which it is called with to find out.
func (in Input[S, T]) Rekey(newKey func(key string, message T) string) Input[S, T] {
	in.rekey = newKey
	return in
}

// Dedup drops messages that a graph with [Graph.EmitIDs] has sent twice. Each
// key remembers a sender for window after its last message, which should be
// longer than the sender can be down. Messages without an id pass.
func (in Input[S, T]) Dedup(window time.Duration) Input[S, T] {
	in.settings.idWindow = in.settings.checkWindow(window)
	return in
}

// DedupBy drops a message if its key has had one with the same id on this input
// within window. A key's first 64 ids are stored in its changelog record, 24 bytes each.
// More move to a collection, so a key can have millions.
func (in Input[S, T]) DedupBy(window time.Duration, id func(message T) string) Input[S, T] {
	in.settings.dedupWindow, in.dedupID = in.settings.checkWindow(window), id
	return in
}
