// Windows counts a web server's requests for each client and UTC hour, on an
// embedded broker, and prints the ten highest counts.
//
//	windows [FILE]
//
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

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/examples/internal/demo"
	"github.com/goka/goka/window"
)

const group = "hourly"

// A clientHour names a window.
type clientHour struct {
	Client string
	Hour   time.Time
}

type total struct {
	clientHour
	Requests int64
}

var (
	requests    = goka.NewStream("requests", codec.Int64()) // by client, the time in Unix seconds
	openHours   = goka.NewTable("hourly-table", window.Codec(codec.Int64()))
	closedHours = goka.NewTable("hourly-totals", codec.JSON[total]())
)

func graph() (*goka.Graph[window.State[int64]], error) {
	counts, err := window.NewAggregator(window.Aggregation[int64, int64]{
		Windows: window.Tumbling(time.Hour),
		Grace:   time.Minute,
		Add:     func(n, _ int64) int64 { return n + 1 },
		OnClose: func(e goka.Event, r window.Result[int64]) error {
			// With a key for each window, a result that is sent twice counts once.
			key := e.Key() + " " + r.Start.Format(time.RFC3339)
			e.Emit(closedHours.Message(key, total{clientHour{e.Key(), r.Start}, r.Value}))
			return nil
		},
		OnLate: func(e goka.Event, _ int64) error {
			return fmt.Errorf("the request at %s came after its hour was closed", e.EventTime().UTC())
		},
	})
	if err != nil {
		return nil, err
	}
	input := goka.On(requests, counts.OnMessage).EventTime(func(seconds int64) time.Time { return time.Unix(seconds, 0) })
	return goka.Define(group, openHours).Input(input).OnTimer(counts.OnTimer).Output(closedHours), nil
}

func count(ctx context.Context, c *demo.Cluster, log []request) (map[clientHour]int64, error) {
	// A live stream is close to time order, and the grace covers the rest. A file
	// can be in any order, so it is replayed as the requests were made.
	slices.SortFunc(log, func(a, b request) int { return cmp.Compare(a.unixSeconds, b.unixSeconds) })
	if err := send(ctx, c, log); err != nil {
		return nil, err
	}
	g, err := graph()
	if err != nil {
		return nil, err
	}
	p, err := goka.NewProcessor(c.Brokers, g, c.With()...)
	if err != nil {
		return nil, err
	}
	if err := c.RunUntilCaughtUp(ctx, p.Run, group, requests.Name()); err != nil {
		return nil, err
	}

	counts := map[clientHour]int64{}
	if err := demo.Each(ctx, c, closedHours, func(_ string, t total) { counts[t.clientHour] = t.Requests }); err != nil {
		return nil, err
	}
	// No later request has closed the last hours, nor any that are dated in the future.
	return counts, demo.Each(ctx, c, openHours, func(client string, state window.State[int64]) {
		for _, r := range state.Open() {
			counts[clientHour{client, r.Start}] = r.Value
		}
	})
}

func send(ctx context.Context, c *demo.Cluster, log []request) error {
	emitter, err := goka.NewEmitter(c.Brokers, c.Options...)
	if err != nil {
		return err
	}
	err = c.CreateTopics(ctx, requests.Name(), closedHours.Name())
	for i := 0; i < len(log) && err == nil; i++ {
		err = emitter.Emit(ctx, requests.Message(log[i].client, log[i].unixSeconds), nil)
	}
	return errors.Join(err, emitter.Close(ctx))
}

func report(counts map[clientHour]int64) {
	ranked := slices.SortedFunc(maps.Keys(counts), func(a, b clientHour) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a.Client, b.Client), a.Hour.Compare(b.Hour))
	})
	for _, w := range ranked[:min(10, len(ranked))] {
		fmt.Println(w.Client, w.Hour.Format(time.RFC3339), counts[w])
	}
	fmt.Println("windows:", len(ranked))
}

func load(args []string) (_ []request, err error) {
	switch {
	case len(args) == 0:
		return readLog(sample(), os.Stderr)
	case len(args) > 1:
		return nil, fmt.Errorf("want at most one FILE, but got %q", args)
	}
	file, err := demo.Open(args[0])
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	return readLog(file, os.Stderr)
}

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, `usage: windows [FILE]
Counts requests by client and UTC hour. FILE is in Common Log Format, and "-" is standard input.`)
	}
	flag.Parse()
	log, err := load(flag.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	demo.Main(func(ctx context.Context, c *demo.Cluster) error {
		counts, err := count(ctx, c, log)
		if err == nil {
			report(counts)
		}
		return err
	})
}
