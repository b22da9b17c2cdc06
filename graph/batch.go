package graph

import (
	stdcontext "context"
	"errors"
	"time"

	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/topology"
)

// A Received is one message of a batch.
type Received[T any] struct {
	// Origin has the ID that makes a write idempotent.
	context.Origin

	Key       string
	HasKey    bool // false for a null key
	Value     T
	Deleted   bool // it is a table's deletion, and Value is zero
	Timestamp time.Time
}

// OnBatch binds a stream or table to a function that takes many messages at once, as a write to a
// database does. It is for a [Stateless] graph.
//
// A batch holds messages of one partition, in order. It is written when it has size of them, when
// its first has waited for delay, or when the partition is given up. Their offsets are marked only
// after write has returned nil. A message can be in several batches, and then has the same ID.
//
// If write fails and the graph has an error policy, the batch is halved until one message
// fails by itself. The policy is asked about that one, and the others are written.
func OnBatch[T any](source Source[T], size int, delay time.Duration, write func(ctx stdcontext.Context, batch []Received[T]) error) Input[None, T] {
	in := Input[None, T]{source: source, settings: settings{start: Earliest, err: handlers.CheckBatch(size, delay)}}
	if source != nil && write != nil {
		writer := handlers.BatchWriter[T, Received[T]]{
			Values: source.Codec(), IsTable: topology.TopicOf(source).IsTable, Save: write,
			Convert: func(m handlers.Received[T]) Received[T] { return Received[T](m) },
		}
		in.settings.batch = topology.Batch{Size: size, Delay: delay, Write: writer.Write}
	}
	return in
}

// checkBatch refuses all that would act on a single message, since that is written by then.
func (in *boundInput) checkBatch(g *definition) error {
	switch {
	case in.batch.Write == nil:
		return nil
	case g.table != nil:
		return errors.New("takes batches, which needs a graph without a table")
	case in.hasOnNull || in.timeOf != nil:
		return errors.New("takes batches, which does not go with OnNull or EventTime")
	case len(g.middleware) > 0 || g.futurePolicy == RejectFuture:
		return errors.New("takes batches, which does not go with middleware or RejectFuture")
	}
	return nil
}
