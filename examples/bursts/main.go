// Bursts finds the clients of a web server that have made the most requests within
// ten seconds. It uses a sliding window, on an embedded broker, and prints the top ten.
//
//	bursts [FILE]
//
// FILE is in Common Log Format, and "-" is standard input. Without one it reads
// a generated sample.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/demo"
	"github.com/goka/goka/demo/accesslog"
	"github.com/goka/goka/window"
)

const group = "bursts"

var (
	recent = goka.NewTable("bursts-table", window.Codec(codec.Int64()))
	rates  = goka.NewStream("rates", codec.Int64()) // a client's requests in the ten seconds up to one of them
	peaks  = goka.NewTable("peaks-table", codec.Int64())
)

func rateGraph() (*goka.Graph[window.State[int64]], error) {
	counts, err := window.NewAggregator(window.Aggregation[accesslog.Request, int64]{
		Windows: window.Sliding(10 * time.Second),
		Grace:   time.Minute,
		Add:     func(n int64, _ accesslog.Request) int64 { return n + 1 },
		Merge:   func(a, b int64) int64 { return a + b },
		OnUpdate: func(e goka.Event, r window.Result[int64]) error {
			e.Emit(rates.Message(e.Key(), r.Value))
			return nil
		},
		OnLate: func(e goka.Event, _ accesslog.Request) error {
			return fmt.Errorf("the request at %s came after its window was closed", e.EventTime().UTC())
		},
	})
	if err != nil {
		return nil, err
	}
	input := goka.On(accesslog.Requests, counts.OnMessage).EventTime(accesslog.Request.Time)
	return goka.Define(group, recent).Input(input).OnTimer(counts.OnTimer).Output(rates), nil
}

// keepPeak gives the same result for a rate that is sent twice.
func keepPeak(ctx *goka.Context[int64], rate int64) error {
	if rate > ctx.Value() {
		ctx.SetValue(rate)
	}
	return nil
}

func run[S any](ctx context.Context, c *demo.Cluster, g *goka.Graph[S], group, input string) error {
	p, err := goka.NewProcessor(c.Brokers, g, c.With()...)
	if err != nil {
		return err
	}
	return c.RunUntilCaughtUp(ctx, p.Run, group, input)
}

func printPeaks(ctx context.Context, c *demo.Cluster) error {
	log, err := accesslog.Load(flag.Args())
	if err != nil {
		return err
	}
	g, err := rateGraph()
	if err != nil {
		return err
	}
	if err := accesslog.Send(ctx, c, log, rates.Name()); err != nil {
		return err
	}
	if err := run(ctx, c, g, group, accesslog.Requests.Name()); err != nil {
		return err
	}
	if err := run(ctx, c, goka.Define("peaks", peaks).Input(goka.On(rates, keepPeak)), "peaks", rates.Name()); err != nil {
		return err
	}
	_, err = demo.PrintTop(ctx, c, peaks)
	return err
}

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, `usage: bursts [FILE]
Prints the clients with the most requests within ten seconds. FILE is in Common Log Format, and "-" is standard input.`)
	}
	flag.Parse()
	if err := demo.Run(nil, printPeaks); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
