//go:build unix

package main

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

const (
	handoverPartitions = 2
	trickleInterval    = 2 * time.Millisecond
	settleTime         = 2 * time.Second
)

// A stopwatch notes each partition's longest gap between two messages, and who handles them.
type stopwatch struct {
	mu      sync.Mutex
	handled int
	last    [handoverPartitions]time.Time
	longest [handoverPartitions]time.Duration
	owner   [handoverPartitions]string
}

func (s *stopwatch) note(instance string, partition int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.longest[partition] = max(s.longest[partition], now.Sub(s.last[partition]))
	s.last[partition], s.owner[partition] = now, instance
	s.handled++
}

func (s *stopwatch) await(ctx context.Context, holds func() bool) error {
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		s.mu.Lock()
		held := holds()
		s.mu.Unlock()
		if held {
			return nil
		}
	}
	return context.Cause(ctx)
}

// lap waits for things to settle, and returns the gaps since the previous lap.
func (s *stopwatch) lap() [handoverPartitions]time.Duration {
	time.Sleep(settleTime)
	s.mu.Lock()
	defer s.mu.Unlock()
	gaps := s.longest
	clear(s.longest[:])
	return gaps
}

// handover measures how long partitions stand still while a second instance
// joins and leaves. Both keep standby copies, and run in this process.
func handover(ctx context.Context, c *cluster, keysPerPartition, runs int) (err error) {
	w := workload{Partitions: handoverPartitions, ValueBytes: 100, Keys: keysPerPartition * handoverPartitions}
	w.Messages = w.Keys
	if err := c.fill(ctx, &w); err != nil {
		return err
	}
	ctx, timeout := context.WithTimeout(ctx, jobTimeout)
	defer timeout()
	ctx, fail := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer fail(nil)

	var watch stopwatch
	group, table := c.name(), goka.NewTable(c.name(), codec.Int64())
	start := func(name string) (stop func()) {
		ctx, cancel := context.WithCancel(ctx)
		done := make(chan struct{})
		running.Go(func() {
			defer close(done)
			g := goka.Define(group, table).Input(goka.On(goka.NewStream(w.Topic, codec.Bytes()), func(ctx *goka.Context[int64], _ []byte) error {
				ctx.SetValue(ctx.Value() + 1)
				watch.note(name, ctx.Partition())
				return nil
			}))
			p, err := goka.NewProcessor(w.Brokers, g, quiet, goka.WithStateDir(filepath.Join(c.dir, name)), goka.WithStandby(jobTimeout))
			if err == nil {
				err = p.Run(ctx)
			}
			if err != nil {
				fail(err)
			}
		})
		return func() { cancel(); <-done }
	}

	start("first")
	if err := watch.await(ctx, func() bool { return watch.handled >= w.Messages }); err != nil {
		return err
	}
	running.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			for j := range 8 { // enough keys to reach both partitions
				c.client.Produce(ctx, &kgo.Record{Topic: w.Topic, Key: []byte(keyOf((8*i + j) % w.Keys)), Value: []byte{}}, nil)
			}
			time.Sleep(trickleInterval)
		}
	})
	for range 3 { // the backlog's last checkpoint takes seconds to log
		watch.lap()
	}
	pauses := map[string][]time.Duration{}
	for range runs {
		stop := start("second")
		moved := -1
		if err := watch.await(ctx, func() bool { moved = slices.Index(watch.owner[:], "second"); return moved >= 0 }); err != nil {
			return err
		}
		joining := watch.lap()
		stop()
		if err := watch.await(ctx, func() bool { return watch.owner[moved] == "first" }); err != nil {
			return err
		}
		leaving := watch.lap()
		pauses["stays"] = append(pauses["stays"], joining[1-moved], leaving[1-moved])
		pauses["moves to an instance that joins"] = append(pauses["moves to an instance that joins"], joining[moved])
		pauses["moves from an instance that leaves"] = append(pauses["moves from an instance that leaves"], leaving[moved])
	}
	fmt.Printf("the longest gap between two messages of a partition with %d keys, in %d runs\n", keysPerPartition, runs)
	for _, kind := range slices.Sorted(maps.Keys(pauses)) {
		gaps := slices.Sorted(slices.Values(pauses[kind]))
		fmt.Printf("  one that %s: median %d ms, worst %d ms\n", kind, gaps[len(gaps)/2].Milliseconds(), gaps[len(gaps)-1].Milliseconds())
	}
	return nil
}
