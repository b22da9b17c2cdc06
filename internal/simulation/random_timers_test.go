package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/flow"
	"github.com/goka/goka/graph"
)

// drawDedup reads a source of its own, since any other step would see the repeats.
func drawDedup(d *drawing) {
	s := d.drawSource(need{ordered: true})
	s.repeats = true
	d.sources = append(d.sources, s)
	d.addStream(flow.From(d.app, graph.NewStream(s.topic, s.codec)).Dedup(d.stage(), 1000*time.Hour), s.batch)
}

func drawDedupBy(d *drawing) {
	in, window := d.stream(need{ordered: true, timed: true}), pick(d, time.Millisecond, 2*time.Minute, 10*time.Minute)
	var passed []event
	fresh := in.flatMap(func(e event) []event {
		if slices.ContainsFunc(passed, func(p event) bool { return p.key == e.key && p.n%2 == e.n%2 && (p.at-e.at).Abs() < window }) {
			return nil
		}
		passed = append(passed, e)
		return []event{e}
	})
	d.addStream(in.flow.DedupBy(d.stage(), window, func(v item) string { return fmt.Sprint(d.given(v) % 2) }), fresh)
}

func (b batch) byTime() batch {
	b.events = slices.SortedStableFunc(slices.Values(b.events), func(a, b event) int { return cmp.Compare(a.at, b.at) })
	return b
}

// drawOrdered knows each key's order, unless ties can arrive either way round.
func drawOrdered(d *drawing) {
	in := d.stream(need{timed: true})
	result := in.byTime().filter(func(e event) bool { return e.at < endOfTime })
	hasTies := slices.ContainsFunc(result.byKey(), func(events []event) bool {
		return len(events) > len(slices.CompactFunc(events, func(a, b event) bool { return a.at == b.at }))
	})
	result.ordered, result.settled = in.ordered || !hasTies, false
	sorted, _ := in.flow.Ordered(d.stage(), pick(d, time.Millisecond, time.Minute))
	d.addStream(sorted, result)
}

func drawThrottle(d *drawing) {
	in := d.table(need{})
	d.addTable(in.flow.Throttle(d.stage(), pick(d, time.Millisecond, time.Second, 5*time.Second)), endingWith(in.finalRows(), false))
}

// expiring has the changes of rows that go some time after their key's latest event. next is given zero for a missing row.
func (b batch) expiring(after time.Duration, next func(row, n uint32) uint32) batch {
	result := batch{ordered: true}
	for _, events := range b.byKey() {
		var row *event // its time is the deadline
		expireBy := func(at time.Duration) {
			if row != nil && row.at <= at {
				result.events, row = append(result.events, event{key: row.key, at: row.at, deleted: true}), nil
			}
		}
		for _, e := range events {
			expireBy(e.at)
			switch former := cmp.Or(row, &event{}); {
			case !e.deleted:
				e = e.with(next(former.n, e.n))
				result.events, row = append(result.events, e), &event{key: e.key, at: max(former.at, e.at+after), n: e.n}
			case row != nil:
				result.events, row = append(result.events, e), nil
			}
		}
		expireBy(endOfTime)
	}
	return result
}

func (d *drawing) countExpiring(in *flow.Stream[item], events batch, after time.Duration) {
	asItem := func(_ string, count int64) item { return newItem(uint32(count)) }
	counts := events.byTime().expiring(after, func(count, _ uint32) uint32 { return count + 1 })
	d.addTable(flow.MapTable(flow.Count(d.stage(), in, flow.Expire(after)), asItem, d.codec()), counts)
}

// drawExpiringCount keeps its rows for longer than earlier stages hold events back. Otherwise the last events would wait for good.
func drawExpiringCount(d *drawing) {
	in := d.stream(need{timed: true})
	d.countExpiring(in.flow, in.batch, endOfTime/2)
}

// drawBriefCount has rows come and go, while their events arrive from several partitions.
func drawBriefCount(d *drawing) {
	in := d.newStreamSource(need{timed: true})
	in.used = true
	newKey, oneToOne := d.newKeys()
	d.countExpiring(in.flow.KeyBy(func(key string, v item) string { return newKey(key, d.read(v)) }),
		in.keyedBy(newKey, oneToOne), pick(d, time.Minute, 2*time.Minute, 4*time.Minute))
}

func drawExpiringStore(d *drawing) {
	in, after := d.table(need{ordered: true, timed: true}), pick(d, time.Minute, 4*time.Minute, endOfTime/2)
	d.addTable(in.flow.Store(d.stage(), flow.Expire(after)), in.expiring(after, func(_, n uint32) uint32 { return n }))
}
