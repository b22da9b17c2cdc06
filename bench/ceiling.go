//go:build unix

package main

import (
	"context"
	"errors"
	"strings"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// poll only fetches, which is as fast as anything built on this client can be.
func poll(ctx context.Context, j job) (r result, err error) {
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
	for seen := 0; seen < j.Messages; {
		switch e := consumer.Poll(100).(type) {
		case *kafka.Message:
			if seen++; seen == 1 {
				r.begin()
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
