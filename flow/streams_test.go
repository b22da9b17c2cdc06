package flow_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
)

func TestStreamStepsEqualABatch(t *testing.T) {
	forSeeds(t, 25, func(t *testing.T, r trial) {
		app := flow.NewApp("app")
		lines := flow.From(app, clicks).Merge(flow.From(app, views).Filter(func(key, _ string) bool { return key != "k0" }))
		words := flow.FlatMap(lines, func(_, line string) []string { return strings.Fields(line) }, codec.String())
		first, others := words.Split(func(_, word string) bool { return word == "w0" })
		flow.Map(first, func(key, word string) string { return key + word }, codec.String()).To(results)
		counts := flow.Count("counts", others.KeyBy(byValue))
		letters := flow.Aggregate("letters", words, func(n int64, word string) int64 { return n + int64(len(word)) }, codec.Int64())
		updates := flow.Count("updates", counts.Updates())
		latest := counts.Updates().ToTable("latest")

		var messages []goka.Message
		var wantResults []string
		wantCounts, wantLetters := map[string]int64{}, map[string]int64{}
		for range 60 {
			topic, key, line := []goka.Stream[string]{clicks, views}[r.IntN(2)], r.pick("k", 4), []string{r.pick("w", 12), r.pick("w", 3)}[:r.IntN(3)]
			messages = append(messages, topic.Message(key, strings.Join(line, " ")))
			if topic.Name() == views.Name() && key == "k0" {
				continue
			}
			for _, word := range line {
				wantLetters[key] += int64(len(word))
				if word == "w0" {
					wantResults = append(wantResults, key+"="+key+word)
				} else {
					wantCounts[word]++
				}
			}
		}
		r.play(app, messages)
		equal(t, "results", slices.Sorted(slices.Values(history(r.Tester, results))), slices.Sorted(slices.Values(wantResults)))
		equal(t, "letters", viewed(t, r.Tester, letters.Topic()), wantLetters)
		for _, table := range []*flow.Table[int64]{counts, updates, latest} {
			equal(t, table.Topic().Name(), viewed(t, r.Tester, table.Topic()), wantCounts)
		}
	})
}

// The table comes through a longer way than the stream, and its backlog is written after the stream's.
func TestAStreamJoinsATableThatHasCaughtUp(t *testing.T) {
	forSeeds(t, 25, func(t *testing.T, r trial) {
		app := flow.NewApp("app")
		sales := flow.JoinForeign("sales", flow.FromTable(app, orders), flow.FromTable(app, regions), customerOf, toSale, codec.JSON[sale]())
		byOrder := flow.From(app, clicks).KeyBy(byValue)
		flow.JoinStreamTable("inner", byOrder, sales, innerPair, codec.String()).Merge(
			flow.LeftJoinStreamTable("left", byOrder, sales, leftPair, codec.String())).To(results)

		changes, allOrders, allRegions := shopChanges(r, 40)
		var events []goka.Message
		var want []string
		for range 40 {
			key := r.pick("k", 10)
			events = append(events, clicks.Message(r.pick("user", 3), key))
			if o := allOrders.row(key); o != nil && allRegions.row(o.Customer) != nil {
				joined := key + "=" + innerPair(key, toSale(*o, allRegions.rows[o.Customer]))
				want = append(want, joined, joined)
			} else {
				want = append(want, key+"="+key+"+-")
			}
		}
		r.Send(slices.Concat(events[:20], changes)...)
		r.play(app, events[20:])
		equal(t, "results", slices.Sorted(slices.Values(history(r.Tester, results))), slices.Sorted(slices.Values(want)))
	})
}

func TestAStreamJoinsThePresentRow(t *testing.T) {
	app := flow.NewApp("app")
	flow.LeftJoinStreamTable("join", flow.From(app, clicks), flow.FromTable(app, regions), leftPair, codec.String()).To(results)
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	tt.Send(clicks.Message("k", "1"), regions.Message("k", "north"), clicks.Message("k", "2"),
		regions.Message("k", ""), clicks.Message("k", "3"), regions.Tombstone("k"), clicks.Message("k", "4"))
	equal(t, "results", history(tt, results), []string{"k=1+-", "k=2+north", "k=3+", "k=4+-"})
}

func TestAHandlerHasTimersCollectionsAndLookups(t *testing.T) {
	app, waiting := flow.NewApp("app"), goka.NewList("waiting", codec.String())
	batches, state := flow.Process("batch", flow.From(app, clicks), flow.Handler[int64, string, string]{
		State: codec.Int64(), Output: codec.String(), Keep: []goka.Collection{waiting}, Lookup: []goka.TableTopic{regions},
		OnMessage: func(ctx *goka.Context[int64], page string, _ func(string, string)) error {
			ctx.SetValue(waiting.Of(ctx).Append(page) + 1)
			ctx.SetTimer("send", ctx.Now().Add(time.Minute))
			return nil
		},
		OnTimer: func(ctx *goka.Context[int64], _ goka.Timer, send func(string, string)) error {
			region, _ := regions.Lookup(ctx, ctx.Key())
			for _, page := range waiting.Of(ctx).All() {
				send(region, page)
			}
			return nil
		},
	})
	counts := flow.Count("counts", batches)
	tt := gokatest.New(t, gokatest.WithPartitions(3))
	gokatest.StartApp(tt, app)
	tt.SendAndCrash(regions.Message("ann", "north"), clicks.Message("ann", "a"), clicks.Message("ann", "b"))
	equal(t, "before the timer", viewed(t, tt, counts.Topic()), map[string]int64{})
	tt.Advance(time.Minute)
	equal(t, "counts", viewed(t, tt, counts.Topic()), map[string]int64{"north": 2})
	equal(t, "state", viewed(t, tt, state), map[string]int64{"ann": 2})
}

func TestKeysTimesAndHeadersPassThroughStages(t *testing.T) {
	app := flow.NewApp("app")
	in := flow.From(app, clicks)
	in.ToTable("latest").Updates().To(results)
	tt := gokatest.New(t, gokatest.WithPartitions(3))
	gokatest.StartApp(tt, app)
	future := tt.Now().Add(24 * time.Hour)
	tt.Send(clicks.Message("", "").WithTimestamp(epoch).WithHeader("trace", []byte("1")), clicks.Message("\xff", "v").WithTimestamp(future))
	var got []string
	for _, r := range gokatest.Records(tt, results) {
		got = append(got, fmt.Sprintf("%q %q %d %v", r.Key, r.Value, r.Timestamp.UnixMilli(), r.Headers))
	}
	equal(t, "records", got, []string{fmt.Sprintf(`"" "" %d map[trace:1]`, epoch.UnixMilli()), fmt.Sprintf(`"\xff" "v" %d map[]`, future.UnixMilli())})
	failsWith(t, tt.Try(clicks.Message("", "v").WithoutKey()), "topic clicks", "stage latest", "KeyBy")
}

func TestTheErrorPolicyCoversStreamsAndNotTheRowsOfTables(t *testing.T) {
	dead := goka.NewStream("dead", codec.Bytes())
	app := flow.NewApp("app").OnError(func(goka.Failure) goka.Action { return goka.DeadLetter(dead) }, dead)
	add := func(all, value string) string {
		if value == "bad" {
			panic(errors.New("a bad value"))
		}
		return all + value
	}
	all := flow.Aggregate("all", flow.From(app, clicks), add, codec.String())
	flow.Regroup("grouped", flow.FromTable(app, regions), byValue, add, add, codec.String())
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	tt.Send(clicks.Message("k", "a"), clicks.Message("k", "bad"), clicks.Tombstone("k"), clicks.Message("k", "b"))
	equal(t, "aggregates", viewed(t, tt, all.Topic()), map[string]string{"k": "ab"})
	var from []string
	for _, r := range gokatest.Records(tt, dead) {
		from = append(from, r.Headers["goka-source-topic"])
	}
	equal(t, "dead letters", from, []string{"app.all.in", "clicks"})
	failsWith(t, tt.Try(regions.Message("k", "bad")), "app.grouped.in", "a bad value")
}
