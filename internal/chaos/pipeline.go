//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/window"
)

// In this workload a key's latest event on the first input is an order, and that on the second a customer.
// An app joins them by foreign key and sums the sales by region. Beside that it takes each event
// through two stages to its history, and counts them in windows under another key. The first input is
// partitioned by its keys, and also goes through a run of stages on those. The second has another partitioner and count.

var (
	digestStages = []string{"first", "second", "third"}

	// With -uneven some neighbours on one key differ, and others agree on a count that is not the input's.
	unevenStages = map[string]int32{"second": 3, "third": 3, "histories": 4, "sections": 8, "totals": 2}
)

// digest depends on each number that it has been given, and on their order.
func digest(sum, number int64) int64 { return (sum*31 + number) % 1_000_000_007 }

func (e event) exists() bool     { return (e.Number+int64(e.account()))%9 != 0 }
func (e event) customer() string { return fmt.Sprint("key-", (int64(e.account())+e.Number/2)%40) }
func (e event) region() string   { return fmt.Sprint("region-", (int64(e.account())+e.Number/3)%5) }

type sale struct {
	Region string
	Cents  int64
}

type app struct {
	*flow.App
	totals  goka.Table[int64]
	digests goka.Table[int64]
	windows goka.Table[window.State[int64]]
}

func (t topics) app() app {
	a := flow.NewApp(t.Group).IdleTimeout(time.Hour)
	first, second := flow.FromTimed(a, events(t.Inputs[0]), event.time), flow.FromTimed(a, events(t.Inputs[1]), event.time)
	orders, customers := first.ToTable("orders"), second.ToTable("customers")
	exists := func(_ string, e event) bool { return e.exists() }
	sales := flow.JoinForeign("sales", orders.Filter(exists), customers.Filter(exists), func(_ string, o event) string { return o.customer() },
		func(o, c event) sale { return sale{c.region(), o.cents()} }, codec.JSON[sale]())
	totals := flow.Regroup("totals", sales, func(_ string, s sale) string { return s.Region },
		func(sum int64, s sale) int64 { return sum + s.Cents }, func(sum int64, s sale) int64 { return sum - s.Cents }, codec.Int64())

	numbers := flow.Map(first, func(_ string, e event) int64 { return e.Number }, codec.Int64())
	var digests *flow.Table[int64]
	for _, stage := range digestStages {
		digests = flow.Aggregate(stage, numbers, digest, codec.Int64())
		numbers = digests.Updates()
	}

	all := orders.Updates().Merge(customers.Updates())
	all.To(events(t.Output))
	flow.Aggregate("histories", all, func(s state, e event) state {
		s.Inputs[e.Input].apply(e.Number)
		return s
	}, codec.JSON[state]()).To(goka.NewTable(t.Table, codec.JSON[state]()))

	counts := flow.AggregateWindows("sections", all.KeyBy(func(_ string, e event) string { return e.section() }),
		window.Count[event](window.Tumbling(windowSize), 0), codec.Int64())
	flow.Map(counts.Final.KeyBy(func(section string, r window.Result[int64]) string { return windowKey(section, r.Start) }),
		func(_ string, r window.Result[int64]) int64 { return r.Value }, codec.Int64()).To(goka.NewStream(t.Results, codec.Int64()))
	return app{a, totals.Topic(), digests.Topic(), counts.Open}
}

func pipeline(s instanceSettings, options []goka.Option) ([]*goka.Processor, error) {
	p, err := flow.NewProcessor(s.Brokers, s.app().App, options...)
	return []*goka.Processor{p}, err
}

// auditPipeline compares the totals, the digests and the windows with a batch computation.
func auditPipeline(ctx context.Context, g *group, _ map[string]state) (report string, sound bool, err error) {
	latest, counts := [2]map[string]event{{}, {}}, map[string]int64{}
	for n := range g.traffic.sent {
		e := eventAt(n)
		latest[e.Input][e.Key] = e
		counts[windowKey(e.section(), e.time().Truncate(windowSize))]++
	}
	want, got, belowOne := map[string]int64{}, map[string]int64{}, 0
	for _, order := range latest[0] {
		if customer, found := latest[1][order.customer()]; found && order.exists() && customer.exists() {
			want[customer.region()] += order.cents()
		}
	}
	a := g.app()
	err = g.cluster.read(ctx, a.totals.Name(), func(r *kgo.Record) (err error) {
		switch key := string(r.Key); {
		case len(r.Value) == 0:
			delete(got, key)
		default:
			if got[key], err = codec.Int64().Decode(r.Value); got[key] < 1 {
				belowOne++
			}
		}
		return err
	})
	wrongWindows, open, windowsErr := g.compareWindows(ctx, a.windows, counts)
	wrongDigests, digestsErr := g.compareDigests(ctx, a.digests)
	report = fmt.Sprintf("  totals %v, of a batch %v, %d ever below one; %d wrong digests; %d windows: %d wrong, %d still open\n",
		got, want, belowOne, wrongDigests, len(counts), wrongWindows, open)
	sound = maps.Equal(got, want) && belowOne == 0 && wrongDigests == 0 && wrongWindows == 0 && open <= 2*sections
	return report, sound, errors.Join(err, windowsErr, digestsErr)
}

// compareDigests checks the last stage of the run, whose rows depend on all that the stages before it have sent.
func (g *group) compareDigests(ctx context.Context, table goka.Table[int64]) (wrong int, err error) {
	type place struct{ stage, key string }
	sums, want, got := map[place]int64{}, map[string]int64{}, map[string]int64{}
	for n := range g.traffic.sent {
		if e := eventAt(n); e.Input == 0 {
			number := e.Number
			for _, stage := range digestStages {
				number = digest(sums[place{stage, e.Key}], number)
				sums[place{stage, e.Key}] = number
			}
			want[e.Key] = number
		}
	}
	err = g.cluster.read(ctx, table.Name(), func(r *kgo.Record) (err error) {
		if len(r.Value) > 0 {
			got[string(r.Key)], err = table.Codec().Decode(r.Value)
		}
		return err
	})
	for key, sum := range want {
		if got[key] != sum {
			wrong++
		}
	}
	return wrong, err
}
