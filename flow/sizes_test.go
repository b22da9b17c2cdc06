package flow_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/frame"
)

// setAside runs a stage that fails on each event of a stream.
func setAside(t *testing.T, before func(*flow.Stream[string]) *flow.Stream[string]) (*gokatest.Tester, goka.Stream[[]byte]) {
	dead := goka.NewStream("dead", codec.Bytes())
	app := flow.NewApp("app").OnError(func(goka.Failure) goka.Action { return goka.DeadLetter(dead) }, dead)
	flow.Process("fails", before(flow.From(app, clicks)), flow.Handler[string, string, string]{
		State: codec.String(), Output: codec.String(),
		OnMessage: func(*goka.Context[string], string, func(string, string)) error {
			return errors.New(strings.Repeat("no ", 300))
		},
	})
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	return tt, dead
}

func TestACutDeadLetterOfAStagePointsToTheSource(t *testing.T) {
	t.Parallel()
	for _, before := range []func(*flow.Stream[string]) *flow.Stream[string]{
		func(s *flow.Stream[string]) *flow.Stream[string] { return s },
		func(s *flow.Stream[string]) *flow.Stream[string] { return s.ToTable("latest").Updates() },
	} {
		tt, dead := setAside(t, before)
		tt.Send(clicks.Message("k", "small"), clicks.Message("k", strings.Repeat("x", 1_048_000)).WithHeader("goka-origin", []byte("elsewhere")))
		letters := gokatest.Records(tt, dead)
		equal(t, "values", []string{string(letters[0].Value), string(letters[1].Value)}, []string{"small", ""})
		failsWith(t, errors.New(letters[1].Headers["goka-cut"]), "the original is in topic clicks partition 0 offset 1")
	}
}

func TestAStagesMessageThatNoSourceHoldsIsNotCut(t *testing.T) {
	t.Parallel()
	tt, dead := setAside(t, func(s *flow.Stream[string]) *flow.Stream[string] {
		return flow.Aggregate("grown", s, func(string, string) string { return strings.Repeat("x", 1_048_000) }, codec.String()).Updates()
	})
	failsWith(t, tt.Try(clicks.Message("k", "small")), "its dead letter failed", "topic dead", "max.message.bytes")
	equal(t, "dead letters", len(gokatest.Records(tt, dead)), 0)
}

// emitsOf passes what each handler has emitted to a check.
func emitsOf(check func(*frame.Frame)) goka.Middleware {
	return func(e goka.Event, next func() error) error {
		err := next()
		frame.Use(e, "test", func(f *frame.Frame) error {
			check(f)
			return nil
		})
		return err
	}
}

func TestThePiecesOfARightRowCountItsHeaders(t *testing.T) {
	t.Parallel()
	const lefts = 200
	largest := 0
	app := flow.NewApp("app").Use(emitsOf(func(f *frame.Frame) {
		bytes := 0
		for _, emit := range f.Emits {
			bytes += emit.Size()
		}
		largest = max(largest, bytes)
	}))
	flow.JoinForeign("sales", flow.FromTable(app, orders), flow.FromTable(app, regions), customerOf,
		func(_ order, region string) string { return region }, codec.String()).To(rows)
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	for i := range lefts {
		tt.Send(orders.Message(fmt.Sprint(i), order{Customer: "ann"}))
	}
	tt.Send(regions.Message("ann", "north").WithHeader("large", make([]byte, 50_000)))
	written := gokatest.Records(tt, rows)
	equal(t, "results, and the last one's header", []int{len(written), len(written[lefts-1].Headers["large"])}, []int{lefts, 50_000})
	if largest > 2_300_000 {
		t.Fatalf("a piece has %d bytes", largest)
	}
}

func TestAllThatAMessageFansOutToSharesItsHeaders(t *testing.T) {
	t.Parallel()
	copies := map[*byte]bool{}
	app := flow.NewApp("app").Use(emitsOf(func(f *frame.Frame) {
		for _, emit := range f.Emits {
			copies[&emit.Headers[0].Value[0]] = true
		}
	}))
	flow.FlatMap(flow.From(app, clicks), func(string, string) []string { return make([]string, 100) }, codec.String()).To(results)
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	tt.Send(clicks.Message("k", "v").WithHeader("large", make([]byte, 50_000)))
	equal(t, "results, and copies of the header", []int{len(gokatest.Records(tt, results)), len(copies)}, []int{100, 1})
}
