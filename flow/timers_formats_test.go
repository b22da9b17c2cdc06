package flow_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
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
			for _, name := range []string{"forget", "release 0", "skip 0", "expire", "interval"} {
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
  waiting : 090000016f5e66ebe8027602680278
  timer interval in 1h0m0s
`)
}
