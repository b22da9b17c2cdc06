package integration_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
)

func TestCommitCommitsWhatIsHandled(t *testing.T) {
	a := newApp(t, 2)
	var seen list[int64]
	p := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
		seen.add(ctx.Offset())
		return count(ctx, v)
	}), goka.WithCommitInterval(time.Hour))
	p.runs(2) // or one partition's first commit could take along what the other has handled
	a.send(keys(20, 20)...)
	p.until("all is handled", seen.has(20))
	equal(t, "lag", a.Lag(a.group, a.in.Name()), 20)
	must(t, p.Commit(t.Context()))
	equal(t, "lag", a.Lag(a.group, a.in.Name()), 0)
	p.stop()
	mentions(t, p.Commit(t.Context()), "not running")
	mentions(t, p.Run(t.Context()), "only once")
}

func TestCommitReturnsInTheCallbackOfAReleasedPartition(t *testing.T) {
	a := newApp(t, 1)
	a.send("k")
	var p atomic.Pointer[instance]
	var results list[error]
	p.Store(a.start(a.graph(count), goka.WithPartitionChanges(func(c goka.PartitionChange) {
		if c.State == goka.PartitionReleased {
			results.add(p.Load().Commit(t.Context()))
		}
	})))
	p.Load().caughtUp()
	p.Load().stop()
	equal(t, "what Commit returned", results.all(), []error{nil})
}

func TestCommitEveryCommitsInTheMiddleOfABatch(t *testing.T) {
	a := newApp(t, 1)
	a.send(keys(12, 12)...)
	p := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
		if ctx.Offset() == 11 {
			ctx.Defer() // never done, so no later seal can be committed
		}
		return count(ctx, v)
	}), goka.WithCommitInterval(time.Hour), goka.WithCommitEvery(5), goka.WithShutdownTimeout(time.Millisecond))
	p.until("two runs of five are committed", func() bool { return a.Committed(a.group, a.in.Name())[0] >= 10 })
}

func TestARetriedCommitCarriesTheLatestOffset(t *testing.T) {
	a := newFaultyApp(t, 1)
	p := a.start(a.graph(count))
	a.send("k")
	p.caughtUp()
	var refused, accepted list[int64]
	noteIn := func(l *list[int64]) func(kmsg.Request) bool {
		return func(r kmsg.Request) bool {
			l.add(r.(*kmsg.OffsetCommitRequest).Topics[0].Partitions[0].Offset)
			return true
		}
	}
	commits := []kmsg.Key{kmsg.OffsetCommit}
	fault := a.Fake.Fault(kfake.Fault{Keys: commits, Err: kerr.RebalanceInProgress, Count: -1, When: noteIn(&refused)})
	a.send("k")
	a.Fired(fault, 1)
	a.send("k")
	p.until("offset 3 is tried", func() bool { tried := refused.all(); return tried[len(tried)-1] == 3 })
	a.Fake.Fault(kfake.Fault{Keys: commits, Observe: true, Count: -1, When: noteIn(&accepted)})
	fault.Remove()
	p.caughtUp()
	for _, offset := range accepted.all() {
		equal(t, "a commit after the outage", offset, 3)
	}
}

func TestTheLastCommitIsRetried(t *testing.T) {
	a := newFaultyApp(t, 1)
	a.send("k")
	p := a.start(a.graph(count), goka.WithCommitInterval(time.Hour))
	p.until("the message is logged", func() bool { return len(a.Table(a.counts.Name())) == 1 })
	fault := a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.RebalanceInProgress, Count: 4})
	p.stop()
	equal(t, "refused commits", fault.Hits(), 4)
	a.wantCommitted(1)
}

func TestARefusedCommitStopsRun(t *testing.T) {
	a := newFaultyApp(t, 1)
	a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	mentions(t, a.start(a.graph(count)).result(), a.in.Name(), "partition 0", "offset 0", "authorization")
}

func deferring(a *app, jobs *list[func(error)]) *goka.Graph[int64] {
	return a.graph(func(ctx *goka.Context[int64], v string) error {
		jobs.add(ctx.Defer())
		return count(ctx, v)
	})
}

func TestADeferredJobHoldsItsOffsetAndThoseAfterIt(t *testing.T) {
	a := newApp(t, 1)
	a.send("k", "k", "k")
	var jobs list[func(error)]
	p := a.start(deferring(a, &jobs), goka.WithCommitEvery(1))
	p.until("all three are handled", jobs.has(3))
	done := jobs.all()
	done[0](nil)
	done[0](errors.New("only the first call counts"))
	done[2](nil)
	p.until("the first is committed", func() bool { return a.Committed(a.group, a.in.Name())[0] > 0 })
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	equal(t, "Commit gives up", errors.Is(p.Commit(ctx), context.DeadlineExceeded), true)
	a.wantCommitted(1)
	a.wantTable(map[string]string{"k": "1"})

	go done[1](nil)
	p.stop()
	a.wantCommitted(3)
	a.wantTable(map[string]string{"k": "3"})
}

func TestAFailedJobStopsRun(t *testing.T) {
	a := newApp(t, 1)
	a.send("k", "k")
	var jobs list[func(error)]
	p := a.start(deferring(a, &jobs))
	p.until("both are handled", jobs.has(2))
	cause := errors.New("the database said no")
	jobs.all()[1](cause)
	if failure := as[*goka.MessageError](t, p.result()); failure.Offset != 1 || !errors.Is(failure, cause) {
		t.Fatal(failure)
	}
	a.wantCommitted(0)
}

func TestAnOverdueJobIsStartedAgain(t *testing.T) {
	a := newApp(t, 1)
	a.send("k")
	var jobs list[context.Context]
	p := a.catchUp(a.graph(func(ctx *goka.Context[int64], v string) error {
		done := ctx.Defer()
		jobs.add(ctx.Context())
		if len(jobs.all()) > 1 {
			<-jobs.all()[0].Done() // the abandoned job is told
			done(nil)
		}
		return count(ctx, v)
	}), goka.WithDeferTimeout(100*time.Millisecond))
	equal(t, "logged", p.log.Has("WithDeferTimeout"), true)
	a.wantTable(map[string]string{"k": "1"})
}

func TestAnInputStartsWhereItSays(t *testing.T) {
	a := newApp(t, 1)
	late := a.stream("late", 1)
	a.send("old")
	a.Produce(kafkatest.Record(late.Name(), 0, "missed", ""))
	g := a.graph(count).Input(goka.On(late, count).StartAt(goka.Latest))
	p := a.start(g)
	p.caughtUp(late.Name())
	p.stop()
	a.Produce(kafkatest.Record(late.Name(), 0, "while stopped", ""))
	a.start(g).caughtUp(late.Name())
	a.wantTable(map[string]string{"old": "1", "while stopped": "1"})
}

func TestLostOffsetsStopRunUnlessTheOptionDecides(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lose   func(*app)
		reason string
		want   string
	}{
		"deleted":       {func(a *app) { a.Forget(a.group) }, "no commit", "6"},
		"wiped too":     {func(a *app) { a.Forget(a.group); a.wipe() }, "no commit", "6"},
		"below the log": {func(a *app) { a.Truncate(a.in.Name(), 0, 3) }, "commit 2 lies outside", "3"},
		"past the log":  {func(a *app) { a.Reset(a.group, a.in.Name(), 99) }, "commit 99 lies outside", "6"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, 1)
			a.send("k", "k")
			a.catchUp(a.graph(count))
			a.send("k", "k")
			c.lose(a)
			lost := as[*goka.LostOffsetsError](t, a.start(a.graph(count)).result())
			mentions(t, lost, a.in.Name(), c.reason, "WithLostOffsets")

			p := a.start(a.graph(count), goka.WithLostOffsets(goka.Earliest))
			p.caughtUp()
			a.wantTable(map[string]string{"k": c.want})
		})
	}
}

func TestAJobThatNeverEndsFailsCommitAndThenRun(t *testing.T) {
	a := newApp(t, 1)
	a.send("k")
	var jobs list[func(error)]
	p := a.start(deferring(a, &jobs), goka.WithDeferTimeout(50*time.Millisecond), goka.WithOutageDeadline(2*time.Second))
	p.until("it is handled", jobs.has(1))
	for !p.ended() {
		if err := p.Commit(t.Context()); err == nil && len(jobs.all()) < 3 {
			t.Fatal("Commit succeeded between two attempts")
		}
		time.Sleep(time.Millisecond)
	}
	mentions(t, p.result(), "WithOutageDeadline", "offset 0", "WithDeferTimeout")
}
