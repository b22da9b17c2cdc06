package engine

import (
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/record"
)

// An input of an app may have to wait for another: a stream for the table that
// it is joined with, and any sender for what an earlier version has left in an inbox.

const upstreamPatience = 10 * time.Second

// An upstream finds out when the table of a join with a stream has been sent all that follows from what
// its sources held when the task began. The stream waits for that, or its backlog would meet an empty table.
type upstream struct {
	table  *input
	began  time.Time
	topics []string // that have yet to catch up
	ends   []int64  // of the first of them
	end    int64    // of the table's inbox once they all have

	log      *slog.Logger
	warnings rate.Sometimes
}

// newUpstream returns nil unless a node joins a stream with a table.
func newUpstream(n *node, now time.Time, log *slog.Logger) *upstream {
	i := slices.IndexFunc(n.inputs, func(in *input) bool { return in.Takes.First })
	if i < 0 {
		return nil
	}
	table := n.inputs[i]
	topics := slices.DeleteFunc(slices.Clone(table.Wiring.Upstream), func(topic string) bool { return topic == table.Name })
	return &upstream{table: table, began: now, topics: topics, end: record.Never, log: log, warnings: rate.Sometimes{Interval: upstreamPatience}}
}

// see takes each topic's ends only when those before it have caught up, so all that they have sent it lies below those.
func (u *upstream) see(r *eventtime.Reading, partition int32) {
	if u.end != record.Never || r.Began.Before(u.began) {
		return
	}
	for ; len(u.topics) > 0; u.topics, u.ends = u.topics[1:], nil {
		if u.ends == nil {
			u.ends = r.Ends(u.topics[0])
		}
		if !r.HasCommitted(u.topics[0], u.ends) {
			if r.Began.Sub(u.began) > upstreamPatience {
				u.warnings.Do(func() {
					u.log.Info("the join waits until its table has caught up", "stage", u.table.node.Stage, "behind", u.topics[0])
				})
			}
			return
		}
	}
	if u.end = 0; u.table.feed >= 0 {
		u.end = r.Ends(u.table.Name)[partition]
	}
}

// waitsForTable also lets the rows that have been fetched go first.
func (t *task) waitsForTable(in *input) bool {
	u := in.node.waiting
	if u == nil || in == u.table {
		return false
	}
	return u.end == record.Never || u.table.feed >= 0 && (t.through[u.table.feed] < u.end || len(u.table.queue.batch.Records) > 0)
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
