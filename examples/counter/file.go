package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/examples/internal/demo"
)

// countFile sends a file through the service and prints the table that results.
func countFile(ctx context.Context, s settings, name string) (err error) {
	text := sample()
	if name != "" {
		if text, err = demo.Open(name); err != nil {
			return err
		}
	}
	defer func() { err = errors.Join(err, text.Close()) }()

	cluster, err := demo.Connect(s.brokers, s.client)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	s.brokers, s.client = cluster.Brokers, cluster.Options

	// What no flag names is made for this run alone, so each run counts from zero.
	named := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { named[f.Name] = true })
	if !named["input"] {
		s.input = cluster.Scratch(s.input)
	}
	if !named["group"] {
		s.group = cluster.Scratch(s.group)
		cluster.DeleteOnClose(s.table())
	}
	s.dir = cmp.Or(s.dir, cluster.Dir)

	if err := cluster.CreateTopics(ctx, s.input, s.output); err != nil {
		return err
	}
	if err := emitLines(ctx, s, text); err != nil {
		return err
	}
	service := func(ctx context.Context) error { return serve(ctx, s) }
	if err := cluster.RunUntilCaughtUp(ctx, service, s.group, s.input); err != nil {
		return err
	}
	counts := map[string]int64{}
	err = demo.Each(ctx, cluster, goka.NewTable(s.table(), codec.Int64()), func(key string, n int64) { counts[key] = n })
	if err == nil {
		report(counts)
	}
	return err
}

func emitLines(ctx context.Context, s settings, text io.Reader) error {
	input := goka.NewStream(s.input, codec.String())
	emitter, err := goka.NewEmitter(s.brokers, s.client...)
	if err != nil {
		return err
	}
	err = demo.EachLine(text, func(line string) error {
		return emitter.Emit(ctx, input.Message(strings.Fields(line)[0], line), nil)
	})
	return errors.Join(err, emitter.Close(ctx)) // Close waits for every acknowledgement
}

func report(counts map[string]int64) {
	keys := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	var total int64
	for i, key := range keys {
		total += counts[key]
		if i < 10 {
			fmt.Println(key, counts[key])
		}
	}
	fmt.Printf("total: %d lines, %d keys\n", total, len(keys))
}

// sample is a thousand clicks, most of them by a few users.
func sample() io.ReadCloser {
	users := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.2, 1, 49)
	var text strings.Builder
	for range 1000 {
		fmt.Fprintf(&text, "user-%02d clicked\n", users.Uint64()+1)
	}
	return io.NopCloser(strings.NewReader(text.String()))
}
