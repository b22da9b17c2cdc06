package flow_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/window"
)

func init() {
	for name, keyOf := range map[string]func(n, size int) int{
		"MapAsync and ToBatches":            scattered,
		"MapAsync and ToBatches on one key": func(int, int) int { return 0 },
	} {
		growths = append(growths, growth{
			name: name,
			build: func(app *flow.App, from numberSources, _ int) {
				echo := func(_ context.Context, _ string, n int64) (int64, error) { return n, nil }
				flow.MapAsync("calls", flow.From(app, from.events), 100, echo, codec.Int64()).
					ToBatches("save", 500, time.Second, func(context.Context, []goka.Received[int64]) error { return nil })
			},
			load: func(n, size int) []number { return []number{{key: fmt.Sprint("key-", keyOf(n, size))}} },
		})
	}
}

var errService = errors.New("the service is down")

func shout(_ context.Context, _, text string) (string, error) { return strings.ToUpper(text), nil }

// tallyByMinute counts events by their value and minute. It writes the closed windows to one topic, and the late events to another.
func tallyByMinute(events *flow.Stream[string], closed, late goka.Stream[string]) {
	minutes := flow.AggregateWindows("minutes", events.KeyBy(byValue), window.Count[string](window.Tumbling(time.Minute), 0), codec.Int64())
	flow.Map(minutes.Final, func(_ string, r window.Result[int64]) string { return fmt.Sprint(r.Value) }, codec.String()).To(closed)
	minutes.Late.To(late)
}

func TestSlowCallsEqualABatch(t *testing.T) {
	forSeeds(t, 12, func(t *testing.T, r trial) {
		letters := goka.NewStream("letters", codec.Bytes())
		app := flow.NewApp("app").OnError(func(f goka.Failure) goka.Action {
			if errors.Is(f.Err, errService) {
				return goka.Retry(time.Second)
			}
			return goka.DeadLetter(letters)
		}, letters)
		ids, failures := map[string]string{}, 0
		loud := flow.MapAsync("loud", flow.From(app, clicks).ToTable("latest").Updates(), 1+r.IntN(5), func(ctx context.Context, key, click string) (string, error) {
			origin, _ := goka.OriginOf(ctx)
			if id, called := ids[click]; called {
				equal(t, "the id of "+click+" in a second call", origin.ID, id)
			}
			switch ids[click] = origin.ID; {
			case r.IntN(4) == 0:
				failures++
				return "", errService
			case strings.HasPrefix(click, "bad"):
				panic(click)
			}
			return shout(ctx, key, click)
		}, codec.String())
		flow.Aggregate("all", loud, func(all, click string) string { return all + click }, codec.String()).To(rows)

		var messages []goka.Message
		var wantLetters []string
		want := map[string]string{}
		for i := range 60 {
			key, click := r.pick("k", 5), fmt.Sprint("click", i)
			if r.IntN(10) == 0 {
				click = fmt.Sprint("bad", i)
				wantLetters = append(wantLetters, key+"="+click)
			} else {
				want[key] += strings.ToUpper(click)
			}
			messages = append(messages, clicks.Message(key, click))
		}
		r.play(app, messages)
		equal(t, "each key's results", viewed(t, r.Tester, rows), want)
		equal(t, "the dead letters", slices.Sorted(slices.Values(history(r.Tester, textStream(letters.Name())))), slices.Sorted(slices.Values(wantLetters)))
		equal(t, "some calls have failed", failures > 0, true)
	})
}

func TestASlowCallKeepsTheKeyTimeAndHeadersOfItsEvent(t *testing.T) {
	t.Parallel()
	app := flow.NewApp("app")
	loud := flow.MapAsync("loud", flow.From(app, clicks), 1, shout, codec.String())
	loud.To(results)
	var nullKeys []bool
	loud.ToBatches("save", 1, 0, func(_ context.Context, batch []goka.Received[string]) error {
		nullKeys = append(nullKeys, !batch[0].HasKey)
		return nil
	})
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	tt.Send(clicks.Message("ann", "a").WithTimestamp(epoch).WithHeader("trace", []byte("7")), gokatest.Raw(clicks, nil, []byte{}))
	got := gokatest.Records(tt, results)
	equal(t, "the results", history(tt, results), []string{"ann=A", "="})
	equal(t, "the time", got[0].Timestamp.UTC(), epoch)
	equal(t, "the headers", got[0].Headers, map[string]string{"trace": "7"})
	equal(t, "which keys are null", nullKeys, []bool{false, true})
}

func TestSlowCallsAreBoundedAndHoldEventTimeBack(t *testing.T) {
	const limit, events = 5, 120
	s := newSite(t)
	in, seen, closed, late := s.stream("in", 1), s.stream("seen", 1), s.stream("closed", 1), s.stream("late", 1)
	var running atomic.Int64
	answer := make(chan struct{})
	app := flow.NewApp(s.name)
	source := flow.From(app, in)
	source.To(seen)
	pages := flow.MapAsync("pages", source, limit, func(ctx context.Context, _, _ string) (string, error) {
		defer running.Add(-1)
		if n := running.Add(1); n > limit {
			t.Errorf("%d calls run at once", n)
		}
		select {
		case <-answer:
		case <-ctx.Done():
		}
		return "home", nil
	}, codec.String())
	tallyByMinute(pages.Merge(source), closed, late) // the events that make no call would move its time on

	var messages []goka.Message
	for i := range events + 1 {
		messages = append(messages, in.Message(fmt.Sprint("user", i), "home").WithTimestamp(epoch.Add(time.Duration(i)*time.Second)))
	}
	s.send(messages...)
	p := s.start(app)
	p.until("the source has gone on while the calls wait", func() bool {
		return running.Load() == limit && len(s.Read(seen.Name())) == events+1 && s.Lag(s.name, s.name+".minutes.in") == 0
	})
	time.Sleep(500 * time.Millisecond) // for five readings, in which no window may close
	close(answer)
	p.until("both windows have closed", func() bool { return len(s.Read(closed.Name())) == 2 })
	for _, r := range s.Read(closed.Name()) {
		equal(t, "a minute's events", string(r.Value), "120")
	}
	p.caughtUp()
	equal(t, "late events", len(s.Read(late.Name())), 0)
}

func TestAShutdownEndsASlowCallAndTheNextStartMakesItAgain(t *testing.T) {
	s := newSite(t)
	in, out := s.stream("in", 1), s.stream("out", 1)
	var calls atomic.Int64
	app := flow.NewApp(s.name).OnError(func(goka.Failure) goka.Action { return goka.Skip() })
	flow.MapAsync("loud", flow.From(app, in), 2, func(ctx context.Context, key, text string) (string, error) {
		if calls.Add(1) == 1 {
			<-ctx.Done()
			return "", ctx.Err()
		}
		return shout(ctx, key, text)
	}, codec.String()).To(out)
	s.send(in.Message("ann", "a"))
	first := s.start(app)
	first.until("the call is made", func() bool { return calls.Load() == 1 })
	first.stop()
	s.start(app).caughtUp()
	got := s.Read(out.Name())
	equal(t, "the results", len(got), 1)
	equal(t, "the result", string(got[0].Value), "A")
}

// Two stages of one task wait for their retries at once, each for its own delay.
func TestAFailedCallOrBatchWaitsForItsRetry(t *testing.T) {
	const delay = 300 * time.Millisecond
	s := newSite(t)
	in := s.stream("in", 1)
	var mu sync.Mutex
	attempts := map[string][]time.Time{}
	failTwice := func(stage string) error {
		mu.Lock()
		defer mu.Unlock()
		if attempts[stage] = append(attempts[stage], time.Now()); len(attempts[stage]) <= 2 {
			return errService
		}
		return nil
	}
	app := flow.NewApp(s.name).OnError(func(goka.Failure) goka.Action { return goka.Retry(delay) })
	source := flow.From(app, in)
	flow.MapAsync("call", source, 1, func(context.Context, string, string) (string, error) { return "", failTwice("call") }, codec.String())
	source.ToBatches("save", 1, 0, func(context.Context, []goka.Received[string]) error { return failTwice("save") })
	s.send(in.Message("ann", "a"))
	s.start(app).caughtUp().stop()
	for _, stage := range []string{"call", "save"} {
		at := attempts[stage]
		equal(t, "the attempts of "+stage, len(at), 3)
		if soonest := min(at[1].Sub(at[0]), at[2].Sub(at[1])); soonest < delay*9/10 {
			t.Errorf("%s was tried again after %s", stage, soonest)
		}
	}
}

func TestAnAlignedSourceHasNoLateEventsBehindAGraphThatCallsAndRekeys(t *testing.T) {
	const minutes, perMinute = 3, 120
	s := newSite(t)
	in, pages, closed, late := s.stream("in", 2), s.stream("pages", 1), s.stream("closed", 1), s.stream("late", 1)
	locator := s.Name("locator")
	answer := make(chan struct{})
	g := goka.Stateless(locator).Output(pages).Input(goka.OnAsync(in, 10,
		func(ctx context.Context, _, _ string) (string, error) {
			if origin, _ := goka.OriginOf(ctx); origin.Partition == 1 {
				select {
				case <-answer:
				case <-ctx.Done():
				}
			}
			return "home", nil
		},
		func(ctx *goka.Context[goka.None], _, page string) error {
			ctx.Emit(pages.Message(page, page).WithTimestamp(ctx.EventTime()))
			return nil
		}))
	var records []*kgo.Record
	for i := range minutes*perMinute + 2 {
		r := kafkatest.Record(in.Name(), int32(i%2), fmt.Sprint("user", i), "click")
		r.Timestamp, records = epoch.Add(time.Duration(i/2)*time.Second), append(records, r)
	}
	s.Produce(records...)
	writer, err := goka.NewProcessor(s.Brokers, g, goka.WithCommitInterval(100*time.Millisecond),
		goka.WithLogger(slog.New(slog.DiscardHandler)), goka.WithProperty("group.protocol", "consumer"))
	kafkatest.Must(t, err)
	s.run(&instance{Processor: writer, site: s, log: new(kafkatest.Log), ended: make(chan struct{})})

	app := flow.NewApp(s.name)
	tallyByMinute(flow.From(app, pages, flow.AlignWith(locator)), closed, late)
	p := s.start(app)
	p.until("one partition has run ahead", func() bool { return s.Committed(s.name, pages.Name())[0] > minutes*60 })
	time.Sleep(500 * time.Millisecond) // for five readings, in which no window may close
	close(answer)
	p.until("the windows have closed", func() bool { return len(s.Read(closed.Name())) == minutes })
	for _, r := range s.Read(closed.Name()) {
		equal(t, "a minute's events", string(r.Value), fmt.Sprint(perMinute))
	}
	p.caughtUp()
	equal(t, "late events", len(s.Read(late.Name())), 0)
}

var locatedClicks = newService("located clicks", func(app *flow.App, n siteNames) {
	tallyByMinute(flow.MapAsync("pages", flow.From(app, n.stream("in")), 4, echoSlowly, codec.String()), n.stream("closed"), n.stream("late"))
})

func TestNoEventOfABacklogIsLateBehindSlowCallsThroughAKill(t *testing.T) {
	const partitions, minutes, perMinute = 4, 20, 60
	s := newSite(t)
	in, closed, late := s.stream("in", partitions), s.stream("closed", 1), s.stream("late", 1)
	g := s.launch(locatedClicks)
	var records []*kgo.Record
	for i := range minutes*perMinute + partitions {
		r := kafkatest.Record(in.Name(), int32(i%partitions), fmt.Sprint("user", i), "home")
		r.Timestamp, records = epoch.Add(time.Duration(i)*time.Second), append(records, r)
	}
	s.Produce(records...)
	inbox := s.name + ".pages.in"
	g.until("some calls have their results", func() bool { return s.Committed(s.name, inbox)[0] > 0 })
	g.kill(1, func() { equal(t, "the kill has left calls to make", s.Lag(s.name, inbox) > 0, true) })
	g.until("the windows have closed", func() bool { return len(s.Read(closed.Name())) == minutes })
	for _, r := range s.Read(closed.Name()) {
		equal(t, "a minute's events", string(r.Value), fmt.Sprint(perMinute))
	}
	equal(t, "late events", len(s.Read(late.Name())), 0)
}

func TestMistakesAtTheEdgesOfAnAppAreNamed(t *testing.T) {
	t.Parallel()
	save := func(context.Context, []goka.Received[string]) error { return nil }
	for want, build := range map[string]func(*flow.App){
		"aligned with the name of another group": func(app *flow.App) { flow.From(app, clicks, flow.AlignWith("app")) },
		"was given a zero SourceOption":          func(app *flow.App) { flow.From(app, clicks, flow.SourceOption{}) },
		"stage loud has a limit of 0 calls":      func(app *flow.App) { flow.MapAsync("loud", flow.From(app, clicks), 0, shout, codec.String()) },
		"has no codec":                           func(app *flow.App) { flow.MapAsync("loud", flow.From(app, clicks), 1, shout, nil) },
		"stage save has batches of 0 messages":   func(app *flow.App) { flow.From(app, clicks).ToBatches("save", 0, 0, save) },
		"stage save has a negative delay":        func(app *flow.App) { flow.FromTable(app, regions).ToBatches("save", 1, -1, save) },
		"was given nil":                          func(app *flow.App) { flow.From(app, clicks).ToBatches("save", 1, 0, nil) },
	} {
		app := flow.NewApp("app")
		build(app)
		_, err := flow.NewProcessor([]string{"unused"}, app)
		failsWith(t, err, want)
	}
}
