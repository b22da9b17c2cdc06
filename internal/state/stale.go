package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
)

// A staleRecord is a former owner's late write that is still the latest of its record key.
// Compaction keeps it in place of the right record, so the owner must log the key again.
type staleRecord struct {
	offset  int64
	isEntry bool
	// doubted says that compaction may have done so before this copy had read the right record.
	doubted bool
}

// readBefore returns how far the copy had read when it was opened.
func (p *Partition) readBefore() int64 { return max(p.storedBefore, p.reachedBefore) }

// noteHole is told of offsets that hold no record, from one up to another.
func (p *Partition) noteHole(from, to int64) {
	if to > max(from, p.readBefore()) {
		p.sawHole()
	}
}

func (p *Partition) sawHole() {
	p.bookmark.Holes = localstore.Holes{Below: p.log.End, At: p.openedAt.UnixMilli(), OverRows: p.readBefore() > p.log.Start}
}

func (p *Partition) noteStale(r *record.Record, isEntry bool, at record.Position) error {
	if len(p.stale) == 0 {
		p.firstStale = at
	}
	if r.Offset >= p.readBefore() { // one that is read again keeps its verdict
		doubted, err := p.mayHide(r, isEntry)
		if err != nil {
			return err
		}
		if doubted {
			p.bookmark.Doubted = append(p.bookmark.Doubted, r.Offset)
		}
	}
	_, doubted := slices.BinarySearch(p.bookmark.Doubted, r.Offset)
	p.stale[string(r.Key)] = staleRecord{r.Offset, isEntry, doubted || p.stale[string(r.Key)].doubted}
	return nil
}

// mayHide reports whether the copy may have missed the right record because of a stale one. For that it must have
// passed a hole when the stale one was old enough for compaction. And compaction leaves none of the key's
// earlier records, so a copy that began empty and has found one has missed nothing.
func (p *Partition) mayHide(r *record.Record, isEntry bool) (bool, error) {
	holes := p.bookmark.Holes
	if r.Offset >= holes.Below || record.TooYoungToCompact(r, p.log.CompactionLag, record.Time(holes.At)) {
		return false, nil
	}
	if holes.OverRows {
		return true, nil
	}
	if !isEntry {
		row, err := p.batch.Get(record.Lend(r.Key))
		return row.Empty(), err
	}
	key, slot, err := record.ParseEntryKey(r.Key)
	if err != nil {
		return false, err
	}
	value, err := p.batch.Entry(key, slot)
	return value == nil, err
}

// forgiveEntries follows a plain tombstone, after which it does not matter what a key's entries were.
func (p *Partition) forgiveEntries(key string) {
	if len(p.bookmark.Doubted) == 0 {
		return
	}
	prefix := string(record.EntryKey(key, ""))
	for recordKey, stale := range p.stale {
		if stale.isEntry && strings.HasPrefix(recordKey, prefix) {
			p.stale[recordKey] = staleRecord{offset: stale.offset, isEntry: true}
		}
	}
}

// Verify is for a copy that has reached the changelog's end. It returns an error if it cannot tell some key's state.
func (p *Partition) Verify() error {
	if len(p.bookmark.Doubted) == 0 {
		return nil
	}
	const maxNamed = 10
	var keys []string
	remedy := "a value or a tombstone"
	for recordKey, stale := range p.stale {
		if stale.doubted && stale.isEntry {
			recordKey, _, _ = record.ParseEntryKey([]byte(recordKey)) // mayHide or the repair reports an error
			remedy = "a tombstone"
		}
		if stale.doubted {
			keys = append(keys, recordKey)
		}
	}
	if keys = slices.Compact(slices.Sorted(slices.Values(keys))); len(keys) == 0 {
		return nil
	}
	return fmt.Errorf("table %s partition %d may have lost the state of %d keys, beginning with %.100q: a former owner wrote them late, "+
		"and the topic was compacted before an owner had repaired that. Run the group on the last owner's disk, or write %s for each key with an emitter",
		p.log.Topic, p.log.Partition, len(keys), keys[:min(len(keys), maxNamed)], remedy)
}

// repairStale makes the keys with a stale record dirty.
func (p *Partition) repairStale() error {
	for _, key := range slices.Sorted(maps.Keys(p.stale)) {
		if err := p.repair(key); err != nil {
			return err
		}
	}
	return nil
}

// holdBookmark keeps the bookmark before a stale record until its key is logged again,
// so that a crash cannot make us forget it.
func (p *Partition) holdBookmark() {
	b := &p.bookmark
	b.Reached = max(p.readBefore(), p.next.Offset)
	if len(p.stale) > 0 {
		b.Position = p.firstStale
	} else if p.next.Offset == b.Reached {
		b.Reached, b.Doubted = 0, nil
	}
}
