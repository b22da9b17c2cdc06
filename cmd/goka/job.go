package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/goka/goka/internal/record"
)

// A job replaces a group's table. It is kept in each of the group's commits,
// where it stops tasks from starting and tells a rerun what is left to do.
//
// A request can set some commits and not others. So a phase counts only when
// all commits that hold the job have it.
type job struct {
	command string

	Phase phase     `json:"phase"`
	Table topicSpec `json:"table"`
	Stage *stage    `json:"stage,omitzero"` // nil to leave the table empty
}

type phase int

const (
	// The old table is whole, and a rerun starts from the beginning.
	locking phase = iota
	// Every commit has its final offset and lineage. The table may be in any state.
	locked
	// The new table is whole, and tasks whose commits are unlocked may have run.
	replaced
)

// unfinished returns the job that the commits hold, or nil.
func (all positions) unfinished() (*job, error) {
	var slowest *job
	for _, p := range all {
		if p.meta.Unfinished == nil {
			continue
		}
		j := &job{command: p.meta.Unfinished.Command}
		if err := json.Unmarshal(p.meta.Unfinished.Job, j); err != nil {
			return nil, fmt.Errorf("the commit metadata of %q is malformed: %w", j.command, err)
		}
		if slowest == nil || j.Phase < slowest.Phase {
			slowest = j
		}
	}
	return slowest, nil
}

// toResume returns the job that an earlier run of a command has left past its
// beginning, or nil. It refuses what another command must finish.
func (all positions) toResume(command string) (*job, error) {
	j, err := all.unfinished()
	switch {
	case err != nil || j == nil:
		return nil, err
	case j.Phase == locking && j.Stage != nil:
		return nil, nil // no offset has moved, and a rerun's refusal may advise a reset
	case j.command != command:
		return nil, fmt.Errorf("an earlier command has not finished: first run %q again", j.command)
	case j.Phase == locking:
		return nil, nil
	}
	return j, nil
}

func (c *cluster) resume(ctx context.Context, j *job, all positions, execute bool) error {
	c.printf("Plan: finish %q, which was interrupted.\n", j.command)
	if j.Phase == locked {
		c.printf("  Delete table %s, and create it with %s.\n", j.Table.Name, j.Table)
	}
	if j.Stage != nil {
		c.printf("  See that its %d keys are copied from %s, and delete that topic.\n", j.Stage.Keys, j.Stage.Name)
	}
	c.printf("  Let the group start again, at the offsets that the first run chose.\n")
	if !c.planned(execute) {
		return nil
	}
	return c.carryOut(ctx, j, all)
}

// carryOut takes a job from its phase to the end. all are the commits that the group is to start from.
func (c *cluster) carryOut(ctx context.Context, j *job, all positions) error {
	if err := c.remainingPhases(ctx, j, all); err != nil {
		return fmt.Errorf("%w\nThe group may be unable to start until %q is run again", err, j.command)
	}
	return nil
}

func (c *cluster) remainingPhases(ctx context.Context, j *job, all positions) error {
	if j.Phase == locking {
		if err := c.enter(ctx, j, locking, all, "locked the group"); err != nil {
			return err
		}
	}
	if j.Phase <= locked {
		// A rerun commits too, as proof that the group is still stopped.
		if err := c.enter(ctx, j, locked, all, "noted that the table may be replaced"); err != nil {
			return err
		}
		if err := c.replaceTable(ctx, j, all); err != nil {
			return err
		}
		if err := c.enter(ctx, j, replaced, all, "noted that the table is replaced"); err != nil {
			return err
		}
	}
	if j.Stage != nil {
		if err := c.remove(ctx, j.Stage.Name); err != nil {
			return err
		}
	}
	return c.unlock(ctx, j, all)
}

func (c *cluster) enter(ctx context.Context, j *job, next phase, all positions, milestone string) error {
	j.Phase = next
	encoded, err := json.Marshal(j)
	if err != nil {
		return err
	}
	for partition, p := range all {
		p.meta.Unfinished = &record.Unfinished{Command: j.command, Job: encoded}
		all[partition] = p
	}
	return c.commit(ctx, all, milestone)
}

// unlock points the locked commits at the new table. Nothing in it is ahead of them.
func (c *cluster) unlock(ctx context.Context, j *job, all positions) error {
	table, err := c.topic(ctx, j.Table.Name)
	if err != nil {
		return err
	}
	unlocked := positions{}
	for partition, p := range all {
		if p.meta.Unfinished == nil {
			continue
		}
		p.meta.Unfinished, p.meta.TableID, p.meta.Partitions, p.meta.Tail = nil, table.ID, table.Partitions, record.Position{}
		if partition.Number < table.Partitions {
			p.meta.Tail = record.Position{Offset: table.logs[partition.Number].End, Epoch: p.meta.Epoch}
		}
		unlocked[partition] = p
	}
	return c.commit(ctx, unlocked, "unlocked the group, which may start again")
}
