package localstore

import (
	"bytes"
	"fmt"

	"github.com/goka/goka/internal/record"
)

// A PlainWrite is a key's latest record without a stamp, for as long as its owner has yet to adopt it.
type PlainWrite struct {
	Offset    int64
	Timestamp int64
	Value     []byte // nil for a tombstone

	// DeletedAt is the offset of the latest tombstone among the key's records that wait, or else NoOffset.
	DeletedAt int64
}

func (s Partition) plainKey(b []byte, key string) []byte {
	return append(s.appendPrefix(b, kindPlain), key...)
}

// PlainWrite returns nil if the key has none.
func (b *Batch) PlainWrite(key string) (*PlainWrite, error) {
	data, err := b.get(b.Partition.plainKey(nil, key))
	if data == nil || err != nil {
		return nil, err
	}
	r := record.NewReader(data)
	w := &PlainWrite{Offset: r.Number(), Timestamp: r.Number(), DeletedAt: r.Number() - 1}
	value, ok := r.Rest()
	if !ok {
		return nil, fmt.Errorf("the stored plain record of key %.100q is malformed", key)
	}
	if w.DeletedAt != w.Offset {
		w.Value = value
	}
	return w, nil
}

// SetPlainWrite removes the key's if w is nil.
func (b *Batch) SetPlainWrite(key string, w *PlainWrite) {
	var data []byte
	if w != nil {
		data = append(record.AppendNumbers(nil, w.Offset, w.Timestamp, w.DeletedAt+1), w.Value...)
	}
	b.set(b.Partition.plainKey(b.reserve(prefixBytes+len(key)), key), data)
}

// NextPlainWrite returns the first key that has one, from the given key on.
func (s Partition) NextPlainWrite(from string) (key string, found bool, err error) {
	place, err := s.first(s.plainKey(nil, from), kindPlain)
	return string(place), place != nil, err
}

// first returns what follows the prefix in the first key of a kind from one on, or nil.
func (s Partition) first(from []byte, kind byte) (rest []byte, err error) {
	err = s.Store.Scan(from, s.appendPrefix(nil, kind+1), func(key, _ []byte) bool {
		rest = bytes.Clone(key)[prefixBytes:]
		return false
	})
	return rest, err
}
