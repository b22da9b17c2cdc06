package replica

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/state"
)

// OnChanges is told of changes that have been stored.
type OnChanges func(context.Context, []record.Change) error

// Restore stores a batch at once, and then tells o of it, unless that is nil. An expired value counts as a deletion.
func (o OnChanges) Restore(ctx context.Context, into *state.Partition, batch record.Batch, now func() time.Time) error {
	if o == nil {
		return into.Restore(batch, 0, nil)
	}
	changes, err := restore(into, batch, now, func([]record.Change) error { return nil })
	if err != nil {
		return err
	}
	return o(ctx, changes)
}

// restore stores a batch at once, and returns its changes. If there are any, beforeStoring sees them first.
func restore(into *state.Partition, batch record.Batch, now func() time.Time, beforeStoring func([]record.Change) error) (changes []record.Change, err error) {
	err = into.Restore(batch, math.MaxInt64, func(c record.Change) {
		c.Value = c.Visible(now)
		changes = append(changes, c)
	})
	if err == nil && len(changes) > 0 {
		err = beforeStoring(changes)
	}
	if err != nil {
		return nil, err
	}
	return changes, into.Restore(record.Batch{}, 0, nil)
}

// former holds the keys that the copy had before a rebuild, until OnChanges has
// been told which of them are gone. In the store they take no memory, and outlast a restart.
func (c *Copy) former() localstore.Partition { return localstore.Partition{Store: c.Store, Number: -1} }

// empty clears a partition that is to be rebuilt.
func (c *Copy) empty(ctx context.Context, s localstore.Partition) error {
	c.reporting.Lock()
	defer c.reporting.Unlock()
	c.outdated.Store(true)
	if c.OnChanges != nil {
		c.hasFormer.Store(true)
		err := s.EachPage(func(page []record.Change) error {
			batch := localstore.Batch{Partition: c.former()}
			for _, row := range page {
				if row.Value != nil {
					batch.Add(record.Change{Key: row.Key, Value: []byte{}})
				}
			}
			return cmp.Or(batch.Write(localstore.Bookmark{Version: localstore.Version}), ctx.Err())
		})
		if err != nil {
			return err
		}
	}
	_, err := s.Clear()
	return err
}

// reportRemovals tells OnChanges of the former keys that the table lacks, once all of it is there.
func (c *Copy) reportRemovals(g *generation) error {
	c.reporting.Lock()
	defer c.reporting.Unlock()
	if !c.hasFormer.Load() || !g.warm() {
		return nil
	}
	err := c.former().EachPage(func(page []record.Change) error {
		var removed []record.Change
		for _, row := range page {
			value, err := g.local.Find(row.Key, c.home(row.Key, len(g.local)))
			if err != nil {
				return err
			}
			if value == nil {
				removed = append(removed, record.Change{Key: row.Key})
			}
		}
		if g.ctx.Err() != nil || c.OnChanges == nil {
			return g.ctx.Err()
		}
		return c.OnChanges(g.ctx, removed)
	})
	if err != nil {
		return err
	}
	_, err = c.former().Clear()
	c.hasFormer.Store(err != nil)
	return err
}
