package flow_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

// The writer holds its results back by a grace, so they lie behind its watermark. The reader has no grace of its own.
func TestAnAlignedSourceWaitsForTheGraceOfTheAppThatWritesIt(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		r := trial{gokatest.New(t, gokatest.WithPartitions(3), gokatest.WithShuffledDelivery(seed)), rand.New(rand.NewPCG(seed, 1)), t}
		hours, writer := goka.NewStream("hours-a", codec.Int64()), flow.NewApp("writer")
		byPage := flow.From(writer, clicks).Filter(notEnd).KeyBy(byValue)
		hourly := flow.AggregateWindows("hourly", byPage, window.Count[string](window.Tumbling(time.Hour), 10*time.Hour), codec.Int64())
		counts, source := flow.Map(hourly.Final.KeyBy(func(string, window.Result[int64]) string { return "all" }),
			func(_ string, w window.Result[int64]) int64 { return w.Value }, codec.Int64()), hours
		if seed%2 == 0 {
			counts.To(hours)
		} else {
			counts.ToPattern("hours-.", func(string, int64) goka.Stream[int64] { return hours })
			source = goka.NewStreamPattern("hours-.", codec.Int64())
		}
		if seed >= 2 { // these are not held back, so they are the latest that the reader has in a lull
			flow.Map(byPage.KeyBy(func(_, _ string) string { return "all" }), func(_, _ string) int64 { return 0 }, codec.Int64()).To(hours)
		}
		reader := flow.NewApp("reader")
		sums := window.Aggregation[int64, int64]{Windows: window.Tumbling(4 * time.Hour), Add: func(sum, n int64) int64 { return sum + n }}
		shown(flow.AggregateWindows("sums", flow.From(reader, source, flow.AlignWith("writer")), sums, codec.Int64()).Final).To(results)
		gokatest.StartApp(r.Tester, writer)
		gokatest.StartApp(r.Tester, reader)

		events := r.events(60, time.Hour)
		for i, e := range events {
			r.Send(e.message(clicks))
			events[i].value = "all"
			if i%20 == 0 {
				r.Advance(2 * time.Minute)
				r.Advance(2 * time.Minute)
			}
		}
		r.Send(event{"k", "v0", epoch.AddDate(0, 6, 0)}.message(clicks)) // its hour closes the reader's last window
		r.closeAll()
		got := sortedHistory(r, results)
		equal(t, fmt.Sprint("the sums of seed ", seed), got, countIn(events, fixed(4*time.Hour, 4*time.Hour)))
	}
}
