package integration_test

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/storage"
)

func TestPartitionsRunInParallelAndEachInOrder(t *testing.T) {
	a := newApp(t, 2)
	for range 3 {
		a.Produce(kafkatest.Record(a.in.Name(), 0, "a", ""), kafkatest.Record(a.in.Name(), 1, "b", ""))
	}
	var seen [2]list[int64]
	var busy [2]atomic.Bool
	otherDone := make(chan struct{})
	a.catchUp(a.graph(func(ctx *goka.Context[int64], _ string) error {
		p := ctx.Partition()
		if busy[p].Swap(true) {
			return errors.New("two handlers ran at once")
		}
		defer busy[p].Store(false)
		if p == 0 {
			<-otherDone // for ever, if partitions took turns
		} else if ctx.Offset() == 2 {
			close(otherDone)
		}
		seen[p].add(ctx.Offset())
		return nil
	}))
	equal(t, "offsets", [][]int64{seen[0].all(), seen[1].all()}, [][]int64{{0, 1, 2}, {0, 1, 2}})
}

func TestTheCommittedOffsetIsTheNextToRead(t *testing.T) {
	a := newApp(t, 1)
	a.send(keys(5, 1)...)
	var seen list[int64]
	p := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
		seen.add(ctx.Offset())
		return count(ctx, v)
	}), goka.WithCommitInterval(time.Hour))
	p.until("offsets 0 to 4 are handled", seen.has(5))
	a.wantCommitted(0)
	p.stop() // only the last commit can have done it
	a.wantCommitted(5)
	a.wantTable(map[string]string{"key-0": "5"})
}

// upTo42 commits 42 messages, so that the next one has offset 42.
func upTo42(a *app, p *instance) {
	a.send(slices.Repeat([]string{"early"}, 42)...)
	p.caughtUp()
}

func Test43IsHandledWhile42IsUnacknowledgedAndNeitherIsCommitted(t *testing.T) {
	a := newFaultyApp(t, 1)
	out := a.stream("out", 1)
	var seen list[int64]
	p := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
		seen.add(ctx.Offset())
		if ctx.Offset() == 42 {
			ctx.Emit(out.Message("k", "from 42"))
		}
		return count(ctx, v)
	}).Output(out))
	upTo42(a, p)

	stall := a.Stall(out.Name())
	a.send("k")
	a.Fired(stall, 1)
	a.send("k")
	p.until("43 is handled", seen.has(44))
	a.Fired(stall, stall.Hits()+2) // time enough for many commits
	a.wantCommitted(42)
	a.wantTable(map[string]string{"early": "42"})

	stall.Remove()
	p.caughtUp()
	a.wantTable(map[string]string{"early": "42", "k": "2"})
	equal(t, "the output", values(a.Read(out.Name())), []string{"from 42"})
}

func TestWhenBFailsAIsEmittedTwiceAndTheTableCountsOnce(t *testing.T) {
	a := newFaultyApp(t, 1)
	outA, outB := a.stream("a", 1), a.stream("b", 1)
	g := a.graph(func(ctx *goka.Context[int64], v string) error {
		if ctx.Offset() == 42 {
			ctx.Emit(outA.Message("k", "A"))
			ctx.Emit(outB.Message("k", "B"))
		}
		return count(ctx, v)
	}).Output(outA, outB)
	p := a.start(g)
	upTo42(a, p)

	// The stall gives a wrong implementation time to log 42 before B fails.
	stall := a.Stall(outB.Name())
	a.send("k")
	a.Fired(stall, 3)
	equal(t, "A", values(a.Read(outA.Name())), []string{"A"})
	refusal := a.Refuse(outB.Name(), kerr.InvalidRecord)
	stall.Remove()
	failure := as[*goka.MessageError](t, p.result())
	equal(t, "the blame", []any{failure.Topic, failure.Partition, failure.Offset}, []any{a.in.Name(), int32(0), int64(42)})
	mentions(t, failure, outB.Name())
	a.Fired(refusal, 1)
	a.wantCommitted(42)

	refusal.Remove()
	a.catchUp(g)
	equal(t, "A", values(a.Read(outA.Name())), []string{"A", "A"})
	equal(t, "B", values(a.Read(outB.Name())), []string{"B"})
	a.wantTable(map[string]string{"early": "42", "k": "1"})
}

func TestARedeliveredMessageDoesNotChangeTheTableTwice(t *testing.T) {
	t.Parallel()
	for _, wiped := range []bool{false, true} {
		t.Run(fmt.Sprint("wiped=", wiped), func(t *testing.T) {
			a := newFaultyApp(t, 1)
			p := a.start(a.graph(count), goka.WithShutdownTimeout(300*time.Millisecond))
			a.send("k")
			p.caughtUp()
			noCommits := a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.RebalanceInProgress, Count: -1})
			a.send("k", "k", "j")
			p.until("the changelog is ahead of the commit", func() bool { return a.Table(a.counts.Name())["j"] == "1" })
			a.Fired(noCommits, 1)
			p.cancel()
			mentions(t, p.result(), "WithShutdownTimeout")
			a.wantCommitted(1)

			noCommits.Remove()
			if wiped {
				a.wipe()
			}
			a.send("k")
			if p = a.catchUp(a.graph(count)); !p.log.Has("count=3") {
				t.Error("the log does not count three skipped messages")
			}
			a.wantTable(map[string]string{"k": "4", "j": "1"})
		})
	}
}

// A watchedStore reports the writes that hold more than bookkeeping.
type watchedStore struct {
	storage.Store
	rows *atomic.Int64
}

func (s watchedStore) Write(changes []storage.Change) error {
	s.rows.Add(int64(len(changes) - 1))
	return s.Store.Write(changes)
}

func TestTheStoreHoldsOnlyWhatTheChangelogAcknowledged(t *testing.T) {
	a := newFaultyApp(t, 1)
	var rows atomic.Int64
	p := a.start(a.graph(count), goka.WithStorage(func(spec storage.Spec) (storage.Store, error) {
		store, err := storage.Pebble(spec)
		return watchedStore{store, &rows}, err
	}))
	a.send("k")
	p.caughtUp()
	stall := a.Stall(a.counts.Name())
	a.send("k")
	a.Fired(stall, 3)
	equal(t, "stored rows", rows.Load(), 1)
	a.wantCommitted(1)

	stall.Remove()
	p.caughtUp()
	equal(t, "stored rows", rows.Load(), 2)
}

func TestLosingTheStoreLosesNothing(t *testing.T) {
	a := newApp(t, 3)
	for _, store := range []storage.Opener{storage.Pebble, storage.Memory, storage.Pebble} {
		a.send(keys(100, 50)...)
		a.catchUp(a.graph(count), goka.WithStorage(store))
		a.wipe()
	}
	a.wantTable(each(keys(50, 50), "6"))
}

func TestATimedOutWriteStartsAgainFromTheCommit(t *testing.T) {
	a := newFaultyApp(t, 1)
	out := a.stream("out", 1)
	var seen list[int64]
	stall := a.Stall(out.Name())
	a.send("k", "k")
	p := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
		seen.add(ctx.Offset())
		ctx.Forward(out)
		return count(ctx, v)
	}).Output(out), goka.WithProperty("delivery.timeout.ms", "1000"))
	p.until("the messages come again", seen.has(4))
	a.Fired(stall, 1)
	stall.Remove()
	p.caughtUp()
	a.wantTable(map[string]string{"k": "2"})
}

func TestAWriteThatOnlyTheClientTakesAsAcknowledgedIsSentAgain(t *testing.T) {
	t.Parallel()
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			a := newFaultyApp(t, 1)
			out := a.stream("out", 1)
			// A broker that has just become leader refuses a producer's first batch and takes its second.
			var refused, taken atomic.Bool
			a.Fake.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
				a.Fake.KeepControl()
				request := r.(*kmsg.ProduceRequest)
				if request.Topics[0].Topic != out.Name() || taken.Load() {
					return nil, nil, false
				}
				answer := kmsg.NewProduceResponseTopicPartition()
				if refused.Swap(true) {
					taken.Store(true)
				} else {
					a.Fake.SleepControl(func() { time.Sleep(100 * time.Millisecond) }) // until the second is on its way
					answer.ErrorCode = kerr.NotLeaderForPartition.Code
				}
				response := request.ResponseKind().(*kmsg.ProduceResponse)
				response.Topics = []kmsg.ProduceResponseTopic{{Topic: out.Name(), Partitions: []kmsg.ProduceResponseTopicPartition{answer}}}
				return response, nil, true
			})
			a.send("k")
			a.catchUp(a.graph(func(ctx *goka.Context[int64], v string) error {
				ctx.Emit(out.Message("k", "first"))
				ctx.Emit(out.Message("k", "second"))
				return count(ctx, v)
			}).Output(out), mode, goka.WithProperty("batch.num.messages", "1"))
			equal(t, "the fault fired", taken.Load(), true)
			equal(t, "the output", values(a.Read(out.Name())), []string{"first", "second"})
			a.wantTable(map[string]string{"k": "1"})
		})
	}
}
