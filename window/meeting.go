package window

import (
	"fmt"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
)

// A role is a join as one side sees it, whose records are of type T and their partners of type P.
type role[T, P any] struct {
	reach, otherReach   *reach
	onMatch             func(goka.Event, T, P) error
	onUnmatched, onLate func(goka.Event, T) error
}

// A meeting is the handling of one side's message, or of a run of them.
type meeting[L, R, T, P any] struct {
	*Joiner[L, R]
	role[T, P]
	ctx       *goka.Context[JoinState[L, R]]
	buffers   *buffers[L, R]
	own       *side[JoinState[L, R], T]
	other     *side[JoinState[L, R], P]
	horizonMs int64
	inChunks  bool

	soonestMs int64 // the earliest last partner of a record that has been kept
}

func (m *meeting[L, R, T, P]) handle(arrived T) error {
	ms, err := eventMs(m.ctx)
	if err != nil {
		return err
	}
	host := frame.WindowHostOf(m.ctx)
	host.StateRoom(frame.RoomOf(m.Joiner))
	m.horizonMs, m.soonestMs = limitsOf(m.ctx, m.rule).horizonMs, maxStoredMs
	m.inChunks = m.keepsChunks(m.ctx)
	run, firstMs, _ := frame.RunOf[T](host)
	if firstMs == 0 {
		return errNoEventTime
	}
	if err = m.arrive(arrived, ms, run == nil); err == nil && run != nil {
		err = m.arriveAll(run)
	}
	return err
}

// arriveAll takes a copy, which the loop moves to the heap.
func (m meeting[L, R, T, P]) arriveAll(run frame.Run[T]) error {
	for ms, arrived := range run {
		if err := m.arrive(arrived, ms, false); err != nil {
			return err
		}
	}
	return m.store()
}

// arrive matches a record with those that are stored, and keeps it while a partner could come.
func (m *meeting[L, R, T, P]) arrive(arrived T, ms int64, storeAtOnce bool) error {
	firstMs, lastMs := m.reach.of(ms)
	late := m.reach.mayHaveMissed(ms, lastMs, m.horizonMs)
	keptMs := firstMs
	if m.inChunks && firstMs < m.horizonMs { // some may have outlasted their time
		keptMs = min(max(firstMs, m.otherReach.keptFrom(m.horizonMs)), lastMs+1)
	}
	partners, err := m.other.match(keptMs, lastMs, m.partnersWanted())
	switch matched := len(partners) > 0; {
	case err != nil:
		return err
	case matched || lastMs >= m.horizonMs: // partners among the parts learn of the match when the record is dropped
		if !matched && late && m.other.droppedFrom(firstMs) {
			m.own.addLone(ms)
		}
		m.soonestMs = min(m.soonestMs, lastMs)
		if err = m.keep(buffered[T]{ms: ms, matched: matched, record: arrived}); err == nil && storeAtOnce {
			err = m.store()
		}
	case m.spec.ReportAllUnmatched && m.onUnmatched != nil:
		err = m.onUnmatched(m.ctx, arrived)
	}
	for i := 0; i < len(partners) && err == nil && m.spec.OnMatch != nil; i++ {
		err = m.onMatch(m.ctx, arrived, partners[i].record)
	}
	if err == nil && late {
		return reportLate(m.ctx, m.onLate, arrived)
	}
	return err
}

func (m *meeting[L, R, T, P]) keep(entry buffered[T]) error {
	if !m.inChunks && !m.buffers.valueHasRoom() {
		return m.own.addPart(buffer[T]{entry})
	}
	m.own.inValue.insert(entry)
	if m.inChunks && len(*m.own.inValue) > maxChunkRecords {
		return m.own.moveToChunks(m.reach.maxChunkSpanMs(entry.ms))
	}
	return nil
}

func (m *meeting[L, R, T, P]) store() error {
	b, ctx := m.buffers, m.ctx
	if m.soonestMs == maxStoredMs {
		return nil
	}
	if m.inChunks && m.horizonMs > 0 && b.size() > int64(m.spec.MaxBuffered) {
		if _, _, err := m.takeBefore(b, m.horizonMs); err != nil {
			return err
		}
	}
	if size := b.size(); size > int64(m.spec.MaxBuffered) {
		return fmt.Errorf("window: key %.100q would have %d records in its join buffer, but MaxBuffered is %d", ctx.Key(), size, m.spec.MaxBuffered)
	}
	if own := *m.own.inValue; m.inChunks && len(own) > 0 && len(frame.WindowHostOf(ctx).Value()) > maxChunkBytes {
		if err := m.own.moveToChunks(m.reach.maxChunkSpanMs(own[0].ms)); err != nil {
			return err
		}
	}
	ctx.SetValue(*b.state)
	if b.hasParts() { // their earliest would take a search
		wakeBy(ctx, m.soonestMs+m.lagMs(ctx)+1)
	} else {
		wakeAt(ctx, m.dropHorizonMs(b)+m.lagMs(ctx))
	}
	return nil
}
