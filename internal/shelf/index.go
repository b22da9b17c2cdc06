package shelf

import (
	"encoding/binary"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

// A Due is an entry of a clock's index, which holds each key once, under the
// earliest time at which that clock must attend to it.
type Due struct {
	At  int64
	Key string
}

// After returns the lowest entry above d.
func (d Due) After() Due { return Due{d.At, After(d.Key)} }

func (s Shelf) indexKey(clock record.Clock, d Due) []byte {
	b := s.appendPrefix(make([]byte, 0, prefixBytes+8+len(d.Key)), kindIndex+byte(clock))
	return append(binary.BigEndian.AppendUint64(b, uint64(d.At)), d.Key...)
}

// Dues returns the first entries of an index from one on, in order. There may
// be more unless it returns none.
func (s Shelf) Dues(clock record.Clock, from Due) (page []Due, err error) {
	bytes := 0
	err = s.Store.Scan(s.indexKey(clock, from), s.appendPrefix(nil, kindIndex+byte(clock)+1), func(key, _ []byte) bool {
		if len(key) >= prefixBytes+8 {
			page = append(page, Due{int64(binary.BigEndian.Uint64(key[prefixBytes:])), string(key[prefixBytes+8:])})
		}
		bytes += len(key)
		return len(page) < pageRows && bytes < pageBytes
	})
	return page, err
}

// Reindex adds the edits of the index for a key whose schedule changes, and keeps the bookmark's counts.
func (s Shelf) Reindex(edits []storage.Change, key string, was, is record.Schedule, b *Bookmark) []storage.Change {
	for clock := range record.Clocks {
		before, after := was.Due[clock], is.Due[clock]
		if before != after && before != 0 {
			edits = append(edits, storage.Change{Key: s.indexKey(clock, Due{before, key})})
		}
		if before != after && after != 0 {
			edits = append(edits, storage.Change{Key: s.indexKey(clock, Due{after, key}), Value: []byte{}})
		}
	}
	b.Timers += int64(is.Timers - was.Timers)
	b.Expiries += int64(is.Expiries - was.Expiries)
	return edits
}
