package flow_test

import (
	"errors"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

// A write outside Kafka is made idempotent by the id. Two events with one id would lose a write.
func TestEachEventOfAChainedStageHasAnIDOfItsOwn(t *testing.T) {
	t.Parallel()
	app, text := flow.NewApp("app").OnError(func(goka.Failure) goka.Action { return goka.Retry(0) }), codec.String()
	ids, runs := map[string]string{}, map[string]int{} // by the stage and event
	save := func(stage string, events *flow.Stream[string]) {
		flow.Process(stage, events, flow.Handler[string, string, string]{State: text, Output: text,
			OnMessage: func(ctx *goka.Context[string], event string, _ func(string, string)) error {
				name := stage + " " + event
				if runs[name]++; runs[name] == 1 {
					ids[name] = ctx.ID()
					return errors.New("the database is down")
				}
				equal(t, "the id of "+name+" in a retry", ctx.ID(), ids[name])
				return nil
			}})
	}
	events := flow.From(app, clicks)
	parts := flow.FlatMap(events, func(_, click string) []string { return []string{click + "1", click + "2"} }, text)
	save("parts", parts)
	save("rows", parts.ToTable("latest").Updates())
	kept := events.ToTable("kept").Updates() // so that the windows have no inbox
	for _, name := range []string{"windows", "twin"} {
		windows := flow.AggregateWindows(name, kept, window.Count[string](window.Tumbling(time.Minute), 0), codec.Int64())
		save("closed-"+name, flow.Map(windows.Final, func(_ string, r window.Result[int64]) string { return r.Start.String() }, text))
	}

	tt := gokatest.New(t, gokatest.WithPartitions(1))
	gokatest.StartApp(tt, app)
	for i, click := range []string{"a", "b", "c"} {
		tt.Send(clicks.Message("k", click).WithTimestamp(epoch.Add(time.Duration(i) * time.Hour)))
	}
	equal(t, "events", len(ids), 6+6+2+2)
	owners := map[string]string{"": "a visit"}
	for name, id := range ids {
		if other, taken := owners[id]; taken || runs[name] < 2 {
			t.Errorf("%s has run %d times, and shares the id %q with %q", name, runs[name], id, other)
		}
		owners[id] = name
	}
}
