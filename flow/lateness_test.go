package flow_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/window"
)

func sendAt(tt *gokatest.Tester, topic goka.Stream[string], key, value string, after time.Duration) {
	tt.Send(topic.Message(key, value).WithTimestamp(epoch.Add(after)))
}

func TestALateEventMeetsItsStoredPartner(t *testing.T) {
	t.Parallel()
	for name, grace := range map[string]time.Duration{"a millisecond behind": 0, "behind an idle source": time.Minute} {
		t.Run(name, func(t *testing.T) {
			app := flow.NewApp("app")
			flow.LeftJoinStreams("paid", flow.From(app, clicks), flow.From(app, views), flow.Within{After: time.Hour, Grace: grace}, leftPair, codec.String()).To(results)
			tt := gokatest.New(t)
			gokatest.StartApp(tt, app)
			sendAt(tt, clicks, "k", "order", 0)
			if grace == 0 {
				sendAt(tt, views, "other", "payment", time.Second+time.Millisecond)
			}
			sendAt(tt, clicks, "end", "end", 3*grace+time.Second+time.Millisecond)
			tt.Advance(3 * grace)
			tt.Advance(3 * grace)
			sendAt(tt, views, "k", "payment", time.Second)
			equal(t, "pairs", history(tt, results), []string{"k=order+payment"})
		})
	}
}

// An outer join passes each event on, in pairs or else once alone. Two events meet if the first is still stored.
func TestAJoinOfEventsOutOfOrderEqualsABatch(t *testing.T) {
	forSeeds(t, 6, func(t *testing.T, r trial) {
		within := flow.Within{Before: 10 * time.Second, After: 20 * time.Second}
		app := flow.NewApp("app")
		lefts, rights := flow.From(app, clicks).Filter(notEnd).Split(func(_, value string) bool { return value[0] == 'l' })
		flow.OuterJoinStreams("join", lefts, rights, within, pair, codec.String()).To(results)
		r.Tester = gokatest.New(t)
		gokatest.StartApp(r.Tester, app)

		var want []string
		var sent []event
		matched, watermark := map[event]bool{}, time.Time{}
		for i := range 60 {
			e := event{r.pick("k", 2), fmt.Sprint("lr"[i%2:][:1], i), epoch.Add(time.Duration(3*i-r.IntN(3)*r.IntN(20)) * time.Second)}
			for _, stored := range sent {
				left, right, reach := stored, e, within.After
				if stored.value[0] == 'r' {
					left, right, reach = e, stored, within.Before
				}
				gap := right.at.Sub(left.at)
				if stored.key == e.key && stored.value[0] != e.value[0] && gap >= -within.Before && gap <= within.After && !stored.at.Add(reach).Before(watermark) {
					want, matched[left], matched[right] = append(want, e.key+"="+left.value+"+"+right.value), true, true
				}
			}
			if sent = append(sent, e); e.at.After(watermark) {
				watermark = e.at
			}
			[]func(...goka.Message){r.Send, r.SendAndCrash}[r.IntN(2)](e.message(clicks))
		}
		r.closeAll()
		for _, e := range sent {
			if !matched[e] {
				want = append(want, e.key+"="+map[byte]string{'l': e.value + "+-", 'r': "-+" + e.value}[e.value[0]])
			}
		}
		equal(t, "results", sortedHistory(r, results), slices.Sorted(slices.Values(want)))
	})
}

func counting(windows window.Windows, grace time.Duration) *flow.App {
	app := flow.NewApp("app")
	counts := flow.AggregateWindows("counts", flow.From(app, clicks), window.Count[string](windows, grace), codec.Int64())
	shown(counts.Final).Merge(counts.Late).Filter(func(key, _ string) bool { return key == "k" }).To(results)
	return app
}

func TestALateEventCountsInTheWindowsThatAreOpen(t *testing.T) {
	t.Parallel()
	for windows, want := range map[window.Windows][]string{
		window.Sliding(time.Hour):  {"k=first", "k=-59m54.999s-5.001s:2"},
		window.Sessions(time.Hour): {"k=1s-1h0m5s:2"},
	} {
		tt := gokatest.New(t)
		gokatest.StartApp(tt, counting(windows, 0))
		sendAt(tt, clicks, "other", "", 1001*time.Millisecond)
		sendAt(tt, clicks, "k", "first", time.Second)
		sendAt(tt, clicks, "k", "second", 5*time.Second)
		sendAt(tt, clicks, "other", "", 2*time.Hour)
		equal(t, windows.String(), history(tt, results), want)
	}
}

func TestAWindowHasOneFinalResultThoughADeployRaisesItsGrace(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	gokatest.StartApp(tt, counting(window.Tumbling(time.Minute), 0))
	for range 3 {
		sendAt(tt, clicks, "k", "", time.Second)
	}
	sendAt(tt, clicks, "other", "", 70*time.Second)
	tt.Stop("app")
	gokatest.StartApp(tt, counting(window.Tumbling(time.Minute), time.Minute))
	sendAt(tt, clicks, "k", "straggler", 2*time.Second)
	sendAt(tt, clicks, "other", "", time.Hour)
	equal(t, "results", history(tt, results), []string{"k=0s-1m0s:3", "k=straggler"})
}

func TestADeployThatLowersAGraceBeforeAStageThatWaitsForItIsRefused(t *testing.T) {
	t.Parallel()
	type events = *flow.Stream[string]
	minutes := func(name string, s events, grace time.Duration) events {
		final := flow.AggregateWindows(name, s, window.Count[string](window.Tumbling(time.Minute), grace), codec.Int64()).Final
		return flow.Map(final, func(key string, _ window.Result[int64]) string { return key }, codec.String())
	}
	holders := map[string]func(events, time.Duration) events{
		"windows": func(s events, grace time.Duration) events { return minutes("first", s, grace) },
		"Ordered": func(s events, grace time.Duration) events {
			sorted, _ := s.Ordered("first", grace)
			return sorted
		},
	}
	for first, hold := range holders {
		for second, next := range map[string]struct {
			add     func(events)
			refused bool
		}{
			"windows":  {func(s events) { minutes("second", s.KeyBy(byValue), 0) }, true},
			"Expire":   {func(s events) { flow.Count("second", s.ToTable("between").Updates(), flow.Expire(time.Hour)) }, true},
			"DedupBy":  {func(s events) { s.DedupBy("second", time.Hour, strings.ToLower) }, true},
			"Ordered":  {func(s events) { s.Ordered("second", 0) }, true},
			"streams":  {func(s events) { flow.JoinStreams("second", s, s, flow.Within{}, innerPair, codec.String()) }, true},
			"a table":  {func(s events) { flow.JoinStreamTable("second", s, s.ToTable("rows"), innerPair, codec.String()) }, true},
			"Count":    {func(s events) { flow.Count("second", s) }, false},
			"Throttle": {func(s events) { s.ToTable("rows").Throttle("second", time.Second) }, false},
		} {
			version := func(grace time.Duration) *flow.App {
				app := flow.NewApp("app")
				next.add(hold(flow.From(app, clicks), grace))
				return app
			}
			what, earlier := first+" before "+second, version(time.Minute)
			refusal := deployAfter(t, earlier, version(time.Second), true)
			equal(t, what+", lowered", strings.Contains(refusal, "stage second, which has waited 1m0s for what earlier stages hold back, and would wait only 1s"), next.refused)
			equal(t, what+", allowed", deployAfter(t, earlier, version(time.Second).AllowChange("second"), true), "")
			equal(t, what+", the same", deployAfter(t, earlier, version(time.Minute), true), "")
			equal(t, what+", raised", deployAfter(t, earlier, version(time.Hour), true), "")
		}
	}
}

func TestAnEventWithoutATimeFailsAtAWindowAsInAGraph(t *testing.T) {
	t.Parallel()
	for _, timestamp := range []int64{0, -1} {
		for name, behind := range map[string]func(*flow.Stream[string]){
			"a window": func(s *flow.Stream[string]) {
				flow.AggregateWindows("counts", s, window.Count[string](window.Tumbling(time.Hour), 0), codec.Int64())
			},
			"a stage and a join": func(s *flow.Stream[string]) {
				updates := s.ToTable("latest").Updates()
				flow.JoinStreams("join", updates, updates, flow.Within{}, byValue, codec.String())
			},
		} {
			t.Run(fmt.Sprint(name, " at ", timestamp), func(t *testing.T) {
				app := flow.NewApp("app")
				behind(flow.From(app, clicks))
				tt := gokatest.New(t)
				gokatest.StartApp(tt, app)
				draft := record.Message(clicks.Message("k", "v")).Draft()
				draft.Timestamp = time.UnixMilli(timestamp) // as only another client writes it
				failsWith(t, tt.Try(goka.Message(draft.Message())), "the message has no event time")
			})
		}
	}
}
