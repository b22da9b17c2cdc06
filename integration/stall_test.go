package integration_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/stats"
)

func (p *instance) unready(reason string) {
	p.app.t.Helper()
	p.until("it is not ready since "+reason, func() bool { return strings.Contains(stats.Of(p.Processor).Unready, reason) })
}

func (p *instance) ready() {
	p.app.t.Helper()
	p.until("it is ready", func() bool { return stats.Of(p.Processor).Unready == "" })
}

// rekeying counts all messages under one key.
func (a *app) rekeying() (g *goka.Graph[int64], loop string) {
	return goka.Define(a.group, a.counts).Input(goka.On(a.in, count).Rekey(func(_, _ string) string { return "all" })), a.Own(a.group + "-loop")
}

func TestFetchesThatKeepFailingShowAndStopRun(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*app) *kfake.FaultHandle{
		"a failing disk":   func(a *app) *kfake.FaultHandle { return a.FailFetches(a.in.Name(), kerr.KafkaStorageError) },
		"an unknown error": func(a *app) *kfake.FaultHandle { return a.FailFetches(a.in.Name(), kerr.UnknownServerError) },
		"the whole request": func(a *app) *kfake.FaultHandle {
			return a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, TopLevel: true, Count: -1})
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newFaultyApp(t, 1)
			a.send("k")
			p := a.start(a.graph(count), goka.WithOutageDeadline(2*time.Second))
			p.caughtUp()
			fault := fail(a)
			a.Fired(fault, 1)
			a.send("k")
			p.unready("cannot fetch topic " + a.in.Name() + " partition 0")
			mentions(t, p.result(), "WithOutageDeadline", a.in.Name()+" partition 0")
			equal(t, "warned", p.log.Has(`level=WARN msg="fetches keep failing"`), true)

			fault.Remove()
			a.catchUp(a.graph(count))
			a.wantTable(map[string]string{"k": "2"})
		})
	}
}

func TestABatchThatCannotBeParsedStopsRunWhileOtherPartitionsFlow(t *testing.T) {
	a := newFaultyApp(t, 1)
	damaged := a.stream("damaged", 1)
	a.ProduceGarbage(damaged.Name())
	defer a.Load(a.in.Name(), 1)()
	p := a.start(a.graph(count).Input(goka.On(damaged, count)), goka.WithOutageDeadline(2*time.Second))
	mentions(t, p.result(), "WithOutageDeadline", "cannot fetch topic "+damaged.Name()+" partition 0 from offset 0")
}

func TestAFetchThatIsRefusedStopsRunAndNamesItsPartition(t *testing.T) {
	t.Parallel()
	for _, refusal := range []*kerr.Error{kerr.TopicAuthorizationFailed, kerr.CorruptMessage} {
		t.Run(refusal.Message, func(t *testing.T) {
			a := newFaultyApp(t, 1)
			p := a.start(a.graph(count))
			p.runs(1)
			fault := a.FailFetches(a.in.Name(), refusal)
			mentions(t, p.result(), "topic "+a.in.Name()+" partition 0")
			a.Fired(fault, 1)
		})
	}
}

func TestFailingFetchesOfTheLoopStopRunWhileTheInputFlows(t *testing.T) {
	a := newFaultyApp(t, 1)
	g, loop := a.rekeying()
	fault := a.FailFetches(loop, kerr.KafkaStorageError)
	defer a.Load(a.in.Name(), 1)()
	mentions(t, a.start(g, goka.WithOutageDeadline(2*time.Second)).result(), "WithOutageDeadline", loop+" partition 0")
	a.Fired(fault, 1)
}

func TestARestoreWhoseFetchesKeepFailingStopsRun(t *testing.T) {
	a := newFaultyApp(t, 1)
	a.send("k")
	a.catchUp(a.graph(count))
	fault := a.FailFetches(a.counts.Name(), kerr.KafkaStorageError)
	mentions(t, a.another(a.graph(count), goka.WithOutageDeadline(time.Second)).result(), "WithOutageDeadline", a.counts.Name()+" partition 0")
	a.Fired(fault, 1)
}

func TestALookupThatCannotBeRestoredStopsRun(t *testing.T) {
	a := newFaultyApp(t, 1)
	prices := goka.NewTable(a.Create(a.Name("prices"), 1, "cleanup.policy=compact"), codec.String())
	fault := a.Fake.Fault(kfake.Fault{Topic: prices.Name(), Partitions: []int32{0}, Err: kerr.LeaderNotAvailable, Count: -1})
	mentions(t, a.start(a.graph(count).Lookup(prices), goka.WithOutageDeadline(time.Second)).result(), "WithOutageDeadline", prices.Name())
	a.Fired(fault, 1)
}

func TestAProcessorIsReadyAgainWhenItsFetchesRecover(t *testing.T) {
	a := newFaultyApp(t, 1)
	p := a.start(a.graph(count), goka.WithOutageDeadline(12*time.Second))
	p.runs(1)
	fault := a.FailFetches(a.in.Name(), kerr.KafkaStorageError)
	a.send("k")
	p.unready("cannot fetch")
	fault.Remove()
	p.caughtUp()
	p.ready()
}

func TestWaitingForARetryOrAnOpenTransactionIsNoStall(t *testing.T) {
	const deadline = 5 * time.Second // in half of which a new client must connect and fetch, also on a busy machine
	a := newApp(t, 2)
	writer := a.Client(kgo.TransactionalID(a.group))
	must(t, writer.BeginTransaction(), writer.ProduceSync(t.Context(), kafkatest.Record(a.in.Name(), 1, "open", "")).FirstErr())
	a.Produce(kafkatest.Record(a.in.Name(), 0, "retried", ""))
	var attempts atomic.Int64
	p := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
		if ctx.Key() == "retried" && attempts.Add(1) <= 32 { // for four deadlines
			return kerr.UnknownServerError
		}
		return count(ctx, v)
	}).OnError(func(goka.Failure) goka.Action { return goka.Retry(deadline / 8) }), goka.WithOutageDeadline(deadline))
	p.until("the retry has succeeded", func() bool { return a.Committed(a.group, a.in.Name())[0] == 1 })
	must(t, writer.EndTransaction(t.Context(), kgo.TryCommit))
	p.caughtUp()
	a.wantTable(map[string]string{"retried": "1", "open": "1"})
}

func TestWaitingForAnOpenTransactionDoesNotCountTowardsTheOutageDeadline(t *testing.T) {
	const partitions, deadline = 16, 3 * time.Second
	a := newFaultyApp(t, partitions)
	writer := a.Client(kgo.TransactionalID(a.group))
	must(t, writer.BeginTransaction())
	for p := range int32(partitions) {
		must(t, writer.ProduceSync(t.Context(), kafkatest.Record(a.in.Name(), p, "open", "")).FirstErr())
	}
	p := a.start(a.graph(count), goka.WithOutageDeadline(deadline))
	p.runs(partitions)
	began := time.Now()
	p.until("it has waited past the deadline", func() bool { return time.Since(began) > deadline })
	began = time.Now()
	a.FailFetches(a.in.Name(), kerr.KafkaStorageError)
	mentions(t, p.result(), "WithOutageDeadline", "cannot fetch")
	equal(t, "it has tried until the deadline", time.Since(began) >= deadline, true)
}

func TestAPartitionWithoutALeaderHoldsBackOnlyItsOwnTimers(t *testing.T) {
	t.Parallel()
	for name, announced := range map[string]bool{"it has none": true, "its leader refuses": false} {
		t.Run(name, func(t *testing.T) {
			a := newFaultyApp(t, 2)
			var mayFire atomic.Bool
			var fired list[int32]
			p := a.start(a.graph(func(ctx *goka.Context[int64], _ string) error {
				ctx.SetTimer("tick", ctx.Now())
				return nil
			}).OnTimer(func(ctx *goka.Context[int64], _ goka.Timer) error {
				if mayFire.Load() {
					fired.add(ctx.Partition())
				}
				ctx.SetTimer("tick", ctx.Now().Add(100*time.Millisecond))
				return nil
			}))
			a.Produce(kafkatest.Record(a.in.Name(), 0, "a", ""), kafkatest.Record(a.in.Name(), 1, "b", ""))
			p.caughtUp()
			restore := func() {}
			if announced {
				restore = a.DropLeader(a.in.Name(), 1)
				defer p.logged("1 partitions without a leader")
			}
			fault := a.Fake.Fault(kfake.Fault{
				Keys: []kmsg.Key{kmsg.ListOffsets, kmsg.Fetch}, Topic: a.in.Name(), Partitions: []int32{1}, Err: kerr.NotLeaderForPartition, Count: -1,
			})
			p.until("partition 1 is out of touch", func() bool { return stats.Of(p.Processor).Processor.Partitions[1].Silence > 11*time.Second })
			a.Fired(fault, 1)
			mayFire.Store(true)
			p.until("timers fire", fired.has(3))
			equal(t, "the partitions that fire", fired.all()[:3], []int32{0, 0, 0})
			p.unready("partition 1")

			fault.Remove()
			restore()
			p.until("partition 1 fires too", func() bool { return slices.Contains(fired.all(), 1) })
			p.ready()
		})
	}
}
