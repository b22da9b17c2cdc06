package state

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
)

// plainWrites follows the records without a stamp, which others write to the changelog.
//
// Every copy lays such a record over the key's row. But compaction will drop the record
// that had the rest of that row, and an owner that had not read it may log the key once more.
// So the store keeps it until an owner has adopted it: has set the value, and logged the key if need be.
//
// Invariant: no handler sees a key before its plain record is adopted.
type plainWrites struct {
	waiting    bool // the store may have some
	tombstones bool // and they may include some
	bareRows   bool // the copy began empty, and no row has more than a value

	// The stamped records that are being restored include the plain ones below this offset.
	readBelow int64
	// The first that the owner has restored from its commit's tail on. The tail stays there until no
	// record can hide one: until the owner has claimed the changelog, and has adopted the hidden ones.
	first *record.Position
	// The keys that a former owner logged in the seconds before it noticed their plain records.
	hidden []string

	uncovering, adoption walk  // through those keys, and then through all that wait
	failure              error // of an adoption, after which the key must not be read
}

// restorePlain returns a key's state after a plain record.
func (p *Partition) restorePlain(r *record.Record) (change record.Change, err error) {
	key := record.Lend(r.Key)
	w := localstore.PlainWrite{Offset: r.Offset, Value: r.Value, DeletedAt: record.NoOffset}
	r.RestoreTimestamp()
	w.Timestamp = cmp.Or(record.Millis(r.Timestamp), p.openedAt.UnixMilli())
	before := record.Change{Key: key}
	if p.next.Epoch > 0 && !p.plain.bareRows { // or else no record has had more than a value
		if before, err = p.batch.Get(key); err != nil {
			return change, err
		}
	}
	if change, err = overwrite(before, w, p.log.TimeToLive); err != nil {
		return change, fmt.Errorf("key %.100q of table %s: %w", key, p.log.Topic, err)
	}
	if r.Value == nil {
		p.forgiveEntries(key)
	}
	isNew := r.Offset >= p.plain.readBelow
	if p.log.ReadOnly && !isNew {
		return change, nil
	}

	mustWait := isNew || change.KeyMetadata != nil || p.bookmark.Version != localstore.Version
	var earlier *localstore.PlainWrite
	if p.plain.tombstones || p.plain.waiting && !mustWait {
		if earlier, err = p.batch.PlainWrite(key); err != nil {
			return change, err
		}
	}
	if r.Value == nil {
		w.DeletedAt = r.Offset
	} else if earlier != nil {
		w.DeletedAt = earlier.DeletedAt
	}
	if isNew && p.plain.first == nil {
		p.plain.first = &record.Position{Offset: r.Offset, Epoch: p.next.Epoch}
	}
	if mustWait || earlier != nil {
		p.batch.SetPlainWrite(key, &w)
		p.plain.waiting, p.plain.tombstones = true, p.plain.tombstones || r.Value == nil
	}
	return change, nil
}

// overwrite lays a plain record over a row. A tombstone leaves only the seen
// ids, since without them a repeated message would bring the key back.
func overwrite(row record.Change, w localstore.PlainWrite, timeToLive time.Duration) (record.Change, error) {
	metadata, err := record.ParseKeyMetadata(row.KeyMetadata)
	if w.Value == nil && err == nil {
		metadata.Timers, metadata.Winners, metadata.Waiting = nil, nil, nil
		row.Collections, metadata.CollectionsDue, err = collections.OnlySeenIDs(row.Collections)
	}
	metadata.Expires = expiryOf(w, timeToLive)
	return record.Change{Key: row.Key, Value: w.Value, KeyMetadata: metadata.Encode(), Collections: row.Collections}, err
}

func expiryOf(w localstore.PlainWrite, timeToLive time.Duration) int64 {
	if w.Value == nil || timeToLive == 0 {
		return 0
	}
	return min(w.Timestamp, math.MaxInt64-timeToLive.Milliseconds()-1) + timeToLive.Milliseconds()
}

// settlePlain returns a key's state after a stamped record. If its writer had not read the key's plain record, that
// is hidden and still waits. A copy that has the commits but will never be an owner's, as the tool's, applies it at once.
func (p *Partition) settlePlain(logged record.Change) (record.Change, error) {
	w, err := p.batch.PlainWrite(logged.Key)
	switch {
	case w == nil:
		return logged, err
	case w.Offset < p.plain.readBelow:
		p.batch.SetPlainWrite(logged.Key, nil)
		return logged, nil
	case w.DeletedAt != record.NoOffset && w.DeletedAt < p.plain.readBelow:
		w.DeletedAt = record.NoOffset
		p.batch.SetPlainWrite(logged.Key, w)
	}
	if !p.log.ReadOnly {
		p.plain.hidden = append(p.plain.hidden, strings.Clone(logged.Key))
		return logged, nil
	}
	if w.DeletedAt != record.NoOffset {
		if logged, err = overwrite(logged, localstore.PlainWrite{}, 0); err != nil {
			return logged, err
		}
	}
	return overwrite(logged, *w, p.log.TimeToLive)
}

// noteOwner takes an owner's first record, which tells how far that owner had read the changelog.
func (p *Partition) noteOwner(first *record.Record) {
	read := first.Offset
	said, err := strconv.ParseInt(string(record.FindHeader(first.Headers, record.RestoredHeader)), 10, 64)
	if p.bookmark.Adopting = err == nil; p.bookmark.Adopting {
		read = min(said, read) // a copy of the topic may have lower offsets
	}
	if p.lacksTail() {
		p.guessTail(read)
	} else {
		p.plain.readBelow = max(p.plain.readBelow, read)
	}
}

// lacksTail reports whether the copy is an owner's whose commits were set by someone else, or are gone.
func (p *Partition) lacksTail() bool { return p.log.Tail.Offset == math.MaxInt64 }

// guessTail takes an offset up to which the latest owner had read at most. One that
// does not adopt plain records may have run on for days, so what it has logged counts.
func (p *Partition) guessTail(read int64) {
	if p.plain.readBelow = math.MaxInt64; p.bookmark.Adopting {
		p.plain.readBelow = read
	}
}

// adopt is Get for a key that is not cached, and so may have a plain record that waits.
func (p *Partition) adopt(key []byte) (value []byte, metadata record.KeyMetadata, err error) {
	name := string(key)
	value, metadata, err = p.load(key)
	if err != nil {
		return nil, metadata, err
	}
	w, err := p.batch.PlainWrite(name)
	if w == nil {
		return value, metadata, err
	}
	set := p.Collections(name)
	changed := !record.SameBytes(value, w.Value)
	if w.DeletedAt != record.NoOffset {
		changed = set.KeepOnlySeenIDs() || len(metadata.Timers) > 0 || metadata.Winners != nil || changed
		metadata.Timers, metadata.Winners, metadata.Waiting = nil, nil, nil
	}
	if set.RemoveOrphans() {
		changed = true
		if w.DeletedAt == record.NoOffset {
			p.warnOfOrphans(name)
		}
	}
	if err := set.Err(); err != nil {
		return nil, metadata, err
	}

	metadata.Expires = 0
	mustLog := changed || metadata.Size() > 0 || p.fences.byKey[name] != nil
	metadata.Expires = expiryOf(*w, p.log.TimeToLive)
	size := p.recordBytes(key, w.Value, metadata.Size()+set.Size())
	switch fits := size <= p.log.MaxRecordBytes; {
	case mustLog && !fits:
		return nil, metadata, fmt.Errorf("the plain record at offset %d of partition %d leaves no room for the key's timers, ids and collections, "+
			"so write a smaller value or a tombstone: %w", w.Offset, p.log.Partition, record.TooLarge(p.log.Topic, key, size, p.log.MaxRecordBytes))
	case mustLog || fits && metadata.Expires != 0:
		p.Put(name, w.Value, &metadata)
	default: // the plain record says it all
		p.batch.SetPlainWrite(name, nil)
	}
	return bytes.Clone(w.Value), metadata, nil
}

// recordBytes is an upper bound on the size of a key's changelog record.
func (p *Partition) recordBytes(key, value []byte, metadataBytes int) int {
	return (&record.Outgoing{Key: key, Value: value}).Size() + record.MaxStampBytes(len(p.log.Inputs)) + metadataBytes
}

// SawPlain reports whether the restore has met plain records that no commit had passed, and some still wait.
func (p *Partition) SawPlain() bool { return p.plain.first != nil }

// WantsClaim reports whether the owner must claim the changelog even if it has nothing to log. Until it has,
// a former owner's write can still arrive and count, over a plain record that this one has adopted.
func (p *Partition) WantsClaim() bool { return p.plain.first != nil && p.next.Epoch > 0 }
