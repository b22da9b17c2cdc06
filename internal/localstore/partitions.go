package localstore

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

// Partitions are some partitions of one table, read as a whole.
//
// A key has rows in several of them once the topic has grown, or if a writer has
// misplaced it. Its state is then the value in its home, which is the partition
// that the declared partitioner names. If there is none, it is the latest row.
type Partitions []Partition

// Stored returns the partitions that a store holds anything of.
func Stored(store storage.Store) (all Partitions, err error) {
	end := Partition{Number: math.MaxInt32}.appendPrefix(nil, kindBookmark)
	for from := (Partition{}); ; from.Number = all[len(all)-1].Number + 1 {
		known := len(all)
		err := store.Scan(from.appendPrefix(nil, kindBookmark), end, func(key, _ []byte) bool {
			all = append(all, Partition{Store: store, Number: int32(binary.BigEndian.Uint32(key))})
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

func (r Row) isValueAt(home int32) bool {
	return r.Partition == home && (r.Value != nil || r.Collections != nil)
}

func (r Row) supersedes(other Row, home int32) bool {
	switch {
	case r.isValueAt(home) || other.isValueAt(home):
		return r.Partition == home
	case r.Timestamp != other.Timestamp:
		return r.Timestamp > other.Timestamp
	}
	return r.Partition == home || other.Partition != home && r.Partition > other.Partition
}

// current returns the one of a key's rows that is its state.
func current(rows []Row, home func(key string) int32) Row {
	best := rows[0]
	for _, row := range rows[1:] {
		if row.supersedes(best, home(row.Key)) {
			best = row
		}
	}
	return best
}

// Find returns a key's value or nil, whatever partitioner wrote it.
func (all Partitions) Find(key string, home int32) ([]byte, error) {
	row, err := all.Current(key, home)
	if row.Value == nil || err != nil {
		return nil, err
	}
	return all[0].Visible(row.Change), nil
}

// Current returns the row that is a key's state. It is empty if there is none.
func (all Partitions) Current(key string, home int32) (best Row, err error) {
	first := max(slices.IndexFunc(all, func(s Partition) bool { return s.Number == home }), 0)
	for i := 0; i < len(all) && !best.isValueAt(home); i++ {
		s := all[(first+i)%len(all)]
		state, err := s.Get(key)
		if err != nil {
			return Row{}, err
		}
		if row := (Row{state, s.Number}); !row.Empty() && (best.Empty() || row.supersedes(best, home)) {
			best = row
		}
	}
	return best, nil
}

// From returns the keys with a value, from the given one on and in order.
func (all Partitions) From(from string, home func(key string) int32) iter.Seq2[record.Change, error] {
	return func(yield func(record.Change, error) bool) {
		for rows, err := range all.ByKey(from) {
			if err != nil {
				yield(record.Change{}, err)
				return
			}
			row := current(rows, home)
			if all[0].Visible(row.Change) != nil && !yield(row.Change, nil) {
				return
			}
		}
	}
}

// ByKey returns the rows of each key, from the given one on and in order. The slice is
// reused. It reads a page at a time, so it holds nothing open while its caller works.
func (all Partitions) ByKey(from string) iter.Seq2[[]Row, error] {
	type cursor struct {
		Partition
		page []record.Change
		next string
	}
	return func(yield func([]Row, error) bool) {
		var cursors, lowest []*cursor
		for _, s := range all {
			cursors = append(cursors, &cursor{Partition: s, next: from})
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
				rows = append(rows, Row{c.page[0], c.Number})
				if len(c.page) == 1 {
					c.next = record.After(c.page[0].Key)
				}
				c.page = c.page[1:]
			}
			if !yield(rows, nil) {
				return
			}
		}
	}
}

// Rehome is for a topic that has grown, and gives keys new homes. A key keeps its
// state, unless its new home holds a row that is no older, of which changed is told.
// All other rows are removed, or they could come back. Nothing else may write meanwhile.
func (all Partitions) Rehome(was, is func(key string) int32, changed func(record.Change) error) error {
	for rows, err := range all.ByKey("") {
		if err != nil {
			return err
		}
		state := current(rows, was)
		var removals []storage.Change
		var arrived *Row
		for _, row := range rows {
			switch {
			case row.Partition == state.Partition:
			case row.Partition == is(row.Key) && row.Timestamp >= state.Timestamp:
				arrived = &row
			default:
				removals = append(removals, storage.Change{Key: Partition{Number: row.Partition}.rowKey(row.Key)})
			}
		}
		if removals != nil {
			err = all[0].Store.Write(removals)
		}
		if arrived != nil && err == nil {
			err = changed(record.Change{Key: arrived.Key, Value: all[0].Visible(arrived.Change)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Forget removes those of the given rows that still have neither a value nor collections. Nothing else may write meanwhile.
func Forget(store storage.Store, rows []Row) error {
	var changes []storage.Change
	for _, row := range rows {
		s := Partition{Store: store, Number: row.Partition}
		now, err := s.Get(row.Key)
		if err != nil {
			return err
		}
		if now.Value == nil && now.Collections == nil {
			changes = append(changes, storage.Change{Key: s.rowKey(row.Key)})
		}
	}
	return store.Write(changes)
}
