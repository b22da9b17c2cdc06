package engine

import (
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
)

const (
	// maxRun is how many messages, firings or visited keys are handled before the others get a turn.
	maxRun = 256
	// mergePatience is how long messages wait for another input's that the brokers are known to have.
	mergePatience = 2 * time.Second
)

// An inputQueue is where one input's messages wait.
type inputQueue struct {
	batch record.Batch // what is left of the latest
	atEnd bool         // the brokers have nothing after it
	calls *callQueue   // of an asynchronous or batch input, whose messages move there from the batch

	missedSince time.Time // while its next message is on its way
}

func (q *inputQueue) caughtUp() bool { return len(q.batch.Records) == 0 && q.atEnd }

// Wants reports whether an input has room for a [Fetched].
func (p *Partition) Wants(input int) bool {
	if p.phase != Running {
		return false
	}
	t, in := p.task, p.task.inputs[input]
	return len(in.queue.batch.Records) == 0 && !t.awaitsBacklog(in) && !t.waitsForMemory()
}

func (t *task) enqueue(e Fetched) {
	in := t.inputs[e.Input]
	q := &in.queue
	q.atEnd = e.AtEnd
	switch {
	case len(e.Batch.Records) > 0:
		q.batch = e.Batch
		if in.repeats != nil {
			in.repeats.Hide(q.batch, t.config.Now(), t.maxRememberedKeys())
		}
		for i := range q.batch.Records {
			q.batch.Records[i].RestoreTimestamp()
		}
	case q.calls.waiting():
		q.calls.skipAfterLast(e.Batch.Next)
	default:
		t.skip(in, e.Batch.Next)
	}
}

// maxRememberedKeys lets the inputs that are tables have a sixteenth of the partition's memory.
func (t *task) maxRememberedKeys() int {
	return int(min(t.limitBytes, int64(t.config.Options.Memory)) / 16 / record.RememberedKeyBytes / int64(len(t.inputs)))
}

// caughtUp reports whether more messages are not worth waiting for before a seal.
func (t *task) caughtUp() bool {
	return !slices.ContainsFunc(t.inputs, func(in *input) bool { return !in.queue.caughtUp() && !t.paused(in) })
}

// handleQueued handles messages until the task or its driver needs attention.
func (t *task) handleQueued(now time.Time) (worked bool, err error) {
	if in := t.retrying; in != nil {
		t.retrying = nil
		if in.queue.calls.callAgain() {
			return true, nil
		}
	}
	wrote := t.writeBatches(now)
	for n := 0; n < maxRun && (n == 0 || !t.interrupted()); n++ {
		in, r := t.next(now)
		if r == nil {
			return n > 0 || wrote, nil
		}
		q := &in.queue
		t.noteHandling(r)
		if err := t.handle(in, r, q.calls.result()); err != nil {
			t.retrying = in
			return n > 0, err
		}
		if q.calls != nil {
			t.skip(in, q.calls.pop())
			t.passOnBacklogTimes()
			continue
		}
		q.batch.Records = q.batch.Records[1:]
		if len(q.batch.Records) == 0 {
			t.skip(in, q.batch.Next)
			q.batch = record.Batch{}
			t.passOnBacklogTimes()
			break // the driver may have more, which may come before another input's
		}
	}
	return true, nil
}

func (t *task) interrupted() bool { return t.config.Woken() || t.blocked() }

// next returns the earliest of the inputs' next messages, or nil. Among equals they take turns.
func (t *task) next(now time.Time) (from *input, next *record.Record) {
	if len(t.inputs) == 1 && !t.paused(t.inputs[0]) {
		return t.inputs[0], t.head(t.inputs[0])
	}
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
		if at := t.order(in, r); at < earliest {
			from, next, earliest = in, r, at
		}
	}
	if waiting || next == nil {
		return nil, nil
	}
	t.turn = from.index + 1
	return from, next
}

// worthWaitingFor keeps one input from running far ahead of another only because
// it was fetched first. Its windows would all stay open meanwhile.
func (t *task) worthWaitingFor(in *input, now time.Time) bool {
	q := &in.queue
	if !t.config.Plan.Time.Ordered || t.awaitsBacklog(in) || t.config.Immediate || in.Inner() || in.Batch != nil || q.caughtUp() && !q.calls.waiting() {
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
			t.arrive(first.record)
		}
		if first.done {
			return first.record
		}
	case q.calls == nil && len(q.batch.Records) > 0:
		return &q.batch.Records[0]
	}
	return nil
}
