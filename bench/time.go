//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/window"
)

const (
	windowSize = time.Minute
	idleTime   = 12 * time.Second
)

// countWindows checks that closed and open windows together hold each message, and notes what is left.
func countWindows(ctx context.Context, j job) (result, error) {
	var counted, closed atomic.Int64
	counts, err := window.NewAggregator(window.Aggregation[[]byte, int64]{
		Windows: window.Tumbling(windowSize),
		Add:     func(n int64, _ []byte) int64 { return n + 1 },
		OnClose: func(_ goka.Event, r window.Result[int64]) error {
			counted.Add(r.Value)
			closed.Add(1)
			return nil
		},
	})
	if err != nil {
		return result{}, err
	}
	table := goka.NewTable(j.Table, window.Codec(codec.Int64()))
	return process(ctx, j, goka.Define(j.Group, table).OnTimer(counts.OnTimer), counts.OnMessage, func(p *goka.Processor) (string, error) {
		time.Sleep(settleTime) // for the last firings
		local, err := goka.Local(p, table)
		if err != nil {
			return "", err
		}
		open := 0
		for entry, err := range local.All() {
			if err != nil {
				return "", err
			}
			for _, w := range entry.Value.Open() {
				counted.Add(w.Value)
				open++
			}
		}
		if counted.Load() != int64(j.Messages) {
			return "", fmt.Errorf("the windows hold %d of %d messages", counted.Load(), j.Messages)
		}
		return fmt.Sprintf("%d windows closed, %d open", closed.Load(), open), nil
	})
}

// idleWithTimers notes what a processor costs while it only waits.
func idleWithTimers(ctx context.Context, j job) (result, error) {
	g := goka.Define(j.Group, goka.NewTable(j.Table, codec.Int64())).OnTimer(func(*goka.Context[int64], goka.Timer) error {
		return errors.New("a timer has fired a day early")
	})
	return process(ctx, j, g, func(ctx *goka.Context[int64], _ []byte) error {
		ctx.SetTimer("tomorrow", ctx.Now().Add(24*time.Hour))
		return nil
	}, func(*goka.Processor) (string, error) {
		time.Sleep(idleTime) // for the store's last flush and compaction
		before := cpuTime()
		time.Sleep(idleTime)
		return fmt.Sprintf("idle at %.1f%% of a core", 100*float64(cpuTime()-before)/float64(idleTime)), nil
	})
}
