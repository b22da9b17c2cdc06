package state

import (
	"fmt"

	"github.com/goka/goka/internal/record"
)

// pieceBytes bounds the memory that storing a checkpoint takes.
const pieceBytes = 3 << 20

// Store writes changes that the changelog has acknowledged, in the order of
// their sealing. The changelog now reaches at least the given offset.
func (p *Partition) Store(changes record.Changes, end int64) error {
	if p.fences.passed(changes.Through) {
		p.fences.drop()
	}
	for c, row := range unpack(changes) {
		if err := p.writeIfLarge(); err != nil {
			return err
		}
		if c.Collections == nil {
			p.batch.AddRow(c.Key, row)
		} else {
			p.batch.Add(c)
			p.bookmark.NoteCollections(c.Collections)
		}
		if len(row) > 0 {
			p.filter.add(c.Key)
		}
		if p.plain.waiting {
			p.batch.SetPlainWrite(c.Key, nil) // Get has adopted it
		}
		if err := p.reindex(c, changes.Former[c.Key]); err != nil {
			return err
		}
	}
	for _, of := range changes.Entries {
		p.sets.owner.NoEntries = false
		for _, e := range of.Entries {
			if err := p.writeIfLarge(); err != nil {
				return err
			}
			p.batch.AddEntry(of.Key, e, &p.bookmark)
		}
	}
	p.cache.noteStored(changes)
	swept := p.endWalks(changes.Number)
	if end > p.next.Offset {
		p.next, p.bookmark.Adopting = record.Position{Offset: end, Epoch: p.epoch}, true
	} else if p.batch.Bytes == 0 && !swept {
		return p.forgetSpills(changes.Number)
	}
	p.bookmark.NoteInputs(p.log.Inputs)
	if changes.Number == 1 {
		clear(p.stale) // Claim made them dirty
	}
	if err := p.write(); err != nil {
		return err
	}
	return p.forgetSpills(changes.Number)
}

// writeIfLarge leaves the position behind. After a crash these rows are just restored again.
func (p *Partition) writeIfLarge() error {
	if p.batch.Bytes <= pieceBytes {
		return nil
	}
	return p.write()
}

// addRestored must find out what the index has of the key.
func (p *Partition) addRestored(c record.Change) error {
	p.batch.Add(c)
	p.bookmark.NoteCollections(c.Collections)
	if p.log.ReadOnly {
		return nil
	}
	is, err := record.ScheduleOf(c.KeyMetadata) // reindex reports a failure
	if is == (record.Schedule{}) && err == nil && !p.storeIsIndexed && p.batched == nil {
		return nil
	}
	if p.batched == nil {
		p.batched = map[string]record.Schedule{}
	}
	was, batched := p.batched[c.Key]
	if !batched && p.storeIsIndexed {
		row, err := p.local.Get(c.Key)
		if err != nil {
			return err
		}
		was, _ = record.ScheduleOf(row.KeyMetadata) // reindex has parsed them
	}
	p.batched[c.Key] = is
	p.batch.Bytes += formerBytes
	return p.reindex(c, was)
}

func (p *Partition) reindex(c record.Change, was record.Schedule) error {
	is, err := record.ScheduleOf(c.KeyMetadata)
	if err != nil {
		return fmt.Errorf("key %.100q of table %s: %w", c.Key, p.log.Topic, err)
	}
	p.batch.Reindex(c.Key, was, is, &p.bookmark)
	for clock, at := range is.Due {
		p.cursors[clock].rewind(at)
	}
	return nil
}

func (p *Partition) write() error {
	p.bookmark.Position = p.next
	p.holdBookmark()
	p.batched, p.storeIsIndexed = nil, p.bookmark.Timers+p.bookmark.Expiries > 0
	return p.batch.Write(p.bookmark)
}
