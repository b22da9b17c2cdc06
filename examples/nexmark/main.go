// Nexmark runs a query of the Nexmark benchmark on an embedded broker, and prints its rows in any order.
// The pipelines are in package queries.
//
//	nexmark -query NAME [-brokers ADDRESSES] [FILE]
//
// FILE has an event on each line, and "-" is standard input. Without one it generates events. Times are Unix milliseconds:
//
//	{"person": {"id": 1, "state": "OR", "time": 1709208000000}}
//	{"auction": {"id": 7, "seller": 1, "category": 10, "time": 1709208000000, "expires": 1709208060000}}
//	{"bid": {"auction": 7, "bidder": 2, "price": 100, "time": 1709208001000}}
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/goka/goka/demo"
	"github.com/goka/goka/examples/nexmark/job"
	"github.com/goka/goka/examples/nexmark/queries"
	"github.com/goka/goka/flow"
)

func findQuery(name string) (queries.Query, error) {
	var names []string
	for _, q := range queries.All {
		if q.Name == name {
			return q, nil
		}
		names = append(names, q.Name)
	}
	return queries.Query{}, fmt.Errorf("-query must be one of %s, but is %q", strings.Join(names, ", "), name)
}

// process runs the job's app until all its rows are written.
func process(ctx context.Context, j *job.Job, latest time.Time) error {
	p, err := flow.NewProcessor(j.Cluster.Brokers, j.App(), j.Cluster.With()...)
	if err != nil {
		return err
	}
	both, ctx := errgroup.WithContext(ctx)
	running, stop := context.WithCancel(ctx)
	both.Go(func() error { return p.Run(running) })
	both.Go(func() error {
		defer stop()
		return j.AwaitEnd(ctx, latest)
	})
	return both.Wait()
}

func answer(ctx context.Context, c *demo.Cluster, q queries.Query, events []queries.Event) (rows []string, err error) {
	j, err := job.New(c, q, "nexmark-"+q.Name+"-"+rand.Text()[:8])
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, j.Close()) }()
	if err := cmp.Or(j.Create(ctx, j.Input), j.Create(ctx, j.Output)); err != nil {
		return nil, err
	}
	_, latest := timeSpan(events)
	if err := cmp.Or(j.Send(ctx, events), j.End(ctx, latest)); err != nil {
		return nil, err
	}
	if err := process(ctx, j, latest); err != nil {
		return nil, err
	}
	return j.Rows(ctx)
}

func load(q queries.Query) ([]queries.Event, error) {
	var sample []byte
	if flag.NArg() == 0 {
		sample = bytes.Join(slices.Collect(queries.Generate(1, 10_000, 250)), []byte("\n"))
	}
	file, err := demo.Open(flag.Args(), string(sample))
	if err != nil {
		return nil, err
	}
	events, err := readEvents(file, q)
	return events, errors.Join(err, file.Close())
}

func run(query string, brokers []string) error {
	q, err := findQuery(query)
	if err != nil {
		return err
	}
	events, err := load(q)
	if err != nil {
		return err
	}
	moved, err := shiftFor(q, events, time.Now())
	if err != nil {
		return err
	}
	moved.apply(events)
	return demo.Run(brokers, func(ctx context.Context, c *demo.Cluster) error {
		rows, err := answer(ctx, c, q, events)
		if err != nil {
			return err
		}
		out := bufio.NewWriter(os.Stdout)
		for _, row := range rows {
			_, _ = fmt.Fprintln(out, moved.undo(q, row)) // Flush reports any error
		}
		return out.Flush()
	})
}

func main() {
	query := flag.String("query", "", "the query's `name`, such as q5")
	brokers := flag.String("brokers", "", "comma-separated `addresses` (default: an embedded broker)")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, `usage: nexmark -query NAME [-brokers ADDRESSES] [FILE]
Prints the rows of a Nexmark query. FILE has a JSON event on each line, and "-" is standard input. Without one it generates events.`)
		flag.PrintDefaults()
	}
	flag.Parse()
	if err := run(*query, strings.FieldsFunc(*brokers, func(r rune) bool { return r == ',' })); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
