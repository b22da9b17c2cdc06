package goka_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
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

func TestAnAddedInputThatARollingDeployCanLoseMessagesOfIsWarnedAbout(t *testing.T) {
	t.Parallel()
	const warning = "an input is being added while other instances run"
	now := func(string) time.Time { return time.Now() }
	for name, c := range map[string]struct {
		add  func(*goka.Graph[int64], goka.Stream[string]) *goka.Graph[int64]
		risk string
	}{
		"from the latest": {func(g *goka.Graph[int64], s goka.Stream[string]) *goka.Graph[int64] {
			return g.Input(goka.On(s, count).StartAt(goka.Latest))
		}, "skipped"},
		"with event time": {func(g *goka.Graph[int64], s goka.Stream[string]) *goka.Graph[int64] {
			return g.Input(goka.On(s, count).EventTime(now))
		}, "late"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, 2)
			warns := func(g *goka.Graph[int64], also ...string) bool {
				p := a.another(g)
				p.until("it runs a partition", func() bool { return len(p.in(goka.PartitionRunning)) > 0 })
				p.stop()
				for _, text := range also {
					equal(t, "the log says "+text, p.log.Has(text), true)
				}
				return p.log.Has(warning)
			}
			added, other := a.stream("added", 2), a.stream("other", 2)
			old := a.start(a.graph(count))
			old.runs(2)
			equal(t, "warned of a harmless input", warns(a.graph(count).Input(goka.On(other, count))), false)
			equal(t, "warned beside the old version", warns(c.add(a.graph(count), added), "topic="+added.Name(), c.risk), true)

			old.stop()
			equal(t, "warned after a full stop", warns(c.add(a.graph(count), added)), false)
			a.start(c.add(a.graph(count), added)).runs(2)
			equal(t, "warned after the deploy", warns(c.add(a.graph(count), added)), false)
		})
	}
}
