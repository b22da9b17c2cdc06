//go:build unix

package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/internal/kafkatest"
)

// A cluster holds the input, and checks what the contenders leave behind.
type cluster struct {
	brokers []string
	fake    *kfake.Cluster
	client  *kgo.Client
	admin   *kadm.Client
	topics  []string
}

func connect(brokers string) (c *cluster, err error) {
	c = &cluster{brokers: strings.Split(brokers, ",")}
	if brokers == "" {
		if c.fake, err = kfake.NewCluster(kfake.NumBrokers(1)); err != nil {
			return nil, err
		}
		c.brokers = c.fake.ListenAddrs()
	}
	c.client, err = kgo.NewClient(kgo.SeedBrokers(c.brokers...), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(50_000), kgo.ProducerLinger(0))
	c.admin = kadm.NewClient(c.client)
	return c, err
}

func (c *cluster) close() error {
	_, err := c.admin.DeleteTopics(context.Background(), c.topics...)
	if c.client.Close(); c.fake != nil {
		c.fake.Close()
	}
	return err
}

// name returns a new name, whose topic is deleted in the end.
func (c *cluster) name() string {
	c.topics = append(c.topics, "goka-bench-"+rand.Text()[:10])
	return c.topics[len(c.topics)-1]
}

// messageInterval is how far apart the input's timestamps are.
const messageInterval = 100 * time.Microsecond

func keyOf(i int) string { return "key-" + strconv.Itoa(i) }

func (c *cluster) fill(ctx context.Context, w *workload) error {
	w.Brokers, w.Topic = c.brokers, c.name()
	if _, err := c.admin.CreateTopic(ctx, int32(w.Partitions), -1, nil, w.Topic); err != nil {
		return err
	}
	var failure error
	var once sync.Once
	note := func(_ *kgo.Record, err error) {
		if err != nil {
			once.Do(func() { failure = err })
		}
	}
	value := bytes.Repeat([]byte{'v'}, w.ValueBytes)
	began := time.Now().Add(-time.Duration(w.Messages) * messageInterval)
	for i := range w.Messages {
		at := began.Add(time.Duration(i) * messageInterval)
		c.client.Produce(ctx, &kgo.Record{Topic: w.Topic, Key: []byte(keyOf(i % w.Keys)), Value: value, Timestamp: at}, note)
	}
	err := c.client.Flush(ctx)
	return cmp.Or(err, failure)
}

// checkCounts holds a table to the input.
func (c *cluster) checkCounts(ctx context.Context, j job) error {
	w, table := j.workload, j.Table
	counts := map[string]string{}
	if err := c.consume(ctx, table, func(r *kgo.Record) { counts[string(r.Key)] = string(r.Value) }); err != nil {
		return err
	}
	for i := range w.Keys {
		if got, want := counts[keyOf(i)], strconv.Itoa((w.Messages-i+w.Keys-1)/w.Keys); got != want {
			return fmt.Errorf("%s is counted as %q, and should be %s", keyOf(i), got, want)
		}
	}
	return nil
}

func (c *cluster) checkOutput(ctx context.Context, j job) error {
	w, topic := j.workload, j.Output
	records := 0
	err := c.consume(ctx, topic, func(*kgo.Record) { records++ })
	if err == nil && records != w.Messages {
		err = fmt.Errorf("%d messages gave %d outputs", w.Messages, records)
	}
	return err
}

func (c *cluster) consume(ctx context.Context, topic string, visit func(*kgo.Record)) error {
	return kafkatest.ReadAll(ctx, topic, func(r *kgo.Record) error { visit(r); return nil }, kgo.SeedBrokers(c.brokers...))
}

// delete gives the broker its memory and disk back. Topics that do not exist are no error.
func (c *cluster) delete(ctx context.Context, topics ...string) error {
	_, err := c.admin.DeleteTopics(ctx, slices.DeleteFunc(topics, func(name string) bool { return name == "" })...)
	return err
}
