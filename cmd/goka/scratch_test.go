package main

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/goka/goka/internal/kafkatest"
)

func TestTheNextCommandRemovesWhatAKilledOneHasLeft(t *testing.T) {
	t.Parallel()
	c, temporary := kafkatest.NewFake(t), t.TempDir()
	unreadable, empty := c.Create("unreadable", 1), c.Create("empty", 1)
	c.Produce(kafkatest.Record(unreadable, 0, "k", "v"))
	dump := func(table string) *kafkatest.Process {
		p := kafkatest.Program(t, "dump", "-brokers", c.Brokers[0], table)
		p.Env = append(p.Env, "TMPDIR="+temporary)
		return p.Launch()
	}
	wantStoresAfterADump := func(want int) {
		t.Helper()
		code := dump(empty).ExitCode()
		if left, err := filepath.Glob(filepath.Join(temporary, "*")); len(left) != want || code != 0 || err != nil {
			t.Errorf("exit %d leaves %v, want %d directories: %v", code, left, want, err)
		}
	}

	fault := c.FailFetches(unreadable, kerr.KafkaStorageError)
	stuck := dump(unreadable)
	c.Fired(fault, 1)
	wantStoresAfterADump(1)
	stuck.Signal(os.Kill)
	wantStoresAfterADump(0)
}

func TestOnlyScratchDirectoriesOfOursAreRemoved(t *testing.T) {
	temporary, elsewhere := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	backup, foreign := filepath.Join(temporary, "goka-snapshot-backup"), filepath.Join(temporary, "goka-snapshot-2")
	kafkatest.Must(t, errors.Join(os.Mkdir(backup, 0o700), os.Mkdir(foreign, 0o700), os.Symlink(elsewhere, filepath.Join(temporary, "goka-snapshot-1"))))
	kept := []string{filepath.Join(backup, "LOCK"), filepath.Join(elsewhere, lockName)}
	if os.Chown(foreign, os.Geteuid()+1, -1) == nil { // which only root may
		kept = append(kept, filepath.Join(foreign, lockName))
	}
	for _, name := range kept {
		kafkatest.Must(t, os.WriteFile(name, []byte("kept"), 0o600))
	}
	removeAbandoned()
	for _, name := range kept {
		if text, err := os.ReadFile(name); string(text) != "kept" {
			t.Errorf("%s holds %q: %v", name, text, err)
		}
	}
}
