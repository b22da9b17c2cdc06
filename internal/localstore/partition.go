// Package localstore lays out the partitions of a table in one store.
package localstore

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

// A Partition is one partition's part of a store. Its keys start with the partition
// number and a kind, so bookkeeping cannot collide with an application's keys.
type Partition struct {
	Store  storage.Store
	Number int32
	Now    func() time.Time // for expiry; nil for the real clock

	// Era is for a reader that does not own the partition. It returns zero while
	// rows are missing, and another number each time that they are all there again.
	Era func() int64
	// LatestStray follows [Bookmark.StraysUntil]. It is nil if that is not known.
	LatestStray *atomic.Int64
}

const (
	kindBookmark = 0
	kindRow      = 1
	kindIndex    = 2 // and one more for each further clock
	kindEntry    = kindIndex + byte(record.Clocks)
	kindPlain    = kindEntry + 1
	kindEnd      = 0xff

	prefixBytes         = 4 + 1
	pageRows, pageBytes = 256, 256 << 10

	// Version is the format of a partition that has never had a collection.
	Version                = 1
	versionWithCollections = 2

	// A row's first byte holds flags. Then come the timestamp, the metadata and the collections, if any, and the value.
	rowAbsent      = 1 << 0
	rowKeyMetadata = 1 << 1
	rowTimestamp   = 1 << 2
	rowCollections = 1 << 3
)

// A Bookmark says which changelog the rows came from, and how far they go.
type Bookmark struct {
	Version  int             `json:"version"`
	TopicID  string          `json:"topic"`
	Position record.Position `json:"position"`

	// CaughtUp is a time at which no tombstone had been missed.
	CaughtUp time.Time `json:"caughtUp"`

	// Inputs are the topics that the table was built from.
	Inputs []record.InputID `json:"inputs"`

	// Partitions is the topic's count, once this one has caught up.
	Partitions int32 `json:"partitions,omitzero"`
	// Timers counts those that are pending, and Expiries the values and collections that are due some time.
	Timers   int64 `json:"timers,omitzero"`
	Expiries int64 `json:"expiries,omitzero"`

	// Collections are those that may be in some row.
	Collections []Collection `json:"collections,omitzero"`

	// Swept says that an owner has removed all entries that no head names.
	Swept bool `json:"swept,omitzero"`

	// Adopting says that the owner of Position's epoch is known to adopt plain records.
	Adopting bool `json:"adopting,omitzero"`

	// Holes is about the latest offsets without a record that the copy has passed.
	Holes Holes `json:"holes,omitzero"`
	// Reached is how far the rows go, if Position is held back, as before a stale record. Doubted
	// has the offsets of the stale records that compaction may have kept in place of the right ones.
	Reached int64   `json:"reached,omitzero"`
	Doubted []int64 `json:"doubted,omitzero"`

	// A whole copy has these. Strays says that it has stored a key which the declared
	// partitioner puts elsewhere. Deletions counts all that it has ever stored.
	Strays    bool  `json:"strays,omitzero"`
	Deletions int64 `json:"deletions,omitzero"`
	// LatestStray is the highest timestamp that such a key has had.
	LatestStray int64 `json:"latestStray,omitzero"`
}

// StraysUntil returns a time that no row here is later than, if its key's home is elsewhere.
func (b *Bookmark) StraysUntil() int64 {
	if b.Strays && b.LatestStray == 0 {
		return math.MaxInt64 // an earlier release did not note it
	}
	return b.LatestStray
}

// NoteStray takes the timestamp of a row whose key's home is elsewhere.
func (b *Bookmark) NoteStray(timestamp int64) {
	b.LatestStray, b.Strays = max(b.StraysUntil(), timestamp), true
}

// Holes says which records may have made compaction drop others before a copy had read those.
type Holes struct {
	Below    int64 `json:"below"`             // where the changelog ended then
	At       int64 `json:"at"`                // when that was
	OverRows bool  `json:"overRows,omitzero"` // the copy had rows from an earlier time
}

// NoteInputs adds to b.Inputs.
func (b *Bookmark) NoteInputs(cursors []record.Cursor) {
	for _, c := range cursors {
		if !slices.Contains(b.Inputs, c.Input) {
			b.Inputs = append(b.Inputs, c.Input)
		}
	}
}

func (s Partition) appendPrefix(b []byte, kind byte) []byte {
	return append(binary.BigEndian.AppendUint32(b, uint32(s.Number)), kind)
}

func (s Partition) rowKey(key string) []byte {
	return append(s.appendPrefix(make([]byte, 0, prefixBytes+len(key)), kindRow), key...)
}

// Bookmark returns nil for an empty partition.
func (s Partition) Bookmark() (*Bookmark, error) {
	data, err := s.Store.Get(s.appendPrefix(nil, kindBookmark))
	if data == nil || err != nil {
		return nil, err
	}
	b := new(Bookmark)
	err = json.Unmarshal(data, b)
	if b.Version != Version && b.Version != versionWithCollections {
		return nil, record.UnknownVersion("local store", b.Version, versionWithCollections)
	}
	return b, err
}

// Row returns a key's state as it is stored, or nil.
func (s Partition) Row(key string) ([]byte, error) { return s.get(s.rowKey(key)) }

// Get returns a key's state, which is empty if there is none.
func (s Partition) Get(key string) (record.Change, error) {
	row, err := s.Row(key)
	if err != nil {
		return record.Change{Key: key}, err
	}
	return ParseRow(key, row)
}

// Value returns a key's value, or nil if it has none or it has expired.
func (s Partition) Value(key string) ([]byte, error) {
	row, err := s.Get(key)
	return s.Visible(row), err
}

// Visible returns a row's value, or nil if it has expired.
func (s Partition) Visible(row record.Change) []byte { return row.Visible(s.Time) }

// Time returns what expiry is judged by.
func (s Partition) Time() time.Time {
	if s.Now == nil {
		return time.Now()
	}
	return s.Now()
}

// Page returns the first rows from a key on, in order. There may be more unless it returns none.
func (s Partition) Page(from string) (rows []record.Change, err error) {
	bytes := 0
	scanErr := s.scanRows(Span{From: from}, func(key, row []byte) bool {
		var c record.Change
		c, err = ParseRow(string(key[prefixBytes:]), slices.Clone(row))
		rows, bytes = append(rows, c), bytes+len(key)+len(row)
		return err == nil && len(rows) < pageRows && bytes < pageBytes
	})
	return rows, cmp.Or(scanErr, err)
}

// EachPage passes all rows to visit, in order and a page at a time.
func (s Partition) EachPage(visit func([]record.Change) error) error {
	for from := ""; ; {
		page, err := s.Page(from)
		if len(page) == 0 || err != nil {
			return err
		}
		if err := visit(page); err != nil {
			return err
		}
		from = record.After(page[len(page)-1].Key)
	}
}

// ParseRow decodes a row. No bytes stand for no state.
func ParseRow(key string, row []byte) (record.Change, error) {
	c := record.Change{Key: key}
	if len(row) == 0 {
		return c, nil
	}
	if row[0]&^(rowAbsent|rowKeyMetadata|rowTimestamp|rowCollections) != 0 {
		return c, fmt.Errorf("the stored row of key %.100q is of a kind that this release of goka does not know", key)
	}
	flags, r := row[0], record.NewReader(row[1:])
	if flags&rowTimestamp != 0 {
		c.Timestamp = r.Number()
	}
	if flags&rowKeyMetadata != 0 {
		c.KeyMetadata = r.Field()
	}
	if flags&rowCollections != 0 {
		c.Collections = r.Field()
	}
	rest, ok := r.Rest()
	if !ok {
		return record.Change{Key: key}, fmt.Errorf("the stored row of key %.100q is malformed", key)
	}
	if flags&rowAbsent == 0 {
		c.Value = rest
	}
	return c, nil
}

// BareValue is a quick ParseRow for the usual row, which has a value and nothing else but perhaps winners.
func BareValue(row []byte) (value []byte, winners record.Winners, ok bool) {
	switch {
	case len(row) > 0 && row[0] == 0:
		return row[1:], nil, true
	case len(row) > 1 && row[0] == rowKeyMetadata && row[1] < 0x80 && 2+int(row[1]) <= len(row): // the length takes one byte
		winners, ok = record.OnlyWinners(row[2 : 2+row[1]])
		return row[2+row[1]:], winners, ok
	}
	return nil, nil, false
}

// AppendRow is the reverse of ParseRow.
func AppendRow(b []byte, c record.Change) []byte {
	if c.Empty() {
		return b
	}
	flags := len(b)
	b = append(b, 0)
	if c.Value == nil {
		b[flags] |= rowAbsent
	}
	if c.Timestamp != 0 {
		b[flags] |= rowTimestamp
		b = binary.AppendUvarint(b, uint64(c.Timestamp))
	}
	if c.KeyMetadata != nil {
		b[flags] |= rowKeyMetadata
		b = record.AppendField(b, c.KeyMetadata)
	}
	if c.Collections != nil {
		b[flags] |= rowCollections
		b = record.AppendField(b, c.Collections)
	}
	return append(b, c.Value...)
}

// Clear empties the partition, and reports whether it held anything.
func (s Partition) Clear() (bool, error) {
	found, err := s.Bookmark()
	if found == nil || err != nil {
		return false, err
	}
	return true, s.Store.DeleteRange(s.appendPrefix(nil, kindBookmark), s.appendPrefix(nil, kindEnd))
}

// A Due is an entry of a clock's index, which holds each key once, under the
// earliest time at which that clock must attend to it.
type Due struct {
	At  int64
	Key string
}

// After returns the lowest entry above d.
func (d Due) After() Due { return Due{d.At, record.After(d.Key)} }

func (s Partition) appendIndexKey(b []byte, clock record.Clock, d Due) []byte {
	b = s.appendPrefix(b, kindIndex+byte(clock))
	return append(binary.BigEndian.AppendUint64(b, uint64(d.At)), d.Key...)
}

// Dues returns the first entries of an index from one on, in order. There may
// be more unless it returns none.
func (s Partition) Dues(clock record.Clock, from Due) (page []Due, err error) {
	bytes := 0
	err = s.Store.Scan(s.appendIndexKey(nil, clock, from), s.appendPrefix(nil, kindIndex+byte(clock)+1), func(key, _ []byte) bool {
		if len(key) >= prefixBytes+8 {
			page = append(page, Due{int64(binary.BigEndian.Uint64(key[prefixBytes:])), string(key[prefixBytes+8:])})
		}
		bytes += len(key)
		return len(page) < pageRows && bytes < pageBytes
	})
	return page, err
}
