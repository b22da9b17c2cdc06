package engine

import (
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
)

// The simulation tests the engine as a whole. These tests are for what it cannot see.

var testOptions = config.Config{CommitInterval: time.Second, OutageDeadline: 30 * time.Second, Memory: config.DefaultBudget, Logger: slog.New(slog.DiscardHandler)}

// begunTask completes c, and returns a task of a new group that is ready for its one input's messages.
func begunTask(tb testing.TB, c Config) *task {
	c.Context, c.Options, c.Partitions, c.Random = tb.Context(), testOptions, 1, rand.Uint64
	c.Committer = NewCommitter(testOptions, AcknowledgedWrites(nil, testOptions), func() {})
	c.Meter = stats.NewMeter(1, new(stats.Latency), nil)
	t := newTask(c)
	if err := t.locate(Surveyed{Commits: []record.Commit{{Offset: record.NoOffset}}, Inputs: make([]record.Log, 1)}); err != nil {
		tb.Fatal(err)
	}
	if err := t.begin(); err != nil {
		tb.Fatal(err)
	}
	t.commit = c.Committer.open(t.config, t.commitsAt(t.marked, t.markedTimes))
	return t
}
