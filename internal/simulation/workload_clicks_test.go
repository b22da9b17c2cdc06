package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/codec"
	handler "github.com/goka/goka/context"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/window"
)

// In the clicks workload, yesterday's clicks change their key and are then gathered in
// windows. They do so through the loop, a second group or an app. Each partition
// of the input is in order, so no click may be late, whichever is read the fastest.
type clickWindows struct {
	world  *world
	clicks map[string]click
	want   map[string][]string // the clicks of each window
	closed map[string]int
}

type click struct {
	page string
	at   time.Time
}

const windowSize = 10 * time.Minute

var (
	clicks        = graph.NewStream("clicks", codec.String())
	clicksByPage  = graph.NewStream("clicks-by-page", codec.String())
	closedWindows = graph.NewStream("closed-windows", codec.String())
	windowTable   = graph.NewTable("windows-table", window.Codec(codec.String()))
)

func windowName(page string, at time.Time) string {
	return page + at.UTC().Truncate(windowSize).Format(" 15:04")
}

func newClickWindows(w *world) workload {
	s := &clickWindows{world: w, clicks: map[string]click{}, want: map[string][]string{}, closed: map[string]int{}}
	partitions, exactlyOnce := anyOf[int32](w, 2, 3), true
	if w.oneIn(3) {
		w.deployApp(s.app(), partitions)
	} else {
		exactlyOnce = s.deployGraphs(partitions).exactlyOnce
	}
	for number := range partitions {
		w.topics[closedWindows.Name()][number].onAppend = func(r record.Record) { s.checkClosed(r, exactlyOnce) }
		s.produce(w.topics[clicks.Name()][number])
	}
	return s
}

func (s *clickWindows) timeOf(name string) time.Time { return s.clicks[name].at }
func (s *clickWindows) pageOf(_, name string) string { return s.clicks[name].page }
func addName(names, name string) string              { return names + " " + name }

// app gathers the clicks in shorter windows first, so that timers fire in two stages.
func (s *clickWindows) app() *flow.App {
	app := flow.NewApp("windows").IdleTimeout(time.Hour)
	gather := func(name string, clicks *flow.Stream[string], size, grace time.Duration) *flow.Stream[window.Result[string]] {
		return flow.AggregateWindows(name, clicks, window.Aggregation[string, string]{Windows: window.Tumbling(size), Grace: grace, Add: addName}, codec.String()).Final
	}
	names := func(_ string, r window.Result[string]) string { return r.Value }
	short := gather("short", flow.FromTimed(app, clicks, s.timeOf).KeyBy(s.pageOf), windowSize/5, anyOf(s.world, 0, 2*time.Hour))
	long := gather("long", flow.Map(short, names, codec.String()), windowSize, 0)
	flow.Map(long.KeyBy(func(page string, r window.Result[string]) string { return windowName(page, r.Start) }), names, codec.String()).To(closedWindows)
	return app
}

// deployGraphs returns the group with the windows.
func (s *clickWindows) deployGraphs(partitions int32) *group {
	w := s.world
	aggregator, err := window.NewAggregator(window.Aggregation[string, string]{
		Windows: window.Tumbling(windowSize),
		Add:     addName,
		OnClose: func(e handler.Event, r window.Result[string]) error {
			e.Emit(closedWindows.Message(windowName(e.Key(), r.Start), r.Value))
			return nil
		},
		OnLate: func(_ handler.Event, name string) error { return fmt.Errorf("click %s is late", name) },
	})
	w.must(err)
	input := graph.On(clicks, aggregator.OnMessage).EventTime(s.timeOf).Rekey(s.pageOf)
	if w.oneIn(2) {
		relay := func(ctx *handler.Context[graph.None], name string) error {
			ctx.Emit(clicksByPage.Message(s.clicks[name].page, name))
			return nil
		}
		p, err := topology.Of(graph.Stateless("relay").Input(graph.On(clicks, relay).EventTime(s.timeOf)).Output(clicksByPage).EmitIDs().IdleTimeout(time.Hour))
		w.must(err)
		w.deploy(p, partitions).startAtRandom()
		input = graph.On(clicksByPage, aggregator.OnMessage).EventTime(s.timeOf).AlignWith("relay").Dedup(time.Hour)
	}
	p, err := topology.Of(graph.Define("windows", windowTable).Input(input).OnTimer(aggregator.OnTimer).Output(closedWindows).IdleTimeout(time.Hour))
	w.must(err)
	g := w.deploy(p, partitions)
	g.startAtRandom()
	return g
}

func (s *clickWindows) produce(l *log) {
	w, at := s.world, beginning.Add(-24*time.Hour)
	send := func(name string, c click) {
		s.clicks[name] = c
		l.append(record.Record{Key: []byte("user"), Value: []byte(name)})
	}
	w.inBursts(15, func(n int) {
		at = at.Add(w.between(time.Second, windowSize)).Truncate(time.Second)
		name, c := fmt.Sprint("c", l.partition, ".", n), click{w.anyKey(), at}
		s.want[windowName(c.page, at)] = append(s.want[windowName(c.page, at)], name)
		send(name, c)
	})
	w.after(stormTime, func() {
		for _, page := range keys { // these close all windows but their own
			send(fmt.Sprint("last", l.partition, page), click{page, beginning.Add(-time.Hour)})
		}
	})
}

func (s *clickWindows) checkClosed(r record.Record, exactlyOnce bool) {
	name, got := string(r.Key), strings.Fields(string(r.Value))
	slices.Sort(got)
	slices.Sort(s.want[name])
	s.closed[name]++
	s.world.require(slices.Equal(got, s.want[name]), "window %s closes with %v, and should have %v", name, got, s.want[name])
	s.world.require(s.closed[name] == 1 || !exactlyOnce, "window %s closes twice", name)
}

func (s *clickWindows) missing() error {
	if len(s.closed) < len(s.want) {
		return fmt.Errorf("only %d of %d windows have closed", len(s.closed), len(s.want))
	}
	return nil
}
