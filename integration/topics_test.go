package integration_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/stats"
)

func TestAMissingInputIsAwaitedAndTheTableIsCreated(t *testing.T) {
	a := newApp(t, 3)
	a.in = goka.NewStream(a.Name("later"), codec.String())
	p := a.start(a.graph(count))
	p.logged("topics=[" + a.in.Name() + "]")
	equal(t, "why it is not ready", stats.Of(p.Processor).Unready, "it is waiting for topics that do not exist: "+a.in.Name())
	a.Create(a.in.Name(), 3)
	a.send("k")
	p.caughtUp()
	equal(t, "partitions", len(a.Ends(a.counts.Name())), 3)
	described, err := a.Admin.DescribeTopicConfigs(t.Context(), a.counts.Name())
	must(t, err)
	settings := map[string]string{}
	for _, c := range described[0].Configs {
		settings[c.Key] = c.MaybeValue()
	}
	equal(t, "settings", []string{settings["cleanup.policy"], settings["min.compaction.lag.ms"], settings["delete.retention.ms"]},
		[]string{"compact", "3600000", "1209600000"})
}

func TestAnOutputIsCreatedWhereBrokersDoThat(t *testing.T) {
	t.Parallel()
	a := appOn(t, kafkatest.NewFake(t, kfake.AllowAutoTopicCreation()), 1)
	out := goka.NewStream("auto", codec.String())
	a.send("k")
	a.catchUp(a.graph(func(ctx *goka.Context[int64], _ string) error {
		ctx.Forward(out)
		return nil
	}).Output(out))
	equal(t, "the output", values(a.Read("auto")), []string{"v"})
}

func TestTopicsThatAreNotCopartitionedStopRun(t *testing.T) {
	a := newApp(t, 6)
	other := a.stream("other", 4)
	err := a.start(a.graph(count).Input(goka.On(other, count))).result()
	mentions(t, as[*goka.TopicError](t, err), other.Name()+" has 4", a.in.Name()+" has 6")

	a.Create(a.counts.Name(), 3, "cleanup.policy=compact")
	mentions(t, as[*goka.TopicError](t, a.start(a.graph(count)).result()), a.counts.Name()+" has 3", a.in.Name()+" has 6")
}

func TestAnInputThatGrowsStopsRun(t *testing.T) {
	a := newApp(t, 3)
	a.send(keys(10, 10)...)
	p := a.start(a.graph(count))
	p.caughtUp()
	a.Grow(a.in.Name(), 4)
	mentions(t, as[*goka.TopicError](t, p.result()), a.in.Name()+" has grown to 4", a.counts.Name()+" was built on 3")

	// Growing the table to match does not move any key's state.
	a.Grow(a.counts.Name(), 4)
	mentions(t, as[*goka.TopicError](t, a.start(a.graph(count)).result()), "have 4 partitions", "built on 3")
}

func TestATableThatDeletesIsRefusedUnlessAllowed(t *testing.T) {
	a := newApp(t, 1)
	a.Create(a.counts.Name(), 1, "cleanup.policy=delete")
	a.send("k")
	mentions(t, as[*goka.TopicError](t, a.start(a.graph(count)).result()), a.counts.Name(), "cleanup.policy=delete", "AllowDeletePolicy")

	a.counts = goka.NewTable(a.counts.Name(), codec.Int64(), goka.AllowDeletePolicy())
	p := a.catchUp(a.graph(count))
	a.wantTable(map[string]string{"k": "1"})
	equal(t, "warned", p.log.Has("setting=delete.retention.ms"), true)
}
