package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/task"
	"github.com/goka/goka/internal/wait"
)

// idleInterval is how often an unchanged offset is committed again. Brokers
// expire the offsets of topics that a group does not subscribe to.
const idleInterval = time.Minute

// A committer sends the marked offsets of all tasks, one round at a time. Each
// round takes the latest marks, so a stale offset is never retried.
type committer struct {
	send     sender
	sizer    *transactionSizer // nil without transactions
	meters   *meters
	interval time.Duration
	outage   backoff.Outage
	hurry    wait.Signal

	mu       sync.Mutex
	accounts map[*account]bool
	next     *round
	underWay *round
	failure  error // why it has stopped
}

// A sender commits offsets. In exactly-once mode it does that in one
// transaction with the parcels.
type sender func(context.Context, []*task.Parcel, []record.Commit) error

type round struct {
	over chan struct{}
	err  error // set before over is closed
}

func newRound() *round { return &round{over: make(chan struct{})} }

func newCommitter(cfg config.Config, meters *meters, send sender) *committer {
	return &committer{
		send:     send,
		meters:   meters,
		interval: cfg.CommitInterval,
		outage:   backoff.New(cfg),
		hurry:    wait.NewSignal(),
		accounts: map[*account]bool{},
		next:     newRound(),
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
	failing := false
	for {
		changed := true
		select {
		case <-ctx.Done():
			return nil
		case <-c.hurry:
		case <-tick.C:
		case <-idle.C:
			changed = failing // a round that leaves the failed commit out would end the outage
		}
		err := c.round(ctx, changed)
		failing = err != nil
		if err == nil {
			c.outage.Over()
		} else if record.IsTransient(err) {
			err = c.outage.Endure(ctx, err)
			c.hurry.Notify()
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

// due returns the accounts that are due again, and if changed is set those with news.
func (c *committer) due(now time.Time, changed bool) (due []*account) {
	for a := range c.accounts {
		if a.ctx.Err() != nil || a.failure != nil {
			delete(c.accounts, a)
		} else if changed && a.latest.marks > a.marksSent || now.Sub(a.committedAt) > idleInterval {
			due = append(due, a)
		}
	}
	return due
}

// fitting returns as many accounts as one transaction holds, and at least one.
// Those that have waited longest go first, and the rest get a round at once.
func (c *committer) fitting(due []*account) []*account {
	if c.sizer == nil {
		return due
	}
	slices.SortFunc(due, func(a, b *account) int { return a.committedAt.Compare(b.committedAt) })
	var total int64
	for i, a := range due {
		bytes := bytesOf(a.latest.parcels)
		if total > 0 && total+bytes > c.sizer.limitBytes.Load() {
			c.hurry.Notify()
			return due[:i]
		}
		total += bytes
	}
	return due
}

// round commits the accounts that are due, as far as they fit.
func (c *committer) round(ctx context.Context, changed bool) error {
	now := time.Now()
	var parcels []*task.Parcel
	var commits []record.Commit
	sent := map[*account]statement{}
	c.mu.Lock()
	r := c.next
	c.next, c.underWay = newRound(), r
	for _, a := range c.fitting(c.due(now, changed)) {
		sent[a] = a.latest
		parcels, commits = append(parcels, a.latest.parcels...), append(commits, a.latest.commits...)
	}
	c.mu.Unlock()

	if len(commits) > 0 {
		if r.err = c.send(ctx, parcels, commits); r.err == nil {
			c.meters.commits.Add(1)
		} else {
			c.meters.failedCommits.Add(1)
			first := commits[0]
			r.err = fmt.Errorf("commit topic %s partition %d offset %d, and %d more: %w", first.Topic, first.Partition, first.Offset, len(commits)-1, r.err)
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	refused := false
	for a, s := range sent {
		refused = a.conclude(s, r.err, now) || refused
	}
	if errors.Is(r.err, errTooLarge) {
		for a := range c.accounts {
			a.restartIfOver(c.sizer.limitBytes.Load(), r.err)
		}
	}
	if refused { // its task reports that, and the others can try again
		r.err = &record.TransientError{Err: r.err}
	}
	c.underWay = nil
	close(r.over)
	return r.err
}
