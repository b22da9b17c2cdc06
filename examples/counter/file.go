package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/demo"
)

// maxLineBytes keeps a line and its key within Kafka's default limit on a record.
const maxLineBytes = 500_000

// countFile counts the file that the arguments name, or else the sample.
func countFile(s settings, args []string) error {
	text, err := demo.Open(args, sample())
	if err != nil {
		return err
	}
	err = demo.Run(s.brokers, func(ctx context.Context, c *demo.Cluster) error { return countLines(ctx, c, s, text) }, s.client...)
	return errors.Join(err, text.Close())
}

// countLines sends a text through the service and prints the table that results.
func countLines(ctx context.Context, cluster *demo.Cluster, s settings, text io.Reader) error {
	s.brokers, s.client = cluster.Brokers, cluster.Options

	// What no flag names is made for this run alone, so each run counts from zero.
	named, suffix := map[string]bool{}, fmt.Sprintf("-%016x", rand.Uint64())
	flag.Visit(func(f *flag.Flag) { named[f.Name] = true })
	if !named["input"] {
		s.input += suffix
		cluster.DeleteAtEnd(s.input)
	}
	if !named["group"] {
		s.group += suffix
		cluster.DeleteAtEnd(s.table())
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
	counts, err := demo.PrintTop(ctx, cluster, goka.NewTable(s.table(), codec.Int64()))
	if err != nil {
		return err
	}
	var total int64
	for _, n := range counts {
		total += n
	}
	fmt.Printf("total: %d lines, %d keys\n", total, len(counts))
	return nil
}

func emitLines(ctx context.Context, s settings, text io.Reader) error {
	input := goka.NewStream(s.input, codec.String())
	emitter, err := goka.NewEmitter(s.brokers, s.client...)
	if err != nil {
		return err
	}
	err = eachLine(text, func(line string) error {
		return emitter.Emit(ctx, input.Message(strings.Fields(line)[0], line), nil)
	})
	return errors.Join(err, emitter.Close(ctx)) // Close waits for every acknowledgement
}

// eachLine calls visit for each line that is not blank. An error names its line.
func eachLine(text io.Reader, visit func(line string) error) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLineBytes)
	number := 1
	for ; lines.Scan(); number++ {
		line := strings.TrimSpace(lines.Text())
		if strings.Contains(line, "\r") {
			return fmt.Errorf("line %d holds a carriage return: lines must end in LF or CRLF", number)
		}
		if line == "" {
			continue
		}
		if err := visit(line); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d bytes", number, maxLineBytes)
	}
	return lines.Err()
}

// sample is a thousand clicks, most of them by a few users.
func sample() string {
	users := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.2, 1, 49)
	var text strings.Builder
	for range 1000 {
		fmt.Fprintf(&text, "user-%02d clicked\n", users.Uint64()+1)
	}
	return text.String()
}
