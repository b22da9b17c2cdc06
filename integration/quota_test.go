package integration_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
)

// newThrottledApp returns an app, and the option under which its processors write at
// the given rate: by a quota on real brokers, and through a proxy on kfake.
func newThrottledApp(t *testing.T, partitions int32, bytesPerSecond int) (*app, goka.Option) {
	t.Parallel()
	if os.Getenv("GOKA_BROKERS") == "" {
		cluster, link := kafkatest.NewProxied(t)
		link.Throttle("throttled", bytesPerSecond)
		return appOn(t, cluster, partitions), goka.WithProperty("client.id", "throttled")
	}
	a := appOn(t, kafkatest.New(t), partitions)
	alterQuota := func(remove bool) {
		results, err := a.Admin.AlterClientQuotas(context.WithoutCancel(t.Context()), []kadm.AlterClientQuotaEntry{{
			Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &a.group}},
			Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: float64(bytesPerSecond), Remove: remove}},
		}})
		must(t, err)
		must(t, results[0].Err)
	}
	alterQuota(false)
	t.Cleanup(func() { alterQuota(true) })
	return a, goka.WithProperty("client.id", a.group)
}

// inflating counts each message, and emits its offset in values of 10 kB.
func (a *app) inflating(out goka.Stream[string], emits int) *goka.Graph[int64] {
	return a.graph(func(ctx *goka.Context[int64], v string) error {
		for range emits {
			ctx.Emit(out.Message(ctx.Key(), fmt.Sprintf("%-10000d", ctx.Offset())))
		}
		return count(ctx, v)
	}).Output(out)
}

func TestTransactionsShrinkUntilTheyCommitUnderAQuota(t *testing.T) {
	a, throttled := newThrottledApp(t, 2, 1<<20)
	messages, timeout := 300, "1000"
	if a.Fake == nil { // a quota lets ten seconds' worth through at once
		messages, timeout = 5000, "10000"
	}
	out := a.stream("out", 1)
	a.send(keys(messages, 10)...)
	p := a.start(a.inflating(out, 1), goka.WithExactlyOnce(), throttled,
		goka.WithProperty("transaction.timeout.ms", timeout), goka.WithCommitInterval(time.Second))
	p.caughtUp()
	p.stop()
	equal(t, "a transaction failed", p.log.Has("too slow for transaction.timeout.ms"), true)
	a.wantTable(each(keys(10, 10), fmt.Sprint(messages/10)))
	equal(t, "the outputs of each key", a.outputOffsets(out), a.inputOffsets())
}

func TestTransactionsThatNeverCommitEndAtTheOutageDeadline(t *testing.T) {
	a, throttled := newThrottledApp(t, 2, 1<<20)
	emits, timeout, deadline := 300, "1000", 3*time.Second
	if a.Fake == nil {
		emits, timeout, deadline = 4000, "10000", 5*time.Second
	}
	a.send("k") // whose outputs alone are too much for a transaction
	p := a.start(a.inflating(a.stream("out", 1), emits), goka.WithExactlyOnce(), throttled,
		goka.WithProperty("transaction.timeout.ms", timeout), goka.WithOutageDeadline(deadline), goka.WithShutdownTimeout(time.Second))
	p.logged("too slow for transaction.timeout.ms") // each try takes a good part of our patience
	mentions(t, p.result(), "WithOutageDeadline", "transaction.timeout.ms")
	a.wantCommitted(0, 0)
}

// inputOffsets returns the offsets of each key's messages.
func (a *app) inputOffsets() map[string][]string {
	offsets := map[string][]string{}
	for _, r := range a.Read(a.in.Name()) {
		offsets[string(r.Key)] = append(offsets[string(r.Key)], fmt.Sprint(r.Offset))
	}
	return offsets
}

// outputOffsets is inputOffsets as the values of an output tell it.
func (a *app) outputOffsets(out goka.Stream[string]) map[string][]string {
	offsets := map[string][]string{}
	for _, r := range a.Read(out.Name()) {
		offsets[string(r.Key)] = append(offsets[string(r.Key)], strings.TrimSpace(string(r.Value)))
	}
	return offsets
}
