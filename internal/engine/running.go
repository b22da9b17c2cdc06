package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
)

const (
	// A partition that has caught up seals soon, so that readers of the changelog are fresh.
	sealSoon = 20 * time.Millisecond
	// SealLate is for one with a backlog, so that many updates of a key become one record.
	SealLate = time.Second

	// firingPriority is how long firings may keep messages waiting.
	firingPriority = 100 * time.Millisecond
)

// Handle runs handlers for a while: of timers, of messages, and of a visit. It reports
// whether anything has changed, in which case Ready must be called without waiting.
func (p *Partition) Handle(now time.Time) (changed bool) {
	t := p.task
	if p.phase == Draining {
		return p.flush(now)
	}
	if p.phase != Running || t.blocked() {
		return false
	}
	if t.waitsForMemory() {
		return !t.polling
	}
	t.turnAt = now
	wasPending := t.pending()
	worked, err := t.work(now)
	if err == nil && !t.blocked() {
		var walked bool
		walked, err = p.walk(now)
		worked = worked || walked
	}
	t.frame.Release()
	t.noteOverdraft(0)
	p.endOn(err)
	return worked || err != nil || t.blocked() || t.pending() != wasPending
}

// work handles a run of firings and a run of messages, unless a retry is awaited.
func (t *task) work(now time.Time) (worked bool, err error) {
	if now.Before(t.retryAt) {
		return false, nil
	}
	// Firings go first, or under a backlog timers could be set faster than they fire.
	worked, unfinished, err := t.fire()
	if err == nil && !t.blocked() && (!unfinished || now.Sub(t.handledAt) > firingPriority) {
		var handled bool
		handled, err = t.handleQueued(now)
		worked, t.handledAt = worked || handled, now
	}
	if later, ok := asLater(err); ok {
		t.config.Options.Logger.Debug("a message or firing will be tried again", "error", later.err, "in", later.delay)
		t.retryDelay = later.delay
		return true, nil
	}
	return worked, err
}

// run is Ready for a running partition.
func (p *Partition) run(now time.Time) (wait time.Duration) {
	t := p.task
	t.setLimits(p.memoryShare(), p.config.Committer.durability.limitBytes()/p.sharers)
	for sealed := true; sealed; {
		err := p.advance()
		if err == nil && t.table != nil {
			err = t.table.Spill(t.checkpointLimitBytes / 8)
		}
		if err != nil {
			t.fail(err)
			p.end(err)
			return 0
		}
		sealed, wait = t.sealIfDue(now)
	}
	if !t.pending() && len(t.open) == 0 && slices.Equal(p.handled(), t.marked) && t.caughtUp() {
		p.outage.Over()
	}
	t.noteOverdraft(0)
	wait = t.pollForMemory(wait)
	p.work.ReadInputs = t.awaitsEnds()
	p.work.Audit, p.work.Calls = t.audit.next(), t.startCalls()
	p.calls += len(p.work.Calls)
	untilBatch := t.gatherBatches(now, wait)

	if t.retryDelay > 0 { // it counts from here, since the handler may have taken long to fail
		t.retryAt, t.retryDelay = now.Add(t.retryDelay), 0
	}
	switch {
	case now.Before(t.retryAt):
		p.work.Retrying = true
		return min(wait, t.retryAt.Sub(now))
	case t.blocked():
		return wait
	default:
		return t.nextFiring(untilBatch)
	}
}

// sealIfDue returns how soon it wants to be asked again.
func (t *task) sealIfDue(now time.Time) (sealed bool, wait time.Duration) {
	if t.config.Immediate {
		return t.pending() && t.seal(), forever
	}
	late := max(min(SealLate, t.config.Options.CommitInterval), sealSoon)
	if !t.pending() {
		t.fillingSince = now
		return false, late
	}
	soon, stretch := t.durability.sealDelays(t.fillingBytes())
	due := t.fillingSince.Add(late * time.Duration(stretch))
	if len(t.open) == 0 && t.caughtUp() {
		due = t.sealedAt.Add(soon)
	}
	if now.Before(due) && !t.full() && !t.sealWanted {
		return false, min(due.Sub(now), late)
	}
	if !t.seal() {
		return false, late
	}
	t.fillingSince, t.sealedAt, t.sealWanted = now, now, false
	return true, late
}

// advance moves the checkpoints on, and tells those who wait for them.
func (p *Partition) advance() error {
	marked, err := p.task.advance()
	if marked {
		p.outage.Over()
	}
	p.task.report()
	p.answerCommitRequests()
	return err
}

// drain is Ready for a draining partition. It takes all that was handled to its mark,
// as far as that can be done, and then waits until whatever is marked is committed.
func (p *Partition) drain() (wait time.Duration) {
	t := p.task
	if p.config.Context.Err() != nil {
		p.dropTask(nil)
		return 0
	}
	err := p.advance()
	for err == nil && t.pending() && t.seal() {
		err = p.advance()
	}
	t.noteOverdraft(0)
	status := t.commit.status()
	hopeless := status.failure
	if hopeless == nil && p.revoked && errors.Is(status.failedRound, record.ErrNotMember) {
		hopeless = status.failedRound
	}
	t.flushing = t.flushing && err == nil && hopeless == nil
	switch {
	case t.flushing:
	case err == nil && len(t.open) > 0 && (hopeless == nil || !status.holdsRecords):
		// Keep waiting for the open checkpoints. Even if no commit will come, what is logged spares the next owner its handling.
	case status.upToDate:
		p.finished = err == nil && slices.Equal(p.handled(), t.marked)
		p.dropTask(err)
	case hopeless != nil:
		p.noteCause(err)
		p.dropTask(restartIfTransient(fmt.Errorf("last commit of %s: %w", p.config.Name(), hopeless)))
	default:
		t.commit.hurry()
	}
	if p.config.Immediate {
		return forever
	}
	return SealLate // for the deadlines of deferred jobs
}

// handled returns how far this task or an earlier one has handled each input.
func (p *Partition) handled() []int64 {
	through := slices.Clone(p.task.through)
	for i, offset := range p.abandoned {
		through[i] = max(through[i], offset)
	}
	return through
}

func (p *Partition) memoryShare() int64 { return p.config.Options.Memory.Cache() / p.sharers }

// NeedsItsMemory reports whether the cache and the changes take half of the partition's share.
func (p *Partition) NeedsItsMemory() bool {
	return p.phase == Running && p.config.Meter.CacheBytes.Load()+p.task.fillingBytes() > p.memoryShare()/2
}

// Paused reports whether an input waits for other partitions' event time, so that a [SendersSeen] is urgent.
func (p *Partition) Paused() bool {
	return p.phase == Running && slices.ContainsFunc(p.task.inputs, p.task.paused)
}

// Busy reports whether anything that has been handled is not yet marked.
func (p *Partition) Busy() bool {
	return p.phase == Running && (len(p.task.open) > 0 || p.task.pending())
}
