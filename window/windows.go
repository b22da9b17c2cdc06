package window

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"
)

// Windows says which windows a record belongs to. Make one with [Tumbling], [Hopping],
// [Sliding], [Sessions], [Days], [Weeks], [Months], [EveryN] or [LastN].
type Windows struct {
	kind          kind
	sizeMs, hopMs int64 // the size is also a session's gap
	records       int64
	calendar      calendar
	err           error
}

type kind int

const (
	fixed kind = iota + 1
	byCalendar
	sessions
	sliding
	everyN
	lastN
)

// Tumbling returns windows that follow each other without overlap. They are
// aligned to the Unix epoch, so a window of 24 hours is a day in UTC.
func Tumbling(size time.Duration) Windows {
	return Windows{kind: fixed, sizeMs: size.Milliseconds(), hopMs: size.Milliseconds(), err: checkDuration("the size", size, time.Millisecond)}
}

// Hopping returns windows that start at each multiple of hop since the Unix
// epoch. A record is added to about size/hop of them.
func Hopping(size, hop time.Duration) Windows {
	w := Tumbling(size)
	w.hopMs, w.err = hop.Milliseconds(), cmp.Or(w.err, checkDuration("the hop", hop, time.Millisecond))
	if w.err == nil && hop > size {
		w.err = fmt.Errorf("the hop of %s is longer than the size of %s, so some records would be in no window", hop, size)
	}
	return w
}

// Sliding returns a window for each millisecond in which the key has a record. It ends with that
// millisecond and is size long, so two records that are exactly size apart share no window.
func Sliding(size time.Duration) Windows {
	return Windows{kind: sliding, sizeMs: size.Milliseconds(), err: checkDuration("the size", size, time.Millisecond)}
}

// Sessions returns windows of records that are less than gap apart. A session
// starts at its first record, and ends gap after its last.
func Sessions(gap time.Duration) Windows {
	return Windows{kind: sessions, sizeMs: gap.Milliseconds(), err: checkDuration("the gap", gap, time.Millisecond)}
}

// EveryN returns windows of n records each, in the order of their arrival. One closes with its last record.
// Its span runs from the earliest of their event times to just after the latest.
func EveryN(n int) Windows { return counted(everyN, n) }

// LastN returns a window for each record, which holds it and the n-1 that arrived before it, or as
// many as there have been. It closes at once, and has a span like those of [EveryN].
func LastN(n int) Windows { return counted(lastN, n) }

func counted(k kind, n int) Windows {
	if n < 1 || n > math.MaxInt32 {
		return Windows{kind: k, err: fmt.Errorf("a window of %d records is asked for, and it must have from 1 to %d", n, math.MaxInt32)}
	}
	return Windows{kind: k, records: int64(n)}
}

// ByArrival reports whether these are the windows of [EveryN] or [LastN]. Those go by
// the order of arrival, so they take no grace and no record is late for them.
func (w Windows) ByArrival() bool { return w.kind == everyN || w.kind == lastN }

// Overlap reports whether one record can update several of these windows. It can with [Sliding], and with [Hopping] unless the hop is the size.
func (w Windows) Overlap() bool { return w.Slide() || w.kind == fixed && w.hopMs < w.sizeMs }

// Slide reports whether these are the windows of [Sliding].
func (w Windows) Slide() bool { return w.kind == sliding }

// SpanOf returns the window that holds a time. It reports false unless these are tumbling or calendar windows, where there is just one.
func (w Windows) SpanOf(t time.Time) (_ Span, ok bool) {
	if !w.followEachOther() || w.err != nil {
		return Span{}, false
	}
	return w.around(t.UnixMilli()).span(), true
}

// EndWithin returns a time within which each of these windows ends after its latest record.
func (w Windows) EndWithin() time.Duration {
	if w.kind == byCalendar {
		return time.Duration(w.lastEndMs(0)) * time.Millisecond
	}
	return time.Duration(max(w.sizeMs, 1)) * time.Millisecond // those that go by arrival end just after it
}

func (w Windows) followEachOther() bool {
	return w.kind == byCalendar || w.kind == fixed && !w.Overlap()
}

// around is for windows that follow each other.
func (w Windows) around(ms int64) bounds {
	if w.kind == byCalendar {
		return w.calendar.around(ms)
	}
	startMs := w.firstStartAfter(ms)
	return bounds{startMs, startMs + w.sizeMs}
}

// String says which windows these are, in the words of the call that made them.
func (w Windows) String() string {
	size, hop := time.Duration(w.sizeMs)*time.Millisecond, time.Duration(w.hopMs)*time.Millisecond
	switch w.kind {
	case fixed:
		if hop == size {
			return fmt.Sprintf("Tumbling(%s)", size)
		}
		return fmt.Sprintf("Hopping(%s, %s)", size, hop)
	case byCalendar:
		return w.calendar.String()
	case sessions:
		return fmt.Sprintf("Sessions(%s)", size)
	case sliding:
		return fmt.Sprintf("Sliding(%s)", size)
	case everyN:
		return fmt.Sprintf("EveryN(%d)", w.records)
	case lastN:
		return fmt.Sprintf("LastN(%d)", w.records)
	}
	return "no windows"
}

func (w Windows) merges() bool { return w.kind == sessions || w.kind == sliding || w.kind == lastN }

func (w Windows) check(maxOpen int) error {
	switch {
	case w.kind == 0:
		return errors.New("there are no Windows: use Tumbling, Hopping or Sessions, or another function of this package")
	case w.err != nil || w.kind != fixed:
		return w.err
	}
	if each := (w.sizeMs + w.hopMs - 1) / w.hopMs; maxOpen > 0 && each > int64(maxOpen) {
		return fmt.Errorf("one record is in %d windows, but MaxOpen is %d", each, maxOpen)
	}
	return nil
}

// lastEndMs returns a time by which all windows end that a record can be added to.
func (w Windows) lastEndMs(ms int64) int64 {
	switch w.kind {
	case fixed:
		return ms + w.sizeMs
	case byCalendar:
		return ms + int64(w.calendar.days+31*w.calendar.months+2)*(24*time.Hour).Milliseconds()
	}
	return math.MaxInt64 // a session may be of any length
}

// firstStartAfter returns the start of the earliest fixed window that ends after ms.
func (w Windows) firstStartAfter(ms int64) int64 {
	before := ms - w.sizeMs
	past := before % w.hopMs
	if past < 0 {
		past += w.hopMs
	}
	return before - past + w.hopMs
}
