package localstore

import (
	"encoding/binary"

	"github.com/goka/goka/internal/record"
)

// A Due is an entry of a clock's index, which holds each key once, under the
// earliest time at which that clock must attend to it.
type Due struct {
	At  int64
	Key string
}

// After returns the lowest entry above d.
func (d Due) After() Due { return Due{d.At, After(d.Key)} }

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
