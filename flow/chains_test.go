package flow_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
)

var (
	errBad      = errors.New("bad event")
	deadLetters = goka.NewStream("dead-letters", codec.Bytes())
	seen        = goka.NewList("seen", codec.String())
)

// A chain has two stages on one key. The first lists each key's events and counts them, and the second joins them.
type chain struct {
	*gokatest.Tester
	app            *flow.App
	counts, joined goka.Table[string]
}

// newChain has the second stage fail for as long as fails says.
func newChain(t *testing.T, between func(*flow.Stream[string]) *flow.Stream[string], fails func(event string) bool) chain {
	c := chain{Tester: gokatest.New(t), app: flow.NewApp("chain")}
	var passed *flow.Stream[string]
	passed, c.counts = flow.Process("first", flow.From(c.app, clicks), flow.Handler[string, string, string]{
		State: codec.String(), Output: codec.String(), Keep: []goka.Collection{seen},
		OnMessage: func(ctx *goka.Context[string], event string, send func(string, string)) error {
			seen.Of(ctx).Append(event)
			ctx.SetValue(fmt.Sprint(seen.Of(ctx).Len()))
			send(ctx.Key(), event)
			return nil
		},
	})
	passed.To(results)
	c.joined = flow.Aggregate("second", between(passed), func(all, event string) string {
		if fails(event) {
			panic(errBad)
		}
		return all + event
	}, codec.String()).Topic()
	return c
}

func direct(events *flow.Stream[string]) *flow.Stream[string] { return events }

func (c chain) has(t *testing.T, count, joined string, outputs int) {
	t.Helper()
	equal(t, "the first stage", viewed(t, c.Tester, c.counts)["k"], count)
	equal(t, "the second stage", viewed(t, c.Tester, c.joined)["k"], joined)
	equal(t, "the first stage's outputs", len(gokatest.Records(c.Tester, results)), outputs)
}

func TestAStopInTheSecondStageLeavesNothingOfTheEventInTheFirst(t *testing.T) {
	t.Parallel()
	broken := true
	c := newChain(t, direct, func(event string) bool { return event == "b" && broken })
	gokatest.StartApp(c.Tester, c.app)
	c.Send(clicks.Message("k", "a"))
	failsWith(t, c.Try(clicks.Message("k", "b")), "topic clicks partition 0 offset 1", "stage second", errBad.Error())
	c.has(t, "1", "a", 1)

	broken = false
	c.Crash()
	c.has(t, "2", "ab", 2)
}

func TestARetryInTheSecondStageCountsOnceInTheFirst(t *testing.T) {
	t.Parallel()
	var attempts []int
	c := newChain(t, direct, func(string) bool { return len(attempts) < 3 })
	gokatest.StartApp(c.Tester, c.app.OnError(func(f goka.Failure) goka.Action {
		attempts = append(attempts, f.Attempt)
		return goka.Retry(time.Second)
	}))
	c.Send(clicks.Message("k", "a"))
	equal(t, "the attempts", attempts, []int{1, 2, 3})
	c.has(t, "1", "a", 1)
}

func TestADeadLetterOfTheSecondStageKeepsWhatTheFirstHasDone(t *testing.T) {
	t.Parallel()
	c := newChain(t, direct, func(event string) bool { return event == "b" })
	gokatest.StartApp(c.Tester, c.app.OnError(func(goka.Failure) goka.Action { return goka.DeadLetter(deadLetters) }, deadLetters))
	c.SendAndCrash(clicks.Message("k", "a"), clicks.Message("k", "b"), clicks.Message("k", "c"))
	c.has(t, "3", "ac", 3)
	letters := gokatest.Records(c.Tester, deadLetters)
	equal(t, "the letters", len(letters), 1)
	equal(t, "the letter", []string{string(letters[0].Value), letters[0].Headers["goka-source-topic"], letters[0].Headers["goka-source-offset"]},
		[]string{"b", "chain.second.in", "-1"})
}

func TestEachEventOfAUnitHasAttemptsOfItsOwn(t *testing.T) {
	t.Parallel()
	var asked []string
	c := newChain(t, func(events *flow.Stream[string]) *flow.Stream[string] {
		return flow.FlatMap(events, func(_, event string) []string { return strings.Split(event, "") }, codec.String())
	}, func(event string) bool { return event == "x" })
	gokatest.StartApp(c.Tester, c.app.OnError(func(f goka.Failure) goka.Action {
		if asked = append(asked, fmt.Sprint(f.Attempt)); f.Attempt == 2 {
			return goka.Skip()
		}
		return goka.Retry(time.Second)
	}))
	c.Send(clicks.Message("k", "axbxc"))
	equal(t, "the attempts", asked, []string{"1", "2", "1", "2"})
	c.has(t, "1", "abc", 1)
}

func TestAUnitThatOutgrowsItsLimitStopsAndNamesTheRemedy(t *testing.T) {
	s := newSite(t)
	in, out := s.stream("in", 1), s.stream("out", 1)
	app := flow.NewApp(s.name)
	many := flow.FlatMap(flow.From(app, in), func(_, _ string) []string { return make([]string, 200) }, codec.String())
	flow.Aggregate("large", many, func(string, string) string { return strings.Repeat(".", 500_000) }, codec.String()).Updates().To(out)
	s.send(in.Message("k", ""))
	p := s.start(app)
	<-p.ended
	failsWith(t, p.err, "stage large", "Unchain")
	equal(t, "the source's commit", s.Committed(s.name, in.Name())[0], 0)
}

func TestTheStagesBeforeAnUnchainedOneGoOnWhileThatRetries(t *testing.T) {
	s := newSite(t)
	in := s.stream("in", 1)
	var retries atomic.Int32
	app := flow.NewApp(s.name).OnError(func(goka.Failure) goka.Action {
		retries.Add(1)
		return goka.Retry(time.Hour)
	})
	counts := flow.Count("counts", flow.From(app, in))
	flow.Aggregate("stuck", counts.Updates().Unchain(), func(int64, int64) int64 { panic(errBad) }, codec.Int64())
	s.send(in.Message("k", ""))
	p := s.start(app)
	p.until("the second stage waits", func() bool { return retries.Load() == 1 })
	s.send(in.Message("k", ""))
	p.until("the first has gone on", func() bool { return s.Table(counts.Topic().Name())["k"] == "2" })
	equal(t, "the retries", retries.Load(), 1)
}

func TestWhatAFormerInboxHoldsGoesBeforeWhatIsHandedOn(t *testing.T) {
	t.Parallel()
	earlier := newChain(t, (*flow.Stream[string]).Unchain, func(string) bool { return true })
	gokatest.StartApp(earlier.Tester, earlier.app)
	failsWith(t, earlier.Try(clicks.Message("k", "a")), "topic chain.second.in")
	earlier.Stop("chain")
	earlier.Send(clicks.Message("k", "b"))

	later := newChain(t, direct, func(string) bool { return false })
	later.Tester = earlier.Tester
	gokatest.StartApp(later.Tester, later.app)
	later.has(t, "2", "ab", 2)
}

func TestAnAppPrintsEachTripWithItsReason(t *testing.T) {
	t.Parallel()
	app := flow.NewApp("a")
	events, table := flow.From(app, clicks), flow.FromTable(app, regions)
	flow.Count("moved", events.KeyBy(byValue)).Store("kept").Unchain().Store("apart").Updates().ToTable("last")
	twice := flow.FlatMap(events, func(_, event string) []string { return []string{event, event} }, codec.String()).ToTable("twice")
	flow.JoinStreams("pairs", twice.Updates(), events, flow.Within{}, byValue, codec.String())
	flow.JoinStreamTable("joined", events, table, byValue, codec.String()).To(results)
	equal(t, "the app", strings.Fields(app.String()), strings.Fields(`
		clicks        -> a.moved.in      trip: the key changes
		clicks        -> a.twice.in      direct, or a trip for a key of another partition
		clicks        -> a.pairs.right   direct, or a trip for a key of another partition
		clicks        -> a.joined.left   trip: the stream must be able to wait for the table
		regions       -> a.joined.right  direct, or a trip for a key of another partition
		a.moved.in    -> a.kept.in       direct
		a.kept.in     -> a.apart.in      trip: Unchain
		a.apart.in    -> a.last.in       direct
		a.twice.in    -> a.pairs.left    trip: one event may become many, which the stage gathers
		a.joined.left -> results         output`))
}
