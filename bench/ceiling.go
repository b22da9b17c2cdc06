//go:build unix

package main

import (
	"context"
	"errors"
	"math"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/config"
	client "github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
)

// poll only fetches, and forwards if the job has an output.
func poll(ctx context.Context, j job) (r result, err error) {
	defer runtime.KeepAlive(make([]byte, j.CacheBytes/2)) // as goka has, so that the collector runs as seldom
	consumer, err := kafka.NewConsumer(&kafka.ConfigMap{
		"bootstrap.servers":      strings.Join(j.Brokers, ","),
		"group.id":               j.Group,
		"auto.offset.reset":      "earliest",
		"fetch.queue.backoff.ms": 5,
		"log_level":              3,
	})
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, consumer.Close()) }()
	if err := consumer.Subscribe(j.Topic, nil); err != nil {
		return r, err
	}
	var producer *kafka.Producer
	if j.Output != "" {
		producer, err = kafka.NewProducer(&kafka.ConfigMap{
			"bootstrap.servers": strings.Join(j.Brokers, ","), "enable.idempotence": true, "go.delivery.reports": false, "socket.nagle.disable": true,
		})
		if err != nil {
			return r, err
		}
		defer producer.Close()
		defer producer.Flush(10_000) // the output is checked
	}
	for seen := 0; seen < j.Messages; {
		switch e := consumer.Poll(100).(type) {
		case *kafka.Message:
			if seen++; seen == 1 {
				r.begin()
			}
			if producer != nil {
				e.TopicPartition.Topic = &j.Output
				if err := producer.Produce(e, nil); err != nil {
					return r, err
				}
			}
		case kafka.Error:
			return r, e
		default:
			if ctx.Err() != nil {
				return r, ctx.Err()
			}
		}
	}
	r.end()
	return r, nil
}

// readBatches takes the input from the library's own fetcher, and has no handler.
func readBatches(ctx context.Context, j job) (r result, err error) {
	defer runtime.KeepAlive(make([]byte, j.CacheBytes/2))
	cfg, err := config.New(config.Processor, j.Brokers, []goka.Option{quiet})
	if err != nil {
		return r, err
	}
	fetcher, err := client.NewFetcher(cfg, j.Group, j.Partitions)
	if err != nil {
		return r, err
	}
	defer fetcher.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var seen atomic.Int64
	begin := sync.OnceFunc(r.begin)
	var readers sync.WaitGroup
	for number := range int32(j.Partitions) {
		readers.Go(func() {
			_ = fetcher.Read(ctx, client.Partition{Topic: j.Topic, Number: number}, 0, math.MaxInt64, func(batch record.Batch) error { // it ends with ctx
				begin()
				if seen.Add(int64(len(batch.Records))) == int64(j.Messages) && len(batch.Records) > 0 {
					r.end()
					stop()
				}
				return nil
			})
		})
	}
	err = fetcher.Run(ctx)
	stop()
	readers.Wait()
	return r, err
}
