package engine

import (
	"slices"
	"time"
)

const (
	// A partition that has caught up seals soon, so that readers of the changelog are fresh.
	sealSoon = 20 * time.Millisecond
	// SealLate is for one with a backlog, so that many updates of a key become one record.
	SealLate = time.Second
)

// sealing is what decides when the next seal is due, beside the memory.
type sealing struct {
	fillingSince, sealedAt time.Time

	wanted    bool // by a request for a commit, or by another task that has sealed
	hurried   bool // no more messages may be handled before it, and it is committed at once
	uncounted int  // messages since the last that CommitEvery asked to commit
}

func (s *sealing) hasCounted(every int) bool { return every > 0 && s.uncounted >= every }

func (s *sealing) isAwaited(every int) bool { return s.hurried || s.hasCounted(every) }

// hurry has all that is handled sealed and committed without delay.
func (t *task) hurry() {
	t.ledger.touch()
	t.sealing.hurried = true
}

// isUrgent reports whether a seal and its commit are awaited.
func (t *task) isUrgent() bool {
	return t.sealing.isAwaited(t.config.Options.CommitEvery) || slices.ContainsFunc(t.tables, (*table).WantsSeal)
}

// blocked reports whether the next message must wait: for a seal, a commit or a spill, or for open checkpoints to be marked.
func (t *task) blocked() bool {
	for _, table := range t.tables {
		if table.WantsSeal() || table.Crowded() {
			return true
		}
	}
	filling := t.ledger.fillingLoad()
	return t.memory.isFull(filling) || t.memory.isExhausted(filling.plus(t.ledger.openLoad)) || t.ids.full || t.sealing.isAwaited(t.config.Options.CommitEvery)
}

// sealIfDue returns how soon it wants to be asked again.
func (t *task) sealIfDue(now time.Time) (sealed bool, wait time.Duration) {
	l, s := &t.ledger, &t.sealing
	if t.config.Immediate {
		return l.pending() && t.seal(), forever
	}
	late := max(min(SealLate, t.config.Options.CommitInterval), sealSoon)
	if !l.pending() {
		s.fillingSince = now
		return false, late
	}
	filling := l.fillingLoad()
	soon, stretch := l.durability.sealDelays(filling.bytes)
	due := s.fillingSince.Add(late * time.Duration(stretch))
	if len(l.open) == 0 && t.caughtUp() {
		due = s.sealedAt.Add(soon)
	}
	if now.Before(due) && !t.memory.isFull(filling) && !t.isUrgent() && !s.wanted {
		return false, min(due.Sub(now), late)
	}
	leads := !s.wanted && t.outboxes.haveGroupable() && !t.caughtUp()
	if !t.seal() {
		return false, late
	}
	if leads {
		l.commit.callOthers()
	}
	s.fillingSince, s.sealedAt, s.wanted = now, now, false
	return true, late
}

// seal closes the checkpoint that is filling, unless too many are open.
func (t *task) seal() bool {
	if len(t.ledger.open) >= maxOpen {
		return false
	}
	if len(t.inputs) > 0 {
		t.ledger.filling.note(origin{input: t.inputs[0], offset: t.through[0]})
	}
	for _, o := range t.outboxes.all {
		o.flush()
	}
	at := t.position()
	t.ledger.seal(at, t.isUrgent() || t.config.Immediate)
	if t.sealing.hurried = false; t.sealing.hasCounted(t.config.Options.CommitEvery) {
		t.sealing.uncounted = 0
	}
	return true
}

// position returns how far the task has come now.
func (t *task) position() position {
	t.updateTimes()
	at := position{through: slices.Clone(t.through)}
	for _, in := range t.inputs {
		at.inputEpochs, at.inPacks = append(at.inputEpochs, in.table.Epoch), append(at.inPacks, in.inPack)
	}
	for _, n := range t.nodes {
		at.times, at.closed = append(at.times, n.clock.Progress()), append(at.closed, n.windows.closed)
	}
	return at
}
