package flow

import (
	"bytes"
	"fmt"

	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/handlers"
)

// The operators work on the state of the frame's key, and leave any failure in the frame.

// setState deletes the key's value if it is given nil. It returns false if there was none to delete.
func setState(f *frame.Frame, data []byte) (changed bool) {
	if data == nil && f.State == nil {
		return false
	}
	f.Fail(f.Put(data))
	return true
}

// storeAsRead is setState for a message's own bytes. They are copied, since they may be part of a much larger buffer.
func storeAsRead(f *frame.Frame, m message) (changed bool) {
	return setState(f, bytes.Clone(m.encoded))
}

// parseState returns the zero value if the key has no state.
func parseState[T any](f *frame.Frame, parse func([]byte) (T, error)) (state T, ok bool) {
	if f.State == nil {
		return state, true
	}
	return parseStored(f, f.State, parse)
}

// parseStored is for the key's value or one of its entries.
func parseStored[T any](f *frame.Frame, data []byte, parse func([]byte) (T, error)) (state T, ok bool) {
	state, err := parse(data)
	if err != nil {
		f.Fail(frame.Query{Topic: f.Targets.Table, Key: f.Key}.Explain(fmt.Errorf("decode the state: %w", err)))
	}
	return state, err == nil
}

// A result is the table of a stage whose values are its rows.
type result struct {
	*outlet
	table string
}

func (s *stage) result(c *format, inlets ...inlet) result {
	s.needsCodec(c)
	return result{newOutlet(s.provenance(inlets...), c), s.table()}
}

// row returns nil if the key has none.
func (r result) row(f *frame.Frame) (row any, ok bool) {
	stored, ok := r.format.storedSide(f, f.State)
	return stored.value, ok
}

// replace stores a new row, and tells the steps that follow.
func (r result) replace(f *frame.Frame, row any) { r.set(f, row, nil) }

// update is replace for a row that was made from the stored one, whose unknown fields it keeps.
func (r result) update(f *frame.Frame, row any) { r.set(f, row, f.State) }

func (r result) set(f *frame.Frame, row any, madeFrom []byte) {
	m := messageOf(f, payload{value: row})
	data, ok := m.bytesIn(f, r.format, r.table)
	if !ok {
		return
	}
	stored, err := frame.KeepUnknownFields(r.format.codec, madeFrom, data)
	if err != nil {
		f.Fail(err)
		return
	}
	setState(f, stored)
	m.encoded, m.format = data, r.format
	r.push(f, m)
}

func (r result) delete(f *frame.Frame) {
	if setState(f, nil) {
		r.push(f, deletionOf(f))
	}
}

// keepRows has a stage store what an inlet is sent, as it comes.
func (s *stage) keepRows(in inlet) result {
	out := s.result(in.format, in)
	s.overwrites, in.storedRow = in.later == nil, stateIsRow
	in.bind(func(f *frame.Frame, m message) {
		if storeAsRead(f, m) {
			out.push(f, m)
		}
	})
	return out
}

// A keptMap is a map from strings to bytes that each key has beside its value.
type keptMap struct{ declared collections.Declaration }

func (s *stage) keepMap(name string) keptMap { return s.keepCollection(name, collections.StringMap) }

func (s *stage) keepCollection(name string, kind collections.Type) keptMap {
	declared := collections.Declaration{Name: name, Type: kind}
	s.collections = append(s.collections, handlers.NewKept(declared))
	return keptMap{declared}
}

// read does nothing once the message has failed.
func (k keptMap) read(f *frame.Frame, use func(collections.Collection)) (ok bool) {
	entries, err := f.Collection(k.declared)
	if err == nil && f.Err == nil {
		use(entries)
		err = frame.Query{Topic: f.Targets.Table, Key: f.Key}.Explain(entries.Err())
	}
	f.Fail(err)
	return f.Err == nil
}

// first returns the first entry among some keys, or going backward the last.
func (k keptMap) first(f *frame.Frame, keys collections.Keys, backward bool) (key string, value []byte, found bool) {
	if f.Collections == nil {
		return "", nil, false
	}
	ok := k.read(f, func(c collections.Collection) {
		c.Scan(keys, backward)(func(entryKey string, entry []byte) bool {
			key, value, found = entryKey, entry, true
			return false
		})
	})
	return key, value, found && ok
}

func (k keptMap) change(f *frame.Frame, change func(collections.Collection)) {
	if k.read(f, change) {
		f.Fail(f.CollectionsChanged())
	}
}

// A slot holds one more value for each key, beside the row that views see.
type slot struct {
	entries keptMap
	format  *format
}

func (s *stage) keepSlot(name string, c *format) slot { return slot{s.keepMap(name), c} }

func (s slot) get(f *frame.Frame) (value side, ok bool) {
	data := s.bytes(f)
	if f.Err != nil {
		return side{}, false
	}
	return s.format.storedSide(f, data)
}

// bytes returns nil if the slot is empty.
func (s slot) bytes(f *frame.Frame) (data []byte) {
	s.entries.read(f, func(c collections.Collection) { data = c.Get("") })
	return data
}

// set empties the slot if it is given nil.
func (s slot) set(f *frame.Frame, data []byte) {
	s.entries.change(f, func(c collections.Collection) {
		if data != nil {
			c.Put("", data, 0)
		} else if c.Len() > 0 {
			c.Delete("")
		}
	})
}
