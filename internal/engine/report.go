package engine

import (
	"slices"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
)

// arrive notes a checkpoint's first message, before its handler or call can get stuck.
func (l *ledger) arrive(r *record.Record) {
	c := l.filling
	if c.began != 0 {
		return
	}
	c.began, c.timestamp = l.config.Now().UnixMilli(), record.Millis(r.Timestamp)
	if l.config.meter().UnmarkedSince.Load() == 0 { // or an earlier task has been at it for longer
		l.reportOldest()
	}
}

// reportOldest tells the meter of the oldest message that is not marked.
func (l *ledger) reportOldest() {
	oldest, meter := l.filling, l.config.meter()
	if i := slices.IndexFunc(l.open, func(c *checkpoint) bool { return c.began != 0 }); i >= 0 {
		oldest = l.open[i]
	}
	meter.UnmarkedTimestamp.Store(oldest.timestamp)
	meter.UnmarkedSince.Store(oldest.began)
}

// reportMarks follows the marking of a checkpoint.
func (t *task) reportMarks() {
	t.ledger.reportOldest()
	for i, in := range t.inputs {
		in.meter.Marked.Store(t.ledger.marked.through[i])
		in.node.meter.BehindSince.Store(0)
	}
}

// report brings the meters' gauges up to date.
func (t *task) report() {
	for _, n := range t.nodes {
		if n.table != nil {
			n.table.Report(n.meter)
		}
		n.meter.Watermark.Store(n.clock.Watermark())
	}
	if meter, reason := t.config.meter(), t.waitingFor(); meter.WaitingFor.Load() != reason {
		meter.WaitingFor.Store(reason)
	}
}

func (t *task) waitingFor() string {
	c := t.ledger.filling
	if len(t.ledger.open) > 0 {
		c = t.ledger.open[0]
	}
	switch {
	case c.logging:
		return t.ledger.durability.waitingFor()
	case len(c.jobs) > 0:
		return stats.ForJobs
	case c.unacked.Load() > 0:
		return stats.ForOutputs
	case t.retry.firing != nil || slices.ContainsFunc(t.inputs, func(in *input) bool { return in.failures.ongoing() }):
		return stats.ForRetry
	default:
		return stats.ForHandler
	}
}
