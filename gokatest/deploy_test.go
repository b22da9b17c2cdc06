package gokatest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
)

type tally struct{ Count, Sum int64 }

func countToTally() codec.Codec[tally] {
	return codec.Versioned(1, codec.JSON[tally](), codec.Int64(), func(n int64) (tally, error) { return tally{Count: n}, nil })
}

func TestADeployChangesTheTypeOfTheState(t *testing.T) {
	tt := gokatest.New(t, gokatest.WithPartitions(3))
	first := goka.Define("tally", goka.NewTable("tallies", codec.Int64())).Input(goka.On(amounts, func(ctx *goka.Context[int64], _ int64) error {
		ctx.SetValue(ctx.Value() + 1)
		ctx.SetTimer("bonus", ctx.Now().Add(time.Hour))
		return nil
	})).OnTimer(func(*goka.Context[int64], goka.Timer) error { return nil })
	gokatest.Start(tt, first)
	tt.Send(amounts.Message("ann", 5), amounts.Message("ann", 5), amounts.Message("bob", 5))
	tt.Stop("tally")
	tt.Send(amounts.Message("ann", 7))

	tallies := goka.NewTable("tallies", countToTally())
	add := func(ctx *goka.Context[tally], amount int64) error {
		ctx.SetValue(tally{ctx.Value().Count + 1, ctx.Value().Sum + amount})
		return nil
	}
	gokatest.Start(tt, goka.Define("tally", tallies).Input(goka.On(amounts, add)).
		OnTimer(func(ctx *goka.Context[tally], _ goka.Timer) error { return add(ctx, 100) }))
	wantText(t, gokatest.Values(tt, tallies), "map[ann:{3 7} bob:{1 0}]")
	tt.Crash()
	tt.Advance(time.Hour)
	wantText(t, gokatest.Values(tt, tallies), "map[ann:{4 107} bob:{2 100}]")

	tt.Stop("tally")
	gokatest.Start(tt, first)
	if err := tt.Try(amounts.Message("ann", 1)); err == nil || !strings.Contains(err.Error(), "decode the state") {
		t.Error("the old version has misread the new state:", err)
	}
}

// A refusalCatcher turns a test's failure into a panic.
type refusalCatcher struct{ testing.TB }

func (refusalCatcher) Fatal(args ...any) { panic(fmt.Sprint(args...)) }

func TestAnAppGoesOnFromAVersionedStateOnceThatIsAllowed(t *testing.T) {
	tt := gokatest.New(refusalCatcher{t}, gokatest.WithPartitions(2))
	first := flow.NewApp("tally")
	flow.Aggregate("total", flow.From(first, amounts), func(n, _ int64) int64 { return n + 1 }, codec.Int64())
	gokatest.StartApp(tt, first)
	tt.Send(amountsOf(5, 5)...)
	tt.Stop("tally")

	deploySecond := func(changeable ...string) goka.Table[tally] {
		app := flow.NewApp("tally").AllowChange(changeable...)
		total := flow.Aggregate("total", flow.From(app, amounts), func(was tally, n int64) tally { return tally{was.Count + 1, was.Sum + n} }, countToTally())
		gokatest.StartApp(tt, app)
		return total.Topic()
	}
	func() {
		defer func() {
			if refusal := fmt.Sprint(recover()); !strings.Contains(refusal, `AllowChange("total")`) {
				t.Error("the deploy was not refused:", refusal)
			}
		}()
		deploySecond()
	}()
	totals := deploySecond("total")
	tt.Send(amountsOf(7)...)
	wantText(t, gokatest.Values(tt, totals), "map[k:{3 7}]")
}
