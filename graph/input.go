package graph

import (
	stdcontext "context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/topology"
)

// A Start is an end of a topic.
type Start int

// The places where reading can start.
const (
	Earliest = Start(topology.Earliest) // the oldest record that the broker still has
	Latest   = Start(topology.Latest)   // the next record to be written
)

// maxCalls bounds the goroutines of an asynchronous input, for each partition.
const maxCalls = 10_000

// An Input binds a topic of T to a handler in a graph whose state is S. Its
// methods return a changed copy, so call them before it is given to a graph.
type Input[S, T any] struct {
	source    Source[T]
	handler   func(*context.Context[S], T) error
	onNull    func(*context.Context[S]) error
	start     Start
	rekey     func(key string, message T) string
	eventTime func(T) time.Time
	writers   []string

	call      func(stdcontext.Context, string, T) (any, error)
	apply     func(*context.Context[S], T, any) error
	callLimit int

	write func(stdcontext.Context, []Received[T]) error
	batch topology.Batch

	idWindow, dedupWindow time.Duration
	dedupID               func(T) string
	err                   error
}

// An Edge is an [Input] of any message type.
type Edge[S any] interface {
	compile(*Graph[S]) (edge, error)
}

type edge struct {
	topology.Input
	dedups bool

	// afterLoop handles the input's messages once they have their new key. It is
	// nil unless the input is re-keyed.
	afterLoop *topology.Input
}

// On binds a stream or table to a handler.
func On[S, T any](source Source[T], handler func(*context.Context[S], T) error) Input[S, T] {
	return Input[S, T]{source: source, handler: handler, start: Earliest}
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
	in := Input[S, T]{source: source, start: Earliest, callLimit: limit}
	if limit < 1 || limit > maxCalls {
		in.err = fmt.Errorf("has a limit of %d calls, which is not between 1 and %d", limit, maxCalls)
	}
	if call != nil && apply != nil {
		in.call = func(ctx stdcontext.Context, key string, message T) (any, error) { return call(ctx, key, message) }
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
	in.start = start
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
	in.idWindow, in.err = window, errors.Join(in.err, checkWindow(window))
	return in
}

// DedupBy drops a message if its key has had one with the same id on this input
// within window. A key's first 64 ids are stored in its changelog record, 24 bytes each.
// More move to a collection, so a key can have millions.
func (in Input[S, T]) DedupBy(window time.Duration, id func(message T) string) Input[S, T] {
	in.dedupWindow, in.dedupID, in.err = window, id, errors.Join(in.err, checkWindow(window))
	return in
}

func checkWindow(window time.Duration) error {
	if window < time.Millisecond {
		return fmt.Errorf("has a deduplication window of %s, which is under a millisecond", window)
	}
	return nil
}

func (in Input[S, T]) check(g *Graph[S]) error {
	switch {
	case in.err != nil:
		return in.err
	case in.handler == nil && in.call == nil && in.write == nil:
		return errors.New("has no handler")
	case in.start != Earliest && in.start != Latest:
		return errors.New("must start at Earliest or Latest")
	case in.dedupWindow > 0 && in.dedupID == nil:
		return errors.New("has DedupBy without a function")
	case g.table == nil && (in.idWindow > 0 || in.dedupWindow > 0 || in.rekey != nil):
		return errors.New("needs a graph with a table, where seen ids are kept")
	case in.rekey != nil && in.call != nil:
		return errors.New("is re-keyed, which does not go with OnAsync")
	case slices.Contains(in.writers, "") || slices.Contains(in.writers, g.group):
		return errors.New("must be aligned with the name of another group")
	}
	return in.checkBatch(g)
}

//lint:ignore U1000 it implements Edge, which the linter cannot see through the type parameters
func (in Input[S, T]) compile(g *Graph[S]) (edge, error) {
	if in.source == nil {
		return edge{}, errors.New("an input has no topic")
	}
	declared := topology.TopicOf(in.source)
	if declared.Pattern != nil && g.table == nil { // which is the one use that a pattern has
		declared.Err = nil
	}
	if declared.Err != nil {
		return edge{}, declared.Err
	}
	if err := in.check(g); err != nil {
		return edge{}, fmt.Errorf("input %s %w", declared.Name, err)
	}
	h := &handling[S, T]{Input: in, values: in.source.Codec(), runner: g.runner()}
	e := edge{Input: topology.Input{Topic: declared, Start: topology.Start(in.start), Handle: h.handle, Paces: true, Writers: in.writers}, dedups: in.idWindow > 0 || in.dedupWindow > 0}
	if in.call != nil {
		e.Call, e.CallLimit = h.makeCall, in.callLimit
	}
	if in.write != nil {
		in.batch.Write = h.writeBatch
		e.Batch = &in.batch
	}
	if in.eventTime != nil {
		e.EventTime = h.timeOf
	}
	if in.rekey != nil {
		e.afterLoop = new(e.Input)
		e.Handle, e.Rekeyed = h.sendToLoop, true
	}
	if in.idWindow > 0 {
		e.Handle = withoutRepeats(in.idWindow, e.Handle)
	}
	return e, nil
}
