package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs" //nolint:depguard // for its file lock, which works on every platform
)

// A scratch directory is locked while a command uses it. The system frees the lock when that is
// killed, so the next command can tell what has been left behind from what is in use.
const scratchPattern, lockName = "goka-snapshot-*", "goka-scratch.lock"

// withScratch calls use with the name of a directory that does not exist yet, and removes that afterwards.
func withScratch(use func(dir string) error) error {
	removeAbandoned()
	dir, err := os.MkdirTemp("", scratchPattern)
	if err != nil {
		return err
	}
	lock, err := vfs.Default.Lock(filepath.Join(dir, lockName))
	if err != nil {
		return errors.Join(err, os.Remove(dir))
	}
	return errors.Join(use(filepath.Join(dir, "store")), remove(dir, lock))
}

func removeAbandoned() {
	locks, _ := filepath.Glob(filepath.Join(os.TempDir(), scratchPattern, lockName)) // the pattern is sound
	for _, name := range locks {
		// Another user could point a link at a file of ours, and locking empties it.
		if dir, err := os.Lstat(filepath.Dir(name)); err != nil || !dir.IsDir() || !isOurs(dir) {
			continue
		}
		if lock, err := vfs.Default.Lock(name); err == nil {
			_ = remove(filepath.Dir(name), lock) // the next command tries again
		}
	}
}

// remove takes the lock's file last, since only that shows a directory to the next command.
func remove(dir string, lock io.Closer) error {
	return errors.Join(os.RemoveAll(filepath.Join(dir, "store")), os.RemoveAll(dir), lock.Close())
}
