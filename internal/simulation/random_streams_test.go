package simulation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goka/goka/codec"
	handler "github.com/goka/goka/context"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/graph"
)

var streamOperators = []operator{
	{"Filter", drawFilter},
	{"Split", drawSplit},
	{"Map", drawMap},
	{"FlatMap", drawFlatMap},
	{"KeyBy", drawKeyBy},
	{"Merge", drawMerge},
	{"MapAsync", drawMapAsync},
	{"ToBatches", drawStreamSink},
	{"ToPattern", drawToPattern},
	{"windows behind a pattern", drawWindowsBehindPattern},
	{"windows behind AlignWith", drawAlignedWindows},
	{"Count", func(d *drawing) { d.count(d.stream(need{})) }},
	{"Aggregate", drawAggregate},
	{"ToTable", drawToTable},
	{"ToTable of all partitions, with deletions", drawLatestOfAllPartitions},
	{"Count that expires", drawExpiringCount},
	{"Count that expires again and again", drawBriefCount},
	{"Dedup", drawDedup},
	{"DedupBy", drawDedupBy},
	{"Ordered", drawOrdered},
	{"Process with a value", func(d *drawing) { drawProcess(d, func(key string, _ uint32) string { return key }, true) }},
	{"Process that sends under other keys", func(d *drawing) { newKey, oneToOne := d.newKeys(); drawProcess(d, newKey, oneToOne) }},
	{"Process with event timers", func(d *drawing) { drawDelay(d, true) }},
	{"Process with wall-clock timers", func(d *drawing) { drawDelay(d, false) }},
	{"Process that counts at its own pace", drawPacedCount},
	{"Process with a list", func(d *drawing) { d.appendToList(d.stream(need{})) }},
	{"FlatMap of hundreds into a list", drawBurst},
	{"JoinStreamTable", func(d *drawing) { drawJoinStreamTable(d, innerJoin) }},
	{"LeftJoinStreamTable", func(d *drawing) { drawJoinStreamTable(d, leftJoin) }},
	{"LeftJoinStreamTable with changing rows", drawJoinWithChangingRows},
	{"JoinAsOf", func(d *drawing) { drawJoinAsOf(d, innerJoin) }},
	{"LeftJoinAsOf", func(d *drawing) { drawJoinAsOf(d, leftJoin) }},
	{"JoinStreams", func(d *drawing) { drawJoinStreams(d, innerJoin, d.interval()) }},
	{"LeftJoinStreams", func(d *drawing) { drawJoinStreams(d, leftJoin, d.interval()) }},
	{"OuterJoinStreams", func(d *drawing) { drawJoinStreams(d, outerJoin, d.interval()) }},
	{"a join by window", func(d *drawing) { drawJoinStreams(d, pick(d, innerJoin, leftJoin, outerJoin), d.sameWindow()) }},
	{"a join with a retention", func(d *drawing) { drawJoinStreams(d, pick(d, innerJoin, leftJoin, outerJoin), d.retention()) }},
	{"TopEvents", drawTopEvents},
	{"TopWindows", drawTopWindows},
	{"CountDistinct", drawCountDistinct},
	{"CountDistinct in windows", drawDistinctInWindows},
	{"Tumbling", func(d *drawing) { d.aggregateWindows(d.stream(need{timed: true}), d.tumbling()) }},
	{"Hopping", func(d *drawing) { d.aggregateWindows(d.stream(need{timed: true}), d.hopping()) }},
	{"Sliding", func(d *drawing) { d.aggregateWindows(d.stream(need{timed: true}), d.sliding()) }},
	{"Sessions", func(d *drawing) { d.aggregateWindows(d.stream(need{timed: true}), d.sessions()) }},
	{"EveryN", func(d *drawing) { drawCountedWindows(d, false) }},
	{"LastN", func(d *drawing) { drawCountedWindows(d, true) }},
	{"windows behind windows", drawWindowsBehindWindows},
	{"windows with late events", drawLateEvents},
}

type (
	itemContext = handler.Context[item]
	itemHandler = flow.Handler[item, item, item]
)

// test returns one that three in four values pass, for the batch and for the app.
func (d *drawing) test() (func(event) bool, func(string, item) bool) {
	salt := d.dice.Uint32()
	passes := func(e event) bool { return mix(salt, e.n)%4 != 0 }
	return passes, func(_ string, v item) bool { return passes(event{n: d.read(v)}) }
}

// conversion returns one of values, for the batch and for the app.
func (d *drawing) conversion() (func(event) event, func(string, item) item) {
	salt := d.dice.Uint32()
	convert := func(e event) event { return e.with(mix(salt, e.n)) }
	return convert, func(_ string, v item) item { return newItem(convert(event{n: d.read(v)}).n) }
}

// newKeys returns a change of keys. Only one that is one to one keeps each key's order.
func (d *drawing) newKeys() (newKey func(key string, n uint32) string, oneToOne bool) {
	if count := uint32(pick(d, 0, 0, 2, len(keys))); count > 0 {
		return func(_ string, n uint32) string { return keys[n%count] }, false
	}
	return func(key string, _ uint32) string {
		if i := slices.Index(keys, key); i >= 0 {
			return keys[(i+1)%len(keys)]
		}
		return key
	}, true
}

func (b batch) keyedBy(newKey func(key string, n uint32) string, oneToOne bool) batch {
	b.ordered = b.ordered && oneToOne
	return b.mapped(func(e event) event {
		e.key = newKey(e.key, e.n)
		return e
	})
}

func drawFilter(d *drawing) {
	in := d.stream(need{})
	passes, test := d.test()
	d.addStream(in.flow.Filter(test), in.filter(passes))
}

func drawSplit(d *drawing) {
	in := d.stream(need{})
	passes, test := d.test()
	passed, others := in.flow.Split(test)
	d.addStream(others, in.filter(func(e event) bool { return !passes(e) }))
	d.addStream(passed, in.filter(passes))
}

func drawMap(d *drawing) {
	in := d.stream(need{})
	convert, step := d.conversion()
	d.addStream(flow.Map(in.flow, step, d.codec()), in.mapped(convert))
}

func drawFlatMap(d *drawing) {
	d.flatMap(d.stream(need{}), func(e event) uint32 { return e.n % 4 })
}

// flatMap makes some number of events of each.
func (d *drawing) flatMap(in *streamNode, count func(event) uint32) *streamNode {
	convert := func(e event) (made []event) {
		for i := range count(e) {
			made = append(made, e.with(mix(e.n, i)))
		}
		return made
	}
	return d.addStream(flow.FlatMap(in.flow, func(key string, v item) (made []item) {
		for _, e := range convert(event{key: key, n: d.read(v)}) {
			made = append(made, newItem(e.n))
		}
		return made
	}, d.codec()), in.flatMap(convert))
}

func drawKeyBy(d *drawing) {
	in := d.stream(need{})
	newKey, oneToOne := d.newKeys()
	d.addStream(in.flow.KeyBy(func(key string, v item) string { return newKey(key, d.read(v)) }), in.keyedBy(newKey, oneToOne))
}

func drawMerge(d *drawing) {
	a, b := d.stream(need{}), d.stream(need{second: true})
	d.addStream(a.flow.Merge(b.flow), batch{events: slices.Concat(a.events, b.events), timed: a.timed && b.timed, settled: a.settled && b.settled})
}

func (d *drawing) count(in *streamNode) *tableNode {
	asItem := func(_ string, count int64) item { return newItem(uint32(count)) }
	return d.addTable(flow.MapTable(flow.Count(d.stage(), in.flow), asItem, d.codec()), in.counted())
}

func drawAggregate(d *drawing) {
	in, add := d.stream(need{}), plus
	if in.ordered {
		add = func(sum, n uint32) uint32 { return mix(sum, n) }
	}
	rest, check := d.poison(in.batch)
	d.addTable(flow.Aggregate(d.stage(), in.flow, func(sum, v item) item {
		n := d.consume(v)
		d.requireDecoded(sum)
		sum = sum.set(add(sum.n(), n))
		panicOn(check(n))
		return sum
	}, d.codec()), rest.running(add))
}

func drawToTable(d *drawing) {
	in := d.stream(need{ordered: true})
	d.addTable(in.flow.ToTable(d.stage()), in.batch)
}

// process adds a handler that may fail once it has had its effects. result is given its input without the poison.
func (d *drawing) process(in *streamNode, h itemHandler, handle func(ctx *itemContext, n uint32, send func(string, item)), result func(batch) batch) {
	rest, check := d.poison(in.batch)
	h.State, h.Output = d.codec(), d.codec()
	hasJobs := d.oneIn(3)
	h.OnMessage = func(ctx *itemContext, v item, send func(string, item)) error {
		n := d.consume(v)
		handle(ctx, n, send)
		if w := d.world; hasJobs && w.oneIn(3) {
			done := ctx.Defer()
			w.current.process.after(w.between(0, 300*time.Millisecond), func() { done(nil) })
		}
		if err := check(n); err != nil {
			return err
		}
		return d.mayFail()
	}
	out, _ := flow.Process(d.stage(), in.flow, h)
	d.addStream(out, result(rest))
}

// drawProcess sends a hash of each key's events so far.
func drawProcess(d *drawing, newKey func(key string, n uint32) string, oneToOne bool) {
	d.process(d.stream(need{ordered: true}), itemHandler{}, func(ctx *itemContext, n uint32, send func(string, item)) {
		hash := ctx.Value().set(mix(ctx.Value().n(), n))
		ctx.SetValue(hash)
		send(newKey(ctx.Key(), hash.n()), hash)
	}, func(in batch) batch {
		return in.running(func(hash, n uint32) uint32 { return mix(hash, n) }).keyedBy(newKey, oneToOne)
	})
}

// watchdog is a timer whose name a handler knows, so that it can look for it.
const watchdog = "watchdog"

// drawDelay passes each event on when a timer of its own fires. The timer's name holds the value.
func drawDelay(d *drawing, byEventTime bool) {
	delay := pick(d, time.Millisecond, time.Minute, 5*time.Minute)
	onTimer := func(ctx *itemContext, timer handler.Timer, send func(string, item)) error {
		if timer.Name == watchdog {
			return nil
		}
		n, err := strconv.ParseUint(strings.Fields(timer.Name)[0], 10, 32)
		d.world.must(err)
		send(ctx.Key(), newItem(uint32(n)))
		return d.mayFail()
	}
	d.process(d.stream(need{timed: byEventTime}), itemHandler{OnTimer: onTimer}, func(ctx *itemContext, n uint32, _ func(string, item)) {
		ctx.SetValue(newItem(ctx.Value().n() + 1))
		if name := fmt.Sprint(n, " ", ctx.Value().n()); byEventTime {
			former, pending := ctx.Timer(watchdog)
			d.world.require(!pending || former.Due.After(ctx.Watermark()), "key %s gets an event before its timer that is due", ctx.Key())
			ctx.SetEventTimer(name, ctx.EventTime().Add(delay))
			ctx.SetEventTimer(watchdog, ctx.EventTime().Add(delay))
		} else {
			ctx.SetTimer(name, ctx.Now().Add(delay/100))
		}
	}, func(in batch) batch {
		delayed := in.mapped(func(e event) event {
			e.at += delay
			return e
		})
		return batch{events: delayed.filter(func(e event) bool { return !byEventTime || e.at <= endOfTime }).events, timed: byEventTime}
	})
}

// drawPacedCount counts a key's events, one for each firing of a wall-clock timer. The state has the events above bit 16, and the firings below.
func drawPacedCount(d *drawing) {
	const event, pace = 1 << 16, time.Second
	onTimer := func(ctx *itemContext, _ handler.Timer, send func(string, item)) error {
		state := ctx.Value().n() + 1
		ctx.SetValue(newItem(state))
		send(ctx.Key(), newItem(state%event))
		if state%event < state/event {
			ctx.SetTimer("next", ctx.Now().Add(pace))
		}
		return d.mayFail()
	}
	d.process(d.stream(need{}), itemHandler{OnTimer: onTimer}, func(ctx *itemContext, _ uint32, _ func(string, item)) {
		ctx.SetValue(newItem(ctx.Value().n() + event))
		if _, pending := ctx.Timer("next"); !pending {
			ctx.SetTimer("next", ctx.Now().Add(pace))
		}
	}, func(in batch) batch { return batch{events: in.counted().events, ordered: true} })
}

// The entries that one burst appends to a list take more than a small record. A few dozen do not.
const (
	listEntryBytes   = 100
	minBurst         = 100
	smallRecordBytes = 8000
)

var appended = graph.NewList("appended", codec.String())

// appendToList sends the list's length after each event.
func (d *drawing) appendToList(in *streamNode) {
	d.process(in, itemHandler{Keep: []graph.Collection{appended}}, func(ctx *itemContext, n uint32, send func(string, item)) {
		appended.Of(ctx).Append(fmt.Sprintf("%*d", listEntryBytes, n))
		send(ctx.Key(), newItem(uint32(appended.Of(ctx).Len())))
	}, batch.counted)
}

// drawBurst makes more of one event than a record can take as one change of a list. There may be a stage in between.
func drawBurst(d *drawing) {
	in, size := d.stream(need{}), minBurst+d.dice.Uint32N(100)
	cause := pick(d, in.events...)
	burst := d.flatMap(in, func(e event) uint32 {
		if e.key == cause.key && e.n == cause.n {
			return size
		}
		return 1
	})
	burst.used, d.maxRecordBytes = true, smallRecordBytes
	if d.oneIn(3) && d.hasRoomForTwoStages() {
		counts := d.count(burst)
		counts.used, burst = true, &streamNode{batch: counts.batch, flow: counts.flow.Updates()}
	}
	d.appendToList(burst)
}

// drawJoinWithChangingRows cannot know which row an event meets, and so ignores it.
func drawJoinWithChangingRows(d *drawing) {
	l, r := d.stream(need{}), d.table(need{second: true})
	ignoreRow := func(v item, _ *item) item { return newItem(d.given(v)) }
	d.addStream(flow.LeftJoinStreamTable(d.stage(), l.flow, r.flow, ignoreRow, d.codec()), l.batch)
}
