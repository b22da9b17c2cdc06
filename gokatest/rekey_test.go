package gokatest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/window"
)

var minutes = goka.NewTable("minutes", window.Codec(codec.Int64()))

// perMinute emits "key minute count" for each window, and "late" for a record that missed its own.
func perMinute[T any](t *testing.T) *window.Aggregator[T, int64] {
	a, err := window.NewAggregator(window.Aggregation[T, int64]{
		Windows: window.Tumbling(time.Minute),
		Add:     func(n int64, _ T) int64 { return n + 1 },
		OnClose: func(e goka.Event, r window.Result[int64]) error {
			e.Emit(firings.Message(e.Key(), fmt.Sprint(e.Key(), " ", r.Start.Sub(noon), " ", r.Value)))
			return nil
		},
		OnLate: func(e goka.Event, _ T) error {
			e.Emit(firings.Message(e.Key(), "late"))
			return nil
		},
	})
	equal(t, err, nil)
	return a
}

// Of two partitions, these keys have one each.
const fast, slow = "a", "d"

func twoPartitions(t *testing.T) *gokatest.Tester {
	first, _ := record.Murmur2.Partition([]byte(fast), 2)
	second, _ := record.Murmur2.Partition([]byte(slow), 2)
	equal(t, first != second, true)
	return gokatest.New(t, gokatest.WithPartitions(2), gokatest.WithStartTime(noon.Add(24*time.Hour)))
}

func toAll(string, string) string { return "all" }

func wantSlowestFollowed(t *testing.T, tt *gokatest.Tester) {
	t.Helper()
	tt.Send(at(0, fast, ""), at(10*time.Minute, fast, ""))
	tt.SendAndCrash(at(time.Second, slow, ""))
	wantFirings(t, tt)
	tt.Send(at(time.Minute, slow, ""))
	wantFirings(t, tt, "all 0s 2")

	// A sender that is idle holds nothing back, and neither does it after a restart.
	tt.Crash()
	tt.Advance(time.Minute)
	wantFirings(t, tt, "all 0s 2", "all 1m0s 1")
	tt.Send(at(11*time.Minute, fast, ""))
	wantFirings(t, tt, "all 0s 2", "all 1m0s 1", "all 10m0s 1")
}

func TestTheWatermarkBehindTheLoopFollowsTheSlowestSender(t *testing.T) {
	tt, windows := twoPartitions(t), perMinute[string](t)
	gokatest.Start(tt, goka.Define("group", minutes).Output(firings).OnTimer(windows.OnTimer).
		Input(goka.On(commands, windows.OnMessage).Rekey(toAll)))
	wantSlowestFollowed(t, tt)
}

func TestAHandlersMessageToTheLoopHasTheEventTimeOfItsCause(t *testing.T) {
	loop := goka.NewLoop("group", codec.String())
	send := func(ctx *goka.Context[window.State[int64]], v string) error {
		ctx.Emit(loop.Message("all", v))
		return nil
	}
	for _, input := range []goka.Input[window.State[int64], string]{
		goka.On(commands, send),
		goka.On(commands, send).Rekey(func(key, _ string) string { return key + " again" }), // and so through the loop twice
	} {
		tt, windows := twoPartitions(t), perMinute[string](t)
		gokatest.Start(tt, goka.Define("group", minutes).Output(firings).OnTimer(windows.OnTimer).Input(input).Loop(goka.On(loop, windows.OnMessage)))
		wantSlowestFollowed(t, tt)
	}
}

func TestAnInputCanBeAlignedWithTheGroupThatWritesIt(t *testing.T) {
	start := func(change func(goka.Input[window.State[int64], string]) goka.Input[window.State[int64], string]) *gokatest.Tester {
		tt, windows := twoPartitions(t), perMinute[string](t)
		gokatest.Start(tt, goka.Stateless("writer").Output(out).EmitIDs().Input(goka.On(commands, func(ctx *goka.Context[goka.None], v string) error {
			ctx.Emit(out.Message("all", v).WithTimestamp(ctx.EventTime()))
			return nil
		})))
		gokatest.Start(tt, goka.Define("group", minutes).Output(firings).OnTimer(windows.OnTimer).Input(change(goka.On(out, windows.OnMessage).Dedup(time.Hour))))
		return tt
	}
	type input = goka.Input[window.State[int64], string]
	wantSlowestFollowed(t, start(func(in input) input { return in.AlignWith("writer") }))

	unaligned := start(func(in input) input { return in })
	unaligned.Send(at(10*time.Minute, fast, ""), at(time.Second, slow, ""))
	wantFirings(t, unaligned, "late")

	_, err := goka.NewProcessor([]string{"unused"}, goka.Define("group", counts).Input(goka.On(out, count).AlignWith("group")))
	mentions(t, err, "another group")
}

func TestTheLastRekeyedWindowsCloseWhenAllIsIdle(t *testing.T) {
	tt, windows := twoPartitions(t), perMinute[string](t)
	gokatest.Start(tt, goka.Define("group", minutes).Output(firings).OnTimer(windows.OnTimer).AdvanceWhenIdle().
		Input(goka.On(commands, windows.OnMessage).Rekey(toAll)))
	tt.Send(at(0, fast, ""))
	tt.Advance(time.Minute)
	tt.Advance(59 * time.Second)
	wantFirings(t, tt)
	tt.Advance(time.Second)
	wantFirings(t, tt, "all 0s 1")
}

func TestTheDeletionsOfARekeyedTableKeepTheirKey(t *testing.T) {
	users := goka.NewTable("users", codec.String())
	tt := gokatest.New(t, gokatest.WithPartitions(3))
	gokatest.Start(tt, goka.Define("group", counts).Output(out).Input(goka.On(users, count).Rekey(func(_, region string) string { return region }).
		OnNull(func(ctx *goka.Context[int64]) error {
			ctx.Emit(out.Message(ctx.Key(), "deleted"))
			return nil
		})))
	tt.SendAndCrash(users.Message("ann", "north"), users.Tombstone("ann"), users.Tombstone("").WithoutKey(), users.Message("bob", "north"))
	equal(t, gokatest.Values(tt, counts), map[string]int64{"north": 2})
	equal(t, gokatest.Values(tt, out), map[string]string{"ann": "deleted", "": "deleted"})
}

func TestATableAsAnInputIgnoresStaleRecordsAndRefusesUnknownOnes(t *testing.T) {
	users := goka.NewTable("users", codec.String())
	stamped := func(value string, epoch uint64) goka.Message {
		return users.Message("ann", value).WithHeader(record.StampHeader, record.Stamp{Epoch: epoch}.Headers()[0].Value)
	}
	tt := gokatest.New(t)
	gokatest.Start(tt, goka.Stateless("group").Output(out).Input(goka.On(users, func(ctx *goka.Context[goka.None], _ string) error {
		ctx.Forward(out)
		return nil
	})).OnError(func(goka.Failure) goka.Action { return goka.Skip() }))
	tt.Send(stamped("right", 2), stamped("stale", 1))
	tt.Crash()
	tt.Send(stamped("stale", 1))
	equal(t, len(gokatest.Records(tt, out)), 1)
	mentions(t, tt.Try(users.Message("ann", "").WithHeader(record.StampHeader, []byte{1, 0x40, 2, 0, 0})), "a later release")
}

func TestADeadLetterThatIsTooLargeSaysWhatWasCut(t *testing.T) {
	large := strings.Repeat("\x01", 1048588-400)
	fail := func(_ *goka.Context[int64], v string) error { return fmt.Errorf("cannot use %q", v) }
	start := func(input goka.Input[int64, string], action goka.Action) *gokatest.Tester {
		tt := gokatest.New(t)
		gokatest.Start(tt, goka.Define("group", counts).Output(dead).Input(input).OnError(func(goka.Failure) goka.Action { return action }))
		return tt
	}
	for _, input := range []goka.Input[int64, string]{goka.On(in, fail), goka.On(in, fail).Rekey(toAll)} {
		tt := start(input, goka.DeadLetter(dead))
		tt.Send(in.Message("k", "small"), in.Message("k", large))
		letters := gokatest.Records(tt, dead)
		equal(t, []string{string(letters[0].Value), letters[0].Headers["goka-cut"], string(letters[1].Value)}, []string{"small", "", ""})
		mentions(t, errors.New(letters[1].Headers["goka-cut"]), fmt.Sprintf("the value (%d bytes)", len(large)))
		mentions(t, errors.New(letters[1].Headers["goka-cut"]), "topic in partition 0 offset 1")
	}
	err := start(goka.On(in, fail), goka.Stop()).Try(in.Message("k", large))
	mentions(t, err, "cannot use")
	equal(t, len(err.Error()) < 20_000, true)
}

func TestALoopWithAnEventTimeTakesValuesThatAreLaterThanTheirCause(t *testing.T) {
	loop := goka.NewLoop("timers", codec.JSON[time.Time]())
	tt := startAt(t, 24*time.Hour, goka.Define("timers", fired).FutureBound(time.Minute, goka.RejectFuture).
		Input(goka.On(commands, func(ctx *goka.Context[int64], _ string) error {
			ctx.Emit(loop.Message("k", ctx.EventTime().Add(10*time.Minute)))
			return nil
		})).
		Loop(goka.On(loop, func(ctx *goka.Context[int64], _ time.Time) error { return count(ctx, "") }).EventTime(func(at time.Time) time.Time { return at })))
	tt.Send(at(0, "a", ""))
	equal(t, gokatest.Values(tt, fired)["k"], 1)
}
