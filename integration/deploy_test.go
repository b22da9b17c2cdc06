package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/stats"
)

func TestAVersionThatGainsOrLosesItsTableWaitsForTheOldOne(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		gains    bool
		protocol string
	}{
		"gains": {true, "classic"}, "loses": {false, "classic"},
		"gains, KIP-848": {true, "consumer"}, "loses, KIP-848": {false, "consumer"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, 4)
			var seen list[int64]
			protocol := goka.WithProperty("group.protocol", c.protocol)
			version := func(withTable bool) *instance {
				if !withTable {
					return start(a, a.noting(&seen, goka.Earliest), protocol)
				}
				return a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
					seen.add(ctx.Offset())
					return count(ctx, v)
				}), protocol)
			}
			old := version(!c.gains)
			old.runs(4)
			updated := version(c.gains)
			updated.unready("stop all instances of the old version")
			updated.logged("stop all instances of the old version")
			a.send(keys(40, 40)...)
			old.caughtUp()
			equal(t, "the partitions of the new version", updated.states.all(), nil)

			old.stop()
			a.send(keys(40, 40)...)
			updated.caughtUp()
			equal(t, "handled", len(seen.all()), 80)
		})
	}
}

func TestAVersionThatGainsATableWaitsWhileARebalanceHidesTheOwners(t *testing.T) {
	a := newFaultyApp(t, 2)
	g := a.noting(new(list[int64]), goka.Earliest)
	start(a, g).runs(2)
	fault := a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.SyncGroup}, Err: kerr.RebalanceInProgress, Count: -1})
	start(a, g)
	a.Fired(fault, 1)
	a.start(a.graph(count)).unready("stop all instances of the old version")
}

func TestARenamedTableIsRefusedUntilTheOffsetsAreSetAgain(t *testing.T) {
	a := newApp(t, 2)
	a.send("old")
	old := a.start(a.graph(count))
	old.caughtUp()
	a.counts = goka.NewTable(a.Name("renamed"), codec.Int64())
	mentions(t, as[*goka.TopicError](t, a.another(a.graph(count)).result()), a.counts.Name(), "renamed", "--to-current")

	old.stop()
	a.keepOffsets()
	a.send("new")
	a.catchUp(a.graph(count))
	a.wantTable(map[string]string{"new": "1"})
}

func TestAStatelessGroupMayChangeItsInputsInARollingDeploy(t *testing.T) {
	a := newApp(t, 2)
	ignore := func(*goka.Context[goka.None], string) error { return nil }
	a.send("k")
	start(a, goka.Stateless(a.group).Input(goka.On(a.in, ignore), goka.On(a.stream("removed", 2), ignore))).caughtUp()
	start(a, goka.Stateless(a.group).Input(goka.On(a.in, ignore), goka.On(a.stream("added", 2), ignore))).ready()
}

// inEachPartition writes one message to each of two partitions, under keys that belong there.
func (a *app) inEachPartition(topic goka.Stream[string], at time.Time) {
	a.Produce(dated(kafkatest.Keyed(topic.Name(), 2, "a", "v"), at), dated(kafkatest.Keyed(topic.Name(), 2, "d", "v"), at))
	for p, end := range a.Ends(topic.Name()) {
		equal(a.t, fmt.Sprint("partition ", p, " has a message"), end > 0, true)
	}
}

func TestAnInputThatIsAddedAtItsEndSkipsNothingThatComesDuringTheDeploy(t *testing.T) {
	a := newApp(t, 2)
	added := a.stream("added", 2)
	a.inEachPartition(added, time.Now()) // from before the deploy
	old := a.start(a.graph(count))
	old.runs(2)
	updated := a.another(a.graph(count).Input(goka.On(added, count).StartAt(goka.Latest)))
	updated.runs(1)
	a.inEachPartition(added, time.Now())
	old.stop()
	updated.runs(2)
	updated.caughtUp(added.Name())
	a.wantTable(map[string]string{"a": "1", "d": "1"})
}

// punctual counts the messages that are not behind the watermark.
func (a *app) punctual(inputs ...goka.Stream[string]) *goka.Graph[int64] {
	g := goka.Define(a.group, a.counts).OnTimer(func(*goka.Context[int64], goka.Timer) error { return nil })
	for _, in := range inputs {
		g.Input(goka.On(in, func(ctx *goka.Context[int64], v string) error {
			if ctx.EventTime().Before(ctx.Watermark()) {
				return nil
			}
			return count(ctx, v)
		}))
	}
	return g
}

func TestAnInputThatIsAddedInARollingDeployIsNotLate(t *testing.T) {
	a := newApp(t, 2)
	added, began := a.stream("added", 2), time.Now().Add(-time.Minute)
	a.inEachPartition(a.in, began)
	old := a.start(a.punctual(a.in))
	old.caughtUp()
	updated := a.another(a.punctual(a.in, added))
	updated.runs(1)
	old.logged("the watermark waits for an input")
	for after := time.Second; after <= 3*time.Second; after += time.Second {
		a.inEachPartition(added, began.Add(after))
		a.inEachPartition(a.in, began.Add(after))
	}
	old.caughtUp()
	old.stop()
	updated.runs(2)
	updated.caughtUp(added.Name())
	a.wantTable(map[string]string{"a": "7", "d": "7"})
}

func TestTheWatermarkGoesOnWhenTheDeployOfAnInputIsTakenBack(t *testing.T) {
	a := newApp(t, 2)
	added, began := a.stream("added", 2), time.Now().Add(-time.Minute).Truncate(time.Millisecond)
	old := a.start(a.punctual(a.in))
	old.runs(2)
	updated := a.another(a.punctual(a.in, added))
	old.logged("the watermark waits for an input")
	updated.stop()
	a.inEachPartition(a.in, began)
	old.until("both watermarks have moved", func() bool {
		partitions := stats.Of(old.Processor).Processor.Partitions
		return len(partitions) == 2 && partitions[0].Watermark.Equal(began) && partitions[1].Watermark.Equal(began)
	})
}
