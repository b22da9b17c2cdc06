package window

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Windows says which windows a record belongs to. Make one with [Tumbling],
// [Hopping] or [Sessions].
type Windows struct {
	sizeMs, hopMs int64 // of fixed windows
	gapMs         int64 // of sessions
	err           error
}

// Tumbling returns windows that follow each other without overlap. They are
// aligned to the Unix epoch, so a window of 24 hours is a day in UTC.
func Tumbling(size time.Duration) Windows {
	return Windows{sizeMs: size.Milliseconds(), hopMs: size.Milliseconds(), err: checkDuration("the size", size, time.Millisecond)}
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

// Sessions returns windows of records that are less than gap apart. A session
// starts at its first record, and ends gap after its last.
func Sessions(gap time.Duration) Windows {
	return Windows{gapMs: gap.Milliseconds(), err: checkDuration("the gap", gap, time.Millisecond)}
}

func (w Windows) sessions() bool { return w.gapMs > 0 }

func (w Windows) check(maxOpen int) error {
	switch {
	case w.err != nil || w.sessions():
		return w.err
	case w.sizeMs == 0:
		return errors.New("there are no Windows: use Tumbling, Hopping or Sessions")
	}
	if each := (w.sizeMs + w.hopMs - 1) / w.hopMs; maxOpen > 0 && each > int64(maxOpen) {
		return fmt.Errorf("one record is in %d windows, but MaxOpen is %d", each, maxOpen)
	}
	return nil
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
