package web_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/web"
)

type verdict struct {
	Tone, Headline, Figures string
	Findings                []struct{ Cause, Text string }
}

func verdictOf(t *testing.T, inspector http.Handler) verdict {
	t.Helper()
	return decode[struct{ Verdict verdict }](t, get(inspector, "/?format=json")).Verdict
}

func TestDeadLettersStayInTheVerdictForAMinuteOrTwo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, meter := shop(1), stats.NewMeter(1, new(stats.TaskMeter))
		meter.Inputs[0].Handled.Store(10_000_000)
		inspector := web.NewInspector(fixed(stats.Snapshot{Processor: p}))
		after := func(seconds int, handled, dead int64) (v verdict) {
			for range seconds {
				time.Sleep(time.Second) // on the bubble's clock
				meter.Inputs[0].Handled.Add(handled)
				meter.Inputs[0].DeadLetters.Add(dead)
				meter.Tick(time.Now())
				p.Partitions[0] = meter.Read(time.Now())
				v = verdictOf(t, inspector)
			}
			return v
		}
		wantAll(t, fmt.Sprint(after(200, 100, 1)), "good Keeping up", "handling 100/s · dead letters 1.0/s")
		wantAll(t, fmt.Sprint(after(150, 100, 80)), "warn Messages are set aside", "80% of the recent", "now at 80/s")
		wantAll(t, fmt.Sprint(verdictOf(t, web.NewInspector(fixed(stats.Snapshot{Processor: p})))), "80% of the recent") // at a first request too
		wantAll(t, fmt.Sprint(after(50, 0, 0)), "warn", "now at 0/s")
		wantAll(t, fmt.Sprint(after(80, 0, 0)), "good Keeping up")
	})
}

func TestAnEmitterIsStuckOnlyWhileItWaitsInVain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		topics := []stats.TopicWrites{{Topic: "busy", Unacknowledged: 3}, {Topic: "was idle"}, {Topic: "stalled", Unacknowledged: 3}}
		inspector := web.NewInspector(fixed(stats.Snapshot{Emitter: &stats.Emitter{Writes: stats.Writes{Topics: topics}}}))
		for range 7 {
			verdictOf(t, inspector)
			time.Sleep(time.Second) // on the bubble's clock
			topics[0].Acknowledged++
		}
		topics[1].Unacknowledged = 1
		if got := fmt.Sprint(verdictOf(t, inspector).Findings); got != "[{writes_stalled emitter 1: stalled has acknowledged nothing for 7 s}]" {
			t.Error(got)
		}
	})
}

func TestStoppedCommitsComeBeforeTheLossOfTheGroup(t *testing.T) {
	p := shop(0)
	p.CommitWait = 50 * time.Second
	v := verdictOf(t, web.NewInspector(fixed(stats.Snapshot{Processor: p, Unready: "it has not joined its group"})))
	wantAll(t, fmt.Sprint(v), "bad Commits have stopped", "[{commits_stopped shop: no commit has succeeded for 50 s", "{unready ")
}
