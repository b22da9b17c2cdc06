package flow_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
)

// This file uses no helper of the others, so that it can be copied into another commit's tree.

var (
	joinLoad      = flag.Duration("join.load", 0, "measure the latency of a join with a stream, under a live load that lasts this long")
	joinBacklog   = flag.Int("join.backlog", 0, "measure the throughput of a join with a stream, on a backlog of this many events")
	joinTick      = flag.Duration("join.tick", 10*time.Millisecond, "how often that load writes a row, and then ten events with its key")
	joinInstances = flag.Int("join.instances", 2, "how many instances run the measured join")
)

const marketPartitions, marketKeys, eventsPerTick = 4, 1000, 10

// A market is a join of sales with prices, under the default options. A price is the time at which it was written.
type market struct {
	*kafkatest.Cluster
	t                  *testing.T
	name, dir          string
	sales, prices, out string
	writer, reader     *kgo.Client
	running            sync.WaitGroup
}

func newMarket(t *testing.T) *market {
	c := kafkatest.New(t)
	m := &market{Cluster: c, t: t, name: c.Name("app"), dir: t.TempDir(), writer: c.Client(kgo.ProducerLinger(0))}
	m.sales, m.out = c.Create(c.Name("sales"), marketPartitions), c.Create(c.Name("out"), marketPartitions)
	m.prices = c.Create(c.Name("prices"), marketPartitions, "cleanup.policy=compact")
	m.reader = c.Client(kgo.ConsumeTopics(m.out), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	for _, topic := range []string{"tasks", "joined.table", "joined.left", "joined.right", "stored.table", "stored.in", "moved.table", "moved.in"} {
		c.Own(m.name + "." + topic)
	}
	t.Cleanup(m.running.Wait)
	return m
}

// start gives the rows that many trips on their way to the join.
func (m *market) start(trips, instances int) {
	var all []*goka.Processor
	for i := range instances {
		app := flow.NewApp(m.name)
		prices := flow.FromTable(app, goka.NewTable(m.prices, codec.Int64()))
		for _, stage := range []string{"stored", "moved"}[:trips] {
			prices = prices.Updates().KeyBy(func(key string, _ int64) string { return key }).ToTable(stage)
		}
		receipt := func(sold int64, price *int64) string { return fmt.Sprint(sold, price != nil && *price >= sold) }
		flow.LeftJoinStreamTable("joined", flow.From(app, goka.NewStream(m.sales, codec.Int64())), prices, receipt, codec.String()).
			To(goka.NewStream(m.out, codec.String()))
		p, err := flow.NewProcessor(m.Brokers, app, goka.WithStateDir(filepath.Join(m.dir, strconv.Itoa(i))),
			goka.WithLogger(slog.New(slog.DiscardHandler)), goka.WithProperty("group.protocol", "consumer"))
		kafkatest.Must(m.t, err)
		m.running.Go(func() {
			if err := p.Run(m.t.Context()); err != nil {
				m.t.Error(err)
			}
		})
		all = append(all, p)
	}
	for _, p := range all {
		kafkatest.Must(m.t, p.WaitReady(m.t.Context()))
	}
}

// trade writes rows, and some events after each, until the test ends.
func (m *market) trade(events int) {
	m.running.Go(func() {
		ctx, ticks := m.t.Context(), time.NewTicker(*joinTick)
		defer ticks.Stop()
		for n := 0; ctx.Err() == nil; n++ {
			key, now := strconv.Itoa(n%marketKeys), strconv.FormatInt(time.Now().UnixMicro(), 10)
			m.writer.Produce(ctx, kafkatest.Keyed(m.prices, marketPartitions, key, now), func(*kgo.Record, error) {
				for range events {
					m.writer.TryProduce(ctx, kafkatest.Keyed(m.sales, marketPartitions, key, now), nil)
				}
			})
			<-ticks.C
		}
	})
}

// read passes on results until see has had enough.
func (m *market) read(see func(sold time.Time, metPrice bool) (more bool)) {
	for more := true; more; {
		ctx, cancel := context.WithTimeout(m.t.Context(), kafkatest.Patience)
		fetches := m.reader.PollFetches(ctx)
		kafkatest.Must(m.t, ctx.Err())
		cancel()
		for r := range fetches.RecordsAll() {
			digits := slices.Index(r.Value, ' ')
			sold, err := strconv.ParseInt(string(r.Value[:digits]), 10, 64)
			kafkatest.Must(m.t, err)
			more = see(time.UnixMicro(sold), string(r.Value[digits+1:]) == "true") && more
		}
	}
}

// The latency runs from the writing of a row to the reading of its events' committed results.
func TestLatencyOfAJoinWithAStream(t *testing.T) {
	if *joinLoad == 0 {
		t.Skip("a measurement; use -join.load")
	}
	const warmUp = 5 * time.Second
	for trips := range 3 {
		t.Run(fmt.Sprint("trips=", trips), func(t *testing.T) {
			m := newMarket(t)
			m.start(trips, *joinInstances)
			m.trade(eventsPerTick)
			var latencies []time.Duration
			from, missed := time.Now().Add(warmUp), 0
			m.read(func(sold time.Time, metPrice bool) bool {
				if sold.After(from) {
					if latencies = append(latencies, time.Since(sold)); !metPrice {
						missed++
					}
				}
				return sold.Sub(from) < *joinLoad
			})
			slices.Sort(latencies)
			percentile := func(p int) time.Duration { return latencies[len(latencies)*p/100].Round(time.Millisecond) }
			t.Logf("%d events: median %s, 90th percentile %s, 99th %s; %d have missed their row", len(latencies), percentile(50), percentile(90), percentile(99), missed)
		})
	}
}

// The rate counts from the start of one instance. The table keeps changing meanwhile.
func TestThroughputOfAJoinWithAStream(t *testing.T) {
	if *joinBacklog == 0 {
		t.Skip("a measurement; use -join.backlog")
	}
	m := newMarket(t)
	for n := range *joinBacklog {
		m.writer.Produce(t.Context(), kafkatest.Keyed(m.sales, marketPartitions, strconv.Itoa(n%marketKeys), "0"), nil)
	}
	kafkatest.Must(t, m.writer.Flush(t.Context()))
	m.trade(0)
	m.start(1, 1)
	began, left := time.Now(), *joinBacklog
	m.read(func(time.Time, bool) bool { left--; return left > 0 })
	t.Logf("%.0f events a second", float64(*joinBacklog)/time.Since(began).Seconds())
}
