package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/window"
)

// scoreOf has few values, so that many tie. It is also the id of a distinct count.
func scoreOf(n uint32) uint32 { return n % 5 }

// A podium is the places of a top, for the app and for the batch.
type podium struct {
	places int
	ties   bool
	by     flow.Ranking[item]
}

func (d *drawing) podium() podium {
	p := podium{pick(d, 1, 2, 3), d.oneIn(2), flow.Highest(func(v item) uint32 { return scoreOf(d.read(v)) })}
	if p.ties {
		p.by = p.by.WithTies()
	}
	return p
}

// eventPodium leaves no choice to the times of events, which the batch may not know.
func (d *drawing) eventPodium() podium {
	p := d.podium()
	if !p.ties {
		p.by = p.by.Then(flow.Lowest(d.read))
	}
	return p
}

// leaders is given the events in the order that decides between equal scores.
func (p podium) leaders(events []event) []event {
	events = slices.SortedStableFunc(slices.Values(events), func(a, b event) int { return cmp.Compare(scoreOf(b.n), scoreOf(a.n)) })
	count := min(p.places, len(events))
	for p.ties && count < len(events) && scoreOf(events[count].n) == scoreOf(events[count-1].n) {
		count++
	}
	return events[:count]
}

func (p podium) sumOfLeaders(events []event) (sum uint32) {
	for _, e := range p.leaders(slices.SortedFunc(slices.Values(events), func(a, b event) int { return cmp.Compare(a.n, b.n) })) {
		sum += e.n
	}
	return sum
}

func (d *drawing) sumOf(items []item) (sum uint32) {
	for _, v := range items {
		sum += d.given(v)
	}
	return sum
}

func drawTop(d *drawing) {
	in, p := d.table(need{}), d.podium()
	groupOf, _ := d.newKeys()
	rows, groups, hashes := in.finalRows(), map[string][]event{}, rowSet{}
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		group := groupOf(key, rows[key])
		groups[group] = append(groups[group], event{key: key, n: rows[key]})
	}
	for group, members := range groups {
		for _, e := range p.leaders(members) {
			hashes[group] = mix(hashes[group], uint32(slices.Index(keys, e.key)), e.n)
		}
	}
	top := flow.Top(d.stage(), in.flow, func(key string, v item) string { return groupOf(key, d.read(v)) }, p.places, p.by)
	d.addTable(flow.MapTable(top, func(_ string, leaders []goka.Entry[item]) item {
		var hash uint32
		for _, leader := range leaders {
			hash = mix(hash, uint32(slices.Index(keys, leader.Key)), d.given(leader.Value))
		}
		return newItem(hash)
	}, d.codec()), endingWith(hashes, in.settled))
}

func drawTopEvents(d *drawing) {
	in, p, sums := d.stream(need{}), d.eventPodium(), rowSet{}
	for _, events := range in.byKey() {
		sums[events[0].key] = p.sumOfLeaders(events)
	}
	top := flow.TopEvents(d.stage(), in.flow, p.places, p.by)
	d.addTable(flow.MapTable(top, func(_ string, leaders []item) item { return newItem(d.sumOf(leaders)) }, d.codec()), endingWith(sums, in.settled))
}

// finalResults has one for each window that closes, from the events that it holds.
func (w windowing) finalResults(in batch, sumUp func(held []event) uint32) batch {
	final := batch{ordered: true, timed: true}
	for _, events := range in.byKey() {
		for _, s := range w.spansOf(events) {
			if s.end <= endOfTime {
				held := batch{events: events}.filter(s.holds).events
				final.events = append(final.events, event{key: events[0].key, at: s.end - time.Millisecond, n: s.result(sumUp(held))})
			}
		}
	}
	return final
}

func resultItem(s window.Span, sum uint32) item {
	return newItem(span{s.Start.Sub(dayBefore), s.End.Sub(dayBefore)}.result(sum))
}

func drawTopWindows(d *drawing) {
	in, p, w := d.stream(need{timed: true}), d.eventPodium(), pick(d, d.tumbling, d.hopping, d.sliding, d.sessions)()
	top := flow.TopWindows(d.stage(), in.flow, w.windows, d.grace(), p.places, p.by)
	asItem := func(_ string, r window.Result[[]item]) item { return resultItem(r.Span, d.sumOf(r.Value)) }
	d.addStream(flow.Map(top.Final, asItem, d.codec()), w.finalResults(in.batch, p.sumOfLeaders))
}

func (d *drawing) distinctID(v item) string { return fmt.Sprint(scoreOf(d.read(v))) }

// firstOfEachScore keeps each key's first event with a score.
func (b batch) firstOfEachScore() batch {
	seen := map[event]bool{}
	return b.filter(func(e event) bool {
		id := event{key: e.key, n: scoreOf(e.n)}
		defer func() { seen[id] = true }()
		return !seen[id]
	})
}

func drawCountDistinct(d *drawing) {
	in, asItem := d.stream(need{}), func(_ string, count int64) item { return newItem(uint32(count)) }
	d.addTable(flow.MapTable(flow.CountDistinct(d.stage(), in.flow, d.distinctID), asItem, d.codec()), in.firstOfEachScore().counted())
}

func drawDistinctInWindows(d *drawing) {
	in, w := d.stream(need{timed: true}), pick(d, d.tumbling, d.hopping)()
	counts := flow.AggregateWindows(d.stage(), in.flow, window.CountDistinct(w.windows, d.grace(), d.distinctID), codec.Int64())
	asItem := func(_ string, r window.Result[int64]) item { return resultItem(r.Span, uint32(r.Value)) }
	d.addStream(flow.Map(counts.Final, asItem, d.codec()), w.finalResults(in.batch, func(held []event) uint32 {
		return uint32(len(batch{events: held}.firstOfEachScore().events))
	}))
}
