package shelf

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

// Shelves are some partitions of one table, read as a whole.
//
// A key has rows in several of them once the topic has grown. The row with the
// highest timestamp is then its state. Among equals it is the one in the key's
// home, which is the partition that the declared partitioner names.
type Shelves []Shelf

// Stored returns the partitions that a store holds anything of.
func Stored(store storage.Store) (all Shelves, err error) {
	end := Shelf{Partition: math.MaxInt32}.appendPrefix(nil, kindBookmark)
	for from := (Shelf{}); ; from.Partition = all[len(all)-1].Partition + 1 {
		known := len(all)
		err := store.Scan(from.appendPrefix(nil, kindBookmark), end, func(key, _ []byte) bool {
			all = append(all, Shelf{Store: store, Partition: int32(binary.BigEndian.Uint32(key))})
			return false
		})
		if err != nil || len(all) == known {
			return all, err
		}
	}
}

// A Row is a key's state in one partition.
type Row struct {
	record.Change
	Partition int32
}

func (r Row) supersedes(other Row, home int32) bool {
	if r.Timestamp != other.Timestamp {
		return r.Timestamp > other.Timestamp
	}
	return r.Partition == home || other.Partition != home && r.Partition > other.Partition
}

// Find returns a key's value or nil, whatever partitioner wrote it.
func (all Shelves) Find(key string, home int32) ([]byte, error) {
	latest, err := all.Latest(Row{Change: record.Change{Key: key}}, home)
	if latest.Value == nil || err != nil {
		return nil, err
	}
	return all[0].Visible(latest.Change), nil
}

// Latest returns the row of another partition that supersedes the given one, or
// else that one. Any row supersedes an empty one.
func (all Shelves) Latest(latest Row, home int32) (Row, error) {
	first := max(slices.IndexFunc(all, func(s Shelf) bool { return s.Partition == home }), 0)
	for i := range all {
		s := all[(first+i)%len(all)]
		if !latest.Empty() && !s.maySupersede(latest, home) {
			continue
		}
		state, err := s.Get(latest.Key)
		if err != nil {
			return latest, err
		}
		if row := (Row{state, s.Partition}); !row.Empty() && (latest.Empty() || row.supersedes(latest, home)) {
			latest = row
		}
	}
	return latest, nil
}

func (s Shelf) maySupersede(r Row, home int32) bool {
	switch s.Partition {
	case r.Partition:
		return false
	case home:
		return true
	}
	newest := Row{Partition: s.Partition}
	if s.NewestStray != nil {
		newest.Timestamp = s.NewestStray.Load()
	}
	return newest.supersedes(r, home)
}

// From returns the keys with a value, from the given one on and in order.
func (all Shelves) From(from string, home func(key string) int32) iter.Seq2[record.Change, error] {
	return func(yield func(record.Change, error) bool) {
		for rows, err := range all.ByKey(from) {
			if err != nil {
				yield(record.Change{}, err)
				return
			}
			latest := rows[0]
			for _, row := range rows[1:] {
				if row.supersedes(latest, home(row.Key)) {
					latest = row
				}
			}
			if all[0].Visible(latest.Change) != nil && !yield(latest.Change, nil) {
				return
			}
		}
	}
}

// ByKey returns the rows of each key, from the given one on and in order. The slice is
// reused. It reads a page at a time, so it holds nothing open while its caller works.
func (all Shelves) ByKey(from string) iter.Seq2[[]Row, error] {
	type cursor struct {
		Shelf
		page []record.Change
		next string
	}
	return func(yield func([]Row, error) bool) {
		var cursors, lowest []*cursor
		for _, s := range all {
			cursors = append(cursors, &cursor{Shelf: s, next: from})
		}
		var rows []Row
		for {
			lowest = lowest[:0]
			for _, c := range cursors {
				if len(c.page) == 0 {
					var err error
					if c.page, err = c.Page(c.next); err != nil {
						yield(nil, err)
						return
					}
				}
				switch {
				case len(c.page) == 0:
				case len(lowest) == 0 || c.page[0].Key < lowest[0].page[0].Key:
					lowest = append(lowest[:0], c)
				case c.page[0].Key == lowest[0].page[0].Key:
					lowest = append(lowest, c)
				}
			}
			if len(lowest) == 0 {
				return
			}
			cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return len(c.page) == 0 })
			rows = rows[:0]
			for _, c := range lowest {
				rows = append(rows, Row{c.page[0], c.Partition})
				if len(c.page) == 1 {
					c.next = After(c.page[0].Key)
				}
				c.page = c.page[1:]
			}
			if !yield(rows, nil) {
				return
			}
		}
	}
}

// Forget removes those of the given rows that still have no value. Nothing else may write meanwhile.
func Forget(store storage.Store, rows []Row) error {
	var changes []storage.Change
	for _, row := range rows {
		s := Shelf{Store: store, Partition: row.Partition}
		now, err := s.Get(row.Key)
		if err != nil {
			return err
		}
		if now.Value == nil {
			changes = append(changes, storage.Change{Key: s.rowKey(row.Key)})
		}
	}
	return store.Write(changes)
}
