package flow_test

import (
	"errors"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
)

func (in *instance) hasLostItsOffsets() {
	in.site.t.Helper()
	select {
	case <-in.ended:
	case <-time.After(kafkatest.Patience):
	}
	in.cancel()
	<-in.ended
	if _, ok := errors.AsType[*goka.LostOffsetsError](in.err); !ok {
		in.site.t.Fatalf("got %v, want a LostOffsetsError", in.err)
	}
}

func TestAForgottenAppCountsNothingTwice(t *testing.T) {
	for name, steps := range map[string]func(*flow.Stream[string]) *flow.Stream[string]{"chained": asTheyAre, "rekeyed": rekeyed} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			in := s.stream("in", 2)
			start := func(options ...goka.Option) *instance {
				app := flow.NewApp(s.name)
				countInStages(flow.From(app, in), 2, steps)
				return s.start(app, options...)
			}
			// One task reads the key from both partitions, so the other's tables stay empty.
			send := func() {
				for i := range int32(10) {
					s.Produce(kafkatest.Record(in.Name(), i%2, "key-0", "event"))
				}
			}
			send()
			start().caughtUp().stop()
			s.Forget(s.name)
			start().hasLostItsOffsets()
			start(goka.WithLostOffsets(goka.Latest)).caughtUp().stop()
			s.hasCounted(1, 1, 10)

			send()
			start().caughtUp().stop()
			s.hasCounted(0, 1, 20)
			s.hasCounted(1, 1, 20)
		})
	}
}

func TestASeededTableIsNoSignOfAForgottenGroup(t *testing.T) {
	s := newSite(t)
	in := s.stream("in", 2)
	s.Create(s.tableOf(1), 2, "cleanup.policy=compact")
	s.Produce(kafkatest.Keyed(s.tableOf(1), 2, "key-0", "5"))
	s.sendToKeys(in, 1)
	s.start(s.chain(in, 2)).caughtUp()
	s.hasCounted(1, 1, 6)
}
