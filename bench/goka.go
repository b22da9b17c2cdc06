//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

var quiet = goka.WithLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))

// process runs a graph over a job's input, up to the commit of its last message.
// It then calls after, if given, while the processor still runs.
func process[S any](ctx context.Context, j job, g *goka.Graph[S], handle func(*goka.Context[S], []byte) error,
	after func(*goka.Processor) (note string, err error), refinements ...func(goka.Input[S, []byte]) goka.Input[S, []byte],
) (r result, err error) {
	var seen atomic.Int64
	handled := make(chan struct{})
	input := goka.On(goka.NewStream(j.Topic, codec.Bytes()), func(ctx *goka.Context[S], value []byte) error {
		n := seen.Add(1)
		if n == int64(j.Untimed)+1 {
			r.begin()
		}
		if n == int64(j.Messages) {
			defer close(handled)
		}
		return handle(ctx, value)
	})
	for _, refine := range refinements {
		input = refine(input)
	}
	g.Input(input)
	options := []goka.Option{quiet}
	if _, stateless := any(g).(*goka.Graph[goka.None]); !stateless {
		options = append(options, goka.WithStateDir(j.Dir))
	}
	if j.ExactlyOnce {
		options = append(options, goka.WithExactlyOnce())
	}
	p, err := goka.NewProcessor(j.Brokers, g, options...)
	if err != nil {
		return r, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- p.Run(ctx) }()
	select {
	case err := <-ended:
		return r, errors.Join(err, ctx.Err())
	case <-handled:
	}
	err = p.Commit(ctx)
	r.end()
	if err == nil && after != nil {
		r.Note, err = after(p)
	}
	stop()
	return r, errors.Join(err, <-ended)
}

func count(ctx context.Context, j job) (result, error) {
	output := goka.NewStream(j.Output, codec.Bytes())
	g := goka.Define(j.Group, goka.NewTable(j.Table, codec.Int64()))
	if j.Output != "" {
		g.Output(output)
	}
	return process(ctx, j, g, func(ctx *goka.Context[int64], value []byte) error {
		ctx.SetValue(ctx.Value() + 1)
		if j.Output != "" {
			ctx.Emit(output.Message(ctx.Key(), value))
		}
		return nil
	}, nil)
}

// A profile holds a key's last ten messages.
type profile struct {
	Visits int64    `json:"visits"`
	Pages  []string `json:"pages"`
}

func keepProfiles(ctx context.Context, j job) (result, error) {
	g := goka.Define(j.Group, goka.NewTable(j.Table, codec.JSON[profile]()))
	return process(ctx, j, g, func(ctx *goka.Context[profile], value []byte) error {
		p, page := ctx.Value(), string(value)
		for len(p.Pages) < 10 {
			p.Pages = append(p.Pages, page)
		}
		p.Pages[p.Visits%10] = page
		p.Visits++
		ctx.SetValue(p)
		return nil
	}, nil)
}

// restore times a processor from its assignment until it is ready, and then counts its keys.
func restore(ctx context.Context, j job) (r result, err error) {
	table := goka.NewTable(j.Table, codec.Bytes())
	g := goka.Define(j.Group, table).Input(goka.On(goka.NewStream(j.Topic, codec.Bytes()), func(*goka.Context[[]byte], []byte) error { return nil }))
	begin := sync.OnceFunc(r.begin)
	p, err := goka.NewProcessor(j.Brokers, g, goka.WithStateDir(j.Dir), quiet, goka.WithPartitionChanges(func(goka.PartitionChange) { begin() }))
	if err != nil {
		return r, err
	}
	ctx, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() { ended <- p.Run(ctx) }()
	defer func() { stop(); err = errors.Join(err, <-ended) }()
	if err := p.WaitReady(ctx); err != nil {
		return r, err
	}
	r.end()
	r.PeakMB = peakMB() // the check below holds a page of each partition
	local, err := goka.Local(p, table)
	if err != nil {
		return r, err
	}
	keys := 0
	for entry, err := range local.All() {
		keys++
		if err != nil || len(entry.Value) != j.ValueBytes {
			return r, fmt.Errorf("key %q has %d bytes: %w", entry.Key, len(entry.Value), err)
		}
	}
	if keys != j.Keys {
		return r, fmt.Errorf("%d of %d keys were restored", keys, j.Keys)
	}
	return r, nil
}
