package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
)

// firingPriority is how long firings may keep messages waiting.
const firingPriority = 100 * time.Millisecond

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
	if t.memory.mustWait() {
		return !t.memory.polling
	}
	t.retry.turnAt = now
	wasPending := t.ledger.pending()
	worked, err := t.work(now)
	if err == nil && !t.blocked() {
		var walked bool
		walked, err = p.walk(now)
		worked = worked || walked
	}
	t.releaseFrames()
	t.memory.hold(t.ledger.heldBytes())
	p.endOn(err)
	return worked || err != nil || t.blocked() || t.ledger.pending() != wasPending
}

// work handles a run of firings and a run of messages, unless a retry is awaited.
func (t *task) work(now time.Time) (worked bool, err error) {
	if t.retry.pause.lasts(now) {
		return false, nil
	}
	// Firings go first, or under a backlog timers could be set faster than they fire.
	worked, unfinished, err := t.fire()
	if err == nil && !t.blocked() && (!unfinished || now.Sub(t.turnAt) > firingPriority) {
		var handled bool
		handled, err = t.handleQueued(now)
		worked, t.turnAt = worked || handled, now
	}
	if later, ok := asLater(err); ok {
		t.config.Options.Logger.Debug("a message or firing will be tried again", "error", later.err, "in", later.delay)
		t.postpone(later.delay)
		return true, nil
	}
	return worked, err
}

// run is Ready for a running partition.
func (p *Partition) run(now time.Time) (wait time.Duration) {
	t, l := p.task, &p.task.ledger
	t.memory.set(p.memoryShare(), l.durability.limitBytes()/p.sharers, l)
	if l.commit.takeCall() && t.outboxes.haveGroupable() {
		t.sealing.wanted = true
	}
	for sealed := true; sealed; {
		err := p.advance()
		for i := 0; i < len(t.tables) && err == nil; i++ {
			err = t.tables[i].Spill(t.memory.checkpointBytes / 8)
		}
		if err != nil {
			t.failure.set(err)
			p.end(err)
			return 0
		}
		sealed, wait = t.sealIfDue(now)
	}
	if !p.Busy() && slices.Equal(p.handled(), l.marked.through) && t.caughtUp() {
		p.outage.Over()
	}
	t.memory.hold(l.heldBytes())
	wait = t.nextRetry(now, t.memory.poll(wait))
	p.work.ReadInputs, p.work.Audits, p.work.Calls = t.awaitsEnds(), t.startAudits(), t.startCalls()
	p.calls += len(p.work.Calls)
	untilBatch := t.gatherBatches(now, wait)

	switch untilRetry := t.retry.pause.left(now); {
	case untilRetry > 0:
		p.work.Retrying = true
		return min(wait, untilRetry)
	case t.blocked():
		return wait
	default:
		return t.nextFiring(untilBatch)
	}
}

func (t *task) startAudits() (spans []Span) {
	for i, table := range t.tables {
		if span := table.audit.next(); span != nil {
			spans = append(spans, Span{i, span.From, span.To})
		}
	}
	return spans
}

// advance moves the checkpoints on, and tells those who wait for them.
func (p *Partition) advance() error {
	t := p.task
	marked, err := t.ledger.advance()
	if marked {
		t.reportMarks()
		p.outage.Over()
	}
	if t.ids.startGeneration(t.through, t.ledger.committed) {
		t.hurry()
	}
	t.report()
	p.answerCommitRequests()
	return t.withSuspects(err)
}

// drain is Ready for a draining partition. It takes all that was handled to its mark,
// as far as that can be done, and then waits until whatever is marked is committed.
func (p *Partition) drain() (wait time.Duration) {
	t, l := p.task, &p.task.ledger
	if p.config.Context.Err() != nil {
		p.dropTask(nil)
		return 0
	}
	err := p.advance()
	for err == nil && l.pending() && t.seal() {
		err = p.advance()
	}
	t.memory.hold(l.heldBytes())
	status := l.commit.status()
	hopeless := status.failure
	if hopeless == nil && p.revoked && errors.Is(status.failedRound, record.ErrNotMember) {
		hopeless = status.failedRound
	}
	t.flushing = t.flushing && err == nil && hopeless == nil
	switch {
	case t.flushing:
	case err == nil && len(l.open) > 0 && (hopeless == nil || !status.holdsRecords):
		// Keep waiting for the open checkpoints. Even if no commit will come, what is logged spares the next owner its handling.
	case status.upToDate:
		p.finished = err == nil && slices.Equal(p.handled(), l.marked.through)
		p.dropTask(err)
	case hopeless != nil:
		p.noteCause(err)
		p.dropTask(restartIfTransient(fmt.Errorf("last commit of %s: %w", p.config.Name(), hopeless)))
	default:
		l.commit.hurry()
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
	if p.phase != Running {
		return false
	}
	bytes := p.task.ledger.fillingLoad().bytes
	for _, table := range p.task.tables {
		bytes += table.node.meter.CacheBytes.Load()
	}
	return bytes > p.memoryShare()/2
}

// Paused reports whether an input waits for other partitions, so that a [SendersSeen] is urgent.
func (p *Partition) Paused() bool {
	return p.phase == Running && slices.ContainsFunc(p.task.inputs, (*input).waitsForReading)
}

// Busy reports whether anything that has been handled is not yet marked.
func (p *Partition) Busy() bool {
	return p.phase == Running && (len(p.task.ledger.open) > 0 || p.task.ledger.pending())
}
