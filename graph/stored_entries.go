package graph

import (
	"cmp"
	"iter"

	"github.com/goka/goka/internal/collections"
)

// A TableReader is a goka.View or a goka.Reader of any type.
type TableReader interface{ collections.Reader }

// An Entry is an entry of a [Map] or [List].
type Entry[K EntryKey, V any] struct {
	Key   K
	Value V
}

// StoredEntries are one key's entries in a view, or in a processor's own partitions. They are safe for
// concurrent use. A loop is no snapshot: it may or may not see changes that happen meanwhile. An error ends it.
type StoredEntries[K EntryKey, V any] struct {
	of    collection[K, V]
	table TableReader
	key   string
}

// In returns a key's entries, for code outside a handler.
func (c collection[K, V]) In(table TableReader, key string) StoredEntries[K, V] {
	return StoredEntries[K, V]{c, table, key}
}

func (s StoredEntries[K, V]) read(read func(collections.Collection) error) error {
	return collections.Read(s.table, s.key, func(set *collections.Set, now int64) error {
		opened, err := set.Open(s.of.declaration(), now)
		if err != nil {
			return err
		}
		return cmp.Or(read(opened), opened.Err())
	})
}

// Get returns an entry's value. If the codec refuses the bytes or panics, the error wraps [ErrUndecodable].
func (s StoredEntries[K, V]) Get(key K) (value V, found bool, err error) {
	err = s.read(func(c collections.Collection) (err error) {
		encoded := encodeKey(key)
		if data := c.Get(encoded); data != nil {
			value, err = s.of.decode(encoded, data)
			found = err == nil
		}
		return err
	})
	return value, found, err
}

// Len returns the number of entries. It does not read them.
func (s StoredEntries[K, V]) Len() (length int64, err error) {
	err = s.read(func(c collections.Collection) error {
		length = c.Len()
		return nil
	})
	return length, err
}

// All returns all entries, in the order of their keys.
func (s StoredEntries[K, V]) All() iter.Seq2[Entry[K, V], error] {
	return s.scan(collections.All, false)
}

// Backward is All in reverse.
func (s StoredEntries[K, V]) Backward() iter.Seq2[Entry[K, V], error] {
	return s.scan(collections.All, true)
}

// From is All for the keys from one on.
func (s StoredEntries[K, V]) From(key K) iter.Seq2[Entry[K, V], error] {
	return s.scan(keysFrom(key), false)
}

// Range is All for the keys from one, included, to another, excluded.
func (s StoredEntries[K, V]) Range(from, to K) iter.Seq2[Entry[K, V], error] {
	return s.scan(keysBetween(from, to), false)
}

// RangeBackward is Range in reverse. It starts with the last key below to.
func (s StoredEntries[K, V]) RangeBackward(from, to K) iter.Seq2[Entry[K, V], error] {
	return s.scan(keysBetween(from, to), true)
}

func (s StoredEntries[K, V]) scan(keys collections.Keys, backward bool) iter.Seq2[Entry[K, V], error] {
	return func(yield func(Entry[K, V], error) bool) {
		wanted := true
		err := s.read(func(c collections.Collection) error {
			for key, data := range c.Scan(keys, backward) {
				value, err := s.of.decode(key, data)
				if err != nil || c.Err() != nil {
					return err
				}
				wanted = yield(Entry[K, V]{decodeKey[K](key), value}, nil)
				if !wanted {
					break
				}
			}
			return nil
		})
		if err != nil && wanted {
			yield(Entry[K, V]{}, err)
		}
	}
}
