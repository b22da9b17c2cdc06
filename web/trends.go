package web

import "time"

// minRateSpan keeps rates steady however many clients poll.
const minRateSpan = time.Second

// trends are what only shows over time. They remember the counts of two earlier
// reports, so they need no goroutine, and forget a partition soon after it has left.
type trends struct{ older, newer sample }

type sample struct {
	at     time.Time
	counts map[series]count
}

type series struct {
	owner     int // the observable's position
	what      string
	topic     string
	partition int32
}

type count struct {
	value int64
	since time.Time // when it was first seen with that value
}

// A reading gives the trends of one report, and keeps its counts for later ones.
type reading struct {
	now, before sample // the second is empty until one is old enough
	owner       int
}

func (t *trends) read(at time.Time) reading {
	now := sample{at, map[series]count{}}
	if at.Sub(t.newer.at) >= minRateSpan {
		t.older, t.newer = t.newer, now
	}
	return reading{now: now, before: t.older}
}

// rateSeconds returns the span of the rates, or zero if there are none yet.
func (r reading) rateSeconds() float64 {
	if r.before.at.IsZero() {
		return 0
	}
	return r.now.at.Sub(r.before.at).Seconds()
}

// A trend is how one count has moved.
type trend struct {
	rate  *float64      // in a second; nil if the count is new or has started again
	still time.Duration // for how long it has not moved
}

func (r reading) follow(what, topic string, partition int32, value int64) trend {
	s := series{r.owner, what, topic, partition}
	now, t := count{value, r.now.at}, trend{}
	if before, known := r.before.counts[s]; known && value >= before.value {
		t.rate = new(float64(value-before.value) / r.rateSeconds())
		if value == before.value {
			now, t.still = before, r.now.at.Sub(before.since)
		}
	}
	r.now.counts[s] = now
	return t
}
