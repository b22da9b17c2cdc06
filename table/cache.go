package table

import "github.com/goka/goka/internal/record"

// What an entry and a sealed change take beside their key and value.
const (
	entryBytes  = 128
	notesBytes  = 48
	changeBytes = 80
)

type entry struct {
	key        string
	value      []byte        // nil when the key is known to have none; replaced, never changed
	notes      *record.Notes // nil if there are none
	checkpoint uint64        // the latest one that changed it
	bytes      int32         // as it is counted
	used       bool
}

// A cache holds recent keys of one partition, written back by checkpoints.
//
// Invariant: an entry whose checkpoint is not stored yet is never evicted, so
// a key that is missing here is right in the store.
type cache struct {
	entries map[string]*entry
	bytes   int64
	latest  *entry // spares a handler's write a second lookup

	dirty      []*entry
	dirtyBytes int64
	filling    uint64 // the checkpoint that takes new changes
	stored     uint64 // the latest checkpoint in the store
}

func newCache() cache { return cache{entries: map[string]*entry{}, filling: 1} }

func (c *cache) find(key []byte) *entry {
	if c.latest = c.entries[string(key)]; c.latest != nil {
		c.latest.used = true
	}
	return c.latest
}

func (c *cache) add(key string, value []byte, notes *record.Notes) *entry {
	c.latest = &entry{key: key}
	c.entries[key] = c.latest
	c.set(c.latest, value, notes)
	return c.latest
}

func (c *cache) set(e *entry, value []byte, notes *record.Notes) (growth int64) {
	bytes := int32(entryBytes + len(e.key) + cap(value))
	if size := notes.Size(); size == 0 {
		e.notes = nil
	} else {
		if bytes += int32(notesBytes + 2*size); e.notes == nil {
			e.notes = new(record.Notes)
		}
		*e.notes = *notes
	}
	growth = int64(bytes - e.bytes)
	e.value, e.bytes = value, bytes
	c.bytes += growth
	return growth
}

func (c *cache) put(key string, value []byte, notes *record.Notes) {
	e := c.latest
	if e == nil || e.key != key {
		if e = c.entries[key]; e == nil {
			e = c.add(key, nil, nil)
		}
	}
	if e.checkpoint != c.filling {
		e.checkpoint = c.filling
		c.dirty = append(c.dirty, e)
		c.dirtyBytes += changeBytes + int64(e.bytes)
	}
	c.dirtyBytes += c.set(e, value, notes)
}

func (c *cache) seal() record.Changes {
	changes := record.Changes{Number: c.filling, List: make([]record.Change, len(c.dirty)), Bytes: c.dirtyBytes}
	for i, e := range c.dirty {
		changes.List[i] = record.Change{Key: e.key, Value: e.value, Notes: e.notes.Encode()}
	}
	clear(c.dirty)
	c.dirty, c.dirtyBytes = c.dirty[:0], 0
	c.filling++
	return changes
}

// evict drops stored entries until the cache is down to size. An entry that was
// read since the last sweep gets a second chance. The map's random order
// serves as the clock's hand.
func (c *cache) evict(size int64) {
	c.latest = nil
	for range 2 {
		for key, e := range c.entries {
			switch {
			case c.bytes <= size:
				return
			case e.checkpoint > c.stored:
			case e.used:
				e.used = false
			default:
				delete(c.entries, key)
				c.bytes -= int64(e.bytes)
			}
		}
	}
}
