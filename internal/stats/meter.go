package stats

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/record"
)

// A Meter is written by one partition's owner, and read by snapshots. Times are
// Unix milliseconds, and zero means none.
type Meter struct {
	Inputs  []InputMeter
	Firings InputMeter // only its counts
	Handler *Latency
	Errors  *ErrorLog

	Restored, ToRestore atomic.Int64

	UnmarkedSince, UnmarkedTimestamp atomic.Int64 // of the oldest message that is not marked
	BehindSince                      atomic.Int64 // since when unread messages have been known of
	WaitingFor                       atomic.Value // a string

	CacheHits, CacheMisses, CacheBytes atomic.Int64
	Timers, Watermark                  atomic.Int64
}

// An InputMeter is the part of a Meter for one input.
type InputMeter struct {
	End, Marked, Committed                                atomic.Int64
	Handled, Replays, Failures, DeadLetters, Late, Future atomic.Int64
}

// NewMeter returns a meter that knows no offsets yet.
func NewMeter(inputs int, handler *Latency, errors *ErrorLog) *Meter {
	m := &Meter{Inputs: make([]InputMeter, inputs), Handler: handler, Errors: errors}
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
		Lag: Age(now, cmp.Or(m.UnmarkedTimestamp.Load(), m.BehindSince.Load())),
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
