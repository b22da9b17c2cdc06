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

type event struct {
	key, value string
	at         time.Time
}

// events are in the order of their times, up to about step apart.
func (r trial) events(count int, step time.Duration) (all []event) {
	at := epoch
	for range count {
		at = at.Add(time.Duration(1+r.Int64N(step.Milliseconds())) * time.Millisecond)
		all = append(all, event{r.pick("k", 12), r.pick("v", 3), at})
	}
	return all
}

func (e event) message(topic goka.Stream[string]) goka.Message {
	return topic.Message(e.key, e.value).WithTimestamp(e.at)
}

// closeAll moves event time far on, by an event that the apps filter out, and lets the other partitions become idle.
func (r trial) closeAll() {
	r.Send(event{"end", "end", epoch.AddDate(1, 0, 0)}.message(clicks))
	r.Advance(2 * time.Minute)
	r.Advance(2 * time.Minute)
}

func notEnd(key, _ string) bool { return key != "end" }

func show(r window.Result[int64]) string {
	return fmt.Sprint(r.Start.Sub(epoch), "-", r.End.Sub(epoch), ":", r.Value)
}

func shown(s *flow.Stream[window.Result[int64]]) *flow.Stream[string] {
	return flow.Map(s, func(_ string, r window.Result[int64]) string { return show(r) }, codec.String())
}

func sortedHistory(r trial, topic goka.Stream[string]) []string {
	return slices.Sorted(slices.Values(history(r.Tester, topic)))
}

// countIn is the batch computation for windows that follow from an event's time.
func countIn(events []event, spans func(key string, at time.Time) []window.Span) (all []string) {
	type keyed struct {
		key string
		window.Span
	}
	counts := map[keyed]int64{}
	for _, e := range events {
		for _, span := range spans(e.value, e.at) {
			counts[keyed{e.value, span}]++
		}
	}
	for w, count := range counts {
		all = append(all, w.key+"="+show(window.Result[int64]{Span: w.Span, Value: count}))
	}
	return slices.Sorted(slices.Values(all))
}

func fixed(size, hop time.Duration) func(string, time.Time) []window.Span {
	return func(_ string, at time.Time) (spans []window.Span) {
		for start := at.Truncate(hop); start.Add(size).After(at); start = start.Add(-hop) {
			spans = append(spans, window.Span{Start: start, End: start.Add(size)})
		}
		return spans
	}
}

// There is no grace, so any lack of alignment behind the change of key would make events late.
func TestWindowsBehindAChangeOfKeyEqualABatch(t *testing.T) {
	const size = 4 * time.Hour
	forSeeds(t, 30, func(t *testing.T, r trial) {
		events := r.events(70, 2*time.Hour)
		sessionOf := func(key string, at time.Time) []window.Span {
			var s window.Span
			for _, e := range events {
				switch {
				case e.value != key:
				case e.at.Before(s.End):
					s.End = e.at.Add(size)
				case !e.at.After(at):
					s = window.Span{Start: e.at, End: e.at.Add(size)}
				}
			}
			return []window.Span{s}
		}
		slidingOver := func(key string, at time.Time) (spans []window.Span) {
			for _, e := range events {
				if end := e.at.Add(time.Millisecond); e.value == key && !e.at.Before(at) && e.at.Sub(at) < size {
					spans = append(spans, window.Span{Start: end.Add(-size), End: end})
				}
			}
			return spans
		}
		kinds := []struct {
			windows window.Windows
			spans   func(string, time.Time) []window.Span
		}{
			{window.Tumbling(size), fixed(size, size)}, {window.Hopping(size, time.Hour), fixed(size, time.Hour)},
			{window.Days(time.UTC), fixed(24*time.Hour, 24*time.Hour)}, {window.Sessions(size), sessionOf}, {window.Sliding(size), slidingOver},
		}
		kind := kinds[r.IntN(len(kinds))]
		t.Log(kind.windows)

		app := flow.NewApp("app")
		counts := flow.AggregateWindows("counts", flow.From(app, clicks).Filter(notEnd).KeyBy(byValue), window.Count[string](kind.windows, 0), codec.Int64())
		shown(counts.Final).Merge(counts.Late).To(results)
		var messages []goka.Message
		for _, e := range events {
			messages = append(messages, e.message(clicks))
		}
		r.play(app, messages)
		r.closeAll()
		equal(t, "windows", sortedHistory(r, results), countIn(events, kind.spans))
	})
}

// Each stage holds results back by its grace, and the next has none of its own.
func TestEventTimeStaysAlignedThroughFiveStages(t *testing.T) {
	forSeeds(t, 20, func(t *testing.T, r trial) {
		app := flow.NewApp("app")
		asRows := flow.From(app, clicks).Filter(notEnd).KeyBy(byValue)
		hourly := flow.AggregateWindows("hourly", asRows, window.Count[string](window.Tumbling(time.Hour), 3*time.Hour), codec.Int64())
		// Each window is a row of its own, so the join passes each on once.
		windows := hourly.Final.KeyBy(func(key string, w window.Result[int64]) string { return key + show(w) }).ToTable("windows")
		joined := flow.LeftJoinForeign("joined", windows, flow.FromTable(app, regions), func(key string, _ window.Result[int64]) string { return key[:2] },
			func(w window.Result[int64], _ *string) int64 { return w.Value }, codec.Int64())
		daily := flow.AggregateWindows("daily", joined.Updates().KeyBy(func(key string, _ int64) string { return key[:2] }),
			window.Aggregation[int64, int64]{Windows: window.Days(time.UTC), Add: func(sum, n int64) int64 { return sum + n }}, codec.Int64())
		shown(daily.Final).To(results)

		events := r.events(60, 3*time.Hour)
		var messages []goka.Message
		for _, e := range events {
			messages = append(messages, e.message(clicks))
		}
		gokatest.StartApp(r.Tester, app)
		for run := range slices.Chunk(messages, 15) {
			r.SendAndCrash(run...)
			r.Advance(time.Duration(r.IntN(3)) * time.Minute)
		}
		r.closeAll()
		equal(t, "days", sortedHistory(r, results), countIn(events, fixed(24*time.Hour, 24*time.Hour)))
	})
}

func TestStreamJoinsEqualABatch(t *testing.T) {
	forSeeds(t, 25, func(t *testing.T, r trial) {
		within, kind := flow.Within{Before: 20 * time.Minute, After: 40 * time.Minute}, r.IntN(3)
		app := flow.NewApp("app")
		left, right := flow.From(app, clicks).Filter(notEnd), flow.From(app, views)
		keyed := func(s *flow.Stream[string]) *flow.Stream[string] {
			return flow.Map(s, func(key, value string) string { return value + key }, codec.String()).KeyBy(func(_, both string) string { return both[:2] })
		}
		var joined *flow.Stream[string]
		switch kind {
		case 0:
			joined = flow.JoinStreams("join", keyed(left), keyed(right), within, innerPair, codec.String())
		case 1:
			joined = flow.LeftJoinStreams("join", keyed(left), keyed(right), within, leftPair, codec.String())
		default:
			joined = flow.OuterJoinStreams("join", keyed(left), keyed(right), within, pair, codec.String())
		}
		joined.To(results)
		perHour := goka.NewStream("per-hour", codec.String())
		shown(flow.AggregateWindows("hourly", joined, window.Count[string](window.Tumbling(time.Hour), 0), codec.Int64()).Final).To(perHour)

		var messages []goka.Message
		var lefts, rights, wantEvents []event
		for _, e := range r.events(70, 30*time.Minute) {
			if r.IntN(2) == 0 {
				lefts, messages = append(lefts, e), append(messages, e.message(clicks))
			} else {
				rights, messages = append(rights, e), append(messages, e.message(views))
			}
		}
		r.play(app, messages)
		r.closeAll()

		var want []string
		expect := func(e event, text string) {
			want, wantEvents = append(want, e.value+"="+text), append(wantEvents, e)
		}
		matched := map[event]bool{}
		for _, l := range lefts {
			for _, r := range rights {
				if gap := r.at.Sub(l.at); l.value == r.value && gap >= -within.Before && gap <= within.After {
					matched[l], matched[r] = true, true
					expect(slices.MaxFunc([]event{l, r}, func(a, b event) int { return a.at.Compare(b.at) }), l.value+l.key+"+"+r.value+r.key)
				}
			}
			if !matched[l] && kind > 0 {
				expect(l, l.value+l.key+"+-")
			}
		}
		for _, r := range rights {
			if !matched[r] && kind > 1 {
				expect(r, "-+"+r.value+r.key)
			}
		}
		equal(t, "pairs", sortedHistory(r, results), slices.Sorted(slices.Values(want)))
		equal(t, "pairs per hour", sortedHistory(r, perHour), countIn(wantEvents, fixed(time.Hour, time.Hour)))
	})
}

func TestCountWindowsFollowAStageWithAGrace(t *testing.T) {
	forSeeds(t, 5, func(t *testing.T, r trial) {
		app := flow.NewApp("app")
		updates := flow.AggregateWindows("hourly", flow.From(app, clicks).KeyBy(byValue), window.Count[string](window.Tumbling(time.Hour), time.Hour), codec.Int64()).Updates
		every := flow.AggregateWindows("every", updates, window.Count[window.Result[int64]](window.EveryN(3), 0), codec.Int64())
		last := flow.AggregateWindows("last", updates, window.Count[window.Result[int64]](window.LastN(3), 0), codec.Int64())
		sum := func(sum int64, w window.Result[int64]) int64 { return sum + w.Value }
		inEvery, inLast := flow.Aggregate("in-every", every.Final, sum, codec.Int64()), flow.Aggregate("in-last", last.Final, sum, codec.Int64())
		var messages []goka.Message
		counts, wantEvery, wantLast := map[string]int64{}, map[string]int64{}, map[string]int64{}
		for _, e := range r.events(60, time.Hour) {
			messages = append(messages, e.message(clicks))
			counts[e.value]++
			wantEvery[e.value] = counts[e.value] / 3 * 3
			wantLast[e.value] += min(counts[e.value], 3)
		}
		r.play(app, messages)
		equal(t, "in windows of three", viewed(t, r.Tester, inEvery.Topic()), wantEvery)
		equal(t, "in the last three", viewed(t, r.Tester, inLast.Topic()), wantLast)
	})
}

func TestLateEventsAreNotLostAndIdleSourcesCanAdvance(t *testing.T) {
	app := flow.NewApp("app").AdvanceWhenIdle().IdleTimeout(time.Second)
	timed := flow.FromTimed(app, clicks, func(value string) time.Time {
		after, _ := time.ParseDuration(value)
		return epoch.Add(after)
	})
	counts := flow.AggregateWindows("counts", timed, window.Count[string](window.Tumbling(time.Minute), 0), codec.Int64())
	shown(counts.Final).Merge(counts.Late).To(results)
	joined := goka.NewStream("joined", codec.String())
	flow.LeftJoinStreams("join", timed, timed.Filter(func(string, string) bool { return false }), flow.Within{}, leftPair, codec.String()).To(joined)
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	tt.Send(clicks.Message("k", "10s"), clicks.Message("k", "70s"), clicks.Message("k", "20s"))
	equal(t, "at first", history(tt, results), []string{"k=0s-1m0s:1", "k=20s"})
	equal(t, "open windows", len(viewed(t, tt, counts.Open)["k"].Open()), 1)
	tt.Advance(time.Minute)
	tt.Advance(time.Minute)
	equal(t, "once idle", history(tt, results)[2:], []string{"k=1m0s-2m0s:1"})
	equal(t, "joined", history(tt, joined), []string{"k=10s+-", "k=20s+-", "k=70s+-"})
}
