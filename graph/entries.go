package graph

import (
	"fmt"
	"iter"

	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
)

// Entries are one key's entries in a [Map] or [List], as a handler reads them. They may be used
// until the handler returns. An error, such as the codec's, fails the message.
//
// A loop may change the collection as it goes. It then meets the changes that lie ahead of it,
// except for what it appends to a list, and what it adds once the collection has been empty.
type Entries[K EntryKey, V any] struct {
	of     collection[K, V]
	opened opened
}

func (c collection[K, V]) open(e context.Event) Entries[K, V] {
	return Entries[K, V]{c, openOwn(e, c.kept)}
}

// Join returns the entries that the message's key has in another group's table.
// The graph must declare the table with [Graph.Join].
func (c collection[K, V]) Join(e context.Event, table TableTopic) Entries[K, V] {
	return Entries[K, V]{c, openOthers(e, "Join", c.kept, frame.Query{Topic: table.Name(), Join: true})}
}

// Lookup returns the entries that any key has in another group's table.
// The graph must declare the table with [Graph.Lookup].
func (c collection[K, V]) Lookup(e context.Event, table TableTopic, key string) Entries[K, V] {
	return Entries[K, V]{c, openOthers(e, "Lookup", c.kept, frame.Query{Topic: table.Name(), Key: key})}
}

func (e *Entries[K, V]) decode(f *frame.Frame, key string, data []byte) (V, error) {
	if e.opened.query.Topic == f.Targets.Table && e.of.declaration().Type != collections.List { // or the handler cannot put it back
		f.UnknownFields.Note(e.of.Name(), key, e.of.codec, data)
	}
	return e.of.decode(key, data)
}

// Get returns an entry's value, and whether there is such an entry.
func (e Entries[K, V]) Get(key K) (value V, found bool) {
	e.opened.use("Get", func(f *frame.Frame) (err error) {
		encoded := encodeKey(key)
		if data := e.opened.Get(encoded); data != nil {
			value, err = e.decode(f, encoded, data)
			found = err == nil
		}
		return e.opened.query.Explain(err)
	})
	return value, found
}

// Len returns the number of entries. It does not read them.
func (e Entries[K, V]) Len() (length int64) {
	e.opened.use("Len", func(*frame.Frame) error {
		length = e.opened.Len()
		return nil
	})
	return length
}

// All returns all entries, in the order of their keys.
func (e Entries[K, V]) All() iter.Seq2[K, V] { return e.scan("All", collections.All, false) }

// Backward is All in reverse.
func (e Entries[K, V]) Backward() iter.Seq2[K, V] { return e.scan("Backward", collections.All, true) }

// From is All for the keys from one on.
func (e Entries[K, V]) From(key K) iter.Seq2[K, V] { return e.scan("From", keysFrom(key), false) }

// Range is All for the keys from one, included, to another, excluded.
func (e Entries[K, V]) Range(from, to K) iter.Seq2[K, V] {
	return e.scan("Range", keysBetween(from, to), false)
}

// RangeBackward is Range in reverse. It starts with the last key below to.
func (e Entries[K, V]) RangeBackward(from, to K) iter.Seq2[K, V] {
	return e.scan("RangeBackward", keysBetween(from, to), true)
}

func (e Entries[K, V]) scan(method string, keys collections.Keys, backward bool) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		e.opened.use(method, func(f *frame.Frame) error {
			for key, data := range e.opened.Scan(keys, backward) {
				value, err := e.decode(f, key, data)
				if err != nil {
					return e.opened.query.Explain(err)
				}
				if !yield(decodeKey[K](key), value) || !e.opened.use(method, func(*frame.Frame) error { return nil }) {
					break
				}
			}
			return nil
		})
	}
}

// write is given the encoded key of the entry that it may replace, or nil.
func (e *Entries[K, V]) write(method string, replaces *string, value V, write func(data []byte, expires int64)) {
	e.opened.use(method, func(f *frame.Frame) error {
		data, err := e.of.codec.Encode(value)
		if err == nil && replaces != nil && f.UnknownFields.In(e.of.Name(), *replaces) {
			data, err = frame.KeepUnknownFields(e.of.codec, e.opened.Get(*replaces), data)
		}
		if err != nil {
			return fmt.Errorf("encode an entry of collection %s: %w", e.of.Name(), err)
		}
		write(data, f.ExpiryIn(e.of.declaration()))
		return f.CollectionsChanged()
	})
}

// MapEntries are [Entries] that a handler may change. It sees its own changes,
// and they take effect only if it succeeds.
type MapEntries[K EntryKey, V any] struct{ Entries[K, V] }

// Put adds an entry, or replaces its value. If the handler has read the entry, stored JSON fields that V lacks are kept.
func (m MapEntries[K, V]) Put(key K, value V) {
	encoded := encodeKey(key)
	m.write("Put", &encoded, value, func(data []byte, expires int64) { m.opened.Put(encoded, data, expires) })
}

// Delete removes an entry, if there is one.
func (m MapEntries[K, V]) Delete(key K) {
	m.opened.change("Delete", func() { m.opened.Delete(encodeKey(key)) })
}

// DeleteRange removes the entries from one key, included, to another, excluded. It takes as long as counting them.
func (m MapEntries[K, V]) DeleteRange(from, to K) {
	m.opened.change("DeleteRange", func() { m.opened.DeleteRange(keysBetween(from, to)) })
}

// Clear removes all entries. It is quick however many there are.
func (m MapEntries[K, V]) Clear() { m.opened.change("Clear", m.opened.Clear) }

// ListEntries are [Entries] that a handler may change. It sees its own changes,
// and they take effect only if it succeeds.
type ListEntries[V any] struct{ Entries[int64, V] }

// Append adds an entry at the end, and returns its index.
func (l ListEntries[V]) Append(value V) (index int64) {
	l.write("Append", nil, value, func(data []byte, expires int64) { index = l.opened.Append("", data, expires) })
	return index
}

// KeepLast trims the front, so that at most n entries are left.
func (l ListEntries[V]) KeepLast(n int64) {
	l.opened.change("KeepLast", func() { l.opened.DeleteRange(keysBetween(0, l.opened.NextIndex()-max(n, 0))) })
}

// DeleteBefore trims the front, up to the given index, which stays.
func (l ListEntries[V]) DeleteBefore(index int64) {
	l.opened.change("DeleteBefore", func() { l.opened.DeleteRange(keysBetween(0, index)) })
}

// Clear removes all entries. It is quick however many there are.
func (l ListEntries[V]) Clear() { l.opened.change("Clear", l.opened.Clear) }
