package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/goka/goka/internal/wait"
)

// A writer waits only for work that is under way, or that it has asked for itself.
// Each such wait ends when the store fails or begins to close.

// saveInterval bounds how much of the changelog a crash makes us read again.
const saveInterval = 10 * time.Second

// makeRoom holds a writer back while the disk is behind, so that one memtable
// fills while at most one other is being saved. The writer then counts as committing.
func (s *pebbleStore) makeRoom(bytes int64) error {
	s.room.Lock()
	defer s.room.Unlock()
	if s.unsavedBytes+bytes > s.memtableBytes {
		if err := s.save(s.closing); err != nil {
			return err
		}
		if err := s.awaitCompaction(); err != nil {
			return err
		}
	}
	s.unsavedBytes += bytes
	s.committing.Add(1)
	return nil
}

func (s *pebbleStore) sublevels() int32 { return s.db.Metrics().Levels[0].Sublevels }

// awaitCompaction returns once level 0 is shallow enough for reads. Pebble may see no need, as when
// each file overlaps only its neighbours. No file is added meanwhile, so asking for them one by one comes to an end.
func (s *pebbleStore) awaitCompaction() error {
	if !s.compactor.tooDeep(s.sublevels()) {
		return nil
	}
	defer s.noteStall(time.Now())
	defer s.warnIfLong("a compaction")()
	for s.compactor.tooDeep(s.sublevels()) {
		var err error
		if s.compactor.hurry() {
			err = wait.Sleep(s.closing, 10*time.Millisecond)
		} else {
			err = s.compactNewestFile()
		}
		if err != nil {
			return cmp.Or(context.Cause(s.closing), err)
		}
	}
	return nil
}

// compactNewestFile takes it out of level 0, with all that lie under it.
func (s *pebbleStore) compactNewestFile() error {
	levels, err := s.db.SSTables()
	if err != nil || len(levels[0]) == 0 {
		return err
	}
	newest := slices.MaxFunc(levels[0], func(a, b pebble.SSTableInfo) int { return cmp.Compare(a.LargestSeqNum, b.LargestSeqNum) })
	// Pebble compacts the range in all levels, so it is as narrow as can be.
	first := newest.Smallest.UserKey
	return s.db.Compact(s.closing, first, append(bytes.Clone(first), 0), false)
}

// save starts a flush of what is unsaved, once the previous one has ended.
func (s *pebbleStore) save(ctx context.Context) error {
	began := time.Now()
	err := s.waitUntilSaved(ctx)
	s.noteStall(began)
	if err == nil && s.unsavedBytes > 0 {
		s.committing.Wait() // or a write would count as saved and miss the flush
		s.unsavedBytes = 0
		s.saved, err = s.db.AsyncFlush()
	}
	return err
}

// saveAll returns once all that was written is on the disk.
func (s *pebbleStore) saveAll(ctx context.Context) error {
	if err := s.save(ctx); err != nil {
		return err
	}
	return s.waitUntilSaved(ctx)
}

func (s *pebbleStore) waitUntilSaved(ctx context.Context) error {
	if s.saved != nil {
		defer s.warnIfLong("a flush")()
		select {
		case <-s.saved:
		case <-ctx.Done():
		}
	}
	return cmp.Or(s.failure(), context.Cause(ctx))
}

func (s *pebbleStore) saveRegularly() {
	for wait.Sleep(s.closing, saveInterval) == nil {
		s.room.Lock()
		if err := s.save(s.closing); err != nil && !errors.Is(err, errClosed) {
			s.fail(err)
		}
		s.room.Unlock()
	}
}

func (s *pebbleStore) warnIfLong(awaited string) (over func() bool) {
	return time.AfterFunc(s.longWait, func() {
		s.log.Warn("writes to the local store wait for the disk", "dir", s.dir, "for", awaited, "waited", s.longWait)
	}).Stop
}

func (s *pebbleStore) noteStall(since time.Time) {
	if waited := time.Since(since); waited > time.Millisecond {
		s.stalls.Add(1)
		s.stalledNanos.Add(int64(waited))
	}
}
