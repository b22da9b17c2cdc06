package integration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

// keepLarge starts a graph that stores a message of 2 MB.
func (a *app) keepLarge() *instance {
	a.in = a.stream("large", 1, "max.message.bytes=4000000")
	large := kafkatest.Record(a.in.Name(), 0, "k", strings.Repeat("x", 2_000_000))
	must(a.t, a.Client(kgo.ProducerBatchMaxBytes(4<<20)).ProduceSync(a.t.Context(), large).FirstErr())
	return start(a, goka.Define(a.group, goka.NewTable(a.counts.Name(), codec.String())).
		Input(goka.On(a.in, func(ctx *goka.Context[string], value string) error {
			ctx.SetValue(value)
			return nil
		})))
}

func TestATableTakesTheValuesThatItsInputAllows(t *testing.T) {
	t.Parallel()
	for _, existing := range []bool{false, true} {
		t.Run(fmt.Sprint("existing=", existing), func(t *testing.T) {
			a := newApp(t, 1)
			if existing {
				a.Create(a.counts.Name(), 1, "cleanup.policy=compact")
			}
			a.keepLarge().caughtUp()
			equal(t, "the value's length", len(a.Table(a.counts.Name())["k"]), 2_000_000)
		})
	}
}

func TestATableThatCannotGrowNamesTheSettingToRaise(t *testing.T) {
	a := newFaultyApp(t, 1)
	refusal := a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.IncrementalAlterConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	p := a.keepLarge()
	mentions(t, p.result(), "topic "+a.counts.Name(), "max.message.bytes", "raise it and start again")
	equal(t, "the change was refused", refusal.Hits() > 0, true)
}

func TestALowLimitThatWasSetOnATableStays(t *testing.T) {
	a := newApp(t, 1)
	a.Create(a.counts.Name(), 1, "cleanup.policy=compact", "max.message.bytes=10000")
	mentions(t, a.keepLarge().result(), "is 10000")
}
