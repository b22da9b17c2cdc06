package flow_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/kafkatest"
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

func lengthOf(_, value string) string { return fmt.Sprint(len(value)) }

func TestAnAppsTablesTakeTheRowsThatItsSourcesAllow(t *testing.T) {
	t.Parallel()
	for _, existing := range []bool{false, true} {
		t.Run(fmt.Sprint("existing=", existing), func(t *testing.T) {
			s := newSite(t)
			source, out := s.output("source", "max.message.bytes=4000000"), s.output("out")
			if existing {
				s.Create(s.name+".latest.table", 1, "cleanup.policy=compact")
			}
			s.send(source.Message("k", strings.Repeat("x", 2_000_000)))
			app := flow.NewApp(s.name)
			flow.Map(flow.From(app, source).ToTable("latest").Updates(), lengthOf, codec.String()).To(out)
			s.start(app).caughtUp()
			equal(t, "the row's length", s.Table(out.Name()), map[string]string{"k": "2000000"})
		})
	}
}

func TestTwoLargeRowsMakeOneResultThatCanChange(t *testing.T) {
	t.Parallel()
	app := flow.NewApp("app")
	totals := flow.Regroup("totals", flow.JoinTables("both", flow.FromTable(app, regions), flow.FromTable(app, rows), innerPair, codec.String()),
		func(string, string) string { return "all" },
		func(sum int64, row string) int64 { return sum + int64(len(row)) },
		func(sum int64, row string) int64 { return sum - int64(len(row)) }, codec.Int64())
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	large := strings.Repeat("x", 1_000_000)
	tt.Send(regions.Message("k", large), rows.Message("k", large), regions.Message("k", large+"x"))
	equal(t, "the result's length", viewed(t, tt, totals.Topic()), map[string]int64{"all": 2_000_002})
}

func TestAnAppGoesOnOnceTheLimitThatItsErrorNamesIsRaised(t *testing.T) {
	s := newSite(t)
	left, right, out := s.table("left", 1), s.table("right", 1), s.table("out", 1)
	large := strings.Repeat("x", 600_000)
	s.send(left.Message("k", large), right.Message("k", large))
	app := flow.NewApp(s.name)
	flow.JoinTables("both", flow.FromTable(app, left), flow.FromTable(app, right), innerPair, codec.String()).To(out)
	first := s.start(app)
	kafkatest.Eventually(t, "the app stops", func() bool {
		select {
		case <-first.ended:
			return true
		default:
			return false
		}
	})
	failsWith(t, first.err, "topic "+out.Name(), "max.message.bytes", "raise it and start again")

	limit := "2000000"
	_, err := s.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: &limit}}, out.Name())
	kafkatest.Must(t, err)
	kafkatest.Eventually(t, "the brokers have the limit", func() bool {
		described, err := s.Admin.DescribeTopicConfigs(t.Context(), out.Name())
		return err == nil && slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.MaybeValue() == limit })
	})
	s.start(app).caughtUp()
	equal(t, "the result's length", len(s.Table(out.Name())["k"]), 1_200_001)
}
