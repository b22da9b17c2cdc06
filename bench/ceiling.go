//go:build unix

package main

import (
	"context"
	"errors"
	"runtime"
	"strings"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// poll only fetches, and forwards if the job has an output. Nothing built on this client does less.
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
