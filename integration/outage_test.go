package integration_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/proxy"
	"github.com/goka/goka/storage"
)

var modes = map[string]goka.Option{"default": {}, "exactly once": goka.WithExactlyOnce()}

func TestLeadersAndCoordinatorsMove(t *testing.T) {
	t.Parallel()
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := appOn(t, kafkatest.NewFake(t, kfake.NumBrokers(3)), 3)
			p := a.start(a.forwarding(a.stream("out", 3)), mode)
			for range 3 {
				a.send(keys(30, 30)...)
				for was := a.Fake.CoordinatorFor(a.group); a.Fake.CoordinatorFor(a.group) == was; {
					a.Fake.RehashCoordinators()
				}
				must(t, a.Fake.MoveTopicPartition(a.in.Name(), 0, (a.Fake.LeaderFor(a.in.Name(), 0)+1)%3))
				a.Fake.ShufflePartitionLeaders()
				p.caughtUp()
			}
			a.wantTable(each(keys(30, 30), "3"))
		})
	}
}

func TestAnOutageIsRiddenOutUntilItsDeadline(t *testing.T) {
	t.Parallel()
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster, link := kafkatest.NewProxied(t)
			a := appOn(t, cluster, 2)
			p := a.start(a.graph(count), mode)
			stopLoad := a.Load(a.in.Name(), 2)
			p.runs(2)
			link.Cut("goka", proxy.Drop)
			p.logged("tag=FAIL")
			link.Mend("goka")
			stopLoad()
			p.caughtUp()
			a.wantTable(a.Counts(a.in.Name()))

			a.group, a.counts = a.Name("impatient"), goka.NewTable(a.Name("impatient"), codec.Int64())
			// Goroutines inherit the label, which tells this processor's from those of other tests.
			pprof.Do(t.Context(), pprof.Labels("group", a.group), func(context.Context) {
				p = a.another(a.graph(count), mode, goka.WithOutageDeadline(time.Second), goka.WithShutdownTimeout(time.Second),
					goka.WithProperty("client.id", "impatient"), goka.WithProperty("transaction.timeout.ms", "2000"))
			})
			p.runs(2)
			link.Cut("impatient", proxy.Drop)
			mentions(t, p.result(), "WithOutageDeadline", a.Brokers[0])

			link.Mend("impatient")
			kafkatest.Eventually(t, "the clients that waited for the brokers have closed", func() bool {
				var goroutines strings.Builder
				must(t, pprof.Lookup("goroutine").WriteTo(&goroutines, 1))
				return !strings.Contains(goroutines.String(), a.group)
			})
		})
	}
}

func TestAFrozenBrokerDoesNotHoldUpAShutdown(t *testing.T) {
	t.Parallel()
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster, link := kafkatest.NewProxied(t)
			a := appOn(t, cluster, 1)
			out := a.stream("out", 1)
			e := a.emitter()
			must(t, e.EmitSync(t.Context(), a.in.Message("k", "")))
			var frozen atomic.Bool
			p := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
				if ctx.Offset() == 1 {
					link.Cut("goka", proxy.Hold)
					frozen.Store(true)
				}
				ctx.Forward(out)
				return count(ctx, v)
			}).Output(out), mode, goka.WithShutdownTimeout(500*time.Millisecond))
			p.caughtUp()
			a.send("k")
			p.until("a write is in flight", frozen.Load)
			var acks list[error]
			for range 100 {
				must(t, e.Emit(t.Context(), a.in.Message("late", ""), acks.add))
			}

			p.cancel()
			mentions(t, p.result(), "WithShutdownTimeout")
			brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			equal(t, "Close gives up", errors.Is(e.Close(brief), context.DeadlineExceeded), true)
			equal(t, "resolved writes", len(acks.all()), 100)
			for _, err := range acks.all() {
				mentions(t, err, "not acknowledged")
			}
			link.Mend("goka")
			a.wantCommitted(1)
		})
	}
}

func TestACorruptStoreIsRebuilt(t *testing.T) {
	a := newApp(t, 2)
	a.send(keys(5000, 5000)...)
	a.catchUp(a.graph(count))
	files, _ := filepath.Glob(filepath.Join(a.dir, a.counts.Name(), "*.sst"))
	for _, path := range files {
		data, err := os.ReadFile(path)
		copy(data[len(data)/3:], "not what was here")
		must(t, err, os.WriteFile(path, data, 0o600))
	}
	a.send(keys(5000, 5000)...)
	p := a.catchUp(a.graph(count))
	equal(t, fmt.Sprint("noticed in ", files), p.log.Has("the local store is corrupt"), true)
	a.wantTable(each(keys(5000, 5000), "2"))
}

type fullStore struct{ storage.Store }

func (s fullStore) Write(changes []storage.Change) error {
	if len(changes) > 1 {
		return syscall.ENOSPC
	}
	return s.Store.Write(changes)
}

func TestAFullDiskStopsRunAndLosesNothing(t *testing.T) {
	a := newApp(t, 1)
	a.send("k")
	err := a.start(a.graph(count), goka.WithStorage(func(spec storage.Spec) (storage.Store, error) {
		store, err := storage.Memory(spec)
		return fullStore{store}, err
	})).result()
	equal(t, fmt.Sprint("the cause of ", err), errors.Is(err, syscall.ENOSPC), true)
	a.catchUp(a.graph(count))
	a.wantTable(map[string]string{"k": "1"})
}

func TestACoordinatorThatStaysAwayStopsRun(t *testing.T) {
	a := newFaultyApp(t, 1)
	p := a.start(a.graph(count), goka.WithOutageDeadline(time.Second), goka.WithProperty("session.timeout.ms", "1000"))
	p.runs(1)
	fault := a.Fake.Fault(kfake.Fault{Group: a.group, Err: kerr.CoordinatorNotAvailable, Count: -1})
	mentions(t, p.result(), "WithOutageDeadline", "group's offsets")
	a.Fired(fault, 1)
}
