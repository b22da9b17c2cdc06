package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// ingestBytes is the size from which a write becomes a sorted file of its own.
// That spares it the memtable, and keeps it apart from other partitions' keys,
// so that compaction rewrites less.
const ingestBytes = 1 << 20

// largeValueBytes is the size from which values take turns to be written, since pebble makes three copies of each.
const largeValueBytes = 2 << 20

const ingestPrefix = "ingest-"

func (s *pebbleStore) ingest(changes []Change) error {
	var paths []string
	for order := sortedOrder(changes); len(order) > 0; {
		count := len(order)
		if end := s.splits.after(changes[order[0]].Key); end != nil {
			count, _ = slices.BinarySearchFunc(order, end, func(i int32, end []byte) int { return bytes.Compare(changes[i].Key, end) })
		}
		path := filepath.Join(s.dir, fmt.Sprint(ingestPrefix, s.ingests.Add(1)))
		if err := s.writeFile(path, changes, order[:count]); err != nil {
			return err
		}
		paths, order = append(paths, path), order[count:]
	}
	s.room.Lock()
	defer s.room.Unlock()
	// The files are durable at once and together, so they must not overtake earlier writes. Nor may
	// pebble queue them among the memtables, which it does if they overlap.
	if err := s.saveAll(s.closing); err != nil {
		return err
	}
	if err := s.awaitCompaction(); err != nil {
		return err
	}
	s.compactor.noteIngest(s.sublevels())
	return s.db.Ingest(context.Background(), paths)
}

func sortedOrder(changes []Change) []int32 {
	order := make([]int32, len(changes))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { // a key's latest change comes first
		return cmp.Or(bytes.Compare(changes[a].Key, changes[b].Key), int(b-a))
	})
	return order
}

func (s *pebbleStore) writeFile(path string, changes []Change, order []int32) error {
	if slices.ContainsFunc(changes, func(c Change) bool { return len(c.Value) >= largeValueBytes }) {
		s.writingLarge.Lock()
		defer s.writingLarge.Unlock()
	}
	file, err := s.options.FS.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(file), s.options.MakeWriterOptions(0, s.db.TableFormat()))
	for i := 0; i < len(order) && err == nil; i++ {
		switch c := changes[order[i]]; {
		case i > 0 && bytes.Equal(c.Key, changes[order[i-1]].Key):
		case c.Value == nil:
			err = w.Delete(c.Key)
		default:
			err = w.Set(c.Key, c.Value)
		}
	}
	return errors.Join(err, w.Close())
}

// isUningested recognizes the files that a crash or a failure has left.
func isUningested(name string) bool { return strings.HasPrefix(name, ingestPrefix) }
