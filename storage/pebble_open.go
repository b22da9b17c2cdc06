package storage

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// manifestBytes is the size at which pebble starts its list of files anew.
const manifestBytes = 64 << 10

// Pebble opens a store on disk, and locks its directory. Files that are
// damaged are replaced by an empty store. It is the default.
func Pebble(spec Spec) (Store, error) {
	s, err := openPebble(spec, vfs.Default)
	if err != nil {
		return nil, fmt.Errorf("open the local store in %s: %w", spec.Dir, err)
	}
	return s, nil
}

func openPebble(spec Spec, fs vfs.FS) (*pebbleStore, error) {
	if err := os.MkdirAll(spec.Dir, 0o700); err != nil {
		return nil, err
	}
	// Within one process pebble knows its locks by path, so there must be one spelling.
	dir, err := filepath.Abs(spec.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	lock, err := pebble.LockDirectory(dir, fs)
	if err != nil {
		return nil, fmt.Errorf("cannot lock it, and each instance needs a state directory of its own: %w", err)
	}
	if spec.Logger == nil {
		spec.Logger = slog.Default()
	}
	s, err := openLocked(spec, fs, dir, lock)
	if err != nil && damaged(err) {
		spec.Logger.Warn("rebuilding the local store, which is damaged", "dir", dir, "error", err)
		if err = empty(dir); err == nil {
			s, err = openLocked(spec, fs, dir, lock)
		}
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	s.saver.Go(s.saveRegularly)
	return s, nil
}

func openLocked(spec Spec, fs vfs.FS, dir string, lock *pebble.Lock) (*pebbleStore, error) {
	memoryBytes := max(spec.MemoryBytes, 4<<20)
	s := &pebbleStore{
		dir:           dir,
		lock:          lock,
		log:           spec.Logger,
		longWait:      10 * time.Second,
		compactor:     newCompactor(),
		memtableBytes: memtableSize(memoryBytes),
	}
	s.broken, s.markBroken = context.WithCancelCause(context.Background())
	s.closing, s.startClosing = context.WithCancelCause(s.broken)
	options := &pebble.Options{
		FS:   &manifestGuard{FS: fs, fail: s.fail},
		Lock: lock,
		// Named, because an upgrade of the format cannot be undone.
		FormatMajorVersion: pebble.FormatTableFormatV6,
		// The changelog is the write-ahead log.
		DisableWAL: true,
		// Memtables are charged to the cache, so this bounds both.
		CacheSize:    memoryBytes,
		MemTableSize: uint64(s.memtableBytes),
		// On a full disk pebble's own stalls never end, and block Close too.
		// makeRoom does their job.
		MemTableStopWritesThreshold: math.MaxInt16,
		L0StopWritesThreshold:       math.MaxInt32,
		// Pebble halves this. Merging five sublevels at a time rewrites far less than its two.
		L0CompactionThreshold: 10,
		// By default it grows with every save, up to 128 MB. Pebble lets that of a large store pass this.
		MaxManifestFileSize: manifestBytes,
		Logger:              pebbleLogger{spec.Logger.With("component", "pebble"), s},
		EventListener: &pebble.EventListener{
			BackgroundError: s.fail,
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				s.fail(fmt.Errorf("%w: %w", ErrCorrupt, info.Details))
			},
		},
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.Levels[0].IndexBlockSize = 32 << 10 // most files then have one, and a read is spared a level
	// The newest files are the most read, and are soon rewritten.
	options.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	options.Levels[1].Compression = func() *sstable.CompressionProfile { return sstable.SnappyCompression }
	options.Experimental.CompactionScheduler = s.compactor
	options.Experimental.SpanPolicyFunc = s.splits.spanPolicy
	options.EnsureDefaults()
	s.options = options
	err := removeFiles(dir, isUningested)
	if err != nil {
		return nil, err
	}
	if s.db, err = pebble.Open(dir, options); err != nil {
		return nil, err
	}
	s.compactor.granting.Go(s.compactor.grant)
	if err := s.failure(); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

// memtableSize gives a small store a larger part, or compaction would rewrite all of it for every few flushes.
func memtableSize(memoryBytes int64) int64 {
	return max(min(memoryBytes/4, 4<<20), min(memoryBytes/8, 256<<20))
}

// damaged reports whether an error of pebble.Open speaks of the files and not of
// the machine or a later release. Pebble does not mark all damage as corruption.
func damaged(err error) bool {
	_, fromSystem := errors.AsType[syscall.Errno](err)
	return (!fromSystem || errors.Is(err, os.ErrNotExist)) && !strings.Contains(err.Error(), "unknown format major version")
}

// empty removes all but the lock, which the caller holds.
func empty(dir string) error {
	return removeFiles(dir, func(name string) bool { return name != "LOCK" })
}

func removeFiles(dir string, matches func(name string) bool) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if matches(entry.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

type pebbleLogger struct {
	log   *slog.Logger
	store *pebbleStore
}

func (l pebbleLogger) Infof(format string, args ...any)  { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

// Fatalf would exit the process by default. Pebble carries on when it returns,
// so the store is marked as failed and none of its results are used again.
func (l pebbleLogger) Fatalf(format string, args ...any) { l.store.fail(fmt.Errorf(format, args...)) }
