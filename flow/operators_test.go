package flow_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/window"
)

// No window here has a grace, so each stage must say how long it holds its results back.
func TestOperatorsBehindEachOtherEqualABatch(t *testing.T) {
	const lasts, size = 40 * time.Second, 10 * time.Second
	forSeeds(t, 4, func(t *testing.T, r trial) {
		app, same := flow.NewApp("app"), func(user string) string { return user }
		isLate := func(key, _ string) bool { t.Errorf("an event of %s is late", key); return false }
		users := flow.Map(flow.From(app, clicks).Filter(notEnd), func(user, page string) string { return page + user }, codec.String())
		byPage := users.KeyBy(func(_, visit string) string { return visit[:2] })
		sorted, late := byPage.Ordered("sorted", size)
		late.Filter(isLate)
		visits := sorted.DedupBy("fresh", size, same)

		counts := flow.CountDistinct("users", visits, same, flow.Expire(lasts))
		asText(counts).To(rows)
		firsts := flow.TopEvents("first", visits, 2, flow.Lowest(same))
		best := flow.Top("best", firsts.Throttle("calm", time.Second), func(string, []string) string { return "all" }, 2,
			flow.Highest(func(first []string) string { return first[1%len(first)][2:] })).Throttle("calmer", time.Second)
		gone := flow.Top("gone", counts, func(string, int64) string { return "all" }, 2, flow.Highest(func(n int64) int64 { return n }))

		pairs := flow.LeftJoinStreams("pairs", visits, visits.Filter(func(_, visit string) bool { return visit[2:] == "k1" }),
			flow.Within{Windows: window.Tumbling(size)}, leftPair, codec.String())
		again, late := flow.LeftJoinStreams("near", pairs, visits.Filter(func(string, string) bool { return false }),
			flow.Within{Retention: size}, func(pair string, _ *string) string { return pair }, codec.String()).Ordered("again", 0)
		late.Filter(isLate)
		distinct := flow.AggregateWindows("distinct", again, window.CountDistinct(window.Tumbling(size), 0, same), codec.Int64())
		distinct.Late.Filter(isLate)
		shown(distinct.Final).To(results)
		leaders := flow.TopWindows("leaders", again, window.Tumbling(size), 0, 1, flow.Highest(same))
		flow.Map(leaders.Final, func(_ string, w window.Result[[]string]) string { return w.Value[0] }, codec.String()).To(views)

		all := r.events(200, 6*time.Second/time.Duration(1+r.IntN(6)))
		var messages []goka.Message
		for i := range all {
			if r.IntN(30) == 0 {
				for j := i; j < len(all); j++ {
					all[j].at = all[j].at.Add(lasts)
				}
			}
			all[i].at = all[i].at.Add(-time.Duration(r.IntN(10)) * time.Second).Truncate(time.Second).Add(time.Duration(i) * time.Millisecond) // no ties
			messages = append(messages, all[i].message(clicks))
		}
		r.play(app, messages)
		r.closeAll()

		type slot struct {
			page  string
			start time.Time
		}
		var fresh []event
		passed, ofPage, inSlot := map[string]time.Time{}, map[string][]string{}, map[slot][]string{}
		for _, e := range slices.SortedFunc(slices.Values(all), func(a, b event) int { return a.at.Compare(b.at) }) {
			if visit, s := e.value+e.key, (slot{e.value, e.at.Truncate(size)}); e.at.Sub(passed[visit]) >= size {
				fresh, passed[visit] = append(fresh, event{e.value, visit, e.at}), e.at
				ofPage[e.value], inSlot[s] = append(ofPage[e.value], visit), append(inSlot[s], visit)
			}
		}
		var wantCounts []string
		addID := func(ids, id string) string {
			if strings.Contains(ids, id+",") {
				return ids
			}
			return ids + id + ","
		}
		for _, change := range slices.Compact(expiringChanges(fresh, lasts, epoch.AddDate(1, 0, 0), addID)) {
			if page, ids, isRow := strings.Cut(change, "="); isRow {
				change = fmt.Sprint(page, "=", strings.Count(ids, ","))
			}
			wantCounts = append(wantCounts, change)
		}
		equal(t, "the counts", byKey(history(r.Tester, rows)), wantCounts)
		equal(t, "the top of counts that have expired", len(viewed(t, r.Tester, gone.Topic())), 0)

		var wantBest []goka.Entry[[]string]
		for _, page := range slices.Sorted(maps.Keys(ofPage)) {
			wantBest = append(wantBest, goka.Entry[[]string]{Key: page, Value: slices.Sorted(slices.Values(ofPage[page]))[:2]})
		}
		slices.SortStableFunc(wantBest, func(a, b goka.Entry[[]string]) int { return cmp.Compare(b.Value[1][2:], a.Value[1][2:]) })
		equal(t, "the best", viewed(t, r.Tester, best.Topic())["all"], wantBest[:2])

		var wantDistinct, wantLeaders []string
		for s, visits := range inSlot {
			partner := "-"
			if slices.Contains(visits, s.page+"k1") {
				partner = s.page + "k1"
			}
			var pairs []string
			for _, visit := range visits {
				pairs = append(pairs, visit+"+"+partner)
			}
			count := window.Result[int64]{Span: window.Span{Start: s.start, End: s.start.Add(size)}, Value: int64(len(pairs))}
			wantDistinct, wantLeaders = append(wantDistinct, s.page+"="+show(count)), append(wantLeaders, s.page+"="+slices.Max(pairs))
		}
		equal(t, "the distinct pairs", sortedHistory(r, results), slices.Sorted(slices.Values(wantDistinct)))
		equal(t, "the leaders", sortedHistory(r, views), slices.Sorted(slices.Values(wantLeaders)))
		for _, stage := range []string{"sorted", "fresh", "users", "gone", "gone.rows", "pairs", "near", "again", "distinct", "leaders"} {
			equal(t, "what is left in "+stage, storedKeys(t, r.Tester, stage), 0)
		}
	})
}
