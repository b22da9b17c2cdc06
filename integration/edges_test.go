package integration_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

func TestCallsAreBoundedOrderedByKeyAndAppliedInOrder(t *testing.T) {
	a := newApp(t, 1)
	const limit, total = 8, 200
	for i, key := range keys(total, 12) {
		a.Produce(kafkatest.Record(a.in.Name(), 0, key, fmt.Sprint(i)))
	}
	var mu sync.Mutex
	busy, last, most, full := map[string]bool{}, map[string]int{}, 0, make(chan struct{})
	var failed atomic.Bool
	call := func(_ context.Context, key, v string) (int, error) {
		n, _ := strconv.Atoi(v)
		mu.Lock()
		if busy[key] || n >= 12 && last[key] != n-12 {
			t.Errorf("the call for %d overlaps or overtakes another of its key", n)
		}
		busy[key] = true
		if len(busy) > most {
			if most++; most == limit {
				close(full)
			}
		}
		mu.Unlock()
		<-full // for ever, unless calls run side by side
		mu.Lock()
		defer mu.Unlock()
		delete(busy, key)
		if n == 30 && !failed.Swap(true) {
			return 0, errors.New("try again")
		}
		last[key] = n
		return n, nil
	}
	var applied list[int]
	a.catchUp(goka.Define(a.group, a.counts).Input(goka.OnAsync(a.in, limit, call, func(ctx *goka.Context[int64], v string, n int) error {
		applied.add(n)
		return count(ctx, v)
	})).OnError(func(goka.Failure) goka.Action { return goka.Retry(20 * time.Millisecond) }))
	equal(t, "calls at once, and the retry", []any{most, failed.Load()}, []any{limit, true})
	for i, n := range applied.all() {
		equal(t, "the order", n, i)
	}
	a.wantTable(a.Counts(a.in.Name()))
}

func TestARetryHoldsUpOnlyItsPartitionAndNoShutdown(t *testing.T) {
	a := newApp(t, 2)
	for _, v := range []string{"good", "bad", "good"} {
		a.Produce(kafkatest.Record(a.in.Name(), 0, "a", v), kafkatest.Record(a.in.Name(), 1, "b", "good"))
	}
	p := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
		if v == "bad" {
			return errors.New(v)
		}
		return count(ctx, v)
	}).OnError(func(goka.Failure) goka.Action { return goka.Retry(time.Hour) }))
	p.until("all else is committed", func() bool { return a.Lag(a.group, a.in.Name()) == 2 })
	p.stop()
	a.wantCommitted(1, 3)
}

func TestADeadLetterIsAcknowledgedBeforeItsOffsetIsMarked(t *testing.T) {
	a := newFaultyApp(t, 1)
	dead := goka.NewStream(a.Create("dead", 1), codec.Bytes())
	stall := a.Stall("dead")
	a.send("k")
	p := a.start(a.graph(func(*goka.Context[int64], string) error { panic("oh no") }).Output(dead).
		OnError(func(goka.Failure) goka.Action { return goka.DeadLetter(dead) }))
	a.Fired(stall, 3)
	a.wantCommitted(0)
	stall.Remove()
	p.caughtUp()
	equal(t, "dead letters", values(a.Read("dead")), []string{"v"})
}

func TestTheLoopIsCreatedAndAJoinMustBeCopartitioned(t *testing.T) {
	a := newApp(t, 3)
	loop := a.Own(a.group + "-loop")
	a.send(keys(30, 30)...)
	g := goka.Define(a.group, a.counts).Input(goka.On(a.in, count).Rekey(func(string, string) string { return "all" }))
	p := a.start(g)
	p.caughtUp()
	p.caughtUp(loop)
	p.stop()
	a.wantTable(map[string]string{"all": "30"})
	equal(t, "its partitions", len(a.Ends(loop)), 3)

	other := a.scattered(1)
	mentions(t, as[*goka.TopicError](t, a.start(g.Join(other)).result()), other.Name()+" has 5", "has 3")
}

func TestAStatelessJoinMovesWithItsPartitions(t *testing.T) {
	a := newApp(t, 4)
	names, out := goka.NewTable(a.Create(a.Name("names"), 4), codec.String()), a.stream("out", 1)
	for _, key := range keys(20, 20) {
		a.Produce(kafkatest.Keyed(names.Name(), 4, key, "found"))
	}
	g := goka.Stateless(a.group).Join(names).Output(out).Input(goka.On(a.in, func(ctx *goka.Context[goka.None], _ string) error {
		name, _ := names.Join(ctx)
		ctx.Emit(out.Message(ctx.Key()+fmt.Sprint("@", ctx.Offset()), name))
		return nil
	}))
	first := start(a, g, goka.WithStateDir(a.dir), goka.WithCleanupDelay(time.Millisecond))
	first.runs(4)
	second := start(a, g, goka.WithStateDir(t.TempDir()))
	second.runs(2)
	a.send(keys(20, 20)...)
	second.caughtUp()
	second.stop()
	a.send(keys(20, 20)...)
	first.caughtUp()
	equal(t, "the outputs", values(a.Read(out.Name())), slices.Repeat([]string{"found"}, 40))
}

func TestSeenIDsThatAreDueAreSweptAway(t *testing.T) {
	a := newApp(t, 1)
	g := goka.Define(a.group, a.counts).Input(
		goka.On(a.in, func(*goka.Context[int64], string) error { return nil }).DedupBy(time.Millisecond, func(v string) string { return v }))
	a.send("k")
	a.catchUp(g)
	a.wantTable(map[string]string{"k": ""})
	a.start(g).until("the key is gone", func() bool { return len(a.Table(a.counts.Name())) == 0 })
}
