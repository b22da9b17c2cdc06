package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

type contender struct {
	name     string
	baseline int // the contender that its ratio is to
	run      func(context.Context, job) (time.Duration, error)

	counts, emits, exactlyOnce bool
}

// The first contender is the ceiling.
var contenders = []contender{
	{name: "bare Poll loop", run: poll},
	{name: "counter", run: count, counts: true},
	{name: "counter, exactly-once", baseline: 1, run: count, counts: true, exactlyOnce: true},
	{name: "count and emit", run: count, counts: true, emits: true},
	{name: "count and emit, exactly-once", baseline: 3, run: count, counts: true, emits: true, exactlyOnce: true},
}

var quiet = goka.WithLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))

func poll(ctx context.Context, j job) (took time.Duration, err error) {
	consumer, err := kafka.NewConsumer(&kafka.ConfigMap{
		"bootstrap.servers":      strings.Join(j.Brokers, ","),
		"group.id":               j.Group,
		"auto.offset.reset":      "earliest",
		"fetch.queue.backoff.ms": 5,
		"log_level":              3,
	})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, consumer.Close()) }()
	if err := consumer.Subscribe(j.Topic, nil); err != nil {
		return 0, err
	}
	var began time.Time
	for seen := 0; seen < j.Messages; {
		switch e := consumer.Poll(100).(type) {
		case *kafka.Message:
			if seen++; seen == 1 {
				began = time.Now()
			}
		case kafka.Error:
			return 0, e
		default:
			if ctx.Err() != nil {
				return 0, ctx.Err()
			}
		}
	}
	return time.Since(began), nil
}

func count(ctx context.Context, j job) (time.Duration, error) {
	var seen atomic.Int64
	var began time.Time
	handled := make(chan struct{})
	output := goka.NewStream(j.Output, codec.Bytes())
	g := goka.Define(j.Group, goka.NewTable(j.Table, codec.Int64())).Input(
		goka.On(goka.NewStream(j.Topic, codec.Bytes()), func(ctx *goka.Context[int64], value []byte) error {
			ctx.SetValue(ctx.Value() + 1)
			if j.Output != "" {
				ctx.Emit(output.Message(ctx.Key(), value))
			}
			n := seen.Add(1)
			if n == 1 {
				began = time.Now()
			}
			if n == int64(j.Messages) {
				close(handled)
			}
			return nil
		}))
	if j.Output != "" {
		g.Output(output)
	}
	options := []goka.Option{goka.WithStateDir(j.Dir), quiet}
	if j.ExactlyOnce {
		options = append(options, goka.WithExactlyOnce())
	}
	p, err := goka.NewProcessor(j.Brokers, g, options...)
	if err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- p.Run(ctx) }()
	select {
	case err := <-ended:
		return 0, errors.Join(err, ctx.Err())
	case <-handled:
	}
	err = p.Commit(ctx)
	took := time.Since(began)
	stop()
	return took, errors.Join(err, <-ended)
}
