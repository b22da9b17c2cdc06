package engine

import (
	"fmt"

	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
)

// A walk goes through the stored keys of a partition, one step at a time, so
// that messages are handled in between. It does not meet keys that are not stored yet.
type walk struct {
	next string
	page []record.Change
	done bool
}

func (t *task) nextRow(w *walk) (row record.Change, err error) {
	if len(w.page) == 0 {
		w.page, err = localstore.Partition{Store: t.config.Store, Number: t.config.Partition}.Page(w.next)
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
func (t *task) visitNext(w *walk, asked VisitAsked) error {
	row, err := t.nextRow(w)
	if w.done {
		return err
	}
	from, f := origin{t.visitor, record.NoOffset}, &t.frame
	f.Reset(&t.visitor.partition, &record.Record{Key: []byte(row.Key), Offset: from.offset}, nil)
	if err := t.load(from, f); err != nil || f.State == nil && !f.Collections.HasApplications() {
		return err
	}
	if err := run(asked.Handle, f); err != nil {
		if t.discardToMakeRoom(f) {
			*w = walk{next: row.Key}
			return nil
		}
		return fmt.Errorf("visit key %.100q in partition %d: %w", row.Key, t.config.Partition, err)
	}
	asked.Visited.Add(1)
	return t.apply(from, f)
}

// tend has the table attend to a run of the keys that plain records have changed.
func (t *task) tend() error {
	for n := 0; n < maxRun && t.table.NeedsTending() && !t.blocked(); n++ {
		t.table.Trim(t.limitBytes)
		ended, err := t.table.Tend()
		if err != nil {
			t.fail(err) // what was removed may be wrong, and must never be logged
			return err
		}
		if ended {
			t.touch()
		}
	}
	return nil
}

// sweepNext has the sweep's next key forget the seen ids that are due. Without it a
// key that gets no more messages would keep them for good.
func (t *task) sweepNext() error {
	row, err := t.nextRow(&t.sweep)
	if row.KeyMetadata == nil {
		return err
	}
	now := t.config.Now().UnixMilli()
	if stored, err := record.ParseKeyMetadata(row.KeyMetadata); err != nil || !stored.Seen.Expire(now) {
		return err
	}
	t.table.Trim(t.limitBytes)
	value, metadata, err := t.table.Get([]byte(row.Key))
	if err == nil && metadata.Seen.Expire(now) {
		t.table.Put(row.Key, value, &metadata)
	}
	return err
}
