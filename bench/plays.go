//go:build unix

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/internal/record"
)

// inTurn alternates the contenders, so that a slow minute of the machine hits them alike.
func inTurn(s scenario, runs int, measure func(contender) (result, error)) ([][]result, error) {
	results := make([][]result, len(s.contenders))
	for range runs {
		for i, who := range s.contenders {
			r, err := measure(who)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", who, err)
			}
			results[i] = append(results[i], r)
		}
	}
	return results, nil
}

func (c *cluster) playBacklog(ctx context.Context, s scenario, runs int) ([][]result, error) {
	if err := c.fill(ctx, &s.workload); err != nil {
		return nil, err
	}
	return inTurn(s, runs, func(who contender) (result, error) {
		return c.measure(ctx, c.newJob(s, who), who, nil)
	})
}

// playRestore gives all the same changelog, whose records have the header that goka writes.
func (c *cluster) playRestore(ctx context.Context, s scenario, runs int) ([][]result, error) {
	group, changelog, empty := c.name(), s.workload, workload{Partitions: s.Partitions, Keys: 1}
	changelog.Topic = c.changelogOf(group)
	stamp := record.Stamp{Epoch: 1, Inputs: []record.Cursor{{Input: 1, Lineage: 1, Through: 1e6}}, Watermark: time.Now().UnixMilli()}.Headers()[0]
	if err := errors.Join(c.fill(ctx, &empty), c.write(ctx, changelog, "compact", kgo.RecordHeader(stamp))); err != nil {
		return nil, err
	}
	s.Brokers, s.Topic = c.brokers, empty.Topic
	return inTurn(s, runs, func(who contender) (result, error) {
		j := c.newJob(s, who)
		switch j.Table, j.keepsTable = changelog.Topic, true; who.name {
		case ceiling.name:
			j.Topic = changelog.Topic
		case peer: // which derives the changelog's name from its group
			j.Group, j.WarmUp.Group = group, group
		}
		return c.measure(ctx, j, who, nil)
	})
}

// playWarmStart builds a store, and then starts on it again and again with one message waiting.
func (c *cluster) playWarmStart(ctx context.Context, s scenario, runs int) (results [][]result, err error) {
	for _, who := range s.contenders {
		if err := c.fill(ctx, &s.workload); err != nil {
			return nil, err
		}
		j := c.newJob(s, who)
		j.WarmUp = nil
		var all []result
		for range runs + 1 {
			r, err := c.launch(ctx, j, who)
			if err == nil {
				err = c.client.ProduceSync(ctx, &kgo.Record{Topic: s.Topic, Key: []byte("one more"), Value: []byte{}}).FirstErr()
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", who, err)
			}
			all, j.Messages = append(all, r), 1
		}
		j.Messages, results = s.Messages, append(results, all[1:])
		if who.check != nil {
			err = errors.Join(err, who.check(c, ctx, j))
		}
	}
	return results, err
}

func (c *cluster) playLatency(ctx context.Context, s scenario, runs int) ([][]result, error) {
	return inTurn(s, runs, func(who contender) (result, error) {
		empty := workload{Partitions: s.Partitions, Keys: 1}
		if err := c.fill(ctx, &empty); err != nil {
			return result{}, err
		}
		s.Brokers, s.Topic = c.brokers, empty.Topic
		j := c.newJob(s, who)
		return c.measure(ctx, j, who, func(ctx context.Context) ([]time.Duration, error) { return c.driveSteadily(ctx, j) })
	})
}

// sendInterval is a Java producer's default linger. With a request for each message, the
// sender and the broker alone keep a small machine busy.
const sendInterval = 5 * time.Millisecond

// driveSteadily returns the time from each input being due to its output being read. It leaves out the first two seconds.
func (c *cluster) driveSteadily(ctx context.Context, j job) (delays []time.Duration, err error) {
	reader, err := kgo.NewClient(kgo.SeedBrokers(c.brokers...), kgo.ConsumeTopics(j.Output), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	began := time.Now().Add(settleTime) // for the contender to start
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		for i, key := range j.keys() {
			due := (time.Duration(i) * time.Second / steadyRate).Truncate(sendInterval) // so a late sender counts against us
			time.Sleep(time.Until(began.Add(due)))
			if ctx.Err() != nil {
				return
			}
			value := binary.BigEndian.AppendUint64(make([]byte, 0, j.ValueBytes), uint64(due))[:j.ValueBytes]
			c.client.Produce(ctx, &kgo.Record{Topic: j.Topic, Key: []byte(keyOf(key)), Value: value}, nil)
		}
	})
	for read := 0; read < j.Messages && ctx.Err() == nil; {
		for r := range reader.PollFetches(ctx).RecordsAll() {
			due := time.Duration(binary.BigEndian.Uint64(r.Value))
			read++
			if due >= settleTime {
				delays = append(delays, time.Since(began)-due)
			}
		}
	}
	return delays, ctx.Err()
}
