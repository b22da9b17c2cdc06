package state

import (
	"hash/maphash"
	"math/bits"

	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
)

const (
	minFilterWords = 1 << 10
	// vainReadsPerPage makes filling a filter cost about as much as the reads that it will spare.
	vainReadsPerPage = 16
)

// A keyFilter is a Bloom filter of the stored keys. It spares a new key its read
// of the store, which must look in every level and is the dearest of all.
//
// It is filled by a scan that goes on only while reads find nothing, so a table
// that gets no new keys never pays for it.
//
// Invariant: once complete, it has every key that the store has.
type keyFilter struct {
	words    []uint64
	setBits  int
	complete bool
	next     string // where the scan goes on
	inVain   int
	hopeless bool // the table has too many keys for the memory
}

var filterSeed = maphash.MakeSeed()

func (f *keyFilter) locate(key string) (word *uint64, mask uint64) {
	h := maphash.String(filterSeed, key)
	return &f.words[h>>24&uint64(len(f.words)-1)], 1<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63) | 1<<(h>>18&63)
}

func (f *keyFilter) add(key string) {
	if f.words != nil {
		word, mask := f.locate(key)
		f.setBits += bits.OnesCount64(mask &^ *word)
		*word |= mask
	}
}

func (f *keyFilter) lacks(key string) bool {
	if !f.complete {
		return false
	}
	word, mask := f.locate(key)
	return *word&mask != mask
}

func (f *keyFilter) bytes() int64 { return int64(len(f.words)) * 8 }

// readInVain follows a read of the store that has found nothing.
func (f *keyFilter) readInVain(s localstore.Partition, limitBytes int64) error {
	if full := f.setBits > len(f.words)*64/3; full || f.words == nil && !f.hopeless {
		// Deleted keys fill it too, so a new scan can help even at the largest size.
		words := max(len(f.words), minFilterWords)
		for grown := 0; full && grown < 3 && int64(2*words*8) <= limitBytes; grown++ {
			words *= 2
		}
		*f = keyFilter{hopeless: words == len(f.words) && !f.complete}
		if !f.hopeless {
			f.words = make([]uint64, words)
		}
	}
	f.inVain++
	if f.hopeless || f.complete || f.inVain%vainReadsPerPage != 1 {
		return nil
	}
	rows, err := s.Page(f.next)
	for _, row := range rows {
		f.add(row.Key)
	}
	f.complete = len(rows) == 0 && err == nil
	if len(rows) > 0 {
		f.next = record.After(rows[len(rows)-1].Key)
	}
	return err
}
