package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/internal/kafkatest"
)

func TestASignalStopsADumpWhoseReaderTakesNothing(t *testing.T) {
	t.Parallel()
	c, temporary := kafkatest.New(t), t.TempDir()
	table := c.Create(c.Name("table"), 1, "cleanup.policy=compact")
	for i := range 8 {
		c.Produce(kafkatest.Record(table, 0, fmt.Sprint(i), strings.Repeat("x", 200<<10)))
	}
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Interrupt} {
		reader, writer, err := os.Pipe()
		kafkatest.Must(t, err)
		p := kafkatest.Program(t, "dump", "-brokers", c.Brokers[0], table)
		p.Stdout, p.Env = writer, append(p.Env, "TMPDIR="+temporary)
		p.Launch()
		kafkatest.Must(t, writer.Close())
		_, err = io.ReadFull(reader, make([]byte, 1)) // the first line is larger than the pipe
		kafkatest.Must(t, err)
		equal(t, "the exit code", p.Signal(signal), 1)
		left, err := os.ReadDir(temporary)
		kafkatest.Must(t, err, reader.Close())
		equal(t, "the number of stores left", len(left), 0)
	}
}

func TestADumpGivesUpOnATransactionThatStaysOpen(t *testing.T) {
	t.Parallel()
	c := kafkatest.New(t)
	table := c.Create(c.Name("table"), 1, "cleanup.policy=compact")
	hanging := c.Client(kgo.TransactionalID(c.Name("hanging")), kgo.TransactionTimeout(2*kafkatest.Patience))
	c.Produce(kafkatest.Record(table, 0, "before", "1"))
	kafkatest.Must(t, hanging.BeginTransaction(), hanging.ProduceSync(t.Context(), kafkatest.Record(table, 0, "open", "1")).FirstErr())
	c.Produce(kafkatest.Record(table, 0, "behind", "1"))

	cfg, err := (&connection{brokers: c.Brokers}).config()
	kafkatest.Must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	defer cancel()
	var out kafkatest.Log
	err = connect(ctx, cfg, "", console{&out, t.Output(), nil}, func(ctx context.Context, c *cluster) error {
		c.cfg.OutageDeadline = 200 * time.Millisecond
		return (&dump{table: table}).run(ctx, c)
	})
	wantError(t, err, "a transaction is open")
	equal(t, "the dump", out.String(), "")
	kafkatest.Must(t, hanging.EndTransaction(t.Context(), kgo.TryAbort))
}
