package gokatest_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/codec/java"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
)

func TestMain(m *testing.M) { kafkatest.Main(m, nil) }

var (
	in     = goka.NewStream("in", codec.String())
	out    = goka.NewStream("out", codec.String())
	dead   = goka.NewStream("dead", codec.Bytes())
	counts = goka.NewTable("counts", codec.Int64())
)

func count(ctx *goka.Context[int64], _ string) error {
	ctx.SetValue(ctx.Value() + 1)
	return nil
}

func running(t testing.TB, handler func(*goka.Context[int64], string) error, change func(*goka.Graph[int64])) *gokatest.Tester {
	tt := gokatest.New(t, gokatest.WithPartitions(3), gokatest.WithAtLeastOnce())
	g := goka.Define("group", counts).Input(goka.On(in, handler)).Output(out, dead)
	if change != nil {
		change(g)
	}
	gokatest.Start(tt, g)
	return tt
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}

func mentions(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("want an error that mentions %q, got: %v", part, err)
	}
}

func TestCrashesAndFailedEmitsRepeatOutputsButNoUpdate(t *testing.T) {
	other := goka.NewStream("other", codec.String())
	tt := running(t, func(ctx *goka.Context[int64], v string) error {
		ctx.Forward(out)
		ctx.Forward(other)
		return count(ctx, v)
	}, func(g *goka.Graph[int64]) { g.Output(other) })
	tt.Send(counts.Message("k", 10))
	tt.FailNextEmit(other)
	tt.Send(in.Message("k", "a"))
	tt.SendAndCrash(in.Message("k", "b"), in.Message("j", "c"))
	equal(t, gokatest.Values(tt, counts), map[string]int64{"k": 12, "j": 1})
	equal(t, []int{len(gokatest.Records(tt, out)), len(gokatest.Records(tt, other))}, []int{4, 3})
}

// doomed notes how a test fails.
type doomed struct {
	testing.TB
	message string
}

func (d *doomed) Fatal(args ...any) {
	d.message = fmt.Sprint(args...)
	runtime.Goexit()
}

func TestAPanicFailsTheTestAtOnceWithItsStack(t *testing.T) {
	d, done := &doomed{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		running(d, func(*goka.Context[int64], string) error { panic("oh no") }, nil).Send(in.Message("k", ""))
		d.message = "it went on"
	}()
	<-done
	mentions(t, errors.New(d.message), "panic: oh no")
	mentions(t, errors.New(d.message), "tester_test.go")
}

func TestAPolicyRetriesAndThenSetsAside(t *testing.T) {
	tt := running(t, func(ctx *goka.Context[int64], v string) error {
		ctx.SetValue(ctx.Value() + 1)
		ctx.Forward(out)
		if v != "good" {
			return errors.New(v)
		}
		return nil
	}, func(g *goka.Graph[int64]) {
		g.OnError(func(f goka.Failure) goka.Action {
			switch {
			case f.Err.Error() == "skip":
				return goka.Skip()
			case f.Err.Error() == "stop":
				return goka.Stop()
			case f.Attempt < 5:
				return goka.Retry(time.Hour)
			}
			return goka.DeadLetter(dead)
		})
	})
	then := time.UnixMilli(1000)
	tt.FailNextEmit(dead)
	tt.Send(in.Message("k", "skip"), in.Message("k", "bad").WithHeader("h", []byte("1")).WithTimestamp(then), in.Message("k", "good"))
	equal(t, gokatest.Values(tt, counts), map[string]int64{"k": 1})
	equal(t, len(gokatest.Records(tt, out)), 1)
	letters := gokatest.Records(tt, dead)
	equal(t, []any{len(letters), letters[0].Key, string(letters[0].Value), letters[0].Headers}, []any{1, "k", "bad", map[string]string{
		"h": "1", "goka-source-topic": "in", "goka-source-partition": fmt.Sprint(letters[0].Partition), "goka-source-offset": "1",
		"goka-source-timestamp": "1000", "goka-attempts": "5", "goka-error": "bad",
	}})
	mentions(t, tt.Try(in.Message("k", "stop")), "offset 3: stop")
}

// flaky is a codec whose service is down for some calls.
type flaky struct {
	codec.Codec[string]
	failures *int
}

func (f flaky) Decode(data []byte) (string, error) {
	if *f.failures--; *f.failures >= 0 {
		return "", codec.ErrUnavailable
	}
	return f.Codec.Decode(data)
}

func TestNoPolicySkipsAnOutageOrBadState(t *testing.T) {
	failures := 20
	remote := goka.NewStream[string]("remote", flaky{codec.String(), &failures})
	tt := running(t, count, func(g *goka.Graph[int64]) {
		g.Input(goka.On(remote, count)).OnError(func(goka.Failure) goka.Action { return goka.Skip() })
	})
	tt.Send(remote.Message("k", ""))
	equal(t, gokatest.Values(tt, counts), map[string]int64{"k": 1})
	failures = 1 << 30
	mentions(t, tt.Try(remote.Message("k", "")), "WithOutageDeadline")
	failures = 0
	tt.Crash()
	mentions(t, tt.Try(gokatest.Raw(counts, []byte("k"), []byte("garbage")), in.Message("k", "")), "decode the state")
}

func TestRepeatsAreDroppedByTheirSendersID(t *testing.T) {
	tt := gokatest.New(t, gokatest.WithPartitions(2))
	gokatest.Start(tt, goka.Stateless("sender").Output(out).EmitIDs().Input(goka.On(in, func(ctx *goka.Context[goka.None], v string) error {
		ctx.Emit(out.Message("total", v))
		ctx.Emit(out.Message("total", v))
		return nil
	})))
	ids := map[string]bool{}
	gokatest.Start(tt, goka.Define("receiver", counts).Input(goka.On(out, func(ctx *goka.Context[int64], v string) error {
		ids[ctx.ID()] = true
		return count(ctx, v)
	}).Dedup(time.Hour)))
	tt.FailNextEmit(out) // so the second overtakes the first
	tt.Send(in.Message("a", ""))
	tt.SendAndCrash(in.Message("a", ""), in.Message("b", ""), in.Message("c", ""))
	equal(t, len(gokatest.Records(tt, out)), 15)
	equal(t, []int64{gokatest.Values(tt, counts)["total"], int64(len(ids))}, []int64{8, 8})
	tt.Send(out.Message("total", "no id"))
	equal(t, gokatest.Values(tt, counts)["total"], 9)
}

func TestRepeatsAreDroppedByAFunctionEvenForAKeyWithoutAValue(t *testing.T) {
	tt := gokatest.New(t)
	gokatest.Start(tt, goka.Define("group", counts).Output(out).Input(goka.On(in, func(ctx *goka.Context[int64], _ string) error {
		ctx.Forward(out)
		return nil
	}).DedupBy(time.Hour, func(v string) string { return v })))
	tt.Send(in.Message("k", "1"), in.Message("k", "2"), in.Message("j", "1"))
	tt.Crash()
	tt.Send(in.Message("k", "1"))
	equal(t, len(gokatest.Records(tt, out)), 3)
	_, found, err := gokatest.View(tt, counts).Get("k")
	equal(t, []any{found, err, len(gokatest.Values(tt, counts))}, []any{false, nil, 0})
}

func TestMiddlewarePassesHeadersAndTheContextAlong(t *testing.T) {
	type key struct{}
	var order []string
	layer := func(name string) goka.Middleware {
		return func(e goka.Event, next func() error) error {
			order = append(order, name)
			if e.Key() == "blocked" {
				return nil
			}
			e.SetContext(context.WithValue(e.Context(), key{}, name))
			e.SetHeader("layer", []byte(name))
			return next()
		}
	}
	tt := running(t, func(ctx *goka.Context[int64], _ string) error {
		ctx.Emit(out.Message("k", ctx.Context().Value(key{}).(string)).WithHeader("layer", nil))
		return nil
	}, func(g *goka.Graph[int64]) { g.Use(layer("outer"), layer("inner")) })
	tt.Send(in.Message("k", ""), in.Message("blocked", ""))
	r := gokatest.Records(tt, out)
	equal(t, []any{order, len(r), r[0].Value, r[0].Headers}, []any{[]string{"outer", "inner", "outer"}, 1, "inner", map[string]string{"layer": "inner"}})
}

func TestAViewScansAcrossPartitionsAndFollowsChanges(t *testing.T) {
	tt := running(t, count, nil)
	v := gokatest.View(tt, counts)
	changes := 0
	v.OnChange(func(goka.Change[int64]) { changes++ })
	for i := range 1000 {
		tt.Send(in.Message(fmt.Sprintf("%04d", i), ""))
	}
	tt.Send(counts.Tombstone("0101"))
	keys := func(entries func(func(goka.Entry[int64], error) bool)) (list []string) {
		for e, err := range entries {
			equal(t, err, nil)
			list = append(list, e.Key)
		}
		return list
	}
	equal(t, keys(v.Range("00995", "0103")), []string{"0100", "0102"})
	equal(t, []int{len(keys(v.Prefix("02"))), len(keys(v.All())), len(keys(v.Prefix("x"))), changes}, []int{100, 999, 0, 1001})
}

func TestADeferredJobHoldsTheTableBackUntilWait(t *testing.T) {
	var done func(error)
	tt := running(t, func(ctx *goka.Context[int64], v string) error {
		done = ctx.Defer()
		return count(ctx, v)
	}, nil)
	tt.Send(in.Message("k", ""))
	equal(t, len(gokatest.Values(tt, counts)), 0)
	go done(nil)
	tt.Wait()
	equal(t, gokatest.Values(tt, counts), map[string]int64{"k": 1})
}

func TestAVisitAndTypedKeys(t *testing.T) {
	byNumber := goka.NewKeyed(in, java.Long())
	tt := running(t, func(ctx *goka.Context[int64], _ string) error {
		ctx.SetValue(byNumber.Key(ctx))
		return nil
	}, nil)
	tt.Send(byNumber.Message(1, ""), byNumber.Message(258, ""))
	visited, err := gokatest.Visit(tt, counts, func(ctx *goka.Context[int64]) error {
		if ctx.Value() == 1 {
			ctx.Delete()
		}
		return nil
	})
	equal(t, []any{visited, err, gokatest.Values(tt, counts)}, []any{int64(2), nil, map[string]int64{"\x00\x00\x00\x00\x00\x00\x01\x02": 258}})
	mentions(t, tt.Try(in.Message("short", "")), "8 bytes")
}

func setAside(goka.Failure) goka.Action { return goka.DeadLetter(dead) }

func TestNoPolicyPassesOverAMistakeInTheGraph(t *testing.T) {
	other := goka.NewTable("other", codec.String())
	for want, handler := range map[string]func(*goka.Context[int64]){
		`"other" is not looked up`: func(ctx *goka.Context[int64]) { other.Lookup(ctx, "k") },
		`"other" is not joined`:    func(ctx *goka.Context[int64]) { other.Join(ctx) },
		`"other" is not an output`: func(ctx *goka.Context[int64]) { ctx.Forward(other) },
		"not made by NewStream":    func(ctx *goka.Context[int64]) { ctx.Forward(goka.Stream[string]{}) },
		"is not a topic name":      func(ctx *goka.Context[int64]) { ctx.Forward(goka.NewStream("a b", codec.String())) },
		"no OnTimer handler":       func(ctx *goka.Context[int64]) { ctx.SetTimer("x", ctx.Now()) },
	} {
		tt := running(t, func(ctx *goka.Context[int64], _ string) error { handler(ctx); return errors.New("a consequence") },
			func(g *goka.Graph[int64]) { g.OnError(setAside) })
		mentions(t, tt.Try(in.Message("k", "")), want)
		equal(t, len(gokatest.Records(tt, dead)), 0)
	}
}

func TestWhatCannotBeEncodedFailsOnlyItsMessage(t *testing.T) {
	numbers := goka.NewStream("numbers", codec.JSON[float64]())
	keyed := goka.NewKeyed(numbers, numbers.Codec())
	tt := running(t, func(ctx *goka.Context[int64], bad string) error {
		ctx.Emit(map[string]goka.Message{"key": keyed.Message(math.NaN(), 1), "value": keyed.Message(1, math.NaN())}[bad])
		return nil
	}, func(g *goka.Graph[int64]) { g.Output(numbers).OnError(setAside) })
	tt.Send(in.Message("k", "key"), in.Message("k", "value"))
	equal(t, len(gokatest.Records(tt, dead)), 2)
}

func TestATopicThatMatchesNoPatternFailsOnlyItsMessage(t *testing.T) {
	tt := running(t, func(ctx *goka.Context[int64], topic string) error {
		ctx.Forward(goka.NewStream(topic, codec.String()))
		return nil
	}, func(g *goka.Graph[int64]) { g.OutputPattern(`ten|c.*`).OnError(setAside) })
	tt.Send(in.Message("k", "tenant"), in.Message("k", "ten"), in.Message("k", "counts"))
	letters := gokatest.Records(tt, dead)
	equal(t, len(letters), 2)
	for i, topic := range []string{"tenant", "counts"} {
		mentions(t, errors.New(letters[i].Headers["goka-error"]), fmt.Sprintf("%q is not an output", topic))
	}
}

func TestAPolicyCanTellBadBytesFromAFailedHandler(t *testing.T) {
	numbers := goka.NewStream("numbers", codec.Int64())
	var undecodable []bool
	tt := running(t, count, func(g *goka.Graph[int64]) {
		g.Input(goka.On(numbers, func(*goka.Context[int64], int64) error { return errors.New("refused") })).OnError(func(f goka.Failure) goka.Action {
			undecodable = append(undecodable, errors.Is(f.Err, goka.ErrUndecodable))
			return goka.Skip()
		})
	})
	tt.Send(gokatest.Raw(numbers, []byte("k"), []byte("x")), numbers.Tombstone("k"), numbers.Message("k", 1))
	equal(t, undecodable, []bool{true, true, false})
}

func TestOneTopicsFloorAndIDsSayNothingOfAnother(t *testing.T) {
	other := goka.NewStream("other", codec.String())
	same := func(string) string { return "same" }
	tt := gokatest.New(t)
	gokatest.Start(tt, goka.Define("group", counts).Input(
		goka.On(in, count).Dedup(time.Hour).DedupBy(time.Hour, same), goka.On(other, count).Dedup(time.Hour).DedupBy(time.Hour, same)))
	tt.Send(in.Message("k", "").WithHeader("goka-id", []byte("f-43-0/43")), other.Message("k", "").WithHeader("goka-id", []byte("f-42-0/42")))
	equal(t, gokatest.Values(tt, counts), map[string]int64{"k": 2})
}

func TestASkippedMessageThatSucceedsInAReplayIsNoRepeat(t *testing.T) {
	loop, failures := goka.NewLoop("group", codec.String()), 1
	tt := gokatest.New(t, gokatest.WithAtLeastOnce())
	gokatest.Start(tt, goka.Define("group", counts).Loop(goka.On(loop, count)).Input(goka.On(in, func(ctx *goka.Context[int64], v string) error {
		if failures--; failures == 0 {
			return errors.New("this once")
		}
		ctx.Emit(loop.Message("total", v))
		return count(ctx, v)
	})).OnError(func(goka.Failure) goka.Action { return goka.Skip() }))
	tt.SendAndCrash(in.Message("a", ""), in.Message("b", ""))
	equal(t, gokatest.Values(tt, counts), map[string]int64{"a": 1, "b": 1, "total": 2})
}

func TestNeitherAPanicNorMiddlewareHidesWhatMatters(t *testing.T) {
	rates := goka.NewTable("rates", codec.Int64())
	tt := running(t, func(ctx *goka.Context[int64], v string) error {
		ctx.SetValue(1)
		ctx.Forward(out)
		if v == "fail" {
			return errors.New("halfway")
		}
		rate, _ := rates.Lookup(ctx, "k")
		ctx.SetValue(100 / rate)
		return nil
	}, func(g *goka.Graph[int64]) {
		g.Lookup(rates).OnError(func(goka.Failure) goka.Action { return goka.Skip() })
		g.Use(func(_ goka.Event, next func() error) error { _ = next(); return nil })
	})
	tt.Send(in.Message("k", "fail"))
	equal(t, len(gokatest.Values(tt, counts))+len(gokatest.Records(tt, out)), 0)
	mentions(t, tt.Try(gokatest.Raw(rates, []byte("k"), []byte("garbage")), in.Message("k", "")), "of table rates")
}

func TestACallKnowsItsMessagesID(t *testing.T) {
	tt := gokatest.New(t)
	gokatest.Start(tt, goka.Stateless("group").Output(out).Input(goka.OnAsync(in, 1, func(ctx context.Context, _, _ string) (string, error) {
		origin, _ := goka.OriginOf(ctx)
		return origin.ID, nil
	}, func(ctx *goka.Context[goka.None], _, id string) error {
		ctx.Emit(out.Message(id, ctx.ID()))
		return nil
	})))
	tt.SendAndCrash(in.Message("k", ""))
	r := gokatest.Records(tt, out)
	equal(t, []any{r[0].Value, r[1].Key, strings.HasSuffix(r[0].Key, "-0")}, []any{r[0].Key, r[0].Key, true})
}
