package task

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/goka/goka/internal/record"
)

// heldWriteBytes is the memory of a write that waits for its transaction, beside its size.
const heldWriteBytes = 96

// A Parcel is one checkpoint, to be committed whole in a Kafka transaction. In
// exactly-once mode nothing is sent before the seal, so a transaction never
// waits for a handler, and one that was aborted can be sent again as it was.
//
// The methods are for the goroutine that runs the transactions. It must commit
// a task's parcels in order, and none after one that it has given up.
type Parcel struct {
	Commits []record.Commit
	Bytes   int64 // of its records

	checkpoint *checkpoint
	writes     []heldWrite
	refusal    atomic.Pointer[error]
}

type heldWrite struct {
	record.Outgoing
	from   origin
	parcel *Parcel
}

func (c *checkpoint) hold(r *record.Outgoing, from origin) {
	c.held = append(c.held, heldWrite{Outgoing: *r, from: from})
	c.bytes += int64(r.Size() + heldWriteBytes)
}

// submit takes the place of logging.
func (t *Task) submit(c *checkpoint) {
	t.openBytes -= c.bytes
	for r := range t.records(c) {
		c.hold(r, c.first)
	}
	t.openBytes += c.bytes
	p := &Parcel{Commits: t.commitsAt(c.changes.Through, c.times), checkpoint: c, writes: c.held}
	for i := range p.writes {
		p.writes[i].parcel = p
		p.Bytes += int64(p.writes[i].Size())
	}
	c.held = nil
	c.unlogged.Store(1)
	t.config.Submit(p)
}

// Send writes the parcel's records into an open transaction.
func (p *Parcel) Send(ctx context.Context, w Writer) error {
	for i := range p.writes {
		if err := w.Write(ctx, &p.writes[i].Outgoing, &p.writes[i]); err != nil {
			p.writes[i].Ack(record.NoOffset, err)
			return err
		}
	}
	return nil
}

func (w *heldWrite) Ack(offset int64, err error) {
	c := w.parcel.checkpoint
	if err == nil && w.Topic == c.task.config.Targets.Table {
		c.noteLogged(offset)
	} else if _, passing := errors.AsType[*record.TransientError](err); err != nil && !passing {
		w.parcel.refusal.CompareAndSwap(nil, new(writeFailure(w.from, w.Topic, err)))
	}
}

// Refusal returns an error if the brokers will never take one of the parcel's records.
func (p *Parcel) Refusal() error {
	if err := p.refusal.Load(); err != nil {
		return *err
	}
	return nil
}

// Committed tells the task that the transaction has committed.
func (p *Parcel) Committed() { p.checkpoint.settle(&p.checkpoint.unlogged) }

// GiveUp ends the task.
func (p *Parcel) GiveUp(err error) { p.checkpoint.task.fail(err) }
