package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
)

// The messages of a batch input wait in the window of a callQueue, and one write stands for
// all of their calls. Each then takes the usual way to its mark, or to the error policy.

// A batcher is the part of a callQueue that is only for batches.
type batcher struct {
	bytes int64 // of the window

	// After a failed write, one of the next suspects messages is taken to be bad, and at most limit are written
	// together. Once none is suspect, each success doubles that. Zero is no limit.
	suspects, limit int
}

// gather moves fetched messages into the window, until that holds a batch.
func (t *task) gather(in *input, now time.Time) {
	for q := in.queue.calls; len(in.queue.batch.Records) > 0 && !t.batchIsFull(in); {
		c := t.takeIntoWindow(in)
		c.gathered, c.done = now, !t.isVisible(in, c.record)
		q.bytes += int64(c.record.Size())
	}
}

// batchIsFull leaves half of the partition's memory for the decoded messages.
func (t *task) batchIsFull(in *input) bool {
	q := in.queue.calls
	return len(q.window) >= in.Batch.Size || q.bytes > t.memory.bytes/2/t.memory.batchInputs
}

// batchWait returns how long it is until an input's next write. It is [forever] if the first message needs none.
func (t *task) batchWait(in *input, now time.Time) time.Duration {
	switch q := in.queue.calls; {
	case in.Batch == nil || len(q.window) == 0 || q.window[0].done:
		return forever
	case t.flushing || q.suspects > 0 || t.batchIsFull(in):
		return 0
	default:
		return in.Batch.Delay - now.Sub(q.window[0].gathered)
	}
}

// gatherBatches returns how soon one is due, but no more than limit.
func (t *task) gatherBatches(now time.Time, limit time.Duration) time.Duration {
	for _, in := range t.inputs {
		if in.Batch != nil {
			t.gather(in, now)
			limit = min(limit, max(t.batchWait(in, now), time.Millisecond))
		}
	}
	return limit
}

// writeBatches makes one attempt for each input whose batch is due.
func (t *task) writeBatches(now time.Time) (worked bool) {
	for _, in := range t.inputs {
		if t.batchWait(in, now) <= 0 {
			t.writeBatch(in)
			worked = true
		}
	}
	return worked
}

func (t *task) writeBatch(in *input) {
	q := in.queue.calls
	calls, err := t.attempt(in, q.nextBatch())
	first := calls[0]
	ofBatch := fmt.Errorf("the batch up to offset %d: %w", calls[len(calls)-1].record.Offset, err)
	switch {
	case err == nil:
		q.suspects = max(q.suspects-len(calls), 0)
		if q.suspects == 0 {
			q.limit = min(2*q.limit, in.Batch.Size)
		}
		written := new(frame.Call)
		for _, c := range calls {
			c.done, c.result = true, written
		}
	case len(calls) == 1:
		q.suspects, q.limit = 1, 1 // so a retry is of this one alone
		first.done, first.result = true, &frame.Call{Err: err}
	case in.node.Decide == nil || errors.Is(err, codec.ErrUnavailable) || t.config.Context.Err() != nil: // no policy is asked
		first.done, first.result = true, &frame.Call{Err: ofBatch}
	default:
		q.suspects, q.limit = len(calls), len(calls)/2
		in.meter.Failures.Add(1)
		t.config.meter().Errors.Add(originOf(in, first.record).explain(ofBatch))
	}
}

func (q *callQueue) nextBatch() (calls []*Call) {
	most := cmp.Or(q.limit, len(q.window))
	if q.suspects > 0 {
		most = min(most, q.suspects)
	}
	for i := 0; i < len(q.window) && len(calls) < most; i++ {
		if !q.window[i].done {
			calls = append(calls, q.window[i])
		}
	}
	return calls
}

// attempt returns the calls that the result is about, which are at least the first.
func (t *task) attempt(in *input, calls []*Call) ([]*Call, error) {
	records := make([]*record.Record, len(calls))
	for i, c := range calls {
		records[i] = record.AsInput(c.record)
	}
	t.ledger.arrive(calls[0].record)
	var stopwatch stats.Stopwatch
	stopwatch.Start()
	defer stopwatch.Stop(t.config.meter().Handler)
	err := Guard(func() error {
		taken, err := in.Batch.Write(&in.partition, records)
		calls = calls[:taken]
		return err
	})
	return calls, err
}

// leave follows the handling of the window's first message.
func (b *batcher) leave(first *Call) {
	b.bytes -= int64(first.record.Size())
	if b.bytes == 0 {
		*b = batcher{}
	} else if first.result != nil && first.result.Err != nil { // the policy has passed it over
		b.suspects = 0
	}
}

// hasGathered reports whether messages wait for their batch, or have yet to be settled after it. Those behind a retry do not count.
func (in *input) hasGathered() bool {
	return in.Batch != nil && in.queue.calls.waiting() && !in.queue.calls.awaitsRetry
}

func (t *task) hasGathered() bool { return slices.ContainsFunc(t.inputs, (*input).hasGathered) }

// flush is Handle for a draining partition. A message that is to be retried is left to the next owner.
func (p *Partition) flush(now time.Time) (changed bool) {
	t := p.task
	if !t.flushing || t.blocked() || p.config.Context.Err() != nil {
		return false
	}
	t.retry.turnAt = now
	_, err := t.handleQueued(now)
	t.releaseFrames()
	if _, retry := asLater(err); retry {
		err = nil
	}
	t.flushing = err == nil && t.hasGathered()
	p.noteCause(err)
	return true
}
