package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/record"
)

// idleInterval is how often an unchanged offset is committed again. Brokers
// expire the offsets of topics that a group does not subscribe to.
const idleInterval = time.Minute

// rejoinTime keeps commits that hang in sight while they cost the instance its partitions, again and again.
const rejoinTime = 5 * time.Second

// A Committer gathers the marks of an instance's partitions into rounds. Each round
// takes the latest, so a stale offset is never retried. Its driver may be another
// goroutine than the partitions', and carries out one round at a time.
type Committer struct {
	durability Durability
	interval   time.Duration
	groupBytes int64 // how much a round may hold of events that it groups
	wake       func()

	mu              sync.Mutex
	pending         []*pendingCommit
	rounds          int // begun so far
	hurried         bool
	tickAt, retryAt time.Time
	triedSince      time.Time // the first round since the last success; zero while nothing is due
	failedAt        time.Time
	outage          backoff.Outage
	failure         error // why it has stopped
}

// NewCommitter returns one that calls wake, which must not block, when it wants Ready called early.
func NewCommitter(options config.Config, durability Durability, wake func()) *Committer {
	return &Committer{durability: durability, interval: options.CommitInterval, groupBytes: options.Memory.Cache() / 8, wake: wake, outage: backoff.New(options)}
}

// A Round is one commit. With [Transactions] it is a transaction, which must also hold what Write writes.
type Round struct {
	Commits []record.Commit // those of one task are adjacent
	Began   time.Time       // the driver may move it past work whose time says nothing of the round's size

	members []*pendingCommit
	bytes   int64
	held    []*checkpoint

	groupBytes int64
}

// Write sends the round's records. All must have been reported before [Committer.Done] is called.
func (r *Round) Write(ctx context.Context, w Writer) error {
	var packs gathered
	for _, c := range r.held {
		c.round = r.Began
		if err := c.writeHeld(ctx, w, &packs); err != nil {
			return err
		}
	}
	return packs.write(ctx, w, r.groupBytes)
}

// Ready returns the next round, or else how soon to ask again.
func (c *Committer) Ready(now time.Time) (round *Round, wait time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Before(c.retryAt) {
		return nil, c.retryAt.Sub(now)
	}
	withNews := c.hurried
	if !now.Before(c.tickAt) {
		withNews, c.tickAt = true, now.Add(c.interval)
	}
	c.hurried = false
	c.pending = slices.DeleteFunc(c.pending, func(p *pendingCommit) bool { return p.ctx.Err() != nil || p.failure != nil })
	due := slices.DeleteFunc(slices.Clone(c.pending), func(p *pendingCommit) bool {
		return (!withNews || p.upToDate()) && now.Sub(p.renewedAt) <= idleInterval
	})
	if len(due) == 0 {
		c.outage.Over()
		if len(c.pending) > 0 || now.Sub(c.failedAt) > rejoinTime {
			c.triedSince = time.Time{}
		}
		return nil, min(c.tickAt.Sub(now), idleInterval/4)
	}
	c.rounds++
	c.triedSince = cmp.Or(c.triedSince, now)
	return c.fill(&Round{Began: now, groupBytes: c.groupBytes}, due), 0
}

// Drop keeps a partition out of all later rounds, even while its task is busy in a handler. A [Failed] must follow.
func (c *Committer) Drop(topic string, partition int32, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pending {
		if first := p.latest.commits[0]; first.Topic == topic && first.Partition == partition {
			p.fail(restart{cause})
		}
	}
}

// Wait returns for how long rounds have been under way or failing, without a success.
func (c *Committer) Wait(now time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(now.Sub(cmp.Or(c.triedSince, now)), 0)
}

// fill takes as many partitions as one round holds, and at least one. Those that
// have waited longest go first, and the rest get the next round at once.
func (c *Committer) fill(r *Round, due []*pendingCommit) *Round {
	slices.SortStableFunc(due, func(a, b *pendingCommit) int { return a.committedAt.Compare(b.committedAt) })
	for _, p := range due {
		bytes := p.latest.heldBytes()
		if r.bytes > 0 && r.bytes+bytes > c.durability.limitBytes() {
			c.hurried = true
			break
		}
		p.sent = new(p.latest)
		r.members, r.bytes = append(r.members, p), r.bytes+bytes
		r.Commits, r.held = append(r.Commits, p.toSend(r.Began)...), append(r.held, p.latest.held...)
	}
	return r
}

// Done takes a round's result. After an error the committer is of no more use, and the instance must stop.
func (c *Committer) Done(now time.Time, r *Round, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	tooLarge := c.durability.observe(r.bytes, r.Began, now, err == nil)
	if tooLarge {
		err = fmt.Errorf("the transaction was too slow for transaction.timeout.ms, with %d bytes: %w", r.bytes, err)
	}
	if err == nil {
		c.outage.Over()
		c.triedSince = time.Time{}
		for _, p := range r.members {
			p.succeed(r.Began)
		}
		return nil
	}

	c.failedAt = now
	first := r.Commits[0]
	err = fmt.Errorf("commit topic %s partition %d offset %d, and %d more: %w", first.Topic, first.Partition, first.Offset, len(r.Commits)-1, err)
	mayPass := record.IsTransient(err)
	for _, p := range r.members {
		// The records stay for the next round, unless they are to blame or may have been committed.
		if refusal := p.sent.refusal(); refusal != nil {
			p.fail(refusal)
			mayPass = true // for the others
		} else if len(p.sent.held) > 0 && errors.Is(err, record.ErrInDoubt) {
			p.fail(restart{err})
		}
		p.sent, p.unsure = nil, true
	}
	c.failure = err
	if mayPass {
		var delay time.Duration
		delay, c.failure = c.outage.Failed(now, err)
		c.retryAt, c.hurried = now.Add(delay), true
	}
	for _, p := range c.pending {
		if c.rounds > p.staleRounds {
			p.failedRound = err
		}
		if c.failure != nil {
			p.fail(c.failure)
		} else if tooLarge && p.latest.heldBytes() > c.durability.limitBytes() {
			p.fail(restart{err}) // no round would hold its checkpoints, so it must make them anew
		}
		p.wake()
	}
	return c.failure
}
