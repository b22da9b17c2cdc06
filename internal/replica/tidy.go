package replica

import "github.com/goka/goka/internal/localstore"

const (
	// A sweep reads all keys. So it waits for as many deletions as the one before
	// left keys, and for at least this many.
	minSweepDeletions = 10_000

	forgetRows, forgetBytes = 256, 256 << 10 // at a time, while the followers wait
)

// tidy does what needs all partitions of a whole copy, until the generation ends.
func (c *Copy) tidy(g *generation) error {
	sweepAt := int64(minSweepDeletions)
	for c.caughtUp.Wait(g.ctx, watchInterval) == nil {
		if err := c.reportRemovals(g); err != nil {
			return err
		}
		var deletions int64
		for _, f := range g.followers {
			deletions += f.deletions.Load()
		}
		if deletions >= sweepAt && g.warm() {
			left, err := c.sweep(g)
			if err != nil {
				return err
			}
			sweepAt = deletions + max(left, minSweepDeletions)
		}
	}
	return g.ctx.Err()
}

// sweep forgets the deletions that hide no row of another partition, and returns how many keys are left.
func (c *Copy) sweep(g *generation) (left int64, err error) {
	// A partition that lags may yet bring a row that must stay hidden.
	if err := c.reachEnds(g.ctx); err != nil {
		return 0, err
	}
	var needless []localstore.Row
	bytes := 0
	forget := func() error {
		c.writing.Lock()
		defer c.writing.Unlock()
		rows := needless
		needless, bytes = nil, 0
		return localstore.Forget(c.Store, rows)
	}
	for rows, err := range g.local.ByKey("") {
		if err != nil || g.ctx.Err() != nil || !g.warm() { // a rebuild may bring hidden rows back
			return 0, err
		}
		if len(rows) > 1 || rows[0].Value != nil || rows[0].Collections != nil {
			left++
			continue
		}
		needless = append(needless, rows[0])
		bytes += len(rows[0].Key) + len(rows[0].KeyMetadata)
		if len(needless) == forgetRows || bytes >= forgetBytes {
			if err := forget(); err != nil {
				return 0, err
			}
		}
	}
	return left, forget()
}
