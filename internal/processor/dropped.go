package processor

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/wait"
	"github.com/goka/goka/storage"
)

// copyPrefix begins the names of the stores of a group's joins and lookups, and of no other.
func copyPrefix(group string) string { return url.QueryEscape(group) + "@@" }

// removeDroppedCopies frees the disk of the joins and lookups that the graph no longer has. It waits, since a deploy may be rolled back.
func (s *session) removeDroppedCopies(ctx context.Context) error {
	for left := true; left && wait.Sleep(ctx, max(s.cfg.CleanupDelay, watchInterval/20)) == nil; {
		entries, err := os.ReadDir(s.cfg.StateDir)
		left = err != nil && !errors.Is(err, fs.ErrNotExist)
		for _, entry := range entries {
			topic, ours := strings.CutPrefix(entry.Name(), copyPrefix(s.topology.Group))
			if !ours || !entry.IsDir() || slices.Contains(s.inAllNodes(copyNames), topic) {
				continue
			}
			if err := s.removeStore(filepath.Join(s.cfg.StateDir, entry.Name())); err != nil {
				left = true
				s.cfg.Logger.Debug("the local copy of a table that the graph no longer reads cannot be removed yet", "topic", topic, "error", err)
			} else {
				s.cfg.Logger.Info("removed the local copy of a table that the graph no longer reads", "topic", topic)
			}
		}
	}
	return nil
}

// removeStore opens it first, which fails while an instance of the former version has it.
// That one may have the default storage, whose lock ours need not know of.
func (s *session) removeStore(dir string) error {
	for _, open := range []storage.Opener{s.cfg.Storage, storage.Pebble} {
		store, err := open(storage.Spec{Dir: dir, MemoryBytes: config.MinBudget.Store(), Logger: s.cfg.Logger})
		if err == nil {
			err = store.Close()
		}
		if err != nil {
			return err
		}
	}
	return os.RemoveAll(dir)
}
