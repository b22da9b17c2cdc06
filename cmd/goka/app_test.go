package main

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
)

func TestAnAppIsDescribedAndEmptiedThroughCrashes(t *testing.T) {
	t.Parallel()
	c, dir := kafkatest.New(t), t.TempDir()
	name, input := c.Name("app"), c.Create(c.Name("in"), 2)
	inboxes, table := []string{c.Own(name + ".counts.in"), c.Own(name + ".updates.in")}, c.Own(name+".updates.table")
	c.Own(name + ".counts.table")
	run := func() error {
		app := flow.NewApp(name)
		flow.Count("updates", flow.Count("counts", flow.From(app, goka.NewStream(input, codec.String()))).Updates())
		p, err := flow.NewProcessor(c.Brokers, app, goka.WithStateDir(dir), goka.WithLogger(slog.New(slog.DiscardHandler)))
		kafkatest.Must(t, err)
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error, 1)
		go func() { ended <- p.Run(ctx) }()
		if p.WaitReady(ctx) == nil {
			kafkatest.Eventually(t, "the app has no lag", func() bool { return c.Lag(name, input) == 0 && c.Lag(name, inboxes...) == 0 })
		}
		stop()
		return <-ended
	}
	tool := func(crashAt string, args ...string) (string, error) {
		return try(t, c, func(milestone string) error {
			if crashAt != "" && strings.HasSuffix(milestone, crashAt) {
				return errors.New("crashed")
			}
			return nil
		}, append(args, name)...)
	}
	c.Produce(kafkatest.Keyed(input, 2, "a", ""), kafkatest.Keyed(input, 2, "a", ""), kafkatest.Keyed(input, 2, "b", ""))
	kafkatest.Must(t, run())

	out, err := tool("", "describe")
	kafkatest.Must(t, err)
	wantText(t, out, "updates "+inboxes[1]+" "+table+" Count(int64 as int64)", input+" 0")
	for reason, args := range map[string][]string{
		"use -empty-app":    {"reset", "-to", "earliest", "-empty-table", table, "-execute"},
		"is an inbox":       {"reset", "-to", "earliest", "-input", inboxes[0], "-execute"},
		"takes no -input":   {"reset", "-to", "earliest", "-input", input, "-empty-app", "-execute"},
		"cannot be resized": {"repartition", "-partitions", "4", "-execute"},
	} {
		_, err := tool("", args...)
		wantError(t, err, reason)
	}

	_, err = tool("", "reset", "-to", "earliest", "-execute")
	kafkatest.Must(t, err, run())
	equal(t, "the table after a replay on top", c.Table(table), map[string]string{"a": "4", "b": "2"})

	empty := []string{"reset", "-to", "earliest", "-empty-app", "-execute"}
	for _, milestone := range []string{"counts.table", "moved the offsets", "counts.in"} {
		_, err = tool(milestone, empty...)
		wantError(t, err, "crashed")
		wantError(t, run(), "-empty-app")
	}
	_, err = tool("", empty...)
	kafkatest.Must(t, err, run())
	equal(t, "the table after a start from nothing", c.Table(table), map[string]string{"a": "2", "b": "1"})
}
