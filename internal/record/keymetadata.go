package record

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"
)

// Times are Unix milliseconds, and zero means none.

// Never is later than any time.
const Never = math.MaxInt64

// Time returns a time of this package as Go's.
func Time(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}

// Millis is the reverse of Time. Times before 1970 count as none.
func Millis(t time.Time) int64 { return max(t.UnixMilli(), 0) }

// A Clock is what a timer waits for.
type Clock byte

// The clocks.
const (
	WallClock Clock = iota
	EventClock
	Clocks // counts them
)

// A Timer is one of a key's pending timers.
type Timer struct {
	Name  string
	Clock Clock
	Due   int64
	// Cause goes into its firing's id. Key, name and due time alone would give
	// one id to a timer that fires and is then set again.
	Cause uint64
}

// KeyMetadata is what a key carries beside its value.
type KeyMetadata struct {
	Expires int64   // of the value
	Timers  []Timer // by due time and name; replaced, never changed
	Seen    *Seen

	// CollectionsDue is zero for a key without collections. Otherwise it is when
	// the owner must attend to them, by the wall clock, and may be Never.
	CollectionsDue int64

	Winners Winners // nil unless its stage keeps the later of two rows

	// Waiting is a change that a stage holds back until one of the timers fires. Its bytes never change.
	Waiting []byte
}

// These mark CollectionsDue, Winners and Waiting, which are encoded among the timers.
const (
	collectionsClock = Clocks + iota
	winnersClock
	waitingClock
)

// Upper bounds on the encoded parts.
const (
	keyMetadataBytes = binary.MaxVarintLen64 + binary.MaxVarintLen16
	timerBytes       = 1 + binary.MaxVarintLen64 + 8 + binary.MaxVarintLen16
)

// Size is an upper bound on the encoded size, or zero if there is no metadata.
func (n *KeyMetadata) Size() int {
	if n == nil {
		return 0
	}
	size := n.Seen.Size()
	if n.CollectionsDue != 0 {
		size += timerBytes
	}
	if n.Winners != nil {
		size += 1 + binary.MaxVarintLen32 + len(n.Winners)
	}
	if n.Waiting != nil {
		size += 1 + binary.MaxVarintLen32 + len(n.Waiting)
	}
	if size == 0 && n.Expires == 0 && len(n.Timers) == 0 {
		return 0
	}
	for _, t := range n.Timers {
		size += timerBytes + len(t.Name)
	}
	return size + keyMetadataBytes
}

// Timer returns the timer of a name.
func (n *KeyMetadata) Timer(name string) (Timer, bool) {
	return n.find(func(t Timer) bool { return t.Name == name })
}

// Earliest returns the next timer of a clock.
func (n *KeyMetadata) Earliest(clock Clock) (Timer, bool) {
	return n.find(func(t Timer) bool { return t.Clock == clock })
}

func (n *KeyMetadata) find(matches func(Timer) bool) (Timer, bool) {
	if i := slices.IndexFunc(n.Timers, matches); i >= 0 {
		return n.Timers[i], true
	}
	return Timer{}, false
}

// Cancel removes the timer of a name.
func (n *KeyMetadata) Cancel(name string) { n.Timers = n.timersWithout(name, 0) }

// Set adds a timer, in place of any of its name.
func (n *KeyMetadata) Set(t Timer) {
	others := n.timersWithout(t.Name, 1)
	at, _ := slices.BinarySearchFunc(others, t, func(a, b Timer) int {
		return cmp.Or(cmp.Compare(a.Due, b.Due), cmp.Compare(a.Name, b.Name))
	})
	n.Timers = slices.Insert(others, at, t)
}

// timersWithout returns a copy with room for some more.
func (n *KeyMetadata) timersWithout(name string, room int) []Timer {
	others := make([]Timer, 0, len(n.Timers)+room)
	for _, t := range n.Timers {
		if t.Name != name {
			others = append(others, t)
		}
	}
	return others
}

// A Schedule is what the store's index knows of a key's metadata.
type Schedule struct {
	Due              [Clocks]int64 // when each clock must next attend to the key, or zero
	Timers, Expiries int32
}

// ScheduleOf takes encoded metadata.
func ScheduleOf(data []byte) (s Schedule, err error) {
	if data == nil {
		return s, nil
	}
	r := NewReader(data)
	s.Due[WallClock] = r.Number()
	s.Expiries = int32(min(s.Due[WallClock], 1))
	_, _, forgetAt := readTimers(&r, func(t Timer, _ []byte) {
		switch {
		case t.Clock != collectionsClock:
			s.Due[t.Clock], s.Timers = min(cmp.Or(s.Due[t.Clock], Never), t.Due), s.Timers+1
		case t.Due != Never:
			s.Due[WallClock], s.Expiries = min(cmp.Or(s.Due[WallClock], Never), t.Due), s.Expiries+1
		}
	})
	if r.malformed {
		return Schedule{}, errMalformedKeyMetadata
	}
	if forgetAt != 0 {
		s.Due[EventClock], s.Expiries = min(cmp.Or(s.Due[EventClock], Never), forgetAt), s.Expiries+1
	}
	return s, nil
}

// Encode returns nil if there is no metadata.
func (n *KeyMetadata) Encode() []byte { return n.EncodeIn(nil) }

// EncodeIn is [KeyMetadata.Encode] with an empty buffer, which it uses if that is large enough.
func (n *KeyMetadata) EncodeIn(buffer []byte) []byte {
	size := n.Size()
	if size == 0 {
		return nil
	}
	timers := n.Timers
	if n.CollectionsDue != 0 {
		timers = append(slices.Clip(timers), Timer{Clock: collectionsClock, Due: n.CollectionsDue})
	}
	if cap(buffer) < size {
		buffer = make([]byte, 0, size)
	}
	b := AppendNumbers(buffer, n.Expires, int64(len(timers)+min(len(n.Winners), 1)+min(len(n.Waiting), 1)))
	if n.Winners != nil {
		b = AppendField(append(b, byte(winnersClock)), []byte(n.Winners))
	}
	if len(n.Waiting) > 0 {
		b = AppendField(append(b, byte(waitingClock)), n.Waiting)
	}
	for _, t := range timers {
		b = binary.BigEndian.AppendUint64(AppendNumbers(b, int64(t.Clock), t.Due), t.Cause)
		b = AppendField(b, t.Name)
	}
	return n.Seen.append(b)
}

// ParseKeyMetadata decodes what Encode returned.
func ParseKeyMetadata(data []byte) (n KeyMetadata, err error) {
	if data == nil {
		return n, nil
	}
	r := NewReader(data)
	n.Expires = r.Number()
	n.Winners, n.Waiting, _ = readTimers(&r, func(t Timer, name []byte) {
		if t.Clock == collectionsClock {
			n.CollectionsDue = t.Due
			return
		}
		t.Name = string(name)
		if n.Timers == nil {
			n.Timers = make([]Timer, 0, 2) // as a key with windows has
		}
		n.Timers = append(n.Timers, t)
	})
	if r.More() {
		n.Seen = readSeen(&r)
	}
	if !r.complete() {
		return KeyMetadata{}, errMalformedKeyMetadata
	}
	return n, nil
}

var errMalformedKeyMetadata = errors.New("its timers, expiry or seen ids are malformed")

// readTimers also returns the winners, what waits, and the winners' [Winners.Due].
func readTimers(r *Reader, visit func(t Timer, name []byte)) (winners Winners, waiting []byte, forgetAt int64) {
	const leastBytes = 1 + 1 // of what waits
	for range r.Count(leastBytes) {
		clock := r.Number()
		if clock == int64(winnersClock) {
			var wellFormed bool
			winners = r.Field()
			if forgetAt, wellFormed = winners.check(); !wellFormed {
				r.fail()
			}
			continue
		}
		if clock == int64(waitingClock) {
			if waiting = r.Field(); len(waiting) == 0 {
				r.fail()
			}
			continue
		}
		due, cause := r.Number(), binary.BigEndian.Uint64(r.Bytes(8))
		name := r.Field()
		if clock > int64(collectionsClock) || due == 0 || r.malformed {
			r.fail()
			break
		}
		visit(Timer{Clock: Clock(clock), Due: due, Cause: cause}, name)
	}
	return winners, waiting, forgetAt
}
