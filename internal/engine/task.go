package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"
	"unsafe"

	handler "github.com/goka/goka/context"
	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/state"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
)

// A task runs one partition's handlers, from a commit until something fails or the partition stops.
//
// Invariant: every message below marked has all its writes and jobs acknowledged.
type task struct {
	config     Config // with a context that ends with the task
	cancel     context.CancelFunc
	durability Durability
	commit     *pendingCommit // nil until it has restored
	failure    atomic.Pointer[error]

	inputs  []*input
	visitor *input // what visits are blamed on
	timers  *input // and firings
	frame   frame.Frame

	table    *state.Partition // nil for a stateless graph
	tableID  string
	epoch    uint64
	claim    *record.Outgoing // the record that logs the epoch; nil once it is in a checkpoint
	logEnd   int64            // where the changelog ends once our writes are in
	audit    *audit           // nil unless it uses transactions
	verified time.Time        // when the store was last known to hold the whole changelog

	// These say how far each input has come.
	through   []int64         // the next offset to handle
	marked    []int64         // the next that is not marked
	committed []record.Commit // what the group is known to have

	filling                          *checkpoint
	open                             []*checkpoint // sealed and not yet marked, oldest first
	markedCount                      int           // of checkpoints
	openBytes, bytesPerKey           int64
	limitBytes, checkpointLimitBytes int64
	overdrawn                        int64     // its part of the instance's overdraft
	waitingSince                     time.Time // for that to shrink
	refused, polling                 bool      // a message for want of memory; and has told the driver
	fillingSince, sealedAt           time.Time
	sealWanted, hurried              bool
	uncounted                        int // messages since the last that CommitEvery asked to commit
	ids                              uncommittedIDs

	turn              int       // the input that goes next among equals
	turnAt, handledAt time.Time // when handlers, and when those of messages, last had their turn
	retryAt           time.Time // until when nothing is handled
	retryDelay        time.Duration
	retrying          *input // the one whose message has failed
	retryFiring       *firing
	flushing          bool   // it drains, and has batches to write first
	roomFor           string // the key whose record was last too small
	roomsMade         int    // for it, since it last had a success
	sweep             walk
	sweepAt           time.Time

	times, markedTimes times
	lastNow            int64    // a recent reading of the wall clock
	ends               EndsSeen // the latest
	wall               wallClock
	windows            windowHistory
	upstreamEnd        int64     // up to where the table of a join with a stream goes first
	idleSince          time.Time // of all inputs, if the watermark advances meanwhile
	idleFrom           int64     // the watermark then

	meter              *stats.Meter
	stopwatch          stats.Stopwatch
	replays            int64 // messages that a fence has kept from their handler
	warnedOfTimestamps bool
}

type input struct {
	topology.Input
	index     int // among the task's inputs
	partition frame.InputPartition
	queue     inputQueue
	meter     *stats.InputMeter
	log       record.Log
	committed bool // the group had an offset for it

	timedRecord  *record.Record // its next message, if that has been decoded for its time
	timed        topology.Timed
	quietSince   time.Time // since when it has been in reach and caught up, with no event time
	active       bool      // it has had one since the ends were last seen
	idle, warned bool

	attempts    int // the failures of its next message
	unavailable backoff.Outage

	table     record.TableInput
	repeats   *record.RepeatFilter // nil unless it is a table
	alignment alignment
	late      lateMessages
}

// An origin is an input message that something can be blamed on.
type origin struct {
	input  *input
	offset int64
}

func (o origin) explain(err error) error {
	return &handler.MessageError{Topic: o.input.Name, Partition: o.input.partition.Partition, Offset: o.offset, Err: err}
}

// handle applies an input's next message. Its effects may point into r, which must not be reused. call is for an asynchronous or batch input.
//
// After an error other than a [later] no more messages may be handled, but what came
// before may still be sealed: the message has left no trace, or else the task has failed.
func (t *task) handle(in *input, r *record.Record, call *frame.Call) error {
	f, from := &t.frame, origin{in, r.Offset}
	t.arrive(r)
	if in.IsTable {
		switch admitted, err := in.table.Admit(r); {
		case err != nil:
			return from.explain(err)
		case !admitted:
			t.skip(in, from.offset+1)
			return nil
		}
	}
	timed := t.observe(in, r)
	if t.fenced(in, r) {
		t.replays++
		in.meter.Replays.Add(1)
		t.skip(in, from.offset+1)
		return nil
	}
	r = record.AsInput(r)
	if r == nil {
		t.skip(in, from.offset+1)
		return nil
	}
	if err := t.prepare(from, r, call); err != nil {
		return err
	}
	f.Message, f.EventTime = timed.Message, cmp.Or(timed.At, record.Millis(r.Timestamp))
	err := timed.Err
	if in.Batch != nil {
		err = call.Err
	} else if err == nil {
		err = t.runTimed(in.Handle, f)
	}
	if err == nil && f.HasNewIDs() {
		err = f.Fits()
	}
	if err != nil {
		if err = t.decide(from, f, err); err != nil {
			return err
		}
	}
	if err := t.apply(from, f); err != nil {
		return err
	}
	t.through[in.index] = r.Offset + 1
	t.uncounted++
	in.succeeded()
	if f.Late {
		t.noteLate(in)
	}
	return nil
}

// succeeded follows a message or firing that is done with.
func (in *input) succeeded() {
	in.attempts = 0
	in.unavailable.Over()
	in.meter.Handled.Add(1)
}

// fenced reports whether the table already includes a message.
func (t *task) fenced(in *input, r *record.Record) bool {
	return t.table != nil && r.Key != nil && t.table.Fenced(r.Key, in.index, r.Offset)
}

// prepare fills the frame for a message, after the firings that come before it.
func (t *task) prepare(from origin, r *record.Record, call *frame.Call) error {
	for f := &t.frame; ; {
		f.Reset(&from.input.partition, r, call)
		if err := t.load(from, f); err != nil || len(f.Timers) == 0 || !t.hasDue(record.EventClock, f.Watermark) {
			return err
		}
		if err := t.fireBefore(r.Key); err != nil {
			return err
		}
	}
}

func (t *task) load(from origin, f *frame.Frame) (err error) {
	key := f.Record.Key
	f.Watermark = t.watermarkOf(key)
	if from.input.CheckKeys {
		// Otherwise the key would miss its state or its join, in silence.
		if home, keyed := from.input.Partitioner.Partition(key, t.config.Partitions); keyed && home != t.config.Partition {
			return from.explain(fmt.Errorf("key %.100q belongs in partition %d by the %s partitioner: %w",
				key, home, from.input.Partitioner, record.ErrMisplacedKey))
		}
	}
	f.Key = unsafe.String(unsafe.SliceData(key), len(key))
	if t.table == nil || key == nil {
		f.Loaded()
		return nil
	}
	t.table.Trim(t.limitBytes)
	f.State, f.KeyMetadata, err = t.table.Get(key)
	if f.Seen != nil && f.Seen.Expire(t.config.Now().UnixMilli()) {
		t.table.Put(f.Key, f.State, &f.KeyMetadata) // whatever becomes of the message
	}
	if f.CollectionsDue != 0 && err == nil {
		f.Collections = t.table.Collections(f.Key)
	}
	if f.Expires != 0 || f.Collections != nil {
		err = cmp.Or(err, t.expire(f, t.wallTime()))
	}
	f.Loaded()
	return err
}

// run keeps a failure of the context beside the handler's own. It came first,
// is often the cause, and may be one that no policy may pass over.
func run(handle func(*frame.Frame) error, f *frame.Frame) error {
	err := Guard(func() error { return handle(f) })
	if f.Collections != nil && f.Collections.Err() != nil { // the handler has read wrong results
		return &frame.Fatal{Err: f.Collections.Err()}
	}
	if err == nil || f.Err == nil {
		return cmp.Or(f.Err, err)
	}
	return errors.Join(f.Err, err)
}

// Guard runs the application's code, and turns a panic into an error.
func Guard(run func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = &handler.PanicError{Value: v, Stack: debug.Stack()}
		}
	}()
	return run()
}

// apply makes a frame's effects real.
func (t *task) apply(from origin, f *frame.Frame) error {
	t.filling.note(from)
	if t.roomsMade > 0 && t.roomFor == f.Key {
		t.roomsMade = 0
	}
	if len(f.Emits) > 0 || len(f.Jobs) > 0 {
		if err := t.sendEffects(from, f); err != nil {
			t.fail(err)
			return err
		}
	}
	if f.HasNewIDs() {
		f.Remember()
	}
	if f.Changed || f.HasNewIDs() {
		t.table.Put(f.Key, f.State, &f.KeyMetadata)
		if timer, pending := f.Earliest(record.EventClock); pending {
			t.filling.earliestEventTimer = min(t.filling.earliestEventTimer, timer.Due)
		}
	}
	return nil
}

// sendEffects sends a successful handler's emits and starts to wait for its jobs.
func (t *task) sendEffects(from origin, f *frame.Frame) error {
	if err := t.config.Context.Err(); err != nil {
		return err
	}
	if f.MovedTimestamp && !t.warnedOfTimestamps {
		t.warnedOfTimestamps = true
		t.config.Options.Logger.Warn("outputs that could be refused, deleted early or dated anew for their timestamp "+
			"are written with the present time, and their own in the header goka-timestamp",
			"topic", from.input.Name, "offset", from.offset, "eventTime", f.EventTime)
	}
	t.identify(from, f)
	if len(f.Emits) >= manyEmits {
		t.noteOverdraft(int64(len(f.Emits) * f.Emits[0].Size()))
	}
	for i := range f.Emits {
		if err := t.durability.emit(t.filling, &f.Emits[i], from); err != nil {
			return err
		}
	}
	for _, job := range f.Jobs {
		t.filling.await(job, from, t.config.Now().Add(t.config.Options.DeferTimeout))
	}
	return nil
}

// skip moves an input on to next, past offsets that hold nothing to handle.
func (t *task) skip(in *input, next int64) {
	if next > t.through[in.index] {
		t.filling.note(origin{in, t.through[in.index]})
		t.through[in.index] = next
	}
}

// fail ends the task, unless err is nil: it logs and marks nothing more. Any goroutine may call it.
func (t *task) fail(err error) {
	if err != nil && t.failure.CompareAndSwap(nil, new(err)) {
		t.config.Wake()
	}
}
