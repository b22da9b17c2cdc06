package simulation

import (
	"cmp"
	"slices"
	"time"

	"github.com/goka/goka/flow"
	"github.com/goka/goka/window"
)

// A span is a window, from its start up to its end.
type span struct{ start, end time.Duration }

func (s span) holds(e event) bool { return s.start <= e.at && e.at < s.end }

// result tells a window by its bounds and its sum.
func (s span) result(sum uint32) uint32 {
	return mix(uint32(s.start.Milliseconds()), uint32(s.end.Milliseconds()), sum)
}

// sum returns the result of those events that are in the window.
func (s span) sum(events []event) uint32 {
	var sum uint32
	for _, e := range events {
		if s.holds(e) {
			sum += e.n
		}
	}
	return s.result(sum)
}

// A windowing is a kind of window.
type windowing struct {
	windows window.Windows
	merges  bool
	add     func(spans []span, at time.Duration) []span // is called for a key's events in the order of their times
}

// spansOf returns the windows of one key's events, in the order in which they close.
func (w windowing) spansOf(events []event) (spans []span) {
	for _, e := range slices.SortedFunc(slices.Values(events), func(a, b event) int { return cmp.Compare(a.at, b.at) }) {
		spans = w.add(spans, e.at)
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.end, b.end) })
	return slices.Compact(spans)
}

func (d *drawing) windowSize() time.Duration {
	return pick(d, 2*time.Minute, 4*time.Minute, 10*time.Minute)
}
func (d *drawing) grace() time.Duration { return pick(d, 0, 0, 3*time.Minute) }

func (d *drawing) tumbling() windowing {
	size := d.windowSize()
	return windowing{window.Tumbling(size), false, func(spans []span, at time.Duration) []span {
		return append(spans, span{at.Truncate(size), at.Truncate(size) + size})
	}}
}

func (d *drawing) hopping() windowing {
	size := d.windowSize()
	hop := pick(d, size/2, size*3/4)
	return windowing{window.Hopping(size, hop), false, func(spans []span, at time.Duration) []span {
		for start := at.Truncate(hop); start+size > at; start -= hop {
			spans = append(spans, span{start, start + size})
		}
		return spans
	}}
}

func (d *drawing) sliding() windowing {
	size := d.windowSize()
	return windowing{window.Sliding(size), true, func(spans []span, at time.Duration) []span {
		return append(spans, span{at + time.Millisecond - size, at + time.Millisecond})
	}}
}

func (d *drawing) sessions() windowing {
	gap := d.windowSize()
	return windowing{window.Sessions(gap), true, func(spans []span, at time.Duration) []span {
		if last := len(spans) - 1; last >= 0 && at < spans[last].end {
			spans[last].end = at + gap
			return spans
		}
		return append(spans, span{at, at + gap})
	}}
}

// sumWindows adds the stage. It also returns its input without the poison.
func (d *drawing) sumWindows(in *streamNode, windows window.Windows, merges bool, grace time.Duration) (flow.Windowed[item, item], batch) {
	rest, check := d.poison(in.batch)
	spec := window.Aggregation[item, item]{Windows: windows, Grace: grace, Add: func(sum, v item) item {
		if !merges {
			d.requireDecoded(sum)
		}
		sum = sum.set(sum.n() + d.given(v))
		panicOn(check(v.n()))
		return sum
	}}
	if merges {
		spec.Merge = func(earlier, later item) item { return earlier.set(earlier.n() + d.read(later)) }
	}
	return flow.AggregateWindows(d.stage(), in.flow, spec, d.codec()), rest
}

func (d *drawing) addResults(results *flow.Stream[window.Result[item]], b batch) *streamNode {
	return d.addStream(flow.Map(results, func(_ string, r window.Result[item]) item {
		return newItem(span{r.Start.Sub(dayBefore), r.End.Sub(dayBefore)}.result(d.read(r.Value)))
	}, d.codec()), b)
}

// aggregateWindows adds Late, which stays empty, then Updates if they are determined, and last Final.
func (d *drawing) aggregateWindows(in *streamNode, w windowing) *streamNode {
	out, rest := d.sumWindows(in, w.windows, w.merges, d.grace())
	updates, final := batch{ordered: true, timed: true, settled: in.settled}, batch{ordered: true, timed: true}
	for _, events := range rest.byKey() {
		for i, e := range events {
			for _, s := range w.spansOf(events[:i+1]) {
				if s.holds(e) {
					updates.events = append(updates.events, e.with(s.sum(events[:i+1])))
				}
			}
		}
		for _, s := range w.spansOf(events) {
			if s.end <= endOfTime {
				final.events = append(final.events, event{key: events[0].key, at: s.end - time.Millisecond, n: s.sum(events)})
			}
		}
	}
	d.addStream(out.Late, batch{})
	if in.ordered && d.oneIn(2) {
		d.addResults(out.Updates, updates)
	}
	return d.addResults(out.Final, final)
}

func drawWindowsBehindWindows(d *drawing) {
	kinds := []func() windowing{d.tumbling, d.hopping, d.sliding, d.sessions}
	twice := d.hasRoomForTwoStages()
	first := d.aggregateWindows(d.stream(need{timed: true}), pick(d, kinds...)())
	if twice {
		first.used = true
		d.aggregateWindows(first, pick(d, kinds...)())
	}
}

// drawLateEvents passes each event on. Which events are late depends on the run, but each is either that or in one tumbling window.
func drawLateEvents(d *drawing) {
	in := d.stream(need{disordered: true})
	out := flow.AggregateWindows(d.stage(), in.flow, window.Aggregation[item, item]{
		Windows: d.tumbling().windows, Grace: d.grace(), Add: func(_, latest item) item { return newItem(d.given(latest)) },
	}, d.codec())
	added := flow.Map(out.Updates, func(_ string, r window.Result[item]) item { return r.Value }, d.codec())
	d.addStream(added.Merge(out.Late), in.batch)
}

// drawCountedWindows draws LastN if the windows overlap, and otherwise EveryN.
func drawCountedWindows(d *drawing, overlap bool) {
	in, size := d.stream(need{ordered: true, timed: true}), pick(d, 2, 3)
	windows := window.EveryN(size)
	if overlap {
		windows = window.LastN(size)
	}
	out, rest := d.sumWindows(in, windows, overlap, 0)
	seen := map[string][]event{}
	d.addResults(out.Final, rest.flatMap(func(e event) []event {
		seen[e.key] = append(seen[e.key], e)
		events := seen[e.key]
		if !overlap && len(events)%size != 0 {
			return nil
		}
		events = events[max(len(events)-size, 0):]
		s := span{e.at, e.at + time.Millisecond}
		for _, held := range events {
			s = span{min(s.start, held.at), max(s.end, held.at+time.Millisecond)}
		}
		return []event{{key: e.key, at: s.end - time.Millisecond, n: s.sum(events)}}
	}))
}

// A pairing says which events of two streams are partners.
type pairing struct {
	within flow.Within
	around func(at time.Duration) span // has a left event's partners
	alone  func(e event) event         // gives an event without a partner the time of its result
}

func (d *drawing) interval() pairing {
	before, after := pick(d, 0, time.Minute, 3*time.Minute), pick(d, 0, time.Minute, 3*time.Minute)
	return pairingAround(flow.Within{Before: before, After: after}, before, after)
}

func (d *drawing) retention() pairing {
	retention := pick(d, time.Minute, 10*time.Minute)
	return pairingAround(flow.Within{Retention: retention}, retention, retention)
}

func pairingAround(within flow.Within, before, after time.Duration) pairing {
	return pairing{within, func(at time.Duration) span { return span{at - before, at + after + time.Millisecond} }, func(e event) event { return e }}
}

func (d *drawing) sameWindow() pairing {
	w := d.tumbling()
	around := func(at time.Duration) span { return w.add(nil, at)[0] }
	return pairing{flow.Within{Windows: w.windows}, around, func(e event) event {
		e.at = around(e.at).end - time.Millisecond
		return e
	}}
}

func drawJoinStreams(d *drawing, kind joinKind, p pairing) {
	l, r := d.stream(need{timed: true}), d.stream(need{timed: true, second: true})
	within := p.within
	within.Grace = d.grace()
	result, leftMatched, rightMatched := batch{timed: true}, map[event]bool{}, map[event]bool{}
	for _, a := range l.events {
		for _, b := range r.events {
			if a.key == b.key && p.around(a.at).holds(b) {
				leftMatched[a], rightMatched[b] = true, true
				result.events = append(result.events, event{key: a.key, at: max(a.at, b.at), n: pair(&a.n, &b.n)})
			}
		}
	}
	for _, a := range l.events {
		if kind.keepsLeft && !leftMatched[a] && a.at < endOfTime {
			result.events = append(result.events, p.alone(a).with(pair(&a.n, nil)))
		}
	}
	for _, b := range r.events {
		if kind.keepsRight && !rightMatched[b] && b.at < endOfTime {
			result.events = append(result.events, p.alone(b).with(pair(nil, &b.n)))
		}
	}
	switch kind {
	case innerJoin:
		d.addStream(flow.JoinStreams(d.stage(), l.flow, r.flow, within, d.inner, d.codec()), result)
	case leftJoin:
		d.addStream(flow.LeftJoinStreams(d.stage(), l.flow, r.flow, within, d.left, d.codec()), result)
	default:
		d.addStream(flow.OuterJoinStreams(d.stage(), l.flow, r.flow, within, d.outer, d.codec()), result)
	}
}
