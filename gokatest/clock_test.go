package gokatest_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
)

var (
	noon     = time.Date(2020, 6, 1, 12, 0, 0, 0, time.UTC)
	commands = goka.NewStream("commands", codec.String())
	firings  = goka.NewStream("firings", codec.String())
	fired    = goka.NewTable("timers-table", codec.Int64())
)

// command takes "wall NAME DURATION", "event NAME DURATION" or "cancel NAME". Durations count from noon.
func command(ctx *goka.Context[int64], text string) error {
	words := append(strings.Fields(text), "", "")
	after, _ := time.ParseDuration(words[2])
	switch words[0] {
	case "wall":
		ctx.SetTimer(words[1], noon.Add(after))
	case "event":
		ctx.SetEventTimer(words[1], noon.Add(after))
	case "cancel":
		ctx.CancelTimer(words[1])
	case "echo":
		ctx.Emit(firings.Message(ctx.Key(), fmt.Sprint("watermark ", ctx.Watermark().Sub(noon))))
	}
	return nil
}

func report(ctx *goka.Context[int64], timer goka.Timer) error {
	ctx.SetValue(ctx.Value() + 1)
	ctx.Emit(firings.Message(ctx.Key(), fmt.Sprint(ctx.Key(), " ", timer.Name, " ", timer.Due.Sub(noon))))
	return nil
}

func commandGraph() *goka.Graph[int64] {
	return goka.Define("timers", fired).Input(goka.On(commands, command)).Output(firings)
}

func timerGraph() *goka.Graph[int64] { return commandGraph().OnTimer(report) }

func startAt(t *testing.T, after time.Duration, g *goka.Graph[int64]) *gokatest.Tester {
	tt := gokatest.New(t, gokatest.WithStartTime(noon.Add(after)), gokatest.WithAtLeastOnce())
	gokatest.Start(tt, g)
	return tt
}

func wantFirings(t *testing.T, tt *gokatest.Tester, want ...string) {
	t.Helper()
	var got []string
	for _, r := range gokatest.Records(tt, firings) {
		got = append(got, r.Value)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func at(after time.Duration, key, text string) goka.Message {
	return commands.Message(key, text).WithTimestamp(noon.Add(after))
}

func TestTimersAreSetMovedAndCancelledAndFireOnce(t *testing.T) {
	tt := startAt(t, 0, timerGraph())
	tt.Send(commands.Message("a", "wall x 1m"), commands.Message("a", "wall y 2m"), commands.Message("b", "wall x 30s"))
	tt.SendAndCrash(commands.Message("a", "wall x 3m"), commands.Message("c", "wall x 1s"), commands.Message("c", "cancel x"))
	if values := gokatest.Values(tt, fired); len(values) > 0 {
		t.Fatal("timers show as values:", values)
	}
	tt.Advance(30*time.Second - time.Millisecond)
	wantFirings(t, tt)
	tt.Advance(time.Millisecond)
	wantFirings(t, tt, "b x 30s")
	tt.Crash()
	tt.FailNextEmit(fired)
	tt.Advance(time.Hour)
	wantFirings(t, tt, "b x 30s", "a y 2m0s", "a y 2m0s", "a x 3m0s")
	if got := gokatest.Values(tt, fired); !maps.Equal(got, map[string]int64{"a": 2, "b": 1}) {
		t.Error(got)
	}
}

func TestAnEventTimerFiresBeforeItsKeysNextMessage(t *testing.T) {
	tt := startAt(t, time.Hour, timerGraph())
	tt.Send(at(0, "a", "event x 10s"), at(time.Second, "a", "event y 5s"), at(4*time.Second, "a", "echo"))
	tt.Advance(24 * time.Hour)
	tt.Crash()
	tt.Send(at(time.Second, "a", "echo"), at(10*time.Second, "a", "echo"))
	wantFirings(t, tt, "watermark 4s", "watermark 4s", "a y 5s", "a x 10s", "watermark 10s")
}

func TestTheWatermarkFollowsTheSlowestInputUntilItIsIdle(t *testing.T) {
	slow := goka.NewStream("slow", codec.Int64())
	g := timerGraph().IdleTimeout(time.Minute).Input(
		goka.On(slow, func(*goka.Context[int64], int64) error { return nil }).
			EventTime(func(seconds int64) time.Time { return noon.Add(time.Duration(seconds) * time.Second) }))
	tt := startAt(t, time.Hour, g)
	tt.Send(slow.Message("s", 3), at(20*time.Second, "a", "echo"))
	tt.Crash()
	tt.Send(slow.Message("s", 7), at(0, "a", "echo"))
	tt.Advance(59 * time.Second)
	tt.Send(at(0, "a", "echo"))
	tt.Advance(time.Second)
	tt.Send(at(0, "a", "echo"), slow.Message("s", 8), at(30*time.Second, "a", "echo"))
	wantFirings(t, tt, "watermark 3s", "watermark 7s", "watermark 7s", "watermark 20s", "watermark 20s")
}

func TestTheWatermarkCanAdvanceWhenIdle(t *testing.T) {
	tt := startAt(t, time.Hour, timerGraph().IdleTimeout(time.Minute).AdvanceWhenIdle())
	tt.Send(at(0, "a", "event x 10s"))
	tt.Advance(69 * time.Second)
	wantFirings(t, tt)
	tt.Advance(time.Second)
	wantFirings(t, tt, "a x 10s")
}

func TestAMessageFromTheFutureClosesNothing(t *testing.T) {
	tt := startAt(t, 0, timerGraph())
	tt.Send(at(0, "a", "event x 2m"), at(time.Minute, "b", "echo"), at(1000*time.Hour, "b", "echo"))
	wantFirings(t, tt, "watermark 1m0s", "watermark 1m0s")

	// In a replay of history only the record's own timestamp gives it away.
	dated := goka.NewStream("dated", codec.JSON[time.Time]())
	in := goka.On(dated, func(*goka.Context[int64], time.Time) error { return nil }).EventTime(func(t time.Time) time.Time { return t })
	tt = startAt(t, 1000*time.Hour, goka.Define("dated", fired).Input(in).FutureBound(time.Hour, goka.RejectFuture))
	tt.Send(dated.Message("a", noon.Add(time.Hour)).WithTimestamp(noon))
	if err := tt.Try(dated.Message("a", noon.Add(2*time.Hour)).WithTimestamp(noon)); !errors.Is(err, goka.ErrFuture) {
		t.Error(err)
	}
}

func TestARekeyedInputKeepsItsEventTime(t *testing.T) {
	in := goka.On(commands, command).Rekey(func(string, string) string { return "all" }).
		EventTime(func(text string) time.Time { return noon.Add(time.Duration(len(text)) * time.Second) })
	tt := startAt(t, time.Hour, goka.Define("timers", fired).Input(in).OnTimer(report).Output(firings))
	tt.SendAndCrash(commands.Message("a", "event x 15s"))
	tt.Send(commands.Message("b", "echo"), commands.Message("c", "echo after some time"), commands.Message("d", "echo"))
	wantFirings(t, tt, "watermark 11s", "watermark 11s", "all x 15s", "watermark 20s")
}

func TestAValueExpires(t *testing.T) {
	table := goka.NewTable("expiring-table", codec.Int64(), goka.TimeToLive(time.Minute))
	tt := startAt(t, 0, goka.Define("expiring", table).Input(goka.On(commands, func(ctx *goka.Context[int64], text string) error {
		if text == "fail" {
			return errors.New("as asked")
		}
		ctx.SetValue(ctx.Value() + 1)
		return nil
	})))
	view := gokatest.View(tt, table)
	tt.Send(commands.Message("a", ""), commands.Message("b", ""))
	tt.Advance(59 * time.Second)
	tt.SendAndCrash(commands.Message("a", ""))
	tt.Advance(time.Second)
	if got := gokatest.Values(tt, table); !maps.Equal(got, map[string]int64{"a": 2}) {
		t.Fatal(got)
	}

	// With its owner stopped, nobody deletes the value.
	if tt.Try(commands.Message("c", "fail")) == nil {
		t.Fatal("the graph still runs")
	}
	for _, want := range []bool{true, false} {
		_, found, err := view.Get("a")
		listed := false
		for _, err := range view.All() {
			listed = err == nil
		}
		if found != want || listed != want || err != nil || gokatest.Values(tt, table)["a"] != 2 {
			t.Errorf("at %s: found %t, listed %t, %v", tt.Now().Sub(noon), found, listed, err)
		}
		tt.Advance(time.Minute)
	}
}

func TestAFailedFiringGoesToThePolicy(t *testing.T) {
	letters := goka.NewStream("letters", codec.Bytes())
	var attempts []string
	g := commandGraph().Output(letters).OnTimer(func(ctx *goka.Context[int64], _ goka.Timer) error {
		ctx.SetValue(1)
		ctx.SetTimer("another", noon.Add(time.Hour))
		return errors.New("broken")
	}).OnError(func(f goka.Failure) goka.Action {
		attempts = append(attempts, fmt.Sprint(f.Key, f.Timer.Name, f.Attempt))
		if f.Attempt < 2 {
			return goka.Retry(time.Second)
		}
		return goka.DeadLetter(letters)
	})
	tt := startAt(t, 0, g)
	tt.Send(commands.Message("a", "wall x 1s"), commands.Message("b", "wall x 1s"))
	tt.Advance(2 * time.Hour)
	dead := gokatest.Records(tt, letters)
	if !slices.Equal(attempts, []string{"ax1", "ax2", "bx1", "bx2"}) || len(gokatest.Values(tt, fired)) > 0 ||
		len(dead) != 2 || dead[0].Headers["goka-timer"] != "x" || !strings.Contains(dead[0].Headers["goka-error"], "broken") {
		t.Error(attempts, dead)
	}
}

func TestAReceiverDropsARepeatedFiringButNotASecondOne(t *testing.T) {
	received := goka.NewTable("received-table", codec.Int64())
	tt := startAt(t, 0, timerGraph().EmitIDs())
	gokatest.Start(tt, goka.Define("receiver", received).Input(goka.On(firings, func(ctx *goka.Context[int64], _ string) error {
		ctx.SetValue(ctx.Value() + 1)
		return nil
	}).Dedup(time.Hour)))
	tt.Send(commands.Message("a", "wall x 1s"))
	tt.FailNextEmit(fired)
	tt.Advance(time.Second)
	tt.Send(commands.Message("a", "wall x 1s"))
	wantFirings(t, tt, "a x 1s", "a x 1s", "a x 1s")
	if got := gokatest.Values(tt, received)["a"]; got != 2 {
		t.Error(got)
	}
}

func TestMistakesWithTimersAreNamed(t *testing.T) {
	for want, handler := range map[string]func(*goka.Context[int64], goka.Timer){
		"fire without end":      func(ctx *goka.Context[int64], t goka.Timer) { ctx.SetTimer(t.Name, t.Due) },
		"between 1970 and 9999": func(ctx *goka.Context[int64], _ goka.Timer) { ctx.SetTimer("y", time.Time{}) },
		"longer than 255":       func(ctx *goka.Context[int64], t goka.Timer) { ctx.SetTimer(strings.Repeat("y", 256), t.Due) },
		"has 1000 timers": func(ctx *goka.Context[int64], t goka.Timer) {
			for i := range 1001 {
				ctx.SetTimer(fmt.Sprint(i), t.Due)
			}
		},
	} {
		tt := startAt(t, time.Hour, commandGraph().OnTimer(func(ctx *goka.Context[int64], t goka.Timer) error { handler(ctx, t); return nil }))
		if err := tt.Try(commands.Message("a", "wall x 1s")); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), `timer "x" of key "a"`) {
			t.Errorf("want an error about %q, got %v", want, err)
		}
	}
}

func TestALoopsOwnMessagesDoNotKeepItFromBeingIdle(t *testing.T) {
	loop, silent := goka.NewLoop("timers", codec.String()), goka.NewStream("silent", codec.String())
	tt := startAt(t, time.Hour, goka.Define("timers", fired).Output(firings).OnTimer(report).Loop(goka.On(loop, command)).Input(
		goka.On(silent, command).Rekey(func(key, _ string) string { return key }),
		goka.On(commands, func(ctx *goka.Context[int64], text string) error {
			ctx.Emit(loop.Message(ctx.Key(), text))
			return nil
		})))
	for range 4 {
		tt.Send(at(time.Second, "a", "event x 1s"))
		tt.Advance(20 * time.Second)
	}
	wantFirings(t, tt, "a x 1s", "a x 1s")
}

func TestAPeriodicTimerCatchesUpWithoutWaitingToBeStored(t *testing.T) {
	tt := startAt(t, time.Minute, commandGraph().OnTimer(func(ctx *goka.Context[int64], timer goka.Timer) error {
		ctx.Defer() // so that nothing more is stored
		ctx.SetTimer(timer.Name, timer.Due.Add(time.Second))
		return report(ctx, timer)
	}))
	tt.Send(commands.Message("a", "wall tick 1s"))
	equal(t, len(gokatest.Records(tt, firings)), 60)
}
