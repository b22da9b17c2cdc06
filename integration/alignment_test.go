package integration_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/window"
)

var historyEvents = flag.Int("events", 30_000, "how many events to re-key into windows through a kill")

// A history is events in time order. Each has its page as its value.
type history struct {
	events  int
	span    time.Duration
	pages   int
	jitter  time.Duration // how far an event may lie before those ahead of it
	sources func(*rand.Rand) int32
}

// write returns what a batch computation counts for each page and minute.
func (h history) write(a *app, topic string, from time.Time) (counts map[string]string) {
	random, totals := rand.New(rand.NewPCG(1, 1)), map[string]int{}
	var records []*kgo.Record
	for i := range h.events {
		at := from.Add(h.span/time.Duration(h.events)*time.Duration(i) - time.Duration(random.Int64N(int64(h.jitter)+1)))
		page := fmt.Sprint("page-", random.IntN(h.pages))
		totals[minuteKey(page, at.Truncate(time.Minute))]++
		records = append(records, dated(kafkatest.Record(topic, h.sources(random), "client", page), at))
		if len(records) == 10_000 || i == h.events-1 {
			a.Produce(records...)
			records = nil
		}
	}
	counts = map[string]string{}
	for key, n := range totals {
		counts[key] = strconv.Itoa(n)
	}
	return counts
}

func minuteKey(page string, start time.Time) string { return fmt.Sprint(page, " ", start.Unix()) }

// halfInOne puts half of the events in partition 0.
func halfInOne(partitions int32) func(*rand.Rand) int32 {
	return func(r *rand.Rand) int32 { return r.Int32N(2) * (1 + r.Int32N(partitions-1)) }
}

// closeAll moves the event time of all partitions far on.
func (a *app) closeAll(topic string, at time.Time) {
	for p := range a.partitions {
		a.Produce(dated(kafkatest.Record(topic, p, "client", "the end"), at.Add(time.Hour)))
	}
}

type minuteState = window.State[int64]

// countMinutes stops at a late record.
func countMinutes(group string, in goka.Stream[string], results string, with func(goka.Input[minuteState, string]) goka.Input[minuteState, string]) *goka.Graph[minuteState] {
	out := goka.NewStream(results, codec.Int64())
	counts, err := window.NewAggregator(window.Aggregation[string, int64]{
		Windows: window.Tumbling(time.Minute),
		Grace:   5 * time.Second,
		MaxOpen: 2000,
		Add:     func(n int64, _ string) int64 { return n + 1 },
		OnClose: func(e goka.Event, r window.Result[int64]) error {
			e.Emit(out.Message(minuteKey(e.Key(), r.Start), r.Value))
			return nil
		},
		OnLate: func(e goka.Event, _ string) error {
			return fmt.Errorf("%s is late at %s", e.EventTime(), e.Watermark())
		},
	})
	if err != nil {
		panic(err)
	}
	return goka.Define(group, goka.NewTable(group+"-table", window.Codec(codec.Int64()))).
		Input(with(goka.On(in, counts.OnMessage))).OnTimer(counts.OnTimer).Output(out)
}

func byPage(in goka.Input[minuteState, string]) goka.Input[minuteState, string] {
	return in.Rekey(func(_, page string) string { return page })
}

// windowService counts pages by the minute, until it is killed.
func windowService() {
	broker, dir, group, input, results, mode := os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5], os.Args[6]
	options := []goka.Option{
		goka.WithStateDir(dir), goka.WithProperty("session.timeout.ms", "3000"), goka.WithProperty("transaction.timeout.ms", "5000"),
		goka.WithPartitionChanges(func(c goka.PartitionChange) { log.Print("state: ", c.State, " ", c.Partition) }),
	}
	if mode == "exactly-once" {
		options = append(options, goka.WithExactlyOnce())
	}
	p, err := goka.NewProcessor([]string{broker}, countMinutes(group, goka.NewStream(input, codec.String()), results, byPage), options...)
	if err == nil {
		err = p.Run(context.Background())
	}
	log.Fatal(err)
}

func newWindowApp(t *testing.T, partitions int32) (a *app, results string) {
	a = newApp(t, partitions)
	a.in = a.stream("history", partitions, "retention.ms=-1")
	a.loop()
	a.Own(a.group + "-table")
	return a, a.stream("results", 1).Name()
}

// wantResults waits for as long as more windows close.
func (a *app) wantResults(until func(string, func() bool), results string, want map[string]string) {
	a.t.Helper()
	for written := int64(0); written < int64(len(want)) || len(a.Table(results)) < len(want); {
		until("more windows have closed", func() bool {
			before := written
			written = a.Ends(results)[0]
			return written > before || written >= int64(len(want)) && len(a.Table(results)) >= len(want)
		})
	}
	for _, r := range a.Read(results) { // also those that were sent twice
		equal(a.t, "the count of "+string(r.Key), string(r.Value), want[string(r.Key)])
	}
}

var stateChange = regexp.MustCompile(`state: (\w+) (\d+)`)

func TestRekeyedWindowsAgreeWithABatchThroughAKill(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"default", "exactly-once"} {
		t.Run(mode, func(t *testing.T) {
			a, results := newWindowApp(t, 8)
			var instances [2]*kafkatest.Process
			for i := range instances {
				instances[i] = kafkatest.Program(t, "windows", a.Brokers[0], t.TempDir(), a.group, a.in.Name(), results, mode).Launch()
			}
			victim, survivor := instances[0], instances[1]
			survivor.Until("both run partitions", func() bool { return victim.Log.Has("state: running") && survivor.Log.Has("state: running") })

			// They are held until all is written, so that the kill finds a backlog.
			must(t, victim.Process.Signal(syscall.SIGSTOP), survivor.Process.Signal(syscall.SIGSTOP))
			const day = 24 * time.Hour
			from := time.Now().Add(-10 * day)
			want := history{events: *historyEvents, span: day, pages: 1 + *historyEvents/10_000, jitter: 5 * time.Second, sources: halfInOne(8)}.write(a, a.in.Name(), from)
			a.closeAll(a.in.Name(), from.Add(day))
			must(t, victim.Process.Signal(syscall.SIGCONT), survivor.Process.Signal(syscall.SIGCONT))

			owns := func() bool {
				states := map[string]string{}
				for _, change := range stateChange.FindAllStringSubmatch(victim.Log.String(), -1) {
					states[change[2]] = change[1]
				}
				return slices.Contains(slices.Collect(maps.Values(states)), "running")
			}
			victim.Until("a tenth of the windows have closed", func() bool { return owns() && a.Ends(results)[0] > int64(len(want)/10) })
			victim.Signal(syscall.SIGKILL)
			left := a.Lag(a.group, a.in.Name()) + a.Lag(a.group, a.group+"-loop")
			equal(t, "the victim had partitions, and messages were left", []bool{owns(), left > 0}, []bool{true, true})
			a.wantResults(survivor.Until, results, want)
			written := len(a.Read(results))
			t.Logf("%d events, %d left at the kill; %d windows equal the batch, in %d results", *historyEvents, left, len(want), written)
			equal(t, "transactions repeat no result", mode == "default" || written == len(want), true)
		})
	}
}

func TestASenderThatWasIdleAtAStopHoldsTheWatermarkForItsBacklog(t *testing.T) {
	a, results := newWindowApp(t, 4)
	g := countMinutes(a.group, a.in, results, byPage).IdleTimeout(time.Second)
	p := start(a, g, goka.WithStateDir(a.dir))
	p.until("the commits say that all partitions are idle", func() bool {
		commits, _ := a.Admin.FetchOffsets(t.Context(), a.group)
		idle := 0
		for _, c := range commits[a.in.Name()] {
			idle += strings.Count(c.Metadata, `"idle":true`)
		}
		return idle == 4
	})
	p.stop()
	from := time.Now().Add(-24 * time.Hour)
	want := history{events: 9000, span: 15 * time.Minute, pages: 20, jitter: 5 * time.Second, sources: halfInOne(4)}.write(a, a.in.Name(), from)
	a.closeAll(a.in.Name(), from)
	a.wantResults(start(a, g, goka.WithStateDir(a.dir)).until, results, want)
}

func TestALongHistoryDoesNotOpenAllItsWindowsAtOnce(t *testing.T) {
	t.Parallel()
	for name, busy := range map[string]int32{"in all partitions": 2, "beside an empty partition": 1} {
		t.Run(name, func(t *testing.T) {
			a, results := newWindowApp(t, 2)
			const span = 4000 * time.Minute // well above the limit on a key's open windows
			from := time.Now().Add(-2 * span).Truncate(time.Minute)
			want := history{events: 4000, span: span, pages: 1, sources: func(r *rand.Rand) int32 { return r.Int32N(busy) }}.write(a, a.in.Name(), from)
			a.partitions = busy
			a.closeAll(a.in.Name(), from.Add(span))
			g := countMinutes(a.group, a.in, results, byPage).IdleTimeout(2 * time.Second)
			a.wantResults(start(a, g, goka.WithStateDir(a.dir), goka.WithCommitInterval(time.Second)).until, results, want)
		})
	}
}

func TestABacklogOfAnAlignedInputIsNotLateBehindARekey(t *testing.T) {
	a, results := newWindowApp(t, 4)
	writer, middle := a.Name("writer"), a.stream("middle", 2, "retention.ms=-1")
	from := time.Now().Add(-24 * time.Hour)
	want := history{events: 9000, span: 15 * time.Minute, pages: 20, sources: halfInOne(4)}.write(a, a.in.Name(), from)
	a.closeAll(a.in.Name(), from)
	p := start(a, goka.Stateless(writer).Output(middle).Input(goka.On(a.in, func(ctx *goka.Context[goka.None], page string) error {
		ctx.Emit(middle.Message(fmt.Sprint(ctx.Offset()), page).WithTimestamp(ctx.EventTime()))
		return nil
	})))
	p.until("the writer has finished", func() bool { return a.Lag(writer, a.in.Name()) == 0 })
	g := countMinutes(a.group, middle, results, func(in goka.Input[minuteState, string]) goka.Input[minuteState, string] {
		return byPage(in).AlignWith(writer)
	}).IdleTimeout(time.Second)
	a.wantResults(start(a, g, goka.WithStateDir(a.dir)).until, results, want)
}

func TestARekeyedJoinMatchesAllPairsOfABacklog(t *testing.T) {
	a, results := newWindowApp(t, 4)
	right, out := a.stream("right", 4), goka.NewStream(results, codec.String())
	const pairs = 2000
	from, random, want := time.Now().Add(-24*time.Hour), rand.New(rand.NewPCG(1, 1)), map[string]string{}
	var records []*kgo.Record
	for i := range pairs {
		at, id := from.Add(15*time.Minute/pairs*time.Duration(i)), fmt.Sprint("pair-", i)
		want[id] = "matched"
		records = append(records,
			dated(kafkatest.Record(a.in.Name(), halfInOne(4)(random), "client", id), at),
			dated(kafkatest.Record(right.Name(), random.Int32N(4), "client", id), at.Add(time.Second)))
	}
	a.Produce(records...)
	join, err := window.NewJoiner(window.Join[string, string]{After: 2 * time.Second, OnMatch: func(e goka.Event, _, _ string) error {
		e.Emit(out.Message(e.Key(), "matched"))
		return nil
	}})
	must(t, err)
	byID := func(_, id string) string { return id }
	g := goka.Define(a.group, goka.NewTable(a.group+"-table", window.JoinCodec(codec.String(), codec.String()))).
		Input(goka.On(a.in, join.OnLeft).Rekey(byID), goka.On(right, join.OnRight).Rekey(byID)).OnTimer(join.OnTimer).Output(out)
	a.wantResults(start(a, g, goka.WithStateDir(a.dir)).until, results, want)
}

func TestAGroupFollowsTheEventTimeOfTheOneThatWritesItsInput(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]goka.Option{"default": nil, "exactly-once": {goka.WithExactlyOnce()}} {
		t.Run(name, func(t *testing.T) {
			a, results := newWindowApp(t, 4)
			writer, middle := a.Name("writer"), a.stream("middle", 1, "retention.ms=-1")
			from := time.Now().Add(-24 * time.Hour)
			want := history{events: 9000, span: 15 * time.Minute, pages: 20, jitter: 5 * time.Second, sources: halfInOne(4)}.write(a, a.in.Name(), from)
			a.closeAll(a.in.Name(), from)

			p := start(a, countMinutes(a.group, middle, results, func(in goka.Input[minuteState, string]) goka.Input[minuteState, string] {
				return in.AlignWith(writer)
			}), goka.WithStateDir(a.dir))
			p.runs(1)
			start(a, goka.Stateless(writer).Output(middle).Input(goka.On(a.in, func(ctx *goka.Context[goka.None], page string) error {
				ctx.Emit(middle.Message(page, page).WithTimestamp(ctx.EventTime()))
				return nil
			})), options...)
			a.wantResults(p.until, results, want)
		})
	}
}

func TestASenderThatHoldsTheWatermarkBackIsNamed(t *testing.T) {
	a, results := newWindowApp(t, 1)
	p := start(a, countMinutes(a.group, a.in, results, func(in goka.Input[minuteState, string]) goka.Input[minuteState, string] {
		return in.AlignWith("misspelt")
	}).IdleTimeout(time.Millisecond), goka.WithStateDir(a.dir))
	p.logged("groups=[misspelt]")
}

func TestAnEmptyPartitionDoesNotPauseAGraphWithoutEventTimers(t *testing.T) {
	a := newApp(t, 2)
	a.in = a.stream("history", 2, "retention.ms=-1")
	const span = 2000 * time.Minute
	history{events: 2000, span: span, pages: 1, sources: func(*rand.Rand) int32 { return 0 }}.write(a, a.in.Name(), time.Now().Add(-2*span))
	p := a.start(a.rekeyedTo("all", count).OnTimer(func(*goka.Context[int64], goka.Timer) error { return nil }).IdleTimeout(time.Hour))
	p.caughtUp()
	p.caughtUp(a.loop())
	a.wantTable(map[string]string{"all": "2000"})
}
