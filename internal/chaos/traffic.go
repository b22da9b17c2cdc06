//go:build unix

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	keyCount = 200

	usualPause        = 10 * time.Millisecond
	messagesPerSecond = 400
	maxMessages       = 5_000_000
)

// traffic is a group's steady input, and a watch on its output.
type traffic struct {
	topics
	producer, consumer *kgo.Client
	fail               func(error)
	stopLoad           func()
	watching           sync.WaitGroup

	mu   sync.Mutex
	sent int
	seen map[event]bool
}

func startTraffic(ctx context.Context, c *cluster, names topics, w workload, fail func(error)) (t *traffic, err error) {
	t = &traffic{topics: names, fail: fail, seen: map[event]bool{}}
	options := []kgo.Opt{kgo.MaxBufferedRecords(100_000), kgo.ProducerLinger(0)}
	if w.isApp {
		options = append(options, kgo.RecordPartitioner(byChecksumIn(names.Inputs[1])))
	}
	if t.producer, err = c.connect(options...); err != nil {
		return nil, err
	}
	if t.consumer, err = c.connect(kgo.ConsumeTopics(names.Output), kgo.FetchIsolationLevel(kgo.ReadCommitted())); err != nil {
		return nil, err
	}
	loading, cancel := context.WithCancel(ctx)
	var load sync.WaitGroup
	load.Go(func() {
		pause := cmp.Or(w.pause, usualPause)
		burst := int(messagesPerSecond * pause / time.Second)
		for n := 0; loading.Err() == nil && n < maxMessages; n += burst {
			t.send(ctx, burst)
			sleep(loading, pause)
		}
	})
	t.stopLoad = func() { cancel(); load.Wait() }
	t.watching.Go(t.watch)
	return t, nil
}

// byChecksumIn partitions one topic by the CRC32 of its keys, and the others as Java's client does.
type byChecksumIn string

func (odd byChecksumIn) ForTopic(topic string) kgo.TopicPartitioner {
	if topic == string(odd) {
		return kgo.StickyKeyPartitioner(kgo.SaramaHasher(crc32.ChecksumIEEE)).ForTopic(topic)
	}
	return kgo.StickyKeyPartitioner(nil).ForTopic(topic)
}

// eventAt returns the nth message. They go through all keys and inputs in turn.
func eventAt(n int) event {
	return event{Key: fmt.Sprint("key-", n/2%keyCount), Input: n % 2, Number: int64(n/(2*keyCount) + 1)}
}

func (t *traffic) send(ctx context.Context, count int) {
	for range count {
		t.mu.Lock()
		e := eventAt(t.sent)
		t.sent++
		t.mu.Unlock()
		value, _ := json.Marshal(e) // cannot fail
		t.producer.Produce(ctx, &kgo.Record{Topic: t.Inputs[e.Input], Key: []byte(e.Key), Value: value}, func(_ *kgo.Record, err error) {
			if err != nil {
				t.fail(fmt.Errorf("the harness could not write its input: %w", err))
			}
		})
	}
}

func (t *traffic) watch() {
	for {
		fetches := t.consumer.PollFetches(context.Background())
		if fetches.IsClientClosed() {
			return
		}
		t.mu.Lock()
		for r := range fetches.RecordsAll() {
			var e event
			if json.Unmarshal(r.Value, &e) == nil {
				t.seen[e] = true
			}
		}
		t.mu.Unlock()
	}
}

// delivered counts the messages whose output has been seen.
func (t *traffic) delivered() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.seen)
}

// outstanding counts the messages whose output has not.
func (t *traffic) outstanding() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sent - len(t.seen)
}

func (t *traffic) close() {
	t.stopLoad()
	t.producer.Close()
	t.consumer.Close()
	t.watching.Wait()
}
