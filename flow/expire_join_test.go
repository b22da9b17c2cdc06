package flow_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
)

// visitsAndSales returns a history of both, and each sale with the count of visits that its key had then. It ends with a visit of many keys.
func visitsAndSales(visits, sales goka.Stream[string], intN func(int) int, lasts time.Duration) (messages []goka.Message, want []string) {
	counts, last, at := map[string]int{}, map[string]time.Time{}, epoch
	for i := range 150 {
		key := fmt.Sprint("k", intN(8))
		if at = at.Add(time.Duration(1+intN(5)) * oneDay); at.Sub(last[key]) >= lasts {
			delete(counts, key)
		}
		if intN(2) == 0 && i < 140 || i == 0 {
			messages, counts[key], last[key] = append(messages, event{key, "v", at}.message(visits)), counts[key]+1, at
			continue
		}
		if _, known := last[key]; known { // or else it would meet the key's oldest row
			messages, want = append(messages, event{key, fmt.Sprint(i), at}.message(sales)), append(want, fmt.Sprint(key, "=", i, "+", counts[key]))
		}
	}
	for i := range 30 {
		messages = append(messages, event{fmt.Sprint("end", i), "v", at.Add(oneDay)}.message(visits))
	}
	slices.Sort(want)
	return messages, want
}

func withCount(sale string, count *int64) string {
	if count == nil {
		return sale + "+0"
	}
	return fmt.Sprint(sale, "+", *count)
}

func TestABacklogIsJoinedWithRowsThatWaitOrExpireToEqualABatch(t *testing.T) {
	forSeeds(t, 12, func(t *testing.T, r trial) {
		app, lasts := flow.NewApp("app"), 30*oneDay
		visits := flow.From(app, clicks)
		var counts *flow.Table[int64]
		switch r.IntN(4) {
		case 0:
			counts = flow.Count("counts", visits, flow.Expire(lasts))
		case 1:
			counts = flow.Count("counts", visits.Unchain(), flow.Expire(lasts)).Unchain().Store("stored").Unchain()
		case 2:
			sorted, _ := visits.Ordered("sorted", time.Hour)
			counts = flow.Count("counts", sorted.Unchain(), flow.Expire(lasts))
		case 3:
			sorted, _ := visits.Ordered("sorted", time.Hour)
			counts, lasts = flow.Count("counts", sorted), 100*365*oneDay
		}
		flow.LeftJoinStreamTable("joined", flow.From(app, views), counts, withCount, codec.String()).To(results)
		messages, want := visitsAndSales(clicks, views, r.IntN, lasts)
		r.Send(messages...)
		gokatest.StartApp(r.Tester, app)
		r.Crash()
		equal(t, "the sales", sortedHistory(r, results), want)
	})
}

func TestABacklogWaitsUntilAnEmptyPartitionLetsItsRowsExpire(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t, gokatest.WithPartitions(3))
	recent := flow.FromTable(app, regions).Store("recent", flow.Expire(oneDay))
	flow.LeftJoinStreamTable("joined", flow.From(app, views), recent, leftPair, codec.String()).To(results)
	tt.Send(regions.Message("k", "north").WithTimestamp(epoch), regions.Message("other", "south").WithTimestamp(epoch.Add(3*oneDay)),
		event{"k", "early", epoch.Add(time.Hour)}.message(views), event{"k", "late", epoch.Add(2 * oneDay)}.message(views))
	gokatest.StartApp(tt, app)
	tt.Advance(2 * time.Minute)
	equal(t, "the sales", history(tt, results), []string{"k=early+north", "k=late+-"})
}

func TestALiveEventDoesNotWaitForRowsThatExpireMuchLater(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t, gokatest.WithPartitions(3)) // the empty ones hold the watermark back
	counts := flow.Count("counts", flow.From(app, clicks), flow.Expire(time.Hour))
	flow.LeftJoinStreamTable("joined", flow.From(app, views), counts, withCount, codec.String()).To(results)
	gokatest.StartApp(tt, app)
	tt.Send(views.Message("k", "first"), clicks.Message("k", ""), views.Message("k", "second"))
	equal(t, "the sales", history(tt, results), []string{"k=first+0", "k=second+1"})
}

func TestABacklogOnBrokersIsJoinedWithCountsThatExpire(t *testing.T) {
	s := newSite(t)
	visits, sales, out, app := s.stream("visits", 3), s.stream("sales", 2), s.stream("out", 1), flow.NewApp(s.name)
	counts := flow.Count("counts", flow.From(app, visits), flow.Expire(30*oneDay))
	flow.LeftJoinStreamTable("joined", flow.From(app, sales), counts.Unchain(), withCount, codec.String()).To(out)
	messages, want := visitsAndSales(visits, sales, rand.New(rand.NewPCG(1, 1)).IntN, 30*oneDay)
	s.send(messages...)
	s.start(app, defaults...).caughtUp().stop()
	var got []string
	for _, r := range s.Read(out.Name()) {
		got = append(got, string(r.Key)+"="+string(r.Value))
	}
	equal(t, "the sales", slices.Sorted(slices.Values(got)), want)
}
