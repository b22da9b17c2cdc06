package integration_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/proxy"
	"github.com/goka/goka/storage"
)

func (a *app) forwarding(out goka.Stream[string]) *goka.Graph[int64] {
	return a.graph(func(ctx *goka.Context[int64], v string) error {
		ctx.Forward(out)
		return count(ctx, v)
	}).Output(out)
}

func TestScalingUpAndDownUnderLoad(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rounds int
		option goka.Option
	}{
		"cooperative":  {20, goka.Option{}},
		"eager":        {3, goka.WithProperty("partition.assignment.strategy", "range")},
		"KIP-848":      {3, goka.WithProperty("group.protocol", "consumer")},
		"exactly once": {3, goka.WithExactlyOnce()},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, 6)
			out := a.stream("out", 1)
			stopLoad := a.Load(a.in.Name(), 6)
			first := a.start(a.forwarding(out), c.option)
			dirs := []string{t.TempDir(), t.TempDir()}
			for range c.rounds {
				var others []*instance
				for _, dir := range dirs {
					p := a.start(a.forwarding(out), c.option, goka.WithStateDir(dir))
					others = append(others, p)
					p.until("it is given a partition", p.states.has(1))
				}
				others[0].cancel()
				others[1].stop()
				others[0].stop()
			}
			sent := stopLoad()
			first.caughtUp()
			a.wantTable(a.Counts(a.in.Name()))
			forwarded := values(a.Read(out.Name()))
			if name == "exactly once" {
				equal(t, "outputs", len(forwarded), sent)
			}
			equal(t, "distinct outputs", len(slices.Compact(slices.Sorted(slices.Values(forwarded)))), sent)
		})
	}
}

func TestARebalanceMovesOnlyWhatMustMove(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) {
			a := newApp(t, 4)
			options := []goka.Option{goka.WithProperty("group.protocol", protocol), goka.WithCommitInterval(time.Hour)}
			a.send(keys(40, 40)...)
			var seen list[string]
			g := a.graph(func(ctx *goka.Context[int64], v string) error {
				seen.add(ctx.Key())
				return count(ctx, v)
			})
			first := a.start(g, options...)
			must(t, first.WaitReady(t.Context()))
			first.until("all is handled", seen.has(40))
			second := a.another(g, options...)
			second.runs(2)
			moved, ends, committed := second.in(goka.PartitionRunning), a.Ends(a.in.Name()), a.Committed(a.group, a.in.Name())
			for _, p := range moved {
				equal(t, "the commit of a revoked partition", committed[p], ends[p])
			}

			second.stop()
			equal(t, "not running", errors.Is(second.WaitReady(t.Context()), goka.ErrNotRunning), true)
			first.runs(4)
			for p := range int32(4) {
				want := "restoring running"
				if slices.Contains(moved, p) {
					want += " released restoring running"
				}
				equal(t, "states", first.history(p), want)
			}
			equal(t, "the offsets that it restored", first.restored(), []int64{0, 0, 0, 0})
			equal(t, "handled", len(seen.all()), 40)
		})
	}
}

func TestTheCopyOfAPartitionThatLeftIsRemoved(t *testing.T) {
	a := newApp(t, 2)
	a.send(keys(20, 20)...)
	removals, store := countingRemovals(storage.Pebble)
	first := a.start(a.graph(count), store, goka.WithCleanupDelay(100*time.Millisecond))
	first.caughtUp()
	second := a.another(a.graph(count))
	first.logged("removed the local copy")
	second.runs(1) // a member that stops in the middle of its join holds up the group
	second.stop()
	first.logged("from=0")
	a.send(keys(20, 20)...)
	first.caughtUp()
	a.wantTable(each(keys(20, 20), "2"))
	equal(t, "removals", removals.Load(), 1)
}

func TestARollingDeployAddsAnInput(t *testing.T) {
	a := newApp(t, 4)
	added := a.stream("added", 4)
	a.send(keys(40, 40)...)
	for _, key := range keys(40, 40) {
		a.Produce(kafkatest.Keyed(added.Name(), 4, key, ""))
	}
	old := a.start(a.graph(count))
	old.caughtUp()
	updated := a.another(a.graph(count).Input(goka.On(added, count)))
	updated.runs(2)
	a.send(keys(40, 40)...)
	old.caughtUp()
	old.stop()
	updated.caughtUp(added.Name())
	a.wantTable(each(keys(40, 40), "3"))
}

func TestAStaticMemberRestartsWithoutARebalance(t *testing.T) {
	a := newApp(t, 4)
	static := func(id string) goka.Option { return goka.WithProperty("group.instance.id", id) }
	first := a.start(a.graph(count), static("one"))
	first.runs(4)
	second := a.another(a.graph(count), static("two"))
	second.runs(2)
	own, before := second.in(goka.PartitionRunning), first.states.all()
	second.stop()
	a.send(keys(40, 40)...)
	second = a.another(a.graph(count), static("two"))
	second.caughtUp()
	equal(t, "its partitions", second.in(goka.PartitionRunning), own)
	equal(t, "the other's states", first.states.all(), before)

	twin := a.another(a.graph(count), static("two"))
	mentions(t, second.result(), "fenced")
	twin.runs(2)
}

func TestALostPartitionStopsAndCommitsNothing(t *testing.T) {
	a := newFaultyApp(t, 1)
	a.send("k", "k")
	var seen list[int64]
	p := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
		seen.add(ctx.Offset())
		if len(seen.all()) == 2 {
			<-ctx.Context().Done()
		}
		return count(ctx, v)
	}), goka.WithCommitInterval(time.Hour))
	p.until("it is in the second handler", seen.has(2))
	thrownOut := a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.IllegalGeneration})
	p.until("it has the partition again", func() bool { return p.history(0) == "restoring running lost restoring running" })
	equal(t, "hits", thrownOut.Hits(), 1)
	a.wantCommitted(0)
	a.send("k")
	p.until("all is logged", func() bool { return a.Table(a.counts.Name())["k"] == "3" })
	p.stop()
	a.wantTable(map[string]string{"k": "3"})
}

func TestAFormerOwnersLateWriteIsRepaired(t *testing.T) {
	t.Parallel()
	cluster, link := kafkatest.NewProxied(t)
	a := appOn(t, cluster, 1)
	brief := goka.WithProperty("session.timeout.ms", "2000")
	var cut atomic.Bool
	former := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
		if ctx.Offset() == 1 && !cut.Swap(true) {
			link.Cut("former", proxy.Hold)
		}
		return count(ctx, v)
	}), brief, goka.WithProperty("client.id", "former"))
	a.send("k")
	former.caughtUp()
	a.send("k")
	former.until("it has lost the partition", func() bool { return len(former.in(goka.PartitionLost)) == 1 })

	a.send("k")
	owner := a.another(a.graph(count), brief)
	owner.caughtUp()
	link.Mend("former")
	former.stop()
	owner.until("the late write has landed and is repaired", func() bool {
		logged := slices.DeleteFunc(values(a.Read(a.counts.Name())), func(v string) bool { return v == "" })
		return strings.HasSuffix(strings.Join(logged, " "), "3 2 3")
	})
	a.send("k")
	owner.caughtUp()
	a.wantTable(map[string]string{"k": "4"})
}

// A gatedStore holds back the restore of partition 0.
type gatedStore struct {
	storage.Store
	gate    chan struct{}
	reached *atomic.Bool
}

func (s gatedStore) Write(changes []storage.Change) error {
	if len(changes) > 1 && changes[0].Key[3] == 0 {
		s.reached.Store(true)
		<-s.gate
	}
	return s.Store.Write(changes)
}

func gated() (gatedStore, goka.Option) {
	s := gatedStore{gate: make(chan struct{}), reached: new(atomic.Bool)}
	return s, goka.WithStorage(func(spec storage.Spec) (_ storage.Store, err error) {
		s.Store, err = storage.Memory(spec)
		return s, err
	})
}

func TestARebalanceDuringARestoreSkipsNothing(t *testing.T) {
	a := newApp(t, 2)
	a.send(keys(2000, 2000)...)
	a.catchUp(a.graph(count))
	a.send(keys(2000, 2000)...)
	store, option := gated()
	first := a.start(a.graph(count), option, goka.WithShutdownTimeout(500*time.Millisecond),
		goka.WithProperty("partition.assignment.strategy", "range")) // so that the restoring partition is revoked
	first.until("partition 1 has caught up beside the restore", func() bool {
		return store.reached.Load() && a.Committed(a.group, a.in.Name())[1] == a.Ends(a.in.Name())[1]
	})
	equal(t, "partition 0", first.history(0), "restoring")
	second := a.another(a.graph(count), goka.WithProperty("partition.assignment.strategy", "range"))
	second.runs(1)
	close(store.gate)
	second.caughtUp()
	a.wantTable(each(keys(2000, 2000), "2"))
}

func TestSlowWorkDoesNotLoseTheGroup(t *testing.T) {
	a := newApp(t, 1)
	const maxPoll = 2 * time.Second
	a.send("k")
	a.catchUp(a.graph(count))
	a.send("k")
	store, option := gated()
	p := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
		time.Sleep(3 * maxPoll)
		return count(ctx, v)
	}), option, goka.WithProperty("session.timeout.ms", "2000"), goka.WithProperty("max.poll.interval.ms", fmt.Sprint(maxPoll.Milliseconds())))
	p.until("it restores", store.reached.Load)
	time.AfterFunc(3*maxPoll, func() { close(store.gate) })
	p.caughtUp()
	equal(t, "states", p.history(0), "restoring running")
	a.wantTable(map[string]string{"k": "2"})
}

func TestAStandbyWarmsUpBeforeItJoinsAndTakesOverWithoutARestore(t *testing.T) {
	a := newApp(t, 2)
	a.send(keys(500, 500)...)
	first := a.start(a.graph(count))
	first.caughtUp()
	second := a.another(a.graph(count), goka.WithStandby(time.Minute))
	second.runs(1)
	equal(t, "the partition that moved", second.history(second.in(goka.PartitionRunning)[0]), "standby restoring running")
	a.send(keys(500, 500)...)
	first.caughtUp()
	first.stop()
	second.runs(2)
	equal(t, "the offsets that it restored after the warm-up", second.restored(), []int64{0, 0})
	a.send(keys(500, 500)...)
	second.caughtUp()
	a.wantTable(each(keys(500, 500), "3"))
}

func TestAStatelessGroupSharesItsPartitions(t *testing.T) {
	a := newApp(t, 4)
	out := a.stream("out", 1)
	g := goka.Stateless(a.group).Input(goka.On(a.in, func(ctx *goka.Context[goka.None], _ string) error {
		ctx.Forward(out)
		return nil
	})).Output(out)
	stopLoad := a.Load(a.in.Name(), 4)
	first := start(a, g, goka.WithExactlyOnce())
	first.runs(4)
	start(a, g, goka.WithExactlyOnce()).runs(2)
	sent := stopLoad()
	first.caughtUp()
	equal(t, "outputs", len(a.Read(out.Name())), sent)
}

func TestAMemberWithoutPartitionsLeavesTheGroup(t *testing.T) {
	a := newApp(t, 1)
	a.start(a.graph(count)).runs(1)
	spare := a.another(a.graph(count), goka.WithProperty("session.timeout.ms", "300000"))
	must(t, spare.WaitReady(t.Context()))
	spare.stop()
	eventually(t, "one member is left", func() bool {
		groups, err := a.Admin.DescribeGroups(t.Context(), a.group)
		return err == nil && len(groups[a.group].Members) == 1
	})
}

func TestAStaticMemberThatIsThrownOutWhileItRejoinsHasLostItsPartitions(t *testing.T) {
	a := newFaultyApp(t, 2)
	first := a.start(a.graph(count), goka.WithProperty("group.instance.id", "one"))
	first.runs(2)
	thrownOut := a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.JoinGroup}, Err: kerr.UnknownMemberID, When: func(r kmsg.Request) bool {
		return r.(*kmsg.JoinGroupRequest).InstanceID != nil
	}})
	a.another(a.graph(count)).runs(1)
	a.Fired(thrownOut, 1)
	first.runs(1)
	equal(t, "the partition that it kept", first.history(first.in(goka.PartitionRunning)[0]), "restoring running lost restoring running")
}

func TestAStaticMemberThatFencesItsFormerSelfCarriesOn(t *testing.T) {
	a := newFaultyApp(t, 1)
	p := a.start(a.graph(count), goka.WithProperty("group.instance.id", "one"))
	p.runs(1)
	a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.RebalanceInProgress}, kfake.Fault{Keys: []kmsg.Key{kmsg.JoinGroup}, Err: kerr.UnknownMemberID})
	p.until("it has a new id", func() bool { return p.history(0) == "restoring running lost restoring running" })
	// This is what a commit gets that was queued under the old one.
	a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.FencedInstanceID})
	a.send("k")
	p.logged("opening the store and the clients anew")
	a.send("k")
	p.caughtUp()
	a.wantTable(map[string]string{"k": "2"})
}
