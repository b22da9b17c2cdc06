//go:build unix

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
)

// In this workload each event is doubled, deduplicated, passed through a slow call and sorted on its way to its history, which is throttled.
// Beside that the events of both inputs are joined by time with the rows of the first, which are also ranked and counted.
// The doubled events are also summed up by section, where no step sees the changes, so they are combined and merged.

const (
	operatorsTrailing = 4 * rounds
	leaderCount       = 3
	lifetime          = 3 * time.Second
)

// It adds itself, so that an earlier release can build the harness without this file.
func init() {
	workloads["operators"] = workload{build: operators, isApp: true, trailing: operatorsTrailing, tableSettings: keptForGood, audit: auditOperators}
}

// meetings counts a key's joined events. Each must meet the row that has its number, since that has its time.
type meetings struct{ Right, Wrong int64 }

// visit is a key that has events for two seconds, and then none.
func (e event) visit() string { return fmt.Sprint(e.section(), "/", e.Number/2) }

func operators(s instanceSettings, options []goka.Option) ([]*goka.Processor, error) {
	a := flow.NewApp(s.Group).IdleTimeout(time.Hour)
	first, second := flow.FromTimed(a, events(s.Inputs[0]), event.time), flow.FromTimed(a, events(s.Inputs[1]), event.time)
	all, eventCodec := first.Merge(second), codec.JSON[event]()

	doubled := flow.FlatMap(all, func(_ string, e event) []event { return []event{e, e} }, eventCodec)
	fresh := doubled.DedupBy("fresh", lifetime, func(e event) string { return fmt.Sprint(e.Input, "/", e.Number) })
	sorted, _ := flow.MapAsync("called", fresh, 16, func(ctx context.Context, _ string, e event) (event, error) {
		sleep(ctx, time.Duration(e.cents()%3)*time.Millisecond)
		return e, nil
	}, eventCodec).Ordered("sorted", time.Second)
	sorted.To(events(s.Output))
	flow.Aggregate("histories", sorted, func(s state, e event) state {
		s.Inputs[e.Input].apply(e.Number)
		return s
	}, codec.JSON[state]()).Throttle("calm", 300*time.Millisecond).To(goka.NewTable(s.Table, codec.JSON[state]()))

	rows := first.ToTable("rows")
	isItsRow := func(e event, row *event) bool { return row != nil && row.Number == e.Number }
	tally := func(m meetings, right bool) meetings {
		if right {
			return meetings{m.Right + 1, m.Wrong}
		}
		return meetings{m.Right, m.Wrong + 1}
	}
	own := flow.LeftJoinStreamTable("own", first, rows.Unchain().Store("copies").Unchain(), isItsRow, codec.JSON[bool]())
	flow.Aggregate("met-own", own, tally, codec.JSON[meetings]())
	other := flow.LeftJoinAsOf("other", second, rows, flow.AsOf{Retention: lifetime, Grace: time.Second}, isItsRow, codec.JSON[bool]())
	flow.Aggregate("met-other", other, tally, codec.JSON[meetings]())

	best := flow.Top("ranks", rows.Filter(func(_ string, e event) bool { return e.exists() }), func(_ string, e event) string { return e.region() },
		leaderCount, flow.Highest(event.cents))
	flow.MapTable(best, func(_ string, leaders []goka.Entry[event]) []goka.Entry[event] { return leaders }, codec.JSON[[]goka.Entry[event]]()).Store("best")
	flow.CountDistinct("visitors", all.KeyBy(func(_ string, e event) string { return e.visit() }), func(e event) string { return e.Key }, flow.Expire(lifetime))

	bySection := doubled.KeyBy(func(_ string, e event) string { return e.section() })
	flow.Count("combined", bySection)
	flow.CountDistinct("members", bySection, func(e event) string { return e.Key })
	flow.Aggregate("merged", bySection, func(cents int64, e event) int64 { return cents + e.cents() }, codec.Int64()).Store("cents")
	cents := flow.Map(bySection, func(_ string, e event) int64 { return e.cents() }, codec.Int64())
	flow.Reduce("reduced", cents, func(a, b int64) int64 { return a + b })
	dearest := flow.TopEvents("dearest", cents, 1, flow.Highest(func(cents int64) int64 { return cents }))
	flow.MapTable(dearest, func(_ string, top []int64) int64 { return top[0] }, codec.Int64()).Store("highest")

	p, err := flow.NewProcessor(s.Brokers, a, options...)
	return []*goka.Processor{p}, err
}

// auditOperators compares the joins, the leaders and the distinct counts with a batch computation.
func auditOperators(ctx context.Context, g *group, _ map[string]state) (report string, sound bool, err error) {
	own, ownErr := rowsOf[meetings](ctx, g, "met-own")
	other, otherErr := rowsOf[meetings](ctx, g, "met-other")
	best, bestErr := rowsOf[[]goka.Entry[event]](ctx, g, "best")
	visitors, visitorsErr := rowsOf[int64](ctx, g, "visitors")

	sent, settled := g.traffic.sent, max(g.traffic.sent-operatorsTrailing, 0)
	byOwn, byOther := sumOf(own), sumOf(other)
	joinsAreRight := byOwn == meetings{Right: int64(sent+1) / 2} && byOther.Wrong == 0 && byOther.Right >= int64(settled/2) && byOther.Right <= int64(sent/2)
	leadersAreRight := maps.EqualFunc(best, leadersOf(sent), slices.Equal)
	wrongVisits := compareVisits(visitors, sent, eventAt(settled).time())
	wrongSums, sumsErr := compareSections(ctx, g)
	report = fmt.Sprintf("  joined with a row of the same topic %+v, of the other %+v; right leaders: %t; %d visits are stored, %d wrong; wrong sums by section: %q\n",
		byOwn, byOther, leadersAreRight, len(visitors), wrongVisits, wrongSums)
	sound = joinsAreRight && leadersAreRight && wrongVisits == 0 && len(wrongSums) == 0
	return report, sound, errors.Join(ownErr, otherErr, bestErr, visitorsErr, sumsErr)
}

// compareSections returns the stages whose rows differ from a batch's.
func compareSections(ctx context.Context, g *group) (wrong []string, _ error) {
	want, seen := map[string]map[string]int64{"combined": {}, "members": {}, "cents": {}, "reduced": {}, "highest": {}}, map[[2]string]bool{}
	for n := range g.traffic.sent {
		e := eventAt(n)
		want["combined"][e.section()] += 2
		want["cents"][e.section()] += 2 * e.cents()
		want["reduced"][e.section()] += 2 * e.cents()
		want["highest"][e.section()] = max(want["highest"][e.section()], e.cents())
		if member := [2]string{e.section(), e.Key}; !seen[member] {
			seen[member] = true
			want["members"][e.section()]++
		}
	}
	for stage, rows := range want {
		if got, err := rowsOf[int64](ctx, g, stage); err != nil {
			return nil, err
		} else if !maps.Equal(got, rows) {
			wrong = append(wrong, stage)
		}
	}
	return wrong, nil
}

// rowsOf reads a stage's table, whose rows are JSON.
func rowsOf[T any](ctx context.Context, g *group, stage string) (map[string]T, error) {
	rows := map[string]T{}
	return rows, g.cluster.read(ctx, g.Group+"."+stage+".table", func(r *kgo.Record) error {
		key := string(r.Key)
		if delete(rows, key); len(r.Value) == 0 || strings.HasPrefix(key, "goka-entry-") {
			return nil
		}
		var row T
		err := json.Unmarshal(r.Value, &row)
		rows[key] = row
		return err
	})
}

func sumOf(byKey map[string]meetings) (sum meetings) {
	for _, m := range byKey {
		sum = meetings{sum.Right + m.Right, sum.Wrong + m.Wrong}
	}
	return sum
}

func leadersOf(sent int) map[string][]goka.Entry[event] {
	latest, leaders := map[string]event{}, map[string][]goka.Entry[event]{}
	for n := 0; n < sent; n += 2 {
		latest[eventAt(n).Key] = eventAt(n)
	}
	for _, e := range slices.SortedFunc(maps.Values(latest), func(a, b event) int { return cmp.Or(cmp.Compare(b.cents(), a.cents()), cmp.Compare(a.Key, b.Key)) }) {
		if e.exists() && len(leaders[e.region()]) < leaderCount {
			leaders[e.region()] = append(leaders[e.region()], goka.Entry[event]{Key: e.Key, Value: e})
		}
	}
	return leaders
}

// compareVisits allows for any watermark from the given one to the time of the last message.
func compareVisits(got map[string]int64, sent int, watermark time.Time) (wrong int) {
	visitors, deadlines := map[string]map[string]bool{}, map[string]time.Time{}
	for n := range sent {
		e := eventAt(n)
		if visitors[e.visit()] == nil {
			visitors[e.visit()] = map[string]bool{}
		}
		visitors[e.visit()][e.Key], deadlines[e.visit()] = true, e.time().Add(lifetime)
	}
	for visit, deadline := range deadlines {
		count, stored := got[visit]
		mustBeGone, mayBeGone := !deadline.After(watermark), !deadline.After(eventAt(sent-1).time())
		if stored && (mustBeGone || count != int64(len(visitors[visit]))) || !stored && !mayBeGone {
			wrong++
		}
	}
	return wrong
}
