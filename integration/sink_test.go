package integration_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/stats"
)

// sink writes batches of 100 after an hour, unless refuse says otherwise.
func (a *app) sink(written *list[int64], refuse func(offset int64) bool) *goka.Graph[goka.None] {
	return goka.Stateless(a.group).Input(goka.OnBatch(a.in, 100, time.Hour, func(_ context.Context, batch []goka.Received[string]) error {
		if slices.ContainsFunc(batch, func(m goka.Received[string]) bool { return refuse != nil && refuse(m.Offset) }) {
			return errors.New("the database is down")
		}
		for _, m := range batch {
			written.add(m.Offset)
		}
		return nil
	}))
}

func (p *instance) hasFetched(offsets int64) {
	p.app.t.Helper()
	p.until("it has fetched all", func() bool {
		var fetched int64
		snapshot := stats.Of(p.Processor).Processor
		for _, partition := range snapshot.Partitions {
			fetched += partition.Inputs[0].Fetched
		}
		return fetched == offsets && snapshot.FetchedBytes == 0
	})
}

func inBothModes(t *testing.T, test func(t *testing.T, mode goka.Option)) {
	t.Parallel()
	t.Run("default", func(t *testing.T) { test(t, goka.Option{}) })
	t.Run("exactly-once", func(t *testing.T) { test(t, goka.WithExactlyOnce()) })
}

func TestABatchThatFailsIsNotCommitted(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode goka.Option) {
		a := newApp(t, 1)
		a.send(keys(300, 10)...)
		var written list[int64]
		err := start(a, a.sink(&written, func(offset int64) bool { return offset == 150 }), mode).result()
		mentions(t, err, "offset 100", "up to offset 199", "the database is down")
		equal(t, "written", len(written.all()), 100)
		a.wantCommitted(100)
	})
}

func TestAShutdownWritesTheMessagesThatWait(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode goka.Option) {
		a := newApp(t, 1)
		a.send(keys(130, 10)...)
		var written list[int64]
		p := start(a, a.sink(&written, nil), mode)
		p.hasFetched(130)
		p.until("the full batch is committed", func() bool { return a.Committed(a.group, a.in.Name())[0] == 100 })
		p.until("the partition has heard of that", func() bool { return stats.Of(p.Processor).Processor.Partitions[0].Inputs[0].Marked == 100 })
		equal(t, "waiting is not being stuck", stats.Of(p.Processor).Processor.Partitions[0].UnmarkedFor, 0)
		p.stop()
		equal(t, "written", len(written.all()), 130)
		a.wantCommitted(130)
	})
}

func TestARevokeWritesTheMessagesThatWait(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode goka.Option) {
		a := newApp(t, 2)
		a.send(keys(60, 60)...)
		var written list[int64]
		first := start(a, a.sink(&written, nil), mode)
		first.hasFetched(60)
		second := start(a, a.sink(&written, nil), mode)
		second.runs(1)
		moved := second.in(goka.PartitionRunning)[0]
		end := a.Ends(a.in.Name())[moved]
		equal(t, "written", int64(len(written.all())), end)
		equal(t, "commits", a.Committed(a.group, a.in.Name()), map[int32]int64{moved: end, 1 - moved: 0})
	})
}

func TestARetryDoesNotHoldUpTheShutdownOfASink(t *testing.T) {
	a := newApp(t, 1)
	a.send(keys(30, 10)...)
	var written list[int64]
	p := start(a, a.sink(&written, func(offset int64) bool { return offset == 20 }).OnError(func(goka.Failure) goka.Action { return goka.Retry(time.Hour) }))
	p.hasFetched(30)
	p.stop()
	equal(t, "written", len(written.all()), 20)
	a.wantCommitted(20)
}
