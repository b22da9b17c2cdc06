package flow_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/window"
)

func TestMistakesAreNamed(t *testing.T) {
	hourly := window.Count[string](window.Tumbling(time.Hour), 0)
	for want, build := range map[string]func(*flow.App, *flow.Stream[string]){
		"two stages are named n":     func(_ *flow.App, s *flow.Stream[string]) { flow.Count("n", s); s.ToTable("n") },
		`"a.b" is not a name`:        func(_ *flow.App, s *flow.Stream[string]) { flow.Count("a.b", s) },
		"clicks is brought into":     func(app *flow.App, _ *flow.Stream[string]) { flow.From(app, clicks) },
		"after clicks has no codec":  func(_ *flow.App, s *flow.Stream[string]) { flow.Count("n", flow.Map(s, byValue, nil)) },
		"app.n.table has no codec":   func(_ *flow.App, s *flow.Stream[string]) { flow.AggregateWindows("n", s, hourly, nil) },
		"after clicks was given nil": func(_ *flow.App, s *flow.Stream[string]) { s.KeyBy(nil) },
		"belongs to app other":       func(_ *flow.App, s *flow.Stream[string]) { s.Merge(flow.From(flow.NewApp("other"), views)) },
		"stage n takes regions": func(_ *flow.App, s *flow.Stream[string]) {
			flow.JoinStreamTable("n", s, flow.FromTable(flow.NewApp("other"), regions), byValue, codec.String())
		},
		"read by both sources and n": func(app *flow.App, s *flow.Stream[string]) { flow.FromTable(app, s.ToTable("n").Topic()) },
		"is the table of stage n":    func(app *flow.App, s *flow.Stream[string]) { flow.FromTable(app, regions).To(s.ToTable("n").Topic()) },
		"not made by NewStream":      func(_ *flow.App, s *flow.Stream[string]) { s.To(goka.Stream[string]{}) },
		"stage n: window.NewJoiner": func(_ *flow.App, s *flow.Stream[string]) {
			flow.JoinStreams("n", s, s, flow.Within{Grace: -1}, byValue, codec.String())
		},
		"there are no Windows": func(_ *flow.App, s *flow.Stream[string]) {
			flow.AggregateWindows("n", s, window.Count[string](window.Windows{}, 0), codec.Int64())
		},
		"stage n: the grace is -1s":         func(_ *flow.App, s *flow.Stream[string]) { s.Ordered("n", -time.Second) },
		"stage n: the window is 0s":         func(_ *flow.App, s *flow.Stream[string]) { s.DedupBy("n", 0, strings.ToLower) },
		"stage n: the interval is 0s":       func(app *flow.App, _ *flow.Stream[string]) { flow.FromTable(app, regions).Throttle("n", 0) },
		"the time for Expire is 0s":         func(_ *flow.App, s *flow.Stream[string]) { flow.Count("n", s, flow.Expire(0)) },
		"n was given a zero StageOption":    func(_ *flow.App, s *flow.Stream[string]) { s.ToTable("n", flow.StageOption{}) },
		"n: Dedup must directly follow its": func(_ *flow.App, s *flow.Stream[string]) { s.KeyBy(byValue).Dedup("n", time.Hour) },
		"stage n: the retention is 0s": func(app *flow.App, s *flow.Stream[string]) {
			flow.JoinAsOf("n", s, flow.FromTable(app, regions), flow.AsOf{}, byValue, codec.String())
		},
		"stage n: the grace is -1h": func(app *flow.App, s *flow.Stream[string]) {
			flow.JoinAsOf("n", s, flow.FromTable(app, regions), flow.AsOf{Retention: time.Hour, Grace: -time.Hour}, byValue, codec.String())
		},
		"source orders has order as json, but its RowTime is a func(string)": func(app *flow.App, _ *flow.Stream[string]) {
			flow.FromTable(app, orders, flow.RowTime(validFrom))
		},
		"RowTime is for a table":      func(app *flow.App, _ *flow.Stream[string]) { flow.From(app, views, flow.RowTime(validFrom)) },
		"after regions was given nil": func(app *flow.App, _ *flow.Stream[string]) { flow.FromTable(app, regions, flow.RowTime[string](nil)) },
		"idle timeout 0s":             func(app *flow.App, _ *flow.Stream[string]) { app.IdleTimeout(0) },
		"give it one with Store": func(app *flow.App, s *flow.Stream[string]) {
			flow.FromTable(app, flow.MapTable(s.ToTable("n"), byValue, codec.String()).Topic())
		},
		"the app was in use already": func(app *flow.App, s *flow.Stream[string]) {
			_, err := flow.NewProcessor([]string{"unused"}, app)
			kafkatest.Must(t, err)
			s.To(results)
		},
	} {
		app := flow.NewApp("app")
		build(app, flow.From(app, clicks))
		_, err := flow.NewProcessor([]string{"unused"}, app)
		failsWith(t, err, `app "app"`, want)
	}
	for want, app := range map[string]*flow.App{"not made by NewApp": nil, "there is no input": flow.NewApp("app")} {
		_, err := flow.NewProcessor([]string{"unused"}, app)
		failsWith(t, err, want)
	}
}

// All of this is stored in Kafka, and every later release must read it.
func TestTopicsDescriptionsAndFormatsStayAsTheyAre(t *testing.T) {
	app := flow.NewApp("a")
	events, table := flow.From(app, clicks), flow.FromTable(app, regions)
	flow.Regroup("r", flow.JoinForeign("f", table, table, byValue, byValue, codec.String()), byValue, byValue, byValue, codec.String())
	flow.JoinStreams("s", events, events, flow.Within{}, byValue, codec.String())
	flow.JoinStreamTable("t", events, flow.LeftJoinTables("j", table, flow.FromTable(app, orders), leftPair, codec.String()), byValue, codec.String())
	flow.AggregateWindows("w", events, window.Count[string](window.Weeks(time.UTC, time.Monday), 0), codec.Int64()).Updates.ToTable("u")
	flow.Count("c", flow.Changes("d", table))
	isAsRecorded(t, app, "testdata/stages.txt", regions.Message("k", "k"), clicks.Message("k", "v").WithTimestamp(epoch))
}

// isAsRecorded compares what an app's commits say of its stages, and the last value in each of its topics, with a file.
func isAsRecorded(t *testing.T, app *flow.App, file string, messages ...goka.Message) {
	t.Helper()
	whole, err := topology.Of(app)
	kafkatest.Must(t, err)
	for _, stage := range whole.Nodes {
		for _, in := range stage.Inputs {
			for i := range in.Takes.Edges {
				in.Takes.Edges[i].Unchained = true // so that each inlet's bytes can be seen in its inbox
			}
		}
	}
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	tt.Send(messages...)

	got := ""
	last := func(topic string) (value string) {
		for _, r := range gokatest.Records(tt, goka.NewStream(topic, codec.String())) {
			value = r.Value
		}
		return value
	}
	for _, stage := range whole.Nodes[1:] {
		got += fmt.Sprintf("%s: %s %q\n", stage.Table.Name, stage.Keeps, last(stage.Table.Name))
		for _, in := range stage.Inputs {
			got += fmt.Sprintf("  %s: %s %q\n", in.Name, in.Takes.Reads, last(in.Name))
		}
	}
	want, err := os.ReadFile(file)
	kafkatest.Must(t, err)
	equal(t, "the stages", got, strings.ReplaceAll(string(want), "\r\n", "\n"))
}
