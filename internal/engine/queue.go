package engine

import (
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

const (
	// maxRun is how many messages, firings or visited keys are handled before the others get a turn.
	maxRun = 256
	// turnsPerSourceRun is how many of its turns a source needs for one run, while an inbox has messages.
	turnsPerSourceRun = 4
	// With more than manyInputs, an app's run goes on from one's batch to the next, since each of the driver's turns looks at all of them.
	manyInputs = 16
	// mergePatience is how long messages wait for another input's that the brokers are known to have.
	mergePatience = 2 * time.Second
)

// An inputQueue is where one input's messages wait.
type inputQueue struct {
	batch record.Batch    // what is left of the latest
	packs record.Unpacker // has the rest of that, for an inbox
	atEnd bool            // the brokers have nothing after it
	calls *callQueue      // of an asynchronous or batch input, whose messages move there from the batch

	singly int // how many of the next events belong to a run that has failed

	missedSince time.Time // while its next message is on its way
}

// refill follows the last message of the batch.
func (q *inputQueue) refill() {
	q.batch = q.packs.Next()
	q.restoreTimestamps()
}

func (q *inputQueue) restoreTimestamps() {
	for i := range q.batch.Records {
		q.batch.Records[i].RestoreTimestamp()
	}
}

func (q *inputQueue) caughtUp() bool { return len(q.batch.Records) == 0 && q.atEnd }

// Wants reports whether an input has room for a [Fetched].
func (p *Partition) Wants(input int) bool {
	if p.phase != Running {
		return false
	}
	t, in := p.task, p.task.inputs[input]
	return len(in.queue.batch.Records) == 0 && !t.awaitsBacklog(in) && !t.memory.mustWait()
}

func (t *task) enqueue(e Fetched) {
	in := t.inputs[e.Input]
	q := &in.queue
	q.atEnd = e.AtEnd
	switch {
	case len(e.Batch.Records) > 0 && in.Kind == topology.Inlet:
		q.packs = record.Unpack(e.Batch, t.through[in.feed], in.inPack)
		q.refill()
	case len(e.Batch.Records) > 0:
		q.batch = e.Batch
		if in.repeats != nil {
			in.repeats.Hide(q.batch, t.config.Now(), t.maxRememberedKeys())
		}
		q.restoreTimestamps()
	case q.calls.waiting():
		q.calls.skipAfterLast(e.Batch.Next)
	default:
		t.skip(in, e.Batch.Next)
	}
}

// maxRememberedKeys lets the inputs that are tables have a sixteenth of the partition's memory.
func (t *task) maxRememberedKeys() int {
	return int(min(t.memory.bytes, int64(t.config.Options.Memory)) / 16 / record.RememberedKeyBytes / int64(len(t.inputs)))
}

// caughtUp reports whether more messages are not worth waiting for before a seal.
func (t *task) caughtUp() bool {
	return !slices.ContainsFunc(t.inputs, func(in *input) bool { return !in.queue.caughtUp() && !t.paused(in) })
}

// paused reports whether an input's messages must wait: for other partitions' event time, for a table, for a former inbox, or for a retry.
func (t *task) paused(in *input) bool {
	if t.flushing {
		return !in.hasGathered()
	}
	return in.waitsForReading() || t.waitsForInbox(in) || in.failures.pause.lasts(t.retry.turnAt)
}

func (in *input) waitsForReading() bool { return in.node.clock.Paused(in.index) || in.waitsForTable() }

// handleQueued handles messages until the task or its driver needs attention.
func (t *task) handleQueued(now time.Time) (worked bool, err error) {
	if t.retry.input = nil; t.callAgain() {
		return true, nil
	}
	wrote, merges := t.writeBatches(now), len(t.inputs) > 1 && !t.config.Task.IsApp()
	var in *input
	var r *record.Record
	if !merges {
		in = t.passTurn()
	}
	for n := 0; n < maxRun && (n == 0 || !t.interrupted()); n++ {
		if merges {
			in, r = t.earliest(now)
		} else if r = t.goOnWith(in); r == nil {
			in, r = t.inTurn()
		}
		if r == nil {
			return n > 0 || wrote, nil
		}
		q := &in.queue
		if len(r.Value) >= largeValueBytes {
			t.memory.beforeLarge(t.ledger.heldBytes(), len(r.Value))
		}
		handled, err := t.handleNext(in, r)
		if err != nil {
			t.retry.input = in
			q.calls.awaitRetry()
			return n > 0, err
		}
		if q.calls != nil {
			t.skip(in, q.calls.pop())
			t.passOnBacklogTimes()
			continue
		}
		q.batch.Records = q.batch.Records[handled:]
		if len(q.batch.Records) == 0 {
			t.skip(in, q.batch.Next)
			q.refill()
			t.passOnBacklogTimes()
			if len(q.batch.Records) == 0 && len(t.inputs) <= manyInputs || !t.config.Task.IsApp() {
				break // the driver may have more, which may come before another input's
			}
		}
	}
	return true, nil
}

// handleNext is given an input's next message, and returns how many it has handled from there on.
func (t *task) handleNext(in *input, r *record.Record) (count int, err error) {
	q := &in.queue
	if count = in.runLength(); count > 1 {
		if handled, err := t.handleRun(in, q.batch.Records[:count]); handled || err != nil {
			return count, err
		}
	}
	if err = t.handle(in, r, q.calls.result()); err == nil && q.singly > 0 {
		q.singly--
	}
	return 1, err
}

func (t *task) interrupted() bool { return t.config.Woken() || t.blocked() }

// passTurn returns the input that has the next run, or nil. An app's inputs have no order among them, and one pipeline's
// history must not keep another's live events waiting. But a source passes a few turns while an inbox has
// messages. That keeps the inboxes short, and events come back from a trip while their keys are still cached.
func (t *task) passTurn() *input {
	inboxWaits := slices.ContainsFunc(t.inputs, func(in *input) bool { return in.Kind == topology.Inlet && !t.paused(in) && t.head(in) != nil })
	for {
		t.turn++
		in, _ := t.inTurn()
		if in == nil || in.Kind == topology.Inlet || !inboxWaits {
			return in
		}
		if in.passes = (in.passes + 1) % turnsPerSourceRun; in.passes == 0 {
			return in
		}
	}
}

// goOnWith returns the next message of the input whose run it is, or nil. Only its own messages can pause it meanwhile.
func (t *task) goOnWith(in *input) *record.Record {
	if in == nil || in.waitsForReading() {
		return nil
	}
	return t.head(in)
}

// inTurn returns the first input from the turn on that has a message ready, or nil.
func (t *task) inTurn() (*input, *record.Record) {
	for n := range t.inputs {
		if in := t.inputs[(t.turn+n)%len(t.inputs)]; !t.paused(in) {
			if r := t.head(in); r != nil {
				t.turn = in.feed
				return in, r
			}
		}
	}
	return nil, nil
}

// earliest returns the earliest of a graph's inputs' next messages, or nil. Among equals they take turns.
func (t *task) earliest(now time.Time) (from *input, next *record.Record) {
	earliest, waiting := int64(record.Never), false
	for n := range t.inputs {
		in := t.inputs[(t.turn+n)%len(t.inputs)]
		if t.paused(in) {
			continue
		}
		r := t.head(in)
		if r == nil {
			waiting = t.worthWaitingFor(in, now) || waiting
			continue
		}
		in.queue.missedSince = time.Time{}
		if at := in.order(r); at < earliest {
			from, next, earliest = in, r, at
		}
	}
	if waiting || next == nil {
		return nil, nil
	}
	t.turn = from.feed + 1
	return from, next
}

// worthWaitingFor keeps one input from running far ahead of another only because
// it was fetched first. Its windows would all stay open meanwhile.
func (t *task) worthWaitingFor(in *input, now time.Time) bool {
	q := &in.queue
	if !in.node.Time.Ordered || t.awaitsBacklog(in) || t.config.Immediate || in.Kind == topology.Loop || in.Batch != nil || q.caughtUp() && !q.calls.waiting() {
		q.missedSince = time.Time{}
		return false
	}
	if q.missedSince.IsZero() {
		q.missedSince = now
	}
	return now.Sub(q.missedSince) < mergePatience
}

// head returns an input's next message if it is ready.
func (t *task) head(in *input) *record.Record {
	q := &in.queue
	switch {
	case q.calls.waiting():
		first := q.calls.window[0]
		if in.Batch == nil || first.done { // to wait for a batch is not to be stuck
			t.ledger.arrive(first.record)
		}
		if first.done {
			return first.record
		}
	case q.calls == nil && len(q.batch.Records) > 0:
		return &q.batch.Records[0]
	}
	return nil
}
