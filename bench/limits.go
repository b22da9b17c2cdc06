//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/wait"
)

// These contenders have shapes that strain the memory budget or the fairness between partitions. Their notes need Linux.

const (
	slowHandler = 10 * time.Millisecond
	fanOut      = 10_000
	restTime    = 5 * time.Second
)

// handleSlowly notes how often the input was fetched, and how long the last partition waited for its first message.
func handleSlowly(ctx context.Context, j job) (result, error) {
	before, began := loopbackBytes(), make([]time.Time, j.Partitions)
	g := goka.Define(j.Group, goka.NewTable(j.Table, codec.Int64()))
	return process(ctx, j, g, func(ctx *goka.Context[int64], _ []byte) error {
		if began[ctx.Partition()].IsZero() {
			began[ctx.Partition()] = time.Now()
		}
		time.Sleep(slowHandler)
		ctx.SetValue(ctx.Value() + 1)
		return nil
	}, func(*goka.Processor) (string, error) {
		first, last := slices.MinFunc(began, time.Time.Compare), slices.MaxFunc(began, time.Time.Compare)
		ideal := slowHandler * time.Duration(j.Messages/j.Partitions)
		return fmt.Sprintf("fetched %.1f times the input; %.1f times the ideal time; all partitions ran within %.1f s",
			float64(loopbackBytes()-before)/float64(j.Messages*j.ValueBytes), float64(time.Since(first))/float64(ideal), last.Sub(first).Seconds()), nil
	})
}

func loopbackBytes() (received int64) {
	devices, _ := os.ReadFile("/proc/net/dev")
	if found := regexp.MustCompile(`lo:\s*(\d+)`).FindSubmatch(devices); found != nil {
		received, _ = strconv.ParseInt(string(found[1]), 10, 64)
	}
	return received
}

func storeValues(ctx context.Context, j job) (result, error) {
	return process(ctx, j, goka.Define(j.Group, goka.NewTable(j.Table, codec.Bytes())), func(ctx *goka.Context[[]byte], value []byte) error {
		ctx.SetValue(value)
		return nil
	}, nil)
}

func emitMany(ctx context.Context, j job) (result, error) {
	output := goka.NewStream(j.Output, codec.Bytes())
	return process(ctx, j, goka.Stateless(j.Group).Output(output), func(ctx *goka.Context[goka.None], value []byte) error {
		for range j.Size {
			ctx.Emit(output.Message(ctx.Key(), value))
		}
		return nil
	}, nil)
}

// fireAll sets a timer for each key, and is timed from when an event makes them all due until they have fired.
func fireAll(ctx context.Context, j job) (timed result, err error) {
	var fired atomic.Int64
	due := time.Now()
	g := goka.Define(j.Group, goka.NewTable(j.Table, codec.Int64())).OnTimer(func(*goka.Context[int64], goka.Timer) error {
		fired.Add(1)
		return nil
	}).FutureBound(time.Hour, goka.AcceptFuture)
	_, err = process(ctx, j, g, func(ctx *goka.Context[int64], value []byte) error {
		if len(value) > 0 {
			ctx.SetEventTimer("due", due)
		}
		return nil
	}, func(p *goka.Processor) (string, error) {
		time.Sleep(restTime) // for the store's compaction
		emitter, err := goka.NewEmitter(j.Brokers, quiet)
		if err != nil {
			return "", err
		}
		timed.begin()
		for i := 0; i < 20*j.Partitions && err == nil; i++ { // enough keys to reach each partition
			err = emitter.Emit(ctx, goka.NewStream(j.Topic, codec.Bytes()).Message(keyOf(i), nil).WithTimestamp(due.Add(time.Second)), nil)
		}
		err = errors.Join(err, emitter.Close(ctx), wait.Until(ctx, func() bool { return fired.Load() >= int64(j.Keys) }), p.Commit(ctx))
		timed.end()
		return "", err
	})
	return timed, err
}

func idleProcessor(ctx context.Context, j job) (result, error) {
	return process(ctx, j, goka.Define(j.Group, goka.NewTable(j.Table, codec.Int64())), func(ctx *goka.Context[int64], _ []byte) error {
		ctx.SetValue(ctx.Value() + 1)
		return nil
	}, noteRest)
}

// idleProcessors runs twenty, each in a group of its own.
func idleProcessors(ctx context.Context, j job) (r result, err error) {
	ctx, stop := context.WithCancel(ctx)
	running, ctx := errgroup.WithContext(ctx)
	defer func() { stop(); err = errors.Join(err, running.Wait()) }()
	r.begin()
	for i := range 20 {
		group := fmt.Sprint(j.Group, "-", i)
		g := goka.Define(group, goka.NewTable(group, codec.Int64())).
			Input(goka.On(goka.NewStream(j.Topic, codec.Bytes()), func(*goka.Context[int64], []byte) error { return nil }))
		p, err := goka.NewProcessor(j.Brokers, g, goka.WithStateDir(j.Dir), quiet)
		if err != nil {
			return r, err
		}
		running.Go(func() error { return p.Run(ctx) })
		if err := p.WaitReady(ctx); err != nil {
			return r, err
		}
	}
	r.end()
	r.Note, err = noteRest(nil)
	return r, err
}

// noteRest says what the process has and uses while it is idle.
func noteRest(*goka.Processor) (string, error) {
	time.Sleep(settleTime)
	before := cpuTime()
	time.Sleep(restTime)
	used := 100 * float64(cpuTime()-before) / float64(restTime)
	threads, err := os.ReadDir("/proc/self/task")
	files, _ := filepath.Glob("/proc/self/fd/*") // the pattern is valid
	sockets := slices.DeleteFunc(files, func(file string) bool {
		target, _ := os.Readlink(file) // one that has closed meanwhile does not count
		return !strings.HasPrefix(target, "socket:")
	})
	return fmt.Sprintf("%d threads, %d connections, %.1f%% of a core", len(threads), len(sockets), used), err
}
