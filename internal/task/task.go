// Package task runs the handlers of one partition, and decides when its state
// is logged and its offsets are marked. It has no goroutine, clock or client:
// a driver passes it messages, and calls Advance when it is woken.
package task

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/state"
	"github.com/goka/goka/internal/stats"
)

// A Task owns one partition of its inputs and of the changelog. Only the
// driver's goroutine calls its methods.
//
// Invariant: every message below marked has all its writes and jobs acknowledged.
type Task struct {
	config    Config
	inputs    []*input
	visitor   *input // what visits are blamed on
	timers    *input // and firings
	table     *state.Partition
	tableID   string
	epoch     uint64
	caughtUp  time.Time
	frame     frame.Frame
	meter     *stats.Meter
	stopwatch stats.Stopwatch

	through     []int64 // the next offset to handle, for each input
	marked      []int64
	markedCount int // of checkpoints
	skipped     int64

	times, markedTimes times
	lastNow            int64     // a recent reading of the wall clock
	sighted            Sighting  // the latest
	awaited            []int64   // the offsets that the wall clock waits for
	idleSince          time.Time // of all inputs, if the watermark advances meanwhile
	idleFrom           int64     // the watermark then
	retry              *retry

	filling              *checkpoint
	open                 []*checkpoint // sealed and not yet marked, oldest first
	openBytes            int64
	checkpointLimitBytes int64 // of all checkpoints together, or zero
	limitBytes           int64
	uncounted            int // messages since the last that CommitEvery asked to commit
	hurried              bool
	ids                  uncommittedIDs
	warnedOfTimestamps   bool

	claim  *record.Outgoing // until it is sealed
	logEnd int64            // where the changelog ends once our writes are in

	failure atomic.Pointer[error]
}

// An origin is an input message that something can be blamed on.
type origin struct {
	input  *input
	offset int64
}

func (o origin) explain(err error) error {
	return &context.MessageError{Topic: o.input.Name, Partition: o.input.source.Partition, Offset: o.offset, Err: err}
}

// Handle applies the next message of the input with the given index, and keeps
// r. call is for an asynchronous input, and may be nil.
//
// After an error other than a [Later] the driver passes on no more messages,
// but may still seal and advance: the message has left no trace, or else
// Advance fails too.
func (t *Task) Handle(index int, r *record.Record, call *frame.Call) error {
	if t.retry != nil {
		if err := t.fireAgain(); err != nil {
			return err
		}
	}
	in, f := t.inputs[index], &t.frame
	from := origin{in, r.Offset}
	t.Arrive(r)
	if in.IsTable {
		switch admitted, err := in.table.Admit(r); {
		case err != nil:
			return from.explain(err)
		case !admitted:
			t.Skip(index, from.offset+1)
			return nil
		}
	}
	timed := t.observe(index, r)
	if t.Fenced(index, r) {
		t.skipped++
		in.meter.Replays.Add(1)
		r = nil
	} else {
		r = record.AsInput(r)
	}
	if r == nil {
		t.Skip(index, from.offset+1)
		return nil
	}
	if err := t.prepare(from, r, call); err != nil {
		return err
	}
	f.Message, f.EventTime = timed.Message, cmp.Or(timed.At, record.Millis(r.Timestamp))
	err := timed.Err
	if err == nil {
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
	t.through[index], in.attempts, in.unavailableSince = r.Offset+1, 0, time.Time{}
	t.uncounted++
	if in.meter.Handled.Add(1); f.Late {
		in.meter.Late.Add(1)
	}
	return nil
}

// Fenced reports whether the table already includes a message.
func (t *Task) Fenced(index int, r *record.Record) bool {
	return t.table != nil && r.Key != nil && t.table.Fenced(r.Key, index, r.Offset)
}

// Callable returns a filter for an asynchronous input's records, which must be given
// each in order. It passes those that Handle will want a call for.
func (t *Task) Callable(index int) func(*record.Record) bool {
	in := t.inputs[index]
	ahead := in.table
	return func(r *record.Record) bool {
		if in.IsTable {
			if admitted, _ := ahead.Admit(r); !admitted { // Handle reports the error
				return false
			}
		}
		visible := record.AsInput(r)
		return visible != nil && visible.Value != nil && !t.Fenced(index, r)
	}
}

// prepare fills the frame for a message, after the firings that come before it.
func (t *Task) prepare(from origin, r *record.Record, call *frame.Call) error {
	for f := &t.frame; ; {
		f.Reset(&from.input.source, r, call)
		if err := t.load(from, f); err != nil || len(f.Timers) == 0 || !t.hasDue(record.EventClock, f.Watermark) {
			return err
		}
		if err := t.fireBefore(r.Key); err != nil {
			return err
		}
	}
}

func (t *Task) load(from origin, f *frame.Frame) (err error) {
	key := f.Record.Key
	f.Watermark = t.watermarkOf(key)
	if from.input.CheckKeys {
		// Otherwise the key would miss its state or its join, in silence.
		if home, keyed := from.input.Partitioner.Partition(key, t.config.Partitions); keyed && home != t.config.Partition {
			return from.explain(fmt.Errorf("key %.100q belongs in partition %d by the %s partitioner: "+
				"all writers of a graph's inputs must use the one that PartitionedBy declares", key, home, from.input.Partitioner))
		}
	}
	if f.Key = unsafe.String(unsafe.SliceData(key), len(key)); t.table == nil || key == nil {
		f.Loaded()
		return nil
	}
	t.table.Trim(t.limitBytes)
	f.State, f.KeyMetadata, err = t.table.Get(key)
	if f.Seen != nil && f.Seen.Expire(t.config.Now().UnixMilli()) {
		t.table.Put(f.Key, f.State, &f.KeyMetadata) // whatever becomes of the message
	}
	if f.Expires != 0 {
		t.expire(f, t.wallTime())
	}
	f.Loaded()
	return err
}

// run keeps a failure of the context beside the handler's own. It came first,
// is often the cause, and may be one that no policy may pass over.
func run(handle func(*frame.Frame) error, f *frame.Frame) error {
	err := Guard(func() error { return handle(f) })
	if err == nil || f.Err == nil {
		return cmp.Or(f.Err, err)
	}
	return errors.Join(f.Err, err)
}

// Source returns what an input's asynchronous calls are made with.
func (t *Task) Source(index int) *frame.InputPartition { return &t.inputs[index].source }

// Guard runs the application's code, and turns a panic into an error.
func Guard(run func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = &context.PanicError{Value: v, Stack: debug.Stack()}
		}
	}()
	return run()
}

// apply makes a frame's effects real.
func (t *Task) apply(from origin, f *frame.Frame) error {
	t.filling.note(from)
	if len(f.Emits) > 0 || len(f.Jobs) > 0 {
		if err := t.release(from, f); err != nil {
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

// Skip moves an input on to next, past offsets that hold nothing to handle.
func (t *Task) Skip(index int, next int64) {
	if next > t.through[index] {
		t.filling.note(origin{t.inputs[index], t.through[index]})
		t.through[index] = next
	}
}

// Through returns the next offset to handle, for each input.
func (t *Task) Through() []int64 { return slices.Clone(t.through) }

// Marked returns the next offset that is not marked, for each input. It must not be changed.
func (t *Task) Marked() []int64 { return t.marked }

// Skipped counts the redelivered messages that a fence has kept from their handler.
func (t *Task) Skipped() int64 { return t.skipped }

// SetLimit bounds the memory of the cache and the checkpoints.
func (t *Task) SetLimit(bytes int64) {
	t.limitBytes = bytes
	if t.table != nil {
		t.table.Trim(bytes)
	}
}

// fail ends the task: it logs and marks nothing more. Any goroutine may call it.
func (t *Task) fail(err error) {
	t.failure.CompareAndSwap(nil, &err)
	t.config.Wake()
}
