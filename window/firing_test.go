package window_test

import (
	"errors"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

func counterOfSeconds(t *testing.T, onClose func(goka.Event, window.Result[int64]) error) (*window.Aggregator[event, int64], goka.Table[window.State[int64]]) {
	counts, err := window.NewAggregator(window.Aggregation[event, int64]{
		Windows: window.Tumbling(time.Second), Grace: 2 * time.Second, OnClose: onClose,
		Add: func(n int64, _ event) int64 { return n + 1 },
	})
	must(t, err)
	return counts, goka.NewTable("seconds-table", window.Codec(codec.Int64()))
}

func TestAWindowWhoseCloseIsSetAsideHarmsNoOther(t *testing.T) {
	counts, table := counterOfSeconds(t, func(e goka.Event, r window.Result[int64]) error {
		if start := sinceOrigin(r.Start); start == 1000 {
			return note(e, "%d", start)
		}
		return errors.New("broken")
	})
	tt, letters := gokatest.New(t), goka.NewStream("letters", codec.Bytes())
	gokatest.Start(tt, goka.Define("seconds", table).Input(goka.On(events, counts.OnMessage).EventTime(event.time)).OnTimer(counts.OnTimer).
		Output(notes, letters).AdvanceWhenIdle().OnError(func(goka.Failure) goka.Action { return goka.DeadLetter(letters) }))
	tt.Send(event{Key: "a"}.message(), event{Key: "a", Ms: 1000}.message(), event{Key: "a", Ms: 2000}.message())
	letAllClose(tt)
	equal(t, "the results", allNotes(tt), []string{"1000"})
	equal(t, "the keys that are left", len(gokatest.Values(tt, table)), 0)
	var kept []int
	for _, letter := range gokatest.Records(tt, letters) {
		state, err := window.Codec(codec.Int64()).Decode(letter.Value)
		must(t, err)
		kept = append(kept, len(state.Open()))
	}
	equal(t, "the windows in each dead letter", kept, []int{3, 1})
}

func TestResultsKeepTheirIDsWhenAReplayHasAnotherWatermark(t *testing.T) {
	counts, table := counterOfSeconds(t, func(e goka.Event, r window.Result[int64]) error { return note(e, "%d;", sinceOrigin(r.Start)) })
	tt, holding := gokatest.New(t, gokatest.WithAtLeastOnce()), true
	gokatest.Start(tt, goka.Define("seconds", table).Input(goka.On(events, func(ctx *goka.Context[window.State[int64]], e event) error {
		if e.Key == "job" && holding {
			ctx.Defer() // so that no firing is logged
		}
		return counts.OnMessage(ctx, e)
	}).EventTime(event.time)).OnTimer(counts.OnTimer).Output(notes).EmitIDs().AdvanceWhenIdle())
	received := goka.NewTable("received-table", codec.String())
	gokatest.Start(tt, goka.Define("receiver", received).Input(goka.On(notes, func(ctx *goka.Context[string], text string) error {
		ctx.SetValue(ctx.Value() + text)
		return nil
	}).Dedup(1000*time.Hour)))
	tt.Send(event{Key: "a"}.message(), event{Key: "a", Ms: 1000}.message(), event{Key: "job", Ms: 1000}.message())
	tt.Advance(time.Hour)
	holding = false
	tt.Crash()
	for range 140 {
		tt.Advance(time.Second / 2)
	}
	equal(t, "what was sent", allNotes(tt), []string{"0;", "1000;", "0;", "1000;", "1000;"})
	equal(t, "what was received", gokatest.Values(tt, received)["a"], "0;1000;")
}
