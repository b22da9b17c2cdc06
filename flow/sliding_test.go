package flow_test

import (
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/window"
)

func TestAViewReadsTheSlidingDayOfAKeyThatHasBeenQuiet(t *testing.T) {
	s := newSite(t)
	in, lastDay := s.stream("in", 2), window.Count[string](window.Sliding(24*time.Hour), time.Minute)
	app := flow.NewApp(s.name)
	days := flow.AggregateWindows("days", flow.From(app, in), lastDay, codec.Int64())
	now := time.Now()
	var messages []goka.Message
	for ago := 40 * time.Hour; ago >= 0; ago -= 10 * time.Minute {
		for key, quietFor := range map[string]time.Duration{"busy": 0, "quiet": 20 * time.Hour, "gone": 25 * time.Hour} {
			if ago >= quietFor {
				messages = append(messages, in.Message(key, "click").WithTimestamp(now.Add(-ago)))
			}
		}
	}
	s.send(messages...)
	p := s.start(app).caughtUp()
	view, err := goka.NewView(s.Brokers, days.Open, goka.WithStateDir(t.TempDir()))
	kafkatest.Must(t, err)
	ended := make(chan error)
	go func() { ended <- view.Run(t.Context()) }()
	t.Cleanup(func() { kafkatest.Must(t, <-ended) })
	kafkatest.Must(t, view.CatchUp(t.Context()))
	local, err := goka.Local(p.Processor, days.Open)
	kafkatest.Must(t, err)

	for _, reader := range []window.Reader[int64]{view, local} {
		for key, want := range map[string]int64{"busy": 144, "quiet": 24, "gone": 0, "unknown": 0} {
			p.until(key+" has the clicks of the last day", func() bool {
				day, found, err := lastDay.At(reader, key, now)
				kafkatest.Must(t, err)
				return day.Value == want && found == (want > 0)
			})
		}
	}
	state, _, err := view.Get("quiet")
	kafkatest.Must(t, err)
	equal(t, "the window of its latest click", state.Open()[0].Value, 121)
}
