package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// Each node has an [eventtime.Clock], which holds the rules. This file tells the clocks what happens in the task.

// A timedRecord is an input's next message, once that has been decoded for its time.
type timedRecord struct {
	record *record.Record
	topology.Timed
}

// timeOf decodes a message only once, however often it is asked about. The result holds until the next call.
func (in *input) timeOf(r *record.Record) *topology.Timed {
	switch next := &in.next; {
	case in.Kind == topology.Inlet: // its messages have their time in their timestamps, but only the senders move the watermark
		next.Timed = topology.Timed{}
	case in.EventTime == nil && len(r.Value) > 0:
		next.record, next.Timed = nil, topology.Timed{At: record.Millis(r.Timestamp)}
	case next.record != r:
		*next = timedRecord{record: r}
		if visible := record.AsInput(r); visible != nil {
			if err := Guard(func() error { next.Timed = in.TimeOf(visible); return nil }); err != nil {
				next.Err = err
			}
		}
	}
	return &in.next.Timed
}

// order returns the time by which an input's next message is merged with the
// others. One whose time is of no use goes first, or it could block its input.
func (in *input) order(r *record.Record) int64 {
	if in.Kind != topology.Loop {
		if timed := in.timeOf(r); !in.node.clock.IsFuture(timed.At, r) {
			return timed.At
		}
	}
	return 0
}

// observe moves the watermark by a message, whether or not it is then handled.
func (t *task) observe(in *input, r *record.Record) *topology.Timed {
	timed, clock := in.timeOf(r), in.node.clock
	in.next.record = nil // the handler may change the message
	switch {
	case timed.At == 0:
	case clock.IsFuture(timed.At, r):
		t.sawFuture(in, r, timed)
	default:
		clock.Observe(in.index, timed.At)
	}
	return timed
}

// pace follows a message that has been handled, and is still in its frame.
func (t *task) pace(in *input) {
	n := in.node
	switch {
	case in.Kind == topology.Loop:
		n.hasLooped = n.hasLooped || n.frame.Changed || !t.repeatsOutputs() // a repeat is dropped before the handler, with no change
	case in.Wiring.Time.Paced && n.hasSentOn() && n.clock.Sent(in.index):
		t.hurry() // it has paused, and the others may be waiting for this partition's commit
	}
}

// hasSentOn reports whether the last handler has sent anything to the loop, or in an app anywhere.
func (n *node) hasSentOn() bool {
	for i := range n.frame.Emits {
		if n.Loop == "" || n.frame.Emits[i].Topic == n.Loop {
			return true
		}
	}
	return false
}

// room is what the handlers have stated. One that has had a message from the loop and stated none has plain timers.
func (n *node) room() record.Room {
	if n.hasLooped {
		return cmp.Or(n.frame.Room, record.DefaultRoom)
	}
	return n.frame.Room
}

func (t *task) sawFuture(in *input, r *record.Record, timed *topology.Timed) {
	in.meter.Future.Add(1)
	at, settings := record.Time(timed.At).UTC(), in.node.Time
	if settings.RejectFuture {
		timed.Err = fmt.Errorf("%w: %s is more than %s after the wall clock or the record's timestamp (FutureBound)", graph.ErrFuture, at, settings.FutureBound)
	} else if !in.warned && settings.Ordered {
		in.warned = true
		t.config.Options.Logger.Warn("messages that are dated too far ahead do not move the watermark",
			"topic", in.Name, "offset", r.Offset, "eventTime", at, "bound", settings.FutureBound)
	}
}

// holdsTime reports whether a node may yet get messages of any age: from an input
// that only another version reads, from a backlog, or from an inbox that is being drained.
func (t *task) holdsTime(n *node) bool {
	return t.config.TimeHeld != nil && t.config.TimeHeld() || t.hasBacklog() || slices.ContainsFunc(n.inputs, t.isDraining)
}

// sawEnds judges which inputs are idle, and notices what others have written to the changelogs.
func (t *task) sawEnds(s EndsSeen) {
	if s.At.Before(t.ends.At) {
		return
	}
	for i, table := range t.tables {
		t.ledger.checkChangelog(table, s.Changelogs[i], s.At)
	}
	previous := t.ends
	unbroken := !previous.At.IsZero() && s.Since.Equal(previous.Since)
	t.ends = s
	t.sawInputs(s.At, s.Inputs)
	for _, n := range t.nodes {
		n.warnOfLate(t.config.Options.Logger, false)
		n.clock.SawEnds(s.At, func(input int) bool {
			feed := n.inputs[input].feed
			return !unbroken || feed >= 0 && t.through[feed] < previous.Inputs[feed] || t.hasBacklog()
		})
		t.updateTime(n)
	}
}

func (t *task) sawSenders(r *eventtime.Reading) {
	for i, n := range t.nodes {
		n.clock.SawSenders(r, t.ledger.marked.times[i])
	}
	for _, in := range t.inputs {
		if in.barrier != nil {
			in.barrier.See(r)
		}
	}
	t.updateTimes()
}

func (t *task) updateTimes() {
	t.passOnBacklogTimes()
	for _, n := range t.nodes {
		t.updateTime(n)
	}
}

// updateTime has a checkpoint sealed if a node's next commit has news for other partitions. It follows that of the nodes that hand it events.
func (t *task) updateTime(n *node) {
	n.clock.Follow(func(input int) (handled int64) {
		if feed := n.inputs[input].feed; feed >= 0 {
			return t.through[feed]
		}
		return 0
	})
	earliestTimer := int64(record.Never)
	if table := n.table; table != nil {
		// The fences are forgotten once they are passed, so their watermark must be taken over now.
		former := table.FormerWatermark(table.cursors(t.through))
		n.clock.Raise(former)
		if n.OnTimer != nil {
			n.clock.SetRoom(n.room())
			n.windows.update(table.FencesPassed(table.cursors(t.through)), former)
			earliestTimer = min(table.Earliest(record.EventClock), table.earliestEventTimer) // the index has only those that are stored
			t.ledger.unstored(table, func(c *tableChanges) { earliestTimer = min(earliestTimer, c.earliestEventTimer) })
		}
	}
	if news, urgent := n.clock.Update(earliestTimer); urgent {
		t.hurry()
	} else if news {
		t.ledger.touch()
	}
}

func (n *node) watermarkOf(key []byte) int64 {
	if n.table == nil {
		return n.clock.Watermark()
	}
	return max(n.clock.Watermark(), n.table.KeyWatermark(key))
}
