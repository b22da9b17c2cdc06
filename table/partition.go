// Package table keeps one partition of a table in step with its changelog: the
// write-back cache, the restore, and the fences that stop a redelivered message
// from changing a key twice.
//
// [Partition] is the library's own plumbing. It is opened with an internal
// type, so applications cannot have one.
package table

import (
	"crypto/rand"
	"fmt"
	"iter"
	"maps"
	"slices"
	"unsafe"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/shelf"
)

// A Partition is first restored, then claimed, and then read and written by
// its one owner. It has no goroutine, clock or client, and is not safe for
// concurrent use.
//
// Invariant: the store holds only what the changelog has acknowledged.
type Partition struct {
	shelf    shelf.Shelf
	log      record.Changelog
	bookmark shelf.Bookmark

	next         record.Position
	storedBefore int64 // the store held the records below this when it was opened

	stale      map[string]bool // keys whose latest record is a former owner's
	firstStale record.Position

	epoch   uint64
	cache   cache
	fences  fences
	agendas [record.Clocks]agenda
}

// Claim ends the restore. It returns the record that puts the owner's epoch in
// the changelog, which must be acknowledged before any other is logged. Keys
// with a stale record become dirty.
func (p *Partition) Claim(epoch uint64) (record.Outgoing, error) {
	p.epoch = epoch
	for _, key := range slices.Sorted(maps.Keys(p.stale)) {
		_, value, notes, err := p.Get([]byte(key))
		if err != nil {
			return record.Outgoing{}, err
		}
		p.Put(key, value, &notes)
	}
	return record.Outgoing{
		Topic:     p.log.Topic,
		Partition: p.log.Partition,
		Key:       []byte("goka-epoch-" + rand.Text()),
		Headers:   record.Stamp{Epoch: epoch, Claim: true, Inputs: p.log.Inputs}.Headers(),
	}, nil
}

// Fenced reports whether the key's value already includes the message at an
// offset of the input with the given index.
func (p *Partition) Fenced(key []byte, input int, offset int64) bool {
	fence := p.fences.byKey[string(key)]
	return fence != nil && offset < fence[input]
}

// KeyWatermark returns the watermark that the key's restored state was made under, or zero.
func (p *Partition) KeyWatermark(key []byte) int64 { return watermarkOf(p.fences.byKey[string(key)]) }

// FormerWatermark returns the highest watermark among the fences once the given
// offsets have passed them all, and zero before. A former owner had it at lower
// offsets, so the partition may have it now. It must, before it seals such
// offsets, since the fences are then forgotten.
func (p *Partition) FormerWatermark(through []int64) int64 {
	if !p.fences.passed(through) {
		return 0
	}
	return watermarkOf(p.fences.highest)
}

// Get returns the key as a string, its value or nil, and its notes. The value
// must not be changed, and the seen ids only before a Put.
func (p *Partition) Get(key []byte) (_ string, _ []byte, notes record.Notes, _ error) {
	e := p.cache.find(key)
	if e == nil {
		row, err := p.shelf.Get(string(key))
		if err != nil {
			return "", nil, notes, err
		}
		if notes, err = record.ParseNotes(row.Notes); err != nil {
			return "", nil, notes, fmt.Errorf("key %.100q of table %s: %w", key, p.log.Topic, err)
		}
		e = p.cache.add(row.Key, row.Value, &notes)
	} else if e.notes != nil {
		notes = *e.notes
	}
	return e.key, e.value, notes, nil
}

// Put makes a key dirty, and keeps the value. A nil value deletes the key's value.
func (p *Partition) Put(key string, value []byte, notes *record.Notes) {
	p.cache.put(key, value, notes)
}

// DirtyBytes returns the memory held by keys changed since the last seal.
func (p *Partition) DirtyBytes() int64 { return p.cache.dirtyBytes }

// Trim evicts stored keys if the cache is over its limit. The caller keeps the
// other keys well below the limit, or each call would sweep in vain.
func (p *Partition) Trim(limitBytes int64) {
	if p.cache.bytes > limitBytes {
		p.cache.evict(limitBytes - limitBytes/16)
	}
}

// Seal takes the dirty keys, whose values include all messages below through.
func (p *Partition) Seal(through []int64, watermark int64) record.Changes {
	changes := p.cache.seal()
	changes.Through, changes.Watermark = through, watermark
	return changes
}

// Records returns the changelog records of sealed changes. Each is valid until
// the next one, and must not be changed.
func (p *Partition) Records(changes record.Changes) iter.Seq[*record.Outgoing] {
	return func(yield func(*record.Outgoing) bool) {
		sealed := append(slices.Clone(changes.Through), changes.Watermark)
		shared := p.stamp(sealed, record.Change{})
		out := record.Outgoing{Topic: p.log.Topic, Partition: p.log.Partition}
		for _, c := range changes.List {
			out.Key, out.Value, out.Headers = bytesOf(c.Key), c.Value, shared
			if fence := p.fences.byKey[c.Key]; fence != nil || c.Notes != nil {
				through := slices.Clone(sealed)
				raise(through, fence) // the value still includes the messages that are being skipped
				out.Headers = p.stamp(through, c)
			}
			if c.Value == nil && c.Notes != nil {
				out.Value = []byte{} // compaction would remove a null
			}
			if !yield(&out) {
				return
			}
		}
	}
}

// bytesOf lends a string's bytes. The result is never nil, which would be a null key.
func bytesOf(key string) []byte {
	if key == "" {
		return []byte{}
	}
	return unsafe.Slice(unsafe.StringData(key), len(key))
}

func (p *Partition) stamp(through []int64, c record.Change) []record.Header {
	inputs := slices.Clone(p.log.Inputs)
	for i := range inputs {
		inputs[i].Through = through[i]
	}
	return record.Stamp{Epoch: p.epoch, Inputs: inputs, Watermark: watermarkOf(through), Notes: c.Notes, Absent: c.Notes != nil && c.Value == nil}.Headers()
}

// Store writes changes that the changelog has acknowledged, in the order of
// their sealing. The changelog now reaches at least the given offset.
func (p *Partition) Store(changes record.Changes, end int64) error {
	p.cache.stored = changes.Number
	if p.fences.passed(changes.Through) {
		p.fences.drop()
	}
	if end > p.next.Offset {
		p.next = record.Position{Offset: end, Epoch: p.epoch}
	} else if len(changes.List) == 0 {
		return nil
	}
	p.bookmark.NoteInputs(p.log.Inputs)
	if changes.Number == 1 {
		clear(p.stale) // Claim made them dirty
	}
	return p.write(changes.List)
}

// Tail returns the position from which the changelog may hold records that are
// ahead of the given input offsets, which are no lower than any that were stored.
func (p *Partition) Tail(marked []int64) record.Position {
	if p.fences.passed(marked) {
		return p.next
	}
	return p.fences.first
}
