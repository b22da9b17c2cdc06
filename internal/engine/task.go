package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	handler "github.com/goka/goka/context"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
)

// A task runs one partition of a topology, from a commit until something fails or the partition stops.
type task struct {
	config  Config // with a context that ends with the task
	cancel  context.CancelFunc
	failure firstFailure
	epoch   uint64

	nodes  []*node // each after those that can hand it events
	tables []*table
	inputs []*input // that have a feed

	through  []int64   // the next offset to handle in each feed
	ends     EndsSeen  // the latest
	turn     int       // the input that goes next among equals
	turnAt   time.Time // when messages last had their turn
	flushing bool      // it drains, and has batches to write first

	unit     unit
	outboxes outboxes
	ledger   ledger
	sealing  sealing
	memory   memoryLimit
	retry    retry
	ids      uncommittedIDs

	stopwatch stats.Stopwatch
	replays   int64 // messages that a fence has kept from their handler
}

// A node is a graph, one partition of an app's source, or one of its stages, as a task runs it.
type node struct {
	topology.Part
	inputs  []*input
	visitor *input // what visits are blamed on
	frame   frame.Frame
	meter   *stats.Meter

	table   *table // nil if it has none
	timers  timers
	clock   *eventtime.Clock
	windows windowHistory

	held               map[string]int // the keys that the unit has changed, with their places in that
	warnedOfTimestamps bool
	hasLooped          bool // it has handled a message from the loop
}

// An input is where a node's messages come from: a feed, other nodes of the task, or both.
type input struct {
	*topology.Input
	node      *node
	index     int // among the node's inputs
	feed      int // among the task's, or -1
	partition frame.InputPartition
	meter     *stats.InputMeter

	links   []link   // to the inlets that its handler can hand events on to
	drainTo int64    // the messages of its feed below this go before any event that is handed on to it
	behind  []*input // the inlets that it leads to, if they had such messages at the start

	barrier *eventtime.Barrier // nil unless it is the stream of a join with a table

	log       record.Log
	committed bool  // the group had an offset for it
	inPack    int32 // how many events are handled of the pack at its next offset
	queue     inputQueue
	passes    int // the turns that it has left to the inboxes since its last run
	next      timedRecord
	failures  failures
	late      lateMessages
	warned    bool // of a message from the future

	table   record.TableInput
	repeats *record.RepeatFilter // nil unless it is a table
}

// An origin is an input message that something can be blamed on.
type origin struct {
	input  *input
	offset int64
	event  int32 // its number in its pack, from 1, or zero
}

func originOf(in *input, r *record.Record) origin {
	if r.IsPacked() {
		return origin{in, r.Offset, r.Index + 1}
	}
	return origin{input: in, offset: r.Offset}
}

func (o origin) explain(err error) error {
	if o.input == nil {
		return err
	}
	if o.event > 0 {
		err = fmt.Errorf("the event at index %d of its pack: %w", o.event-1, err)
	}
	return &handler.MessageError{Topic: o.input.Name, Partition: o.input.partition.Partition, Offset: o.offset, Err: err}
}

// A firstFailure ends a task: from then on it logs and marks nothing more. Any goroutine may set it.
type firstFailure struct {
	err  atomic.Pointer[error]
	wake func()
}

// set does nothing if err is nil.
func (f *firstFailure) set(err error) {
	if err != nil && f.err.CompareAndSwap(nil, new(err)) {
		f.wake()
	}
}

func (f *firstFailure) get() error {
	if err := f.err.Load(); err != nil {
		return *err
	}
	return nil
}
