package flow_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

func TestAnEmptyOrNilValueIsPresentInEveryOperator(t *testing.T) {
	t.Parallel()
	t.Run("no bytes", func(t *testing.T) { checkZeroIsPresent(t, codec.Bytes()) })
	t.Run("nil interface", func(t *testing.T) { checkZeroIsPresent(t, codec.JSON[any]()) })
}

func checkZeroIsPresent[T any](t *testing.T, c codec.Codec[T]) {
	var zero T
	app, text := flow.NewApp("app"), codec.String()
	eventTopic, tableTopic := goka.NewStream("events", c), goka.NewTable("table", c)
	events := flow.From(app, eventTopic)
	table := flow.MapTable(flow.FromTable(app, tableTopic).Store("read"), func(string, T) T { return zero }, c).Store("made")
	both := func(l, r *T) string { return fmt.Sprint(l != nil, r != nil) }
	right := func(l T, r *T) string { return both(&l, r) }
	same, keyOf := func(sum, _ T) T { return sum }, func(key string, _ T) string { return key }
	windows := flow.AggregateWindows("windows", events, window.Aggregation[T, T]{Windows: window.Sessions(time.Minute), Add: same, Merge: same}, c)
	closed := flow.Map(windows.Final.ToTable("final").Updates(), func(_ string, r window.Result[T]) T { return r.Value }, c).ToTable("closed")
	changes := flow.Changes("changes", table).ToTable("last-change")
	tables := []*flow.Table[string]{
		flow.OuterJoinTables("tables", table, closed, both, text),
		flow.OuterJoinTables("sums", flow.Aggregate("sum", events, same, c), flow.Regroup("groups", table, keyOf, same, same, c), both, text),
		flow.LeftJoinForeign("foreign", table, table, keyOf, right, text),
		flow.LeftJoinStreamTable("rows", events, table, right, text).ToTable("with-rows"),
		flow.OuterJoinStreams("streams", events, events, flow.Within{}, both, text).ToTable("pairs"),
		flow.MapTable(changes, func(_ string, c flow.Change[T]) string { return both(c.Before, c.After) }, text).Store("changed"),
	}
	tt := gokatest.New(t, gokatest.WithPartitions(1))
	gokatest.StartApp(tt, app)
	for _, at := range []time.Time{epoch, epoch.Add(time.Hour)} {
		tt.Send(tableTopic.Message("k", zero).WithTimestamp(at))
		tt.Send(eventTopic.Message("k", zero).WithTimestamp(at))
	}
	for _, table := range tables {
		equal(t, table.Topic().Name(), viewed(t, tt, table.Topic())["k"], "true true")
	}
}
