package replica

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// StaleAfter is how long a copy may go without word from the brokers, or be stuck, and still count as current.
const StaleAfter = 5 * time.Second

// watch notes the table's ends, and whether the followers keep up, until the generation ends.
func (c *Copy) watch(g *generation) error {
	for warned := false; ; {
		ends, err := c.fetchEnds(g.ctx, g)
		if err != nil && !record.IsTransient(err) {
			return err
		}
		if err != nil {
			c.failure.Store(&err)
		}
		c.noteIdle(g, ends)
		_, stall := c.Stall()
		if stall != nil && !warned {
			c.Config.Logger.Warn("a table's copy is stale", "error", stall)
		}
		warned = stall != nil
		if err := wait.Sleep(g.ctx, watchInterval); err != nil {
			return err
		}
	}
}

// fetchEnds returns the table's ends. It ends the generation if the topic has changed.
func (c *Copy) fetchEnds(ctx context.Context, g *generation) (ends *kafka.EndOffsets, err error) {
	defer func() {
		if change, ok := errors.AsType[topicChange](err); ok {
			g.end(change)
		}
	}()
	var stored []int64 // before the ends are asked for, since it may then pass them
	for _, f := range g.followers {
		stored = append(stored, f.Next.Load())
	}
	if err := c.verifyTopic(ctx, g); err != nil {
		return nil, err
	}
	if ends, err = c.Admin.EndOffsets(ctx, g.topic.AllPartitions()); err != nil {
		return nil, err
	}
	for p, next := range stored {
		if ends.Of(g.topic.Name, int32(p)) < next && g.topic.ID == "" {
			return nil, distrusted
		}
	}
	g.latestEnds.Store(ends)
	return ends, nil
}

// verifyTopic returns an error if the generation's topic is missing or has changed.
func (c *Copy) verifyTopic(ctx context.Context, g *generation) error {
	found, err := c.Admin.Describe(ctx, g.topic.Name)
	if err != nil {
		return err
	}
	switch is := found[g.topic.Name]; {
	case is.Partitions == 0:
		g.missed.Store(true)
		return kafka.MissingTopic(g.topic.Name)
	case !record.SameTopic(is.ID, g.topic.ID), is.ID == "" && (g.missed.Load() || is.Partitions < g.topic.Partitions):
		return recreated
	case is.Partitions > g.topic.Partitions:
		return grown
	}
	return nil
}

// noteIdle finds the followers that have nothing to fetch. ends is nil if the brokers did not say.
func (c *Copy) noteIdle(g *generation, ends *kafka.EndOffsets) {
	var behind []int32
	for _, f := range g.followers {
		if !c.wants(g, f.Partition) || ends != nil && f.lag(ends) == 0 {
			f.keepsUp()
		} else if ends != nil && time.Since(*f.keptUpAt.Load()) > watchInterval {
			behind = append(behind, f.Partition)
		}
	}
	if behind == nil {
		return
	}
	// To wait for an open transaction is not to be stuck.
	stable, _ := c.Admin.StableEnds(g.ctx, g.topic.Name, behind) // without an answer they count as stuck
	for p, end := range stable {
		if f := g.followers[p]; f.Next.Load() >= end {
			f.keepsUp()
		}
	}
}

// Stall returns an error if a partition has not moved on for [StaleAfter] although it
// is behind, or may be, and says how long that has lasted. It never waits.
func (c *Copy) Stall() (lasted time.Duration, err error) {
	g := c.current.Load()
	if g == nil {
		return 0, nil
	}
	var stuck int32
	for _, f := range g.followers {
		if since := time.Since(*f.keptUpAt.Load()); since > lasted {
			stuck, lasted = f.Partition, since
		}
	}
	if lasted <= StaleAfter {
		return 0, nil
	}
	err = fmt.Errorf("the copy of table %s cannot follow partition %d", c.Topic.Name, stuck)
	if failure := c.failure.Load(); failure != nil {
		err = fmt.Errorf("%w; its last failure was: %w", err, *failure)
	}
	return lasted, err
}

// Progress is how a whole copy stands.
type Progress struct {
	Warm    bool
	Stalled bool // see [Copy.Stall]
	Lag     int64
	Checked time.Time // when the brokers last said where the table ends
}

// Progress never waits.
func (c *Copy) Progress() (p Progress) {
	g := c.current.Load()
	if g == nil {
		return p
	}
	_, stall := c.Stall()
	p.Warm, p.Stalled = g.warm(), stall != nil
	if ends := g.latestEnds.Load(); ends != nil {
		p.Checked = ends.Asked
		for _, f := range g.followers {
			p.Lag += f.lag(ends)
		}
	}
	return p
}
