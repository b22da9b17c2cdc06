package frame

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/goka/goka/internal/record"
)

const (
	maxTimers         = 1000 // of one key
	maxTimerNameBytes = 255
)

// SetTimer sets or moves one of the key's timers.
func (f *Frame) SetTimer(name string, clock record.Clock, at time.Time) error {
	due := at.UnixMilli()
	was, moved := f.Timer(name)
	switch err := f.checkStateful(); {
	case err != nil:
		return err
	case !f.Targets.Timers:
		return miswired("the graph has no OnTimer handler")
	case moved && was.Clock == clock && was.Due == due:
		return nil
	case len(name) > maxTimerNameBytes:
		return fmt.Errorf("the name of timer %.100q is longer than %d bytes", name, maxTimerNameBytes)
	case at.Year() < 1970 || at.Year() > 9999 || due <= 0:
		return fmt.Errorf("timer %q is due at %s, which is not between 1970 and 9999", name, at)
	case f.Firing != nil && f.Firing.Name == name && f.Firing.Clock == clock && due <= f.Firing.Due:
		return fmt.Errorf("timer %q sets itself again for no later than it was due, and would fire without end", name)
	case !moved && len(f.Timers) >= maxTimers:
		return fmt.Errorf("key %.100q has %d timers already, which is the limit", f.Key, maxTimers)
	}
	f.Set(record.Timer{Name: name, Clock: clock, Due: due, Cause: f.cause(clock, due)})
	f.Changed = true
	return f.Fits()
}

// cause tells a timer from an earlier one with the same name and due time. There
// can be one only if that time has passed. Otherwise it must not matter which
// message sets the timer, since a replay may merge the inputs in another way.
func (f *Frame) cause(clock record.Clock, due int64) uint64 {
	switch firing := f.Firing; {
	case firing != nil && firing.Clock == clock && due > firing.Due:
		return firing.Cause
	case clock == record.EventClock && due > f.Watermark, clock == record.WallClock && due > f.Input.Now().UnixMilli():
		return f.Lineages
	case firing != nil:
		id := record.FiringID(f.Key, *firing)
		return binary.BigEndian.Uint64(id[:])
	default:
		return f.Input.Lineage + uint64(f.Record.Offset) + 1 + f.Descent.Path
	}
}

// CancelTimer removes one of the key's timers, if it has it.
func (f *Frame) CancelTimer(name string) error {
	if _, pending := f.Timer(name); pending {
		f.Cancel(name)
		f.Changed = true
	}
	return f.checkStateful()
}
