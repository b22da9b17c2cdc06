package upgrade_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/window"
)

// The recordings hold the state of this app, so its stages and their types must stay as they are.

const (
	group      = "depot"
	firstClick = "c1"

	tumblingSize = 2 * roundLength
	coarseSize   = 3 * tumblingSize
	slidingSize  = 2 * roundLength
	pairsBefore  = roundLength
	pairsAfter   = roundLength / 2
)

var (
	text = codec.String()

	clicks   = goka.NewStream("clicks", text)
	views    = goka.NewStream("views", text)
	profiles = goka.NewTable("profiles", text)
	orders   = goka.NewTable("orders", text)

	outputs = []string{"changed", "enriched", "paired", "tumbled", "coarsened", "slid", "woken", "sold"}

	recent  = goka.NewList("recent", text)
	pending = goka.NewMap[string]("pending", text)
)

// concat makes an aggregate that shows each event that is lost, repeated or out of order.
func concat(all, one string) string { return all + one + "," }

func join(left, right string) string { return left + "+" + right }

func orNone(value *string) string {
	if value == nil {
		return "none"
	}
	return *value
}

func tail(trail string) string { return trail[max(len(trail)-8, 0):] }

func dated(end time.Time, value string) string { return fmt.Sprint(end.Sub(newYear), " ", value) }

func before(row string) string { first, _, _ := strings.Cut(row, " "); return first }
func after(row string) string  { return row[strings.LastIndex(row, " ")+1:] }

func output(name string) goka.Stream[string] { return goka.NewStream(name, text) }

func events(app *flow.App, topic goka.Stream[string]) *flow.Stream[string] {
	return flow.From(app, topic).Filter(func(_, value string) bool { return value != tick })
}

// firstVersion has one source and one stage, which keeps its partition count when the source grows.
func firstVersion() (app *flow.App, clicked *flow.Stream[string], latest *flow.Table[string]) {
	app = flow.NewApp(group).IdleTimeout(time.Hour)
	clicked = events(app, clicks)
	return app, clicked, clicked.ToTable("latest")
}

// secondVersion has every kind of stage.
func secondVersion() *flow.App {
	app, clicked, latest := firstVersion()
	viewed, people, bought := events(app, views), flow.FromTable(app, profiles), flow.FromTable(app, orders)

	// Four stages on the key of a source that is partitioned by it.
	trail := flow.Aggregate("trail", latest.Updates(), concat, text)
	stored := flow.MapTable(trail, func(_, all string) string { return tail(all) }, text).Store("stored")
	flow.Map(flow.Changes("changes", stored), func(_ string, c flow.Change[string]) string {
		return join(orNone(c.Before), orNone(c.After))
	}, text).To(output("changed"))

	// One stage behind a source that is not, and three on a new key.
	seen := flow.Aggregate("seen", viewed, concat, text)
	renamed := flow.Map(seen.Updates(), func(_, all string) string { return tail(all) }, text).KeyBy(func(key, _ string) string { return "alias-" + key })
	counted := flow.Count("counted", flow.Aggregate("aliased", renamed, concat, text).Updates())
	flow.Aggregate("counts", counted.Updates(), func(all string, n int64) string { return concat(all, fmt.Sprint(n)) }, text)

	flow.JoinTables("joined", people, stored, join, text)
	sales := flow.JoinForeign("sales", bought, people, func(_, order string) string { return before(order) }, join, text)
	sales.To(goka.NewTable("sold", text))
	flow.Regroup("totals", sales, func(_, sale string) string { return after(sale) },
		func(sum int64, sale string) int64 { return sum + weight(sale) }, func(sum int64, sale string) int64 { return sum - weight(sale) }, codec.Int64())

	// The result takes only the part of a row that never changes, so it does not depend on which version an event meets.
	flow.JoinStreamTable("enriched", clicked, people, func(click, profile string) string { return join(click, before(profile)) }, text).To(output("enriched"))
	flow.LeftJoinStreams("pairs", clicked, viewed, flow.Within{Before: pairsBefore, After: pairsAfter},
		func(click string, view *string) string { return join(click, orNone(view)) }, text).To(output("paired"))

	tumbled := closedWindows("tumbling", clicked, window.Tumbling(tumblingSize), nil)
	tumbled.To(output("tumbled"))
	closedWindows("coarse", tumbled, window.Tumbling(coarseSize), nil).To(output("coarsened"))
	pooled := viewed.KeyBy(func(string, string) string { return "all" })
	closedWindows("sliding", pooled, window.Sliding(slidingSize), func(earlier, later string) string { return earlier + later }).To(output("slid"))

	fired, _ := flow.Process("delayed", clicked, delay)
	woken, due := fired.Split(func(_, value string) bool { return value == "wall" })
	woken.To(output("woken"))
	flow.Aggregate("fired", due, concat, text)
	return app
}

func weight(sale string) (sum int64) {
	for i, c := range sale {
		sum += int64(i+1) * int64(c)
	}
	return sum
}

func closedWindows(name string, s *flow.Stream[string], windows window.Windows, merge func(earlier, later string) string) *flow.Stream[string] {
	spec := window.Aggregation[string, string]{Windows: windows, Add: concat, Merge: merge}
	return flow.Map(flow.AggregateWindows(name, s, spec, text).Final, func(_ string, r window.Result[string]) string { return dated(r.End, r.Value) }, text)
}

// delay keeps a key's last three events, and sends them on when an event timer fires. The first clicks also set a wall-clock timer.
var delay = flow.Handler[string, string, string]{
	State: text, Output: text, Keep: []goka.Collection{recent, pending},
	OnMessage: func(ctx *goka.Context[string], click string, _ func(key, value string)) error {
		if click == firstClick {
			ctx.SetTimer("wall", ctx.Now().Add(3*time.Minute)) // longer than a recording takes
		}
		recent.Of(ctx).Append(click)
		recent.Of(ctx).KeepLast(3)
		var last []string
		for _, value := range recent.Of(ctx).All() {
			last = append(last, value)
		}
		ctx.SetValue(lastThree(last))
		pending.Of(ctx).Put(click, ctx.Value())
		ctx.SetEventTimer(click, ctx.EventTime().Add(roundLength+time.Second))
		return nil
	},
	OnTimer: func(ctx *goka.Context[string], timer goka.Timer, send func(key, value string)) error {
		value := timer.Name
		if timer.EventTime {
			value, _ = pending.Of(ctx).Get(timer.Name)
			pending.Of(ctx).Delete(timer.Name)
		}
		send(ctx.Key(), value)
		return nil
	},
}

func lastThree(values []string) string {
	return strings.Join(values[max(len(values)-3, 0):], "")
}
