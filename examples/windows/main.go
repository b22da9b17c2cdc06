// Windows counts a web server's requests for each client and UTC hour, on an
// embedded broker, and prints the ten highest counts.
//
//	windows [-by client|section] [FILE]
//
// With -by section the requests are still sent by client, and re-keyed by their path.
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

// A keyHour names a window.
type keyHour struct {
	Key  string
	Hour time.Time
}

type total struct {
	keyHour
	Requests int64
}

var (
	requests    = goka.NewStream("requests", codec.JSON[request]()) // by client
	openHours   = goka.NewTable("hourly-table", window.Codec(codec.Int64()))
	closedHours = goka.NewTable("hourly-totals", codec.JSON[total]())
)

func graph(bySection bool) (*goka.Graph[window.State[int64]], error) {
	counts, err := window.NewAggregator(window.Aggregation[request, int64]{
		Windows: window.Tumbling(time.Hour),
		Grace:   time.Minute,
		Add:     func(n int64, _ request) int64 { return n + 1 },
		OnClose: func(e goka.Event, r window.Result[int64]) error {
			// With a key for each window, a result that is sent twice counts once.
			key := e.Key() + " " + r.Start.Format(time.RFC3339)
			e.Emit(closedHours.Message(key, total{keyHour{e.Key(), r.Start}, r.Value}))
			return nil
		},
		OnLate: func(e goka.Event, _ request) error {
			return fmt.Errorf("the request at %s came after its hour was closed", e.EventTime().UTC())
		},
	})
	if err != nil {
		return nil, err
	}
	input := goka.On(requests, counts.OnMessage).EventTime(func(r request) time.Time { return time.Unix(r.UnixSeconds, 0) })
	if bySection {
		input = input.Rekey(func(_ string, r request) string { return r.Section })
	}
	// The whole file is sent before the count starts, so a partition that is quiet has nothing more to come.
	return goka.Define(group, openHours).Input(input).OnTimer(counts.OnTimer).Output(closedHours).IdleTimeout(time.Second), nil
}

func count(ctx context.Context, c *demo.Cluster, log []request, bySection bool) (map[keyHour]int64, error) {
	// A live stream is close to time order, and the grace covers the rest. A file
	// can be in any order, so it is replayed as the requests were made.
	slices.SortFunc(log, func(a, b request) int { return cmp.Compare(a.UnixSeconds, b.UnixSeconds) })
	if err := send(ctx, c, log); err != nil {
		return nil, err
	}
	g, err := graph(bySection)
	if err != nil {
		return nil, err
	}
	p, err := goka.NewProcessor(c.Brokers, g, c.With()...)
	if err != nil {
		return nil, err
	}
	topics := []string{requests.Name()}
	if bySection {
		topics = append(topics, group+"-loop")
	}
	if err := c.RunUntilCaughtUp(ctx, p.Run, group, topics...); err != nil {
		return nil, err
	}

	counts := map[keyHour]int64{}
	if err := demo.Each(ctx, c, closedHours, func(_ string, t total) { counts[t.keyHour] = t.Requests }); err != nil {
		return nil, err
	}
	// No later request has closed the last hours, nor any that are dated in the future.
	return counts, demo.Each(ctx, c, openHours, func(key string, state window.State[int64]) {
		for _, r := range state.Open() {
			counts[keyHour{key, r.Start}] = r.Value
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
		err = emitter.Emit(ctx, requests.Message(log[i].Client, log[i]), nil)
	}
	return errors.Join(err, emitter.Close(ctx))
}

func report(counts map[keyHour]int64) {
	ranked := slices.SortedFunc(maps.Keys(counts), func(a, b keyHour) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a.Key, b.Key), a.Hour.Compare(b.Hour))
	})
	for _, w := range ranked[:min(10, len(ranked))] {
		fmt.Println(w.Key, w.Hour.Format(time.RFC3339), counts[w])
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
		fmt.Fprintln(os.Stderr, `usage: windows [-by client|section] [FILE]
Counts requests by UTC hour, and by client or path. FILE is in Common Log Format, and "-" is standard input.`)
	}
	bySection := false
	flag.Func("by", "client or section", func(by string) error {
		bySection = by == "section"
		if !bySection && by != "client" {
			return errors.New("want client or section")
		}
		return nil
	})
	flag.Parse()
	log, err := load(flag.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	demo.Main(func(ctx context.Context, c *demo.Cluster) error {
		counts, err := count(ctx, c, log, bySection)
		if err == nil {
			report(counts)
		}
		return err
	})
}
