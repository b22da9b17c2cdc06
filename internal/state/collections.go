package state

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
)

// maxRanges is how many removed ranges make a head crowded, since each read looks at them all.
const maxRanges = 64

// maxCachedSetBytes is up to what size a set that is not open stays in its key's cached row. It is far smaller there.
const maxCachedSetBytes = 2 << 10

// sealedHeadBytes is the memory that a head takes in a checkpoint, beside its size.
const sealedHeadBytes = 128

// openSets are the collections of recent keys. A busy key's pending changes are too
// many to encode for each message, so Put leaves them out of the cached row.
//
// Invariant: a key's set is open unless its stored row has it as it stands.
type openSets struct {
	owner collections.Owner
	byKey map[string]*openSet

	bytes, stuckBytes int64 // all their memory, and what eviction has failed to get below
	headLimit         int

	dirty      []*openSet
	dirtyBytes int64
	sealBytes  int64      // the part of them that a seal makes, which is not in the cache
	unspilled  []*openSet // whose heads need a spill, or have one under way

	maySpill bool // one of them may have more to spill than when it was last asked

	entries                []record.KeyEntries // for the next checkpoint
	entryCount, rangeBytes int64
	crowded                *openSet // no message may be handled until it has shrunk
	sealNow                bool
}

type openSet struct {
	*collections.Set
	key string

	bytes, dirtyBytes int64
	sealedSize        int
	checkpoint        uint64 // the latest that has its head
	unspilled, toZero bool

	spill           *collections.Spill // under way
	spillCheckpoint uint64
}

// SetRandom must be called before a key's collections are changed.
func (p *Partition) SetRandom(random func() uint64) { p.sets.owner.Random = random }

// SetHeadLimit says how many bytes of pending changes make a key wait for its spill.
func (p *Partition) SetHeadLimit(bytes int) { p.sets.headLimit = bytes }

// Collections follows a Get of the key, with no Trim in between. Put keeps what is changed in them.
func (p *Partition) Collections(key string) *collections.Set {
	if p.sets.byKey[key] == nil {
		_ = p.openSet(record.Change{Key: key}) // there is nothing to parse
	}
	return p.sets.byKey[key].Set
}

// loadSet is for a key that has collections. If the row lacks them, they are read from the store.
func (p *Partition) loadSet(key string, row record.Change) (err error) {
	if p.sets.byKey[key] != nil {
		return nil
	}
	if row.Collections == nil {
		if row, err = p.local.Get(key); err != nil {
			return err
		}
	}
	return p.openSet(row)
}

func (p *Partition) openSet(row record.Change) error {
	row.Key, row.Collections = strings.Clone(row.Key), bytes.Clone(row.Collections) // or they would hold on to the message and the value
	set, err := p.local.Collections(row, &p.sets.owner)
	if err != nil {
		return err
	}
	if p.sets.byKey == nil {
		p.sets.byKey = map[string]*openSet{}
	}
	open := &openSet{Set: set, key: row.Key, sealedSize: set.Size()}
	p.sets.byKey[row.Key] = open
	p.sets.account(open)
	p.sets.maySpill = p.sets.maySpill || open.unspilled
	return nil
}

func (all *openSets) account(s *openSet) {
	bytes := s.Memory() + int64(len(s.key))
	all.bytes, s.bytes = all.bytes+bytes-s.bytes, bytes
	if !s.unspilled && s.wantsSpill() {
		all.unspilled, s.unspilled = append(all.unspilled, s), true
	}
}

func (s *openSet) wantsSpill() bool {
	changes, _ := s.Pending()
	return s.NeedsSpill() || s.toZero && changes > 0
}

// put follows a change of the key's value, metadata or collections.
func (all *openSets) put(s *openSet) {
	s.Keep()
	all.account(s)
	if s.checkpoint != all.owner.Filling {
		all.dirty, s.checkpoint, s.dirtyBytes = append(all.dirty, s), all.owner.Filling, 0
		all.sealBytes += sealedHeadBytes + 2*int64(s.Size()) // encoded, and in its record
	}
	size := s.Size()
	bytes := s.bytes + int64(size)
	all.dirtyBytes, s.dirtyBytes = all.dirtyBytes+bytes-s.dirtyBytes, bytes
	// An early seal lets the spill go on beside the handlers. During one, the next will bring its own.
	all.sealNow = all.sealNow || s.spill == nil && size-s.sealedSize > all.headLimit/4
	if all.crowded == nil && all.isCrowded(s) {
		all.crowded = s
	}
}

func (all *openSets) isCrowded(s *openSet) bool {
	_, ranges := s.Pending()
	return s.wantsSpill() && (s.toZero || s.Size() > all.headLimit || ranges > maxRanges)
}

// MakeRoom has all of a key's pending changes spilled, and reports whether there are any.
func (p *Partition) MakeRoom(key string) (waits bool) {
	s := p.sets.byKey[key]
	if s == nil {
		return false
	}
	if changes, _ := s.Pending(); changes == 0 {
		return false
	}
	s.toZero, p.sets.crowded, p.sets.maySpill = true, s, true
	p.sets.account(s)
	return true
}

// Crowded reports whether a key waits for its spill.
func (p *Partition) Crowded() bool { return p.sets.crowded != nil }

// WantsSeal reports whether a spill waits for the next checkpoint.
func (p *Partition) WantsSeal() bool {
	return p.sets.sealNow || p.sets.crowded != nil && p.sets.dirtyBytes > 0
}

// Spill adds to the next checkpoint the entry records that may be logged by now.
// Those of removed ranges are held to about maxBytes.
func (p *Partition) Spill(maxBytes int64) (err error) {
	all := &p.sets
	if !all.maySpill {
		return nil
	}
	all.maySpill = false
	all.unspilled = slices.DeleteFunc(all.unspilled, func(s *openSet) bool {
		if s.spill == nil && s.wantsSpill() {
			s.spill, s.spillCheckpoint = s.Spill(p.cache.stored, int(maxBytes-all.rangeBytes)), all.owner.Filling
			err = cmp.Or(err, s.Err())
			if s.spill != nil {
				all.addEntries(s.key, s.spill.Entries)
				all.dirtyBytes += s.bytes
				all.rangeBytes += s.spill.RangeBytes
				all.sealNow = all.sealNow || s.Size() > all.headLimit/4
			}
		}
		s.unspilled = s.spill != nil || s.wantsSpill()
		return !s.unspilled
	})
	all.sealNow = all.sealNow || all.rangeBytes >= maxBytes // or removals could fall behind for good
	return err
}

func (all *openSets) addEntries(key string, entries []record.Entry) {
	all.entries = append(all.entries, record.KeyEntries{Key: key, Entries: entries})
	all.entryCount += int64(len(entries))
	for _, e := range entries {
		bytes := int64(record.EntryBytes + len(key) + len(e.Slot) + len(e.Value))
		all.dirtyBytes, all.sealBytes = all.dirtyBytes+bytes, all.sealBytes+bytes
	}
}

// repairEntry has a former owner's entry record overwritten with what the store has.
func (p *Partition) repairEntry(recordKey string) error {
	key, slot, err := record.ParseEntryKey([]byte(recordKey))
	if err != nil {
		return err
	}
	value, err := localstore.Entries{Partition: p.local, Key: key}.Get(slot)
	p.sets.addEntries(key, []record.Entry{{Slot: slot, Value: value}})
	return err
}

// seal adds the heads' collections and the entries to a checkpoint.
func (all *openSets) seal(changes *record.Changes) {
	if len(all.dirty) > 0 {
		changes.Collections = make(map[string][]byte, len(all.dirty))
	}
	for _, s := range all.dirty {
		changes.Collections[s.key], s.sealedSize = s.Encode(), s.Size()
	}
	changes.Entries, changes.Bytes = all.entries, changes.Bytes+all.dirtyBytes
	all.owner.Filling, all.maySpill = changes.Number+1, true
	all.dirty, all.entries, all.sealNow = nil, nil, false
	all.dirtyBytes, all.sealBytes, all.rangeBytes, all.entryCount = 0, 0, 0, 0
}

// forgetSpills follows the storing of a checkpoint. The heads of its entries become dirty.
func (p *Partition) forgetSpills(checkpoint uint64) error {
	all := &p.sets
	all.maySpill, all.stuckBytes = true, 0
	for _, s := range all.unspilled {
		if s.spill == nil || s.spillCheckpoint > checkpoint {
			continue
		}
		value, metadata, err := p.Get([]byte(s.key))
		if err != nil {
			return err
		}
		s.Forget(s.spill)
		s.spill, s.sealedSize = nil, min(s.sealedSize, s.Size())
		p.Put(s.key, value, &metadata)
	}
	if s := all.crowded; s != nil && !all.isCrowded(s) {
		all.crowded, s.toZero = nil, false
	}
	return nil
}

// trimSets closes all sets that the store has as they stand, if together they are over a limit.
func (p *Partition) trimSets(limitBytes int64) {
	all := &p.sets
	if all.bytes <= max(limitBytes, all.stuckBytes) {
		return
	}
	maps.DeleteFunc(all.byKey, func(_ string, s *openSet) bool {
		atRest := s.checkpoint <= p.cache.stored && !s.unspilled
		if atRest {
			all.bytes -= s.bytes
			p.cacheSet(s)
		}
		return atRest
	})
	all.stuckBytes = all.bytes + all.bytes/4 // or each call would sweep in vain
}

// cacheSet spares the key's next message a read of the store.
func (p *Partition) cacheSet(s *openSet) {
	if size := s.Size(); s.checkpoint == 0 || size == 0 || size > maxCachedSetBytes { // one that was only read is still in its row
		return
	}
	p.cache.amend(bytesOf(s.key), func(row []byte) []byte {
		state, _ := localstore.ParseRow(s.key, row) // Put has made it
		state.Collections = s.Encode()
		p.row = localstore.AppendRow(p.row[:0], state)
		return p.row
	})
}

// CheckCollections compares those that keys have with those that the graph declares.
// It returns the names of the undeclared ones, and an error for one of another type.
func (p *Partition) CheckCollections(declared []collections.Declaration) (undeclared []string, err error) {
	var kept []localstore.Collection
	for _, c := range p.bookmark.Collections {
		i := slices.IndexFunc(declared, func(d collections.Declaration) bool { return d.Name == c.Name })
		if i < 0 || declared[i].Type != c.Type {
			held, err := p.local.Holds(c)
			switch {
			case err != nil:
				return nil, err
			case !held:
				continue
			case i >= 0:
				return nil, collections.WrongType(declared[i], c.Type)
			}
			undeclared = append(undeclared, c.Name)
		}
		kept = append(kept, c)
	}
	p.bookmark.Collections = kept
	return undeclared, nil
}
