package flow_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/stats"
)

func TestTheRowsThatAUnitHasChangedCountTowardsItsLimit(t *testing.T) {
	s := newSite(t)
	in := s.stream("in", 1)
	app := flow.NewApp(s.name)
	many, _ := flow.Process("spread", flow.From(app, in), flow.Handler[string, string, string]{
		State: codec.String(), Output: codec.String(),
		OnMessage: func(_ *goka.Context[string], _ string, send func(string, string)) error {
			for i := range 200 {
				send(fmt.Sprint(i), "")
			}
			return nil
		},
	})
	rows := 0
	flow.Aggregate("large", many, func(string, string) string {
		if rows++; rows == 200 {
			panic("the unit holds 100 MB")
		}
		return strings.Repeat(".", 500_000)
	}, codec.String())
	s.send(in.Message("k", ""))
	p := s.start(app)
	<-p.ended
	failsWith(t, p.err, "stage large", "Unchain")
}

func TestAnInputThatRetriesShowsAsStuckWhileTheOthersGoOn(t *testing.T) {
	s := newSite(t)
	bad, good := s.stream("bad", 1), s.stream("good", 1)
	failed := make(chan time.Time, 1)
	app := flow.NewApp(s.name).OnError(func(goka.Failure) goka.Action {
		failed <- time.Now()
		return goka.Retry(time.Hour)
	})
	flow.Aggregate("stuck", flow.From(app, bad), func(string, string) string { panic(errBad) }, codec.String())
	flow.Count("counts", flow.From(app, good))
	s.send(bad.Message("k", ""))
	p := s.start(app)
	failedAt := <-failed
	for sent := range int64(2) {
		s.send(good.Message("k", ""))
		p.until("the other input has gone on", func() bool { return s.Committed(s.name, good.Name())[0] > sent })
	}
	p.until("the retry shows", func() bool {
		waited, shown := time.Since(failedAt), stats.Of(p.Processor).Processor.Partitions[0]
		return shown.WaitingFor == stats.ForRetry && shown.UnmarkedFor > waited/2
	})
}

func TestASkipDoesNotHoldForAnotherEventThatTakesItsPlaceInARetry(t *testing.T) {
	t.Parallel()
	runs := 0
	c := newChain(t, func(events *flow.Stream[string]) *flow.Stream[string] {
		return flow.FlatMap(events, func(string, string) []string {
			if runs++; runs == 1 {
				return []string{"bad", "slow"}
			}
			return []string{"slow"}
		}, codec.String())
	}, func(string) bool { return runs < 3 })
	failures := 0
	gokatest.StartApp(c.Tester, c.app.OnError(func(goka.Failure) goka.Action {
		if failures++; failures == 1 {
			return goka.Skip()
		}
		return goka.Retry(time.Second)
	}))
	c.Send(clicks.Message("k", "a"))
	c.has(t, "1", "slow", 1)
}
