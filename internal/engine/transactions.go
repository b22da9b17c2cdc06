package engine

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
)

const (
	// heldWriteBytes is the memory of a write that waits for its transaction, beside its size.
	heldWriteBytes = 96

	// minTransactionBytes is where shrinking ends. A smaller transaction is not slow for its size.
	minTransactionBytes = 64 << 10

	sealSoonInTransactions = 50 * time.Millisecond // each costs the brokers several writes
)

// Transactions is exactly-once mode. A checkpoint's outputs, changelog records and offsets
// go into one [Round], which the brokers abort after the timeout. Nothing is sent before the
// seal, so a transaction never waits for a handler, and one that was aborted can be sent again.
func Transactions(timeout time.Duration, options config.Config) Durability {
	t := &transactions{timeout: timeout, maxBytes: options.Memory.Cache(), logger: options.Logger}
	t.limit.Store(t.maxBytes)
	return t
}

type transactions struct {
	timeout  time.Duration
	maxBytes int64
	logger   *slog.Logger

	limit     atomic.Int64 // how many bytes a transaction can hold and still commit in time
	changedAt time.Time
}

type heldWrite struct {
	record     record.Outgoing
	from       origin
	checkpoint *checkpoint
	changes    *tableChanges // nil for an output
	packBytes  int           // the limit of its inbox's packs, if their events may be grouped anew
}

// heldWrites grow by pages, since to copy them all each time took a tenth of a pipeline's time.
type heldWrites [][]heldWrite

func (all *heldWrites) add(w heldWrite) {
	const firstPage, doublings = 4, 6
	if n := len(*all); n == 0 || len((*all)[n-1]) == cap((*all)[n-1]) {
		*all = append(*all, make([]heldWrite, 0, firstPage<<min(n, doublings)))
	}
	last := &(*all)[len(*all)-1]
	*last = append(*last, w)
}

func (*transactions) emit(c *checkpoint, r *record.Outgoing, from origin) error {
	c.hold(heldWrite{record: *r, from: from})
	return nil
}

func (c *checkpoint) hold(w heldWrite) {
	size := int64(w.record.Size())
	w.checkpoint = c
	c.held.add(w)
	c.heldBytes += size
	c.bytes += size + heldWriteBytes
}

func (*transactions) log(c *checkpoint) error {
	l := c.ledger
	l.openLoad.bytes -= c.bytes
	for i := range c.tables {
		changes := &c.tables[i]
		for r := range changes.records() {
			c.hold(heldWrite{record: *r, from: c.first, changes: changes})
			changes.heldRecords++
		}
	}
	l.openLoad.bytes += c.bytes
	c.unlogged.Store(1) // until its round has succeeded
	l.commit.offer(c.number, l.commitsAt(c.at), true, c)
	return nil
}

// writeHeld leaves those writes to the round whose events may be grouped.
func (c *checkpoint) writeHeld(ctx context.Context, w Writer, left *gathered) error {
	for _, page := range c.held {
		for i := range page {
			if held := &page[i]; held.packBytes > 0 {
				left.add(held)
			} else if err := held.write(ctx, w, &held.record); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *heldWrite) write(ctx context.Context, to Writer, r *record.Outgoing) error {
	err := to.Write(ctx, r, w)
	if err != nil {
		w.Ack(record.NoOffset, err)
	}
	return err
}

func (w *heldWrite) Ack(offset int64, err error) {
	c := w.checkpoint
	if err == nil && w.changes != nil {
		w.changes.noteLogged(offset)
	} else if err != nil && !record.IsTransient(err) {
		c.refusal.CompareAndSwap(nil, new(writeFailure(w.from, w.record.Topic, err)))
	}
}

// The group fences former owners here, and an [audit] finds what others write.
func (*transactions) mayLogAfter(*checkpoint) bool         { return true }
func (*transactions) checkEnd(*Config, int64, int64) error { return nil }

// sealDelays never stretches, since the outputs would wait too.
func (*transactions) sealDelays(int64) (soon time.Duration, periods int64) {
	return sealSoonInTransactions, 1
}

func (*transactions) mode() record.Mode   { return record.ExactlyOnce }
func (*transactions) bytesPerKey() int64  { return 2 * heldWriteBytes }
func (*transactions) waitingFor() string  { return stats.ForTransaction }
func (t *transactions) limitBytes() int64 { return t.limit.Load() }

// observe shrinks transactions that are slow, as large ones are under a quota, and lets the others grow.
func (t *transactions) observe(bytes int64, began, ended time.Time, committed bool) (tooLarge bool) {
	// The aim is high, since busy brokers can be slow to commit a transaction of any size.
	limit, took, aim := t.limit.Load(), ended.Sub(began), t.timeout*2/5
	switch {
	case took > t.timeout/2 && bytes > minTransactionBytes:
		smaller := bytes / 2
		tooLarge = !committed
		if tooLarge {
			smaller = bytes / 8 // each further try would cost a whole timeout
		}
		limit = max(min(limit, smaller), minTransactionBytes)
		t.logger.Info("a transaction was slow, so transactions are made smaller", "took", took, "bytes", bytes, "limit", limit)
	case took > t.timeout/2 && committed:
		t.logger.Info("even a small transaction was slow: raise transaction.timeout.ms if the group falls behind", "took", took, "bytes", bytes)
		return false
	case committed && took < aim && ended.Sub(t.changedAt) > t.timeout/8:
		// Growth takes its time, since a quota lets a burst through.
		growth := aim.Seconds() / max(took, aim/2).Seconds()
		limit = min(int64(growth*float64(limit)), t.maxBytes)
	default:
		return false
	}
	t.limit.Store(limit)
	t.changedAt = ended
	return tooLarge
}
