package integration_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/proxy"
)

// watch runs a view, and collects its changes.
func watch[T any](a *app, table goka.Table[T], options ...goka.Option) (v *goka.View[T], changes *list[goka.Change[T]], stop func()) {
	v, err := goka.NewView(a.Brokers, table, append(options, goka.WithStateDir(a.dir), goka.WithLogger(slog.New(slog.DiscardHandler)))...)
	must(a.t, err)
	changes = new(list[goka.Change[T]])
	v.OnChange(changes.add)
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- v.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		must(a.t, <-result)
	})
	a.t.Cleanup(stop)
	return v, changes, stop
}

func get[T any](t *testing.T, r interface{ Get(string) (T, bool, error) }, key string) T {
	t.Helper()
	value, found, err := r.Get(key)
	must(t, err)
	equal(t, "found "+key, found, true)
	return value
}

// scattered returns a table whose keys lie where no partitioner would put them.
func (a *app) scattered(n int) goka.Table[string] {
	table := goka.NewTable(a.Create(a.Name("scattered"), 5, "cleanup.policy=compact"), codec.String())
	var records []*kgo.Record
	for i, key := range keys(n, n) {
		records = append(records, kafkatest.Record(table.Name(), int32(i%5), key, "1"))
	}
	a.Produce(records...)
	return table
}

func (a *app) lookingUp(table goka.Table[string]) *goka.Graph[int64] {
	return a.graph(func(ctx *goka.Context[int64], _ string) error {
		value, _ := table.Lookup(ctx, ctx.Key())
		ctx.SetValue(int64(len(value)))
		return nil
	}).Lookup(table)
}

func TestViewsAndLookupsFindKeysWhateverPartitionerWroteThem(t *testing.T) {
	a := newApp(t, 2)
	table := a.scattered(100)
	v, _, _ := watch(a, table)
	must(t, v.CatchUp(t.Context()))
	for _, key := range keys(100, 100) {
		equal(t, key, get(t, v, key), "1")
	}
	a.send(keys(100, 100)...)
	a.catchUp(a.lookingUp(table))
	a.wantTable(each(keys(100, 100), "1"))
}

func TestAViewWaitsForItsTableAndFollowsIt(t *testing.T) {
	a := newApp(t, 2)
	v, changes, stop := watch(a, a.counts)
	_, _, err := v.Get("k")
	equal(t, "before it has caught up", errors.Is(err, goka.ErrRestoring), true)
	a.send("k")
	a.catchUp(a.graph(count))
	must(t, v.CatchUp(t.Context()))
	equal(t, "the value", get(t, v, "k"), 1)
	status := v.Status()
	equal(t, "the status", []any{status.State, status.Lag}, []any{goka.ViewCurrent, int64(0)})

	gone := kafkatest.Keyed(a.counts.Name(), 2, "k", "")
	gone.Value = nil
	a.Produce(gone)
	must(t, v.CatchUp(t.Context()))
	equal(t, "the changes", changes.all(), []goka.Change[int64]{{Entry: goka.Entry[int64]{Key: "k", Value: 1}}, {Entry: goka.Entry[int64]{Key: "k"}, Deleted: true}})

	a.Grow(a.counts.Name(), 3)
	a.Produce(kafkatest.Record(a.counts.Name(), 2, "new", "7"))
	eventually(t, "it has the new partition", changes.has(3))
	stop()
	equal(t, "the state", v.Status().State, goka.ViewStopped)
	mentions(t, v.CatchUp(t.Context()), "not running")
}

func TestALookupRidesOutCutsDuringAndAfterItsRestore(t *testing.T) {
	t.Parallel()
	cluster, link := kafkatest.NewProxied(t)
	a := appOn(t, cluster, 1)
	table := a.scattered(100)
	held := a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: table.Name(), Partitions: []int32{4}, Err: kerr.OffsetNotAvailable, Count: -1})
	a.send(keys(100, 100)...)
	p := a.start(a.lookingUp(table))
	cut := func(meanwhile func()) {
		before := len(p.log.String())
		link.Cut("goka", proxy.Drop)
		p.until("the cut is felt", func() bool { return strings.Contains(p.log.String()[before:], "client=fetcher tag=FAIL") })
		meanwhile()
		link.Mend("goka")
	}
	a.Fired(held, 1)
	cut(held.Remove)
	p.caughtUp()
	a.wantTable(each(keys(100, 100), "1"))

	cut(func() { a.Produce(kafkatest.Record(table.Name(), 0, "key-0", "three")) })
	p.until("the lookup has caught up", func() bool {
		a.send("key-0")
		return a.Table(a.counts.Name())["key-0"] == "5"
	})
}

func TestAViewServesThroughAnOutageAndSaysThatItIsStale(t *testing.T) {
	t.Parallel()
	cluster, link := kafkatest.NewProxied(t)
	a := appOn(t, cluster, 1)
	table := a.scattered(10)
	v, _, stop := watch(a, table)
	must(t, v.CatchUp(t.Context()))
	link.Cut("goka", proxy.Drop)
	eventually(t, "it is stale", func() bool { return v.Status().State == goka.ViewStale })
	equal(t, "the value", get(t, v, "key-9"), "1")
	stop()

	v, _, stop = watch(a, table)
	eventually(t, "it runs", func() bool { return v.Status().State == goka.ViewRestoring })
	stop()
	v, _, _ = watch(a, table, goka.WithStaleReads())
	eventually(t, "it is stale", func() bool { return v.Status().State == goka.ViewStale })
	equal(t, "the value", []any{get(t, v, "key-9"), v.Status().Checked.IsZero()}, []any{"1", false})
	link.Mend("goka")
	must(t, v.CatchUp(t.Context()))
	equal(t, "the state", v.Status().State, goka.ViewCurrent)
}

func TestAProcessorsOwnPartitionsCanBeReadAndVisited(t *testing.T) {
	a := newApp(t, 2)
	a.send(keys(600, 600)...)
	p := a.start(a.graph(count))
	p.caughtUp()
	visited, err := goka.Visit(t.Context(), p.Processor, a.counts, func(ctx *goka.Context[int64]) error {
		ctx.SetValue(ctx.Value() * 10)
		return nil
	})
	equal(t, "the visit", []any{visited, err}, []any{int64(600), nil})
	a.wantTable(each(keys(600, 600), "10"))
	_, err = goka.Visit(t.Context(), p.Processor, a.counts, func(ctx *goka.Context[int64]) error {
		ctx.Delete()
		panic("oh no")
	})
	mentions(t, err, "visit key", "oh no")

	local, err := goka.Local(p.Processor, a.counts)
	must(t, err)
	equal(t, "the value", get(t, local, "key-7"), 10)
	a.another(a.graph(count)).runs(1)
	own := 0
	for entry, err := range local.All() {
		must(t, err)
		equal(t, "the partition of "+entry.Key, []int32{kafkatest.Keyed("", 2, entry.Key, "").Partition}, p.in(goka.PartitionRunning))
		own++
	}
	for _, key := range keys(600, 600) {
		if _, _, err := local.Get(key); errors.Is(err, goka.ErrNotOwned) {
			own++
		}
	}
	equal(t, "keys here and elsewhere", own, 600)
}
