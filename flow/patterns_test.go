package flow_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
)

func textStream(name string) goka.Stream[string] { return goka.NewStream(name, codec.String()) }

func textPattern(pattern string) goka.Stream[string] {
	return goka.NewStreamPattern(pattern, codec.String())
}

func namedByValue(_, name string) goka.Stream[string] { return textStream(name) }

func TestPatternsEqualABatch(t *testing.T) {
	forSeeds(t, 12, func(t *testing.T, r trial) {
		app := flow.NewApp("app")
		events := flow.From(app, textPattern(`in-\d+|app\..*`)) // and so all of its own topics
		events.ToPattern(`out-\d`, namedByValue)
		counts := flow.Count("counts", events.KeyBy(byValue))

		var messages []goka.Message
		wantCounts, wantOutputs := map[string]int64{}, map[string][]string{}
		for i := range 60 {
			key, to := r.pick("k", 5), r.pick("out-", 3)
			messages = append(messages, textStream(r.pick("in-", 1+i/8)).Message(key, to), textStream("in-other").Message(key, to))
			wantCounts[to], wantOutputs[to] = wantCounts[to]+1, append(wantOutputs[to], key+"="+to)
		}
		r.play(app, messages)
		equal(t, "the counts", viewed(t, r.Tester, counts.Topic()), wantCounts)
		for topic, want := range wantOutputs {
			equal(t, topic, slices.Sorted(slices.Values(history(r.Tester, textStream(topic)))), slices.Sorted(slices.Values(want)))
		}
	})
}

func TestAPatternMatchesNoTopicOfAFormerStage(t *testing.T) {
	t.Parallel()
	version := func(stages ...string) (*flow.App, *flow.Table[int64]) {
		app := flow.NewApp("app")
		events := flow.From(app, textPattern(".*"))
		for _, name := range stages {
			flow.Count(name, events.Unchain())
		}
		return app, flow.Count("kept", events)
	}
	tt := gokatest.New(t)
	first, _ := version("former")
	gokatest.StartApp(tt, first)
	tt.Send(clicks.Message("ann", "a"))
	tt.Stop("app")
	second, kept := version()
	gokatest.StartApp(tt, second)
	tt.Send(textStream("app.orders.eu").Message("ann", "b"))
	equal(t, "the counts", viewed(t, tt, kept.Topic()), map[string]int64{"ann": 2})
}

func TestATopicThatMayNotBeChosenGoesToThePolicy(t *testing.T) {
	t.Parallel()
	var failure error
	app := flow.NewApp("app").OnError(func(f goka.Failure) goka.Action {
		failure = f.Err
		return goka.Skip()
	})
	events := flow.From(app, textPattern("cl.*"))
	events.To(results)
	events.ToPattern(`(app|cl).*`, namedByValue)
	counts := flow.Count("counts", events)
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	for name, want := range map[string]string{
		"results": "does not match the output pattern", "app.counts.in": "the app's own", "app.counts.table": "the app's own",
		"clicks": "the pattern of a source", "app with spaces": "app with spaces",
	} {
		failure = nil
		tt.Send(clicks.Message("ann", name))
		failsWith(t, failure, want)
	}
	equal(t, "the counts", viewed(t, tt, counts.Topic()), map[string]int64{})
	equal(t, "the printed app", strings.Fields(app.String())[:3], []string{"cl.*", "->", "app.counts.in"})
}

func TestMistakesInPatternsAreNamed(t *testing.T) {
	t.Parallel()
	for want, build := range map[string]func(*flow.App){
		"missing closing )":          func(app *flow.App) { flow.From(app, textPattern("(")) },
		"the output pattern after":   func(app *flow.App) { flow.From(app, clicks).ToPattern("(", namedByValue) },
		"was given nil":              func(app *flow.App) { flow.From(app, clicks).ToPattern("a", nil) },
		"is a pattern":               func(app *flow.App) { flow.From(app, clicks).To(textPattern("a.*")) },
		"and also matches the input": func(app *flow.App) { flow.From(app, textPattern(".*")).ToTable("latest").To(rows) },
	} {
		app := flow.NewApp("app")
		build(app)
		_, err := flow.NewProcessor([]string{"unused"}, app)
		failsWith(t, err, want)
	}
}

// siteTopics returns a pattern for the streams of a site whose names begin with a prefix.
func (s *site) siteTopics(prefix string) string {
	return prefix + `\w` + regexp.QuoteMeta(strings.TrimPrefix(s.name, "app"))
}

func TestTopicsComeAndGoWhileAnAppRuns(t *testing.T) {
	s := newSite(t)
	out := s.stream("out-a", 2)
	app := flow.NewApp(s.name)
	events := flow.From(app, textPattern(s.siteTopics("in-")))
	events.ToPattern(s.siteTopics("out-"), namedByValue)
	counts := flow.Count("counts", events).Topic().Name()
	p := s.start(app)
	total := 0
	sendTo := func(topic goka.Stream[string]) {
		t.Helper()
		s.send(topic.Message("ann", out.Name()))
		total++
		p.until(fmt.Sprint("event ", total, " is counted"), func() bool {
			return len(s.Read(out.Name())) == total && s.Table(counts)["ann"] == fmt.Sprint(total)
		})
	}
	p.until("it waits for its first source", func() bool { return p.log.Has("waiting for topics") })
	a := s.stream("in-a", 2)
	sendTo(a)
	equal(t, "the stage's partitions", len(s.Ends(counts)), 2)
	b := s.stream("in-b", 3)
	sendTo(b)
	s.Delete(a.Name())
	sendTo(b)
	s.Delete(b.Name())
	p.until("it runs with no source", func() bool { return p.log.Has("no topic matches") && p.WaitReady(t.Context()) == nil })
	sendTo(s.stream("in-a", 1))
	p.stop()
	equal(t, "the outputs", len(s.Read(out.Name())), total)
}

func TestAStagesResultWaitsUnderTheRetryPolicyUntilItsChosenTopicExists(t *testing.T) {
	s := newSite(t)
	in, chosen := s.stream("in", 2), s.Name("out-a")
	var failure atomic.Value
	app := flow.NewApp(s.name).OnError(func(f goka.Failure) goka.Action {
		failure.Store(f.Err.Error())
		return goka.Retry(100 * time.Millisecond)
	})
	flow.MapAsync("calls", flow.From(app, in), 1, echoSlowly, codec.String()).ToPattern(s.siteTopics("out-"), namedByValue)
	s.send(in.Message("ann", chosen))
	p := s.start(app)
	p.until("the policy is asked", func() bool { return failure.Load() != nil })
	failsWith(t, fmt.Errorf("%s", failure.Load()), chosen, "no such topic")
	s.stream("out-a", 3)
	p.caughtUp()
	equal(t, "the outputs", len(s.Read(chosen)), 1)
}

// The old topic's time moves on right after the new one has got its event, and long before the topics are next listed.
func TestTheEventsOfATopicThatAppearsAreNotLate(t *testing.T) {
	s := newSite(t)
	a, closed, late := s.stream("in-a", 2), s.stream("closed", 1), s.stream("late", 1)
	app := flow.NewApp(s.name)
	tallyByMinute(flow.From(app, textPattern(s.siteTopics("in-"))), closed, late)
	sendAt := func(topic goka.Stream[string], partitions int32, at time.Time) {
		for partition := range partitions {
			r := kafkatest.Record(topic.Name(), partition, "ann", "home")
			r.Timestamp = at
			s.Produce(r)
		}
	}
	sendAt(a, 2, epoch)
	p := s.start(app, goka.WithCommitInterval(2*time.Second))
	p.until("the first topic is read", func() bool { return s.Committed(s.name, a.Name())[1] == 1 })
	b := s.stream("in-b", 1)
	sendAt(b, 1, epoch.Add(time.Second))
	sendAt(a, 2, epoch.Add(time.Minute))
	sendAt(b, 1, epoch.Add(time.Minute))
	p.until("the window has closed", func() bool { return len(s.Read(closed.Name())) == 1 })
	equal(t, "its events", string(s.Read(closed.Name())[0].Value), "3")
}
