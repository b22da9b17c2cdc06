package engine

import (
	"hash/crc32"
	"slices"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// A receiving key remembers each id until its sender has committed it, and reads
// them all for each message. So senders commit early when one key gets many.
const (
	maxIDsOfAKey = 2048 // that are not committed, from all partitions together
	maxSharers   = 64   // with more partitions, each still has this share of them
	keyBuckets   = 1024
)

// uncommittedIDs counts the ids that were sent to each key, in two generations of
// half the limit. A new one starts only when the older one is committed.
type uncommittedIDs struct {
	counts []int32 // of the newer generation, by the key's hash
	full   bool    // no message may be handled until the older one is committed
	older  []int64 // the offsets at which the older one ends
}

// count takes a message's own key to get ids from no other partition, and any other key from all.
func (u *uncommittedIDs) count(key []byte, own bool, partitions int32) {
	if u.counts == nil {
		u.counts = make([]int32, keyBuckets)
	}
	count := &u.counts[crc32.ChecksumIEEE(key)%keyBuckets]
	if own {
		*count++
	} else {
		*count += min(partitions, maxSharers)
	}
	if *count >= maxIDsOfAKey/2 {
		u.full = true
	}
}

// startGeneration does so if it is due and allowed. The one that it ends must then be committed soon.
func (u *uncommittedIDs) startGeneration(through []int64, committed []record.Commit) (started bool) {
	if !u.full {
		return false
	}
	for i, offset := range u.older {
		if committed[i].Offset < offset {
			return false
		}
	}
	clear(u.counts)
	u.full, u.older = false, slices.Clone(through)
	return true
}

// repeatsOutputs reports whether a replay may send again what readers have seen.
func (t *task) repeatsOutputs() bool { return t.ledger.durability.mode() == record.AtLeastOnce }

type destination struct{ topic, key string }

// identify gives ids to the emits that need them.
func (t *task) identify(from origin, f *frame.Frame) {
	var counts map[destination]int // most messages have one emit, and need none
	for i := range f.Emits {
		out := &f.Emits[i]
		id, wanted := t.idOf(from, f, i)
		if !wanted {
			continue
		}
		out.Headers = append(slices.Clip(out.Headers), id)
		if f.Firing != nil && out.Topic == f.Targets.Loop && !t.repeatsOutputs() {
			out.Headers = append(out.Headers, record.Header{Key: record.OnceHeader, Value: []byte{'1'}})
		}
		if len(f.Emits) == 1 {
			return
		}
		if counts == nil {
			counts = map[destination]int{}
		}
		to := destination{out.Topic, string(out.Key)}
		if i > 0 {
			out.Headers = append(out.Headers, record.KeyIndex(counts[to]))
		}
		counts[to]++
	}
}

func (t *task) idOf(from origin, f *frame.Frame, index int) (header record.Header, wanted bool) {
	out, repeats := &f.Emits[index], t.repeatsOutputs()
	switch {
	case !f.Targets.Identifies(out.Topic):
		return header, false
	case f.Firing != nil:
		return record.FiringHeader(record.FiringID(f.Key, *f.Firing), index), true
	case from.offset == record.NoOffset:
		return header, false // a visit
	}
	id := record.ID{Lineage: from.input.partition.Lineage, Emit: record.Emit{Offset: from.offset, Index: int64(index)}, Floor: from.offset}
	if repeats {
		// Any message above the commit may be replayed, and then emit what it did not before.
		id.Floor = t.ledger.committed[from.input.feed].Offset
		if out.Key != nil {
			t.ids.count(out.Key, string(out.Key) == f.Key, from.input.node.Partitions)
		}
	}
	return id.Header(), true
}
