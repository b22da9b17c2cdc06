package web

import "time"

// minRateSpan keeps rates steady however many clients poll.
const minRateSpan = time.Second

// A meter turns counts into rates by remembering those of two earlier reports.
// So it needs no goroutine, and forgets a partition soon after it has left.
type meter struct{ older, newer sample }

type sample struct {
	at     time.Time
	counts map[series]int64
}

type series struct {
	owner     int // the observable's position
	topic     string
	partition int32 // allPartitions for writes
}

const allPartitions = -1

// A reading gives the rates of one report, and keeps its counts for later ones.
type reading struct {
	seconds        float64 // since before was taken; 0 if there is no such sample
	before, counts map[series]int64
}

func (m *meter) read(now time.Time) reading {
	r := reading{counts: map[series]int64{}}
	if m.newer.at.IsZero() || now.Sub(m.newer.at) >= minRateSpan {
		m.older, m.newer = m.newer, sample{now, r.counts}
	}
	if !m.older.at.IsZero() {
		r.seconds, r.before = now.Sub(m.older.at).Seconds(), m.older.counts
	}
	return r
}

// A rateFunc returns how fast a count grows in a second, or nil if it is new or has started again.
type rateFunc func(topic string, partition int32, count int64) *float64

func (r reading) of(owner int) rateFunc {
	return func(topic string, partition int32, count int64) *float64 {
		s := series{owner, topic, partition}
		r.counts[s] = count
		before, known := r.before[s]
		if !known || count < before {
			return nil
		}
		return new(float64(count-before) / r.seconds)
	}
}
