package processor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/goka/goka/internal/bell"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
)

// idleInterval is how often an unchanged offset is committed again. Brokers
// expire the offsets of topics that a group does not subscribe to.
const idleInterval = time.Minute

// A committer sends the marked offsets of all tasks, one round at a time. Each
// round takes the latest marks, so a stale offset is never retried.
type committer struct {
	send     func([]record.Commit) error
	interval time.Duration
	outage   kafka.Outage
	hurry    bell.Bell

	mu       sync.Mutex
	accounts map[*account]bool
	next     *round
	underWay *round
	failure  error // why it has stopped
}

type round struct {
	over chan struct{}
	err  error // set before over is closed
}

func newRound() *round { return &round{over: make(chan struct{})} }

// An account holds one task's marks. It is dropped when its context ends.
type account struct {
	committer *committer
	ctx       context.Context

	// Guarded by the committer's mutex.
	commits          []record.Commit
	marks, marksSent uint64 // how often it was marked, and how many of those are committed
	committedAt      time.Time
}

func newCommitter(cfg config.Config, send func([]record.Commit) error) *committer {
	return &committer{
		send:     send,
		interval: cfg.CommitInterval,
		outage:   kafka.Outage{Deadline: cfg.OutageDeadline, Log: cfg.Logger},
		hurry:    bell.New(),
		accounts: map[*account]bool{},
		next:     newRound(),
	}
}

func (c *committer) open(ctx context.Context, commits []record.Commit) *account {
	a := &account{committer: c, ctx: ctx, commits: commits, marks: 1}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.accounts[a] = true
	return a
}

func (a *account) mark(commits []record.Commit, urgent bool) {
	c := a.committer
	c.mu.Lock()
	defer c.mu.Unlock()
	a.commits = commits
	a.marks++
	if urgent {
		c.hurry.Ring()
	}
}

// sync waits until the present marks are committed. It outlasts failed rounds,
// except those whose error hopeless, if given, says that it is no use.
func (a *account) sync(ctx context.Context, hopeless func(error) bool) error {
	c := a.committer
	c.mu.Lock()
	wanted := a.marks
	c.mu.Unlock()
	for r := new(round); ; {
		c.mu.Lock()
		committed, failure, next := a.marksSent >= wanted, c.failure, c.next
		c.mu.Unlock()
		switch {
		case committed:
			return nil
		case failure != nil:
			return failure
		case r.err != nil && hopeless != nil && hopeless(r.err):
			return r.err
		case ctx.Err() != nil:
			return ctx.Err()
		case a.ctx.Err() != nil:
			return errors.New("the partition was given up before its commit")
		}
		c.hurry.Ring()
		select {
		case <-next.over:
			r = next
		case <-ctx.Done():
		case <-a.ctx.Done():
		}
	}
}

// settle waits for the round under way. Accounts that had ended before the
// call are in no later one.
func (c *committer) settle(ctx context.Context) {
	c.mu.Lock()
	r := c.underWay
	c.mu.Unlock()
	if r != nil {
		select {
		case <-r.over:
		case <-ctx.Done():
		}
	}
}

func (c *committer) run(ctx context.Context) error {
	tick, idle := time.NewTicker(c.interval), time.NewTicker(idleInterval/4)
	defer tick.Stop()
	defer idle.Stop()
	for {
		changed := true
		select {
		case <-ctx.Done():
			return nil
		case <-c.hurry:
		case <-tick.C:
		case <-idle.C:
			changed = false
		}
		err := c.round(changed)
		if err == nil {
			c.outage.Over()
		} else if kafka.IsTransient(err) {
			err = c.outage.Endure(ctx, err)
			c.hurry.Ring()
		}
		if err != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.failure = err
			close(c.next.over)
			return err
		}
	}
}

// round commits the accounts that are due again, and if changed is set those with new marks.
func (c *committer) round(changed bool) error {
	now := time.Now()
	var commits []record.Commit
	sent := map[*account]uint64{}
	c.mu.Lock()
	r := c.next
	c.next, c.underWay = newRound(), r
	for a := range c.accounts {
		if a.ctx.Err() != nil {
			delete(c.accounts, a)
		} else if changed && a.marks > a.marksSent || now.Sub(a.committedAt) > idleInterval {
			commits, sent[a] = append(commits, a.commits...), a.marks
		}
	}
	c.mu.Unlock()

	if len(commits) > 0 {
		if r.err = c.send(commits); r.err != nil {
			first := commits[0]
			r.err = fmt.Errorf("commit topic %s partition %d offset %d, and %d more: %w", first.Topic, first.Partition, first.Offset, len(commits)-1, r.err)
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if r.err == nil {
		for a, marks := range sent {
			a.marksSent, a.committedAt = marks, now
		}
	}
	c.underWay = nil
	close(r.over)
	return r.err
}
