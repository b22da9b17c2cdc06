package flow_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

func itself(value string) string { return value }

// after is an event of the stream clicks, some time after the epoch.
func after(d time.Duration, key, value string) goka.Message {
	return event{key, value, epoch.Add(d)}.message(clicks)
}

// storedKeys counts those of a stage that have a value or entries.
func storedKeys(t *testing.T, tt *gokatest.Tester, stage string) int {
	t.Helper()
	keys, err := gokatest.Visit(tt, goka.NewTable("app."+stage+".table", codec.Bytes()), func(*goka.Context[[]byte]) error { return nil })
	kafkatest.Must(t, err)
	return int(keys)
}

// values are those of a topic's committed records.
func (s *site) values(topic goka.Topic) (all []string) {
	for _, r := range s.Read(topic.Name()) {
		all = append(all, string(r.Value))
	}
	return all
}

func TestAnAppDropsWhatAKilledGraphRepeatsToEqualABatch(t *testing.T) {
	forSeeds(t, 8, func(t *testing.T, r trial) {
		gokatest.Start(r.Tester, goka.Stateless("sender").EmitIDs().Output(clicks).Input(goka.On(views, func(ctx *goka.Context[goka.None], v string) error {
			ctx.Emit(clicks.Message(v, "first"))
			ctx.Emit(clicks.Message(ctx.Key(), "second"))
			ctx.Emit(clicks.Message(v, "third"))
			return nil
		})))
		app := flow.NewApp("app")
		events := flow.From(app, clicks)
		all, fresh := flow.Count("all", events), flow.Count("counts", events.Dedup("fresh", time.Hour))
		gokatest.StartApp(r.Tester, app)
		want := map[string]int64{}
		for run := range slices.Chunk(r.events(60, time.Second), 6) {
			var messages []goka.Message
			for _, e := range run {
				messages, want[e.key], want[e.value] = append(messages, e.message(views)), want[e.key]+1, want[e.value]+2
			}
			r.SendAndCrash(messages...)
		}
		equal(t, "the counts", viewed(t, r.Tester, fresh.Topic()), want)
		if repeated := viewed(t, r.Tester, all.Topic()); repeated["v0"] <= want["v0"] {
			t.Fatalf("the graph has repeated nothing: %v", repeated)
		}
	})
}

func withID(m goka.Message, offset, floor int64) goka.Message {
	id := record.ID{Lineage: 7, Emit: record.Emit{Offset: offset}, Floor: floor}.Header()
	return m.WithHeader(id.Key, id.Value)
}

func TestDedupRemembersNoEventThatALaterStageHasRetried(t *testing.T) {
	t.Parallel()
	app, runs := flow.NewApp("app").OnError(func(goka.Failure) goka.Action { return goka.Retry(0) }), 0
	flow.Aggregate("all", flow.From(app, clicks).Dedup("fresh", time.Hour), func(all, v string) string {
		if runs++; runs%2 == 1 {
			panic("once")
		}
		return all + v
	}, codec.String()).To(rows)
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	a, b := withID(clicks.Message("k", "a"), 1, 0), withID(clicks.Message("k", "b"), 2, 0)
	tt.Send(a, b, a, clicks.Message("k", "c"), b, clicks.Message("k", "c"))
	equal(t, "the runs", runs, 8)
	equal(t, "the rows", history(tt, rows), []string{"k=a", "k=ab", "k=abc", "k=abcc"})
	equal(t, "the headers", len(gokatest.Records(tt, rows)[0].Headers), 0)

	tt.Advance(3 * time.Hour)
	tt.Send(a)
	equal(t, "the rows after the window", history(tt, rows)[4:], []string{"k=abcca"})
}

func TestDedupTellsApartTwoKeysThatAreDecodedToOne(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t, gokatest.WithPartitions(1))
	gokatest.Start(tt, goka.Stateless("sender").EmitIDs().Output(clicks).Input(goka.On(views, func(ctx *goka.Context[goka.None], _ string) error {
		ctx.Emit(clicks.Message("ann", "first"))
		ctx.Emit(clicks.Message("ANN", "second"))
		return nil
	})))
	flow.From(app, clicks, flow.DecodeKeys(codec.String(), strings.ToLower)).Dedup("fresh", time.Hour).To(results)
	gokatest.StartApp(tt, app)
	tt.SendAndCrash(views.Message("k", ""))
	equal(t, "what was sent", len(history(tt, clicks)), 4)
	equal(t, "the events", history(tt, results), []string{"ann=first", "ann=second"})
}

// When a source grows, the app may read a key's later records before its earlier ones.
func TestDedupLosesNothingOfAKeyInTwoPartitions(t *testing.T) {
	s := newSite(t)
	in, out := s.stream("in", 2), s.stream("out", 1)
	produce := func(partition int32, offset int64) {
		r, id := kafkatest.Record(in.Name(), partition, "k", fmt.Sprint(offset)), record.ID{Emit: record.Emit{Offset: offset}, Floor: offset}.Header()
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: id.Key, Value: id.Value})
		s.Produce(r, new(*r))
	}
	app := flow.NewApp(s.name)
	flow.From(app, in).Dedup("fresh", time.Hour).To(out)
	produce(1, 9)
	running := s.start(app).caughtUp()
	produce(0, 1)
	running.caughtUp().stop()
	equal(t, "the events", s.values(out), []string{"9", "1"})
}

func TestEventsWithoutRepeatedIDsEqualABatch(t *testing.T) {
	forSeeds(t, 12, func(t *testing.T, r trial) {
		app, window := flow.NewApp("app"), time.Duration(1+r.IntN(20))*time.Second
		flow.From(app, clicks).Filter(notEnd).DedupBy("fresh", window, itself).To(results)
		var messages []goka.Message
		var want []string
		passed := map[string]time.Time{}
		for _, e := range r.events(200, time.Second) {
			e.key = e.key[:2]
			messages = append(messages, e.message(clicks))
			if id := e.key + "=" + e.value; e.at.Sub(passed[id]) >= window {
				passed[id], want = e.at, append(want, id)
			}
		}
		r.play(app, messages)
		equal(t, "the events", sortedHistory(r, results), slices.Sorted(slices.Values(want)))
		r.closeAll()
		equal(t, "what is left of the ids", storedKeys(t, r.Tester, "fresh"), 0)
	})
}

func TestAnIDIsKnownForAWindowOfEventTimeHoweverLongTheAppWasDown(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t)
	flow.From(app, clicks).DedupBy("fresh", time.Hour, itself).To(results)
	gokatest.StartApp(tt, app)
	tt.Send(after(90*time.Minute, "k", "a"))
	tt.Advance(3 * time.Hour)
	tt.Send(after(31*time.Minute, "k", "a"), after(149*time.Minute, "k", "a"), after(149*time.Minute, "other", "a"))
	equal(t, "within the window", history(tt, results), []string{"k=a", "other=a"})
	tt.Send(after(150*time.Minute, "k", "a"), after(150*time.Minute, "k", "a"))
	equal(t, "after it", history(tt, results), []string{"k=a", "other=a", "k=a"})
}

func TestARepeatThatIsNotLateIsDroppedEvenIfItIsDatedAlmostAWindowLater(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t)
	flow.From(app, clicks).DedupBy("fresh", time.Hour, itself).To(results)
	gokatest.StartApp(tt, app)
	tt.Send(after(59*time.Minute, "k", "a"), after(177*time.Minute, "other", "a"), after(118*time.Minute, "k", "a"))
	equal(t, "the events", history(tt, results), []string{"k=a", "other=a"})
}

// failuresOf starts an app that passes over its failures, and collects them.
func failuresOf(tt *gokatest.Tester, build func(events *flow.Stream[string])) *[]error {
	failures := new([]error)
	app := flow.NewApp("app").OnError(func(f goka.Failure) goka.Action {
		*failures = append(*failures, f.Err)
		return goka.Skip()
	})
	build(flow.From(app, clicks))
	gokatest.StartApp(tt, app)
	return failures
}

func TestAKeyThatHoldsTooMuchIsNamed(t *testing.T) {
	t.Parallel()
	for want, build := range map[string]func(*flow.Stream[string]){
		`key "k" remembers 2 ids`:        func(s *flow.Stream[string]) { flow.DedupUpTo(2, s, time.Hour) },
		`key "k" has 2 events that wait`: func(s *flow.Stream[string]) { flow.OrderedUpTo(2, s, time.Hour) },
	} {
		tt := gokatest.New(t)
		failures := failuresOf(tt, build)
		tt.Send(after(0, "k", "a"), after(0, "k", "b"), after(0, "k", "c"), after(0, "other", "c"))
		equal(t, "the failures", len(*failures), 1)
		failsWith(t, (*failures)[0], want)
	}
}

func TestAStageThatGoesByEventTimeRefusesAnEventWithoutOne(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	failures := failuresOf(tt, func(s *flow.Stream[string]) {
		s.DedupBy("a", time.Hour, itself)
		s.Ordered("b", 0)
		flow.Count("c", s, flow.Expire(time.Hour))
		s.ToTable("d", flow.Expire(time.Hour))
	})
	draft := record.Message(clicks.Message("k", "v")).Draft()
	draft.Timestamp = time.UnixMilli(0) // as only another client writes it
	tt.Send(goka.Message(draft.Message()))
	failsWith(t, errors.Join(*failures...), "no event time, which stage a needs", "stage b needs", "stage c needs", "stage d needs")
}
