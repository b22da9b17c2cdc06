package graph

import (
	stdcontext "context"
	"errors"
	"fmt"
	"time"

	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

const maxBatchSize = 1_000_000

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
	in := Input[None, T]{source: source, settings: batchSettings(size, delay)}
	if write != nil {
		in.settings.batch.Write = batchWriter[T]{source, write}.writeBatch
	}
	return in
}

func batchSettings(size int, delay time.Duration) settings {
	s := settings{start: Earliest, batch: topology.Batch{Size: size, Delay: delay}}
	if size < 1 || size > maxBatchSize {
		s.err = fmt.Errorf("has batches of %d messages, which is not between 1 and %d", size, maxBatchSize)
	} else if delay < 0 {
		s.err = fmt.Errorf("has a negative delay, %s", delay)
	}
	return s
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

type batchWriter[T any] struct {
	source Source[T]
	write  func(stdcontext.Context, []Received[T]) error
}

// writeBatch implements [topology.Batch.Write]. It decodes anew for each attempt, since write may change what it is given.
func (w batchWriter[T]) writeBatch(source *frame.InputPartition, records []*record.Record) (taken int, err error) {
	batch := make([]Received[T], 0, len(records))
	for _, r := range records {
		message, err := w.receive(source, r)
		if err != nil && len(batch) == 0 {
			return 1, err
		} else if err != nil {
			break
		}
		batch = append(batch, message)
	}
	return len(batch), w.write(source.Context, batch)
}

func (w batchWriter[T]) receive(source *frame.InputPartition, r *record.Record) (m Received[T], err error) {
	m = Received[T]{Key: string(r.Key), HasKey: r.Key != nil, Timestamp: r.Timestamp}
	m.Origin, _ = context.OriginOf(source.CallContext(r))
	switch {
	case r.Value != nil:
		m.Value, err = decode(w.source.Codec(), r)
	case topology.TopicOf(w.source).IsTable:
		m.Deleted = true
	default:
		err = fmt.Errorf("%w: it is null, and the input is not a table", ErrUndecodable)
	}
	return m, err
}
