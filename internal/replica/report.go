package replica

import (
	"context"
	"errors"
	"time"

	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/state"
)

// A reporter tells OnChanges of one partition's changes, each at least once. They are noted
// in the store before their rows, and the note is removed when it has been told. So a crash
// or a stop that keeps the rows, and with them the position, keeps the note too.
type reporter struct {
	copy      *Copy
	all       localstore.Partitions
	partition int32
}

// restore stores a batch, and returns the changes to report.
func (r *reporter) restore(into *state.Partition, batch record.Batch) ([]record.Change, error) {
	return restore(into, batch, time.Now, r.note)
}

func (r *reporter) note(changes []record.Change) error {
	return r.all[r.partition].SetUnreported(localstore.Unreported{Partitions: int32(len(r.all)), Changes: changes})
}

// report leaves in the note what it could not pass on.
func (r *reporter) report(ctx context.Context, changes []record.Change) error {
	r.copy.reporting.Lock()
	defer r.copy.reporting.Unlock()
	latestStray, told := r.all.LatestStray(), make([]record.Change, 1)
	for i, change := range changes {
		var err error
		tell := true
		if home := r.copy.home(change.Key, len(r.all)); home != r.partition || change.Value == nil || change.Timestamp < latestStray {
			change, tell, err = r.outcome(change, home)
		}
		if tell && err == nil {
			told[0] = change
			err = r.copy.OnChanges(ctx, told)
		}
		if err != nil {
			return errors.Join(err, r.note(changes[i:]))
		}
	}
	return r.note(nil)
}

// outcome returns a key's state after a change that another partition may supersede, and whether it may have changed.
func (r *reporter) outcome(change record.Change, home int32) (record.Change, bool, error) {
	row, err := r.all.Current(change.Key, home)
	if err != nil || row.Empty() || row.Partition == r.partition {
		return change, true, err
	}
	// The row that the change has replaced may have hidden this one.
	row.Value = r.all[0].Visible(row.Change)
	return row.Change, r.partition == home || row.Value != nil, nil
}

// reportLeftovers passes on what an earlier run or generation has stored and not reported.
func (c *Copy) reportLeftovers(ctx context.Context) error {
	stored, err := localstore.Stored(c.Store)
	if err != nil {
		return err
	}
	for _, s := range stored {
		left, err := s.Unreported()
		switch {
		case err != nil || left.Changes == nil:
		case c.OnChanges == nil:
			err = s.SetUnreported(localstore.Unreported{})
		default:
			r := reporter{copy: c, partition: s.Number}
			if r.all, err = localstore.OfCopy(c.Store, left.Partitions); err == nil {
				err = r.report(ctx, left.Changes)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
