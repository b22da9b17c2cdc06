package flow

import (
	"context"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/topology"
)

// ToBatches is a stage that gives its events to a function many at once, as a write to a database takes them. They
// come through its inbox, so save gets only what the app has committed, and each key's events in order.
//
// A batch is saved when it has size events, when its first has waited for delay, or when the task is given up. The inbox is
// committed only after save has returned nil. An event can be in several batches, and then has the same ID.
//
// If save fails and the app has an error policy, the batch is halved until one event
// fails by itself. The policy is asked about that one, and the others are saved.
func (s *Stream[T]) ToBatches(name string, size int, delay time.Duration, save func(ctx context.Context, batch []goka.Received[T]) error) {
	s.outlet.needs(save)
	newStage(s.outlet.app, name, "ToBatches").takeStream("in", s.outlet).saveBatches(size, delay, eraseSave(save))
}

// ToBatches is [Stream.ToBatches] for a table's changes. A deletion comes with Deleted set.
// A table that comes from a source through no stage is stored first, so that an older row never replaces a later one.
func (t *Table[T]) ToBatches(name string, size int, delay time.Duration, save func(ctx context.Context, batch []goka.Received[T]) error) {
	t.outlet.needs(save)
	s := newStage(t.outlet.app, name, "ToBatches")
	s.takeTable("in", t.outlet.laterRowsFor(s)).saveBatches(size, delay, eraseSave(save))
}

// laterRowsFor drops the rows of a source that later ones have overtaken. A sink cannot, since it saves a batch before any handler runs.
func (o *outlet) laterRowsFor(sink *stage) *outlet {
	if !comeFromOneSource(o.edges) {
		return o
	}
	s := sink.addHelper("rows", "ToBatches", o.describeRows())
	in := s.takeTable("in", o)
	out := newOutlet(s.provenance(in), o.format)
	in.storedRow = stateIsRow
	in.bind(func(f *frame.Frame, m message) {
		storeAsRead(f, m)
		out.push(f, m) // also the deletion of a row that compaction has removed, which the database may still have
	})
	return out
}

// A received is one event of a batch, with its type erased.
type received handlers.Received[any]

func eraseSave[T any](save func(context.Context, []goka.Received[T]) error) func(context.Context, []received) error {
	return func(ctx context.Context, batch []received) error {
		typed := make([]goka.Received[T], len(batch))
		for i, m := range batch {
			typed[i] = goka.Received[T]{Origin: m.Origin, Key: m.Key, HasKey: m.HasKey, Value: as[T](m.Value), Deleted: m.Deleted, Timestamp: m.Timestamp}
		}
		return save(ctx, typed)
	}
}

func (in inlet) saveBatches(size int, delay time.Duration, save func(context.Context, []received) error) {
	err := handlers.CheckBatch(size, delay)
	in.stage.app.require(err == nil, "stage %s %w", in.stage.name, err)
	writer := handlers.BatchWriter[any, received]{
		Values: in.format, IsTable: in.takesRows, Save: save, Convert: func(m handlers.Received[any]) received { return received(m) },
	}
	in.stage.followsPolicy = true // also for a table, since no later stage could be at odds with it
	in.keepNoState()
	in.batch = &topology.Batch{Size: size, Delay: delay, Write: writer.Write}
}
