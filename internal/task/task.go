// Package task runs the handlers of one partition, and decides when its state
// is logged and its offsets are marked. It has no goroutine, clock or client:
// a driver passes it messages, and calls Advance when it is woken.
package task

import (
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/table"
)

// A Task owns one partition of its inputs and of the changelog. Only the
// driver's goroutine calls its methods.
//
// Invariant: every message below marked has all its writes and jobs acknowledged.
type Task struct {
	config   Config
	inputs   []*input
	table    *table.Partition
	tableID  string
	epoch    uint64
	caughtUp time.Time
	frame    frame.Frame

	through []int64 // the next offset to handle, for each input
	marked  []int64
	skipped int64

	filling    *checkpoint
	open       []*checkpoint // sealed and not yet marked, oldest first
	openBytes  int64
	limitBytes int64
	uncounted  int // messages since the last that CommitEvery asked to commit

	claim  *record.Outgoing // until the first seal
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
// r. If it fails, the driver passes on no more messages, but may still seal and
// advance: the message has left no trace, or else Advance fails too.
func (t *Task) Handle(index int, r *record.Record) error {
	from := origin{t.inputs[index], r.Offset}
	if r.Value == nil && record.IsClaim(r.Headers) { // the input is another group's table
		t.Skip(index, r.Offset+1)
		return nil
	}
	if t.table != nil && r.Key != nil && t.table.Fenced(r.Key, index, r.Offset) {
		t.skipped++
		t.Skip(index, r.Offset+1)
		return nil
	}
	f := &t.frame
	f.Reset(&from.input.source, r)
	if err := t.load(from, f); err != nil {
		return err
	}
	if err := call(from.input, f); err != nil {
		return from.explain(err)
	}
	t.filling.note(from)
	if len(f.Emits) > 0 || len(f.Jobs) > 0 {
		if err := t.release(from, f); err != nil {
			t.fail(err)
			return err
		}
	}
	if f.Changed {
		t.table.Put(f.Key, f.State)
	}
	t.through[index] = r.Offset + 1
	t.uncounted++
	return nil
}

func (t *Task) load(from origin, f *frame.Frame) (err error) {
	key := f.Record.Key
	if t.table == nil || key == nil {
		f.Key = string(key)
		return nil
	}
	if len(t.inputs) > 1 {
		// Otherwise each input would build its own state for the key, in silence.
		if home, keyed := from.input.Partitioner.Partition(key, t.config.Partitions); keyed && home != t.config.Partition {
			return from.explain(fmt.Errorf("key %.100q belongs in partition %d by the %s partitioner: "+
				"all writers of a graph's inputs must use the one that PartitionedBy declares", key, home, from.input.Partitioner))
		}
	}
	t.table.Trim(t.limitBytes)
	f.Key, f.State, err = t.table.Get(key)
	return err
}

func call(in *input, f *frame.Frame) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = &context.PanicError{Value: v, Stack: debug.Stack()}
		}
	}()
	return in.Handle(f)
}

// release sends a successful handler's emits and starts to wait for its jobs.
func (t *Task) release(from origin, f *frame.Frame) error {
	if err := t.config.Context.Err(); err != nil {
		return err
	}
	c := t.filling
	for i := range f.Emits {
		if t.config.Submit != nil {
			c.hold(&f.Emits[i], from)
			continue
		}
		c.unacked.Add(1)
		ack := &emitAck{c, from, f.Emits[i].Topic}
		if err := t.config.Writer.Write(t.config.Context, &f.Emits[i], ack); err != nil {
			return writeFailure(from, ack.topic, err)
		}
	}
	for _, job := range f.Jobs {
		c.await(job, from, t.config.Now().Add(t.config.DeferTimeout))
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
