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
	"github.com/goka/goka/window"
)

func wholeValue(value string) string { return value }

// The ids are long, so that they leave their key's own record.
func TestDistinctCountsEqualABatch(t *testing.T) {
	const size = 6 * time.Hour
	forSeeds(t, 12, func(t *testing.T, r trial) {
		kinds := []struct {
			windows   window.Windows
			size, hop time.Duration
		}{{window.Tumbling(size), size, size}, {window.Hopping(size, size/3), size, size / 3}, {window.Days(time.UTC), 24 * time.Hour, 24 * time.Hour}}
		kind := kinds[r.IntN(len(kinds))]

		app := flow.NewApp("app")
		visits := flow.Map(flow.From(app, clicks).Filter(notEnd), func(key, value string) string { return value + key }, codec.String()).
			KeyBy(func(_, visit string) string { return visit[:2] })
		idOf := func(visit string) string { return strings.Repeat(visit[2:], 60) }
		ever := flow.CountDistinct("ever", visits, idOf)
		inWindows := flow.AggregateWindows("windows", visits, window.CountDistinct(kind.windows, 0, idOf), codec.Int64())
		shown(inWindows.Final).Merge(inWindows.Late).To(results)

		events := r.events(90, time.Hour)
		var messages []goka.Message
		for _, e := range events {
			messages = append(messages, e.message(clicks))
		}
		r.play(app, messages)
		r.closeAll()

		seen, wantEver, next := map[string]bool{}, map[string]int64{}, 0
		isNew := func(id ...any) bool {
			known := seen[fmt.Sprint(id...)]
			seen[fmt.Sprint(id...)] = true
			return !known
		}
		wantWindows := countIn(events, func(key string, at time.Time) (spans []window.Span) {
			id := events[next].key
			if next++; isNew(key, id) {
				wantEver[key]++
			}
			for _, s := range fixed(kind.size, kind.hop)(key, at) {
				if isNew(key, id, s) {
					spans = append(spans, s)
				}
			}
			return spans
		})
		equal(t, "ever", viewed(t, r.Tester, ever.Topic()), wantEver)
		equal(t, "in windows", sortedHistory(r, results), wantWindows)
	})
}

func TestOnlyANewIDChangesADistinctCount(t *testing.T) {
	t.Parallel()
	app, counts := flow.NewApp("app"), goka.NewTable("counts", codec.Int64())
	flow.CountDistinct("ids", flow.From(app, clicks), wholeValue).To(counts)
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	tt.Send(clicks.Message("k", "a"), clicks.Message("k", ""), clicks.Message("k", "a"), clicks.Message("k", ""), clicks.Message("l", "a"))
	equal(t, "changes", history(tt, counts), []string{"k=1", "k=2", "l=1"})
}

// A backlog is read out of order across partitions, so some events wait to learn whether their row has expired.
func TestDistinctCountsAndTopsThatExpireEqualABatch(t *testing.T) {
	const after = 5 * time.Hour
	forSeeds(t, 8, func(t *testing.T, r trial) {
		app, counts, tops := flow.NewApp("app"), goka.NewTable("counts", codec.Int64()), goka.NewTable("tops", codec.JSON[[]string]())
		visits := flow.Map(flow.From(app, clicks).Filter(notEnd), func(key, value string) string { return value + key }, codec.String()).
			KeyBy(func(_, visit string) string { return visit[:2] })
		flow.CountDistinct("ids", visits, func(visit string) string { return strings.Repeat(visit, 60) }, flow.Expire(after)).To(counts)
		flow.TopEvents("top", visits, 2, lastFirst, flow.Expire(after)).To(tops)

		events := r.events(90, time.Hour)
		var messages []goka.Message
		for _, e := range events {
			messages = append(messages, e.message(clicks))
		}
		r.play(app, messages)
		r.closeAll()

		lives, latest := map[string][][]string{}, map[string]time.Time{}
		for _, e := range events {
			if !e.at.Before(latest[e.value].Add(after)) {
				lives[e.value] = append(lives[e.value], nil)
			}
			life := &lives[e.value][len(lives[e.value])-1]
			*life, latest[e.value] = append(*life, e.value+e.key), e.at
		}
		wantCounts, wantTops := map[string][]int64{}, map[string][][]string{}
		for key, all := range lives {
			for _, life := range all {
				slices.Sort(life)
				slices.Reverse(life)
				wantTops[key] = append(wantTops[key], slices.Clone(life[:min(2, len(life))]))
				wantCounts[key] = append(wantCounts[key], int64(len(slices.Compact(life))))
			}
		}
		equal(t, "the counts", rowsAsDeleted(r.Tester, counts), wantCounts)
		equal(t, "the tops", rowsAsDeleted(r.Tester, tops), wantTops)
		equal(t, "what is stored", storedKeys(t, r.Tester, "ids")+storedKeys(t, r.Tester, "top"), 0)
	})
}

// rowsAsDeleted returns the row that each key had before each of its deletions.
func rowsAsDeleted[T any](tt *gokatest.Tester, table goka.Table[T]) map[string][]T {
	last, deleted := map[string]T{}, map[string][]T{}
	for _, r := range gokatest.Records(tt, table) {
		if r.Null {
			deleted[r.Key] = append(deleted[r.Key], last[r.Key])
		}
		last[r.Key] = r.Value
	}
	return deleted
}
