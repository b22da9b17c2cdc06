package processor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/task"
)

// An account holds what one task wants committed. It is dropped when its context ends.
type account struct {
	committer *committer
	ctx       context.Context
	meter     *stats.Meter

	// Guarded by the committer's mutex.
	latest      statement
	marksSent   uint64
	committedAt time.Time
	failure     error // why nothing more of it may be committed
}

// A statement is offsets, and the parcels that may be committed only with them.
type statement struct {
	marks   uint64 // counts the account's changes
	commits []record.Commit
	parcels []*task.Parcel
}

func bytesOf(parcels []*task.Parcel) (bytes int64) {
	for _, p := range parcels {
		bytes += p.Bytes
	}
	return bytes
}

func (c *committer) open(ctx context.Context, meter *stats.Meter, commits []record.Commit) *account {
	a := &account{committer: c, ctx: ctx, meter: meter, latest: statement{marks: 1, commits: commits}}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.accounts[a] = true
	return a
}

// mark replaces the offsets, which must be no lower than any given before.
func (a *account) mark(commits []record.Commit, urgent bool, parcels ...*task.Parcel) {
	c := a.committer
	c.mu.Lock()
	defer c.mu.Unlock()
	a.latest = statement{a.latest.marks + 1, commits, append(a.latest.parcels, parcels...)}
	if urgent {
		c.hurry.Notify()
	}
}

func (a *account) submit(p *task.Parcel) { a.mark(p.Commits, true, p) }

// conclude takes a round's result, and reports whether one of its own records
// was to blame. After a failure that is certain, the parcels stay for the next round.
func (a *account) conclude(sent statement, err error, at time.Time) (refused bool) {
	if err == nil {
		for _, p := range sent.parcels {
			p.Committed()
		}
		a.latest.parcels = slices.Clone(a.latest.parcels[len(sent.parcels):])
		for i, c := range sent.commits {
			a.meter.Inputs[i].Committed.Store(c.Offset)
		}
		a.marksSent, a.committedAt = sent.marks, at
		return false
	}
	for _, p := range sent.parcels {
		a.failure = cmp.Or(a.failure, p.Refusal())
	}
	refused = a.failure != nil
	if !refused && len(sent.parcels) > 0 && errors.Is(err, record.ErrInDoubt) {
		a.failure = &task.Restart{Err: err}
	}
	if a.failure != nil {
		sent.parcels[0].GiveUp(a.failure)
	}
	return refused
}

// restartIfOver has a task make its checkpoints anew if no transaction would hold them.
func (a *account) restartIfOver(limitBytes int64, cause error) {
	if a.failure == nil && bytesOf(a.latest.parcels) > limitBytes {
		a.failure = &task.Restart{Err: cause}
		a.latest.parcels[0].GiveUp(a.failure)
	}
}

// sync waits until the present marks are committed. It outlasts failed rounds,
// except those whose error hopeless, if given, says that it is no use.
func (a *account) sync(ctx context.Context, hopeless func(error) bool) error {
	c := a.committer
	c.mu.Lock()
	wanted := a.latest.marks
	c.mu.Unlock()
	for r := new(round); ; {
		c.mu.Lock()
		committed, failure, next := a.marksSent >= wanted, cmp.Or(a.failure, c.failure), c.next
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
		c.hurry.Notify()
		select {
		case <-next.over:
			r = next
		case <-ctx.Done():
		case <-a.ctx.Done():
		}
	}
}
