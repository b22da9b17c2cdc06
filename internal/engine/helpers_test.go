package engine

import (
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/storage"
)

// The simulation tests the engine as a whole. These tests are for what it cannot see.

var testOptions = config.Config{CommitInterval: time.Second, OutageDeadline: 30 * time.Second, Memory: config.DefaultBudget, Logger: slog.New(slog.DiscardHandler)}

// configOf returns that of a graph's only partition.
func configOf(tb testing.TB, graph topology.Node, now func() time.Time) Config {
	task := (&topology.Topology{Nodes: []*topology.Node{&graph}}).Place(map[string]int32{graph.Inputs[0].Name: 1}).Task(0)
	store, _ := storage.Memory(storage.Spec{})
	targets := graph.Targets(func(string) *record.Route { return record.NewRoute(1, 1000) })
	return Config{
		Context: tb.Context(), Options: testOptions, Random: rand.Uint64, Now: now, Wake: func() {},
		Task: task, Bindings: []Binding{{targets, store}}, Meters: NewMeters(task, new(stats.Latency), nil),
		Committer: NewCommitter(testOptions, AcknowledgedWrites(nil, testOptions), func() {}),
	}
}

// begunTask returns a task of a new group that is ready for its one input's messages.
func begunTask(tb testing.TB, graph topology.Node, now func() time.Time) *task {
	t := newTask(configOf(tb, graph, now))
	if err := t.locate(Surveyed{Commits: t.config.Task.Commits(), Inputs: make([]record.Log, 1), Changelogs: make([]Changelog, 1)}); err != nil {
		tb.Fatal(err)
	}
	if err := t.begin(); err != nil {
		tb.Fatal(err)
	}
	t.ledger.commit = t.config.Committer.open(&t.config, nil, t.commitsAt(t.ledger.marked))
	return t
}
