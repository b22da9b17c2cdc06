package main

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/metrics"
	"github.com/goka/goka/web"
	"github.com/goka/goka/window"
)

// A visitsApp has each operator that keeps timers or collections. A visit has its page as its key, and its user as its value.
type visitsApp struct {
	*flow.App
	best    goka.Table[[]goka.Entry[int64]]
	first   goka.Table[[]string]
	calm    goka.Table[int64]
	leaders goka.Table[window.State[[]string]]
	recent  goka.Table[window.State[int64]]
}

var lastDay = window.Count[string](window.Sliding(24*time.Hour), 0)

func newVisitsApp(name, input string) visitsApp {
	a, days := visitsApp{App: flow.NewApp(name)}, window.Days(time.UTC)
	userOf := func(user string) string { return user }
	once := flow.From(a.App, goka.NewStream(input, codec.String())).Dedup("once", time.Hour)
	visits, _ := once.DedupBy("fresh", time.Hour, userOf).Ordered("sorted", time.Minute)
	users := flow.CountDistinct("users", visits, userOf, flow.Expire(48*time.Hour))
	a.best = flow.Top("best", users, func(string, int64) string { return "all" }, 1, flow.Highest(func(n int64) int64 { return n })).Topic()
	a.calm = users.Throttle("calm", 10*time.Millisecond).Topic()
	a.first = flow.TopEvents("first", visits, 2, flow.Lowest(userOf)).Topic()
	a.leaders = flow.TopWindows("leaders", visits, days, 0, 1, flow.Highest(userOf)).Open
	a.recent = flow.AggregateWindows("recent", visits, lastDay, codec.Int64()).Open
	flow.AggregateWindows("daily", visits, window.CountDistinct(days, 0, userOf), codec.Int64())
	both := func(l, r string) string { return l + r }
	sameDay := flow.JoinStreams("same-day", visits, visits, flow.Within{Windows: days}, both, codec.String())
	flow.Count("pairs", flow.JoinStreams("near", sameDay, visits, flow.Within{Retention: 24 * time.Hour}, both, codec.String()))
	return a
}

func served(h http.Handler, target string) string {
	answer := httptest.NewRecorder()
	h.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, target, nil))
	return answer.Body.String()
}

// watch runs a view until the test ends, and lets the inspector read it.
func watch[T any](p *pipeline, inspector *web.Inspector, table goka.Table[T]) *goka.View[T] {
	v, err := goka.NewView(p.Brokers, table, goka.WithStateDir(p.t.TempDir()), goka.WithLogger(slog.New(slog.DiscardHandler)))
	kafkatest.Must(p.t, err)
	ended := make(chan error, 1)
	go func() { ended <- v.Run(p.t.Context()) }()
	p.t.Cleanup(func() { kafkatest.Must(p.t, <-ended) })
	web.EnableLookup(inspector, table.Name(), v)
	return v
}

func TestAnAppOfAllOperatorsIsViewedInspectedDumpedAndReset(t *testing.T) {
	t.Parallel()
	const partitions = 3
	c := kafkatest.New(t)
	p := &pipeline{Cluster: c, t: t, name: c.Name("app"), input: c.Create(c.Name("in"), partitions, "retention.ms=-1"), dir: t.TempDir()}
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for i, visit := range []string{"a ann", "a ann", "a bob", "b ann", "a cy"} {
		page, user, _ := strings.Cut(visit, " ")
		r := kafkatest.Record(p.input, int32(i%partitions), page, user)
		r.Timestamp = start.Add(time.Duration(i) * 10 * time.Minute)
		p.Produce(r)
	}
	for n := range int32(partitions) {
		r := kafkatest.Record(p.input, n, "c", "waits")
		r.Timestamp = start.Add(time.Hour)
		p.Produce(r)
	}
	app := newVisitsApp(p.name, p.input)
	run := func(while func(*goka.Processor)) {
		processor, err := flow.NewProcessor(p.Brokers, app.App,
			goka.WithStateDir(p.dir), goka.WithCommitInterval(20*time.Millisecond), goka.WithLogger(slog.New(slog.DiscardHandler)))
		kafkatest.Must(t, err)
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error, 1)
		go func() { ended <- processor.Run(ctx) }()
		defer func() {
			stop()
			kafkatest.Must(t, <-ended)
		}()
		kafkatest.Must(t, processor.WaitReady(ctx))
		kafkatest.Eventually(t, "all visits are paired", func() bool { return maps.Equal(p.Table(p.own("pairs.table")), map[string]string{"a": "27", "b": "1"}) })
		while(processor)
	}
	run(func(processor *goka.Processor) {
		inspector := web.NewInspector(processor)
		watch(p, inspector, app.best)
		watch(p, inspector, app.first)
		watch(p, inspector, app.calm)
		watch(p, inspector, app.leaders)
		for _, want := range []struct{ stage, key, text string }{
			{"best", "all", `[{\"Key\":\"a\",\"Value\":3}]`}, {"first", "a", `[\"ann\",\"bob\"]`}, {"calm", "a", `"value":"3"`}, {"leaders", "a", "[cy]"},
		} {
			kafkatest.Eventually(t, "the inspector shows stage "+want.stage, func() bool {
				return strings.Contains(served(inspector, "/?table="+p.own(want.stage+".table")+"&key="+want.key), want.text)
			})
		}
		recent := watch(p, inspector, app.recent)
		kafkatest.Eventually(t, "a day later the sliding window has lost the first visit", func() bool {
			w, _, err := lastDay.At(recent, "a", start.Add(24*time.Hour+15*time.Minute))
			return err == nil && w.Value == 2
		})
		collector, registry := metrics.NewCollector(), prometheus.NewPedanticRegistry()
		kafkatest.Must(t, registry.Register(collector), collector.Add("app", processor))
		timers := regexp.MustCompile(`goka_timers_pending{.*\.sorted\.table"} 2\n`)
		kafkatest.Eventually(t, "the metrics have the timers of the visit that waits", func() bool {
			return timers.MatchString(served(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), "/"))
		})
	})
	equal(t, "the dump has the visit that waits", strings.Contains(p.tool("dump", p.own("sorted.table")), `"key":"c","collection":"waiting"`), true)
	equal(t, "the dump has the ids", strings.Count(p.tool("dump", p.own("users.table")), `"entry":"ann"`), 2)

	p.tool(p.reset("-empty-app")...)
	run(func(*goka.Processor) {})
}
