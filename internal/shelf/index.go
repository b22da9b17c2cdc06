package shelf

import (
	"encoding/binary"
	"fmt"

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

// Reindex returns the edits of the index that go with changes, and each clock's
// earliest time among them. It keeps the bookmark's counts.
func (s Shelf) Reindex(changes []record.Change, b *Bookmark) (edits []storage.Change, earliest [record.Clocks]int64, err error) {
	earliest = new(record.Notes).Dues()
	wasEmpty := b.Timers+b.Expiries == 0
	var indexed map[string]record.Notes // as the changes so far leave it, since a restore repeats keys
	for _, c := range changes {
		was, repeated := indexed[c.Key]
		if !repeated && !wasEmpty {
			row, err := s.Get(c.Key)
			if err == nil {
				was, err = parseNotes(row)
			}
			if err != nil {
				return nil, earliest, err
			}
		}
		is, err := parseNotes(c)
		if err != nil {
			return nil, earliest, err
		}
		before, after := was.Dues(), is.Dues()
		for clock := range record.Clocks {
			earliest[clock] = min(earliest[clock], after[clock])
			if before[clock] != after[clock] && before[clock] != record.Never {
				edits = append(edits, storage.Change{Key: s.indexKey(clock, Due{before[clock], c.Key})})
			}
			if before[clock] != after[clock] && after[clock] != record.Never {
				edits = append(edits, storage.Change{Key: s.indexKey(clock, Due{after[clock], c.Key}), Value: []byte{}})
			}
		}
		b.Timers += int64(len(is.Timers) - len(was.Timers))
		b.Expiries += min(is.Expires, 1) - min(was.Expires, 1)
		if repeated || before != after || len(is.Timers) != len(was.Timers) || is.Expires != was.Expires {
			if indexed == nil {
				indexed = make(map[string]record.Notes, len(changes))
			}
			indexed[c.Key] = is
		}
	}
	return edits, earliest, nil
}

func parseNotes(c record.Change) (record.Notes, error) {
	notes, err := record.ParseNotes(c.Notes)
	if err != nil {
		err = fmt.Errorf("key %.100q: %w", c.Key, err)
	}
	return notes, err
}
