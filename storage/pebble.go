package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/goka/goka/internal/stats"
)

const memtableEntryBytes = 48 // beside key and value

type pebbleStore struct {
	db        *pebble.DB
	options   *pebble.Options
	compactor *compactor
	ingests   atomic.Int64
	dir       string
	lock      *pebble.Lock
	log       *slog.Logger

	writingLarge sync.Mutex // see largeValueBytes

	// Calls hold inUse for reading, since pebble panics when used after Close.
	inUse        sync.RWMutex
	closing      context.Context // ends when Close begins, or with the first failure
	startClosing context.CancelCauseFunc
	closed       sync.Once
	saver        sync.WaitGroup

	room          sync.Mutex
	committing    sync.WaitGroup // the writes that have been given room
	memtableBytes int64
	splits        splits
	unsavedBytes  int64
	saved         <-chan struct{} // closed when the latest flush has ended

	stalls, stalledNanos atomic.Int64
	longWait             time.Duration // after which the log names it

	broken     context.Context // ends with the first failure as its cause
	markBroken context.CancelCauseFunc
}

func (s *pebbleStore) Get(key []byte) (value []byte, err error) {
	s.compactor.noteRead()
	err = s.use(func() error {
		found, closer, err := s.db.Get(key)
		if errors.Is(err, pebble.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		value = append([]byte{}, found...)
		return closer.Close()
	})
	return value, err
}

func (s *pebbleStore) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	return s.scan(from, to, (*pebble.Iterator).First, (*pebble.Iterator).Next, visit)
}

func (s *pebbleStore) ScanBackward(from, to []byte, visit func(key, value []byte) bool) error {
	return s.scan(from, to, (*pebble.Iterator).Last, (*pebble.Iterator).Prev, visit)
}

func (s *pebbleStore) scan(from, to []byte, first, next func(*pebble.Iterator) bool, visit func(key, value []byte) bool) error {
	s.compactor.noteRead()
	return s.use(func() (err error) {
		it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, it.Close()) }()
		for ok := first(it); ok; ok = next(it) {
			value, err := it.ValueAndErr()
			if err != nil || !visit(it.Key(), value) {
				return err
			}
		}
		return nil
	})
}

func (s *pebbleStore) Write(changes []Change) error {
	s.splits.note(changes)
	size := 0
	for _, c := range changes {
		size += len(c.Key) + len(c.Value) + 8
	}
	return s.use(func() (err error) {
		inMemtable := int64(size + len(changes)*memtableEntryBytes)
		if inMemtable >= ingestBytes {
			return s.ingest(changes)
		}
		if err := s.makeRoom(inMemtable); err != nil {
			return err
		}
		defer s.committing.Done()
		batch := s.db.NewBatchWithSize(size)
		defer func() { err = errors.Join(err, batch.Close()) }()
		for _, c := range changes {
			if c.Value == nil {
				err = batch.Delete(c.Key, nil)
			} else {
				err = batch.Set(c.Key, c.Value, nil)
			}
			if err != nil {
				return err
			}
		}
		return batch.Commit(pebble.NoSync)
	})
}

func (s *pebbleStore) DeleteRange(from, to []byte) error {
	return s.use(func() error {
		if err := s.makeRoom(memtableEntryBytes); err != nil {
			return err
		}
		defer s.committing.Done()
		return s.db.DeleteRange(from, to, pebble.NoSync)
	})
}

func (s *pebbleStore) Close() error {
	err := errClosed
	s.closed.Do(func() {
		s.startClosing(errClosed)
		s.saver.Wait()
		s.inUse.Lock()
		defer s.inUse.Unlock()
		// Without a write-ahead log, pebble's Close drops the memtables.
		err = s.saveAll(s.broken)
		err = cmp.Or(errors.Join(err, s.db.Close()), s.failure())
		if errors.Is(s.failure(), ErrCorrupt) {
			err = empty(s.dir)
		}
		err = errors.Join(err, s.lock.Close())
	})
	return err
}

func (s *pebbleStore) use(call func() error) error {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if err := context.Cause(s.closing); err != nil {
		return err
	}
	if err := call(); errors.Is(err, errClosed) {
		return err // which is no failure, so Close still saves the earlier writes
	} else if err != nil {
		s.fail(err)
	}
	return s.failure()
}

// Measure is for [stats.OfStore].
func (s *pebbleStore) Measure() (m stats.Store, open bool) {
	if !s.inUse.TryRLock() {
		return m, false
	}
	defer s.inUse.RUnlock()
	if s.closing.Err() != nil {
		return m, false
	}
	m.DiskBytes = int64(s.db.Metrics().DiskSpaceUsage())
	m.Stalls, m.Stalled = s.stalls.Load(), time.Duration(s.stalledNanos.Load())
	return m, true
}

// fail ends the store's use for good. Pebble calls it on its own goroutines too.
func (s *pebbleStore) fail(err error) {
	if pebble.IsCorruptionError(err) && !errors.Is(err, ErrCorrupt) {
		err = fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	s.markBroken(fmt.Errorf("store %s: %w", s.dir, err))
}

func (s *pebbleStore) failure() error { return context.Cause(s.broken) }
