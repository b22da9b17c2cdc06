package integration_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/emitter"
	"github.com/goka/goka/internal/kafkatest"
)

func (a *app) emitter(options ...goka.Option) *goka.Emitter {
	e, err := goka.NewEmitter(a.Brokers, append(options, goka.WithLogger(slog.New(slog.DiscardHandler)))...)
	must(a.t, err)
	a.t.Cleanup(func() { _ = e.Close(a.t.Context()) }) // tests that care have closed it
	return e
}

func TestTheEmitterAcknowledgesEachMessageWhereJavaWouldPutIt(t *testing.T) {
	a := newApp(t, 7)
	e := a.emitter()
	var acks list[error]
	for i, key := range keys(500, 100) {
		must(t, e.Emit(t.Context(), a.in.Message(key, fmt.Sprint(i)), acks.add))
	}
	must(t, e.Flush(t.Context()))
	equal(t, "acknowledgements", acks.all(), make([]error, 500))
	must(t, e.EmitSync(t.Context(), a.in.Tombstone("key-0")), e.Close(t.Context()))
	equal(t, "after Close", e.Emit(t.Context(), a.in.Message("k", ""), nil), emitter.ErrClosed)

	records := a.Read(a.in.Name())
	equal(t, "records", len(records), 501)
	for _, r := range records {
		equal(t, "the partition of "+string(r.Key), r.Partition, kafkatest.Keyed("", 7, string(r.Key), "").Partition)
	}
	table := a.Table(a.in.Name())
	equal(t, "the order", []any{len(table), table["key-1"]}, []any{99, "401"})
}

func TestAFullEmitterWaitsAndDropsNothing(t *testing.T) {
	a := newFaultyApp(t, 1)
	e := a.emitter(goka.WithProperty("queue.buffering.max.messages", "10"))
	stall := a.Stall(a.in.Name())
	var accepted atomic.Int64
	result := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 100 && err == nil; i++ {
			err = e.Emit(t.Context(), a.in.Message("k", fmt.Sprint(i)), nil)
			accepted.Add(1)
		}
		result <- errors.Join(err, e.Flush(t.Context()))
	}()
	a.Fired(stall, 2)
	equal(t, "accepted", accepted.Load(), 10)
	impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	equal(t, "gives up", errors.Is(e.Emit(impatient, a.in.Message("k", "never"), nil), context.DeadlineExceeded), true)

	stall.Remove()
	must(t, <-result)
	got := values(a.Read(a.in.Name()))
	equal(t, "records", len(got), 100)
	for i, value := range got {
		equal(t, "the order", value, fmt.Sprint(i))
	}
}

func TestAFailedEmitReachesItsCallbackAndTheNextFlush(t *testing.T) {
	a := newFaultyApp(t, 1)
	e := a.emitter()
	refusal := a.Refuse(a.in.Name(), kerr.InvalidRecord)
	var acks list[error]
	must(t, e.Emit(t.Context(), a.in.Message("k", ""), acks.add))
	mentions(t, e.Flush(t.Context()), a.in.Name(), "partition 0")
	mentions(t, acks.all()[0], "validate record")
	mentions(t, e.EmitSync(t.Context(), a.in.Message("k", "")), "validate record")
	a.Fired(refusal, 2)
	refusal.Remove()
	must(t, e.EmitSync(t.Context(), a.in.Message("k", "")), e.Close(t.Context()))
}

func TestTheEmitterRefusesWhatCannotBeSent(t *testing.T) {
	a := newApp(t, 1)
	small := a.stream("small", 1, "max.message.bytes=5000")
	e := a.emitter()
	for want, m := range map[string]goka.Message{
		"not made by a stream":   {},
		"no such topic":          goka.NewStream(a.Name("missing"), codec.String()).Message("k", ""),
		"unsupported type":       goka.NewStream(a.in.Name(), codec.JSON[func()]()).Message("k", func() {}),
		"is 5000":                small.Message("k", strings.Repeat("x", 5000)),
		"holds a zero byte":      a.in.Message("k", "").WithHeader("a\x00b", nil),
		"is not between 1970 an": a.in.Message("k", "").WithTimestamp(time.Unix(0, 0)),
	} {
		mentions(t, e.Emit(t.Context(), m, func(error) { t.Error("called back after an error") }), want)
	}
	for range 100 { // would be one batch far over the limit
		must(t, e.Emit(t.Context(), small.Message("k", strings.Repeat("x", 1000)), nil))
	}
	must(t, e.Close(t.Context()))
	equal(t, "records", len(a.Read(small.Name())), 100)
}
