package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
)

// A pendingCommit is what one task wants committed. The task and the committer
// share it, under the committer's mutex. Once its context ends it is in no new round.
type pendingCommit struct {
	committer *Committer
	ctx       context.Context
	meters    []*stats.InputMeter // of the first commits, which are those of the feeds
	isApp     bool
	wake      func()

	latest      offer
	sent        *offer // in the round that is under way
	committed   offer
	committedAt time.Time
	renewedAt   time.Time // when all of its commits were last sent
	unsure      bool      // a round has failed since, and may yet have landed
	waiters     []commitWaiter
	called      bool // to seal for the next round

	failedRound error // the latest, of those after staleRounds
	staleRounds int   // how many the committer had begun when the partition was revoked
	failure     error // why nothing more of it may be committed
}

// An offer is offsets, and the checkpoints whose records may be committed only with them.
type offer struct {
	version    int // counts the task's offers
	checkpoint int // the number of the one that the offsets are of
	commits    []record.Commit
	held       []*checkpoint
	whole      bool // all of the commits were sent
}

type commitWaiter struct {
	version int
	done    func(error)
}

func (o *offer) heldBytes() (bytes int64) {
	for _, c := range o.held {
		bytes += c.heldBytes
	}
	return bytes
}

// refusal returns an error if the brokers will never take one of the records.
func (o *offer) refusal() error {
	for _, c := range o.held {
		if err := c.refusal.Load(); err != nil {
			return *err
		}
	}
	return nil
}

// open has a task's first offsets committed without delay.
func (c *Committer) open(task *Config, meters []*stats.InputMeter, commits []record.Commit) *pendingCommit {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := &pendingCommit{committer: c, ctx: task.Context, meters: meters, isApp: task.Task.IsApp(), wake: task.Wake, failure: c.failure}
	p.latest = offer{version: 1, commits: commits}
	c.pending = append(c.pending, p)
	p.hurryLocked()
	return p
}

// offer replaces the offsets, unless a transaction has been given those of a later checkpoint.
func (p *pendingCommit) offer(checkpoint int, commits []record.Commit, urgent bool, held ...*checkpoint) {
	p.committer.mu.Lock()
	defer p.committer.mu.Unlock()
	if checkpoint < p.latest.checkpoint {
		return
	}
	p.latest = offer{version: p.latest.version + 1, checkpoint: checkpoint, commits: commits, held: append(p.latest.held, held...)}
	if urgent {
		p.hurryLocked()
	}
}

// toSend returns the commits of the sent offer. An app may have thousands, and leaves out those that the group has.
// The last always goes, since a transaction without any is not checked against the group's members.
func (p *pendingCommit) toSend(now time.Time) (commits []record.Commit) {
	all := p.sent.commits
	if p.sent.whole = !p.isApp || p.unsure || now.Sub(p.renewedAt) > idleInterval; p.sent.whole {
		return all
	}
	for i, c := range all {
		if c != p.committed.commits[i] || i == len(all)-1 {
			commits = append(commits, c)
		}
	}
	return commits
}

func (p *pendingCommit) hurry() {
	p.committer.mu.Lock()
	defer p.committer.mu.Unlock()
	p.hurryLocked()
}

func (p *pendingCommit) hurryLocked() {
	p.committer.hurried = true
	p.committer.wake()
}

// whenCommitted calls done once the present offsets are committed. That outlasts failed rounds.
func (p *pendingCommit) whenCommitted(done func(error)) {
	p.committer.mu.Lock()
	defer p.committer.mu.Unlock()
	switch {
	case p.upToDate():
		done(nil)
	case p.failure != nil:
		done(p.failure)
	default:
		p.waiters = append(p.waiters, commitWaiter{p.latest.version, done})
		p.hurryLocked()
	}
}

func (p *pendingCommit) upToDate() bool { return p.committed.version == p.latest.version }

type commitStatus struct {
	commits                          []record.Commit // that the group is known to have
	committedAt                      time.Time
	upToDate, underWay, holdsRecords bool
	failedRound, failure             error
}

func (p *pendingCommit) status() commitStatus {
	p.committer.mu.Lock()
	defer p.committer.mu.Unlock()
	return commitStatus{p.committed.commits, p.committedAt, p.upToDate(), p.sent != nil, len(p.latest.held) > 0, p.failedRound, p.failure}
}

// forgetFailedRounds is for a revoke. A round that was refused while the group
// rebalanced says nothing of whether the next will be, even if its answer is still to come.
func (p *pendingCommit) forgetFailedRounds() {
	p.committer.mu.Lock()
	defer p.committer.mu.Unlock()
	p.failedRound, p.staleRounds = nil, p.committer.rounds
}

func (p *pendingCommit) close() {
	p.committer.mu.Lock()
	defer p.committer.mu.Unlock()
	p.fail(errors.New("the partition was given up before its commit"))
}

// succeed follows the round that held the sent offer.
func (p *pendingCommit) succeed(at time.Time) {
	for _, c := range p.sent.held {
		c.unlogged.Store(0)
	}
	for i, meter := range p.meters {
		meter.Committed.Store(p.sent.commits[i].Offset)
	}
	if p.sent.whole {
		p.renewedAt, p.unsure = at, false
	}
	p.latest.held = slices.Clone(p.latest.held[len(p.sent.held):])
	p.committed, p.committedAt, p.sent = offer{version: p.sent.version, commits: p.sent.commits}, at, nil
	p.waiters = slices.DeleteFunc(p.waiters, func(w commitWaiter) bool {
		if w.version <= p.committed.version {
			w.done(nil)
		}
		return w.version <= p.committed.version
	})
	p.wake()
}

func (p *pendingCommit) fail(err error) {
	p.failure = cmp.Or(p.failure, err)
	for _, w := range p.waiters {
		w.done(p.failure)
	}
	p.waiters = nil
}
