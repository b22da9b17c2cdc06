//go:build unix

package main

import (
	"context"
	"iter"
	"math/rand/v2"
	"path/filepath"
	"strings"

	"github.com/goka/goka/examples/nexmark/queries"
)

// A workload is the input that a scenario's contenders are given.
type workload struct {
	Brokers    []string
	Topic      string
	RightTopic string // of a join
	Messages   int
	Keys       int
	Partitions int
	ValueBytes int
	BatchBytes int32 // that its producer makes; zero for a megabyte
	Zipf       bool  // a few keys get most of the messages
	Words      int   // if set, a value is ten of so many words, a few of them frequent
	Runs       bool  // each key gets 200 in a row, and the last one all the rest
}

// keys returns the key of each message, always in the same order.
func (w workload) keys() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		random := rand.New(rand.NewPCG(1, 1))
		order, zipf := random.Perm(w.Keys), rand.NewZipf(random, 1.01, 1, uint64(w.Keys-1))
		for i := range w.Messages {
			rank := i // after one message for each key they come at random, since a cycle would defeat an LRU cache
			switch {
			case w.Runs:
				rank = min(i/200, w.Keys-1)
			case i >= w.Keys && w.Zipf:
				rank = int(zipf.Uint64())
			case i >= w.Keys:
				rank = random.IntN(w.Keys)
			}
			if !yield(i, order[rank]) {
				return
			}
		}
	}
}

// A contender runs in a process of its own. Its check runs in the parent afterwards.
type contender struct {
	name               string
	run                func(context.Context, job) (result, error)
	peerTask           string       // in place of run, the argument of a Java program
	java               *javaProgram // that program; nil for streamsTasks
	program            string       // another commit's build of this benchmark, whose contender of this name runs
	check              func(*cluster, context.Context, job) error
	adjust             func(*job)
	emits, exactlyOnce bool
}

// besideBuild puts before each contender of ours the same one in another build.
func besideBuild(program string, contenders []contender) (all []contender) {
	for _, c := range contenders {
		if program != "" && strings.HasPrefix(c.name, "goka") {
			other := c
			other.program = program
			all = append(all, other)
		}
		all = append(all, c)
	}
	return all
}

func (c contender) String() string {
	if c.program == "" {
		return c.name
	}
	return c.name + ", " + filepath.Base(c.program)
}

// A scenario's ratios are to its first contender.
type scenario struct {
	name string
	workload
	contenders []contender
	query      *queries.Query // if it is one of Nexmark
	// play gives each contender's runs. It is nil for the plain case of a backlog.
	play func(c *cluster, ctx context.Context, s scenario, runs int) ([][]result, error)
}

const peer = "Kafka Streams"

var (
	ceiling     = contender{name: "bare Poll loop", run: poll}
	counter     = contender{name: "goka", run: count, check: (*cluster).checkCounts}
	peerCounter = contender{name: peer, peerTask: "count", check: (*cluster).checkCounts}
	windowed    = contender{name: "goka, windowed", run: countWindows}
	newest      = contender{name: "goka", run: keepNewest}
	peerNewest  = contender{name: peer, peerTask: "newest"}
	joining     = contender{name: "goka", run: joinHalves}
	foreign     = contender{name: "goka", run: joinForeign, check: (*cluster).checkJoined}.asApp()
	peerForeign = contender{name: peer, peerTask: "foreign", check: (*cluster).checkJoined}.asApp()
	batches     = contender{name: "batch reader", run: readBatches}
	slow        = contender{name: "goka", run: handleSlowly, check: (*cluster).checkCounts}
	storing     = contender{name: "goka", run: storeValues}
	fanningOut  = contender{name: "goka", run: emitMany, emits: true, adjust: func(j *job) { j.Size = fanOut }}
	firing      = contender{name: "goka", run: fireAll}
	distinct    = contender{name: "goka", run: countDistinct}
)

func (c contender) emitting() contender {
	c.emits = true
	return c
}

func (c contender) inTransactions() contender {
	c.name, c.exactlyOnce = c.name+", exactly-once", true
	return c
}

func input(messages, keys, partitions int) workload {
	return workload{Messages: messages, Keys: keys, Partitions: partitions, ValueBytes: 100}
}

func kilobytes(partitions int, batchBytes int32) workload {
	return workload{Messages: 2e5, Keys: 2e5, Partitions: partitions, ValueBytes: 1000, BatchBytes: batchBytes}
}

func largeValues(partitions int) workload {
	return workload{Messages: 1000, Keys: 1000, Partitions: partitions, ValueBytes: 900_000}
}

var scenarios = append([]scenario{
	{name: "count", workload: input(3e6, 1e4, 8), contenders: []contender{ceiling, batches, counter, peerCounter}},
	{name: "million", workload: input(3e6, 1e6, 8), contenders: []contender{ceiling, counter, peerCounter}},
	{name: "emit", workload: input(2e6, 1e4, 8), contenders: []contender{
		counter.emitting(), peerCounter.emitting(), counter.emitting().inTransactions(), peerCounter.emitting().inTransactions(),
	}},
	// A profile takes 1 kB, so these are ten times the cache.
	{name: "json", workload: workload{Messages: 1.28e6, Keys: 640_000, Partitions: 8, ValueBytes: 100, Zipf: true}, contenders: []contender{
		{name: "goka", run: keepProfiles, check: (*cluster).checkProfiles}, {name: peer, peerTask: "profiles", check: (*cluster).checkProfiles},
	}},
	{name: "restore", workload: input(5e6, 5e6, 8), play: (*cluster).playRestore, contenders: []contender{
		ceiling, {name: "goka", run: restore}, {name: peer, peerTask: "restore"},
	}},
	{name: "latency", workload: input(12*steadyRate, 1e4, 8), play: (*cluster).playLatency, contenders: []contender{ceiling.emitting(), counter.emitting()}},
	{name: "start", workload: input(1e6, 1e6, 8), play: (*cluster).playWarmStart, contenders: []contender{counter, peerCounter}},
	{name: "more-messages", workload: input(3e7, 1e4, 8), contenders: []contender{counter}},
	{name: "more-keys", workload: input(3e6, 1e5, 8), contenders: []contender{counter}},
	{name: "more-partitions", workload: input(3e6, 1e4, 80), contenders: []contender{counter}},
	{name: "windows", workload: input(3e6, 1e4, 8), contenders: []contender{counter, windowed}},
	{name: "more-windows", workload: input(3e7, 1e4, 8), contenders: []contender{windowed}},
	{name: "entries", workload: input(2e6, 1, 1), contenders: []contender{
		newest.holding(100, 1e6, 2e6), newest.holding(1e6, 1e6, 2e6), peerNewest.holding(100, 1e6, 2e6), peerNewest.holding(1e6, 1e6, 2e6),
	}},
	{name: "join", workload: input(4e5, 1, 1), contenders: []contender{joining.holding(100, 2e5, 4e5), joining.holding(1e5, 2e5, 4e5)}},
	// The first million messages find a hundred ids on average, and the last million a million.
	{name: "dedup", workload: workload{Messages: 2.5e6, Keys: 5001, Partitions: 1, ValueBytes: 100, Runs: true}, contenders: []contender{
		distinct.holding(100, 0, 1e6), distinct.holding(1e6, 1.5e6, 2.5e6),
	}},
	{name: "words", workload: workload{Messages: 5e5, Keys: 1e4, Partitions: 8, ValueBytes: 99, Words: 1e5}, contenders: []contender{
		contender{name: peer, peerTask: "words", check: (*cluster).checkWords}.asApp(), contender{name: "goka", run: countWords, check: (*cluster).checkWords}.asApp(),
	}},
	{name: "foreign", workload: input(6e5, 3e5, 8), play: (*cluster).playForeign, contenders: []contender{
		peerForeign.withBudget(512), foreign,
	}},
	{name: "idle", workload: input(1e3, 1e3, 8), contenders: []contender{
		{name: "one processor", run: idleProcessor, exactlyOnce: true}, {name: "an app of five stages", run: idleApp}, {name: "twenty processors", run: idleProcessors},
	}},
	{name: "idle-256", workload: input(1e4, 1e4, 256), contenders: []contender{{name: "one processor", run: idleProcessor}}},
	{name: "slow-64", workload: kilobytes(64, 16<<10), contenders: []contender{slow}},
	{name: "slow-256", workload: kilobytes(256, 16<<10), contenders: []contender{slow}},
	{name: "slow-64-large-batches", workload: kilobytes(64, 0), contenders: []contender{slow}},
	{name: "slow-256-large-batches", workload: kilobytes(256, 0), contenders: []contender{slow}},
	{name: "large-8", workload: largeValues(8), contenders: []contender{storing, storing.inTransactions()}},
	{name: "large-256", workload: largeValues(256), contenders: []contender{storing, storing.inTransactions()}},
	{name: "large-restore", workload: largeValues(256), play: (*cluster).playRestore, contenders: []contender{{name: "goka", run: restore}}},
	{name: "fan-out", workload: workload{Messages: 128, Keys: 128, Partitions: 64, ValueBytes: 1000}, contenders: []contender{fanningOut, fanningOut.inTransactions()}},
	{name: "due", workload: input(1e5, 1e5, 8), contenders: []contender{firing}},
	{name: "more-due", workload: input(1e6, 1e6, 8), contenders: []contender{firing}},
	{name: "timers", workload: input(1e6, 1e6, 8), contenders: []contender{{name: "goka, a timer for each key", run: idleWithTimers}}},
}, nexmarkScenarios()...)
