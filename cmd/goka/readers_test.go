package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

func TestAViewMissesNoKeyDuringARepartition(t *testing.T) {
	nb := newNumbering(t, 4)
	nb.send(4, 4)
	nb.catchUpExactly()
	var log kafkatest.Log
	view, err := goka.NewView(nb.Brokers, goka.NewTable(nb.table, codec.Int64()), goka.WithStateDir(t.TempDir()), goka.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	kafkatest.Must(t, err)
	view.OnChange(func(c goka.Change[int64]) {
		if c.Deleted {
			nb.note("%s is reported as deleted", c.Key)
		}
	})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { _ = view.Run(ctx) }) // CatchUp tells
	kafkatest.Must(t, view.CatchUp(ctx))

	toSix, crashed := []string{"repartition", "-partitions", "6", "-execute", nb.group}, errors.New("crashed")
	_, err = try(t, nb.Cluster, func(milestone string) error {
		if milestone == "created topic "+nb.table {
			return crashed
		}
		return nil
	}, toSix...)
	equal(t, "the fault", errors.Is(err, crashed), true)
	kafkatest.Eventually(t, "the view has met the empty table", func() bool {
		if _, found, err := view.Get("key-0"); !found && !errors.Is(err, goka.ErrRestoring) {
			t.Fatalf("a key is missing: %v", err)
		}
		return log.Has("has yet to finish")
	})
	_, err = try(t, nb.Cluster, nil, "dump", nb.table)
	wantError(t, err, "has yet to finish")

	nb.tool(toSix...)
	kafkatest.Must(t, view.CatchUp(ctx))
	found := 0
	for _, err := range view.All() {
		kafkatest.Must(t, err)
		found++
	}
	equal(t, "the number of keys", found, numberedKeys)
	nb.wantNothingWrong()
}

func TestAGroupFollowsAJoinedTableThatHasGrown(t *testing.T) {
	nb := newNumbering(t, 4)
	name := nb.Create(nb.Name("joined"), 4, "cleanup.policy=compact")
	joined := goka.NewTable(name, codec.String())
	fill := func(partitions int32) {
		var rows []*kgo.Record
		for i := range numberedKeys {
			rows = append(rows, kafkatest.Keyed(name, partitions, fmt.Sprint("key-", i), "row"))
		}
		nb.Produce(rows...)
	}
	nb.change = func(g *goka.Graph[int64]) *goka.Graph[int64] { return g.Join(joined) }
	fill(4)
	nb.send(4, 4)
	result, _ := nb.start()
	nb.awaitNoLag()
	nb.Grow(name, 6)
	fill(6)
	stopped := result()
	wantError(t, stopped, "give the inputs and all joined tables that count")

	nb.send(4, 4)
	nb.Grow(nb.input, 6)
	nb.tool(commandIn(t, stopped)...)
	nb.observe = func(ctx *goka.Context[int64]) {
		if _, found := joined.Join(ctx); !found {
			nb.note("%s has no row", ctx.Key())
		}
	}
	nb.catchUpExactly()
}

func TestDumpPrintsEachKeyOfAGrownTableOnce(t *testing.T) {
	t.Parallel()
	c := kafkatest.New(t)
	table, began := c.Create(c.Name("table"), 4, "cleanup.policy=compact"), time.Now().Add(-time.Minute)
	write := func(partitions int32, from, to int, value []byte) {
		began = began.Add(time.Second)
		var rows []*kgo.Record
		for i := from; i < to; i++ {
			r := kafkatest.Keyed(table, partitions, fmt.Sprintf("key-%02d", i), "")
			r.Value, r.Timestamp = value, began
			rows = append(rows, r)
		}
		c.Produce(rows...)
	}
	write(4, 0, 80, []byte("a"))
	c.Grow(table, 6)
	write(6, 20, 60, []byte("b"))
	write(4, 40, 60, []byte("c")) // by an emitter that has not seen the added partitions
	write(6, 60, 80, nil)

	var got, want []string
	for i := range 60 {
		want = append(want, fmt.Sprintf(`"key":"key-%02d","value":"%c"}`+"\n", i, 'a'+i/20))
	}
	out, err := try(t, c, nil, "dump", table)
	kafkatest.Must(t, err)
	for l := range strings.Lines(out) {
		_, rest, _ := strings.Cut(l, ",")
		got = append(got, rest)
	}
	slices.Sort(got)
	equal(t, "the dump", got, want)
	out, err = try(t, c, nil, "dump", table, "key-21")
	kafkatest.Must(t, err)
	equal(t, "the lines of one key", strings.Count(out, "\n"), 1)
}
