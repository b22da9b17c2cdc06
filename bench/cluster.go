//go:build unix

package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/standin"
)

// A cluster holds the input, and checks what the contenders leave behind.
type cluster struct {
	brokers []string
	fake    *kfake.Cluster
	client  *kgo.Client
	admin   *kadm.Client
	topics  []string
	dir     string
	events  nexmarkEvents
}

func connect(brokers string) (c *cluster, err error) {
	c = &cluster{brokers: strings.Split(brokers, ",")}
	if c.dir, err = os.MkdirTemp("", "goka-bench-"); err != nil {
		return nil, err
	}
	if brokers == "" {
		if c.fake, err = standin.Start(kfake.NumBrokers(1), kfake.DataDir(filepath.Join(c.dir, "kfake"))); err != nil {
			return nil, err
		}
		c.brokers = c.fake.ListenAddrs()
	}
	c.client, err = kgo.NewClient(clientOptions(c.brokers)...)
	c.admin = kadm.NewClient(c.client)
	return c, err
}

func clientOptions(brokers []string) []kgo.Opt {
	return []kgo.Opt{kgo.SeedBrokers(brokers...), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(50_000), kgo.ProducerLinger(0)}
}

func (c *cluster) close() error {
	if !c.events.keep {
		c.topics = append(c.topics, c.events.topic)
	}
	err := c.delete(context.Background(), c.topics...)
	c.client.Close()
	if c.fake != nil {
		c.fake.Close()
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}

// changelogOf returns the name that Kafka Streams would choose. The topic is deleted in the end.
func (c *cluster) changelogOf(group string) string {
	c.topics = append(c.topics, group+"-store-changelog")
	return c.topics[len(c.topics)-1]
}

// name returns a new name, whose topic is deleted in the end.
func (c *cluster) name() string {
	c.topics = append(c.topics, newName())
	return c.topics[len(c.topics)-1]
}

func newName() string { return "goka-bench-" + rand.Text()[:10] }

// createForever creates a topic without retention, which would delete records that are dated in the past.
func (c *cluster) createForever(ctx context.Context, topic string, partitions int) error {
	_, err := c.admin.CreateTopic(ctx, int32(partitions), -1, map[string]*string{"retention.ms": new("-1")}, topic)
	return err
}

// messageInterval is how far apart the input's timestamps are.
const messageInterval = 100 * time.Microsecond

func keyOf(i int) string { return "key-" + strconv.Itoa(i) }

// fill writes a workload to a new topic.
func (c *cluster) fill(ctx context.Context, w *workload) error {
	w.Brokers, w.Topic = c.brokers, c.name()
	return c.write(ctx, *w, "delete")
}

func (c *cluster) write(ctx context.Context, w workload, policy string, headers ...kgo.RecordHeader) error {
	if _, err := c.admin.CreateTopic(ctx, int32(w.Partitions), -1, map[string]*string{"cleanup.policy": &policy}, w.Topic); err != nil {
		return err
	}
	producer, err := kgo.NewClient(append(clientOptions(c.brokers), kgo.ProducerBatchMaxBytes(cmp.Or(w.BatchBytes, 1_000_000)))...)
	if err != nil {
		return err
	}
	defer producer.Close()
	var failure error
	var once sync.Once
	note := func(_ *kgo.Record, err error) {
		if err != nil {
			once.Do(func() { failure = err })
		}
	}
	// Random letters, since one repeated byte would flatter a store that compresses.
	var text []byte
	for len(text) < 1<<20 {
		text = append(text, rand.Text()...)
	}
	began := time.Now().Add(-time.Duration(w.Messages) * messageInterval)
	words := mathrand.NewZipf(mathrand.New(mathrand.NewPCG(2, 2)), 1.01, 1, uint64(max(w.Words-1, 1)))
	for i, key := range w.keys() {
		value, at := text[i*7919%(len(text)-w.ValueBytes):][:w.ValueBytes], began.Add(time.Duration(i)*messageInterval)
		if w.Words > 0 {
			value = fmt.Appendf(nil, "Word%05d", words.Uint64())
			for len(value) < w.ValueBytes {
				value = fmt.Appendf(value, " word%05d", words.Uint64())
			}
		}
		producer.Produce(ctx, &kgo.Record{Topic: w.Topic, Key: []byte(keyOf(key)), Value: value, Headers: headers, Timestamp: at}, note)
	}
	err = producer.Flush(ctx)
	return cmp.Or(err, failure)
}

func (c *cluster) checkCounts(ctx context.Context, j job) error {
	return c.checkTable(ctx, j, func(value []byte) []byte { return value })
}

func (c *cluster) checkProfiles(ctx context.Context, j job) error {
	return c.checkTable(ctx, j, func(value []byte) []byte {
		visits, pages, _ := bytes.Cut(bytes.TrimPrefix(value, []byte(`{"visits":`)), []byte(","))
		if len(pages) < 10*j.ValueBytes {
			return nil
		}
		return visits
	})
}

// checkTable holds the count in each key's value to the input.
func (c *cluster) checkTable(ctx context.Context, j job, countOf func(value []byte) []byte) error {
	want, got := make([]int, j.Keys), make([]int, j.Keys)
	for _, key := range j.keys() {
		want[key]++
	}
	err := c.consume(ctx, j.Table, func(r *kgo.Record) {
		if key, err := strconv.Atoi(strings.TrimPrefix(string(r.Key), "key-")); err == nil {
			got[key], _ = strconv.Atoi(string(countOf(r.Value))) // zero is wrong for every key
		}
	})
	for key := 0; key < j.Keys && err == nil; key++ {
		if got[key] != want[key] {
			err = fmt.Errorf("%s is counted as %d, and should be %d", keyOf(key), got[key], want[key])
		}
	}
	return err
}

func (c *cluster) checkOutput(ctx context.Context, j job) error {
	w, topic := j.workload, j.Output
	records := 0
	err := c.consume(ctx, topic, func(*kgo.Record) { records++ })
	if err == nil && records != w.Messages*max(j.Size, 1) {
		err = fmt.Errorf("%d messages gave %d outputs", w.Messages, records)
	}
	return err
}

func (c *cluster) consume(ctx context.Context, topic string, visit func(*kgo.Record)) error {
	return kafkatest.ReadAll(ctx, topic, func(r *kgo.Record) error { visit(r); return nil }, kgo.SeedBrokers(c.brokers...))
}

// deleteTopicsOf deletes those that a group has made for itself.
func (c *cluster) deleteTopicsOf(ctx context.Context, group string) error {
	all, err := c.admin.ListTopics(ctx)
	return errors.Join(err, c.delete(ctx, slices.DeleteFunc(all.Names(), func(name string) bool { return !strings.HasPrefix(name, group) })...))
}

// delete gives the broker its memory and disk back. Topics that do not exist are no error.
func (c *cluster) delete(ctx context.Context, topics ...string) error {
	if topics = slices.DeleteFunc(topics, func(name string) bool { return name == "" }); len(topics) == 0 {
		return nil
	}
	_, err := c.admin.DeleteTopics(ctx, slices.Compact(slices.Sorted(slices.Values(topics)))...)
	return err
}
