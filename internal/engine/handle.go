package engine

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"

	handler "github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// handle applies a feed's next message. Its effects may point into r, which must not be reused. call is for an asynchronous or batch input.
//
// After an error other than a [later] no more messages may be handled, but what came
// before may still be sealed: the message has left no trace, or else the task has failed.
func (t *task) handle(in *input, r *record.Record, call *frame.Call) error {
	f, from := &in.node.frame, originOf(in, r)
	t.ledger.arrive(r)
	if r.Index == record.Unreadable {
		return from.explain(cmp.Or(record.CheckPack(r), errShortPack))
	}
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
	timed.Message = nil // or an idle input would hold on to it
	if in.Batch != nil {
		err = call.Err
	} else if err == nil {
		err = t.runTimed(in.Handle, f)
	}
	if err := t.conclude(from, err); err != nil {
		return err
	}
	t.pass(in, r)
	t.sealing.uncounted++
	t.pace(in)
	return nil
}

var errShortPack = errors.New("the pack has fewer events than the group's commit says were handled")

// pass moves an input on, past a message that it has handled.
func (t *task) pass(in *input, r *record.Record) {
	if t.through[in.feed], in.inPack = r.Next(), 0; r.Continued {
		in.inPack = r.Index + 1
	}
}

// fenced reports whether the table already includes a message.
func (t *task) fenced(in *input, r *record.Record) bool {
	return in.node.table != nil && r.Key != nil && in.node.table.Fenced(r.Key, in.index, r.Offset)
}

// skip moves an input on to next, past offsets that hold nothing to handle.
func (t *task) skip(in *input, next int64) {
	if next > t.through[in.feed] {
		t.ledger.filling.note(origin{input: in, offset: t.through[in.feed]})
		t.through[in.feed], in.inPack = next, 0
	}
}

// prepare fills the frame for a message, after the firings that come before it.
func (t *task) prepare(from origin, r *record.Record, call *frame.Call) error {
	in := from.input
	if in.CheckKeys {
		// Otherwise the key would miss its state or its join, in silence.
		if home, keyed := in.Partitioner.Partition(r.Key, in.node.Partitions); keyed && home != in.node.Partition {
			return from.explain(fmt.Errorf("key %.100q belongs in partition %d by the %s partitioner: %w", r.Key, home, in.Partitioner, record.ErrMisplacedKey))
		}
	}
	for n := in.node; ; {
		n.frame.Reset(&in.partition, r, call)
		n.frame.Descent.Path = uint64(r.Index) << 32 // a pack's events have one offset too
		if err := t.load(n); err != nil || !n.hasDueEventTimer() {
			return err
		}
		if err := t.fireBefore(n, r.Key); err != nil {
			return err
		}
	}
}

// load gives the node's frame the state of its record's key, as the unit has it so far.
func (t *task) load(n *node) (err error) {
	f, table := &n.frame, n.table
	key := f.Record.Key
	f.Key, f.Watermark = record.Lend(key), n.watermarkOf(key)
	if table == nil || key == nil {
		f.Loaded()
		return nil
	}
	if len(n.held) == 0 {
		table.trim() // which could evict a key that is held
	} else if i, held := n.held[f.Key]; held {
		f.LoadHeld(t.unit.changes[i].Held)
		return nil
	}
	if n.Overwrites && f.Record.Value != nil && table.MayOverwrite(key) {
		return nil
	}
	if value, winners, ok := table.GetBare(key); ok {
		f.LoadBare(value, winners)
		return nil
	}
	f.State, f.KeyMetadata, err = table.Get(key)
	if f.Seen != nil && f.Seen.Expire(t.config.Now().UnixMilli()) {
		table.Put(f.Key, f.State, &f.KeyMetadata) // whatever becomes of the message
	}
	if f.CollectionsDue != 0 && err == nil {
		f.Collections = table.Collections(f.Key)
	}
	if f.Expires != 0 || f.Collections != nil {
		err = cmp.Or(err, t.expire(n, n.timers.wall.read(t.through)))
	}
	f.Loaded()
	return err
}

// runTimed is run for what counts as a handler in the meter.
func (t *task) runTimed(handle func(*frame.Frame) error, f *frame.Frame) error {
	t.stopwatch.Start()
	err := run(handle, f)
	t.stopwatch.Stop(t.config.meter().Handler)
	if err == nil && f.HasNewIDs() {
		return f.Fits()
	}
	return err
}

// run keeps a failure of the context beside the handler's own. It came first,
// is often the cause, and may be one that no policy may pass over.
func run(handle func(*frame.Frame) error, f *frame.Frame) error {
	err := Guard(func() error { return handle(f) })
	if f.Collections != nil && f.Collections.Err() != nil { // the handler has read wrong results
		return &frame.Fatal{Err: f.Collections.Err()}
	}
	switch {
	case f.Err == nil:
		return err
	case err == nil:
		return f.Err
	default:
		return errors.Join(f.Err, err)
	}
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
