package storage

import (
	"bytes"
	"iter"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

const (
	longDeletion = 64 // keys in a row
	largeValue   = 64 << 10
	maxSplits    = 8
)

// splits are where new files end. A queue is deleted at its front and written at its back. A file that had
// both would overlap all that lies between, and compaction would rewrite the whole queue each time. The
// same goes for a large value that is written along with a queue, as a collection's head is.
type splits struct {
	mu   sync.Mutex
	keys [][]byte // the latest
}

// note replaces the splits among a write's keys with its own, if it has any.
func (s *splits) note(changes []Change) {
	if len(splitsOf(slices.Values(changes))) == 0 { // which spares most writes the sorting
		return
	}
	order := sortedOrder(changes)
	ends := splitsOf(func(yield func(Change) bool) {
		for _, i := range order {
			if !yield(changes[i]) {
				return
			}
		}
	})
	first, last := changes[order[0]].Key, changes[order[len(order)-1]].Key
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys = slices.DeleteFunc(s.keys, func(key []byte) bool { return bytes.Compare(first, key) <= 0 && bytes.Compare(key, last) <= 0 })
	s.keys = append(s.keys, ends...)
	s.keys = slices.Delete(s.keys, 0, max(len(s.keys)-maxSplits, 0))
}

// splitsOf returns the key just above each large value, and each long run of deletions that something else follows.
func splitsOf(changes iter.Seq[Change]) (ends [][]byte) {
	var run int
	var deleted []byte
	for c := range changes {
		if c.Value == nil {
			run, deleted = run+1, c.Key
			continue
		}
		if run >= longDeletion {
			ends = append(ends, append(bytes.Clone(deleted), 0))
		}
		if len(c.Value) >= largeValue {
			ends = append(ends, append(bytes.Clone(c.Key), 0))
		}
		run = 0
	}
	return ends
}

// after returns the key that a file must end before, given its first one. It is nil if there is none.
func (s *splits) after(first []byte) (end []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range s.keys {
		if bytes.Compare(key, first) > 0 && (end == nil || bytes.Compare(key, end) < 0) {
			end = key
		}
	}
	return end
}

func (s *splits) spanPolicy(first []byte) (pebble.SpanPolicy, []byte, error) {
	return pebble.SpanPolicy{}, s.after(first), nil
}
