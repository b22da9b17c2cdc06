//go:build unix

package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/goka/goka"
)

const (
	instanceVariable = "GOKA_CHAOS_INSTANCE"

	// maxMissing keeps a history within one record, however badly things go.
	maxMissing = 1000
)

// topics are the names that one group uses.
type topics struct {
	Group, Table, Output, Results string
	Inputs                        [2]string
}

type instanceSettings struct {
	topics
	Workload   string
	Brokers    []string
	Dir        string
	Mode       string
	Standby    bool
	Upgrade    bool // the workload keeps to what the earlier release gets right
	Session    time.Duration
	Properties []string
}

var modeOptions = map[string]goka.Option{defaultMode: {}, atLeastOnceMode: goka.WithAtLeastOnce(), exactlyOnceMode: goka.WithExactlyOnce()}

// A history is what one input has done to one key. Each input numbers a key's
// messages from 1, so the state itself shows what went wrong.
type history struct {
	Last      int64
	Missing   []int64 `json:",omitempty"`
	Lost      int64   `json:",omitempty"` // beyond those in Missing
	Repeated  int64   `json:",omitempty"`
	Reordered int64   `json:",omitempty"`
}

type state struct {
	Inputs [2]history
	Cents  int64 `json:",omitempty"`
}

func (h *history) apply(number int64) {
	switch late := slices.Index(h.Missing, number); {
	case late >= 0:
		h.Missing = slices.Delete(h.Missing, late, late+1)
		h.Reordered++
	case number <= h.Last:
		h.Repeated++
	}
	for ; h.Last < number; h.Last++ {
		if skipped := h.Last + 1; skipped < number && len(h.Missing) < maxMissing {
			h.Missing = append(h.Missing, skipped)
		} else if skipped < number {
			h.Lost++
		}
	}
}

// An event is one input message, and also the output that it causes.
type event struct {
	Key    string
	Input  int
	Number int64
}

func (s instanceSettings) properties() (options []goka.Option) {
	for _, property := range s.Properties {
		name, value, _ := strings.Cut(property, "=")
		options = append(options, goka.WithProperty(name, value))
	}
	return options
}

func (s instanceSettings) statelessOptions() []goka.Option {
	options := append(s.properties(), goka.WithMemoryBudget(32<<20), goka.WithShutdownTimeout(s.Session), goka.WithPartitionChanges(func(c goka.PartitionChange) {
		slog.Info("state change", "topic", c.Topic, "partition", c.Partition, "state", c.State)
	}))
	return append(options, modeOptions[s.Mode])
}

// serve is the whole of an instance's process.
func serve(ctx context.Context, encoded string) error {
	var s instanceSettings
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		return err
	}
	if slices.ContainsFunc(s.Properties, func(p string) bool { return strings.HasPrefix(p, "debug=") }) {
		slog.SetLogLoggerLevel(slog.LevelDebug)
	}
	options := append(s.statelessOptions(), goka.WithStateDir(s.Dir))
	if s.Standby {
		options = append(options, goka.WithStandby(0))
	}
	processors, err := workloads[s.Workload].build(s, options)
	if err != nil {
		return err
	}
	running, ctx := errgroup.WithContext(ctx)
	for _, p := range processors {
		running.Go(func() error { return p.Run(ctx) })
	}
	return running.Wait()
}
