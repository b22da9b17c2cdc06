package engine

import (
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/goka/goka/internal/eventtime"
)

const lateWarningInterval = 10 * time.Second

// lateMessages are those of one input that the log has yet to be told of.
type lateMessages struct {
	count      int64
	behind     int64           // the most by which one was behind the watermark
	idleSender eventtime.Place // that the watermark had left out when the first came
	throttle   *rate.Sometimes
}

// noteLate follows the handling of a late message.
func (in *input) noteLate(behind int64) {
	in.meter.Late.Add(1)
	late := &in.late
	if late.count == 0 {
		late.idleSender = in.node.clock.IdleSender(in.index)
	}
	if late.throttle == nil {
		late.throttle = &rate.Sometimes{Interval: lateWarningInterval}
	}
	late.count, late.behind = late.count+1, max(late.behind, behind)
}

// warnOfLate is called every few seconds, so that the last of a burst are reported too, and when the task ends.
func (n *node) warnOfLate(log *slog.Logger, ending bool) {
	for _, in := range n.inputs {
		switch {
		case in.late.count == 0:
		case ending:
			in.logLate(log)
		default:
			in.late.throttle.Do(func() { in.logLate(log) })
		}
	}
}

// logLate leaves the partition to the logger, which names it in each line.
func (in *input) logLate(log *slog.Logger) {
	late := in.late
	details := []any{"topic", in.Name, "count", late.count, "behindWatermark", time.Duration(late.behind) * time.Millisecond}
	if late.idleSender.Topic != "" {
		details = append(details, "idleTopic", late.idleSender.Topic, "idlePartition", late.idleSender.Partition)
	}
	log.Warn("messages were late: they came out of order by more than the grace, or after a stall longer than the idle timeout", details...)
	in.late = lateMessages{throttle: late.throttle}
}
