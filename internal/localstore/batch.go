package localstore

import (
	"encoding/binary"
	"encoding/json"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

// A Batch gathers copies of changes, and their edits of the index.
type Batch struct {
	Partition Partition
	Bytes     int64 // of memory

	arena   []byte
	changes []storage.Change

	// The latest of the first indexed changes for each key. Few batches are ever read, so get makes it.
	index   map[string]int
	indexed int
}

// get returns what the store will have under a key once the batch is written.
func (b *Batch) get(key []byte) ([]byte, error) {
	const indexEntryBytes = 48
	if b.index == nil && len(b.changes) > 0 {
		b.index = map[string]int{}
	}
	for ; b.indexed < len(b.changes); b.indexed++ {
		changed := b.changes[b.indexed].Key
		b.index[string(changed)] = b.indexed
		b.Bytes += int64(indexEntryBytes + len(changed))
	}
	if i, found := b.index[string(key)]; found {
		return b.changes[i].Value, nil
	}
	return b.Partition.Store.Get(key)
}

// set keeps the value until the batch is written.
func (b *Batch) set(key, value []byte) {
	b.changes = append(b.changes, storage.Change{Key: key, Value: value})
	b.Bytes += int64(len(value))
}

// Get returns a key's state as it will be once the batch is written.
func (b *Batch) Get(key string) (record.Change, error) {
	row, err := b.get(b.Partition.rowKey(key))
	if err != nil {
		return record.Change{Key: key}, err
	}
	return ParseRow(key, row)
}

// reserve returns an empty slice with room for n bytes.
func (b *Batch) reserve(n int) []byte {
	const changeBytes, maxArenaBytes = 48, 64 << 10
	b.Bytes += int64(n + changeBytes)
	if n > len(b.arena) {
		b.arena = make([]byte, max(n, min(4*int(b.Bytes), maxArenaBytes)))
	}
	room := b.arena[:0:n]
	b.arena = b.arena[n:]
	return room
}

// Add sets a key's row.
func (b *Batch) Add(c record.Change) {
	size := prefixBytes + len(c.Key) + 1 + len(c.Value)
	if c.KeyMetadata != nil {
		size += binary.MaxVarintLen32 + len(c.KeyMetadata)
	}
	if c.Collections != nil {
		size += binary.MaxVarintLen32 + len(c.Collections)
	}
	if c.Timestamp != 0 {
		size += binary.MaxVarintLen64
	}
	change := storage.Change{Key: append(b.Partition.appendPrefix(b.reserve(size), kindRow), c.Key...)}
	if !c.Empty() {
		change.Value = AppendRow(change.Key[len(change.Key):], c)
	}
	b.changes = append(b.changes, change)
}

// AddRow is Add for a row that stays as it is until the batch is written, and so needs no copy.
func (b *Batch) AddRow(key string, row []byte) {
	b.Add(record.Change{Key: key})
	if len(row) > 0 {
		b.changes[len(b.changes)-1].Value = row
	}
}

// Reindex follows a change of a key's schedule, and keeps the bookmark's counts.
func (b *Batch) Reindex(key string, was, is record.Schedule, mark *Bookmark) {
	edit := func(clock record.Clock, at int64, value []byte) {
		if at != 0 {
			b.changes = append(b.changes, storage.Change{Key: b.Partition.appendIndexKey(b.reserve(prefixBytes+8+len(key)), clock, Due{at, key}), Value: value})
		}
	}
	for clock := range record.Clocks {
		if was.Due[clock] != is.Due[clock] {
			edit(clock, was.Due[clock], nil)
			edit(clock, is.Due[clock], []byte{})
		}
	}
	mark.Timers += int64(is.Timers - was.Timers)
	mark.Expiries += int64(is.Expiries - was.Expiries)
}

// Write stores the batch and a bookmark as one, and empties it. Written apart, a
// crash could keep the bookmark and lose the rows, and no later restore would fetch them.
func (b *Batch) Write(mark Bookmark) error {
	encoded, err := json.Marshal(mark)
	if err != nil {
		return err
	}
	changes := append(b.changes, storage.Change{Key: b.Partition.appendPrefix(nil, kindBookmark), Value: encoded}) //nolint:gocritic // the batch is dropped
	*b = Batch{Partition: b.Partition}
	return b.Partition.Store.Write(changes)
}
