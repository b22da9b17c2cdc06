package flow_test

import (
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
)

const day = 24 * time.Hour

// output creates a stream with the brokers' defaults and the given settings.
func (s *site) output(name string, settings ...string) goka.Stream[string] {
	return goka.NewStream(s.Create(s.Name(name), 1, settings...), codec.String())
}

// millis is a value that holds its own event time.
func millis(at time.Time) string { return strconv.FormatInt(at.UnixMilli(), 10) }

func timeInValue(value string) time.Time {
	ms, _ := strconv.ParseInt(value, 10, 64)
	return time.UnixMilli(ms)
}

// wantEventTimes reads a topic with an app, and checks that each record has the event time that is its value.
func (s *site) wantEventTimes(topic goka.Stream[string], count int) {
	s.t.Helper()
	var mu sync.Mutex
	var got, want []string
	reader := flow.NewApp(s.Name("reader")).Use(func(e goka.Event, next func() error) error {
		mu.Lock()
		defer mu.Unlock()
		got = append(got, millis(e.EventTime()))
		return next()
	})
	flow.From(reader, topic).Filter(func(_, value string) bool {
		want = append(want, value)
		return false
	})
	in := s.start(reader)
	in.until("all are read", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(want) >= count
	})
	in.stop()
	equal(s.t, "event times", got, want)
}

func TestAnEventFromTheFutureIsWrittenLikeTheOthers(t *testing.T) {
	s := newSite(t)
	events, out := s.stream("events", 1), s.output("out")
	now := time.Now()
	times := []time.Time{now, now.Add(2 * time.Hour), time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC), now.Add(-time.Minute)}
	for _, at := range times {
		s.Produce(kafkatest.Record(events.Name(), 0, "k", millis(at)))
	}
	app := flow.NewApp(s.name).OnError(func(goka.Failure) goka.Action { return goka.Skip() })
	flow.FromTimed(app, events, timeInValue).To(out)
	s.start(app).caughtUp()

	written := s.Read(out.Name())
	equal(t, "records", len(written), len(times))
	for _, i := range []int{0, 3} {
		equal(t, "a live event's timestamp and headers", fmt.Sprint(millis(written[i].Timestamp), written[i].Headers), millis(times[i])+"[]")
	}
	s.wantEventTimes(out, len(times))
}

func TestOldRowsStayForTheOutputsRetentionAndKeepTheirEventTime(t *testing.T) {
	s := newSite(t)
	source, out, witness := s.table("source", 1), s.output("out"), s.output("witness")
	old := time.Now().Add(-30 * day)
	var records []*kgo.Record
	for i := range 100 {
		r := kafkatest.Record(source.Name(), 0, fmt.Sprint(i), millis(old))
		r.Timestamp, records = old, append(records, r)
	}
	s.Produce(records...)
	app := flow.NewApp(s.name)
	flow.FromTable(app, source).Updates().To(out)
	s.start(app).caughtUp()

	s.Produce(&kgo.Record{Topic: witness.Name(), Timestamp: old})
	kafkatest.Eventually(t, "the broker has deleted a record that is as old", func() bool {
		if s.Fake != nil {
			s.Fake.ApplyRetention()
		}
		starts, err := s.Admin.ListStartOffsets(t.Context(), witness.Name())
		return err == nil && starts[witness.Name()][0].Offset == 1
	})
	written := s.Read(out.Name())
	equal(t, "records", len(written), len(records))
	equal(t, "their retention has just begun", time.Since(written[0].Timestamp) < time.Hour, true)
	s.wantEventTimes(out, len(records))
}

func TestATimeThatIsTooOddForAnyTopicPassesAStageInATest(t *testing.T) {
	app := flow.NewApp("app")
	flow.FromTimed(app, clicks, timeInValue).ToTable("latest").Updates().To(results)
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	at := millis(time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC))
	tt.Send(clicks.Message("k", at))
	written := gokatest.Records(tt, results)[0]
	equal(t, "its time and headers", fmt.Sprint(millis(written.Timestamp), written.Headers), at+"map[]")
}
