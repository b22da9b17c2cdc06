package eventtime

import (
	"testing"
	"time"
)

func TestAWaveWaitsForTheTimersThatAreOverdue(t *testing.T) {
	const sourceTime, slack = 100_000, 1000
	timers := Timers{Table: "table", Partitions: 1, Sources: []string{"source"}, Slack: slack * time.Millisecond}
	for name, c := range map[string]struct {
		table    meta
		released int64
	}{
		"its commit says nothing":     {meta{}, 0},
		"a timer is due":              {meta{NextTimer: sourceTime}, 0},
		"none is due":                 {meta{NextTimer: sourceTime + 1}, 3},
		"the watermark trails":        {meta{NextTimer: 1, Watermark: sourceTime - slack}, 3},
		"the watermark is far behind": {meta{NextTimer: 1, Watermark: sourceTime - slack - 1}, 0},
		"the timers are far behind":   {meta{NextTimer: 1, Watermark: sourceTime, TimerLag: slack + 1}, 0},
	} {
		watch := Watch{Topic: "events", Upstream: &Upstream{Hops: [][]string{{"source"}}, Timers: map[int][]Timers{0: {timers}}}}
		j := &join{world: newWorld(t, watch), barrier: NewBarrier(Place{Topic: "events"}, nil)}
		j.paused = true
		j.at("events", 0, 3)
		j.commit(own, "source", meta{Watermark: sourceTime})
		j.commit(own, "table", c.table)
		equal(t, name, j.released(), c.released)

		j.commit(own, "source", meta{Watermark: 2 * sourceTime})
		j.commit(own, "table", meta{NextTimer: 1, Watermark: sourceTime})
		equal(t, name+", and then the sources have moved on", j.released(), 3)
	}
}
