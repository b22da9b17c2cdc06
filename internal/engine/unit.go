package engine

import (
	"errors"
	"fmt"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// minUnitBytes is how much a unit may always grow by after its first handler. It may by the caches' whole budget, if that is more.
const minUnitBytes = 64 << 20

// A unit is one message or firing, with all that it causes in the task's stages. Each handler's effects
// wait here, and the events that it sends to a chained stage wait in the queue. When the queue is empty they all take effect.
//
// Invariant: no table and no checkpoint has any part of a unit that is under way. So a
// failure in a later stage takes back the earlier ones, and a seal never falls inside a unit.
type unit struct {
	queue    []event // those before next are handled
	next     int
	changes  []change
	emits    []record.Outgoing
	jobs     []*frame.Job
	outcomes []outcome
	bytes    int64 // of the events, emits and values that wait
	isRun    bool
}

// A link is an edge whose events can stay within the task.
type link struct {
	to     *input
	ifHome bool // only those whose key belongs to this partition do
}

// An event is one that is handed on.
type event struct {
	to      *input
	record  *record.Record
	descent frame.Descent
}

// A change is one key's state in one table.
type change struct {
	node *node
	key  string
	frame.Held
}

// An outcome is what the meters are to say of one handler's run.
type outcome struct {
	input            *input
	late, deadLetter bool
	behind           int64 // the watermark, if it was late
}

// conclude is given the result of a unit's first handler, whose frame is still loaded, and sees the unit through.
func (t *task) conclude(from origin, err error) error {
	deadLetter := false
	if err != nil {
		if deadLetter, err = t.decide(from, step{input: from.input}, err); err != nil {
			return err
		}
	}
	return t.complete(from, deadLetter)
}

// complete follows a first handler that has succeeded, or was passed over.
func (t *task) complete(from origin, deadLetter bool) (err error) {
	in := from.input
	f := &in.node.frame
	t.prepareEffects(from, in.node)
	if len(in.links) == 0 { // the frame has the whole unit
		if err = t.release(from, f.Emits, f.Jobs); err == nil && f.Changed {
			in.node.table.put(f.Key, &f.Keyed)
		}
		outcomeOf(in, deadLetter).count()
	} else {
		t.unit.take(in, from.offset, deadLetter)
		if err = t.handOn(from); err == nil {
			err = t.keep(from)
		}
		t.unit.end()
	}
	if err == nil {
		in.failures.over()
	}
	return err
}

// handOn handles the queue, in order.
func (t *task) handOn(from origin) error {
	u := &t.unit
	limitBytes := u.bytes + max(t.config.Options.Memory.Cache(), minUnitBytes)
	for u.next < len(u.queue) {
		e := u.pop()
		n := e.to.node
		f := &n.frame
		f.Reset(&from.input.partition, e.record, nil)
		f.Descent = e.descent
		if err := t.load(n); err != nil {
			return err
		}
		if _, held := n.held[f.Key]; !held && n.hasDueEventTimer() {
			t.retry.firing = &firing{n, e.record.Key, record.EventClock, f.Watermark}
			return &later{err: errors.New("a key in a later stage has timers that must fire first")}
		}
		f.EventTime = record.Millis(e.record.Timestamp)
		deadLetter, err := false, t.runTimed(e.to.Handle, f)
		if err != nil && u.isRun {
			f.Discard()
			return errInRun
		}
		if err != nil {
			if deadLetter, err = t.decide(from, step{e.to, u.next}, err); err != nil {
				return err
			}
		}
		t.prepareEffects(from, n)
		if u.take(e.to, from.offset, deadLetter); u.bytes > limitBytes {
			if u.isRun {
				return errInRun
			}
			return from.explain(fmt.Errorf("what it causes in stage %s and those chained to it takes over %d bytes: "+
				"put Unchain after the step that turns it into many events", n.Stage, limitBytes))
		}
	}
	return nil
}

func (u *unit) pop() event {
	e := u.queue[u.next]
	u.queue[u.next] = event{}
	u.next, u.bytes = u.next+1, u.bytes-int64(e.record.Size())
	return e
}

// take moves a handler's effects out of its frame. offset is that of the message which has begun the unit.
func (u *unit) take(in *input, offset int64, deadLetter bool) {
	n := in.node
	f := &n.frame
	for i := range f.Emits {
		out := &f.Emits[i]
		if to := in.directTo(out); to != nil {
			r := &record.Record{Key: out.Key, Value: out.Value, Headers: out.Headers, Offset: offset, Timestamp: out.Timestamp}
			r.RestoreTimestamp()
			u.queue, u.bytes = append(u.queue, event{to, r, f.DescentOf(i)}), u.bytes+int64(r.Size())
		} else {
			u.emits, u.bytes = append(u.emits, *out), u.bytes+int64(out.Size())
		}
	}
	u.jobs, u.outcomes = append(u.jobs, f.Jobs...), append(u.outcomes, outcomeOf(in, deadLetter))
	if !f.Changed {
		return
	}
	u.bytes += int64(len(f.State))
	if i, held := n.held[f.Key]; held {
		u.bytes -= int64(len(u.changes[i].State))
		u.changes[i].Held = f.Hold()
	} else {
		n.held[f.Key], u.changes = len(u.changes), append(u.changes, change{n, f.Key, f.Hold()})
	}
}

// directTo returns the inlet that an emit is handed on to, or nil if it goes to Kafka.
func (in *input) directTo(out *record.Outgoing) *input {
	for _, c := range in.links {
		if c.to.Name == out.Topic && (!c.ifHome || out.Partition == c.to.node.Partition) {
			return c.to
		}
	}
	return nil
}

// keep has the whole unit take effect.
func (t *task) keep(from origin) error {
	u := &t.unit
	if err := t.release(from, u.emits, u.jobs); err != nil {
		return err
	}
	for i := range u.changes {
		c := &u.changes[i]
		c.node.table.put(c.key, &c.Keyed)
	}
	for _, o := range u.outcomes {
		o.count()
	}
	return nil
}

// end empties the unit. Unless that was kept, its collections are rolled back; nothing else has left it.
func (u *unit) end() {
	for _, c := range u.changes {
		c.Collections.Rollback(0)
		delete(c.node.held, c.key)
	}
	*u = unit{queue: emptied(u.queue), changes: emptied(u.changes), emits: emptied(u.emits), jobs: emptied(u.jobs), outcomes: emptied(u.outcomes)}
}

// emptied keeps a slice's memory for the next unit, unless that was unusually large.
func emptied[T any](used []T) []T {
	const usual = 256
	if cap(used) > usual {
		return nil
	}
	clear(used)
	return used[:0]
}

// prepareEffects completes what a successful handler has left in its frame.
func (t *task) prepareEffects(from origin, n *node) {
	f := &n.frame
	if f.MovedTimestamp && !n.warnedOfTimestamps {
		n.warnedOfTimestamps = true
		t.config.Options.Logger.Warn("outputs that could be refused, deleted early or dated anew for their timestamp "+
			"are written with the present time, and their own in the header goka-timestamp",
			"topic", from.input.Name, "offset", from.offset, "eventTime", f.EventTime)
	}
	if len(f.Emits) > 0 {
		t.identify(from, f)
	}
	if f.HasNewIDs() {
		f.Remember()
		f.Changed = true
	}
}

// release sends a unit's emits, and starts to wait for its jobs. If that fails, so does the task.
func (t *task) release(from origin, emits []record.Outgoing, jobs []*frame.Job) (err error) {
	c := t.ledger.filling
	c.note(from)
	if len(emits)+len(jobs) == 0 {
		return nil
	}
	if len(emits) >= manyEmits {
		t.memory.hold(t.ledger.heldBytes() + int64(len(emits)*emits[0].Size()))
	}
	err = t.config.Context.Err()
	for i := 0; i < len(emits) && err == nil; i++ {
		if o := t.outboxes.byTopic[emits[i].Topic]; o != nil {
			o.send(&emits[i], from, t.memory.partialBytes())
		} else {
			err = t.ledger.durability.emit(c, &emits[i], from)
		}
	}
	for i := 0; i < len(jobs) && err == nil; i++ {
		c.await(jobs[i], from, from.input.node.frame.Record.Size())
	}
	t.failure.set(err)
	return err
}

func outcomeOf(in *input, deadLetter bool) outcome {
	f := &in.node.frame
	o := outcome{input: in, late: f.Late && f.Firing == nil, deadLetter: deadLetter}
	if f.EventTime > 0 {
		o.behind = f.Watermark - f.EventTime
	}
	return o
}

func (o outcome) count() {
	o.input.meter.Handled.Add(1)
	if o.deadLetter {
		o.input.meter.DeadLetters.Add(1)
	}
	if o.late {
		o.input.noteLate(o.behind)
	}
}
