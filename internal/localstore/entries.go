package localstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/record"
)

// Entries are those of one key's collections. They implement [collections.Stored].
type Entries struct {
	Partition Partition
	Key       string
}

// HasEntries reports whether any key of the partition has one stored.
func (s Partition) HasEntries() (found bool, err error) {
	_, found, err = s.NextWithEntries(nil)
	return found, err
}

// NextWithEntries returns the first key that has entries stored, after the given one or else of all.
// The keys come in the order of their entries.
func (s Partition) NextWithEntries(after *string) (key string, found bool, err error) {
	from := s.appendPrefix(nil, kindEntry)
	if after != nil {
		from = Entries{s, *after}.storeKey(nil, collections.AllSlots.To)
	}
	place, err := s.first(from, kindEntry)
	r := record.NewReader(place)
	return string(r.Field()), place != nil, err
}

func (e Entries) storeKey(b []byte, slot string) []byte {
	return record.AppendEntryPlace(e.Partition.appendPrefix(b, kindEntry), e.Key, slot)
}

// Get returns nil for a slot that holds nothing.
func (e Entries) Get(slot string) ([]byte, error) {
	return e.Partition.get(e.storeKey(nil, slot))
}

// Page returns up to limit entries from one end of the slots.
func (e Entries) Page(slots record.Interval, backward bool, limit int) (page []record.Entry, err error) {
	err = e.Partition.whole(func() (err error) {
		page, err = e.page(slots, backward, limit)
		return err
	})
	return page, err
}

func (e Entries) page(slots record.Interval, backward bool, limit int) (page []record.Entry, err error) {
	from, to, size := e.storeKey(nil, slots.From), e.storeKey(nil, slots.To), 0
	add := func(key, value []byte) bool {
		page = append(page, record.Entry{Slot: string(key[len(from)-len(slots.From):]), Value: bytes.Clone(value)})
		size += len(key) + len(value)
		return len(page) < limit && size < pageBytes
	}
	if backward {
		err = e.Partition.Store.ScanBackward(from, to, add)
	} else {
		err = e.Partition.Store.Scan(from, to, add)
	}
	return page, err
}

// Each visits all of them in order, also those that the key's row hides.
func (e Entries) Each(visit func(record.Entry) error) error {
	for slots := collections.AllSlots; ; {
		page, err := e.Page(slots, false, pageRows)
		if len(page) == 0 || err != nil {
			return err
		}
		for _, entry := range page {
			if err := visit(entry); err != nil {
				return err
			}
		}
		slots = slots.Past(page[len(page)-1].Slot, false)
	}
}

// Collections returns those of a row of this partition. The owner is nil if they are only to be read.
func (s Partition) Collections(row record.Change, owner *collections.Owner) (*collections.Set, error) {
	set, err := collections.Parse(row.Collections, Entries{s, row.Key}, owner)
	if err != nil {
		return nil, fmt.Errorf("key %.100q: %w", row.Key, err)
	}
	return set, nil
}

// FindCollections is [Partitions.Find] for a key's collections. It returns nil if there are none.
func (all Partitions) FindCollections(key string, home int32) (*collections.Set, error) {
	row, err := all.Current(key, home)
	if row.Collections == nil || err != nil {
		return nil, err
	}
	return all[all.indexOf(row.Partition)].pinned().Collections(row.Change, nil)
}

// AddEntry keeps the entry's value until the batch is written.
func (b *Batch) AddEntry(key string, e record.Entry, mark *Bookmark) {
	mark.Version = versionWithCollections
	room := b.reserve(prefixBytes + binary.MaxVarintLen32 + len(key) + len(e.Slot))
	b.set(Entries{b.Partition, key}.storeKey(room, e.Slot), e.Value)
}

// Entry returns what a slot will hold once the batch is written, or nil.
func (b *Batch) Entry(key, slot string) ([]byte, error) {
	return b.get(Entries{b.Partition, key}.storeKey(nil, slot))
}

// NoteCollections takes those of a row.
func (b *Bookmark) NoteCollections(encoded []byte) {
	if encoded == nil {
		return
	}
	b.Version = versionWithCollections
	for _, d := range collections.DeclarationsIn(encoded) {
		if kept := (Collection{d.Name, d.Type}); !collections.IsOwn(d.Name) && !slices.Contains(b.Collections, kept) {
			b.Collections = append(b.Collections, kept)
		}
	}
}

// Holds reports whether some key has entries in a collection. It may read all rows.
func (s Partition) Holds(c Collection) (bool, error) {
	errFound := errors.New("found")
	err := s.EachPage(func(rows []record.Change) error {
		for _, row := range rows {
			if slices.Contains(collections.DeclarationsIn(row.Collections), collections.Declaration{Name: c.Name, Type: c.Type}) {
				return errFound
			}
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// A Collection is one that some key of the partition has had.
type Collection struct {
	Name string           `json:"name"`
	Type collections.Type `json:"type"`
}
