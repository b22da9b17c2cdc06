package engine

import (
	"slices"

	"github.com/goka/goka/internal/eventtime"
)

// An input of an app may have to wait for another: a stream for the table that
// it is joined with, and any sender for what an earlier version has left in an inbox.

// raiseBarriers gives one to the stream of each join with a table.
func (t *task) raiseBarriers() {
	handled := func(inbox string) int64 {
		return t.through[slices.IndexFunc(t.inputs, func(in *input) bool { return in.Name == inbox })]
	}
	for _, in := range t.inputs {
		if in.Wiring.WaitsForTable {
			in.barrier = eventtime.NewBarrier(eventtime.Place{Topic: in.Name, Partition: in.node.Partition}, handled)
		}
	}
}

// waitsForTable reports whether an input's next event could miss a row. Offsets without an event, such as markers, never wait.
func (in *input) waitsForTable() bool {
	return in.barrier != nil && len(in.queue.batch.Records) > 0 && in.barrier.Holds(in.queue.batch.Records[0].Offset)
}

// isDraining reports whether an inbox still has messages from before its senders handed events on directly.
func (t *task) isDraining(in *input) bool { return in.drainTo > 0 && t.through[in.feed] < in.drainTo }

// waitsForInbox keeps a sender's events from overtaking those messages. So the last stage's inbox is drained first.
func (t *task) waitsForInbox(in *input) bool { return slices.ContainsFunc(in.behind, t.isDraining) }

// findInboxesAhead notes for each sender the inboxes that it must wait for.
func (t *task) findInboxesAhead() {
	for _, n := range slices.Backward(t.nodes) {
		for _, in := range n.inputs {
			for _, c := range in.links {
				for _, inbox := range append(slices.Clip(c.to.behind), c.to) {
					if t.isDraining(inbox) && !slices.Contains(in.behind, inbox) {
						in.behind = append(in.behind, inbox)
					}
				}
			}
		}
		if n.table != nil {
			n.timers.input.behind = n.inputs[0].behind
		}
	}
}
