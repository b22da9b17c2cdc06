package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/task"
	"github.com/goka/goka/internal/wait"
)

// A drained partition seals soon, so that readers of the changelog are fresh.
// One with a backlog seals late, so that many updates of a key become one record.
const (
	sealSoon = 20 * time.Millisecond
	sealLate = time.Second
	// A checkpoint with many keys costs more, and a key takes longer to come again.
	// So it fills for another period for each stretchBytes that it holds.
	stretchBytes = 128 << 10
	maxStretch   = 10

	commitPoll = 2 * time.Millisecond // while a task waits for its commit

	sealSoonInTransactions = 50 * time.Millisecond // each costs the brokers several writes
)

// An attempt is the life of one task.
type attempt struct {
	*worker
	ctx    context.Context // shadows the worker's, and ends with the attempt
	cancel context.CancelFunc

	task    *task.Task
	account *account
	wake    wait.Signal // interrupts a batch: acknowledgements, time, requests
	data    wait.Signal

	inlets    []*inlet
	turn      int       // the input that goes next among equals
	retryAt   time.Time // until when nothing is handled
	handledAt time.Time // when messages last had their turn
	retrying  *inlet    // the one whose message has failed
	calling   sync.WaitGroup

	sweep   task.Walk
	sweepAt time.Time

	seen      *sighting // the latest that the task was told of
	sightedAt time.Time // older ones are of no use

	fillingSince, sealedAt time.Time
	sealWanted             bool
	finished               atomic.Bool // all that it handled is marked, and it handles no more

	requestsMu sync.Mutex
	requests   []*flushRequest
	visits     []*visit
}

func newAttempt(w *worker) *attempt {
	a := &attempt{worker: w, wake: wait.NewSignal(), data: wait.NewSignal()}
	a.ctx, a.cancel = context.WithCancel(w.ctx)
	return a
}

func (a *attempt) run() error {
	defer a.calling.Wait() // the next attempt must not call for a key beside this one
	defer a.cancel()
	defer a.closeInlets()
	a.announce(stats.Restoring)
	if err := a.start(); err != nil {
		if a.stopped.Err() != nil {
			return nil // nothing was handled
		}
		return err
	}
	a.log.Debug("handling messages", "offsets", a.task.Through())
	a.running.Store(a)
	a.announce(stats.Running)
	defer a.running.Store(nil)
	defer context.AfterFunc(a.stopped, a.wake.Notify)()

	cause := a.process()
	if cause != nil {
		a.abandoned.Store(new(a.handled()))
	}
	if _, passing := errors.AsType[*task.Restart](cause); cause != nil && !passing && a.ctx.Err() == nil {
		a.fail(cause) // now, since that starts the clock on our own drain
	}
	a.closeInlets()
	err := a.drain()
	if n := a.task.Skipped(); n > 0 {
		a.log.Info("skipped redelivered messages that the table already included", "count", n)
	}
	if cause != nil {
		return cause
	}
	return err
}

// process handles messages until the worker is stopped or something fails.
func (a *attempt) process() error {
	alarm := time.AfterFunc(sealLate, a.wake.Notify)
	defer alarm.Stop()
	for {
		a.wake.Clear()
		if a.stopped.Err() != nil {
			return nil
		}
		share := a.cacheShare.Load()
		if a.task.SetLimit(share); a.meter.CacheBytes.Load()+a.task.FillingBytes() > share/2 {
			a.ballast.Store(nil)
		}
		if sizer := a.committer.sizer; sizer != nil {
			partitions := a.cfg.Memory.Cache() / share
			a.task.LimitCheckpoints(sizer.limitBytes.Load() / partitions)
		}
		if seen := a.sighted.Load(); seen != nil && !seen.At.Before(a.sightedAt) && seen != a.seen {
			a.saw(seen)
		}
		a.followSenders()
		if err := a.advance(); err != nil {
			return err
		}
		now := time.Now()
		next := a.sealIfDue(now)
		switch {
		case a.task.AwaitsCommit():
			next = min(next, commitPoll)
		case a.retryAt.After(now):
			next = min(next, a.retryAt.Sub(now))
		case !a.task.Due():
			next = a.task.NextFiring(next)
		}
		alarm.Reset(next)
		if a.task.Due() {
			<-a.wake // for room
			continue
		}
		pending := a.task.Pending() // offsets without messages change that too
		worked, err := a.work(now)
		if err == nil && !a.task.Due() {
			var walked bool
			walked, err = a.walk(now)
			worked = worked || walked
		}
		if err != nil {
			return err
		}
		if !worked && a.task.Pending() == pending {
			select {
			case <-a.wake:
			case <-a.data:
			}
		}
	}
}

func (a *attempt) saw(seen *sighting) {
	a.seen, a.sightedAt = seen, seen.At
	a.task.SawInputEnds(seen.Sighting)
	if a.plan.Table != nil {
		a.task.SawLogEnd(seen.logEnd, seen.At)
	}
}

// sealIfDue returns how soon it wants to be asked again.
func (a *attempt) sealIfDue(now time.Time) time.Duration {
	late := max(min(sealLate, a.cfg.CommitInterval), sealSoon)
	if !a.task.Pending() {
		a.fillingSince = now
		if a.task.Open() == 0 && slices.Equal(a.handled(), a.task.Marked()) && a.drained() {
			a.outage.Over()
		}
		return late
	}
	due := a.fillingSince.Add(late)
	if a.cfg.Stretch && !a.cfg.ExactlyOnce { // there the outputs would wait too
		due = a.fillingSince.Add(late * time.Duration(min(1+a.task.FillingBytes()/stretchBytes, maxStretch)))
	}
	if a.task.Open() == 0 && a.drained() {
		due = a.sealedAt.Add(sealSoon)
		if a.cfg.ExactlyOnce {
			due = a.sealedAt.Add(sealSoonInTransactions)
		}
	}
	if now.Before(due) && !a.task.Full() && !a.sealWanted {
		return min(due.Sub(now), late)
	}
	if a.task.Seal() {
		a.fillingSince, a.sealedAt, a.sealWanted = now, now, false
		a.wake.Notify() // it may have nothing to wait for
	}
	return late
}

func (a *attempt) advance() error {
	progress, err := a.task.Advance()
	if progress.Marked {
		a.outage.Over()
		// A transaction may have committed an open checkpoint already.
		if !a.cfg.ExactlyOnce || a.task.Open() == 0 {
			a.account.mark(a.task.Commits(), progress.Urgent)
		}
	}
	a.task.Report()
	a.answerFlushes()
	return err
}

// drain finishes what has been handled, and commits whatever is marked in the end.
func (a *attempt) drain() error {
	tick := time.NewTicker(sealLate) // for the deadlines of deferred jobs
	defer tick.Stop()
	// The group waits for a revoke, so it will not take us back before that ends.
	hopeless := func(err error) bool { return a.revoked.Load() && errors.Is(err, record.ErrNotMember) }
	var err error
	for a.ctx.Err() == nil {
		sealed := a.task.Seal()
		if err = a.advance(); err != nil || sealed && a.task.Open() == 0 {
			a.finished.Store(err == nil && slices.Equal(a.handled(), a.task.Marked()))
			break
		}
		if !sealed && a.task.Seal() {
			continue
		}
		if a.cfg.ExactlyOnce && a.account.sync(a.ctx, hopeless) != nil {
			break // the marks would wait for that transaction in vain
		}
		select {
		case <-a.wake:
		case <-tick.C:
		case <-a.ctx.Done():
		}
	}
	if commitErr := a.account.sync(a.ctx, hopeless); err == nil && commitErr != nil {
		err = restartIfTransient(fmt.Errorf("last commit of topic %s partition %d: %w", a.partition.Topic, a.partition.Number, commitErr))
	}
	return err
}
