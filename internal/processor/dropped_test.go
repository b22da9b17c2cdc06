package processor

import (
	"log/slog"
	"os"
	"testing"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/storage"
)

func TestADroppedCopyIsNotRemovedWhileAnotherInstanceHasItOpen(t *testing.T) {
	for name, opener := range map[string]storage.Opener{"on disk": storage.Pebble, "in memory": storage.Memory} {
		t.Run(name, func(t *testing.T) {
			s, dir := &session{cfg: config.Config{Storage: opener, Logger: slog.New(slog.DiscardHandler)}}, t.TempDir()
			inUse, err := storage.Pebble(storage.Spec{Dir: dir, Logger: s.cfg.Logger})
			if err != nil {
				t.Fatal(err)
			}
			if s.removeStore(dir) == nil {
				t.Error("it was removed")
			}
			if err := inUse.Close(); err != nil {
				t.Fatal(err)
			}
			err = s.removeStore(dir)
			if _, missing := os.Stat(dir); err != nil || missing == nil {
				t.Errorf("it was not removed once it was closed: %v", err)
			}
		})
	}
}
