package flow_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

func TestSlidingWindowsTakeLinearWorkIfOnlyFinalIsUsed(t *testing.T) {
	t.Parallel()
	const partitions = 4
	mergesFor := func(events int) int64 {
		var merges atomic.Int64
		spec := window.Count[string](window.Sliding(time.Hour), time.Hour)
		spec.Merge = func(a, b int64) int64 {
			merges.Add(1)
			return a + b
		}
		app := flow.NewApp("app")
		all := flow.From(app, clicks).KeyBy(func(_, _ string) string { return "all" })
		final := flow.AggregateWindows("w", all, spec, codec.Int64()).Final
		flow.Map(final, func(_ string, r window.Result[int64]) string { return fmt.Sprint(r.Value) }, codec.String()).To(results)
		tt := gokatest.New(t)
		gokatest.StartApp(tt, app)
		began := time.Now()
		for partition := range partitions { // each is read to its end before the next
			for i := partition; i < events; i += partitions {
				tt.Send(clicks.Message("k", "").WithTimestamp(epoch.Add(time.Duration(i) * 100 * time.Millisecond)))
			}
		}
		tt.Send(clicks.Message("k", "").WithTimestamp(epoch.Add(24 * time.Hour)))
		got := history(tt, results)
		equal(t, "results", len(got), events)
		equal(t, "the last", got[events-1], fmt.Sprint("all=", events))
		t.Log(events, "events:", merges.Load(), "merges in", time.Since(began))
		return merges.Load()
	}
	// A longer run is summed up from a few more panes. With an update for each later window it takes over 16 times the merges.
	if few, many := mergesFor(200), mergesFor(800); many > 8*few {
		t.Errorf("four times the events took %d merges, against %d", many, few)
	}
}
