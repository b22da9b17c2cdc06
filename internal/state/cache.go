package state

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"iter"

	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
)

// maxCacheBytes keeps the number of pages within a ref.
const maxCacheBytes = 2 << 30

// A cache holds recent keys of one partition, written back by checkpoints.
//
// Invariant: an entry whose checkpoint is not stored yet is never evicted, so
// a key that is missing here is right in the store.
type cache struct {
	slab
	seed   maphash.Seed
	slots  []slot // probed linearly; a power of two
	count  int
	latest int // the slot that was last looked up, which a put most often wants again

	dirtyKeys               int64
	dirtyBytes, packedBytes int64  // the memory that a seal would hold, and its own part of that
	sealedBytes             int64  // of checkpoints that are not stored
	filling                 uint64 // the checkpoint that takes new changes
	stored                  uint64 // the latest checkpoint in the store
	stuckBytes              int64  // the size that eviction has failed to get below since then
}

type slot struct {
	hash uint32
	ref  ref
}

const slotBytes, minSlots = 8, 16

func newCache() cache {
	return cache{seed: maphash.MakeSeed(), slots: make([]slot, minSlots), filling: 1}
}

func (c *cache) hash(key []byte) uint32 { return uint32(maphash.Bytes(c.seed, key)) }

// probe returns the key's slot, or the empty one where it belongs.
func (c *cache) probe(hash uint32, key []byte) int {
	mask := len(c.slots) - 1
	i := int(hash) & mask
	for s := c.slots[i]; s.ref != 0 && (s.hash != hash || !bytes.Equal(c.at(s.ref).key(), key)); s = c.slots[i] {
		i = (i + 1) & mask
	}
	return i
}

// get returns the key's row, which is valid until the next change. It is empty if the key has no state.
func (c *cache) get(key []byte) (row []byte, found bool) {
	e := c.entry(key)
	if e == nil {
		return nil, false
	}
	e.setState(e.state() | used)
	return e.row(), true
}

// entry returns nil for a key that is not here.
func (c *cache) entry(key []byte) entry {
	c.latest = c.probe(c.hash(key), key)
	if r := c.slots[c.latest].ref; r != 0 {
		return c.at(r)
	}
	return nil
}

// find is probe for a key that has most likely just been looked up.
func (c *cache) find(key []byte) (at int, hash uint32) {
	at = c.latest & (len(c.slots) - 1)
	if s := c.slots[at]; s.ref != 0 && bytes.Equal(c.at(s.ref).key(), key) {
		return at, s.hash
	}
	hash = c.hash(key)
	return c.probe(hash, key), hash
}

// add takes what the store has of a key that is not here.
func (c *cache) add(key, row []byte) {
	hash := c.hash(key)
	c.insert(c.probe(hash, key), slot{hash, c.slab.add(live|uint32(c.stored)<<flagBits, key, row)})
}

// amend replaces the row of a key that is here and stored, with one that means the same.
func (c *cache) amend(key []byte, amended func(row []byte) []byte) {
	at := c.probe(c.hash(key), key)
	if r := c.slots[at].ref; r != 0 && c.isStored(c.at(r)) {
		e := c.at(r)
		state, row := e.state(), amended(e.row())
		c.remove(e)
		c.slots[at].ref = c.slab.add(state, key, row)
	}
}

func (c *cache) insert(at int, s slot) {
	c.slots[at] = s
	c.count++
	if c.count > len(c.slots)/4*3 {
		c.rehash(2 * len(c.slots))
	}
}

func (c *cache) rehash(slots int) {
	old := c.slots
	c.slots = make([]slot, slots)
	mask := len(c.slots) - 1
	for _, s := range old {
		i := int(s.hash) & mask
		for s.ref != 0 && c.slots[i].ref != 0 {
			i = (i + 1) & mask
		}
		if s.ref != 0 {
			c.slots[i] = s
		}
	}
}

// vacate closes the gap, so that no probe ends early.
func (c *cache) vacate(gap int) {
	mask := len(c.slots) - 1
	for i := (gap + 1) & mask; c.slots[i].ref != 0; i = (i + 1) & mask {
		if home := int(c.slots[i].hash) & mask; (i-home)&mask >= (i-gap)&mask {
			c.slots[gap], gap = c.slots[i], i
		}
	}
	c.slots[gap] = slot{}
	c.count--
}

// put makes a key dirty. It first passes the key's entry, or nil, to replaced.
func (c *cache) put(key, row []byte, replaced func(entry)) {
	at, hash := c.find(key)
	state := live | dirty | uint32(c.filling)<<flagBits
	c.countDirty(len(key), len(row), 1)
	r := c.slots[at].ref
	if r == 0 {
		replaced(nil)
		c.insert(at, slot{hash, c.slab.add(state, key, row)})
		return
	}
	e := c.at(r)
	replaced(e)
	state |= e.state() & used
	if e.state()&dirty != 0 {
		c.countDirty(len(key), e.rowBytes(), -1)
	}
	if e.size() == entrySize(len(key), len(row)) {
		e.setRow(row)
		c.setState(r, state)
	} else {
		c.remove(e)
		c.slots[at].ref = c.slab.add(state, key, row)
	}
}

func (c *cache) countDirty(keyBytes, rowBytes int, sign int64) {
	packed := int64(keyBytes + rowBytes + 2 + keyBytes>>7 + rowBytes>>7)
	c.dirtyKeys += sign
	c.packedBytes += sign * packed
	c.dirtyBytes += sign * (packed + int64(entrySize(keyBytes, rowBytes)))
}

func (c *cache) seal() record.Changes {
	changes := record.Changes{Number: c.filling, Packed: make([]byte, 0, c.packedBytes), Bytes: c.dirtyBytes}
	c.takeDirty(func(e entry) {
		changes.Packed = binary.AppendUvarint(binary.AppendUvarint(changes.Packed, uint64(e.keyBytes())), uint64(e.rowBytes()))
		changes.Packed = append(append(changes.Packed, e.key()...), e.row()...)
	})
	c.sealedBytes += int64(cap(changes.Packed))
	c.dirtyKeys, c.dirtyBytes, c.packedBytes = 0, 0, 0
	c.filling++
	return changes
}

// unpack returns sealed changes and their rows, which share their memory. The rows lack the collections.
func unpack(changes record.Changes) iter.Seq2[record.Change, []byte] {
	return func(yield func(record.Change, []byte) bool) {
		r := record.NewReader(changes.Packed)
		for r.More() {
			keyBytes, rowBytes := int(r.Number()), int(r.Number())
			key, row := r.Bytes(keyBytes), r.Bytes(rowBytes)
			change, _ := localstore.ParseRow(record.Lend(key), row) // put has made it
			change.Collections = changes.Collections[change.Key]
			if !yield(change, row) {
				return
			}
		}
	}
}

func (c *cache) noteStored(changes record.Changes) {
	c.stored, c.stuckBytes = changes.Number, 0
	c.sealedBytes -= int64(cap(changes.Packed))
}

// isStored compares only the low bits of checkpoints. When they wrap, an old entry merely stays a little longer.
func (c *cache) isStored(e entry) bool {
	return uint64((uint32(c.filling)<<flagBits-e.state()>>flagBits<<flagBits)>>flagBits) >= c.filling-c.stored
}

func (c *cache) size() int64 { return c.bytes + c.sealedBytes + int64(len(c.slots))*slotBytes }

// trim recycles the oldest pages while they are mostly dead, or the cache is over
// its limit. In that case it evicts stored keys, except that one which was read
// since the last time gets a second chance.
func (c *cache) trim(limitBytes int64) {
	limitBytes = max(min(limitBytes, maxCacheBytes), c.stuckBytes)
	for turns := 2 * len(c.queue); len(c.queue) > 0; turns-- {
		if len(c.slots) > minSlots && c.count < len(c.slots)/8 {
			c.rehash(len(c.slots) / 2)
		}
		over, deadBytes := c.size() > limitBytes, c.bytes-c.liveBytes
		if !over && deadBytes < c.liveBytes+4*pageBytes {
			return
		}
		if turns == 0 {
			c.stuckBytes = c.size() + c.size()/4 // or each call would sweep in vain
			return
		}
		evicting := over && deadBytes < c.liveBytes/2+4*pageBytes
		evicts := func(e entry) bool { return evicting && e.state()&used == 0 && c.isStored(e) }
		if e := c.oldestIfLarge(); e != nil && !evicts(e) {
			e.setState(e.state() &^ used)
			c.queue = append(c.queue[1:], c.queue[0]) // a copy would free nothing
			continue
		}
		c.recycle(func(e entry) {
			at := c.probe(c.hash(e.key()), e.key())
			if evicts(e) {
				c.vacate(at)
			} else {
				c.slots[at].ref = c.slab.add(e.state()&^used, e.key(), e.row())
			}
		})
	}
}
