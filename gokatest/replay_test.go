package gokatest_test

import (
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
)

type payment struct {
	To    string // none for a deposit
	Cents int64
}

var (
	payments = goka.NewStream("payments", codec.JSON[payment]())
	credits  = goka.NewLoop("group", codec.Int64())
)

func credit(ctx *goka.Context[int64], cents int64) error {
	ctx.SetValue(ctx.Value() + cents)
	return nil
}

// bank refuses a payment that the balance does not cover.
func bank() *goka.Graph[int64] {
	return goka.Define("group", counts).Loop(goka.On(credits, credit)).Input(goka.On(payments, func(ctx *goka.Context[int64], p payment) error {
		if p.To == "" {
			return credit(ctx, p.Cents)
		}
		if p.Cents <= ctx.Value() {
			ctx.SetValue(ctx.Value() - p.Cents)
			ctx.Emit(credits.Message(p.To, p.Cents))
		}
		return nil
	}))
}

// totals returns the sums of all balances that the seeds lead to, each with its final balances of B.
func totals(t *testing.T, crashed []goka.Message, options ...gokatest.Option) map[[2]int64]bool {
	found := map[[2]int64]bool{}
	for seed := range uint64(20) {
		tt := gokatest.New(t, append(options, gokatest.WithShuffledReplay(seed))...)
		gokatest.Start(tt, bank())
		tt.Send(payments.Message("C", payment{Cents: 100}), payments.Message("D", payment{Cents: 1}))
		tt.SendAndCrash(crashed...)
		balances := gokatest.Values(tt, counts)
		found[[2]int64{balances["A"] + balances["B"] + balances["C"] + balances["D"], balances["B"]}] = true
	}
	return found
}

func TestAMessageThatOnlyTheReplaySendsIsNoRepeat(t *testing.T) {
	crashed := []goka.Message{
		payments.Message("A", payment{"B", 100}), payments.Message("C", payment{"A", 100}), payments.Message("D", payment{"B", 1}),
	}
	// In some orders A has its money in time, and B gets it.
	equal(t, totals(t, crashed, gokatest.WithAtLeastOnce()), map[[2]int64]bool{{101, 1}: true, {101, 101}: true})
}

func TestAShuffledReplayFindsAPaymentThatOnlyTransactionsKeepExact(t *testing.T) {
	crashed := []goka.Message{payments.Message("C", payment{"A", 100}), payments.Message("A", payment{"B", 100})}
	equal(t, totals(t, crashed, gokatest.WithAtLeastOnce()), map[[2]int64]bool{{101, 100}: true, {201, 100}: true})
	for result := range totals(t, crashed) {
		equal(t, result[0], 101)
	}
}

func TestAReceiverOfIDsAgreesWithASenderThatTwoInputsChange(t *testing.T) {
	received := goka.NewTable("received", codec.Int64())
	for seed := range uint64(20) {
		tt := gokatest.New(t, gokatest.WithShuffledReplay(seed))
		gokatest.Start(tt, goka.Define("group", counts).Output(out).EmitIDs().Input(goka.On(in, count), goka.On(payments, func(ctx *goka.Context[int64], _ payment) error {
			if ctx.Value() > 0 {
				ctx.SetValue(0)
				ctx.Emit(out.Message("A", ""))
			}
			return nil
		})))
		gokatest.Start(tt, goka.Define("receiver", received).Input(goka.On(out, count).Dedup(time.Hour)))
		tt.SendAndCrash(in.Message("A", ""), payments.Message("A", payment{}))
		equal(t, gokatest.Values(tt, counts)["A"]+gokatest.Values(tt, received)["A"], 1)
	}
}

func TestAnEmitAfterAHiddenErrorIsAppliedOnce(t *testing.T) {
	failed := false
	tt := running(t, func(ctx *goka.Context[int64], v string) error {
		if v == "fails once" && !failed {
			failed = true
			return errors.New(v)
		}
		ctx.Emit(credits.Message("total", 1))
		return nil
	}, func(g *goka.Graph[int64]) {
		g.Loop(goka.On(credits, credit)).Use(func(_ goka.Event, next func() error) error {
			_ = next()
			return nil
		})
	})
	tt.SendAndCrash(in.Message("k", "fails once"), in.Message("k", "works"))
	equal(t, gokatest.Values(tt, counts), map[string]int64{"total": 2})
}

func TestEmitsInAnotherOrderCountOnce(t *testing.T) {
	shares := map[string]int64{"a": 1, "b": 2, "c": 3, "d": 4, "e": 5}
	names, runs := []string{"a", "b", "c", "d", "e"}, 0
	share := func(ctx *goka.Context[int64]) {
		runs++
		for i := range names { // as over a map, but certain to differ
			name := names[(i+runs)%len(names)]
			ctx.Emit(credits.Message(name, shares[name]-1))
			ctx.Emit(credits.Message(name, 1))
		}
	}
	for _, by := range []string{"message", "timer"} {
		runs = 0
		tt := running(t, func(ctx *goka.Context[int64], _ string) error {
			if by == "timer" {
				ctx.SetTimer("share", ctx.Now().Add(time.Second))
			} else {
				share(ctx)
			}
			return nil
		}, func(g *goka.Graph[int64]) {
			g.Loop(goka.On(credits, credit)).OnTimer(func(ctx *goka.Context[int64], _ goka.Timer) error {
				share(ctx)
				return nil
			})
		})
		if by == "timer" {
			tt.Send(in.Message("k", ""))
		}
		tt.FailNextEmit(credits)
		if by == "message" {
			tt.Send(in.Message("k", ""))
		}
		tt.Advance(time.Second)
		equal(t, runs, 2)
		equal(t, gokatest.Values(tt, counts), shares)
	}
}

// An attempt of format 1 has numbered the emits within their message alone.
func TestIDsInFlightAtAnUpgradeKeepTheirMeaning(t *testing.T) {
	for _, sender := range []string{"f-7-%d/5", "t0123456789abcdef0123456789abcdef-%d"} {
		emit := func(inMessage int, inKey string) goka.Message {
			m := out.Message("k", "").WithHeader("goka-id", fmt.Appendf(nil, sender, inMessage))
			if inKey != "" {
				m = m.WithHeader("goka-key-index", []byte(inKey))
			}
			return m
		}
		former, present := []goka.Message{emit(1, ""), emit(3, ""), emit(4, "")}, []goka.Message{emit(1, "0"), emit(3, "1"), emit(4, "2")}
		for _, attempts := range [][2][]goka.Message{{former, present}, {present, present}} {
			for landed := range len(former) + 1 {
				tt := gokatest.New(t)
				gokatest.Start(tt, goka.Define("group", counts).Input(goka.On(out, count).Dedup(time.Hour)))
				tt.Send(attempts[0][:landed]...)
				tt.Send(attempts[1]...)
				equal(t, gokatest.Values(tt, counts)["k"], 3)
			}
		}
	}
}

func TestAChainWithoutDedupCountsTwiceAfterACrash(t *testing.T) {
	second := goka.NewTable("second", codec.Int64())
	counted := func(input goka.Input[int64, string], options ...gokatest.Option) int64 {
		tt := gokatest.New(t, options...)
		gokatest.Start(tt, goka.Define("first", counts).Output(out).EmitIDs().Input(goka.On(in, func(ctx *goka.Context[int64], v string) error {
			ctx.Forward(out)
			return count(ctx, v)
		})))
		gokatest.Start(tt, goka.Define("second", second).Input(input))
		tt.SendAndCrash(in.Message("k", ""))
		equal(t, gokatest.Values(tt, counts)["k"], 1)
		return gokatest.Values(tt, second)["k"]
	}
	equal(t, counted(goka.On(out, count)), 2)
	equal(t, counted(goka.On(out, count).Dedup(time.Hour)), 1)
	equal(t, counted(goka.On(out, count), gokatest.WithExactlyOnce()), 1)
}

func TestExactlyOnceRepeatsNoOutput(t *testing.T) {
	runs := 0
	tt := gokatest.New(t, gokatest.WithExactlyOnce(), gokatest.WithPartitions(2))
	gokatest.Start(tt, goka.Define("group", counts).Output(out).Input(goka.On(in, func(ctx *goka.Context[int64], v string) error {
		runs++
		ctx.Forward(out)
		return count(ctx, v)
	})))
	tt.Send(counts.Message("k", 10))
	tt.FailNextEmit(counts)
	tt.Send(in.Message("k", ""))
	tt.SendAndCrash(in.Message("k", ""), in.Message("j", ""))
	equal(t, []int{runs, len(gokatest.Records(tt, out))}, []int{6, 3})
	equal(t, maps.Equal(gokatest.Values(tt, counts), map[string]int64{"k": 12, "j": 1}), true)
}

func TestMiddlewareMayTryAgainAfterAnErrorButNotAfterASuccess(t *testing.T) {
	lists, failures := goka.NewTable("lists", codec.JSON[map[string]int]()), 0
	twice := func(always bool) *gokatest.Tester {
		tt := gokatest.New(t)
		gokatest.Start(tt, goka.Define("group", lists).Output(out).Use(func(_ goka.Event, next func() error) error {
			if err := next(); err == nil && !always {
				return nil
			}
			return next()
		}).Input(goka.On(in, func(ctx *goka.Context[map[string]int], _ string) error {
			state := ctx.Value()
			state["count"]++
			ctx.SetValue(state)
			ctx.Forward(out)
			if failures > 0 {
				failures--
				return errors.New("try again")
			}
			return nil
		})))
		tt.Send(lists.Message("k", map[string]int{}))
		return tt
	}
	failures = 1
	tt := twice(false)
	tt.Send(in.Message("k", ""))
	equal(t, []int{failures, gokatest.Values(tt, lists)["k"]["count"], len(gokatest.Records(tt, out))}, []int{0, 1, 1})
	mentions(t, twice(true).Try(in.Message("k", "")), "called next again")
}
