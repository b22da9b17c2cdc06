package window

import (
	"reflect"
	"sync"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// Behind a change of key, the partitions that read history keep to the [record.Room] that these handlers state.

// manyWindows bounds the room's time, since each message copies all the windows of its key.
const manyWindows = 1000

// roomy lets an app ask for the room before any handler has run, with no exported method.
type roomy = frame.Roomy

// bufferRoom is for records that lie in collections, where their age makes no difference.
// It leaves most of the limit to those that wait in any case.
func bufferRoom(limit int) record.Room { return record.Room{Messages: max(int64(limit)/4, 1)} }

// rooms works out those of an aggregation.
type rooms struct {
	hopMs, each int64       // between the ends of two windows at the least, and how many one record opens at the most
	byCount     record.Room // what MaxOpen allows

	once    sync.Once
	canGrow bool // an aggregate, with its records
}

// newRooms gives a third of the windows that are not open in any case to the time, and a third to the messages.
func newRooms(w Windows, graceMs int64, maxOpen int) *rooms {
	r := &rooms{hopMs: w.hopMs, each: 1}
	switch w.kind {
	case fixed:
		r.each = (w.sizeMs + w.hopMs - 1) / w.hopMs
	case sessions:
		r.hopMs = w.sizeMs
	case byCalendar:
		r.hopMs = int64(w.calendar.days+28*w.calendar.months) * (23 * time.Hour).Milliseconds()
	default:
		return &rooms{byCount: bufferRoom(defaultMaxBuffered)}
	}
	free := int64(maxOpen) - r.each - graceMs/r.hopMs - 1
	if free <= 0 { // the keys must have records in few of their windows
		free = int64(maxOpen)
	}
	r.byCount = record.Room{Millis: min(free, maxMs/r.hopMs) * r.hopMs / 3, Messages: max(free/3/r.each, 1)}
	return r
}

// atFirst is the room while the size of an aggregate is unknown.
func (r *rooms) atFirst() record.Room {
	if r.hopMs == 0 {
		return r.byCount
	}
	return r.byCount.Within(record.DefaultRoom)
}

// stateRoomFor is given the windows that the key has just stored. It allows more than the default as far as a key's record
// has space. An aggregate that can grow may do so with each message, so its size says nothing of how much time fits.
func stateRoomFor[A any](r *rooms, e goka.Event, aggregate A, open int) {
	r.once.Do(func() { r.canGrow = canGrow(reflect.TypeOf(aggregate)) })
	host := frame.WindowHostOf(e)
	fit := int64(host.MaxValueBytes()/4) / int64(len(host.Value())/open+1)
	bySize := record.Room{Millis: record.DefaultRoom.Millis, Messages: max(fit/r.each, record.DefaultRoom.Messages)}
	if !r.canGrow {
		bySize.Millis = max(bySize.Millis, min(fit, manyWindows)*r.hopMs)
	}
	host.StateRoom(bySize.Within(r.byCount))
}

// canGrow is false for a type that has only numbers, booleans and times.
func canGrow(t reflect.Type) bool {
	switch {
	case t == nil:
		return true
	case t.Kind() == reflect.Array:
		return canGrow(t.Elem())
	case t.Kind() != reflect.Struct:
		return t.Kind() > reflect.Complex128
	}
	for field := range t.Fields() {
		if canGrow(field.Type) {
			return t != reflect.TypeFor[time.Time]()
		}
	}
	return false
}
