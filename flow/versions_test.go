package flow_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/window"
)

func atSecond(seconds float64) time.Time {
	return epoch.Add(time.Duration(seconds * float64(time.Second)).Round(time.Millisecond))
}

func clickAt(key string, seconds float64) goka.Message {
	return clicks.Message(key, fmt.Sprint(seconds)).WithTimestamp(atSecond(seconds))
}

// regionAt deletes the row if it is given "".
func regionAt(key, region string, seconds float64) goka.Message {
	if region == "" {
		return regions.Tombstone(key).WithTimestamp(atSecond(seconds))
	}
	return regions.Message(key, region).WithTimestamp(atSecond(seconds))
}

// undated returns a message as only another client writes it.
func undated(m goka.Message) goka.Message {
	draft := record.Message(m).Draft()
	draft.Timestamp = time.UnixMilli(0)
	return goka.Message(draft.Message())
}

func clicksWithRegions() *flow.App {
	app := flow.NewApp("app")
	flow.LeftJoinStreamTable("join", flow.From(app, clicks), flow.FromTable(app, regions), leftPair, codec.String()).To(results)
	return app
}

// joined returns the results of key k in one line.
func joined(tt *gokatest.Tester) string {
	return strings.ReplaceAll(strings.Join(history(tt, results), " "), "k=", "")
}

// keptVersions returns how many of a key's versions have ended, and are still stored.
func keptVersions(t *testing.T, tt *gokatest.Tester, key string) int64 {
	t.Helper()
	return keptIn(t, tt, goka.NewTable("app.join.table", codec.Bytes()), key)
}

func keptIn(t *testing.T, tt *gokatest.Tester, table goka.Table[[]byte], key string) int64 {
	t.Helper()
	count, err := goka.NewMap[time.Time]("versions", codec.Bytes()).In(gokatest.View(tt, table), key).Len()
	equal(t, "the error", err, nil)
	return count
}

func TestAnEventMeetsTheRowOfItsTimeLiveAndFromABacklog(t *testing.T) {
	for name, c := range map[string]struct {
		messages []goka.Message
		want     string
	}{
		"a change":       {[]goka.Message{regionAt("k", "a", 0), clickAt("k", 1), regionAt("k", "b", 1.001), clickAt("k", 2)}, "1+a 2+b"},
		"a deletion":     {[]goka.Message{regionAt("k", "a", 0), clickAt("k", 1), regionAt("k", "", 2), clickAt("k", 3), regionAt("k", "b", 4), clickAt("k", 5)}, "1+a 3+- 5+b"},
		"equal times":    {[]goka.Message{regionAt("k", "a", 0), regionAt("k", "b", 1), regionAt("k", "c", 1), clickAt("k", 1)}, "1+c"},
		"disorder":       {[]goka.Message{regionAt("k", "a", 0), regionAt("k", "b", 10), clickAt("k", 20), clickAt("k", 5)}, "20+b 5+a"},
		"the oldest row": {[]goka.Message{regionAt("k", "a", 100), regionAt("k", "b", 200), clickAt("k", 1)}, "1+a"},
		"a row that goes back in time": {
			[]goka.Message{regionAt("k", "a", 0), regionAt("k", "stale", 5), regionAt("k", "b", 2), clickAt("k", 3), clickAt("k", 6)}, "3+a 6+b",
		},
		"a row from the future": {
			[]goka.Message{regionAt("k", "a", 0), regionAt("k", "wrong", 1e9), regions.Message("k", "b"), clicks.Message("k", "now")}, "now+b",
		},
		"an event without a time": {
			[]goka.Message{regionAt("k", "a", 0), regionAt("k", "b", 1), undated(clicks.Message("k", "none"))}, "none+b",
		},
	} {
		for _, stopped := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", stopped=", stopped), func(t *testing.T) {
				tt := gokatest.New(t, gokatest.WithStartTime(atSecond(1000)))
				gokatest.StartApp(tt, clicksWithRegions())
				if stopped {
					tt.Stop("app")
				}
				tt.Send(c.messages...)
				if stopped {
					gokatest.StartApp(tt, clicksWithRegions())
				}
				equal(t, "results", joined(tt), c.want)
			})
		}
	}
}

// The order changes at 300. The region's change of 120 reaches the join by foreign key only after that, and makes the latest result.
// No result has that change without the order's, and the click at 200 must not miss it.
func TestAResultOfAJoinByForeignKeyIsNeverOlderThanTheOneBefore(t *testing.T) {
	app := flow.NewApp("app")
	sales := flow.JoinForeign("sales", flow.FromTable(app, orders), flow.FromTable(app, regions), customerOf, toSale, codec.JSON[sale]())
	flow.JoinStreamTable("join", flow.From(app, clicks), sales, innerPair, codec.String()).To(results)
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	for _, m := range []goka.Message{
		regionAt("ann", "north", 0), orders.Message("k", order{"ann", 1}).WithTimestamp(atSecond(1)),
		orders.Message("k", order{"ann", 2}).WithTimestamp(atSecond(300)), regionAt("ann", "south", 120), clickAt("k", 200), clickAt("k", 400),
	} {
		tt.Send(m)
	}
	equal(t, "results", history(tt, results), []string{"k=200+{south 2}", "k=400+{south 2}"})
}

func TestVersionsGoOnceTheStreamHasPassedThem(t *testing.T) {
	tt := gokatest.New(t, gokatest.WithPartitions(1))
	gokatest.StartApp(tt, clicksWithRegions().IdleTimeout(24*time.Hour))
	tt.Send(regionAt("k", "a", 0), regionAt("k", "b", 100), regionAt("k", "c", 200), regionAt("gone", "a", 0), regionAt("gone", "", 100))
	tt.Advance(time.Hour)
	equal(t, "before any event", keptVersions(t, tt, "k"), 2)
	tt.Send(clickAt("k", 259))
	tt.Advance(time.Hour)
	equal(t, "within a minute of the second change", keptVersions(t, tt, "k"), 1)
	tt.Send(clickAt("k", 199), clickAt("k", 260))
	tt.Advance(time.Hour)
	equal(t, "results", history(tt, results), []string{"k=259+c", "k=199+b", "k=260+c"})
	equal(t, "in the end", keptVersions(t, tt, "k"), 0)
	isLeft := map[string]bool{}
	for _, r := range gokatest.Records(tt, goka.NewStream("app.join.table", codec.Bytes())) {
		isLeft[r.Key] = !r.Null
	}
	equal(t, "the deleted key has a record", isLeft["gone"], false)
}

func TestVersionsGoWhileTheStreamIsIdle(t *testing.T) {
	app := flow.NewApp("app")
	events := flow.From(app, clicks).DedupBy("fresh", time.Hour, strings.ToLower) // whose timers hold no event back
	flow.JoinStreamTable("join", events, flow.FromTable(app, regions), innerPair, codec.String())
	tt := gokatest.New(t, gokatest.WithPartitions(2))
	gokatest.StartApp(tt, app)
	tt.Send(clicks.Message("k", "the only one"))
	most := int64(0)
	for i := range 50 {
		tt.Send(regions.Message("k", fmt.Sprint(i)))
		tt.Advance(10 * time.Minute)
		most = max(most, keptVersions(t, tt, "k"))
	}
	equal(t, fmt.Sprint("the most versions, ", most, ", are those of about an hour"), most > 1 && most < 10, true)
	tt.Advance(2 * time.Hour)
	equal(t, "in the end", keptVersions(t, tt, "k"), 0)
}

func TestAnEventFromAWriterThatHasStalledMeetsTheRowOfItsTime(t *testing.T) {
	tt := gokatest.New(t, gokatest.WithStartTime(atSecond(10)))
	gokatest.StartApp(tt, clicksWithRegions())
	tt.Send(regionAt("k", "a", 0), clickAt("k", 1), regionAt("k", "b", 10))
	tt.Advance(50 * time.Minute)
	tt.Send(clickAt("k", 2))
	equal(t, "results", joined(tt), "1+a 2+a")
}

func TestAnIdleStreamKeepsJustTheVersionsForWhatEarlierStagesHold(t *testing.T) {
	type stream = *flow.Stream[string]
	held := func(string, window.Result[int64]) string { return "held" }
	counted := func(w window.Windows) func(stream) stream {
		return func(s stream) stream {
			return flow.Map(flow.AggregateWindows("counts", s, window.Count[string](w, 0), codec.Int64()).Final, held, codec.String())
		}
	}
	for name, c := range map[string]struct {
		hold  func(stream) stream
		step  time.Duration // between two changes of the row
		meets string
	}{
		"Ordered":  {func(s stream) stream { inOrder, _ := s.Ordered("sorted", time.Second); return inOrder }, time.Hour, "k=0"},
		"a window": {counted(window.Tumbling(3 * time.Hour)), time.Hour, "k=2"},
		"a day":    {counted(window.Days(time.UTC)), 6 * time.Hour, "k=3"},
		"a join by window": {func(s stream) stream {
			none := s.Filter(func(string, string) bool { return false })
			return flow.LeftJoinStreams("pairs", s, none, flow.Within{Windows: window.Tumbling(3 * time.Hour)}, leftPair, codec.String())
		}, time.Hour, "k=2"},
		"Expire": {func(s stream) stream {
			gone := flow.Changes("changes", s.ToTable("latest", flow.Expire(3*time.Hour))).Filter(func(_ string, c flow.Change[string]) bool { return c.After == nil })
			return flow.Map(gone, func(string, flow.Change[string]) string { return "held" }, codec.String())
		}, time.Hour, "k=3"},
	} {
		t.Run(name, func(t *testing.T) {
			app, rowOnly := flow.NewApp("app"), func(_, row string) string { return row }
			events, table := c.hold(flow.From(app, clicks)), flow.FromTable(app, regions)
			flow.JoinStreamTable("join", events, table, rowOnly, codec.String()).To(results)
			flow.JoinAsOf("as-of", events, table, flow.AsOf{Retention: time.Minute}, rowOnly, codec.String()).To(results)
			asOf := goka.NewTable("app.as-of.table", codec.Bytes())
			tt := gokatest.New(t, gokatest.WithPartitions(2), gokatest.WithStartTime(epoch))
			gokatest.StartApp(tt, app)
			tt.Send(clicks.Message("k", "early"))
			for i := range 30 {
				tt.Send(regions.Message("k", fmt.Sprint(i)))
				tt.Advance(c.step)
			}
			const most = 15
			equal(t, "JoinStreamTable has dropped versions", keptVersions(t, tt, "k") <= most, true)
			equal(t, "JoinAsOf has dropped versions", keptIn(t, tt, asOf, "k") <= most, true)
			tt.Send(clicks.Message("other", "moves the watermark"))
			tt.Advance(time.Hour)
			equal(t, "results", history(tt, results), []string{c.meets, c.meets})
			equal(t, "what JoinStreamTable keeps in the end", keptVersions(t, tt, "k"), 0)
			equal(t, "what JoinAsOf keeps in the end", keptIn(t, tt, asOf, "k"), 1)
		})
	}
}

func TestVersionsOutlastALongStop(t *testing.T) {
	forSeeds(t, 6, func(t *testing.T, r trial) {
		gokatest.StartApp(r.Tester, clicksWithRegions())
		r.Send(regions.Message("k", "a"), regions.Message("k", "b"))
		r.Advance(90 * time.Second) // the stream is idle, and the key's timer is yet to fire
		r.Stop("app")
		var want []string
		for i := range 5 {
			r.Send(regions.Message("k", fmt.Sprint(i)), clicks.Message("k", "click"))
			r.Advance(time.Hour)
			want = append(want, fmt.Sprint("k=click+", i))
		}
		gokatest.StartApp(r.Tester, clicksWithRegions())
		equal(t, "results", history(r.Tester, results), want)
	})
}

func TestVersionsStayForAnEventThatAnEarlierStageHolds(t *testing.T) {
	app := flow.NewApp("app")
	delayed, _ := flow.Process("delay", flow.From(app, clicks), flow.Handler[string, string, string]{
		State: codec.String(), Output: codec.String(),
		OnMessage: func(ctx *goka.Context[string], click string, _ func(string, string)) error {
			ctx.SetEventTimer(click, ctx.EventTime().Add(time.Second))
			return nil
		},
		OnTimer: func(ctx *goka.Context[string], timer goka.Timer, send func(string, string)) error {
			send(ctx.Key(), timer.Name)
			return nil
		},
	})
	flow.JoinStreamTable("join", delayed, flow.FromTable(app, regions), innerPair, codec.String()).To(results)
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	tt.Send(regionAt("k", "a", 0), clickAt("k", 1), regionAt("k", "b", 10))
	tt.Advance(time.Hour)
	tt.Send(clickAt("k", 20))
	tt.Advance(time.Hour)
	equal(t, "results", history(tt, results), []string{"k=1+a"})
}

func TestVersionsStayForAnEventThatWaitsItsGrace(t *testing.T) {
	for _, pause := range []time.Duration{5 * time.Minute, 65 * time.Minute} { // so that one join or the other looks for versions to drop meanwhile
		app := flow.NewApp("app")
		table := flow.FromTable(app, regions)
		first := flow.LeftJoinAsOf("first", flow.From(app, clicks), table, flow.AsOf{Retention: time.Hour, Grace: 10 * time.Minute}, leftPair, codec.String())
		flow.JoinStreamTable("join", first, table, innerPair, codec.String()).To(results)
		tt := gokatest.New(t, gokatest.WithPartitions(1), gokatest.WithStartTime(epoch.Add(oneDay)))
		gokatest.StartApp(tt, app)
		tt.Send(regionAt("other", "a", 0), regionAt("other", "b", 10)) // its timer makes the app notice that the stream is idle
		tt.Advance(2 * time.Minute)
		tt.Send(regionAt("k", "a", 0), regionAt("k", "b", 10))
		tt.Advance(pause)
		tt.Send(clickAt("k", 1))
		tt.Advance(20 * time.Minute)
		want := "1+a+a"
		if pause > time.Hour { // the second join had dropped its version before the event came
			want = "1+a+b"
		}
		equal(t, fmt.Sprint("after ", pause), joined(tt), want)
	}
}

// A dated row is one version in a batch computation. It is "" for a deletion.
type datedRow struct {
	from float64
	row  string
}

// rowAt takes the version with the latest time that is not after the given one, and of equals the last. It shows none as "-".
func rowAt(versions []datedRow, at float64) string {
	met := datedRow{from: -1}
	for _, v := range versions {
		if v.from <= at && v.from >= met.from {
			met = v
		}
	}
	if met.row == "" {
		return "-"
	}
	return met.row
}

// shuffleDelivery replaces the tester, which must not have been used.
func (r *trial) shuffleDelivery() {
	r.Tester = gokatest.New(r.t, gokatest.WithPartitions(1+r.Int32N(4)), gokatest.WithShuffledDelivery(r.Uint64()))
}

func TestAJoinWithTheRowOfTheTimeEqualsABatch(t *testing.T) {
	forSeeds(t, 20, func(t *testing.T, r trial) {
		r.shuffleDelivery()
		app := flow.NewApp("app")
		table := flow.FromTable(app, regions)
		if r.IntN(2) == 0 {
			table = table.Unchain().Store("stored")
		}
		flow.LeftJoinStreamTable("join", flow.From(app, clicks), table, leftPair, codec.String()).To(results)
		var messages []goka.Message
		var want []string
		versions := map[string][]datedRow{}
		for i := range 150 {
			key, at := r.pick("k", 4), float64(2*i)
			if len(versions[key]) > 0 && r.IntN(2) == 0 {
				messages, want = append(messages, clickAt(key, at)), append(want, fmt.Sprint(key, "=", at, "+", rowAt(versions[key], at)))
				continue
			}
			row := strings.Repeat(fmt.Sprint(i), 1+r.IntN(100)) // so that some are spilled
			if len(versions[key]) > 0 && r.IntN(4) == 0 {
				row = ""
			}
			messages, versions[key] = append(messages, regionAt(key, row, at)), append(versions[key], datedRow{at, row})
		}
		r.play(app, messages)
		equal(t, "results", slices.Sorted(slices.Values(history(r.Tester, results))), slices.Sorted(slices.Values(want)))
	})
}

var soldAtPrices = newService("sold at prices", func(app *flow.App, n siteNames) {
	prices := flow.FromTable(app, n.table("prices")).Unchain().Store("stored")
	flow.JoinStreamTable("join", flow.From(app, n.stream("sales")), prices, innerPair, codec.String()).To(n.stream("out"))
})

// Each key costs 10 and has a sale. Then it costs 20 or is deleted, and has another.
func TestASaleKeepsItsPriceThroughAStopAndAKill(t *testing.T) {
	s := newSite(t)
	sales, prices, out := s.stream("sales", 4).Name(), s.table("prices", 3).Name(), s.stream("out", 1).Name()
	var want []string
	trade := func(round string) {
		var steps [4][]*kgo.Record
		for i := range 200 {
			key := fmt.Sprint(round, "-", i)
			change := kafkatest.Keyed(prices, 3, key, "20")
			if want = append(want, key+"=first+10"); i%2 == 0 {
				change.Value = nil
			} else {
				want = append(want, key+"=second+20")
			}
			for step, r := range []*kgo.Record{kafkatest.Keyed(prices, 3, key, "10"), kafkatest.Keyed(sales, 4, key, "first"), change, kafkatest.Keyed(sales, 4, key, "second")} {
				steps[step] = append(steps[step], r)
			}
		}
		for _, records := range steps {
			s.Produce(records...)
			time.Sleep(2 * time.Millisecond) // so that the next have a later timestamp
		}
	}
	g := s.launch(soldAtPrices)
	trade("live")
	g.caughtUp().stop()
	trade("stopped")
	g.start()
	trade("before the kill")
	g.kill(1, func() {
		trade("during the kill")
		equal(t, "the kill has left work", s.Lag(s.name, sales) > 0, true)
	})
	g.caughtUp().hasWritten(out, want)
}

// hasWritten requires a topic to have just these records, as "key=value", in any order.
func (g *pairOfProcesses) hasWritten(topic string, want []string) {
	g.site.t.Helper()
	var records []*kgo.Record
	g.until(topic+" has all results", func() bool { records = g.site.Read(topic); return len(records) >= len(want) })
	missing, wrong := map[string]int{}, []string{}
	for _, result := range want {
		missing[result]++
	}
	for _, r := range records {
		result := string(r.Key) + "=" + string(r.Value)
		if missing[result]--; missing[result] < 0 {
			wrong = append(wrong, result)
		}
	}
	if len(wrong) > 0 {
		g.site.t.Fatalf("%d of %d results are wrong, such as %s", len(wrong), len(records), wrong[0])
	}
}

func init() {
	type numbers = *flow.Stream[int64]
	add := func(a, b int64) int64 { return a + b }
	for name, join := range map[string]func(numbers, *flow.Table[int64]){
		"JoinStreamTable": func(events numbers, rows *flow.Table[int64]) {
			flow.JoinStreamTable("join", events, rows, add, codec.Int64())
		},
		"JoinAsOf": func(events numbers, rows *flow.Table[int64]) {
			flow.JoinAsOf("join", events, rows, flow.AsOf{Retention: time.Hour}, add, codec.Int64())
		},
	} {
		// An event's value is the step whose row it meets. Without an event or idleness, no version goes.
		build := func(app *flow.App, from numberSources, _ int) {
			events := flow.FromTimed(app.IdleTimeout(time.Hour), from.events, func(step int64) time.Time { return timeOfStep(int(step)) })
			join(events, flow.FromTable(app, from.rows))
		}
		growths = append(growths, growth{name + " at any version of a hot key", build, func(n, size int) []number {
			if n < size {
				return []number{{isRow: true, key: "hot", value: n}}
			}
			return []number{{key: "hot", value: scattered(n, size)}}
		}}, growth{name + " with a hot key that changes", build, func(n, size int) []number {
			if n < size {
				return []number{{isRow: true, key: "hot", value: n}}
			}
			return []number{{isRow: true, key: "hot", value: n}, {key: "hot", value: n}}
		}}, growth{name + " with many rows", build, func(n, size int) []number {
			return []number{{isRow: n < size, key: fmt.Sprint("key-", scattered(n, size)), value: n}}
		}}, growth{name + " with many rows that change", build, func(n, size int) []number {
			return []number{{isRow: true, key: fmt.Sprint("key-", scattered(n, size)), value: n}}
		}})
	}
}
