package main

import (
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
