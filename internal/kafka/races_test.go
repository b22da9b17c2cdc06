package kafka

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// These tests are also meant for the address sanitizer: see CONTRIBUTING.md.

var rounds = flag.Int("rounds", 3, "how many sets of clients are opened, raced and closed")

func quietConfig(t *testing.T, c *kafkatest.Cluster) config.Config {
	cfg, err := config.New(config.Processor, c.Brokers, nil)
	kafkatest.Must(t, err)
	cfg.Logger, cfg.Memory = slog.New(slog.DiscardHandler), config.MinBudget
	cfg.Properties["fetch.wait.max.ms"] = "5"
	return cfg
}

type reportCount struct{ atomic.Int64 }

func (r *reportCount) Ack(int64, error) { r.Add(1) }

func TestRecordsComeBackAsTheyWereWrittenAndOutliveTheirClient(t *testing.T) {
	c := kafkatest.New(t)
	cfg, topic, at := quietConfig(t, c), c.Create(c.Name("records"), 1, "retention.ms=-1"), time.UnixMilli(1_600_000_000_123)
	var want []record.Record
	parts := [][]byte{nil, {}, []byte("\x00\xff"), []byte(strings.Repeat("long", 200))}
	for i := range 64 {
		r := record.Record{Key: parts[i%4], Value: parts[i/4%4], Offset: int64(i), Timestamp: at}
		for h := range i / 16 {
			r.Headers = append(r.Headers, record.Header{Key: strings.Repeat("h", (i+h)%3), Value: parts[(i+h)%4]})
		}
		want = append(want, r)
	}
	p, err := NewProducer(cfg, DefaultBatchBytes)
	f, fetcherErr := NewFetcher(cfg, "group", 0)
	kafkatest.Must(t, err, fetcherErr)
	var reports reportCount
	for _, r := range want {
		kafkatest.Must(t, p.Write(t.Context(), &record.Outgoing{Topic: topic, Key: r.Key, Value: r.Value, Headers: r.Headers, Timestamp: at}, &reports))
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = f.Run(ctx) }) // Read reports what matters
	var got []record.Record
	kafkatest.Must(t, f.Read(ctx, Partition{topic, 0}, 0, int64(len(want)), func(b record.Batch) error {
		got = append(got, b.Records...)
		return nil
	}))
	stop()
	running.Wait()
	f.Close()
	p.Close()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v\nwant %v", got, want)
	}

	kept, neighbour, ownValue := got[14].Key, weak.Make(&got[15].Key[0]), weak.Make(&got[14].Value[0])
	clear(got)
	runtime.GC()
	if neighbour.Value() != nil || ownValue.Value() != nil || string(kept) != "\x00\xff" {
		t.Error("a key that is kept holds on to another record or to a large value, or has changed")
	}
}

// Readers open, abandon and replace feeds at random offsets, and some are slow enough to be paused. Writers
// write, and a member commits while others come and go. All clients are closed in the middle of that.
func TestClientsAreClosedPausedMovedAndRevokedWhileInUse(t *testing.T) {
	const partitions, records = 4, 3000
	c := kafkatest.New(t)
	cfg, topic := quietConfig(t, c), c.Create(c.Name("in"), partitions)
	cfg.Properties["group.protocol"] = "consumer"
	filler, err := NewProducer(cfg, 16<<10)
	kafkatest.Must(t, err)
	var filled reportCount
	for i := range partitions * records {
		r := record.Outgoing{Topic: topic, Partition: int32(i % partitions), Key: fmt.Append(nil, i/partitions), Value: make([]byte, 500)}
		kafkatest.Must(t, filler.Write(t.Context(), &r, &filled))
	}
	kafkatest.Eventually(t, "the input is written", func() bool { return filled.Load() == partitions*records })
	filler.Close()

	var moves, pauses, revokes, written atomic.Int64
	var reported reportCount
	for round := 0; round < *rounds || pauses.Load() == 0 || revokes.Load() == 0; round++ {
		if round > *rounds+100 {
			t.Fatalf("%d pauses and %d revokes have fired", pauses.Load(), revokes.Load())
		}
		out, group := c.Create(c.Name(fmt.Sprint("out", round)), 1), c.Name(fmt.Sprint("group", round))
		f, err := NewFetcher(cfg, group, partitions)
		p, producerErr := NewProducer(cfg, DefaultBatchBytes)
		kafkatest.Must(t, err, producerErr)
		ctx, stop := context.WithCancel(t.Context())
		var users sync.WaitGroup
		closers := []func(){stop, f.Close, p.Close}
		users.Go(func() { _ = f.Run(ctx) })
		for number := range int32(partitions) {
			random := rand.New(rand.NewPCG(uint64(round), uint64(number)))
			users.Go(func() {
				for ; ctx.Err() == nil; moves.Add(1) {
					readAWhile(ctx, t, f, Partition{topic, number}, random.Int64N(records/2), random, &pauses)
				}
			})
		}
		users.Go(func() {
			r := record.Outgoing{Topic: out, Value: []byte("v"), Headers: []record.Header{{Key: "h"}}}
			for p.Write(ctx, &r, &reported) == nil {
				if written.Add(1)%50 == 0 {
					time.Sleep(time.Millisecond)
				}
			}
		})
		for range 2 {
			m, err := NewMember(cfg, group)
			kafkatest.Must(t, err)
			closers = append(closers, m.Close)
			users.Go(func() { _ = m.Subscribe([]string{topic}) })
			users.Go(func() { _ = m.Run(ctx, owner{onRevoke: func() { revokes.Add(1) }}, nil) })
			users.Go(func() {
				for !errors.Is(m.Commit([]record.Commit{{Topic: topic, Metadata: "m"}}), ErrClosed) {
					time.Sleep(5 * time.Millisecond)
				}
			})
		}
		time.Sleep(time.Duration(1+round*137%400) * time.Millisecond)
		for _, i := range rand.New(rand.NewPCG(uint64(round), 0)).Perm(len(closers)) {
			users.Go(closers[i])
		}
		users.Wait()
		c.Delete(out)
	}
	t.Logf("%d moves of a feed, %d pauses, %d revokes, %d writes", moves.Load(), pauses.Load(), revokes.Load(), written.Load())
	if reported.Load() != written.Load() {
		t.Errorf("%d writes had %d reports", written.Load(), reported.Load())
	}
}

// readAWhile holds a feed to giving each record once and in order.
func readAWhile(ctx context.Context, t *testing.T, f *Fetcher, p Partition, next int64, random *rand.Rand, pauses *atomic.Int64) {
	ready := wait.NewSignal()
	feed := f.Open(p, next, ready.Notify)
	if random.IntN(2) == 0 { // or else the next one replaces it
		defer feed.Close()
	}
	if random.IntN(8) == 0 {
		_ = wait.Sleep(ctx, 100*time.Millisecond) // the loop ends soon anyway
		if _, paused := feed.Position(); paused {
			pauses.Add(1)
		}
	}
	for turns := random.IntN(1 << random.IntN(7)); turns > 0 && ctx.Err() == nil; turns-- {
		batch, ok, _ := feed.Take() // a failure gives no records
		for _, r := range batch.Records {
			if r.Offset != next || string(r.Key) != strconv.FormatInt(next, 10) {
				t.Errorf("partition %d gives key %s at offset %d, where %d is next", p.Number, r.Key, r.Offset, next)
				return
			}
			next++
		}
		if !ok {
			feed.Drained()
			_ = ready.Wait(ctx, time.Millisecond) // the loop looks at ctx
		}
	}
}

func TestAGateLimitsThoseWhoAreQuickAndOutwaitsTheOthers(t *testing.T) {
	g := newGate(1, time.Hour)
	leave := g.enter(t.Context())
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	g.enter(brief)()
	if brief.Err() == nil {
		t.Error("a second caller got in")
	}
	leave()
	g.patience = time.Millisecond
	defer g.enter(t.Context())()
	g.enter(t.Context())() // which returns although the one before has not left
}
