//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

const (
	steadyRate    = 10_000 // messages a second, each second to as many keys
	steadySeconds = 10

	callTime  = 50 * time.Millisecond
	callLimit = 128
)

// service measures views and slow calls, in this process.
func service(ctx context.Context, c *cluster) (err error) {
	for _, measure := range []func(context.Context, *errgroup.Group, *cluster, ...goka.Option) error{viewLatency, slowCalls} {
		limited, stop := context.WithTimeout(ctx, jobTimeout)
		running, limited := errgroup.WithContext(limited)
		err := measure(limited, running, c, quiet, goka.WithStateDir(c.dir))
		stop()
		if err := errors.Join(running.Wait(), err); err != nil {
			return err
		}
	}
	return nil
}

// viewLatency stores each message's sending time, and notes when a view sees it.
func viewLatency(ctx context.Context, running *errgroup.Group, c *cluster, options ...goka.Option) error {
	w := workload{Partitions: 8, Keys: 1}
	if err := c.fill(ctx, &w); err != nil {
		return err
	}
	table := goka.NewTable(c.name(), codec.Int64())
	p, err := goka.NewProcessor(w.Brokers, goka.Define(c.name(), table).Input(
		goka.On(goka.NewStream(w.Topic, codec.Int64()), func(ctx *goka.Context[int64], sent int64) error {
			ctx.SetValue(sent)
			return nil
		})), options...)
	v, viewErr := goka.NewView(w.Brokers, table, options...)
	if err := errors.Join(err, viewErr); err != nil {
		return err
	}
	var delays []time.Duration
	v.OnChange(func(change goka.Change[int64]) { delays = append(delays, time.Since(time.Unix(0, change.Value))) })
	running.Go(func() error { return p.Run(ctx) })
	running.Go(func() error { return v.Run(ctx) })
	if err := errors.Join(p.WaitReady(ctx), v.CatchUp(ctx)); err != nil {
		return err
	}

	const warmUp, total = 2 * steadyRate, (2 + steadySeconds) * steadyRate
	for i, began := 0, time.Now(); i < total; i++ {
		due := began.Add(time.Duration(i) * time.Second / steadyRate) // so a late sender counts against us
		time.Sleep(time.Until(due))
		c.client.Produce(ctx, &kgo.Record{Topic: w.Topic, Key: []byte(keyOf(i % steadyRate)), Value: strconv.AppendInt(nil, due.UnixNano(), 10)}, nil)
	}
	time.Sleep(settleTime)
	if err := v.CatchUp(ctx); err != nil {
		return err
	}
	if len(delays) < total-warmUp {
		return fmt.Errorf("the view saw %d of %d updates", len(delays), total)
	}
	delays = slices.Sorted(slices.Values(delays[len(delays)-(total-warmUp):]))
	fmt.Printf("input to view at %d messages a second: median %d ms, p99 %d ms\n",
		steadyRate, delays[len(delays)/2].Milliseconds(), delays[len(delays)*99/100].Milliseconds())

	const reads = 1_000_000
	began := time.Now()
	for range reads {
		if _, found, err := v.Get(keyOf(rand.IntN(steadyRate))); !found {
			return fmt.Errorf("the view misses a key: %w", err)
		}
	}
	fmt.Printf("view reads a second, on one goroutine: %.0f\n", reads/time.Since(began).Seconds())
	return nil
}

func slowCalls(ctx context.Context, running *errgroup.Group, c *cluster, options ...goka.Option) error {
	w := workload{Partitions: 4, Keys: 10_000, Messages: 60_000, ValueBytes: 100}
	if err := c.fill(ctx, &w); err != nil {
		return err
	}
	var began atomic.Pointer[time.Time]
	var applied atomic.Int64
	done, table := make(chan struct{}), c.name()
	p, err := goka.NewProcessor(w.Brokers, goka.Define(c.name(), goka.NewTable(table, codec.Int64())).Input(
		goka.OnAsync(goka.NewStream(w.Topic, codec.Bytes()), callLimit, func(context.Context, string, []byte) (int64, error) {
			began.CompareAndSwap(nil, new(time.Now()))
			time.Sleep(callTime)
			return 1, nil
		}, func(ctx *goka.Context[int64], _ []byte, n int64) error {
			ctx.SetValue(ctx.Value() + n)
			if applied.Add(1) == int64(w.Messages) {
				close(done)
			}
			return nil
		})), options...)
	if err != nil {
		return err
	}
	running.Go(func() error { return p.Run(ctx) })
	select {
	case <-done:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := p.Commit(ctx); err != nil {
		return err
	}
	rate := float64(w.Messages) / time.Since(*began.Load()).Seconds()
	fmt.Printf("messages a second with calls of %s, %d at once on each of %d partitions: %.0f, which is %.2f of what those calls allow\n",
		callTime, callLimit, w.Partitions, rate, rate*callTime.Seconds()/float64(callLimit*w.Partitions))
	return c.checkCounts(ctx, job{workload: w, Table: table})
}
