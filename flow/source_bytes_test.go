package flow_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

// readOnly is like a registry's codec that has no serializer.
type readOnly struct{ codec.Codec[string] }

func (readOnly) Encode(string) ([]byte, error) {
	return nil, errors.New("a reader has called the encoder")
}

func TestASourcesCodecIsNeverAskedToEncode(t *testing.T) {
	t.Parallel()
	text, reading := codec.String(), codec.Codec[string](readOnly{codec.String()})
	app := flow.NewApp("app")
	events := flow.From(app, goka.NewStream("clicks", reading)).Filter(func(_, _ string) bool { return true })
	table := flow.FromTable(app, goka.NewTable("regions", reading)).Filter(func(_, _ string) bool { return true })
	windows := flow.AggregateWindows("windows", events, window.Count[string](window.Tumbling(time.Minute), 0), codec.Int64())
	sent, _ := flow.Process("process", events, flow.Handler[string, string, string]{State: text, Output: text,
		OnMessage: func(ctx *goka.Context[string], event string, send func(string, string)) error {
			send(ctx.Key(), event)
			return nil
		}})
	after := func(_ string, c flow.Change[string]) string { return pair(c.Before, c.After) }
	tables := map[*flow.Table[string]]string{
		flow.Aggregate("aggregate", events.KeyBy(func(key, _ string) string { return key }), byValue, text): "late",
		events.Merge(table.Updates()).ToTable("merged").Store("again"):                                      "late",
		table.Store("store"): "k",
		flow.JoinTables("tables", table, table, innerPair, text):                                        "k+k",
		flow.JoinForeign("foreign", table, table, byValue, innerPair, text):                             "k+k",
		flow.Regroup("regroup", table, byValue, byValue, byValue, text):                                 "k",
		flow.Map(flow.Changes("changes", table).ToTable("kept").Updates(), after, text).ToTable("last"): "old+k",
		flow.JoinStreamTable("rows", events, table, innerPair, text).ToTable("with-rows"):               "late+k",
		flow.JoinStreams("streams", events, events, flow.Within{}, innerPair, text).ToTable("pairs"):    "v+v",
		windows.Late.ToTable("late"): "late",
		sent.ToTable("sent"):         "late",
	}
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	for _, row := range []string{"old", "k"} {
		tt.Send(regions.Message("k", row).WithTimestamp(epoch))
	}
	tt.Send(clicks.Message("k", "v").WithTimestamp(epoch.Add(time.Hour)))
	tt.Send(clicks.Message("k", "late").WithTimestamp(epoch))
	for table, want := range tables {
		equal(t, table.Topic().Name(), viewed(t, tt, table.Topic())["k"], want)
	}
}

// tiers builds one version of an app, whose struct for the sources is T.
func tiers[T any](show func(T) string) (*flow.App, map[string]*flow.Table[string]) {
	app, text := flow.NewApp("app"), codec.String()
	customers := flow.FromTable(app, goka.NewTable("customers", codec.JSON[T]()))
	visits := flow.From(app, goka.NewStream("visits", codec.JSON[T]()))
	keys, probes := flow.FromTable(app, regions), flow.From(app, clicks)
	customers.Store("store")
	visits.ToTable("latest")
	left := func(c T, _ string) string { return show(c) }
	right := func(_ string, c T) string { return show(c) }
	before := func(_ string, c flow.Change[T]) string {
		if c.Before == nil {
			return ""
		}
		return show(*c.Before)
	}
	return app, map[string]*flow.Table[string]{
		"left of tables":       flow.JoinTables("a", customers, keys, left, text),
		"right of tables":      flow.JoinTables("b", keys, customers, right, text),
		"left by foreign key":  flow.JoinForeign("c", customers, keys, func(key string, _ T) string { return key }, left, text),
		"right by foreign key": flow.JoinForeign("d", keys, customers, byValue, right, text),
		"table of a stream":    flow.JoinStreamTable("e", probes, customers, right, text).ToTable("e2"),
		"waiting event":        flow.JoinStreams("f", visits, probes, flow.Within{After: time.Hour}, left, text).ToTable("f2"),
		"removed from a group": flow.Regroup("g", customers, func(string, T) string { return "k" }, func(was string, _ T) string { return was }, right, text),
		"before a change":      flow.Map(flow.Changes("h", customers), before, text).ToTable("h2"),
	}
}

func TestAFieldThatTheStructGainsHasItsValueInStoredRows(t *testing.T) {
	t.Parallel()
	type full struct{ Name, Tier string }
	customers, visits := goka.NewTable("customers", codec.JSON[full]()), goka.NewStream("visits", codec.JSON[full]())
	tt := gokatest.New(t)
	{
		type customer struct{ Name string }
		app, _ := tiers(func(customer) string { return "" })
		gokatest.StartApp(tt, app)
	}
	ann := full{"Ann", "gold"}
	tt.Send(customers.Message("k", ann).WithTimestamp(epoch), visits.Message("k", ann).WithTimestamp(epoch))
	tt.Stop("app")

	type customer full
	app, tables := tiers(func(c customer) string { return c.Tier })
	gokatest.StartApp(tt, app)
	for _, stage := range []string{"store", "latest"} {
		equal(t, stage, viewed(t, tt, goka.NewTable(fmt.Sprintf("app.%s.table", stage), codec.JSON[full]()))["k"], ann)
	}
	check := func(names ...string) {
		for _, name := range names {
			equal(t, name, viewed(t, tt, tables[name].Topic())["k"], "gold")
		}
	}
	tt.Send(regions.Message("k", "k").WithTimestamp(epoch), clicks.Message("k", "").WithTimestamp(epoch))
	check("left of tables", "right of tables", "left by foreign key", "right by foreign key", "table of a stream", "waiting event")
	tt.Send(customers.Message("k", full{"Ann", "lead"}).WithTimestamp(epoch))
	check("removed from a group", "before a change")
}

func TestAStageGetsItsOwnCopyAndAnOutputOnlyTheDeclaredFields(t *testing.T) {
	t.Parallel()
	type tagged struct{ Tags []string }
	app, c := flow.NewApp("app"), codec.JSON[tagged]()
	events := flow.From(app, goka.NewStream("clicks", c))
	flow.Process("changing", events, flow.Handler[string, tagged, string]{State: codec.String(), Output: codec.String(),
		OnMessage: func(_ *goka.Context[string], event tagged, _ func(string, string)) error {
			event.Tags[0] = "changed"
			return nil
		}})
	events.ToTable("latest").Updates().To(goka.NewStream("results", c))
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	tt.Send(clicks.Message("k", `{"Tags":["a"],"Secret":1}`))
	equal(t, "results", history(tt, results), []string{`k={"Tags":["a"]}`})
}
