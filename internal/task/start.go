package task

import (
	"context"
	"log/slog"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/state"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/storage"
)

// A Writer sends records to Kafka. It may block, and keeps nothing of the
// record. Unless it returns an error, ack is called exactly once.
type Writer interface {
	Write(ctx context.Context, r *record.Outgoing, ack record.Acker) error
}

// Config is what a task is given by its driver.
type Config struct {
	// Context goes to handlers and to the Writer. Once it ends, no more effects
	// of handlers are released.
	Context context.Context
	Logger  *slog.Logger

	Group      string
	Partition  int32
	Partitions int32 // of the table, or else of the input
	Inputs     []plan.Input
	NextInputs map[string]string // for [record.Metadata.NextInput]
	Targets    frame.Targets
	Time       plan.Time
	Meter      *stats.Meter // may be nil
	Decide     func(f *frame.Frame, attempt int, err error) plan.Decision

	Store  storage.Store // nil for a stateless graph
	Writer Writer

	// Submit is set for exactly-once mode, and is given each checkpoint in place
	// of the Writer. It must not block.
	Submit func(*Parcel)

	LostOffsets    plan.Start // zero to stop instead
	CommitEvery    int        // zero for no such rule
	DeferTimeout   time.Duration
	OutageDeadline time.Duration

	// Committed returns an offset of an input that the group is known to have. It is called for each emit with an id.
	Committed func(input int) int64

	Now    func() time.Time
	Random func() uint64

	// Wake is called, on any goroutine, when Advance has something to do. It
	// must not block.
	Wake func()
	// Woken reports whether the driver wants a turn. It may be nil.
	Woken func() bool
}

type input struct {
	plan.Input
	index     int // among the task's inputs
	source    frame.InputPartition
	meter     *stats.InputMeter
	log       record.Log
	committed bool

	timedRecord  *record.Record // its next message, if that has been decoded for its time
	timed        plan.Timed
	quietSince   time.Time // since when it has been in reach and caught up, with no event time
	active       bool      // it has had one since the last sighting
	idle, warned bool

	attempts         int // the failures of its next message
	unavailableSince time.Time

	table     record.TableInput
	alignment alignment
}

func (t *Task) newInput(declared plan.Input, log record.Log) *input {
	in := &input{Input: declared, index: len(t.inputs), log: log, meter: new(stats.InputMeter)}
	in.source = frame.InputPartition{
		Context:   t.config.Context,
		Topic:     in.Name,
		Partition: t.config.Partition,
		Lineage:   t.config.Random(),
		Now:       t.config.Now,
		Abort:     func(offset int64, err error) { t.fail(origin{in, offset}.explain(err)) },
	}
	return in
}

// Table returns the partition to restore, or nil for a stateless graph.
func (t *Task) Table() *state.Partition { return t.table }

// Commits returns the marked offsets, ready to be committed.
func (t *Task) Commits() []record.Commit { return t.commitsAt(t.marked, t.markedTimes) }

func (t *Task) commitsAt(offsets []int64, at times) []record.Commit {
	commits := make([]record.Commit, len(t.inputs))
	for i, in := range t.inputs {
		m := record.Metadata{Offset: offsets[i], TopicID: in.log.TopicID, Lineage: in.source.Lineage, Watermark: at.watermark, EventTime: at.inputs[i].highest}
		m.Idle, m.TimerLag, m.InputEpoch = at.inputs[i].idle, at.watermark-at.fired, at.inputs[i].epoch
		m.NextInput = t.config.NextInputs[in.Name]
		m.Reached, m.EventTimers = at.inputs[i].reached, at.pending && in.Internal
		if t.table != nil {
			m.Epoch, m.Tail, m.TableID, m.Partitions = t.epoch, t.table.Tail(offsets), t.tableID, t.config.Partitions
		}
		commits[i] = record.Commit{Topic: in.Name, Partition: t.config.Partition, Offset: m.Offset, Metadata: m.Encode()}
	}
	return commits
}
