package simulation

import (
	"slices"

	"github.com/goka/goka/flow"
)

var tableOperators = []operator{
	{"Filter of a table", drawTableFilter},
	{"MapTable", drawMapTable},
	{"Store", drawStore},
	{"Store that expires", drawExpiringStore},
	{"Throttle", drawThrottle},
	{"ToBatches of a table", drawTableSink},
	{"Store of a table whose keys have moved", drawMovedRows},
	{"FromChanges", drawFromChanges},
	{"KeyBy of a table", drawTableKeyBy},
	{"Updates", drawUpdates},
	{"Changes", drawChanges},
	{"Changes that are summed up", drawSumOfChanges},
	{"Regroup", drawRegroup},
	{"Top", drawTop},
	{"JoinTables", func(d *drawing) { drawJoinTables(d, innerJoin) }},
	{"LeftJoinTables", func(d *drawing) { drawJoinTables(d, leftJoin) }},
	{"OuterJoinTables", func(d *drawing) { drawJoinTables(d, outerJoin) }},
	{"JoinForeign", func(d *drawing) { drawJoinForeign(d, innerJoin) }},
	{"LeftJoinForeign", func(d *drawing) { drawJoinForeign(d, leftJoin) }},
}

func drawTableFilter(d *drawing) {
	in := d.table(need{})
	passes, test := d.test()
	d.addTable(in.flow.Filter(test), in.mapped(func(e event) event {
		e.deleted = e.deleted || !passes(e)
		return e
	}))
}

func drawMapTable(d *drawing) {
	in := d.table(need{})
	convert, step := d.conversion()
	d.addTable(flow.MapTable(in.flow, step, d.codec()), in.mapped(convert))
}

func drawStore(d *drawing) {
	in := d.table(need{})
	d.addTable(in.flow.Store(d.stage()), in.batch)
}

func drawUpdates(d *drawing) {
	in := d.table(need{ordered: true})
	d.addStream(in.flow.Updates(), in.filter(func(e event) bool { return !e.deleted }))
}

// numberOf returns nil for a missing row.
func numberOf(v *item) *uint32 {
	if v == nil {
		return nil
	}
	return v.number
}

func drawChanges(d *drawing) {
	in, rows := d.table(need{ordered: true}), rowSet{}
	asItem := func(_ string, c flow.Change[item]) item { return newItem(pair(numberOf(c.Before), numberOf(c.After))) }
	d.addStream(flow.Map(flow.Changes(d.stage(), in.flow), asItem, d.codec()), in.flatMap(func(e event) []event {
		before := rows.find(e.key)
		if !rows.apply(e) {
			return nil
		}
		return []event{{key: e.key, at: e.at, n: pair(before, rows.find(e.key))}}
	}))
}

// drawSumOfChanges takes any table: whichever changes a row goes through, their differences add up to its final value.
func drawSumOfChanges(d *drawing) {
	if !d.hasRoomForTwoStages() {
		drawChanges(d)
		return
	}
	in := d.table(need{})
	sums := flow.Aggregate(d.stage(), flow.Changes(d.stage(), in.flow), func(sum item, c flow.Change[item]) item {
		if c.Before != nil {
			sum = sum.set(sum.n() - d.consume(*c.Before))
		}
		if c.After != nil {
			sum = sum.set(sum.n() + d.consume(*c.After))
		}
		return sum
	}, d.codec())
	result := endingWith(in.finalRows(), in.settled).filter(func(e event) bool { return e.n != 0 })
	d.addTable(sums.Filter(func(_ string, sum item) bool { return d.read(sum) != 0 }), result)
}

func drawRegroup(d *drawing) {
	in, sums := d.table(need{}), rowSet{}
	groupOf, _ := d.newKeys()
	for key, n := range in.finalRows() {
		sums[groupOf(key, n)] += n
	}
	d.addTable(flow.Regroup(d.stage(), in.flow,
		func(key string, v item) string { return groupOf(key, d.read(v)) },
		func(sum, v item) item { return sum.set(sum.n() + d.consume(v)) },
		func(sum, v item) item { return sum.set(sum.n() - d.consume(v)) }, d.codec()), endingWith(sums, in.settled))
}

func drawJoinTables(d *drawing, kind joinKind) {
	l, r := d.table(need{}), d.table(need{second: true})
	lefts, rights, rows := l.finalRows(), r.finalRows(), rowSet{}
	for _, e := range slices.Concat(l.events, r.events) {
		if kind.hasResult(lefts.find(e.key), rights.find(e.key)) {
			rows[e.key] = pair(lefts.find(e.key), rights.find(e.key))
		}
	}
	switch result := endingWith(rows, l.settled && r.settled); kind {
	case innerJoin:
		d.addTable(flow.JoinTables(d.stage(), l.flow, r.flow, d.inner, d.codec()), result)
	case leftJoin:
		d.addTable(flow.LeftJoinTables(d.stage(), l.flow, r.flow, d.left, d.codec()), result)
	default:
		d.addTable(flow.OuterJoinTables(d.stage(), l.flow, r.flow, d.outer, d.codec()), result)
	}
}

func drawJoinForeign(d *drawing, kind joinKind) {
	l, r := d.table(need{}), d.table(need{second: true})
	targets, rights, rows := append([]string{""}, keys...), r.finalRows(), rowSet{}
	targetOf := func(n uint32) string { return targets[n%uint32(len(targets))] }
	for key, n := range l.finalRows() {
		if right := rights.find(targetOf(n)); kind.hasResult(&n, right) {
			rows[key] = pair(&n, right)
		}
	}
	foreignKey := func(_ string, v item) string { return targetOf(d.read(v)) }
	if result := endingWith(rows, l.settled && r.settled); kind == innerJoin {
		d.addTable(flow.JoinForeign(d.stage(), l.flow, r.flow, foreignKey, d.inner, d.codec()), result)
	} else {
		d.addTable(flow.LeftJoinForeign(d.stage(), l.flow, r.flow, foreignKey, d.left, d.codec()), result)
	}
}
