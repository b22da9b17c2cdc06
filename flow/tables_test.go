package flow_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
)

func TestTableJoinsEqualABatch(t *testing.T) {
	forSeeds(t, 25, func(t *testing.T, r trial) {
		app := flow.NewApp("app")
		left, right := flow.FromTable(app, orders), flow.FromTable(app, regions)
		inner := flow.JoinTables("inner", left, right, innerPair, codec.String())
		lefts := flow.LeftJoinTables("left", left, right, leftPair, codec.String())
		outer := flow.OuterJoinTables("outer", left, right, pair, codec.String())
		inner.To(rows)
		changes, allOrders, allRegions := shopChanges(r, 80)
		r.play(app, changes)

		wantInner, wantLeft, wantOuter := map[string]string{}, map[string]string{}, map[string]string{}
		for key, region := range allRegions.rows {
			wantOuter[key] = pair(allOrders.row(key), &region)
		}
		for key, o := range allOrders.rows {
			wantLeft[key] = pair(&o, allRegions.row(key))
			if allRegions.row(key) != nil {
				wantInner[key] = wantLeft[key]
			}
		}
		maps.Copy(wantOuter, wantLeft)
		equal(t, "inner", viewed(t, r.Tester, inner.Topic()), wantInner)
		equal(t, "inner, in a topic", gokatest.Values(r.Tester, rows), wantInner)
		equal(t, "left", viewed(t, r.Tester, lefts.Topic()), wantLeft)
		equal(t, "outer", viewed(t, r.Tester, outer.Topic()), wantOuter)
	})
}

func TestForeignJoinsAndARegroupEqualABatch(t *testing.T) {
	forSeeds(t, 40, func(t *testing.T, r trial) {
		app := flow.NewApp("app")
		left, right := flow.FromTable(app, orders), flow.FromTable(app, regions)
		sales := flow.JoinForeign("sales", left, right, customerOf, toSale, codec.JSON[sale]())
		lefts := flow.LeftJoinForeign("left", left, right, customerOf, leftPair, codec.String())
		totals := flow.Regroup("totals", sales, regionOf, addSale, dropSale, codec.Int64())
		counts := flow.Regroup("counts", sales, regionOf, func(n int64, _ sale) int64 { return n + 1 }, func(n int64, _ sale) int64 { return n - 1 }, codec.Int64())
		changes, allOrders, allRegions := shopChanges(r, 80)
		r.play(app, changes)

		wantSales, wantLeft, wantTotals, wantCounts := map[string]sale{}, map[string]string{}, map[string]int64{}, map[string]int64{}
		for key, o := range allOrders.rows {
			region := allRegions.row(o.Customer)
			wantLeft[key] = pair(&o, region)
			if region != nil {
				wantSales[key] = toSale(o, *region)
				wantTotals[*region] += o.Cents
				wantCounts[*region]++
			}
		}
		equal(t, "sales", viewed(t, r.Tester, sales.Topic()), wantSales)
		equal(t, "left", viewed(t, r.Tester, lefts.Topic()), wantLeft)
		equal(t, "totals", viewed(t, r.Tester, totals.Topic()), wantTotals)
		equal(t, "counts", viewed(t, r.Tester, counts.Topic()), wantCounts)
		for _, count := range gokatest.Records(r.Tester, counts.Topic()) {
			if !count.Null && count.Value < 1 {
				t.Fatalf("region %s had a count of %d", count.Key, count.Value)
			}
		}
	})
}

func TestFilterMapAndChangesEqualABatch(t *testing.T) {
	forSeeds(t, 25, func(t *testing.T, r trial) {
		app := flow.NewApp("app")
		large := flow.FromTable(app, orders).Filter(func(_ string, o order) bool { return o.Cents >= 50 })
		cents := flow.MapTable(large, func(_ string, o order) int64 { return o.Cents }, codec.Int64())
		stored := cents.Store("stored")
		// Through an inbox, so that the changes are encoded.
		sums := flow.Aggregate("sums", flow.Changes("changes", cents), func(sum int64, c flow.Change[int64]) int64 {
			if c.Before != nil {
				sum -= *c.Before
			}
			if c.After != nil {
				sum += *c.After
			}
			return sum
		}, codec.Int64())
		changes, allOrders, _ := shopChanges(r, 80)
		r.play(app, changes)

		want := map[string]int64{}
		for key, o := range allOrders.rows {
			if o.Cents >= 50 {
				want[key] = o.Cents
			}
		}
		equal(t, "stored", viewed(t, r.Tester, stored.Topic()), want)
		summed := viewed(t, r.Tester, sums.Topic())
		maps.DeleteFunc(summed, func(_ string, sum int64) bool { return sum == 0 })
		equal(t, "the sum of the changes", summed, want)
	})
}

func TestARowThatChangesWithinItsGroupIsOneChange(t *testing.T) {
	app, totals := flow.NewApp("app"), goka.NewTable("totals", codec.Int64())
	flow.Regroup("totals", flow.FromTable(app, orders), customerOf,
		func(sum int64, o order) int64 { return sum + o.Cents }, func(sum int64, o order) int64 { return sum - o.Cents }, codec.Int64()).To(totals)
	tt := gokatest.New(t, gokatest.WithPartitions(3))
	gokatest.StartApp(tt, app)
	tt.Send(orders.Message("o", order{"ann", 5}))
	tt.SendAndCrash(orders.Message("o", order{"ann", 7}))
	tt.Send(orders.Message("o", order{"bob", 0}).WithTimestamp(epoch), orders.Tombstone("o").WithTimestamp(epoch.Add(-time.Hour)))
	got := strings.Replace(strings.Join(history(tt, totals), " "), "bob=0 ann", "ann bob=0", 1) // two groups have no order
	equal(t, "changes", got, "ann=5 ann=7 ann bob=0 bob")
}

func TestAnInnerJoinIsDeletedOnce(t *testing.T) {
	app := flow.NewApp("app")
	flow.JoinTables("join", flow.FromTable(app, orders), flow.FromTable(app, regions), innerPair, codec.String()).To(rows)
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	tt.Send(orders.Message("k", order{Cents: 1}), regions.Message("k", ""), orders.Tombstone("k"), regions.Tombstone("k"), orders.Tombstone("other"))
	equal(t, "changes", history(tt, rows), []string{"k={ 1}+", "k"})
}

func foreignJoin() *flow.App {
	app := flow.NewApp("app")
	flow.JoinForeign("join", flow.FromTable(app, orders), flow.FromTable(app, regions), customerOf,
		func(_ order, region string) string { return region }, codec.String()).To(rows)
	return app
}

func TestAForeignKeyThatIsDroppedEndsItsSubscription(t *testing.T) {
	tt := gokatest.New(t, gokatest.WithPartitions(3))
	gokatest.StartApp(tt, foreignJoin())
	tt.Send(regions.Message("c", "north"), regions.Message("", "nowhere"))
	tt.Send(orders.Message("o", order{}), orders.Message("o", order{Customer: "c"}), orders.Message("o", order{}))
	answers := goka.NewStream("app.join.left.answers", codec.Bytes())
	before := len(gokatest.Records(tt, answers))
	tt.Send(regions.Message("c", "south"))
	equal(t, "changes", history(tt, rows), []string{"o=north", "o"})
	equal(t, "answers", []int{before, len(gokatest.Records(tt, answers))}, []int{1, 1})
}

func TestTheAnswerForAFormerForeignKeyIsIgnored(t *testing.T) {
	overtaken := 0
	for seed := range uint64(40) {
		tt := gokatest.New(t, gokatest.WithPartitions(4), gokatest.WithShuffledReplay(seed))
		gokatest.StartApp(tt, foreignJoin())
		tt.Send(regions.Message("c1", "north"), regions.Message("c2", "south"))
		tt.SendAndCrash(orders.Message("o", order{Customer: "c1"}), orders.Message("o", order{Customer: "c2"}))
		answers := gokatest.Records(tt, goka.NewStream("app.join.left.answers", codec.String()))
		if strings.Contains(answers[1].Value, "north") {
			overtaken++
		}
		if got := strings.Join(history(tt, rows), " "); got != "o=south" && got != "o=north o=south" {
			t.Fatalf("seed %d: the changes are %s", seed, got)
		}
	}
	if overtaken == 0 {
		t.Error("in no order did the first answer come last")
	}
}

func TestARowReachesManySubscribersInPiecesWhileItChanges(t *testing.T) {
	t.Parallel()
	app := flow.NewApp("app")
	join := flow.JoinForeign("join", flow.FromTable(app, orders), flow.FromTable(app, regions), customerOf,
		func(_ order, region string) string { return region[:1] }, codec.String())
	tt := gokatest.New(t, gokatest.WithPartitions(2), gokatest.WithShuffledReplay(1))
	gokatest.StartApp(tt, app)
	want := map[string]string{}
	for i := range 200 {
		tt.Send(orders.Message(fmt.Sprint(i), order{Customer: "c"}))
		want[fmt.Sprint(i)] = "c"
	}
	large := func(letter string) goka.Message { return regions.Message("c", strings.Repeat(letter, 100_000)) }
	tt.SendAndCrash(large("a"), large("b"), large("c"))
	equal(t, "rows", viewed(t, tt, join.Topic()), want)
	if pieces := len(gokatest.Records(tt, goka.NewStream("app.join.right.requests", codec.Bytes()))) - 200; pieces < 5 {
		t.Errorf("the passes were continued %d times", pieces)
	}
	for i := range 199 { // the last stays in the map, and is joined by a new one
		tt.Send(orders.Tombstone(fmt.Sprint(i)))
	}
	tt.Send(orders.Message("new", order{Customer: "c"}), large("d"))
	equal(t, "the rows that are left", viewed(t, tt, join.Topic()), map[string]string{"199": "d", "new": "d"})
	tt.Send(regions.Tombstone("c"))
	equal(t, "rows after the deletion", viewed(t, tt, join.Topic()), map[string]string{})
}
