package engine

import (
	"slices"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
)

// An arrival is when a message was first taken up, and its record's own time. The zero value is that of no message.
type arrival struct{ at, timestamp int64 }

func (l *ledger) arrivalOf(r *record.Record) arrival {
	return arrival{l.config.Now().UnixMilli(), record.Millis(r.Timestamp)}
}

func (a arrival) report(meter *stats.TaskMeter) {
	meter.UnmarkedTimestamp.Store(a.timestamp)
	meter.UnmarkedSince.Store(a.at)
}

// arrive notes a checkpoint's first message, before its handler or call can get stuck.
func (l *ledger) arrive(r *record.Record) {
	c := l.filling
	if c.oldest.at != 0 {
		return
	}
	c.oldest = l.arrivalOf(r)
	if l.config.meter().UnmarkedSince.Load() == 0 { // or an earlier task has been at it for longer
		l.reportOldest()
	}
}

// reportOldest tells the meter of the oldest message that is not marked.
func (l *ledger) reportOldest() { l.oldest().report(l.config.meter()) }

func (l *ledger) oldest() arrival {
	if i := slices.IndexFunc(l.open, func(c *checkpoint) bool { return c.oldest.at != 0 }); i >= 0 {
		return l.open[i].oldest
	}
	return l.filling.oldest
}

// oldest also knows the messages that wait for a retry while the other inputs go on. No checkpoint has those.
func (t *task) oldest() (oldest arrival, setAside bool) {
	oldest = t.ledger.oldest()
	for _, in := range t.inputs {
		if a := in.failures.setAside; a.at != 0 && (oldest.at == 0 || a.at < oldest.at) {
			oldest, setAside = a, true
		}
	}
	return oldest, setAside
}

// reportMarks follows the marking of a checkpoint.
func (t *task) reportMarks() {
	oldest, _ := t.oldest()
	oldest.report(t.config.meter())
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
	switch _, setAside := t.oldest(); {
	case setAside:
		return stats.ForRetry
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
