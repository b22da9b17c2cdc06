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

// The window behind the join has no grace, so a result that came late would be missing there.
func TestJoinsByWindowAndByRetentionEqualABatch(t *testing.T) {
	const size = 6 * time.Hour
	forSeeds(t, 12, func(t *testing.T, r trial) {
		kinds := []struct {
			within flow.Within
			size   time.Duration // of a window
		}{{flow.Within{Windows: window.Tumbling(size)}, size}, {flow.Within{Windows: window.Days(time.UTC)}, 24 * time.Hour}, {within: flow.Within{Retention: size}}}
		kind := kinds[r.IntN(len(kinds))]
		app, perHour := flow.NewApp("app"), goka.NewStream("per-hour", codec.String())
		keyed := func(s *flow.Stream[string]) *flow.Stream[string] {
			return flow.Map(s, func(key, value string) string { return value + key }, codec.String()).KeyBy(func(_, both string) string { return both[:2] })
		}
		joined := flow.OuterJoinStreams("join", keyed(flow.From(app, clicks).Filter(notEnd)), keyed(flow.From(app, views)), kind.within, pair, codec.String())
		joined.To(results)
		shown(flow.AggregateWindows("hourly", joined, window.Count[string](window.Tumbling(time.Hour), 0), codec.Int64()).Final).To(perHour)

		var messages []goka.Message
		var sides [2][]event
		for i, e := range r.events(80, time.Hour) {
			side := i / 20 % 2 // so that many have no partner
			if r.IntN(8) == 0 {
				side = 1 - side
			}
			sides[side], messages = append(sides[side], e), append(messages, e.message([]goka.Stream[string]{clicks, views}[side]))
		}
		r.play(app, messages)
		r.closeAll()

		var want []string
		var wantEvents []event
		expect := func(key string, at time.Time, text string) {
			want, wantEvents = append(want, key+"="+text), append(wantEvents, event{value: key, at: at})
		}
		matched := map[event]bool{}
		for _, a := range sides[0] {
			for _, b := range sides[1] {
				if a.value == b.value && (kind.size > 0 && a.at.Truncate(kind.size).Equal(b.at.Truncate(kind.size)) || kind.size == 0 && a.at.Sub(b.at).Abs() <= size) {
					matched[a], matched[b] = true, true
					expect(a.value, slices.MaxFunc([]time.Time{a.at, b.at}, time.Time.Compare), a.value+a.key+"+"+b.value+b.key)
				}
			}
		}
		for side, events := range sides {
			for _, e := range events {
				at := e.at
				if kind.size > 0 {
					at = at.Truncate(kind.size).Add(kind.size - time.Millisecond)
				}
				if !matched[e] {
					expect(e.value, at, fmt.Sprintf([]string{"%s+-", "-+%s"}[side], e.value+e.key))
				}
			}
		}
		equal(t, "results", sortedHistory(r, results), slices.Sorted(slices.Values(want)))
		equal(t, "results per hour", sortedHistory(r, perHour), countIn(wantEvents, fixed(time.Hour, time.Hour)))
	})
}

func TestAWindowsFinalResultMeetsTheEventsOfThatWindow(t *testing.T) {
	t.Parallel()
	app, hours := flow.NewApp("app"), window.Tumbling(time.Hour)
	counts := flow.AggregateWindows("counts", flow.From(app, clicks).KeyBy(byValue), window.Count[string](hours, time.Minute), codec.Int64())
	flow.JoinStreams("join", flow.From(app, views), shown(counts.Final), flow.Within{Windows: hours}, innerPair, codec.String()).To(results)
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	sendAt(tt, clicks, "a", "ann", time.Minute)
	sendAt(tt, views, "ann", "joins", 2*time.Minute)
	sendAt(tt, views, "bob", "joins", 59*time.Minute)
	sendAt(tt, clicks, "b", "ann", 3*time.Minute)
	sendAt(tt, clicks, "c", "bob", time.Hour)
	sendAt(tt, views, "end", "end", 9*time.Hour)
	sendAt(tt, clicks, "end", "end", 9*time.Hour)
	equal(t, "pairs", history(tt, results), []string{"ann=joins+0s-1h0m0s:2"})
}

func joinWithin(within flow.Within) *flow.App {
	app := flow.NewApp("app")
	lefts, rights := flow.From(app, clicks).Split(func(_, value string) bool { return value[0] == 'l' })
	flow.JoinStreams("join", lefts, rights, within, innerPair, codec.String()).To(results)
	return app
}

func TestADeployMayChangeARetention(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	gokatest.StartApp(tt, joinWithin(flow.Within{Retention: time.Hour}))
	sendAt(tt, clicks, "gone", "l1", 0)
	sendAt(tt, clicks, "kept", "l2", 90*time.Minute)
	tt.Stop("app")
	gokatest.StartApp(tt, joinWithin(flow.Within{Retention: 24 * time.Hour}))
	sendAt(tt, clicks, "gone", "r1", 5*time.Hour)
	sendAt(tt, clicks, "kept", "r2", 6*time.Hour)
	equal(t, "pairs", history(tt, results), []string{"kept=l2+r2"})
}

func TestABadWithinIsNamed(t *testing.T) {
	t.Parallel()
	for want, within := range map[string]flow.Within{
		"these are Hopping(1h0m0s, 1m0s)":   {Windows: window.Hopping(time.Hour, time.Minute)},
		"these are Sessions(1h0m0s)":        {Windows: window.Sessions(time.Hour)},
		"the size is 0s":                    {Windows: window.Tumbling(0)},
		"not by both":                       {Windows: window.Tumbling(time.Hour), After: time.Hour},
		"takes no Before, After or Windows": {Retention: time.Hour, After: time.Hour},
		"Retention is -1h0m0s":              {Retention: -time.Hour},
	} {
		_, err := flow.NewProcessor([]string{"unused"}, joinWithin(within))
		failsWith(t, err, "stage join", want)
	}
}
