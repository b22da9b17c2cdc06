package integration_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/proxy"
	"github.com/goka/goka/storage"
)

func countFiring(ctx *goka.Context[int64], _ goka.Timer) error { return count(ctx, "") }

func TestTimersSurviveCompactionAndMoveWithTheirPartition(t *testing.T) {
	a := newApp(t, 2)
	clock := a.stream("clock", 2)
	due := time.Now().Add(-time.Hour)
	g := a.graph(func(ctx *goka.Context[int64], _ string) error {
		ctx.SetEventTimer("only", due.Add(time.Duration(ctx.Offset())*time.Millisecond))
		return nil
	}).Input(goka.On(clock, func(*goka.Context[int64], string) error { return nil })).OnTimer(countFiring).IdleTimeout(time.Hour)
	first := a.start(g)
	for range 2 {
		a.send(keys(20, 20)...)
		first.caughtUp()
	}
	first.stop()
	if a.Fake != nil {
		a.Fake.Compact()
	}
	a.wantTable(each(keys(20, 20), ""))

	second := a.another(g)
	a.Produce(kafkatest.Keyed(clock.Name(), 2, "a", ""), kafkatest.Keyed(clock.Name(), 2, "d", ""))
	second.until("all have fired", func() bool { return maps.Equal(a.Table(a.counts.Name()), each(keys(20, 20), "1")) })
}

func TestATimerWaitsForTheHeartbeatThatCameWhileItsOwnerWasDown(t *testing.T) {
	a := newApp(t, 1)
	var due atomic.Pointer[time.Time]
	var mayFire atomic.Bool
	g := a.graph(func(ctx *goka.Context[int64], text string) error {
		if text == "heartbeat" {
			ctx.CancelTimer("silent")
		} else if ctx.Key() != "other" {
			due.Store(new(ctx.Now().Add(300 * time.Millisecond)))
			ctx.SetTimer("silent", *due.Load())
		}
		return nil
	}).OnTimer(func(ctx *goka.Context[int64], timer goka.Timer) error {
		if !mayFire.Load() {
			return errors.New("not yet")
		}
		return countFiring(ctx, timer)
	}).OnError(func(goka.Failure) goka.Action { return goka.Retry(time.Second) })
	a.send("alive", "dead")
	a.catchUp(g)
	eventually(t, "the timers are due", func() bool { return time.Now().After(*due.Load()) })
	a.send(slices.Repeat([]string{"other"}, 5000)...)
	a.Produce(kafkatest.Record(a.in.Name(), 0, "alive", "heartbeat"))

	mayFire.Store(true)
	p := a.start(g)
	p.until("one has fired", func() bool { return a.Table(a.counts.Name())["dead"] == "1" })
	p.caughtUp()
	p.stop()
	a.wantTable(map[string]string{"dead": "1"})
}

func TestExpiredValuesLeaveTheChangelogAndTheStore(t *testing.T) {
	a := newApp(t, 2)
	a.counts = goka.NewTable(a.counts.Name(), codec.Int64(), goka.TimeToLive(time.Second))
	store, _ := storage.Memory(storage.Spec{})
	p := a.start(a.graph(count), goka.WithStorage(func(storage.Spec) (storage.Store, error) { return store, nil }))
	a.send(keys(1000, 1000)...)
	p.caughtUp()
	p.until("only the two bookmarks are left", func() bool {
		rows := 0
		must(t, store.Scan([]byte{0}, []byte{0xff}, func(_, _ []byte) bool { rows++; return true }))
		return rows == 2
	})
	a.wantTable(map[string]string{})
	if n := len(a.Read(a.counts.Name())); n < 2000 {
		t.Errorf("the changelog has %d records, too few for a value and a tombstone of each key", n)
	}
}

func TestAReplayMergesItsInputsByTime(t *testing.T) {
	a := newApp(t, 1)
	other, began := a.stream("other", 1), time.Now().Add(-time.Hour)
	const messages = 20_000 // several fetches of each input
	for i, topic := range []string{a.in.Name(), other.Name()} {
		var records []*kgo.Record
		for n := range messages {
			r := kafkatest.Record(topic, 0, "k", strings.Repeat("v", 200))
			r.Timestamp = began.Add(time.Duration(2*n+i) * time.Millisecond)
			records = append(records, r)
		}
		a.Produce(records...)
	}
	var latest time.Time
	var handled, behind int
	note := func(ctx *goka.Context[int64], _ string) error {
		handled++
		if ctx.EventTime().Before(latest) {
			behind++
		} else {
			latest = ctx.EventTime()
		}
		return nil
	}
	p := a.start(a.graph(note).Input(goka.On(other, note)).OnTimer(countFiring))
	p.caughtUp(other.Name())
	p.stop()
	equal(t, "messages handled, and out of order", []int{handled, behind}, []int{2 * messages, 0})
}

func TestAnIdleInputStopsHoldingTheWatermarkButAnOutageIsNotIdleness(t *testing.T) {
	t.Parallel()
	cluster, link := kafkatest.NewProxied(t)
	a := appOn(t, cluster, 1)
	var watermarks list[time.Duration]
	began := time.Now().Add(-time.Hour).Truncate(time.Second)
	cut := sync.OnceFunc(func() { link.Cut("goka", proxy.Drop) })
	g := a.graph(func(ctx *goka.Context[int64], _ string) error {
		cut() // here, so that the input has no time to be idle before the outage
		ctx.SetEventTimer("tick", began.Add(time.Millisecond))
		return nil
	}).Input(goka.On(a.stream("silent", 1), count)).OnTimer(func(ctx *goka.Context[int64], _ goka.Timer) error {
		watermarks.add(ctx.Watermark().Sub(began))
		return nil
	}).IdleTimeout(2 * time.Second).AdvanceWhenIdle()
	p := a.start(g)
	p.runs(1)
	r := kafkatest.Record(a.in.Name(), 0, "k", "v")
	r.Timestamp = began
	a.Produce(r)
	p.logged("no answer from brokers") // a request has timed out, which takes longer than the idle timeout
	equal(t, "firings during the outage", len(watermarks.all()), 0)
	link.Mend("goka")
	p.until("the timer has fired", watermarks.has(1))
}

func TestFiringsKeepUpWithABacklogAndYieldToAShutdown(t *testing.T) {
	a := newApp(t, 1)
	began := time.Now().Add(-time.Hour)
	var records []*kgo.Record
	for i, key := range keys(20_000, 20_000) {
		records = append(records, kafkatest.Record(a.in.Name(), 0, key, "v"))
		records[i].Timestamp = began.Add(time.Duration(i) * time.Millisecond)
	}
	a.Produce(records...)
	var pending, most int
	g := a.graph(func(ctx *goka.Context[int64], _ string) error {
		ctx.SetEventTimer("soon", ctx.EventTime().Add(time.Millisecond))
		pending++
		most = max(most, pending)
		return nil
	}).OnTimer(func(*goka.Context[int64], goka.Timer) error { pending--; return nil })
	a.catchUp(g, goka.WithCommitEvery(200))
	if most > 4000 { // nine checkpoints can be on their way to the index
		t.Errorf("%d timers were pending at once", most)
	}

	var slow list[string]
	p := a.start(a.graph(func(ctx *goka.Context[int64], _ string) error {
		ctx.SetTimer("now", ctx.Now())
		return nil
	}).OnTimer(func(ctx *goka.Context[int64], _ goka.Timer) error {
		slow.add(ctx.Key())
		time.Sleep(100 * time.Millisecond)
		return nil
	}), goka.WithShutdownTimeout(5*time.Second))
	a.send(keys(500, 500)...)
	p.until("firings have begun", slow.has(3))
	p.stop()
}
