package flow_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

func TestASnapshotOfOrdersWithTheirLinesGivesOneDocumentForEach(t *testing.T) {
	t.Parallel()
	app, lines := flow.NewApp("app"), goka.NewTable("lines", codec.JSON[order]())
	cents := flow.Regroup("cents", flow.FromTable(app, lines), customerOf,
		func(sum int64, o order) int64 { return sum + o.Cents }, func(sum int64, o order) int64 { return sum - o.Cents }, codec.Int64())
	documents := flow.LeftJoinTables("documents", flow.FromTable(app, regions), cents, leftPair, codec.String())
	documents.Updates().To(results)
	documents.Throttle("calm", time.Second).To(rows)

	tt, want := gokatest.New(t, gokatest.WithPartitions(3)), map[string]string{}
	for i := range 830 {
		key := fmt.Sprint("order", i)
		tt.Send(regions.Message(key, "north"), lines.Message(key+"a", order{key, 1}), lines.Message(key+"b", order{key, 2}), lines.Message(key+"c", order{key, 4}))
		want[key] = "north+7"
	}
	gokatest.StartApp(tt, app)
	tt.Advance(time.Minute)
	equal(t, "there are many updates", len(history(tt, results)) >= 3*830, true)
	equal(t, "the documents", len(history(tt, rows)), 830)
	equal(t, "their rows", gokatest.Values(tt, rows), want)
}

func TestThrottledChangesEqualABatch(t *testing.T) {
	forSeeds(t, 10, func(t *testing.T, r trial) {
		const interval = 10 * time.Second
		app, table := flow.NewApp("app"), newModel(regions)
		calm := flow.FromTable(app, regions).Throttle("calm", interval)
		calm.To(rows)
		gokatest.StartApp(r.Tester, app)

		var want []string
		due := map[string]time.Time{}
		pass := func(d time.Duration) {
			r.Advance(d)
			for _, key := range slices.Sorted(maps.Keys(due)) {
				if due[key].After(r.Now()) {
					continue
				}
				delete(due, key)
				if row := table.row(key); row != nil {
					key += "=" + *row
				}
				want = append(want, key)
			}
			equal(t, "the changes", byKey(history(r.Tester, rows)), byKey(want))
		}
		for range 25 {
			var run []goka.Message
			for range r.IntN(6) {
				key := r.pick("k", 5)
				if run = append(run, table.change(r, key, r.pick("v", 100))); due[key].IsZero() {
					due[key] = r.Now().Add(interval)
				}
			}
			if r.IntN(3) == 0 {
				r.FailNextEmit(rows)
			}
			r.SendAndCrash(run...)
			pass(time.Duration(r.IntN(7)) * time.Second)
		}
		pass(interval)
		equal(t, "the view", viewed(t, r.Tester, calm.Topic()), table.rows)
		equal(t, "what is stored", storedKeys(t, r.Tester, "calm"), len(table.rows))
	})
}

func TestAStageInWhichMessagesWaitIsRemovedOnlyIfThatIsAllowed(t *testing.T) {
	for _, operator := range []string{"Ordered", "Throttle"} {
		t.Run(operator, func(t *testing.T) {
			s := newSite(t)
			in, out := s.stream("in", 2), s.stream("out", 1)
			version := func(with string) *flow.App {
				app := flow.NewApp(s.name)
				events := flow.From(app, in)
				if with == "Ordered" {
					events, _ = events.Ordered("held", time.Hour)
				}
				latest := events.ToTable("latest")
				if with == "Throttle" {
					latest = latest.Throttle("held", time.Hour)
				}
				latest.Updates().To(out)
				return app
			}
			s.send(in.Message("k", "waits"))
			s.start(version(operator)).caughtUp().stop()
			s.start(version("")).isRefused("still wait in stage held", `AllowChange("held")`)
			s.start(version("").AllowChange("held")).caughtUp().stop()

			s.send(in.Message("k", "passes"))
			s.start(version("")).caughtUp().stop()
			equal(t, "the output", s.values(out), []string{"passes"})
		})
	}
}

func TestAThrottledChangeHasTheLatestHeadersAndIsNotLate(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t)
	calm := flow.From(app, clicks).ToTable("latest").Throttle("calm", time.Second)
	calm.To(rows)
	flow.AggregateWindows("windows", calm.Updates(), window.Count[string](window.Tumbling(time.Minute), 0), codec.Int64()).Late.To(results)
	gokatest.StartApp(tt, app)
	tt.Send(after(0, "k", "a").WithHeader("trace", []byte("a")), after(0, "k", "b").WithHeader("trace", []byte("b")), after(time.Hour, "other", "c"))
	tt.Advance(time.Second)
	equal(t, "the rows", byKey(history(tt, rows)), []string{"k=b", "other=c"})
	equal(t, "the headers", gokatest.Records(tt, rows)[0].Headers, map[string]string{"trace": "b"})
	equal(t, "the late ones", history(tt, results), nil)
}
