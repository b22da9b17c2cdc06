package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// jobBytes is the memory assumed for a deferred job, beside its message.
const jobBytes = 512

// A checkpoint is a run of messages that is logged and marked as one.
type checkpoint struct {
	task   *task
	number int    // among the task's, once it is sealed
	first  origin // the zero origin while it is empty
	bytes  int64  // of its jobs and held writes, and after the seal of its changes too

	began, timestamp   int64 // when its first message was taken up, and that record's own
	earliestEventTimer int64 // among the keys that it has changed

	// A failure never counts down, so zero always means success.
	unacked atomic.Int64 // emits and jobs
	jobs    []*job       // in the order of their deadlines

	changes record.Changes
	times   times
	claim   *record.Outgoing // if it only logs the task's epoch
	urgent  bool             // to be committed as soon as it is marked

	logging    bool
	unlogged   atomic.Int64
	loggedTo   atomic.Int64 // past the highest acknowledged offset
	expectedTo int64

	// These are for a transaction.
	held        heldWrites
	heldBytes   int64
	heldRecords int64                 // for the changelog
	round       time.Time             // when the latest round that sent them began
	refusal     atomic.Pointer[error] // of a write that the brokers will never take
}

func (c *checkpoint) durable() bool { return c.logging && c.unlogged.Load() == 0 }

func (c *checkpoint) note(from origin) {
	if c.first.input == nil {
		c.first = from
	}
}

func (c *checkpoint) settle(count *atomic.Int64) {
	if count.Add(-1) == 0 {
		c.task.config.Wake()
	}
}

func (c *checkpoint) noteLogged(offset int64) {
	for to := c.loggedTo.Load(); to <= offset && !c.loggedTo.CompareAndSwap(to, offset+1); {
		to = c.loggedTo.Load()
	}
}

func writeFailure(from origin, topic string, cause error) error {
	err := fmt.Errorf("write to topic %s: %w", topic, cause)
	if record.IsTransient(cause) {
		return restart{from.explain(err)}
	}
	return from.explain(&refusedWrite{err, from, topic})
}

// A refusedWrite is a write that the brokers will never take.
type refusedWrite struct {
	error
	from  origin
	topic string
}

func (r *refusedWrite) Unwrap() error { return r.error }

// withSuspects adds the messages that may be at fault to the error of a write
// that cannot be traced to one. Brokers refuse a batch as a whole, and a changelog
// record stands for a whole checkpoint.
func (t *task) withSuspects(err error) error {
	write, refused := errors.AsType[*refusedWrite](err)
	if !refused || !errors.Is(err, record.ErrBatchRefused) && write.topic != t.config.Targets.Table {
		return err
	}
	from := write.from
	index := slices.Index(t.inputs, from.input)
	if index < 0 { // a firing or a visit
		return err
	}
	return from.explain(fmt.Errorf("%w; the cause lies in offsets %d to %d, or in what was written along with them",
		write.error, from.offset, max(from.offset, t.through[index]-1)))
}

type job struct {
	from     origin
	deadline time.Time
	done     atomic.Bool
}

func (c *checkpoint) await(deferred *frame.Job, from origin, deadline time.Time) {
	c.unacked.Add(1)
	j := &job{from: from, deadline: deadline}
	c.jobs = append(c.jobs, j)
	c.bytes += int64(jobBytes + c.task.frame.Record.Size())
	deferred.Watch(func(err error) {
		if err != nil {
			c.task.fail(from.explain(fmt.Errorf("deferred job: %w", err)))
			return
		}
		j.done.Store(true)
		c.settle(&c.unacked)
	})
}

// overdue returns an error if a checkpoint's oldest unfinished job has passed its deadline.
func (t *task) overdue() error {
	for _, c := range t.open {
		if err := c.overdue(); err != nil {
			return err
		}
	}
	return t.filling.overdue()
}

func (c *checkpoint) overdue() error {
	for len(c.jobs) > 0 && c.jobs[0].done.Load() {
		c.jobs = c.jobs[1:]
	}
	if len(c.jobs) > 0 && c.task.config.Now().After(c.jobs[0].deadline) {
		return restart{c.jobs[0].from.explain(fmt.Errorf("deferred job: not done within %s (WithDeferTimeout)", c.task.config.Options.DeferTimeout))}
	}
	return nil
}
