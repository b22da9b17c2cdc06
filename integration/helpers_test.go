package integration_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/storage"
)

func TestMain(m *testing.M) { kafkatest.Main(m, program) }

var (
	must       = kafkatest.Must
	eventually = kafkatest.Eventually
)

// An app is a group with one input and a table of counts.
type app struct {
	*kafkatest.Cluster
	t          *testing.T
	group, dir string
	partitions int32
	in         goka.Stream[string]
	counts     goka.Table[int64]
}

func newApp(t *testing.T, partitions int32) *app {
	t.Parallel()
	return appOn(t, kafkatest.New(t), partitions)
}

// newFaultyApp is newApp for a test that injects faults.
func newFaultyApp(t *testing.T, partitions int32) *app {
	t.Parallel()
	return appOn(t, kafkatest.NewFake(t), partitions)
}

func appOn(t *testing.T, c *kafkatest.Cluster, partitions int32) *app {
	a := &app{Cluster: c, t: t, group: c.Name("group"), dir: t.TempDir(), partitions: partitions}
	a.in, a.counts = a.stream("in", partitions), goka.NewTable(c.Name("table"), codec.Int64())
	return a
}

func (a *app) stream(base string, partitions int32, settings ...string) goka.Stream[string] {
	return goka.NewStream(a.Create(a.Name(base), partitions, settings...), codec.String())
}

// send writes one message for each key.
func (a *app) send(keys ...string) {
	a.t.Helper()
	records := make([]*kgo.Record, len(keys))
	for i, key := range keys {
		records[i] = kafkatest.Keyed(a.in.Name(), a.partitions, key, "v")
	}
	a.Produce(records...)
}

// keys returns n keys, which repeat after the given number of distinct ones.
func keys(n, distinct int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprint("key-", i%distinct)
	}
	return list
}

func each(keys []string, value string) map[string]string {
	table := map[string]string{}
	for _, key := range keys {
		table[key] = value
	}
	return table
}

func count(ctx *goka.Context[int64], _ string) error {
	ctx.SetValue(ctx.Value() + 1)
	return nil
}

func (a *app) graph(handler func(*goka.Context[int64], string) error) *goka.Graph[int64] {
	return goka.Define(a.group, a.counts).Input(goka.On(a.in, handler))
}

func (a *app) start(g *goka.Graph[int64], options ...goka.Option) *instance {
	a.t.Helper()
	return start(a, g, append([]goka.Option{goka.WithStateDir(a.dir)}, options...)...)
}

// another starts an instance with a directory of its own.
func (a *app) another(g *goka.Graph[int64], options ...goka.Option) *instance {
	a.t.Helper()
	return a.start(g, append(options, goka.WithStateDir(a.t.TempDir()))...)
}

// catchUp runs a graph until it has committed all of its input.
func (a *app) catchUp(g *goka.Graph[int64], options ...goka.Option) *instance {
	a.t.Helper()
	p := a.start(g, options...)
	p.caughtUp()
	p.stop()
	return p
}

func (a *app) wipe() { must(a.t, os.RemoveAll(a.dir)) }

func (a *app) wantTable(want map[string]string) {
	a.t.Helper()
	equal(a.t, "the table", a.Table(a.counts.Name()), want)
}

func (a *app) wantCommitted(want ...int64) {
	a.t.Helper()
	committed := a.Committed(a.group, a.in.Name())
	for p, offset := range want {
		equal(a.t, fmt.Sprint("the commit of partition ", p), committed[int32(p)], offset)
	}
}

// An instance is a running processor.
type instance struct {
	*goka.Processor
	app    *app
	log    kafkatest.Log
	states list[goka.PartitionChange]
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func start[S any](a *app, g *goka.Graph[S], options ...goka.Option) *instance {
	a.t.Helper()
	p := &instance{app: a, done: make(chan struct{})}
	var err error
	p.Processor, err = goka.NewProcessor(a.Brokers, g, append([]goka.Option{
		goka.WithLogger(slog.New(slog.NewTextHandler(&p.log, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		goka.WithPartitionChanges(p.states.add),
		goka.WithCommitInterval(50 * time.Millisecond),
	}, options...)...)
	must(a.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	go func() {
		defer close(p.done)
		p.err = p.Run(ctx)
	}()
	a.t.Cleanup(func() {
		cancel()
		<-p.done
		if a.t.Failed() {
			text := p.log.String()
			a.t.Logf("Run returned %v, after:\n%s", p.err, text[max(0, len(text)-8000):])
		}
	})
	return p
}

func (p *instance) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// until waits for a condition, which must hold while the processor still runs.
func (p *instance) until(what string, holds func() bool) {
	p.app.t.Helper()
	eventually(p.app.t, what, func() bool {
		if p.ended() {
			p.app.t.Fatalf("Run ended before %s: %v", what, p.err)
		}
		return holds()
	})
}

// caughtUp waits for as long as the lag keeps falling, since a backlog takes its time on a busy machine.
func (p *instance) caughtUp(others ...string) {
	p.app.t.Helper()
	for least := int64(math.MaxInt64); least != 0; {
		p.until("more of the input is committed", func() bool {
			lag := p.app.Lag(p.app.group, append(others, p.app.in.Name())...)
			fell := lag == 0 || lag > 0 && lag < least
			if fell {
				least = lag
			}
			return fell
		})
	}
}

func (p *instance) logged(text string) {
	p.app.t.Helper()
	p.until("the log says "+text, func() bool { return p.log.Has(text) })
}

// in returns the partitions whose latest state is the given one.
func (p *instance) in(state goka.PartitionState) (partitions []int32) {
	latest := map[int32]goka.PartitionState{}
	for _, change := range p.states.all() {
		latest[change.Partition] = change.State
	}
	for _, number := range slices.Sorted(maps.Keys(latest)) {
		if latest[number] == state {
			partitions = append(partitions, number)
		}
	}
	return partitions
}

func (p *instance) runs(n int) {
	p.app.t.Helper()
	p.until(fmt.Sprint("it runs ", n, " partitions"), func() bool { return len(p.in(goka.PartitionRunning)) == n })
}

// history returns a partition's states in order.
func (p *instance) history(partition int32) string {
	var states []string
	for _, change := range p.states.all() {
		if change.Partition == partition {
			states = append(states, string(change.State))
		}
	}
	return strings.Join(states, " ")
}

// restored returns, for each partition in order, how many changelog offsets its latest start had to read.
func (p *instance) restored() (offsets []int64) {
	for _, partition := range stats.Of(p.Processor).Processor.Partitions {
		offsets = append(offsets, partition.ToRestore)
	}
	return offsets
}

// result waits for Run to end by itself.
func (p *instance) result() error {
	p.app.t.Helper()
	eventually(p.app.t, "Run ends", p.ended)
	return p.err
}

func (p *instance) stop() {
	p.app.t.Helper()
	p.cancel()
	must(p.app.t, p.result())
}

// countingRemovals opens stores that count how often the copy of a partition is removed.
func countingRemovals(open storage.Opener) (*atomic.Int64, goka.Option) {
	removals := new(atomic.Int64)
	return removals, goka.WithStorage(func(spec storage.Spec) (storage.Store, error) {
		store, err := open(spec)
		return removalCounter{store, removals}, err
	})
}

type removalCounter struct {
	storage.Store
	removals *atomic.Int64
}

func (s removalCounter) DeleteRange(from, to []byte) error {
	defer s.removals.Add(1)
	return s.Store.DeleteRange(from, to)
}

// A list collects values from many goroutines.
type list[T any] struct {
	mu     sync.Mutex
	values []T
}

func (l *list[T]) add(v T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values = append(l.values, v)
}

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]T(nil), l.values...)
}

func (l *list[T]) has(n int) func() bool { return func() bool { return len(l.all()) >= n } }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %.2000s\nwant %.2000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func mentions(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("want an error that mentions %q, got: %v", part, err)
		}
	}
}

func as[E error](t *testing.T, err error) E {
	t.Helper()
	typed, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("want a %T, got: %v", typed, err)
	}
	return typed
}

func values(records []*kgo.Record) []string {
	var list []string
	for _, r := range records {
		list = append(list, string(r.Value))
	}
	return list
}
