package table

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

// A large checkpoint is stored in pieces, or its copies would take several times its size.
const pieceKeys, pieceBytes = 4096, 256 << 10

// Store writes changes that the changelog has acknowledged, in the order of
// their sealing. The changelog now reaches at least the given offset.
func (p *Partition) Store(changes record.Changes, end int64) error {
	if p.fences.passed(changes.Through) {
		p.fences.drop()
	}
	former := func(c record.Change) (record.Schedule, error) { return changes.Former[c.Key], nil }
	var piece []record.Change
	bytes := 0
	for c := range unpack(changes) {
		if len(piece) == pieceKeys || bytes > pieceBytes {
			// The position stays behind. After a crash these rows are just restored again.
			if err := p.write(piece, former); err != nil {
				return err
			}
			piece, bytes = piece[:0], 0
		}
		piece, bytes = append(piece, c), bytes+len(c.Key)+len(c.Value)+len(c.Notes)
	}
	p.cache.noteStored(changes)
	if end > p.next.Offset {
		p.next = record.Position{Offset: end, Epoch: p.epoch}
	} else if len(piece) == 0 {
		return nil
	}
	p.bookmark.NoteInputs(p.log.Inputs)
	if changes.Number == 1 {
		clear(p.stale) // Claim made them dirty
	}
	return p.write(piece, former)
}

// writeRestored reads what the index has from the rows that are about to be replaced.
func (p *Partition) writeRestored(changes []record.Change) error {
	indexed := p.bookmark.Timers+p.bookmark.Expiries > 0
	if !indexed && !slices.ContainsFunc(changes, func(c record.Change) bool { return c.Notes != nil }) {
		return p.write(changes, nil)
	}
	latest := map[string][]byte{} // a batch can have a key twice
	return p.write(changes, func(c record.Change) (record.Schedule, error) {
		notes, repeated := latest[c.Key]
		if latest[c.Key] = c.Notes; !repeated && indexed {
			row, err := p.shelf.Get(c.Key)
			if notes = row.Notes; err != nil {
				return record.Schedule{}, err
			}
		}
		return record.ScheduleOf(notes)
	})
}

// write stores changes with the bookmark. former says what the index has of a
// change's key, and is nil if the index stays as it is.
func (p *Partition) write(changes []record.Change, former func(record.Change) (record.Schedule, error)) error {
	var index []storage.Change
	for i := 0; i < len(changes) && former != nil && !p.log.ReadOnly; i++ {
		c := changes[i]
		was, err := former(c)
		is, parseErr := record.ScheduleOf(c.Notes)
		if err = cmp.Or(err, parseErr); err != nil {
			return fmt.Errorf("key %.100q of table %s: %w", c.Key, p.log.Topic, err)
		}
		index = p.shelf.Reindex(index, c.Key, was, is, &p.bookmark)
		for clock, at := range is.Due {
			p.agendas[clock].rewind(at)
		}
	}
	// The bookmark stays before a stale record until its key is logged again, so
	// that a crash cannot make us forget it.
	if p.bookmark.Position = p.next; len(p.stale) > 0 {
		p.bookmark.Position = p.firstStale
	}
	return p.shelf.Write(changes, index, p.bookmark)
}
