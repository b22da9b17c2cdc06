package localstore

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"sync/atomic"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

// Partitions are some partitions of one table, read as a whole.
//
// A key has rows in several of them once the topic has grown, or if a writer has
// misplaced it. Its state is then the latest row. But a value in its home, which is the partition
// that the declared partitioner names, yields only to a value: a deletion elsewhere clears up a leftover.
type Partitions []Partition

// Stored returns the partitions that a store holds anything of.
func Stored(store storage.Store) (all Partitions, err error) {
	end := Partition{Number: math.MaxInt32}.appendPrefix(nil, kindBookmark)
	for from := (Partition{}); ; from.Number = all[len(all)-1].Number + 1 {
		known := len(all)
		err := store.Scan(from.appendPrefix(nil, kindBookmark), end, func(key, _ []byte) bool {
			all = append(all, Partition{Store: store, Number: int32(binary.BigEndian.Uint32(key))})
			return false
		})
		if err != nil || len(all) == known {
			return all, err
		}
	}
}

// OfCopy returns all partitions of a copy, with the latest strays that their bookmarks know of.
func OfCopy(store storage.Store, partitions int32) (Partitions, error) {
	all := make(Partitions, partitions)
	for p := range partitions {
		all[p] = Partition{Store: store, Number: p, LatestStray: new(atomic.Int64)}
		mark, err := all[p].Bookmark()
		if err != nil {
			return nil, err
		}
		if mark != nil {
			all[p].LatestStray.Store(mark.StraysUntil())
		}
	}
	return all, nil
}

// LatestStray returns the highest of the partitions' own, which must be known.
func (all Partitions) LatestStray() (latest int64) {
	for i := range all {
		latest = max(latest, all[i].LatestStray.Load())
	}
	return latest
}

// indexOf returns -1 for a partition that is not among them.
func (all Partitions) indexOf(number int32) int {
	if number >= 0 && int(number) < len(all) && all[number].Number == number {
		return int(number)
	}
	return slices.IndexFunc(all, func(s Partition) bool { return s.Number == number })
}

// A Row is a key's state in one partition.
type Row struct {
	record.Change
	Partition int32
}

func (r Row) hasValue() bool { return r.Value != nil || r.Collections != nil }

func (r Row) placement() record.Placement {
	return record.Placement{Partition: r.Partition, Timestamp: r.Timestamp, HasValue: r.hasValue()}
}

func (r Row) isValueAt(home int32) bool { return r.placement().IsValueAt(home) }

// current returns the one of a key's rows that is its state. It is empty if there are none.
func current(rows []Row, home int32) (best Row) {
	onlyValues := slices.ContainsFunc(rows, func(r Row) bool { return r.isValueAt(home) })
	for _, row := range rows {
		if (row.hasValue() || !onlyValues) && (best.Empty() || row.placement().Supersedes(best.placement(), home)) {
			best = row
		}
	}
	return best
}

// Find returns a key's value or nil, whatever partitioner wrote it.
func (all Partitions) Find(key string, home int32) ([]byte, error) {
	row, err := all.Current(key, home)
	if row.Value == nil || err != nil {
		return nil, err
	}
	return all[0].Visible(row.Change), nil
}

// Current returns the row that is a key's state. It is empty if there is none.
// Beside a value in its home, it reads only the partitions that may have a later one.
func (all Partitions) Current(key string, home int32) (Row, error) {
	rows, first := make([]Row, 0, 2), max(all.indexOf(home), 0)
	var atHome int64 // the value's timestamp
	for i := range all {
		s := &all[(first+i)%len(all)]
		if atHome != 0 && s.LatestStray != nil && s.LatestStray.Load() <= atHome {
			continue
		}
		state, err := s.Get(key)
		if err != nil {
			return Row{}, err
		}
		row := Row{state, s.Number}
		if row.isValueAt(home) {
			if atHome = row.Timestamp; atHome == 0 {
				return row, nil
			}
		}
		if !row.Empty() {
			rows = append(rows, row)
		}
	}
	return current(rows, home), nil
}

// Rehome is for a topic that has grown, and gives keys new homes. A key keeps its
// state, unless its new home holds a row that is no older, of which changed is told.
// A row in a home that stays the same is kept too. All others are removed, or they could come back.
// Nothing else may write meanwhile.
func (all Partitions) Rehome(ctx context.Context, was, is func(key string) int32, changed func(record.Change) error) error {
	latestStrays := map[int32]int64{}
	for rows, err := range all.ByKey("") {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		former, home := was(rows[0].Key), is(rows[0].Key)
		state := current(rows, former)
		if state.Partition != home {
			latestStrays[state.Partition] = max(latestStrays[state.Partition], state.Timestamp)
		}
		var removals []storage.Change
		for _, row := range rows {
			switch {
			case row.Partition == home && home == former: // it is the state again once a later stray is cleared up
			case row.Partition == home && len(rows) > 1 && row.Timestamp >= state.Timestamp:
				err = changed(record.Change{Key: row.Key, Value: all[0].Visible(row.Change)})
			case row.Partition != state.Partition:
				removals = append(removals, storage.Change{Key: Partition{Number: row.Partition}.rowKey(row.Key)})
			}
		}
		if removals != nil && err == nil {
			err = all[0].Store.Write(removals)
		}
		if err != nil {
			return err
		}
	}
	for _, s := range all {
		if err := s.noteStray(latestStrays[s.Number]); err != nil {
			return err
		}
	}
	return nil
}

func (s Partition) noteStray(timestamp int64) error {
	mark, err := s.Bookmark()
	if timestamp == 0 || mark == nil || err != nil {
		return err
	}
	mark.NoteStray(timestamp)
	return (&Batch{Partition: s}).Write(*mark)
}

// Forget removes those of the given rows that still have neither a value nor collections. Nothing else may write meanwhile.
func Forget(store storage.Store, rows []Row) error {
	var changes []storage.Change
	for _, row := range rows {
		s := Partition{Store: store, Number: row.Partition}
		now, err := s.Get(row.Key)
		if err != nil {
			return err
		}
		if now.Value == nil && now.Collections == nil {
			changes = append(changes, storage.Change{Key: s.rowKey(row.Key)})
		}
	}
	return store.Write(changes)
}
