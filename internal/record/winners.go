package record

import (
	"cmp"
	"math"
)

// LaneHeader is on a message for an inlet that keeps each key's later row. It says where the message comes from.
const LaneHeader = "goka-lane"

// A Winner describes the row or deletion that an inlet has last let through for a key.
type Winner struct {
	Inlet     int // its index in the stage
	Placement     // whose Partition is the lane
	Stray     bool

	// Until is the watermark at which it is forgotten, or zero while its row is there.
	Until int64

	// Hidden is the value in the key's home that a later stray hides, as the inlet was sent it.
	// It is the row again if the stray is cleared up.
	Hidden     []byte
	HiddenFrom Placement

	// Since is the time of the key's oldest change, in a stage that keeps former rows. If that is a
	// deletion, RowsSince is the time of the first row after it, or Never.
	Since, RowsSince int64
}

// Winners is a key's winners, encoded. There is at most one for each inlet. Its bytes never change.
type Winners []byte

const (
	winnerHasValue = 1 << iota
	winnerIsStray
	winnerIsGone
	winnerHides
	winnerHasSince
	winnerFlagBits = iota
)

func flagIf(set bool, flag int64) int64 {
	if set {
		return flag
	}
	return 0
}

func (w *Winner) append(b []byte) []byte {
	flags := int64(w.Inlet) << winnerFlagBits
	flags |= flagIf(w.HasValue, winnerHasValue) | flagIf(w.Stray, winnerIsStray) | flagIf(w.Until != 0, winnerIsGone) |
		flagIf(w.Hidden != nil, winnerHides) | flagIf(w.Since != 0, winnerHasSince)
	b = AppendNumbers(b, flags, int64(w.Partition), w.Timestamp)
	if w.Until != 0 {
		b = AppendNumbers(b, w.Until)
	}
	if w.Hidden != nil {
		b = AppendField(AppendNumbers(b, int64(w.HiddenFrom.Partition), w.HiddenFrom.Timestamp), w.Hidden)
	}
	if w.Since != 0 {
		b = AppendNumbers(b, w.Since, w.RowsSince)
	}
	return b
}

func (w *Winner) read(r *Reader) {
	flags := r.Number()
	*w = Winner{Inlet: int(flags >> winnerFlagBits), Stray: flags&winnerIsStray != 0}
	w.Placement = Placement{r.Lane(), r.Number(), flags&winnerHasValue != 0}
	if flags&winnerIsGone != 0 {
		w.Until = r.Number()
	}
	if flags&winnerHides != 0 {
		w.HiddenFrom = Placement{r.Lane(), r.Number(), true}
		w.Hidden = r.Field()
	}
	if flags&winnerHasSince != 0 {
		w.Since, w.RowsSince = r.Number(), r.Number()
	}
}

// Lane reads a number that fits a partition's.
func (r *Reader) Lane() int32 {
	n := r.Number()
	if n > math.MaxInt32 {
		r.fail()
		return 0
	}
	return int32(n)
}

// Of returns an inlet's winner.
func (all Winners) Of(inlet int) (w Winner, found bool) {
	for r := NewReader(all); r.More(); {
		if w.read(&r); w.Inlet == inlet {
			return w, true
		}
	}
	return Winner{}, false
}

// With returns the winners with another for its inlet.
func (all Winners) With(w Winner) Winners {
	const usualBytes = 16
	b := make([]byte, 0, usualBytes)
	for r, other := NewReader(all), (Winner{}); r.More(); {
		if other.read(&r); other.Inlet != w.Inlet {
			b = other.append(b)
		}
	}
	return w.append(b)
}

// After returns those that a watermark has not passed, or nil.
func (all Winners) After(watermark int64) Winners {
	return all.keep(func(w *Winner) bool { return w.Until == 0 || w.Until > watermark })
}

// WithoutRows is for a key that has lost its state, perhaps by no doing of the inlets. Its winners then go as those of deletions do.
func (all Winners) WithoutRows() Winners {
	return all.keep(func(w *Winner) bool {
		if w.Until == 0 && w.Hidden == nil {
			w.Until = min(w.Timestamp, Never-1) + 1
		}
		return true
	})
}

func (all Winners) keep(keeps func(*Winner) bool) (b Winners) {
	var w Winner
	for r := NewReader(all); r.More(); {
		if w.read(&r); keeps(&w) {
			b = w.append(b)
		}
	}
	return b
}

// Due returns the watermark at which the first of them is forgotten, or zero.
func (all Winners) Due() int64 {
	due, _ := all.check()
	return due
}

func (all Winners) check() (due int64, wellFormed bool) {
	r, w := NewReader(all), Winner{}
	for r.More() {
		if w.read(&r); w.Until != 0 {
			due = min(cmp.Or(due, Never), w.Until)
		}
	}
	return due, r.complete() && len(all) > 0
}

// OnlyWinners is a quick [ParseKeyMetadata] for the metadata of most keys that have winners.
func OnlyWinners(metadata []byte) (_ Winners, ok bool) {
	const start = 4 // no expiry, one timer, its clock, and a length of one byte
	if len(metadata) <= start || metadata[0] != 0 || metadata[1] != 1 || metadata[2] != byte(winnersClock) || metadata[3] >= 0x80 {
		return nil, false
	}
	return metadata[start:], int(metadata[3]) == len(metadata)-start
}
