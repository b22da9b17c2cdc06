package engine

import (
	"slices"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
)

// arrive notes a checkpoint's first message, before its handler or call can get stuck.
func (t *task) arrive(r *record.Record) {
	c := t.filling
	if c.began != 0 {
		return
	}
	c.began, c.timestamp = t.config.Now().UnixMilli(), record.Millis(r.Timestamp)
	if t.meter.UnmarkedSince.Load() == 0 { // or an earlier task has been at it for longer
		t.reportOldest(c)
	}
}

func (t *task) reportOldest(c *checkpoint) {
	t.meter.UnmarkedTimestamp.Store(c.timestamp)
	t.meter.UnmarkedSince.Store(c.began)
}

// reportMarks follows the marking of a checkpoint.
func (t *task) reportMarks() {
	oldest := t.filling
	for _, c := range slices.Backward(t.open) {
		if c.began != 0 {
			oldest = c
		}
	}
	t.reportOldest(oldest)
	t.meter.BehindSince.Store(0)
	for i, offset := range t.marked {
		t.meter.Inputs[i].Marked.Store(offset)
	}
}

// report brings the meter's gauges up to date.
func (t *task) report() {
	if t.table != nil {
		t.table.Report(t.meter)
	}
	t.meter.Watermark.Store(t.times.watermark)
	if reason := t.waitingFor(); t.meter.WaitingFor.Load() != reason {
		t.meter.WaitingFor.Store(reason)
	}
}

func (t *task) waitingFor() string {
	c := t.filling
	if len(t.open) > 0 {
		c = t.open[0]
	}
	switch {
	case c.logging:
		return t.durability.waitingFor()
	case len(c.jobs) > 0:
		return stats.ForJobs
	case c.unacked.Load() > 0:
		return stats.ForOutputs
	case t.retryFiring != nil || slices.ContainsFunc(t.inputs, func(in *input) bool { return in.attempts > 0 || in.unavailable.Ongoing() }):
		return stats.ForRetry
	default:
		return stats.ForHandler
	}
}

// runTimed is run for what counts as a handler in the meter.
func (t *task) runTimed(handle func(*frame.Frame) error, f *frame.Frame) error {
	t.stopwatch.Start()
	err := run(handle, f)
	t.stopwatch.Stop(t.meter.Handler)
	return err
}
