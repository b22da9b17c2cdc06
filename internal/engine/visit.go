package engine

import (
	"fmt"
	"time"

	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
)

// sweepInterval is how often a table with seen ids is walked for those that are due.
const sweepInterval = time.Hour

// A walk goes through the stored keys of a partition, one step at a time, so
// that messages are handled in between. It does not meet keys that are not stored yet.
type walk struct {
	next string
	page []record.Change
	done bool
}

func (w *walk) nextRow(stored localstore.Partition) (row record.Change, err error) {
	if len(w.page) == 0 {
		w.page, err = stored.Page(w.next)
		w.done = len(w.page) == 0 || err != nil
		if w.done {
			return row, err
		}
	}
	row, w.page = w.page[0], w.page[1:]
	w.next = record.After(row.Key)
	return row, nil
}

// visitNext runs a handler for the walk's next key, if that still has a value or entries. A
// visit has no offset, and so ignores fences. An error of the handler leaves
// no trace, and the task carries on.
func (t *task) visitNext(v *visit) error {
	n := v.node
	row, err := v.walk.nextRow(n.table.stored)
	if v.walk.done {
		return err
	}
	from, f := origin{input: n.visitor, offset: record.NoOffset}, &n.frame
	f.Reset(&n.visitor.partition, &record.Record{Key: []byte(row.Key), Offset: from.offset}, nil)
	if err := t.load(n); err != nil || f.State == nil && !f.Collections.HasApplications() {
		return err
	}
	if err := run(v.asked.Handle, f); err != nil {
		if t.discardToMakeRoom(n, n.visitor.failures.of(step{input: n.visitor})) {
			v.walk = walk{next: row.Key}
			return nil
		}
		n.visitor.failures.over()
		return fmt.Errorf("visit key %.100q in partition %d: %w", row.Key, n.Partition, err)
	}
	v.asked.Visited.Add(1)
	return t.complete(from, false)
}

// tend has a table attend to a run of the keys that plain records have changed.
func (t *task) tend(table *table) error {
	for n := 0; n < maxRun && table.NeedsTending() && !t.blocked(); n++ {
		table.trim()
		ended, err := table.Tend()
		if err != nil {
			t.failure.set(err) // what was removed may be wrong, and must never be logged
			return err
		}
		if ended {
			t.ledger.touch()
		}
	}
	return nil
}

// sweep has a run of keys forget the seen ids that are due. Without it a key that gets no more messages would keep them for good.
func (t *task) sweep(table *table, now time.Time) (err error) {
	for n := 0; n < maxRun && err == nil && !table.sweep.done && !t.blocked(); n++ {
		err = table.sweepNext(t.config.Now().UnixMilli())
	}
	if table.sweep.done {
		table.sweep, table.sweepAt = walk{}, now.Add(sweepInterval)
	}
	return err
}

func (t *table) sweepNext(now int64) error {
	row, err := t.sweep.nextRow(t.stored)
	if row.KeyMetadata == nil {
		return err
	}
	if stored, err := record.ParseKeyMetadata(row.KeyMetadata); err != nil || !stored.Seen.Expire(now) {
		return err
	}
	t.trim()
	value, metadata, err := t.Get([]byte(row.Key))
	if err == nil && metadata.Seen.Expire(now) {
		t.Put(row.Key, value, &metadata)
	}
	return err
}
