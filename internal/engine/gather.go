package engine

import (
	"context"

	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/record"
)

// A key's events come from all of an instance's tasks, so each task alone would give the receiver short runs. Their packs meet in a
// round, which is all or nothing and has no order among tasks. So that is where a key's events are brought together.

// gathered are a round's writes for each inbox partition, in the order of their sending for each task.
type gathered struct {
	writes [][]*heldWrite
	places map[eventtime.Place]int
}

func (g *gathered) add(w *heldWrite) {
	to := eventtime.Place{Topic: w.record.Topic, Partition: w.record.Partition}
	place, known := g.places[to]
	if !known {
		if g.places == nil {
			g.places = map[eventtime.Place]int{}
		}
		place = len(g.writes)
		g.places[to], g.writes = place, append(g.writes, nil)
	}
	g.writes[place] = append(g.writes[place], w)
}

// write leaves the held writes as they are, for the next round if this one fails. limitBytes is how much it may group at once.
func (g *gathered) write(ctx context.Context, w Writer, limitBytes int64) error {
	events := groups{byKey: map[string]int32{}}
	for _, writes := range g.writes {
		for i, held := range writes {
			isLarge := record.FindHeader(held.record.Headers, record.PackHeader) == nil && held.record.Size() > maxPackedBytes
			if !isLarge {
				record.EachEvent(&held.record, events.add)
			}
			if isLarge || events.bytes > limitBytes || i == len(writes)-1 {
				if err := writePacks(ctx, w, &events, held); err != nil {
					return err
				}
			}
			if isLarge {
				if err := held.write(ctx, w, &held.record); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// writePacks empties events. A refusal is blamed on one of the writes that they have come from.
func writePacks(ctx context.Context, w Writer, events *groups, blamed *heldWrite) (err error) {
	var p record.Pack
	closePack := func() {
		if out := p.Take(); err == nil {
			err = blamed.write(ctx, w, &out)
		}
	}
	events.take(blamed.record.Topic, blamed.record.Partition, func(event *record.Outgoing) {
		if !p.Empty() && !p.Fits(event, blamed.packBytes) {
			closePack()
		}
		p.Add(event)
	})
	if !p.Empty() {
		closePack()
	}
	return err
}

// callOthers has the other tasks seal now. Those that are too late for the round that follows this seal then meet in the next.
func (p *pendingCommit) callOthers() {
	p.committer.mu.Lock()
	defer p.committer.mu.Unlock()
	for _, other := range p.committer.pending {
		if other != p {
			other.called = true
			other.wake()
		}
	}
}

func (p *pendingCommit) takeCall() (called bool) {
	p.committer.mu.Lock()
	defer p.committer.mu.Unlock()
	called, p.called = p.called, false
	return called
}
