package integration_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
)

// A watchedContext says when its first wait has begun.
type watchedContext struct {
	context.Context
	waits chan struct{}
}

func (c watchedContext) Done() <-chan struct{} {
	select {
	case c.waits <- struct{}{}:
	default:
	}
	return c.Context.Done()
}

// beginFlush returns once a Flush waits.
func beginFlush(t *testing.T, e *goka.Emitter) <-chan error {
	ctx, result := watchedContext{t.Context(), make(chan struct{}, 1)}, make(chan error, 1)
	go func() { result <- e.Flush(ctx) }()
	<-ctx.waits
	return result
}

func TestEveryFlushThatWaitsForARefusedMessageGetsItsError(t *testing.T) {
	a := newFaultyApp(t, 1)
	e, stall := a.emitter(), a.Stall(a.in.Name())
	must(t, e.Emit(t.Context(), a.in.Message("k", ""), nil))
	first, second := beginFlush(t, e), beginFlush(t, e)
	a.Refuse(a.in.Name(), kerr.InvalidRecord)
	stall.Remove()
	mentions(t, <-first, "validate record")
	mentions(t, <-second, "validate record")
	must(t, e.Flush(t.Context()))
}

func TestAFlushLeavesTheErrorOfALaterMessageToItsWriter(t *testing.T) {
	a := newFaultyApp(t, 1)
	refusing := a.stream("refusing", 1, "max.message.bytes=100000") // so it has a producer of its own
	e, stall := a.emitter(), a.Stall(a.in.Name())
	a.Refuse(refusing.Name(), kerr.InvalidRecord)
	must(t, e.Emit(t.Context(), a.in.Message("k", ""), nil))
	earlier := beginFlush(t, e)
	var acks list[error]
	must(t, e.Emit(t.Context(), refusing.Message("k", ""), acks.add))
	eventually(t, "the later message is refused", acks.has(1))
	stall.Remove()
	must(t, <-earlier)
	mentions(t, e.Flush(t.Context()), refusing.Name())
}

func TestAFlushReturnsNoErrorAgainInPlaceOfALaterOne(t *testing.T) {
	a := newFaultyApp(t, 1)
	failed, later := a.stream("failed", 1, "max.message.bytes=100000"), a.stream("later", 1, "max.message.bytes=50000") // each has a producer of its own
	e, stall := a.emitter(), a.Stall(a.in.Name())
	var acks list[error]
	refuse := func(s goka.Stream[string]) {
		a.Refuse(s.Name(), kerr.InvalidRecord)
		refused := acks.has(len(acks.all()) + 1)
		must(t, e.Emit(t.Context(), s.Message("k", ""), acks.add))
		eventually(t, "the message is refused", refused)
	}
	must(t, e.Emit(t.Context(), a.in.Message("k", ""), nil))
	refuse(failed)
	earlier := beginFlush(t, e)
	refuse(later)
	stall.Remove()
	mentions(t, <-earlier, failed.Name())
	mentions(t, e.Flush(t.Context()), later.Name())
	must(t, e.Flush(t.Context()))
}

func TestKeysAndHeadersCountTowardsAWritersBuffer(t *testing.T) {
	t.Parallel()
	const budget, partBytes = 32 << 20, 8 << 10
	large := strings.Repeat("x", partBytes)
	for part, message := range map[string]func(goka.Stream[string]) goka.Message{
		"key":    func(s goka.Stream[string]) goka.Message { return s.Message(large, "") },
		"header": func(s goka.Stream[string]) goka.Message { return s.Message("k", "").WithHeader("h", []byte(large)) },
	} {
		t.Run(part, func(t *testing.T) {
			a := newFaultyApp(t, 1)
			e := a.emitter(goka.WithMemoryBudget(budget))
			must(t, e.EmitSync(t.Context(), message(a.in)))
			stall, accepted := a.Stall(a.in.Name()), 0
			impatient, cancel := context.WithTimeout(t.Context(), 0) // so it gives up when it would wait for room
			defer cancel()
			for !errors.Is(e.Emit(impatient, message(a.in), nil), context.DeadlineExceeded) {
				if accepted++; accepted*partBytes > budget/16 {
					t.Fatalf("it holds %d messages, which is over its share of the budget", accepted)
				}
			}
			a.Fired(stall, 1)
			stall.Remove()
			must(t, e.Emit(t.Context(), message(a.in), nil), e.Flush(t.Context()))
			equal(t, "the records", a.Ends(a.in.Name())[0], int64(accepted+2))
		})
	}
}

func TestARecordWithTooManyHeadersIsAnErrorThatNamesIt(t *testing.T) {
	a := newApp(t, 1)
	withHeaders := func(n int) *kgo.Record {
		r := kafkatest.Record(a.in.Name(), 0, "k", "v")
		r.Headers = make([]kgo.RecordHeader, n)
		return r
	}
	var seen list[int]
	p := start(a, goka.Stateless(a.group).Input(goka.On(a.in, func(ctx *goka.Context[goka.None], _ string) error {
		seen.add(len(ctx.Headers()))
		return nil
	})), goka.WithCommitInterval(time.Hour))
	a.Produce(withHeaders(100_000), withHeaders(100_001), withHeaders(1))
	eventually(t, "Run ends, or the record is handled", func() bool { return p.ended() || len(seen.all()) > 1 })
	equal(t, "the headers of the handled records", seen.all(), []int{100_000})
	mentions(t, p.result(), a.in.Name(), "partition 0 offset 1", "headers")
	a.wantCommitted(1)
}
