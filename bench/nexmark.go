//go:build unix

package main

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/examples/nexmark/queries"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/wait"
)

// These contenders run until they are stopped. The parent times them by their output, and all in the same way.

const flink = "Flink"

// nexmarkScenarios has one for each query. Their workload comes from the flags.
func nexmarkScenarios() (all []scenario) {
	for _, q := range queries.All {
		all = append(all, scenario{name: q.Name, query: &q, play: (*cluster).playQuery, contenders: []contender{
			{name: flink, java: &flinkQueries, peerTask: q.Name, emits: true, exactlyOnce: true},
			{name: "goka", run: func(ctx context.Context, j job) (result, error) { return runQuery(ctx, j, q) }, emits: true, exactlyOnce: true},
			{name: peer, java: &streamsQueries, peerTask: q.Name, emits: true, exactlyOnce: true},
		}})
	}
	return all
}

func (c *cluster) playQuery(ctx context.Context, s scenario, runs int) ([][]result, error) {
	want, err := c.events.prepare(ctx, c, *s.query)
	if err != nil {
		return nil, err
	}
	s.Brokers, s.Topic = c.brokers, c.events.topic
	return inTurn(s, runs, func(who contender) (result, error) {
		j := c.newJob(s, who)
		// Kafka Streams has tables for some results that are streams for the others, and gives keys only to those.
		out, err := newOutput(c.brokers, j.Output, *s.query, who.name == peer)
		if err != nil {
			return result{}, err
		}
		defer out.close()
		var seen timeline
		j.watch = func(ctx context.Context, pid int) error {
			stop := seen.record(ctx, c, j.Output, pid)
			// Reading the output would take cores from the contender, so that waits until it has nothing left to read.
			err := awaitNoLag(ctx, j, 5*samplePeriod)
			if err == nil {
				err = out.await(ctx, want)
			}
			return errors.Join(err, stop())
		}
		who.check = func(c *cluster, ctx context.Context, _ job) error {
			err := out.catchUp(ctx) // a surplus row may have come after the right ones
			if err == nil && out.digest != want {
				err = out.difference(c.events.answer(*s.query))
			}
			return err
		}
		r, err := c.measure(ctx, j, who, nil)
		if err == nil {
			err = seen.complete(&r, out.ends)
			r.Outputs = out.records
		}
		return r, err
	})
}

// runQuery runs with default options until its standard input is closed.
func runQuery(ctx context.Context, j job, q queries.Query) (r result, err error) {
	p, err := flow.NewProcessor(j.Brokers, q.App(j.Group, j.Topic, j.Output), goka.WithStateDir(j.Dir), quiet)
	if err != nil {
		return r, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() { // it ends with the process
		_, _ = io.Copy(io.Discard, os.Stdin) // an error too means that the parent has gone
		stop()
	}()
	first := make(chan time.Time)
	go func() {
		// Middleware would see the first message too, but would cost something for each.
		for !hasFetched(p) && wait.Sleep(ctx, 2*time.Millisecond) == nil {
			continue
		}
		first <- time.Now()
	}()
	err = p.Run(ctx)
	stop()
	r.First = <-first
	return r, err
}

func hasFetched(p *goka.Processor) bool {
	for _, partition := range stats.Of(p).Processor.Partitions {
		for _, input := range partition.Inputs {
			if input.Fetched > 0 || input.Handled > 0 {
				return true
			}
		}
	}
	return false
}
