// Package state keeps one partition of a table in step with its changelog: the
// write-back cache, the restore, and the fences that stop a redelivered message
// from changing a key twice.
package state

import (
	"crypto/rand"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
)

// A Partition is first restored, then claimed, and then read and written by
// its one owner. It has no goroutine, clock or client, and is not safe for
// concurrent use.
//
// Invariant: the store holds only what the changelog has acknowledged.
type Partition struct {
	local    localstore.Partition
	log      record.Changelog
	bookmark localstore.Bookmark
	logger   *slog.Logger
	openedAt time.Time

	batch          localstore.Batch           // what is not written yet; the bookmark's counts include it
	batched        map[string]record.Schedule // of its restored keys, from the first that may have one
	storeIsIndexed bool

	next          record.Position
	storedBefore  int64 // the store held the records below this when it was opened
	reachedBefore int64 // and had met those below this, if its bookmark was held back

	stale      map[string]staleRecord // by record key
	firstStale record.Position

	plain          plainWrites
	sweep          walk // for orphaned entries
	orphanWarnings int

	epoch        uint64
	cache        cache
	sets         openSets
	row          []byte                     // scratch
	former       map[string]record.Schedule // of the dirty keys
	unchanged    map[string]bool            // see record.Changes
	filter       keyFilter
	limitBytes   int64
	hits, misses int64
	loadedIn     uint64 // the checkpoint that was filling at the latest Get
	fences       fences
	cursors      [record.Clocks]timerCursor
}

// Claim ends the restore. It returns the record that puts the owner's epoch in
// the changelog, which must be acknowledged before any other is logged. Keys
// with a stale record become dirty.
func (p *Partition) Claim(epoch uint64) (record.Outgoing, error) {
	hasEntries, err := p.local.HasEntries()
	if err != nil {
		return record.Outgoing{}, err
	}
	p.epoch, p.sets.owner.NoEntries = epoch, !hasEntries
	p.bookmark.Swept = p.bookmark.Swept || !hasEntries
	if err := p.repairStale(); err != nil {
		return record.Outgoing{}, err
	}
	restored := record.Header{Key: record.RestoredHeader, Value: strconv.AppendInt(nil, p.next.Offset, 10)}
	return record.Outgoing{
		Topic:     p.log.Topic,
		Partition: p.log.Partition,
		Key:       []byte("goka-epoch-" + rand.Text()),
		Headers:   append(record.Stamp{Epoch: epoch, Claim: true, Inputs: p.log.Inputs}.Headers(), restored),
	}, nil
}

func (p *Partition) repair(key string) error {
	if p.stale[key].isEntry {
		return p.repairEntry(key)
	}
	value, metadata, err := p.Get([]byte(key))
	if err == nil {
		p.Put(key, value, &metadata)
	}
	return err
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

// GetBare is a quick Get for the usual key, which is cached and has only a value, and perhaps winners.
func (p *Partition) GetBare(key []byte) (value []byte, winners record.Winners, ok bool) {
	row, _ := p.cache.get(key)
	bare, winners, ok := localstore.BareValue(row)
	if !ok || p.plain.failure != nil {
		return nil, nil, false
	}
	p.hits++
	both := make([]byte, len(bare)+len(winners))
	copy(both, bare)
	if winners != nil {
		winners = append(both[len(bare):len(bare)], winners...)
	}
	return both[:len(bare):len(bare)], winners, true
}

// IsStored reports whether the store has a cached key's state as it stands.
func (p *Partition) IsStored(key []byte) bool {
	e := p.cache.entry(key)
	return e != nil && p.cache.isStored(e)
}

// MayOverwrite reports whether a Put of a value needs no Get before it, since the store can have only a value of the key.
// It is for a table whose handlers keep nothing else, and cannot tell of seen ids or of the library's own collections.
func (p *Partition) MayOverwrite(key []byte) bool {
	b := &p.bookmark
	return b.Timers+b.Expiries == 0 && len(b.Collections) == 0 && len(p.stale) == 0 &&
		!p.plain.waiting && p.plain.failure == nil && p.cache.entry(key) == nil
}

// Get returns a copy of the key's value or nil, and its metadata. It may make the key dirty, by adopting a plain record.
func (p *Partition) Get(key []byte) (value []byte, metadata record.KeyMetadata, err error) {
	switch {
	case p.plain.failure != nil:
		return nil, metadata, p.plain.failure
	case p.plain.waiting && p.cache.entry(key) == nil:
		value, metadata, p.plain.failure = p.adopt(key)
		return value, metadata, p.plain.failure
	}
	return p.load(key)
}

func (p *Partition) load(key []byte) (value []byte, metadata record.KeyMetadata, err error) {
	p.loadedIn = p.cache.filling
	row, cached := p.cache.get(key)
	missed := !cached && !p.filter.lacks(record.Lend(key))
	if !missed {
		p.hits++
		row = slices.Clone(row)
	} else {
		p.misses++
		if row, err = p.local.Row(record.Lend(key)); row == nil && err == nil {
			err = p.filter.readInVain(p.local, p.limitBytes/filterShare)
		}
		if err != nil {
			return nil, metadata, err
		}
	}
	state, err := localstore.ParseRow(record.Lend(key), row)
	if missed && err == nil {
		if len(state.Collections) > maxCachedSetBytes {
			row = localstore.AppendRow(nil, record.Change{Value: state.Value, KeyMetadata: state.KeyMetadata})
		}
		p.cache.add(key, row)
	}
	if err == nil && state.KeyMetadata != nil {
		if metadata, err = record.ParseKeyMetadata(state.KeyMetadata); err != nil {
			err = fmt.Errorf("key %.100q of table %s: %w", key, p.log.Topic, err)
		}
	}
	if err == nil && metadata.CollectionsDue != 0 {
		err = p.loadSet(record.Lend(key), state)
	}
	return state.Value, metadata, err
}

// Put makes a key dirty. It follows a Get of that key or MayOverwrite, with no Trim in between.
// A nil value deletes the key's value. What was changed in its collections is kept too.
func (p *Partition) Put(key string, value []byte, metadata *record.KeyMetadata) {
	if s := p.sets.byKey[key]; s != nil {
		p.sets.put(s)
		metadata.CollectionsDue = s.Due()
	}
	if metadata.Winners != nil && value == nil && metadata.CollectionsDue == 0 && metadata.Waiting == nil {
		metadata.Winners = metadata.Winners.WithoutRows()
	}
	var usual [256]byte // so that most metadata needs no allocation
	is := record.Change{Value: value, KeyMetadata: metadata.EncodeIn(usual[:0])}
	p.row = localstore.AppendRow(p.row[:0], is)
	p.cache.put(bytesOf(key), p.row, func(former entry) { p.noteReplaced(key, former, &is) })
	if cap(p.row) > pageBytes {
		p.row = nil
	}
}

// noteReplaced is told of the entry that a key had in the cache, or of nil if it had no state or is overwritten.
func (p *Partition) noteReplaced(key string, former entry, is *record.Change) {
	wasDirty := former != nil && former.state()&dirty != 0
	if _, unchanged := p.unchanged[key]; wasDirty && !unchanged {
		return
	}
	var was record.Change
	if former != nil {
		was, _ = localstore.ParseRow("", former.row()) // Get has parsed it
	}
	if !wasDirty {
		p.noteFormer(key, was)
	}
	switch {
	case !record.SameBytes(was.Value, is.Value) || was.Expires() != is.Expires():
		delete(p.unchanged, key)
	case !wasDirty && (was.KeyMetadata != nil || is.KeyMetadata != nil || p.plain.waiting || len(p.stale) > 0):
		p.noteUnchanged(key, former == nil || p.cache.isStored(former))
	}
}

// noteFormer spares Store a read of what the index has for the key.
func (p *Partition) noteFormer(key string, state record.Change) {
	if was, _ := record.ScheduleOf(state.KeyMetadata); was != (record.Schedule{}) {
		if p.former == nil {
			p.former = map[string]record.Schedule{}
		}
		p.former[strings.Clone(key)] = was
		p.cache.dirtyBytes += formerBytes + int64(len(key))
	}
}

const (
	formerBytes = 80
	filterShare = 8 // the part of the limit that the filter may take
)

// DirtyBytes returns the memory held by keys changed since the last seal.
func (p *Partition) DirtyBytes() int64 { return p.cache.dirtyBytes + p.sets.dirtyBytes }

// UncachedBytes returns the part of that which a seal would hold beside the cache.
func (p *Partition) UncachedBytes() int64 { return p.sets.sealBytes }

// DirtyKeys counts them, and the entries that are to be logged with them.
func (p *Partition) DirtyKeys() int64 { return p.cache.dirtyKeys + p.sets.entryCount }

// Report adds to a meter what has happened since the last call.
func (p *Partition) Report(m *stats.Meter) {
	m.CacheHits.Add(p.hits)
	m.CacheMisses.Add(p.misses)
	m.CacheBytes.Store(p.size())
	m.Timers.Store(p.bookmark.Timers)
	p.hits, p.misses = 0, 0
}

// Trim evicts stored keys if the cache is over its limit.
func (p *Partition) Trim(limitBytes int64) {
	p.limitBytes = limitBytes
	if p.filter.bytes() > max(2*(limitBytes/filterShare), minFilterWords*8) {
		p.filter = keyFilter{} // the limit has shrunk
	}
	p.trimSets(limitBytes / 2)
	p.cache.trim(limitBytes - p.filter.bytes() - p.sets.bytes)
}

// Seal takes the dirty keys, whose values include all messages below through.
func (p *Partition) Seal(through []int64, watermark int64) record.Changes {
	changes := p.cache.seal()
	p.sets.seal(&changes)
	changes.Through, changes.Watermark, changes.Former, p.former = through, watermark, p.former, nil
	changes.Unchanged, p.unchanged = p.unchanged, nil
	return changes
}

// Records returns the changelog records of sealed changes. Each is valid until
// the next one, and must not be changed.
func (p *Partition) Records(changes record.Changes) iter.Seq[*record.Outgoing] {
	return func(yield func(*record.Outgoing) bool) {
		sealed := append(slices.Clone(changes.Through), changes.Watermark)
		unfenced, buffer := p.stamp(sealed), new(record.StampBuffer)
		shared := unfenced.Headers()
		out := record.Outgoing{Topic: p.log.Topic, Partition: p.log.Partition}
		for c := range unpack(changes) {
			out.Key, out.Value, out.Headers = bytesOf(c.Key), c.Value, shared
			if fence := p.fences.byKey[c.Key]; fence != nil || c.KeyMetadata != nil {
				stamp := unfenced
				if fence != nil { // the value still includes the messages that are being skipped
					through := slices.Clone(sealed)
					raise(through, fence)
					stamp = p.stamp(through)
				}
				stamp.KeyMetadata, stamp.Collections, stamp.Absent = c.KeyMetadata, c.Collections, c.KeyMetadata != nil && c.Value == nil
				out.Headers = stamp.HeadersIn(buffer)
			}
			if c.Value == nil && c.KeyMetadata != nil {
				out.Value = []byte{} // compaction would remove a null
			}
			p.withUnchanged(&out, changes, c.Key)
			if !yield(&out) {
				return
			}
		}
		out.Headers = record.Stamp{Epoch: p.epoch, Entry: true}.Headers()
		for _, of := range changes.Entries {
			for _, e := range of.Entries {
				out.Key, out.Value = record.EntryKey(of.Key, e.Slot), e.Value
				if !yield(&out) {
					return
				}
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

func (p *Partition) stamp(through []int64) record.Stamp {
	inputs := slices.Clone(p.log.Inputs)
	for i := range inputs {
		inputs[i].Through = through[i]
	}
	return record.Stamp{Epoch: p.epoch, Inputs: inputs, Watermark: watermarkOf(through)}
}

// Tail returns the position from which the changelog may hold records that are
// ahead of the given input offsets, which are no lower than any that were stored, or plain ones that may be hidden.
func (p *Partition) Tail(marked []int64) record.Position {
	tail := p.fences.first
	if p.fences.passed(marked) {
		tail = p.next
	}
	if first := p.plain.first; first != nil && first.Offset < tail.Offset {
		return *first
	}
	return tail
}
