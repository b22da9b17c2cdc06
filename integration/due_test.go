package integration_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

func TestWhatWasWrittenBeforeATimerOrExpiryIsDueGoesFirst(t *testing.T) {
	for mode, options := range map[string][]goka.Option{"default": nil, "exactly-once": {goka.WithExactlyOnce()}} {
		t.Run(mode, func(t *testing.T) {
			const patience = 400 * time.Millisecond
			a := newApp(t, 1)
			a.counts = goka.NewTable(a.counts.Name(), codec.Int64(), goka.TimeToLive(patience))
			var notes list[string]
			p := a.start(a.graph(func(ctx *goka.Context[int64], _ string) error {
				if ctx.Key() == "work" {
					time.Sleep(patience / 20)
					return nil
				}
				ctx.SetValue(ctx.Value() + 1)
				ctx.SetTimer("silent", ctx.Now().Add(patience))
				notes.add(fmt.Sprint("heartbeat ", ctx.Value()))
				return nil
			}).OnTimer(func(ctx *goka.Context[int64], _ goka.Timer) error {
				notes.add(fmt.Sprint("alarm at ", ctx.Value()))
				return nil
			}), options...)
			p.runs(1)
			a.send(slices.Concat([]string{"pump"}, slices.Repeat([]string{"work"}, 40), []string{"pump"})...)
			p.until("the pump has fallen silent", notes.has(3))
			equal(t, "notes", notes.all(), []string{"heartbeat 1", "heartbeat 2", "alarm at 0"})
		})
	}
}

func TestATimerFiresUnderAnEndlessBacklog(t *testing.T) {
	a := newApp(t, 1)
	var sent, handled, waiting atomic.Int64
	p := a.start(a.graph(func(ctx *goka.Context[int64], _ string) error {
		if handled.Add(1) == 1 {
			ctx.SetTimer("soon", ctx.Now().Add(100*time.Millisecond))
		}
		time.Sleep(5 * time.Millisecond)
		return nil
	}).OnTimer(func(*goka.Context[int64], goka.Timer) error {
		waiting.Store(sent.Load() - handled.Load())
		return nil
	}))
	p.until("it has fired while messages were waiting", func() bool {
		if lack := 200 - sent.Load() + handled.Load(); lack > 0 {
			sent.Add(lack)
			a.send(slices.Repeat([]string{"k"}, int(lack))...)
		}
		return waiting.Load() > 0
	})
}

func TestTimersOfAQuietInputFirePromptly(t *testing.T) {
	a := newApp(t, 1)
	var delays list[time.Duration]
	again := func(ctx *goka.Context[int64]) error {
		ctx.SetTimer("tick", ctx.Now().Add(100*time.Millisecond))
		return nil
	}
	p := a.start(a.graph(func(ctx *goka.Context[int64], _ string) error { return again(ctx) }).
		OnTimer(func(ctx *goka.Context[int64], timer goka.Timer) error {
			delays.add(time.Since(timer.Due))
			return again(ctx)
		}))
	p.runs(1)
	a.send("k")
	p.until("seven have fired", delays.has(7))
	median := slices.Sorted(slices.Values(delays.all()[:7]))[3]
	t.Log("the median delay is", median)
	if median > 500*time.Millisecond { // the ends that are read anyway come two seconds apart
		t.Errorf("the timers were late by %v", delays.all())
	}
}

func TestATimerFiresThoughTheLoopIsNeverWithoutATransaction(t *testing.T) {
	a := newApp(t, 2)
	a.loop()
	var fired atomic.Int64
	p := a.start(goka.Define(a.group, a.counts).Input(goka.On(a.in, func(ctx *goka.Context[int64], _ string) error {
		if _, set := ctx.Timer("soon"); !set {
			ctx.SetTimer("soon", ctx.Now().Add(50*time.Millisecond))
		}
		return nil
	}).Rekey(func(_, _ string) string { return "all" })).OnTimer(func(*goka.Context[int64], goka.Timer) error {
		fired.Add(1)
		return nil
	}), goka.WithExactlyOnce())
	p.runs(2)
	defer a.Load(a.in.Name(), 2)()
	p.until("three have fired", func() bool { return fired.Load() >= 3 })
}
