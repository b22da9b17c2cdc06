package flow_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/topology"
)

// All of this is stored in Kafka, and every later release must read it.
func TestTheEntriesAndTimersOfWaitingEventsStayAsTheyAre(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t, gokatest.WithPartitions(3)) // the empty ones hold the watermark back
	events := flow.From(app, clicks)
	events.DedupBy("fresh", time.Hour, itself)
	events.Ordered("sorted", time.Minute)
	flow.Count("counts", events, flow.Expire(time.Hour))
	events.ToTable("latest", flow.Expire(time.Hour)).Throttle("calm", time.Hour)
	gokatest.StartApp(tt, app)
	tt.Send(after(time.Second, "k", "v").WithHeader("h", []byte("x")))

	whole, err := topology.Of(app)
	kafkatest.Must(t, err)
	got := "\n"
	for _, stage := range whole.Nodes[1:] {
		table := goka.NewTable(stage.Table.Name, codec.Bytes())
		got += fmt.Sprintln(stage.Keeps)
		for _, name := range []string{"ids", "waiting"} {
			for entry, err := range goka.NewMap[string](name, codec.String()).In(gokatest.View(tt, table), "k").All() {
				kafkatest.Must(t, err)
				got += fmt.Sprintf("  %s %x: %x\n", name, entry.Key, entry.Value)
			}
		}
		_, err := gokatest.Visit(tt, table, func(ctx *goka.Context[[]byte]) error {
			for _, name := range []string{"forget", "release 0", "skip 0", "expire"} {
				if timer, pending := ctx.Timer(name); pending && timer.EventTime {
					got += fmt.Sprintf("  timer %s at %s\n", name, timer.Due.Sub(epoch))
				} else if pending {
					got += fmt.Sprintf("  timer %s in %s\n", name, timer.Due.Sub(tt.Now()).Round(time.Second))
				}
			}
			return nil
		})
		kafkatest.Must(t, err)
	}
	equal(t, "the stages", got, `
DedupBy(1h0m0s)
  ids 8000016f5e66e80076: e807
  timer forget at 3h0m0s
Ordered(string as string) with waiting messages
  waiting 8000016f5e66ebe88000000000000000: 090000016f5e66ebe8027602680278
  timer release 0 at 1m1s
  timer skip 0 at 1m1s
Count(int64 as int64) with Expire
  waiting 8000016f5e66ebe88000000000000000: 090000016f5e66ebe80102680278
  timer release 0 at -59m58.999s
  timer skip 0 at -59m58.999s
ToTable(string as string) with Expire
  timer expire at 1h0m1s
Throttle(string as string from latest) with waiting messages
`)
}

func TestTheChangeAndTheTimerOfAThrottleStayAsTheyAre(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t)
	flow.From(app, clicks).ToTable("latest").Throttle("calm", time.Hour)
	gokatest.StartApp(tt, app)
	tt.Send(after(0, "k", "passed")) // a visit comes only to a key that has a row
	tt.Advance(time.Hour)
	tt.Send(after(time.Second, "k", "v").WithHeader("h", []byte("x")))
	tt.Crash()

	var got string
	_, err := gokatest.Visit(tt, goka.NewTable("app.calm.table", codec.String()), func(ctx *goka.Context[string]) error {
		f := frame.HandlingOf(ctx).Frame
		timer, _ := ctx.Timer("interval")
		got = fmt.Sprintf("row %s, waiting %x, timer in %s, collections %t", ctx.Value(), f.Waiting, timer.Due.Sub(tt.Now()).Round(time.Second), f.Collections != nil)
		return nil
	})
	kafkatest.Must(t, err)
	equal(t, "the key", got, "row passed, waiting 090000016f5e66ebe8027602680278, timer in 1h0m0s, collections false")
}
