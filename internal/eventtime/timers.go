package eventtime

import "time"

// Timers are those of a stage on a table's way to a join, in which rows wait for the watermark or expire by it.
//
// Under a backlog that watermark is far behind the rows that the stage has been sent. Events that went on then would miss
// the rows that wait, and meet those that are overdue. So a wave waits until the timers have caught up with the stage's sources.
type Timers struct {
	Table      string
	Partitions int32
	Sources    []string
	// Slack is how far they may be behind. A live watermark trails by up to the idle timeout, and live events must not wait for that.
	Slack time.Duration
}

// haveFired takes the sources' time only once for each wave, so that it ends however busy they are.
func (all *waves) haveFired(o *wave, r *Reading) bool {
	for i, timers := range all.Timers[o.hop] {
		if i == len(o.reached) {
			o.reached = append(o.reached, r.highestWatermark(timers.Sources))
		}
		if !timers.haveFiredUpTo(o.reached[i], r) {
			o.behind = timers.Table
			return false
		}
	}
	return true
}

func (t Timers) haveFiredUpTo(at int64, r *Reading) bool {
	for partition := range t.Partitions {
		c := r.commitAt(r.group, Place{t.Table, partition})
		if c.NextTimer <= at && c.Watermark-c.TimerLag < at-t.Slack.Milliseconds() {
			return false
		}
	}
	return true
}

func (r *Reading) highestWatermark(topics []string) (highest int64) {
	for _, topic := range topics {
		for c := range r.each(r.group, topic) {
			highest = max(highest, c.Watermark)
		}
	}
	return highest
}
