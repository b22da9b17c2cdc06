package stats

import (
	"slices"
	"sync"
	"time"
)

// Bounds are the upper ends of a histogram's buckets.
var Bounds = [...]time.Duration{
	10 * time.Microsecond, 100 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
	500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 10 * time.Second, time.Minute,
}

// A Histogram counts durations. The last bucket is for those past all bounds.
type Histogram struct {
	Buckets [len(Bounds) + 1]uint64
	Seconds float64 // their sum
}

// A Latency fills a histogram from any goroutine.
type Latency struct {
	mu        sync.Mutex
	histogram Histogram
}

// Observe takes a duration that stands for several.
func (l *Latency) Observe(d time.Duration, weight uint64) {
	bucket, _ := slices.BinarySearch(Bounds[:], d)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.histogram.Buckets[bucket] += weight
	l.histogram.Seconds += d.Seconds() * float64(weight)
}

// Histogram returns all that has been observed.
func (l *Latency) Histogram() Histogram {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.histogram
}

// A Stopwatch times one goroutine's calls. While they are quick it times only
// some, since reading the clock would be much of their cost.
type Stopwatch struct {
	calls, period uint64
	began         time.Time
}

// Start precedes a call.
func (s *Stopwatch) Start() {
	s.calls++
	if s.calls >= s.period {
		s.began = time.Now()
	}
}

// Stop follows it.
func (s *Stopwatch) Stop(into *Latency) {
	const quick, quickPeriod = 20 * time.Microsecond, 32
	if s.calls < s.period {
		return
	}
	took := time.Since(s.began)
	into.Observe(took, s.calls)
	s.calls, s.period = 0, 1
	if took < quick {
		s.period = quickPeriod
	}
}
