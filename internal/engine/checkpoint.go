package engine

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// jobBytes is the memory assumed for a deferred job, beside its message.
const jobBytes = 512

// A position is how far a task has come.
type position struct {
	through     []int64  // the next offset to handle in each feed
	inPacks     []int32  // how many events are handled of the pack there
	inputEpochs []uint64 // of the feeds that are tables
	times       []eventtime.Progress
	closed      []record.Closed // both by node
}

// A checkpoint is a run of units that is logged and marked as one.
type checkpoint struct {
	ledger  *ledger
	number  int    // among the task's, once it is sealed; a claim has that of the one before it
	touched bool   // it has something to commit
	first   origin // that its failure is blamed on
	bytes   int64  // of its jobs and held writes, and after the seal of its changes too

	writeBytes int64 // the part of them that lies beside the cache, once it is sealed

	oldest arrival // of its first message

	// A failure never counts down, so zero always means success.
	unacked atomic.Int64 // emits and jobs
	jobs    []*job       // in the order of their deadlines

	at      position
	tables  []tableChanges
	isClaim bool // it only logs the task's epoch
	urgent  bool // to be committed as soon as it is marked

	logging  bool
	unlogged atomic.Int64

	// These are for a transaction.
	held      heldWrites
	heldBytes int64
	round     time.Time             // when the latest round that sent them began
	refusal   atomic.Pointer[error] // of a write that the brokers will never take
}

// tableChanges is what a checkpoint adds to one changelog.
type tableChanges struct {
	table   *table
	changes record.Changes
	claim   *record.Outgoing // in their place

	earliestEventTimer int64 // among the keys that have changed

	loggedTo    atomic.Int64 // past the highest acknowledged offset
	expectedTo  int64
	heldRecords int64
}

func (c *tableChanges) records() iter.Seq[*record.Outgoing] {
	if c.claim != nil {
		return slices.Values([]*record.Outgoing{c.claim})
	}
	return c.table.Records(c.changes)
}

func (c *checkpoint) durable() bool { return c.logging && c.unlogged.Load() == 0 }

func (c *checkpoint) note(from origin) {
	if c.touched = true; c.first.input == nil {
		c.first = from
	}
}

func (c *checkpoint) settle(count *atomic.Int64) {
	if count.Add(-1) == 0 {
		c.ledger.config.Wake()
	}
}

func (c *tableChanges) noteLogged(offset int64) {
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
	if !refused || !errors.Is(err, record.ErrBatchRefused) && t.config.Task.Owner(write.topic) == nil {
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

// await is given the size of the message, which the job may keep.
func (c *checkpoint) await(deferred *frame.Job, from origin, messageBytes int) {
	config := c.ledger.config
	c.unacked.Add(1)
	j := &job{from: from, deadline: config.Now().Add(config.Options.DeferTimeout)}
	c.jobs = append(c.jobs, j)
	c.bytes += int64(jobBytes + messageBytes)
	deferred.Watch(func(err error) {
		if err != nil {
			c.ledger.failure.set(from.explain(fmt.Errorf("deferred job: %w", err)))
			return
		}
		j.done.Store(true)
		c.settle(&c.unacked)
	})
}

// overdue returns an error if a checkpoint's oldest unfinished job has passed its deadline.
func (l *ledger) overdue() error {
	for _, c := range l.open {
		if err := c.overdue(); err != nil {
			return err
		}
	}
	return l.filling.overdue()
}

func (c *checkpoint) overdue() error {
	for len(c.jobs) > 0 && c.jobs[0].done.Load() {
		c.jobs = c.jobs[1:]
	}
	if len(c.jobs) > 0 && c.ledger.config.Now().After(c.jobs[0].deadline) {
		return restart{c.jobs[0].from.explain(fmt.Errorf("deferred job: not done within %s (WithDeferTimeout)", c.ledger.config.Options.DeferTimeout))}
	}
	return nil
}
