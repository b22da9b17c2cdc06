package main

import (
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

func TestABacklogKeepsAKeysOrderWhenTheToolGrowsTheInputFurther(t *testing.T) {
	nb := newNumbering(t, 4)
	nb.send(4, 4)
	nb.catchUpExactly()
	nb.send(4, 4)
	nb.Grow(nb.input, 6)
	nb.send(6, 6)
	nb.tool("repartition", "-partitions", "8", "-execute", nb.group)
	nb.catchUpExactly()
}

func TestNoWatermarkGoesBackAfterTheBacklogOfAGraphWithAnIdleInput(t *testing.T) {
	nb := newNumbering(t, 2)
	idle, idleTimeout := goka.NewStream(nb.Create(nb.Name("idle"), 2), codec.Int64()), 200*time.Millisecond
	nb.change = func(g *goka.Graph[int64]) *goka.Graph[int64] {
		return g.Input(goka.On(idle, nb.count)).IdleTimeout(idleTimeout)
	}
	began := time.Now().Add(-time.Hour).Truncate(time.Second)
	timeOf := func(key string) time.Time {
		home, _ := nb.producers.Partition([]byte(key), 2)
		return began.Add(time.Duration(home) * 20 * time.Minute)
	}
	send := func(partitions int32) {
		records := nb.next(partitions, partitions)
		for _, r := range records {
			r.Timestamp = timeOf(string(r.Key))
		}
		nb.Produce(records...)
	}
	send(2)
	_, stop := nb.start()
	kafkatest.Eventually(t, "the watermarks have left the idle input behind", func() bool {
		commits, err := nb.Admin.FetchOffsets(t.Context(), nb.group)
		kafkatest.Must(t, err)
		slow, _, _ := record.ParseMetadata(commits[nb.input][0].Metadata)
		fast, _, _ := record.ParseMetadata(commits[nb.input][1].Metadata)
		return slow.Watermark > 0 && fast.Watermark > slow.Watermark
	})
	nb.awaitNoLag()
	stop()

	nb.Grow(nb.input, 3)
	send(3)
	nb.tool("repartition", "-partitions", "3", "-execute", nb.group)
	send(3)
	idleTimeout = time.Hour
	nb.observe = func(ctx *goka.Context[int64]) {
		if ctx.Watermark().Before(timeOf(ctx.Key())) {
			nb.note("the watermark of %s has gone back to %s", ctx.Key(), ctx.Watermark())
		}
	}
	nb.catchUpExactly()
}

func TestKeysAreStillHeldToTheirNewPartitionsAfterAReset(t *testing.T) {
	nb := newNumbering(t, 4)
	nb.send(4, 4)
	nb.catchUpExactly()
	nb.Grow(nb.input, 6)
	nb.tool("repartition", "-partitions", "6", "-execute", nb.group)
	nb.tool("reset", "-to", "latest", "-execute", nb.group)
	nb.send(6, 4)
	result, _ := nb.start()
	stopped := result()
	nb.wantNothingWrong()
	nb.tool(commandIn(t, stopped)...)
	nb.catchUpExactly()
}

func TestABacklogLeavesOutAbortedMessagesAndIsResumedAfterAFailure(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]goka.Option{"at least once": goka.WithAtLeastOnce(), "exactly once": goka.WithExactlyOnce()} {
		t.Run(name, func(t *testing.T) {
			nb := newNumbering(t, 2)
			nb.options = []goka.Option{mode}
			nb.send(2, 2)
			nb.catchUpExactly()
			nb.Grow(nb.input, 3)
			nb.send(3, 2)
			aborting := nb.Client(kgo.TransactionalID(nb.Name("aborting")))
			kafkatest.Must(t, aborting.BeginTransaction(),
				aborting.ProduceSync(t.Context(), kafkatest.Keyed(nb.input, 3, "key-0", "99")).FirstErr(),
				aborting.EndTransaction(t.Context(), kgo.TryAbort))
			nb.send(3, 3)
			nb.tool("repartition", "-partitions", "3", "-execute", nb.group)
			nb.send(3, 3)

			var handled atomic.Int64
			nb.observe = func(*goka.Context[int64]) {
				if handled.Add(1) == numberedKeys/2 { // which no partition's backlog is shorter than
					panic("failed halfway")
				}
			}
			result, _ := nb.start()
			wantError(t, result(), "failed halfway")
			kafkatest.Must(t, os.RemoveAll(nb.dir))
			nb.catchUpExactly()
		})
	}
}
