package shelf

import (
	"iter"
	"slices"

	"github.com/goka/goka/internal/record"
)

// Shelves are some partitions of one table, read as a whole.
type Shelves []Shelf

// Find returns a key's value or nil. It looks in the likely partition first and
// then in all others, so it finds keys whatever partitioner wrote them.
func (all Shelves) Find(key string, likely int32) ([]byte, error) {
	first := max(slices.IndexFunc(all, func(s Shelf) bool { return s.Partition == likely }), 0)
	for i := range all {
		if value, err := all[(first+i)%len(all)].Value(key); value != nil || err != nil {
			return value, err
		}
	}
	return nil, nil
}

// From returns the keys with a value, from the given one on and in order. It
// reads a page at a time, so it holds nothing open while its caller works.
func (all Shelves) From(from string) iter.Seq2[record.Change, error] {
	type cursor struct {
		Shelf
		page []record.Change
		next string
	}
	return func(yield func(record.Change, error) bool) {
		var cursors []*cursor
		for _, s := range all {
			cursors = append(cursors, &cursor{Shelf: s, next: from})
		}
		for {
			var lowest *cursor
			for _, c := range cursors {
				if len(c.page) == 0 {
					var err error
					if c.page, err = c.Page(c.next); err != nil {
						yield(record.Change{}, err)
						return
					}
				}
				if len(c.page) > 0 && (lowest == nil || c.page[0].Key < lowest.page[0].Key) {
					lowest = c
				}
			}
			if lowest == nil {
				return
			}
			cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return len(c.page) == 0 })
			row := lowest.page[0]
			if lowest.page = lowest.page[1:]; len(lowest.page) == 0 {
				lowest.next = After(row.Key)
			}
			if lowest.Visible(row) != nil && !yield(row, nil) {
				return
			}
		}
	}
}
