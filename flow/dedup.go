package flow

import (
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// Dedup is a stage that drops what a graph with EmitIDs has sent again after a crash. It must directly follow
// its source. The window goes by the wall clock, and must be longer than that graph or the app can be down.
func (s *Stream[T]) Dedup(name string, window time.Duration) *Stream[T] {
	return &Stream[T]{s.outlet.dedup(name, window)}
}

func (o *outlet) dedup(name string, window time.Duration) *outlet {
	s := newStage(o.app, name, "Dedup")
	s.millis("window", window, time.Millisecond)
	// An id stands for one record, and for all that its key had before in that partition.
	o.app.require(o.isSource, "stage %s: Dedup must directly follow its source, since the records' ids say nothing of what a step has made of them", name)
	in := s.takeStream("in", o.withIDs())
	out := newOutlet(s.provenance(in), o.format)
	s.dedups, in.relays = true, true
	in.bind(func(f *frame.Frame, m message) {
		repeat, err := f.RepeatsID(string(record.FindHeader(f.Record.Headers, record.ReadFromHeader)), window)
		if f.Fail(err); !repeat {
			out.push(f, m)
		}
	})
	return out
}

// withIDs has a source's records keep their ids, which otherwise go only one hop. Each also says where it was read:
// when a source grows, a key's records come from two partitions, and those of one must not pass for later than the other's.
func (o *outlet) withIDs() *outlet {
	out := newOutlet(o.provenance, o.format)
	o.then(func(f *frame.Frame, m message) {
		others := f.Headers
		defer func() { f.Headers = others }()
		f.Headers = slices.Clip(others)
		for _, h := range f.Record.Headers {
			if h.Key == record.IDHeader || h.Key == record.KeyIndexHeader {
				f.Headers = append(f.Headers, h)
			}
		}
		if len(f.Headers) > len(others) {
			from := fmt.Appendf(nil, "%s/%d", f.Input.Topic, f.Input.Partition)
			if m.key != f.Key { // several keys may be decoded to one, and their emits are numbered apart
				from = fmt.Appendf(from, "/%s", f.Key)
			}
			f.Headers = append(f.Headers, record.Header{Key: record.ReadFromHeader, Value: from})
		}
		out.push(f, m)
	})
	return out
}

// DedupBy is a stage that drops an event if it has passed one with the same key and id, whose event time is less than window away.
func (s *Stream[T]) DedupBy(name string, window time.Duration, idOf func(T) string) *Stream[T] {
	s.outlet.needs(idOf)
	return &Stream[T]{s.outlet.dedupBy(name, window, func(value any) string { return idOf(as[T](value)) }, maxIDs)}
}

// maxIDs is how many one key may remember.
const maxIDs = 100_000_000

const forgetTimer = "forget"

// passedIDs are those of the events that a key has passed on. Event time is cut into periods of one window, so an id
// passes at most once in each. An entry's key is the period's start and the id, which lets a whole period go at once.
type passedIDs struct {
	entries        keptMap
	window, lateBy int64
	limit          int64
}

func (o *outlet) dedupBy(name string, window time.Duration, idOf func(any) string, limit int64) *outlet {
	s := newStage(o.app, name, "DedupBy", window.String())
	in := s.takeStream("in", o)
	out := newOutlet(s.provenance(in), o.format)
	ids := passedIDs{s.keepMap("ids"), s.millis("window", window, time.Millisecond), s.allowForEarlier().Milliseconds(), limit}
	s.gathers, s.room, s.onTimer = true, queueRoom, onFiring(ids.forget)
	in.relays = true
	in.bind(func(f *frame.Frame, m message) {
		if s.hasEventTime(f) && ids.add(f, idOf(m.value)) {
			f.Late = f.EventTime+ids.window+ids.lateBy <= f.Watermark // its twin may be forgotten
			out.push(f, m)
		}
	})
	return out
}

// add returns false for a repeat.
func (p passedIDs) add(f *frame.Frame, id string) (added bool) {
	at := f.EventTime
	period := at - at%p.window
	p.entries.change(f, func(c collections.Collection) {
		for _, start := range [...]int64{period + p.window, period - p.window, period} { // Put reuses the last read
			if stored := c.Get(collections.Int64Key(start) + id); stored != nil {
				r := record.NewReader(stored)
				if apart := start + r.Number() - at; max(apart, -apart) < p.window {
					return
				}
			}
		}
		if added = c.Len() < p.limit; added {
			c.Put(collections.Int64Key(period)+id, record.AppendNumbers(nil, at-period), 0)
		} else {
			f.Fail(fmt.Errorf("flow: key %.100q remembers %d ids, which is the limit", f.Key, p.limit))
		}
	})
	if timer, pending := f.Timer(forgetTimer); added && (!pending || period+p.keptFor() < timer.Due) {
		setEventTimer(f, forgetTimer, period+p.keptFor())
	}
	return added
}

// keptFor counts from a period's start. A repeat of its last event can be dated a window later, and is late only a window after that.
func (p passedIDs) keptFor() int64 { return 3*p.window + p.lateBy }

func (p passedIDs) forget(f *frame.Frame) {
	p.entries.change(f, func(c collections.Collection) {
		c.DeleteRange(collections.Keys{To: collections.Int64Key(f.Watermark - p.keptFor() + 1)})
		c.Scan(collections.All, false)(func(key string, _ []byte) bool {
			setEventTimer(f, forgetTimer, collections.KeyInt64(key)+p.keptFor())
			return false
		})
	})
}
