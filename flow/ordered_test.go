package flow_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

// byKey keeps the order of each key's records.
func byKey(records []string) []string {
	key := func(record string) string { return strings.Split(record, "=")[0] }
	return slices.SortedStableFunc(slices.Values(records), func(a, b string) int { return cmp.Compare(key(a), key(b)) })
}

type login struct {
	User string
	OK   bool
	At   time.Time
}

// guessesByAggregate is the manual's example.
func guessesByAggregate(logins *flow.Stream[login]) *flow.Stream[string] {
	keepFour := func(last []login, l login) []login { return append(last[max(len(last)-3, 0):], l) }
	recent := flow.Aggregate("recent", logins, keepFour, codec.JSON[[]login](), flow.Expire(5*time.Minute))
	guessed := recent.Updates().Filter(func(_ string, l []login) bool {
		return len(l) == 4 && !l[0].OK && !l[1].OK && !l[2].OK && l[3].OK && l[3].At.Sub(l[0].At) < 5*time.Minute
	})
	return flow.Map(guessed, func(string, []login) string { return "guessed" }, codec.String())
}

func guessesByProcess(logins *flow.Stream[login]) *flow.Stream[string] {
	guessed, _ := flow.Process("failures", logins, flow.Handler[[]time.Time, login, string]{
		State: codec.JSON[[]time.Time](), Output: codec.String(),
		OnMessage: func(ctx *goka.Context[[]time.Time], l login, send func(string, string)) error {
			failures := ctx.Value()
			if !l.OK {
				ctx.SetValue(append(failures[max(len(failures)-2, 0):], l.At))
			} else if ctx.Delete(); len(failures) == 3 && l.At.Sub(failures[0]) < 5*time.Minute {
				send(l.User, "guessed")
			}
			return nil
		},
	})
	return guessed
}

func TestThreeFailuresAndThenASuccessAreFoundInEventsThatAreOutOfOrder(t *testing.T) {
	t.Parallel()
	attempts := goka.NewStream("attempts", codec.JSON[login]())
	for seed := range uint64(6) {
		app := flow.NewApp("app").AdvanceWhenIdle()
		byUser := flow.FromTimed(app, attempts, func(l login) time.Time { return l.At }).KeyBy(func(_ string, l login) string { return l.User })
		logins, _ := byUser.Ordered("sorted", time.Minute)
		guessesByAggregate(logins).To(results)
		guessesByProcess(logins).To(views)

		tt := gokatest.New(t, gokatest.WithPartitions(1+int32(seed%3)), gokatest.WithShuffledDelivery(seed))
		gokatest.StartApp(tt, app)
		start := tt.Now().Add(-440 * time.Second)
		try := func(server, user string, second int, ok bool) goka.Message {
			return attempts.Message(server, login{user, ok, start.Add(time.Duration(second) * time.Second)})
		}
		tt.Send(try("s1", "ann", 40, true), try("s1", "ann", 10, false), try("s2", "ann", 30, false), try("s3", "ann", 20, false),
			try("s1", "bob", 50, false), try("s2", "bob", 60, false), try("s3", "bob", 70, false), try("s3", "bob", 65, true),
			try("s1", "cy", 80, false), try("s2", "cy", 90, false), try("s3", "cy", 100, false), try("s1", "cy", 380, true),
			try("s2", "dan", 440, true), try("s1", "dan", 410, false), try("s2", "dan", 420, false), try("s3", "dan", 430, false))
		tt.Advance(3 * time.Minute)
		equal(t, "what the aggregate finds", byKey(history(tt, results)), []string{"ann=guessed", "dan=guessed"})
		equal(t, "what the handler finds", byKey(history(tt, views)), []string{"ann=guessed", "dan=guessed"})
		tt.Advance(5 * time.Minute)
		equal(t, "the users that are remembered", storedKeys(t, tt, "recent"), 0)
	}
}

func TestOrderedEventsEqualABatch(t *testing.T) {
	forSeeds(t, 12, func(t *testing.T, r trial) {
		const grace = 10 * time.Second
		app, rekeys := flow.NewApp("app"), r.IntN(2) == 0
		events := flow.From(app, clicks).Filter(notEnd)
		if rekeys {
			events = events.KeyBy(func(key, _ string) string { return key[:2] })
		}
		sorted, late := events.Ordered("sorted", grace)
		sorted.To(results)
		late.To(views)
		windows := flow.AggregateWindows("windows", sorted.KeyBy(func(_, _ string) string { return "all" }), window.Count[string](window.Tumbling(time.Second), 0), codec.Int64())
		windows.Late.To(views)

		all := r.events(150, time.Second)
		var messages []goka.Message
		for i := range all {
			e := &all[i]
			e.at = e.at.Truncate(time.Second).Add(-time.Duration(r.IntN(11)) * time.Second)
			if e.value = fmt.Sprint(e.at.Sub(epoch)); !rekeys { // ties from several partitions have no order
				e.value += fmt.Sprint(" #", i)
			}
			messages = append(messages, e.message(clicks))
			if rekeys {
				e.key = e.key[:2]
			}
		}
		r.play(app, messages)
		r.closeAll()

		var want []string
		for _, e := range slices.SortedStableFunc(slices.Values(all), func(a, b event) int { return a.at.Compare(b.at) }) {
			want = append(want, e.key+"="+e.value)
		}
		equal(t, "the events", byKey(history(r.Tester, results)), byKey(want))
		equal(t, "the late ones", history(r.Tester, views), nil)
		equal(t, "what is left", storedKeys(t, r.Tester, "sorted"), 0)
	})
}

func orderedClicks(grace time.Duration) *flow.App {
	app := flow.NewApp("app")
	sorted, late := flow.From(app, clicks).Ordered("sorted", grace)
	sorted.To(results)
	late.To(views)
	return app
}

func TestALateEventNeverBreaksTheOrderEvenIfTheGraceChanges(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	at := func(second int) goka.Message {
		return after(time.Duration(second)*time.Second, "k", fmt.Sprint(second))
	}
	gokatest.StartApp(tt, orderedClicks(10*time.Second))
	tt.Send(at(5), at(15), at(20), at(9), at(10))
	equal(t, "in order", history(tt, results), []string{"k=5", "k=10"})
	equal(t, "late", history(tt, views), []string{"k=9"})

	tt.Stop("app")
	gokatest.StartApp(tt, orderedClicks(time.Minute))
	tt.Send(at(8), at(40), at(12), at(76))
	equal(t, "in order with a longer grace", history(tt, results)[2:], []string{"k=12", "k=15"})

	tt.Stop("app")
	gokatest.StartApp(tt, orderedClicks(0))
	tt.Send(at(77), at(30), at(100))
	equal(t, "in order with a shorter one", history(tt, results)[4:], []string{"k=20", "k=40", "k=76", "k=77", "k=100"})
	equal(t, "late in all", history(tt, views), []string{"k=9", "k=8", "k=30"})
}

func TestLateEventsOfOrderedAreCounted(t *testing.T) {
	s := newSite(t)
	in, out, app := s.stream("in", 1), s.stream("out", 1), flow.NewApp(s.name)
	sorted, _ := flow.From(app, in).Ordered("sorted", time.Second)
	sorted.To(out)
	running := s.start(app)
	s.send(event{"k", "b", epoch.Add(time.Minute)}.message(in), event{"k", "c", epoch.Add(time.Hour)}.message(in))
	running.until("the first event is passed on", func() bool { return len(s.values(out)) > 0 })
	s.send(event{"k", "a", epoch}.message(in))
	running.caughtUp().stop()
	equal(t, "the events", s.values(out), []string{"b"})
	failsWith(t, fmt.Errorf("%s", running.log), "messages were late", "sorted.in count=1")
}

func TestAnEventThatWaitsKeepsItsHeadersTimeAndIDAndFailsAlone(t *testing.T) {
	t.Parallel()
	deadLetters := goka.NewStream("dead", codec.Bytes())
	app, ids := flow.NewApp("app").OnError(func(goka.Failure) goka.Action { return goka.DeadLetter(deadLetters) }, deadLetters), map[string]bool{}
	sorted, _ := flow.From(app, clicks).Ordered("sorted", time.Second)
	good := sorted.Filter(func(_, v string) bool { return v[:2] != "" }) // which panics on a short one
	good.To(results)
	flow.Process("ids", good, flow.Handler[string, string, string]{State: codec.String(), Output: codec.String(),
		OnMessage: func(ctx *goka.Context[string], _ string, _ func(string, string)) error {
			ids[ctx.ID()] = true
			return nil
		}})
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	for _, v := range []string{"aa", "b", "cc", "dd", "e"} {
		tt.Send(after(0, "k", v).WithHeader("trace", []byte(v)).WithHeader("__TypeId__", []byte("text")))
	}
	tt.Crash()
	tt.Send(after(time.Hour, "other", "end"))

	equal(t, "the events", history(tt, results), []string{"k=aa", "k=cc", "k=dd"})
	for _, r := range gokatest.Records(tt, results) {
		equal(t, "the headers", r.Headers, map[string]string{"trace": r.Value, "__TypeId__": "text"})
		equal(t, "the time", r.Timestamp.UTC(), epoch)
	}
	equal(t, "the ids", len(ids), 3)
	equal(t, "the dead letters", history(tt, goka.NewStream("dead", codec.String())), []string{"k=b", "k=e"})
	equal(t, "a dead letter's header", gokatest.Records(tt, deadLetters)[0].Headers["trace"], "b")
}
