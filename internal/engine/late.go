package engine

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/goka/goka/internal/record"
)

const lateWarningInterval = 10 * time.Second

// lateMessages are those of one input that the log has yet to be told of.
type lateMessages struct {
	count      int64
	behind     int64         // the most by which one was behind the watermark
	idleSender record.Commit // that the watermark had left out when the first came
	throttle   *rate.Sometimes
}

// noteLate follows the handling of a late message.
func (t *task) noteLate(in *input) {
	in.meter.Late.Add(1)
	late := &in.late
	if late.count == 0 {
		late.idleSender = in.alignment.passed.LastIdle
	}
	if late.throttle == nil {
		late.throttle = &rate.Sometimes{Interval: lateWarningInterval}
	}
	late.count++
	if f := &t.frame; f.EventTime > 0 {
		late.behind = max(late.behind, f.Watermark-f.EventTime)
	}
}

// warnOfLate is called every few seconds, so that the last of a burst are reported too, and when the task ends.
func (t *task) warnOfLate(ending bool) {
	for _, in := range t.inputs {
		switch {
		case in.late.count == 0:
		case ending:
			t.logLate(in)
		default:
			in.late.throttle.Do(func() { t.logLate(in) })
		}
	}
}

// logLate leaves the partition to the logger, which names it in each line.
func (t *task) logLate(in *input) {
	late := in.late
	details := []any{"topic", in.Name, "count", late.count, "behindWatermark", time.Duration(late.behind) * time.Millisecond}
	if late.idleSender.Topic != "" {
		details = append(details, "idleTopic", late.idleSender.Topic, "idlePartition", late.idleSender.Partition)
	}
	t.config.Options.Logger.Warn("messages were late: they came out of order by more than the grace, or after a stall longer than the idle timeout", details...)
	in.late = lateMessages{throttle: late.throttle}
}
