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

	Backlogs []string `json:"backlogs,omitzero"` // that it has made
	Start    *start   `json:"start,omitzero"`    // of the commit that holds the job
}

// A start is what a move makes of a commit when it unlocks it. Until then the commit says what it did before, since a rerun may have to begin anew.
type start struct {
	Offset    int64  `json:"offset"`
	Backlog   string `json:"backlog,omitzero"`
	MovedBy   string `json:"movedBy,omitzero"`
	Watermark int64  `json:"watermark,omitzero"`
	EventTime int64  `json:"eventTime,omitzero"`
	TimerLag  int64  `json:"timerLag,omitzero"`
}

func (s *start) applyTo(p *position) {
	p.offset, p.meta.Offset, p.meta.Backlog, p.meta.MovedBy = s.Offset, s.Offset, s.Backlog, s.MovedBy
	p.meta.Watermark, p.meta.EventTime, p.meta.TimerLag, p.meta.Idle = s.Watermark, s.EventTime, s.TimerLag, false
}

// jobIn returns the job that a commit holds, or nil.
func jobIn(meta record.Metadata) (*job, error) {
	if meta.Unfinished == nil {
		return nil, nil
	}
	j := &job{command: meta.Unfinished.Command}
	if err := json.Unmarshal(meta.Unfinished.Job, j); err != nil {
		return nil, fmt.Errorf("the commit metadata of %q is malformed: %w", j.command, err)
	}
	return j, nil
}

type phase int

const (
	// The old table is whole, and a rerun starts from the beginning.
	locking phase = iota
	// Every commit has its final lineage, and its final offset or a start. The table may be in any state.
	locked
	// The new table is whole, and tasks whose commits are unlocked may have run.
	replaced
)

// unfinished returns the job that the commits hold, or nil.
func (all positions) unfinished() (*job, error) {
	var slowest *job
	for _, p := range all {
		j, err := jobIn(p.meta)
		if err != nil {
			return nil, err
		}
		if j != nil && (slowest == nil || j.Phase < slowest.Phase) {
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
	all = all.withoutBacklogs()
	for partition, p := range all {
		if held, _ := jobIn(p.meta); held != nil { // all were parsed to find j
			p.start = held.Start
			all[partition] = p
		}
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
	if err := c.removeLeftovers(ctx, j.Table.Name, j.Backlogs); err != nil {
		return err
	}
	return c.unlock(ctx, j, all)
}

func (c *cluster) enter(ctx context.Context, j *job, next phase, all positions, milestone string) error {
	for partition, p := range all {
		j.Phase, j.Start = next, p.start
		encoded, err := json.Marshal(j)
		if err != nil {
			return err
		}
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
		if p.start != nil {
			p.start.applyTo(&p)
		}
		unlocked[partition] = p
	}
	return c.commit(ctx, unlocked, "unlocked the group, which may start again")
}
