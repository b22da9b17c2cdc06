package integration_test

import (
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/window"
)

func TestTheLateMessagesOfAStalledPartitionAreCountedInTheLog(t *testing.T) {
	a := newApp(t, 2)
	a.loop()
	spec := window.Count[string](window.Tumbling(time.Second), 0)
	var closed, late list[int64]
	spec.OnClose = func(_ goka.Event, r window.Result[int64]) error { closed.add(r.Value); return nil }
	spec.OnLate = func(e goka.Event, _ string) error { late.add(e.Offset()); return nil }
	counts, err := window.NewAggregator(spec)
	must(t, err)
	g := goka.Define(a.group, goka.NewTable(a.counts.Name(), window.Codec(codec.Int64()))).OnTimer(counts.OnTimer).
		Input(goka.On(a.in, counts.OnMessage).Rekey(func(_, _ string) string { return "all" })).IdleTimeout(200 * time.Millisecond)
	began := time.Now().Add(-time.Minute)
	event := func(partition int32, after time.Duration) *kgo.Record {
		return dated(kafkatest.Record(a.in.Name(), partition, "k", "v"), began.Add(after))
	}
	a.Produce(event(0, 0), event(1, 0), event(0, 30*time.Second))
	p := start(a, g, goka.WithStateDir(a.dir))
	p.until("the watermark has left partition 1 behind", func() bool {
		a.Produce(event(0, 30*time.Second)) // which keeps partition 0 from being idle
		return closed.has(1)()
	})
	equal(t, "a warning without cause", p.log.Has("were late"), false)

	for range 2 {
		before, burst := len(late.all()), make([]*kgo.Record, 50)
		for i := range burst {
			burst[i] = event(1, 0)
		}
		a.Produce(burst...)
		p.until("they are handled", late.has(before+50))
		p.logged("were late")
	}
	p.stop()
	warnings, total := regexp.MustCompile(`were late.* partition=\d topic=\S+ count=(\d+) behindWatermark=30s`).FindAllStringSubmatch(p.log.String(), -1), 0
	for _, warning := range warnings {
		count, _ := strconv.Atoi(warning[1])
		total += count
	}
	equal(t, "the warnings' counts", total, 100)
	equal(t, "there are few", len(warnings) <= 3, true)
	equal(t, "the stalled partition is named", p.log.Has("idleTopic="+a.in.Name()+" idlePartition=1"), true)
}
