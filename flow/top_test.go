package flow_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

var (
	dearest   = flow.Highest(func(o order) int64 { return o.Cents })
	lastFirst = flow.Highest(func(value string) string { return value })
)

// firstOf is the batch computation of any top, given all in order.
func firstOf[T any](sorted []T, n int, ties bool, tie func(a, b T) bool) []T {
	for ties && n < len(sorted) && tie(sorted[n-1], sorted[n]) {
		n++
	}
	return sorted[:min(n, len(sorted))]
}

func withTiesIf[T any](ties bool, by flow.Ranking[T]) flow.Ranking[T] {
	if ties {
		return by.WithTies()
	}
	return by
}

// keysOfTop shows each group's leaders by their keys.
func keysOfTop(n int, by flow.Ranking[order]) *flow.App {
	app := flow.NewApp("app")
	flow.MapTable(flow.Top("top", flow.FromTable(app, orders), customerOf, n, by), func(_ string, leaders []goka.Entry[order]) (keys string) {
		for _, leader := range leaders {
			keys += leader.Key
		}
		return keys
	}, codec.String()).To(rows)
	return app
}

// Some groups are large enough for their followers to leave the group's own record.
func TestTheTopOfEachGroupEqualsABatch(t *testing.T) {
	forSeeds(t, 16, func(t *testing.T, r trial) {
		n, ties, keys, prices := 1+r.IntN(4), r.IntN(2) == 0, []int{6, 80}[r.IntN(2)], []int64{3, 40}[r.IntN(2)]
		app, out := flow.NewApp("app"), goka.NewTable("leaders", codec.JSON[[]goka.Entry[order]]())
		top := flow.Top("top", flow.FromTable(app, orders), customerOf, n, withTiesIf(ties, dearest))
		top.To(out)
		stored := top.Store("stored")

		all := newModel(orders)
		change := func() goka.Message {
			return all.change(r, r.pick("k", keys), order{r.pick("c", 2), r.Int64N(prices) - 2})
		}
		check := func() {
			want := map[string][]goka.Entry[order]{}
			for _, key := range slices.SortedFunc(maps.Keys(all.rows), func(a, b string) int {
				return cmp.Or(cmp.Compare(all.rows[b].Cents, all.rows[a].Cents), cmp.Compare(a, b))
			}) {
				row := all.rows[key]
				want[row.Customer] = append(want[row.Customer], goka.Entry[order]{Key: key, Value: row})
			}
			for group, sorted := range want {
				want[group] = firstOf(sorted, n, ties, func(a, b goka.Entry[order]) bool { return a.Value.Cents == b.Value.Cents })
			}
			equal(t, "the view", viewed(t, r.Tester, top.Topic()), want)
			equal(t, "the output", gokatest.Values(r.Tester, out), want)
			equal(t, "a later stage", viewed(t, r.Tester, stored.Topic()), want)
		}
		var messages []goka.Message
		for range 160 {
			messages = append(messages, change())
		}
		r.play(app, messages)
		for check(); len(all.rows) > 0; check() { // each follower has its turn as a leader
			for _, leaders := range viewed(t, r.Tester, top.Topic()) {
				delete(all.rows, leaders[0].Key)
				r.Send(orders.Tombstone(leaders[0].Key))
			}
			if r.IntN(3) == 0 {
				r.SendAndCrash(change())
			}
		}
	})
}

func TestALeaderThatFallsIsReplacedAndOtherChangesAreSilent(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	gokatest.StartApp(tt, keysOfTop(2, dearest))
	for _, m := range []goka.Message{
		orders.Message("b", order{"g", 9}), orders.Message("a", order{"g", 9}),
		orders.Message("c", order{"g", 5}), orders.Message("d", order{"g", 4}), orders.Message("d", order{"g", 6}), orders.Message("a", order{"g", 9}),
		orders.Message("a", order{"g", 1}), orders.Tombstone("c"), orders.Message("b", order{"h", 9}), orders.Tombstone("b"),
	} {
		tt.Send(m)
	}
	equal(t, "changes", history(tt, rows), []string{"g=b", "g=ab", "g=bd", "g=da", "h=b", "h"})
}

// rankedBy returns the places of some scores, as a stage ranks them from the lowest and from the highest.
func rankedBy[S cmp.Ordered](t *testing.T, scores ...S) (ranked [2]string) {
	app := flow.NewApp("app")
	events, score := flow.From(app, clicks), func(place string) S { return scores[place[0]-'0'] }
	then := flow.Lowest(func(place string) string { return place })
	tops := []*flow.Table[[]string]{
		flow.TopEvents("lowest", events, 10, flow.Lowest(score).Then(then)), flow.TopEvents("highest", events, 10, flow.Highest(score).Then(then)),
	}
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	for place := range slices.Backward(scores) {
		sendAt(tt, clicks, "k", fmt.Sprint(place), time.Duration(-place)*time.Second)
	}
	for i, top := range tops {
		ranked[i] = strings.Join(viewed(t, tt, top.Topic())["k"], "")
	}
	return ranked
}

func TestScoresOfEveryKindAreRanked(t *testing.T) {
	t.Parallel()
	inOrder := [2]string{"01234", "43210"}
	equal(t, "signed", rankedBy[time.Duration](t, math.MinInt64, -1, 0, 256, math.MaxInt64), inOrder)
	equal(t, "unsigned", rankedBy[uint64](t, 0, 1, 256, 1<<63, math.MaxUint64), inOrder)
	equal(t, "strings", rankedBy(t, "", "\x00", "a", "a\x00", "a\x00\x00"), inOrder)
	equal(t, "floats", rankedBy(t, math.NaN(), math.Inf(-1), -2, -0.5, 0, math.Copysign(0, -1), 1e-300, math.Inf(1)), [2]string{"12345670", "76453210"})
}

func TestTooManyTiesAreRefusedByName(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	gokatest.StartApp(tt, keysOfTop(1, dearest.WithTies()))
	messages := []goka.Message{orders.Message("leader", order{"g", 1})}
	for i := range 10_001 {
		messages = append(messages, orders.Message(fmt.Sprint(i), order{"g", 0}))
	}
	tt.Send(messages...)
	failsWith(t, tt.Try(orders.Tombstone("leader")), `key "g"`, "more than 10000 leaders", "Then")
}

func TestMistakesInATopAreNamed(t *testing.T) {
	t.Parallel()
	for want, app := range map[string]*flow.App{
		"the first 0 are asked for":     keysOfTop(0, dearest),
		"must be from 1 to 10000":       keysOfTop(10_001, dearest),
		"not made by Highest or Lowest": keysOfTop(1, flow.Ranking[order]{}),
		"was given nil":                 keysOfTop(1, dearest.Then(flow.Lowest[order, int](nil))),
	} {
		_, err := flow.NewProcessor([]string{"unused"}, app)
		failsWith(t, err, want)
	}
}

func TestAnAllowedChangeOfPlacesAppliesWhenAGroupNextChanges(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	gokatest.StartApp(tt, keysOfTop(2, dearest))
	for cents, key := range strings.Split("edcba", "") {
		tt.Send(orders.Message(key, order{"g", int64(cents)}))
	}
	for _, step := range []struct {
		places int
		want   string
	}{{4, "abcd"}, {1, "a"}} {
		tt.Stop("app")
		gokatest.StartApp(tt, keysOfTop(step.places, dearest).AllowChange("top"))
		tt.Send(orders.Message("e", order{"g", -int64(step.places)}))
		equal(t, "leaders", gokatest.Values(tt, rows)["g"], step.want)
	}
}

func TestTiesThatADeployAllowsJoinTheLeadersInOrder(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	gokatest.StartApp(tt, keysOfTop(1, dearest))
	tt.Send(orders.Message("a", order{"g", 1}), orders.Message("b", order{"g", 1}), orders.Message("d", order{"g", 1}), orders.Message("e", order{"g", 0}))
	tt.Stop("app")
	gokatest.StartApp(tt, keysOfTop(1, dearest.WithTies()).AllowChange("top"))
	tt.Send(orders.Message("c", order{"g", 1}))
	equal(t, "leaders", gokatest.Values(tt, rows)["g"], "abcd")
}

func TestADeployThatWouldMisreadRanksIDsOrPartnersIsRefused(t *testing.T) {
	t.Parallel()
	ofClicks := func(build func(*flow.Stream[string])) *flow.App {
		app := flow.NewApp("app")
		build(flow.From(app, clicks))
		return app
	}
	hours, cents := window.Tumbling(time.Hour), func(o order) int64 { return o.Cents }
	topWindows := func(n int) *flow.App {
		return ofClicks(func(s *flow.Stream[string]) { flow.TopWindows("top", s, hours, 0, n, lastFirst) })
	}
	counts := func(spec window.Aggregation[string, int64]) *flow.App {
		return ofClicks(func(s *flow.Stream[string]) { flow.AggregateWindows("counts", s, spec, codec.Int64()) })
	}
	leftJoin := func(retention time.Duration) *flow.App {
		return ofClicks(func(s *flow.Stream[string]) {
			flow.LeftJoinStreams("join", s, s, flow.Within{Retention: retention}, leftPair, codec.String())
		})
	}
	for want, versions := range map[string][2]*flow.App{
		"3 by highest int64":     {keysOfTop(2, dearest), keysOfTop(3, dearest)},
		"2 by lowest int64":      {keysOfTop(2, dearest), keysOfTop(2, flow.Lowest(cents))},
		"2 by highest float64":   {keysOfTop(2, dearest), keysOfTop(2, flow.Highest(func(o order) float64 { return float64(o.Cents) }))},
		"with ties":              {keysOfTop(2, dearest), keysOfTop(2, dearest.WithTies())},
		"2 by highest string":    {topWindows(1), topWindows(2)},
		"of distinct ids":        {counts(window.Count[string](hours, 0)), counts(window.CountDistinct(hours, 0, wholeValue))},
		"a retention of 1h0m0s":  {leftJoin(2 * time.Hour), leftJoin(time.Hour)},
		"JoinStreams(Tumbling(1": {joinWithin(flow.Within{Retention: time.Hour}), joinWithin(flow.Within{Windows: hours})},
	} {
		if refusal := deployAfter(t, versions[0], versions[1], true); !strings.Contains(refusal, want) {
			t.Errorf("got %q, want a refusal with %q", refusal, want)
		}
	}
}

func TestTheTopOfEventsEqualsABatch(t *testing.T) {
	const size = 4 * time.Hour
	forSeeds(t, 12, func(t *testing.T, r trial) {
		n, ties, events := 1+r.IntN(3), r.IntN(2) == 0, r.events(60, time.Hour)
		// An event has its value as its key, and ranks by the first digit of its former key.
		rankOf := func(text string) uint8 { return text[1] / 3 }
		app, by := flow.NewApp("app"), withTiesIf(ties, flow.Lowest(rankOf))
		texts := flow.Map(flow.From(app, clicks).Filter(notEnd), func(key, value string) string { return key + value }, codec.String()).
			KeyBy(func(_, text string) string { return text[len(text)-2:] })
		ever := flow.TopEvents("ever", texts, n, by)
		windows, spans := window.Hopping(size, size/2), fixed(size, size/2)
		if r.IntN(2) == 0 {
			windows, spans = window.Sliding(size), func(_ string, at time.Time) []window.Span {
				return []window.Span{{Start: at.Add(time.Millisecond - size), End: at.Add(time.Millisecond)}}
			}
		}
		showTop := func(s window.Span, texts []string) string { return fmt.Sprint(s.End.Sub(epoch), texts) }
		inWindows := flow.TopWindows("windows", texts, windows, 0, n, by)
		flow.Map(inWindows.Final, func(_ string, w window.Result[[]string]) string { return showTop(w.Span, w.Value) }, codec.String()).
			Merge(inWindows.Late).To(results)

		var messages []goka.Message
		for _, e := range events {
			messages = append(messages, e.message(clicks))
		}
		r.play(app, messages)
		r.closeAll()

		topIn := func(key string, s window.Span) (texts []string) {
			for _, e := range events {
				if e.value == key && !e.at.Before(s.Start) && e.at.Before(s.End) {
					texts = append(texts, e.key+e.value)
				}
			}
			slices.SortStableFunc(texts, func(a, b string) int { return cmp.Compare(rankOf(a), rankOf(b)) })
			return firstOf(texts, n, ties, func(a, b string) bool { return rankOf(a) == rankOf(b) })
		}
		wantEver, wantWindows := map[string][]string{}, map[string]bool{}
		for _, e := range events {
			wantEver[e.value] = topIn(e.value, window.Span{Start: epoch, End: epoch.AddDate(1, 0, 0)})
			for _, s := range spans(e.value, e.at) {
				wantWindows[e.value+"="+showTop(s, topIn(e.value, s))] = true
			}
		}
		equal(t, "ever", viewed(t, r.Tester, ever.Topic()), wantEver)
		equal(t, "in windows", sortedHistory(r, results), slices.Sorted(maps.Keys(wantWindows)))
	})
}

func TestTheLeadersOfWindowsAreReadWithoutAnEncoder(t *testing.T) {
	t.Parallel()
	app := flow.NewApp("app")
	top := flow.TopWindows("top", flow.From(app, goka.NewStream("clicks", codec.Codec[string](readOnly{codec.String()}))), window.Sessions(time.Minute), time.Hour, 2, lastFirst)
	latest := top.Updates.ToTable("latest")
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	sendAt(tt, clicks, "k", "b", 0)
	sendAt(tt, clicks, "k", "c", 90*time.Second)
	sendAt(tt, clicks, "k", "a", 45*time.Second)
	equal(t, "the open session", viewed(t, tt, top.Open)["k"].Open()[0].Value, []string{"c", "b"})
	update := viewed(t, tt, latest.Topic())["k"]
	equal(t, "its update", fmt.Sprint(update.Value, len(update.Replaces)), "[c b] 2")
}

func TestTheBusiestKeysOfEachWindowEqualABatch(t *testing.T) {
	const size, hop = 4 * time.Hour, time.Hour
	type busy struct {
		Key    string
		Window window.Result[int64]
	}
	forSeeds(t, 4, func(t *testing.T, r trial) {
		app := flow.NewApp("app")
		counts := flow.AggregateWindows("counts", flow.From(app, clicks).Filter(notEnd).KeyBy(byValue), window.Count[string](window.Hopping(size, hop), time.Minute), codec.Int64())
		all := flow.Map(counts.Final, func(key string, w window.Result[int64]) busy { return busy{key, w} }, codec.JSON[busy]()).KeyBy(func(string, busy) string { return "all" })
		busiest := flow.TopWindows("busiest", all, window.Tumbling(hop), 0, 1, flow.Highest(func(b busy) int64 { return b.Window.Value }).WithTies())
		each := flow.FlatMap(busiest.Final, func(_ string, w window.Result[[]busy]) []busy { return w.Value }, codec.JSON[busy]())
		flow.Map(each.KeyBy(func(_ string, b busy) string { return b.Key }), func(_ string, b busy) string { return show(b.Window) }, codec.String()).To(results)

		events := r.events(50, time.Hour)
		var messages []goka.Message
		for _, e := range events {
			messages = append(messages, e.message(clicks))
		}
		r.play(app, messages)
		r.closeAll()

		spanAndCount := func(result string) (span string, count int) {
			span, number, _ := strings.Cut(result[len("v0="):], ":")
			_, _ = fmt.Sscan(number, &count)
			return span, count
		}
		counted, most := countIn(events, fixed(size, hop)), map[string]int{}
		for _, result := range counted {
			span, count := spanAndCount(result)
			most[span] = max(most[span], count)
		}
		equal(t, "the busiest", sortedHistory(r, results), slices.DeleteFunc(counted, func(result string) bool {
			span, count := spanAndCount(result)
			return count < most[span]
		}))
	})
}

func TestRanksAndDistinctIDsAreStoredAsTheyAre(t *testing.T) {
	t.Parallel()
	app, hours := flow.NewApp("a"), window.Tumbling(time.Hour)
	events := flow.From(app, clicks)
	by := lastFirst.Then(flow.Lowest(func(string) int { return -2 })).Then(flow.Lowest(func(string) float64 { return 1 }))
	flow.Top("t", flow.FromTable(app, regions), byValue, 1, by)
	flow.TopEvents("e", events, 2, lastFirst.WithTies())
	flow.TopWindows("w", events, hours, 0, 1, lastFirst)
	flow.CountDistinct("d", events, wholeValue)
	flow.AggregateWindows("c", events, window.CountDistinct(hours, 0, wholeValue), codec.Int64())
	flow.JoinStreams("j", events, events, flow.Within{Windows: hours}, byValue, codec.String())
	flow.JoinStreams("r", events, events, flow.Within{Retention: time.Hour}, byValue, codec.String())
	isAsRecorded(t, app, "testdata/ranks.txt", regions.Message("k", "g"), regions.Message("l", "g"), clicks.Message("k", "v").WithTimestamp(epoch))
}

// A group's changes come from several partitions, so their event times go back and forth.
func TestATopFollowsCountsThatExpireAndLaterStagesFollowIt(t *testing.T) {
	const after = 5 * time.Hour
	forSeeds(t, 8, func(t *testing.T, r trial) {
		app := flow.NewApp("app")
		counts := flow.Count("counts", flow.From(app, clicks).Filter(notEnd), flow.Expire(after))
		top := flow.Top("top", counts, func(string, int64) string { return "all" }, 3, flow.Highest(func(n int64) int64 { return n }))
		calm, latest := top.Throttle("calm", time.Second), top.Updates().ToTable("latest")

		events := r.events(80, time.Hour/2)
		var messages []goka.Message
		count, lastAt := map[string]int64{}, map[string]time.Time{}
		for _, e := range events {
			if !e.at.Before(lastAt[e.key].Add(after)) {
				count[e.key] = 0
			}
			messages, lastAt[e.key] = append(messages, e.message(clicks)), e.at
			count[e.key]++
		}
		r.play(app, messages)
		r.Advance(2 * time.Minute)
		r.Advance(2 * time.Minute)

		var want []goka.Entry[int64]
		for _, key := range slices.Sorted(maps.Keys(count)) {
			if events[len(events)-1].at.Before(lastAt[key].Add(after)) {
				want = append(want, goka.Entry[int64]{Key: key, Value: count[key]})
			}
		}
		slices.SortStableFunc(want, func(a, b goka.Entry[int64]) int { return cmp.Compare(b.Value, a.Value) })
		for what, table := range map[string]*flow.Table[[]goka.Entry[int64]]{"the top": top, "throttled": calm, "its latest update": latest} {
			equal(t, what, viewed(t, r.Tester, table.Topic())["all"], want[:min(3, len(want))])
		}
		r.closeAll()
		equal(t, "throttled groups in the end", len(viewed(t, r.Tester, calm.Topic())), 0)
		equal(t, "what is stored", storedKeys(t, r.Tester, "top")+storedKeys(t, r.Tester, "top.rows"), 0)
	})
}
