package integration_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

const otherMode = "members of the group run in another mode"

// bank moves a cent from each message's key to "payee". Its loop is a second input, so a replay could differ.
func (a *app) bank() *goka.Graph[int64] {
	a.loop()
	credits := goka.NewLoop(a.group, codec.String())
	return a.graph(func(ctx *goka.Context[int64], _ string) error {
		ctx.SetValue(ctx.Value() - 1)
		ctx.Emit(credits.Message("payee", ""))
		return nil
	}).Loop(goka.On(credits, count))
}

func TestATransferThatAReplayRefusesMakesNoMoney(t *testing.T) {
	a := newApp(t, 1)
	credits := goka.NewLoop(a.group, codec.Int64())
	a.loop()
	var attempts atomic.Int32
	g := a.graph(func(ctx *goka.Context[int64], _ string) error {
		if attempts.Add(1) == 1 { // as if a credit had come first, which the replay finds later
			ctx.SetValue(ctx.Value() - 100)
			ctx.Emit(credits.Message("payee", 100))
			ctx.Defer() // so that the partition starts again, as after a crash
		}
		return nil
	}).Loop(goka.On(credits, func(ctx *goka.Context[int64], cents int64) error {
		ctx.SetValue(ctx.Value() + cents)
		return nil
	}))
	a.send("payer")
	a.start(g, goka.WithDeferTimeout(100*time.Millisecond)).caughtUp(a.loop())
	equal(t, "attempts", attempts.Load(), 2)
	a.wantTable(map[string]string{})
}

// modeService counts in at-least-once mode, until it is killed.
func modeService() {
	broker, dir, group, input, table := os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5]
	g := goka.Define(group, goka.NewTable(table, codec.Int64())).Input(goka.On(goka.NewStream(input, codec.String()), count))
	p, err := goka.NewProcessor([]string{broker}, g, goka.WithStateDir(dir), goka.WithProperty(os.Args[6], os.Args[7]), goka.WithCommitInterval(50*time.Millisecond),
		goka.WithPartitionChanges(func(c goka.PartitionChange) { log.Print("state: ", c.State) }))
	if err == nil {
		err = p.Run(context.Background())
	}
	log.Fatal(err)
}

func TestTheModesNeverRunSideBySideThoughTheOldInstanceFreezes(t *testing.T) {
	t.Parallel()
	cluster, property, value := kafkatest.New, "session.timeout.ms", "2000"
	if os.Getenv("GOKA_BROKERS") == "" { // kfake's classic groups can hang when a member leaves during a join
		property, value = "group.protocol", "consumer"
		cluster = func(t testing.TB) *kafkatest.Cluster {
			return kafkatest.NewFake(t, kfake.BrokerConfigs(map[string]string{"group.consumer.session.timeout.ms": "2000", "group.consumer.heartbeat.interval.ms": "200"}))
		}
	}
	a := appOn(t, cluster(t), 2)
	a.send(keys(20, 20)...)
	old := kafkatest.Program(t, "mode", a.Brokers[0], t.TempDir(), a.group, a.in.Name(), a.counts.Name(), property, value).Launch()
	old.Until("it has committed", func() bool { return a.Lag(a.group, a.in.Name()) == 0 })
	updated := a.start(a.graph(count), goka.WithExactlyOnce(), goka.WithProperty(property, value))
	updated.unready(otherMode)
	equal(t, "the partitions of the new mode", updated.states.all(), nil)

	must(t, old.Process.Signal(syscall.SIGSTOP))
	a.send(keys(20, 20)...)
	updated.caughtUp()
	started := strings.Count(old.Log.String(), "state: running")
	must(t, old.Process.Signal(syscall.SIGCONT))
	old.Until("it waits outside the group", func() bool { return old.Log.Has("waiting to join the group") })
	a.send(keys(20, 20)...)
	updated.caughtUp()
	equal(t, "the partitions that the old mode has started", strings.Count(old.Log.String(), "state: running"), started)
	eventually(t, "the table is exact", func() bool { return fmt.Sprint(a.Table(a.counts.Name())) == fmt.Sprint(each(keys(20, 20), "3")) })
}

// eraseModes makes the commits those of a release that does not name its mode.
func (a *app) eraseModes() {
	fetched, err := a.Admin.FetchOffsets(a.t.Context(), a.group)
	must(a.t, err)
	var erased kadm.Offsets
	fetched.Each(func(c kadm.OffsetResponse) {
		m, _, _ := record.ParseMetadata(c.Metadata)
		m.Mode = ""
		c.Metadata = m.Encode()
		erased.Add(c.Offset)
	})
	must(a.t, a.Admin.CommitAllOffsets(a.t.Context(), a.group, erased))
}

func TestAnUpgradeThatBringsTransactionsWaitsForTheEarlierRelease(t *testing.T) {
	a := newApp(t, 2)
	a.send("payer")
	first := a.start(a.bank(), goka.WithAtLeastOnce())
	first.caughtUp(a.loop())
	first.stop()
	a.eraseModes()
	member := a.Client(kgo.ConsumerGroup(a.group), kgo.ConsumeTopics(a.counts.Name()), kgo.DisableAutoCommit())
	eventually(t, "the earlier release is a member", func() bool {
		_, generation := member.GroupMetadata()
		return generation > 0
	})

	p := a.start(a.bank())
	p.unready(otherMode)
	member.LeaveGroup()
	a.send("payer")
	p.caughtUp(a.loop())
	a.wantTable(map[string]string{"payer": "-2", "payee": "2"})
}

func TestAFiringThatWasSentWithoutTransactionsIsNotCreditedAgainWithThem(t *testing.T) {
	a := newApp(t, 1)
	credits := goka.NewLoop(a.group, codec.String())
	a.loop()
	bank := func(crashes bool) *goka.Graph[int64] {
		return a.graph(func(ctx *goka.Context[int64], _ string) error {
			ctx.SetTimer("pay", ctx.Now())
			return nil
		}).Loop(goka.On(credits, count)).OnTimer(func(ctx *goka.Context[int64], _ goka.Timer) error {
			ctx.Emit(credits.Message("payee", ""))
			ctx.SetValue(-1)
			if crashes {
				ctx.Defer() // so that the firing is never logged
			}
			return nil
		})
	}
	a.send("payer")
	old := a.start(bank(true), goka.WithAtLeastOnce(), goka.WithShutdownTimeout(time.Millisecond))
	old.runs(1)
	old.until("the firing has sent its credit", func() bool { return a.Ends(a.loop())[0] == 1 })
	old.cancel()
	mentions(t, old.result(), "did not drain")

	p := a.another(bank(false))
	p.until("the firing is logged", func() bool { return a.Table(a.counts.Name())["payer"] == "-1" })
	p.caughtUp(a.loop())
	a.wantTable(map[string]string{"payer": "-1", "payee": "1"})
}

func TestAGraphThatCannotHaveTheTransactionsItNeedsNamesTheOption(t *testing.T) {
	t.Parallel()
	for name, cluster := range map[string]func(*testing.T) *kafkatest.Cluster{
		"denied": func(t *testing.T) *kafkatest.Cluster {
			c := kafkatest.NewFake(t)
			c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.TransactionalIDAuthorizationFailed, Count: -1})
			return c
		},
		"lacking": func(t *testing.T) *kafkatest.Cluster {
			versions := kversion.Stable()
			versions.SetMaxKeyVersion(kmsg.InitProducerID.Int16(), -1)
			return kafkatest.NewFake(t, kfake.MaxVersions(versions))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := appOn(t, cluster(t), 1)
			p := a.start(a.bank(), goka.WithOutageDeadline(time.Second))
			mentions(t, p.result(), "WithAtLeastOnce", "the loop included")
			equal(t, "the partitions that have run", strings.Contains(p.history(0), "running"), false)
		})
	}
}

func TestAStatelessGroupWithoutCommitsSaysSo(t *testing.T) {
	a := newApp(t, 1)
	warns := func() bool {
		a.send("k")
		p := start(a, a.noting(new(list[int64]), goka.Earliest), goka.WithExactlyOnce())
		p.caughtUp()
		p.stop()
		return p.log.Has("the group starts with no commit")
	}
	warns()
	equal(t, "warned with its commits", warns(), false)
	a.Forget(a.group)
	equal(t, "warned once they are forgotten", warns(), true)
}

func TestAGroupWithoutCommitsSaysSoOfItsPattern(t *testing.T) {
	a := newApp(t, 1)
	topic := a.tenant("ann", "v")
	all := goka.NewStreamPattern(a.group+`\.\w+`, codec.String())
	p := start(a, goka.Stateless(a.group).Input(goka.On(all, func(*goka.Context[goka.None], string) error { return nil })))
	p.until("it has caught up", func() bool { return a.Lag(a.group, topic) == 0 })
	equal(t, "warned", p.log.Has("the group starts with no commit"), true)
}
