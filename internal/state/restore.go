package state

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

// Open returns a partition that is ready for [Partition.Restore]. If the store
// held a copy that cannot be trusted, that is removed, and the logger is told why.
func Open(store storage.Store, log record.Changelog, now time.Time, logger *slog.Logger) (*Partition, error) {
	p := &Partition{
		local:  localstore.Partition{Store: store, Number: log.Partition},
		log:    log,
		cache:  newCache(),
		sets:   openSets{owner: collections.Owner{Filling: 1}},
		fences: fences{committed: log.Inputs, watermark: log.Watermark},
		stale:  map[string]staleRecord{},
		plain:  plainWrites{readBelow: math.MaxInt64},
		logger: logger, openedAt: now,
	}
	found, err := p.local.Bookmark()
	if err != nil {
		return nil, err
	}
	var rebuilt string
	if found != nil {
		rebuilt = distrust(*found, log, now)
	}
	if rebuilt != "" {
		logger.Warn("rebuilding the local store", "topic", log.Topic, "reason", rebuilt)
		if _, err := p.local.Clear(); err != nil {
			return nil, err
		}
	}
	if found == nil || rebuilt != "" {
		found = &localstore.Bookmark{Version: localstore.Version, TopicID: log.TopicID, Position: record.Position{Offset: log.Start}, CaughtUp: now}
		p.plain.bareRows = true
	}
	p.bookmark, p.next = *found, found.Position
	p.bookmark.TopicID = cmp.Or(log.TopicID, found.TopicID) // the brokers may have begun to report ids
	p.batch.Partition, p.storeIsIndexed = p.local, found.Timers+found.Expiries > 0
	p.storedBefore, p.reachedBefore = found.Position.Offset, found.Reached
	if p.readBefore() == log.Start && log.Start > 0 { // some brokers move the start when they compact
		p.sawHole()
	}
	if p.lacksTail() {
		p.guessTail(p.next.Offset)
	} else if log.Owned {
		p.plain.readBelow = log.Tail.Offset
	}
	// Fences are not stored, so an owner reads again the records that may be ahead of its commit.
	if log.Owned && log.Tail.Offset < p.next.Offset {
		p.next = log.Tail
		p.next.Offset = max(p.next.Offset, log.Start)
	}
	if !log.ReadOnly {
		_, p.plain.waiting, err = p.local.NextPlainWrite("")
		p.plain.tombstones = p.plain.waiting
	}
	return p, err
}

func distrust(b localstore.Bookmark, log record.Changelog, now time.Time) string {
	switch {
	case !record.SameTopic(b.TopicID, log.TopicID):
		return "the topic was created anew, or is on another cluster"
	case !log.Holds(b.Position.Offset):
		return fmt.Sprintf("its position %d lies outside the changelog, which runs from %d to %d", b.Position.Offset, log.Start, log.End)
	case b.Position.Offset < log.End && now.Sub(b.CaughtUp) > log.DeleteRetention:
		return fmt.Sprintf("it was last caught up at %s, and the topic keeps tombstones for only %s",
			b.CaughtUp.Format(time.RFC3339), log.DeleteRetention)
	}
	return ""
}

// Next returns the changelog position after all that has been restored or stored.
func (p *Partition) Next() record.Position { return p.next }

// Bookmark returns what the store says of the partition.
func (p *Partition) Bookmark() localstore.Bookmark { return p.bookmark }

// Restore applies changelog records, which follow on from [Partition.Next].
// It stores them once more than bufferBytes have gathered, or at [Partition.CaughtUp].
// Large writes are much the cheapest. If given, changed is told of each change.
func (p *Partition) Restore(batch record.Batch, bufferBytes int64, changed func(record.Change)) error {
	var encoded []byte // a checkpoint's records share one stamp
	var stamp record.Stamp
	var through []int64
	expected := p.next.Offset
	for i := range batch.Records {
		r := &batch.Records[i]
		p.noteHole(expected, r.Offset)
		expected = r.Offset + 1
		if r.Key == nil {
			continue // no message can read such a record's value
		}
		change := record.Change{Key: record.Lend(r.Key), Value: r.Value}
		var err error
		if found := record.FindStamp(r.Headers); found == nil {
			change, err = p.restorePlain(r)
		} else {
			if encoded == nil || !bytes.Equal(found, encoded) {
				if stamp, err = record.ParseStamp(found); err != nil {
					return fmt.Errorf("restore topic %s partition %d offset %d: %w", p.log.Topic, p.log.Partition, r.Offset, err)
				}
				encoded, through = found, p.fences.align(stamp)
			}
			if admitted, err := p.admit(r, stamp, through); err != nil {
				return err
			} else if !admitted {
				continue
			}
			if stamp.Entry {
				if err := p.restoreEntry(r); err != nil {
					return err
				}
				continue
			}
			change.KeyMetadata, change.Collections = stamp.KeyMetadata, stamp.Collections
			if stamp.Absent {
				change.Value = nil
			}
			p.plain.bareRows = p.plain.bareRows && stamp.KeyMetadata == nil
			if p.plain.waiting {
				change, err = p.settlePlain(change)
			}
		}
		if err != nil {
			return err
		}
		delete(p.stale, change.Key)
		if r.Offset < p.storedBefore {
			continue
		}
		if p.log.Whole {
			r.RestoreTimestamp()
			change.Timestamp = max(record.Millis(r.Timestamp), 1) // zero would leave no row of a deletion
			if home, _ := p.log.Partitioner.Partition(r.Key, p.log.Partitions); home != p.log.Partition {
				p.bookmark.NoteStray(change.Timestamp)
			}
			if change.Value == nil {
				p.bookmark.Deletions++
			}
		}
		if err := p.addRestored(change); err != nil {
			return err
		}
		if changed != nil {
			changed(change)
		}
	}
	p.noteHole(expected, batch.Next)
	p.next.Offset = max(p.next.Offset, batch.Next)
	// While the tail is read again, only plain records need a write. That moves the
	// bookmark back, so that the store never has one without what follows it.
	if p.next.Offset <= p.storedBefore && p.batch.Bytes == 0 || p.batch.Bytes < bufferBytes {
		return nil
	}
	return p.write()
}

func (p *Partition) restoreEntry(r *record.Record) error {
	key, slot, err := record.ParseEntryKey(r.Key)
	if err != nil {
		return fmt.Errorf("restore topic %s partition %d offset %d: %w", p.log.Topic, p.log.Partition, r.Offset, err)
	}
	delete(p.stale, record.Lend(r.Key))
	if r.Offset >= p.storedBefore {
		p.batch.AddEntry(key, record.Entry{Slot: slot, Value: r.Value}, &p.bookmark)
	}
	return nil
}

// admit takes note of a stamp, and reports whether its record is the key's state.
func (p *Partition) admit(r *record.Record, stamp record.Stamp, through []int64) (bool, error) {
	at := record.Position{Offset: r.Offset, Epoch: p.next.Epoch}
	if stamp.Epoch < at.Epoch {
		if stamp.Claim {
			return false, nil
		}
		return false, p.noteStale(r, stamp.Entry, at)
	}
	if stamp.Claim || stamp.Epoch > at.Epoch {
		p.noteOwner(r)
	}
	p.next.Epoch = stamp.Epoch
	p.bookmark.NoteInputs(stamp.Inputs)
	if !stamp.Claim && !stamp.Entry && r.Offset >= p.log.Tail.Offset {
		p.fences.observe(r.Key, through, at)
	}
	return !stamp.Claim, nil
}

// BuiltFrom reports whether the restored changelog speaks of an input topic.
func (p *Partition) BuiltFrom(topic string) bool {
	return slices.Contains(p.bookmark.Inputs, record.IDOf(topic))
}

// CaughtUp records that the copy held the whole changelog at the given time.
// It fails as [Partition.Verify] does.
func (p *Partition) CaughtUp(at time.Time) error {
	if err := p.Verify(); err != nil {
		return err
	}
	p.bookmark.CaughtUp, p.bookmark.Partitions = at, p.log.Partitions
	return p.write()
}
