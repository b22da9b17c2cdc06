package flow

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// maxQueued is how many events one key may have waiting.
const maxQueued = 10_000_000

// queueRoom is for what lies in collections, where its age makes no difference. It leaves most of the limit to the events that wait in any case.
var queueRoom = record.Room{Messages: maxQueued / 4}

// The first entry of a queue has two timers, which end in its number. The first releases it, and moves both on.
// So the second fires only if an error policy has passed the first over, and then drops the entry.
const releaseTimer, skipTimer = "release ", "skip "

// A queue holds each key's events until the watermark lets them go, in the order of their times and then of their arrival.
// Each leaves in a firing of its own, so it has its own headers and id, and fails alone.
type queue struct {
	entries keptMap
	limit   int64

	// dueAt returns the watermark at which the key's first entry may leave.
	dueAt   func(f *frame.Frame, at int64) int64
	release func(*frame.Frame, queued)
}

// A queued entry's key is a time and a number. Its value is a [held] record, or empty if only the time matters.
type queued struct {
	key   string
	value []byte
}

func (e queued) at() int64 { return collections.KeyInt64(e.key) }

func (e queued) number() string {
	return strconv.FormatInt(collections.KeyInt64(strings.TrimPrefix(e.key, collections.Int64Key(e.at()))), 10)
}

func (s *stage) keepQueue() *queue {
	s.gathers, s.room = true, queueRoom
	return &queue{entries: s.keepMap("waiting"), limit: maxQueued}
}

// add leaves the timers to [queue.schedule].
func (q *queue) add(f *frame.Frame, at int64, value []byte) {
	q.entries.change(f, func(c collections.Collection) {
		if c.Len() >= q.limit {
			f.Fail(fmt.Errorf("flow: key %.100q has %d events that wait for the watermark, which is the limit", f.Key, q.limit))
		} else {
			c.Append(collections.Int64Key(at), value, 0)
		}
	})
}

func (q *queue) first(f *frame.Frame) (_ queued, found bool) {
	return q.find(f, collections.All, false)
}

func (q *queue) lastBefore(f *frame.Frame, at int64) (_ queued, found bool) {
	return q.find(f, collections.Keys{To: collections.Int64Key(at)}, true)
}

func (q *queue) find(f *frame.Frame, keys collections.Keys, backward bool) (e queued, found bool) {
	e.key, e.value, found = q.entries.first(f, keys, backward)
	return e, found
}

func isQueueTimer(name string) bool {
	return strings.HasPrefix(name, releaseTimer) || strings.HasPrefix(name, skipTimer)
}

// schedule sets the timers for the first entry.
func (q *queue) schedule(f *frame.Frame) {
	for _, timer := range f.Timers {
		if isQueueTimer(timer.Name) {
			f.Fail(f.CancelTimer(timer.Name))
		}
	}
	if e, found := q.first(f); found {
		due, number := q.dueAt(f, e.at()), e.number()
		setEventTimer(f, releaseTimer+number, due)
		setEventTimer(f, skipTimer+number, due)
	}
}

func (q *queue) onTimer(f *frame.Frame, middleware []goka.Middleware) error {
	e, found := q.first(f)
	isDue := found && q.dueAt(f, e.at()) <= f.Watermark // a deploy may have put it off
	releases := isDue && strings.HasPrefix(f.Firing.Name, releaseTimer)
	if releases && len(e.value) > 0 && !resume(f, e.value) {
		return nil
	}
	if !releases { // it takes none of the user's functions, and must not fail
		middleware = nil
	}
	return onFiring(func(f *frame.Frame) {
		if isDue {
			q.entries.change(f, func(c collections.Collection) { c.Delete(e.key) })
		}
		if releases {
			q.release(f, e)
		}
		q.schedule(f)
	})(f, middleware)
}
