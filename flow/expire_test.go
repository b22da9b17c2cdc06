package flow_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

const oneDay = 24 * time.Hour

func concat(all, v string) string { return all + v }

func asText(counts *flow.Table[int64]) *flow.Table[string] {
	return flow.MapTable(counts, func(_ string, n int64) string { return fmt.Sprint(n) }, codec.String())
}

func TestCountsGoAfterThirtyDaysWithoutAnEventAlsoFromLaterStages(t *testing.T) {
	t.Parallel()
	app := flow.NewApp("app").AdvanceWhenIdle()
	counts := flow.Count("counts", flow.From(app, clicks), flow.Expire(30*oneDay))
	asText(counts).To(rows)
	total := flow.Regroup("total", counts, func(string, int64) string { return "all" },
		func(sum, n int64) int64 { return sum + n }, func(sum, n int64) int64 { return sum - n }, codec.Int64())

	tt := gokatest.New(t, gokatest.WithPartitions(3))
	gokatest.StartApp(tt, app)
	tt.Send(clicks.Message("ann", ""), clicks.Message("ann", ""))
	equal(t, "the counts of a new app with empty partitions", viewed(t, tt, counts.Topic()), map[string]int64{"ann": 2})
	stopFor := func(d time.Duration) { // an app that runs would look at the clock every few seconds
		tt.Stop("app")
		tt.Advance(d)
	}
	stopFor(30*oneDay - 10*time.Minute)
	tt.Send(clicks.Message("bob", ""))
	gokatest.StartApp(tt, app)
	tt.Advance(5 * time.Minute)
	equal(t, "the total before", viewed(t, tt, total.Topic()), map[string]int64{"all": 3})

	tt.Advance(10 * time.Minute)
	equal(t, "the counts", viewed(t, tt, counts.Topic()), map[string]int64{"bob": 1})
	equal(t, "the total", viewed(t, tt, total.Topic()), map[string]int64{"all": 1})
	equal(t, "the output", history(tt, rows), []string{"ann=1", "ann=2", "bob=1", "ann"})
	equal(t, "what is stored", storedKeys(t, tt, "counts"), 1)
}

// expiringChanges is the batch computation. Its events are in order, and its watermark has come to end.
func expiringChanges(events []event, d time.Duration, end time.Time, add func(row, value string) string) (changes []string) {
	row, last := map[string]string{}, map[string]time.Time{}
	for _, e := range events {
		if at, found := last[e.key]; found && e.at.Sub(at) >= d {
			changes, row[e.key] = append(changes, e.key), ""
		}
		row[e.key], last[e.key] = add(row[e.key], e.value), e.at
		changes = append(changes, e.key+"="+row[e.key])
	}
	for key, at := range last {
		if end.Sub(at) >= d {
			changes = append(changes, key)
		}
	}
	return byKey(changes)
}

func TestChangesOfExpiringRowsEqualABatch(t *testing.T) {
	forSeeds(t, 24, func(t *testing.T, r trial) {
		app, d, all := flow.NewApp("app"), time.Duration(1+r.IntN(12))*time.Second, r.events(150, time.Second)
		var messages []goka.Message
		for i := range all {
			all[i].at = all[i].at.Truncate(time.Second) // so that some fall on a deadline
			messages = append(messages, all[i].message(clicks))
		}
		events, add := flow.From(app, clicks).Filter(notEnd), func(_, value string) string { return value }
		var table *flow.Table[string]
		switch r.IntN(6) {
		case 0:
			table = events.ToTable("rows", flow.Expire(d))
		case 1:
			table = events.ToTable("latest").Store("rows", flow.Expire(d))
		case 2:
			table, add = flow.Aggregate("rows", events, concat, codec.String(), flow.Expire(d)), concat
		case 3: // which holds its events back
			sorted, _ := events.Ordered("sorted", 20*time.Second)
			table, add = flow.Aggregate("rows", sorted, concat, codec.String(), flow.Expire(d)), concat
		default: // each key's events come from all partitions, at their different speeds
			add, d = func(row, _ string) string { return row + "x" }, d/2
			table = flow.Aggregate("rows", events.KeyBy(byValue), add, codec.String(), flow.Expire(d))
			for i := range all {
				all[i].key = all[i].value
			}
		}
		table.To(rows)
		flow.AggregateWindows("windows", flow.Changes("changes", table), window.Count[flow.Change[string]](window.Tumbling(time.Second), 0), codec.Int64()).
			Late.Filter(func(key string, _ flow.Change[string]) bool { t.Errorf("a change of %s is late", key); return false })
		r.play(app, messages)
		r.closeAll()
		equal(t, "the changes", byKey(history(r.Tester, rows)), expiringChanges(all, d, epoch.AddDate(1, 0, 0), add))
		equal(t, "what is left", storedKeys(t, r.Tester, "rows"), 0)
	})
}

func TestRowsKeepTheirDeadlinesWhenADeployRaisesAnEarlierGrace(t *testing.T) {
	forSeeds(t, 8, func(t *testing.T, r trial) {
		const d = 20 * time.Second
		sums, add := r.IntN(3) > 0, concat
		version := func(grace time.Duration) *flow.App {
			app := flow.NewApp("app")
			sorted, _ := flow.From(app, clicks).Filter(notEnd).Ordered("sorted", grace)
			if sums {
				flow.Aggregate("rows", sorted, concat, codec.String(), flow.Expire(d)).To(rows)
			} else {
				sorted.ToTable("rows", flow.Expire(d)).To(rows)
			}
			return app
		}
		if !sums {
			add = func(_, value string) string { return value }
		}
		all, grace := r.events(160, 2*time.Second), time.Duration(0)
		for some := range slices.Chunk(all, 40) {
			gokatest.StartApp(r.Tester, version(grace))
			for _, e := range some {
				r.Send(e.message(clicks))
			}
			r.Stop("app")
			grace += time.Duration(r.IntN(40)) * time.Second
		}
		gokatest.StartApp(r.Tester, version(grace))
		r.closeAll()
		equal(t, "the changes", byKey(history(r.Tester, rows)), expiringChanges(all, d, epoch.AddDate(1, 0, 0), add))
		equal(t, "what is left", storedKeys(t, r.Tester, "rows"), 0)
	})
}

func TestAnExpiringAggregateTakesItsEventsInTheOrderOfTheirArrival(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t, gokatest.WithPartitions(3))
	sums := flow.Aggregate("sums", flow.From(app, clicks), concat, codec.String(), flow.Expire(30*oneDay))
	tt.Send(after(0, "k", "a"), after(31*oneDay, "k", "b"), after(29*oneDay, "k", "c"), after(30*oneDay, "k", "d"), after(32*oneDay, "k", "e"))
	gokatest.StartApp(tt, app)
	equal(t, "the rows while empty partitions hold the watermark back", viewed(t, tt, sums.Topic()), map[string]string{})
	tt.Advance(3 * time.Minute)
	equal(t, "the rows", viewed(t, tt, sums.Topic()), map[string]string{"k": "abcde"})
}

func TestAnEventFromTheFutureNeitherEndsNorProlongsACount(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t)
	asText(flow.Count("counts", flow.From(app, clicks), flow.Expire(time.Hour))).To(rows)
	gokatest.StartApp(tt, app)
	tt.Send(after(0, "k", ""), clicks.Message("k", "").WithTimestamp(tt.Now().AddDate(1, 0, 0)), after(time.Minute, "k", ""), after(2*time.Hour, "other", ""))
	equal(t, "the changes", byKey(history(tt, rows)), []string{"k=1", "k=2", "k", "other=1"})
}

func TestARowThatIsDeletedLeavesNoDeadline(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t)
	app.Use(func(e goka.Event, next func() error) error {
		if e.Offset() < 0 {
			t.Errorf("a timer of %s has fired", e.Key())
		}
		return next()
	})
	flow.FromTable(app, regions).Store("recent", flow.Expire(time.Hour)).To(rows)
	gokatest.StartApp(tt, app)
	tt.Send(regions.Message("k", "north").WithTimestamp(epoch), regions.Tombstone("k").WithTimestamp(epoch), regions.Message("other", "south"))
	equal(t, "the changes", history(tt, rows), []string{"k=north", "k", "other=south"})
}

// uncompacted is for a test of each change. Old timestamps have a broker roll a segment at once, and soon compact it.
func (s *site) uncompacted(name string) goka.Table[string] {
	return goka.NewTable(s.Create(s.Name(name), 1, "cleanup.policy=compact", "min.cleanable.dirty.ratio=1"), codec.String())
}

func TestAStageWhoseRowsHaveNoDeadlinesIsRefusedExpire(t *testing.T) {
	s := newSite(t)
	in, out := s.stream("in", 1), s.uncompacted("out")
	version := func(options ...flow.StageOption) *flow.App {
		app := flow.NewApp(s.name)
		asText(flow.Count("counts", flow.From(app, in), options...)).To(out)
		return app
	}
	s.send(event{"old", "", epoch}.message(in), event{"k", "", epoch}.message(in))
	s.start(version()).caughtUp().stop()
	s.start(version(flow.Expire(time.Hour))).isRefused("stage counts", "is now Count(int64 as int64) with Expire")

	s.send(event{"k", "", epoch.Add(time.Minute)}.message(in), event{"new", "", epoch.Add(oneDay)}.message(in))
	running := s.start(version(flow.Expire(time.Hour)).AllowChange("counts"))
	running.until("the row that has had an event is gone", func() bool { return len(s.values(out)) == 5 })
	equal(t, "the changes", slices.Sorted(slices.Values(s.values(out))), []string{"", "1", "1", "1", "2"})
}
