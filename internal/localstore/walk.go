package localstore

import (
	"cmp"
	"container/heap"
	"iter"
	"slices"
	"strings"
	"unsafe"

	"github.com/goka/goka/internal/record"
)

const (
	// A walk's partitions share walkBytes for their pages, but each may have leastPageBytes.
	// Pages begin at that size and grow, so a walk that ends early has read little.
	walkBytes, leastPageBytes = 1 << 20, 1 << 10

	heldRowBytes = int(unsafe.Sizeof(record.Change{})) // beside its key and value
)

// A Span is the keys from one on. The zero value has all keys.
type Span struct {
	From, To string
	HasEnd   bool // To is the first key beyond it
}

// Prefixed returns the span of the keys that start with prefix.
func Prefixed(prefix string) Span {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] < 0xff {
			return Span{From: prefix, To: prefix[:i] + string([]byte{prefix[i] + 1}), HasEnd: true}
		}
	}
	return Span{From: prefix}
}

// Values returns the keys of a span that have a value, in order.
func (all Partitions) Values(keys Span, home func(key string) int32) iter.Seq2[record.Change, error] {
	return func(yield func(record.Change, error) bool) {
		for rows, err := range all.walk(keys) {
			if err != nil {
				yield(record.Change{}, err)
				return
			}
			row := rows[0]
			if len(rows) > 1 {
				row = current(rows, home(row.Key))
			}
			if all[0].Visible(row.Change) != nil && !yield(row.Change, nil) {
				return
			}
		}
	}
}

// ByKey returns the rows of each key, from the given one on and in order. The slice is
// reused. It reads a page at a time, so it holds nothing open while its caller works.
func (all Partitions) ByKey(from string) iter.Seq2[[]Row, error] { return all.walk(Span{From: from}) }

func (all Partitions) walk(keys Span) iter.Seq2[[]Row, error] {
	return func(yield func([]Row, error) bool) {
		if keys.HasEnd && keys.From >= keys.To {
			return
		}
		open, err := all.openCursors(keys)
		var rows []Row
		for err == nil && len(open) > 0 {
			rows, err = open.takeKey(rows[:0])
			if err == nil && len(rows) > 0 && !yield(rows, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// A cursor is a walk's place in one partition.
type cursor struct {
	Partition
	page              []record.Change // an empty row stands for one that is too large to hold until its turn
	at                int
	unread            Span
	more              bool // in unread
	limit, shareBytes int
}

// fill reads the next page, which is empty at the end.
func (c *cursor) fill() (err error) {
	clear(c.page)
	c.page, c.at = c.page[:0], 0
	if !c.more {
		return nil
	}
	c.more = false
	bytes := 0
	scanErr := c.scanRows(c.unread, func(key, stored []byte) bool {
		if len(stored) > c.shareBytes {
			stored = nil
		}
		if bytes += heldRowBytes + len(key) + len(stored); bytes > c.limit && len(c.page) > 0 {
			c.unread.From, c.more = string(key[prefixBytes:]), true
			return false
		}
		var row record.Change
		row, err = ParseRow(string(key[prefixBytes:]), slices.Clone(stored))
		c.page = append(c.page, row)
		return err == nil
	})
	c.limit = min(4*c.limit, c.shareBytes)
	return cmp.Or(scanErr, err)
}

func (c *cursor) key() string { return c.page[c.at].Key }

// take returns the next row, which is empty if it has gone meanwhile.
func (c *cursor) take() (row record.Change, err error) {
	if row = c.page[c.at]; row.Empty() {
		row, err = c.Get(row.Key)
	}
	if c.at++; c.at == len(c.page) && err == nil {
		err = c.fill()
	}
	return row, err
}

// cursors are a heap of those that have rows left, by their next key.
type cursors []*cursor

func (all Partitions) openCursors(keys Span) (open cursors, err error) {
	for i := range all {
		c := &cursor{Partition: all[i].pinned(), unread: keys, more: true, limit: leastPageBytes, shareBytes: min(max(walkBytes/len(all), leastPageBytes), pageBytes)}
		if err := c.fill(); err != nil {
			return nil, err
		}
		if len(c.page) > 0 {
			heap.Push(&open, c)
		}
	}
	return open, nil
}

// takeKey appends the rows of the lowest key.
func (h *cursors) takeKey(rows []Row) ([]Row, error) {
	for key := (*h)[0].key(); len(*h) > 0 && (*h)[0].key() == key; {
		c := (*h)[0]
		row, err := c.take()
		if err != nil {
			return nil, err
		}
		if !row.Empty() {
			rows = append(rows, Row{row, c.Number})
		}
		if len(c.page) == 0 {
			heap.Pop(h)
		} else {
			heap.Fix(h, 0)
		}
	}
	return rows, nil
}

func (h *cursors) Len() int      { return len(*h) }
func (h *cursors) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *cursors) Push(c any)    { *h = append(*h, c.(*cursor)) }

func (h *cursors) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	order := strings.Compare(a.key(), b.key())
	return order < 0 || order == 0 && a.Number < b.Number
}

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
