package stats

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/record"
)

// A Meter is that of one partition of a graph, a source or a stage. It is written by its
// owner, and read by snapshots. Times are Unix milliseconds, and zero means none.
type Meter struct {
	*TaskMeter
	Inputs  []InputMeter
	Firings InputMeter // only its counts

	Restored, ToRestore                atomic.Int64
	BehindSince                        atomic.Int64 // since when unread messages have been known of
	CacheHits, CacheMisses, CacheBytes atomic.Int64
	Timers, Watermark                  atomic.Int64

	notes atomic.Pointer[notes]
}

// A TaskMeter is what the meters of one task have in common.
type TaskMeter struct {
	Handler *Latency
	Errors  *ErrorLog

	UnmarkedSince, UnmarkedTimestamp atomic.Int64 // of the oldest message that is not marked
	WaitingFor                       atomic.Value // a string
}

// An InputMeter is the part of a Meter for one input.
type InputMeter struct {
	End, Marked, Committed                                atomic.Int64
	Handled, Replays, Failures, DeadLetters, Late, Future atomic.Int64
}

// NewMeter returns a meter that knows no offsets yet.
func NewMeter(inputs int, task *TaskMeter) *Meter {
	m := &Meter{TaskMeter: task, Inputs: make([]InputMeter, inputs)}
	m.notes.Store(new(notes))
	for i := range m.Inputs {
		m.Inputs[i].End.Store(-1)
		m.Inputs[i].Marked.Store(-1)
		m.Inputs[i].Committed.Store(-1)
	}
	return m
}

// Read leaves out the names, the state and what is fetched.
func (m *Meter) Read(now time.Time) Partition {
	p := Partition{
		Restored: m.Restored.Load(), ToRestore: m.ToRestore.Load(),
		CacheHits: m.CacheHits.Load(), CacheMisses: m.CacheMisses.Load(), CacheBytes: m.CacheBytes.Load(),
		Timers: m.Timers.Load(), Firings: m.Firings.Handled.Load(),
		FailedFirings: m.Firings.Failures.Load(), DeadFirings: m.Firings.DeadLetters.Load(),
		Watermark: record.Time(m.Watermark.Load()), UnmarkedFor: Age(now, m.UnmarkedSince.Load()),
		Lag: Age(now, cmp.Or(m.UnmarkedTimestamp.Load(), m.BehindSince.Load())), Recent: m.recent(),
	}
	p.Lag = max(p.Lag, p.UnmarkedFor)
	if p.UnmarkedFor > 0 {
		p.WaitingFor, _ = m.WaitingFor.Load().(string)
	}
	for i := range m.Inputs {
		in := &m.Inputs[i]
		p.Inputs = append(p.Inputs, Input{
			Committed: in.Committed.Load(), Marked: in.Marked.Load(), End: in.End.Load(),
			Handled: in.Handled.Load(), Replays: in.Replays.Load(), Failures: in.Failures.Load(),
			DeadLetters: in.DeadLetters.Load(), Late: in.Late.Load(), Future: in.Future.Load(),
		})
	}
	return p
}

// Age returns how long ago a meter's time was, or zero.
func Age(now time.Time, ms int64) time.Duration {
	if ms == 0 {
		return 0
	}
	return max(now.Sub(time.UnixMilli(ms)), 0)
}

// A WriteMeter counts the writes of one or more producers.
type WriteMeter struct {
	Latency Latency
	Blocked atomic.Int64 // writers that wait for room

	topics sync.Map // from a name to its *TopicMeter
}

// A TopicMeter counts records.
type TopicMeter struct{ Written, Acknowledged, Failed atomic.Int64 }

// Topic returns a topic's meter.
func (m *WriteMeter) Topic(name string) *TopicMeter {
	found, known := m.topics.Load(name)
	if !known {
		found, _ = m.topics.LoadOrStore(name, new(TopicMeter))
	}
	return found.(*TopicMeter)
}

// Read returns the counts.
func (m *WriteMeter) Read() Writes {
	w := Writes{Latency: m.Latency.Histogram()}
	for name, meter := range m.topics.Range {
		t := meter.(*TopicMeter)
		acknowledged, failed := t.Acknowledged.Load(), t.Failed.Load()
		w.Topics = append(w.Topics, TopicWrites{name.(string), acknowledged, failed, t.Written.Load() - acknowledged - failed})
	}
	slices.SortFunc(w.Topics, func(a, b TopicWrites) int { return cmp.Compare(a.Topic, b.Topic) })
	return w
}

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
