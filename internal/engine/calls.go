package engine

import (
	"errors"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// lookahead is how many messages may wait, for each call that may run. Results
// wait for those before them, so one slow call would otherwise idle the rest.
const lookahead = 4

// ErrGoexit is the failure of a handler or call that neither returned nor panicked.
var ErrGoexit = errors.New("it ended its goroutine, as testing.T.FailNow does")

// A callQueue runs the slow parts of an asynchronous input ahead of its handler.
// Calls for one key never overlap. A batch input has one too, and any other input has nil.
type callQueue struct {
	window  []*Call          // in offset order
	ready   []*Call          // may start when there is room
	latest  map[string]*Call // of each key that has a call under way or waiting
	running int
	table   record.TableInput // ahead of the input's own

	awaitsRetry bool // of the first message's call or write

	batcher
}

// A Call is the slow part of one message.
type Call struct {
	input  *input
	record *record.Record
	next   int64       // the offset after it
	result *frame.Call // nil if the message needs no call

	done      bool
	holdsKey  bool
	successor *Call     // the key's next message
	gathered  time.Time // for its batch
}

// Run makes the call, on any goroutine, and reports its end.
func (c *Call) Run(report func(Event)) {
	result := frame.Call{Err: ErrGoexit}
	c.result = &result
	defer report(CallDone{c})
	if err := Guard(func() error { result = c.input.Call(&c.input.partition, c.record); return nil }); err != nil {
		result.Err = err
	}
}

// startCalls returns as many calls as the inputs have room for.
func (t *task) startCalls() (started []*Call) {
	for _, in := range t.inputs {
		q := in.queue.calls
		if in.Call == nil {
			continue
		}
		t.fillWindow(in)
		for ; q.running < in.CallLimit && len(q.ready) > 0; q.running++ {
			started = append(started, q.ready[0])
			q.ready[0], q.ready = nil, q.ready[1:]
		}
	}
	return started
}

func (t *task) fillWindow(in *input) {
	for q := in.queue.calls; len(q.window) < lookahead*in.CallLimit && len(in.queue.batch.Records) > 0; {
		c := t.takeIntoWindow(in)
		if t.isVisible(in, c.record) && record.AsInput(c.record).Value != nil && !t.fenced(in, c.record) {
			q.admit(c)
		} else {
			c.done = true
		}
	}
}

func (t *task) takeIntoWindow(in *input) *Call {
	q, batch := in.queue.calls, &in.queue.batch
	c := &Call{input: in, record: &batch.Records[0], next: batch.Records[0].Next()}
	batch.Records = batch.Records[1:]
	if len(batch.Records) == 0 {
		c.next = batch.Next
		in.queue.refill()
		t.config.Wake() // for the next batch
	}
	q.window = append(q.window, c)
	return c
}

// isVisible reports whether a handler would see a record. It must be asked about each of the input's, in order.
func (t *task) isVisible(in *input, r *record.Record) bool {
	if in.IsTable {
		if admitted, _ := in.queue.calls.table.Admit(r); !admitted { // handle reports the error
			return false
		}
	}
	return record.AsInput(r) != nil && r.Index != record.Unreadable
}

func (q *callQueue) admit(c *Call) {
	c.holdsKey = c.record.Key != nil
	var earlier *Call
	if c.holdsKey {
		earlier = q.latest[string(c.record.Key)]
		q.latest[string(c.record.Key)] = c
	}
	if earlier != nil {
		earlier.successor = c
	} else {
		q.ready = append(q.ready, c)
	}
}

// finish keeps the key of a failed call, whose retry must come before the key's next message.
func (c *Call) finish() {
	q := c.input.queue.calls
	c.done = true
	q.running--
	if c.result.Err == nil {
		q.releaseKey(c)
	}
}

func (q *callQueue) releaseKey(c *Call) {
	switch {
	case !c.holdsKey:
	case c.successor != nil:
		q.ready = append(q.ready, c.successor)
	default:
		delete(q.latest, string(c.record.Key))
	}
	c.holdsKey = false
}

func (q *callQueue) waiting() bool { return q != nil && len(q.window) > 0 }

// skipAfterLast is for offsets that hold no message.
func (q *callQueue) skipAfterLast(next int64) {
	last := q.window[len(q.window)-1]
	last.next = max(last.next, next)
}

// result returns that of the first message's call, or nil.
func (q *callQueue) result() *frame.Call {
	if !q.waiting() {
		return nil
	}
	return q.window[0].result
}

// pop follows the handling of the first message, and returns the offset after it.
func (q *callQueue) pop() (next int64) {
	first := q.window[0]
	q.releaseKey(first)
	if first.input.Batch != nil {
		q.leave(first)
	}
	q.window[0], q.window = nil, q.window[1:]
	return first.next
}

// awaitRetry follows a failure in handling the first message. If its call is what failed, that must be made again.
func (q *callQueue) awaitRetry() {
	if result := q.result(); result != nil && result.Err != nil {
		q.awaitsRetry = true
	}
}

// callAgain repeats the calls that have failed, once their inputs' pauses are over. It reports whether there were any.
func (t *task) callAgain() (repeated bool) {
	for _, in := range t.inputs {
		q := in.queue.calls
		if q == nil || !q.awaitsRetry || t.paused(in) {
			continue
		}
		first := q.window[0]
		first.done, q.awaitsRetry, repeated = false, false, true
		if in.Batch == nil {
			q.ready = append([]*Call{first}, q.ready...)
		}
	}
	return repeated
}
