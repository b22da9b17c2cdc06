// Windows counts a web server's requests for each client and UTC hour, on an
// embedded broker, and prints the ten highest counts.
//
//	windows [-by client|section] [-days LOCATION] [FILE]
//
// With -by section the requests are still sent by client, and re-keyed by their path.
// With -days the windows are calendar days in a location, such as America/Los_Angeles.
// FILE is in Common Log Format, and "-" is standard input. Without one it counts
// a generated sample.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"
	_ "time/tzdata" // for a machine that has no time zones

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/demo"
	"github.com/goka/goka/demo/accesslog"
	"github.com/goka/goka/window"
)

const group = "hourly"

type request = accesslog.Request

// A question says what to count.
type question struct {
	bySection bool
	daysIn    *time.Location // nil for hours
}

func (q question) windows() window.Windows {
	if q.daysIn != nil {
		return window.Days(q.daysIn)
	}
	return window.Tumbling(time.Hour)
}

func (q question) format(start time.Time) string {
	if q.daysIn != nil {
		return start.In(q.daysIn).Format(time.DateOnly)
	}
	return start.Format(time.RFC3339)
}

// A keyWindow names a window.
type keyWindow struct {
	Key   string
	Start time.Time
}

type total struct {
	keyWindow
	Requests int64
}

var (
	openWindows   = goka.NewTable("hourly-table", window.Codec(codec.Int64()))
	closedWindows = goka.NewTable("hourly-totals", codec.JSON[total]())
)

func graph(q question) (*goka.Graph[window.State[int64]], error) {
	counts, err := window.NewAggregator(window.Aggregation[request, int64]{
		Windows: q.windows(),
		Grace:   time.Minute,
		Add:     func(n int64, _ request) int64 { return n + 1 },
		OnClose: func(e goka.Event, r window.Result[int64]) error {
			// With a key for each window, a result that is sent twice counts once.
			key := e.Key() + " " + r.Start.Format(time.RFC3339)
			e.Emit(closedWindows.Message(key, total{keyWindow{e.Key(), r.Start}, r.Value}))
			return nil
		},
		OnLate: func(e goka.Event, _ request) error {
			return fmt.Errorf("the request at %s came after its window was closed", e.EventTime().UTC())
		},
	})
	if err != nil {
		return nil, err
	}
	input := goka.On(accesslog.Requests, counts.OnMessage).EventTime(request.Time)
	if q.bySection {
		input = input.Rekey(func(_ string, r request) string { return r.Section })
	}
	// The whole file is sent before the count starts, so a partition that is quiet has nothing more to come.
	return goka.Define(group, openWindows).Input(input).OnTimer(counts.OnTimer).Output(closedWindows).IdleTimeout(time.Second), nil
}

func count(ctx context.Context, c *demo.Cluster, q question) (map[keyWindow]int64, error) {
	log, err := accesslog.Load(flag.Args())
	if err != nil {
		return nil, err
	}
	if err := accesslog.Send(ctx, c, log, closedWindows.Name()); err != nil {
		return nil, err
	}
	g, err := graph(q)
	if err != nil {
		return nil, err
	}
	p, err := goka.NewProcessor(c.Brokers, g, c.With()...)
	if err != nil {
		return nil, err
	}
	topics := []string{accesslog.Requests.Name()}
	if q.bySection {
		topics = append(topics, group+"-loop")
	}
	if err := c.RunUntilCaughtUp(ctx, p.Run, group, topics...); err != nil {
		return nil, err
	}

	counts := map[keyWindow]int64{}
	if err := demo.Each(ctx, c, closedWindows, func(_ string, t total) { counts[t.keyWindow] = t.Requests }); err != nil {
		return nil, err
	}
	// No later request has closed the last windows, nor any that are dated in the future.
	return counts, demo.Each(ctx, c, openWindows, func(key string, state window.State[int64]) {
		for _, r := range state.Open() {
			counts[keyWindow{key, r.Start}] = r.Value
		}
	})
}

func report(q question, counts map[keyWindow]int64) {
	ranked := slices.SortedFunc(maps.Keys(counts), func(a, b keyWindow) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a.Key, b.Key), a.Start.Compare(b.Start))
	})
	for _, w := range ranked[:min(10, len(ranked))] {
		fmt.Println(w.Key, q.format(w.Start), counts[w])
	}
	fmt.Println("windows:", len(ranked))
}

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, `usage: windows [-by client|section] [-days LOCATION] [FILE]
Counts requests by UTC hour or by day in a location, and by client or path. FILE is in Common Log Format, and "-" is standard input.`)
	}
	var q question
	flag.Func("by", "client or section", func(by string) error {
		q.bySection = by == "section"
		if !q.bySection && by != "client" {
			return errors.New("want client or section")
		}
		return nil
	})
	flag.Func("days", "a location", func(name string) (err error) {
		q.daysIn, err = time.LoadLocation(name)
		return err
	})
	flag.Parse()
	run := func(ctx context.Context, c *demo.Cluster) error {
		counts, err := count(ctx, c, q)
		if err == nil {
			report(q, counts)
		}
		return err
	}
	if err := demo.Run(nil, run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
