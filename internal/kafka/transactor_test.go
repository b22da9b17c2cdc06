package kafka

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

func TestACallThatIgnoresItsDeadlineCostsOnlyItsProducer(t *testing.T) {
	cfg, err := config.New(config.Processor, kafkatest.New(t).Brokers, nil)
	cfg.Properties["transaction.timeout.ms"] = "2000"
	transactor, openErr := NewTransactor(cfg, DefaultBatchBytes, "group", nil)
	kafkatest.Must(t, err, openErr)
	defer transactor.Close()
	prepared := func() bool { return transactor.Prepare(t.Context()) == nil }
	kafkatest.Eventually(t, "it is prepared", prepared)

	first, hung := transactor.producer, make(chan struct{})
	if err := transactor.call(t.Context(), "hang", transactor.timeout, func(time.Duration) error { <-hung; return nil }); !record.IsTransient(err) {
		t.Error(err)
	}
	kafkatest.Eventually(t, "it is prepared again", prepared)
	if transactor.producer == first || transactor.retired.Load() != 1 {
		t.Error("the producer was not replaced, or was closed during its call")
	}
	close(hung)
	kafkatest.Eventually(t, "the first producer has closed", func() bool { return transactor.retired.Load() == 0 })
}

func TestStartingTransactionsMayTakeLongerThanOneOfThem(t *testing.T) {
	c := kafkatest.NewFake(t)
	c.Fake.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.SleepControl(func() { time.Sleep(300 * time.Millisecond) }) // it takes several requests
		return nil, nil, false
	})
	cfg := quietConfig(t, c)
	cfg.Properties["transaction.timeout.ms"] = "1000"
	transactor, err := NewTransactor(cfg, DefaultBatchBytes, "group", nil)
	kafkatest.Must(t, err)
	defer transactor.Close()
	began := time.Now()
	kafkatest.Must(t, transactor.Prepare(t.Context()))
	if took := time.Since(began); took < transactor.timeout {
		t.Errorf("the broker was not slow: it took %v", took)
	}
}

func TestATransactionWhoseWritesAreStalledEndsWithItsContext(t *testing.T) {
	t.Parallel()
	c := kafkatest.NewFake(t)
	cfg, topic := quietConfig(t, c), c.Create("in", 1)
	cfg.Properties["transaction.timeout.ms"] = "600000"
	m, err := NewMember(cfg, "group")
	kafkatest.Must(t, err)
	defer m.Close()
	transactor, err := NewTransactor(cfg, DefaultBatchBytes, "group", m)
	kafkatest.Must(t, err, m.Subscribe([]string{topic}))
	defer transactor.Close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	running.Go(func() { _ = m.Run(ctx, owner{}, nil) }) // the next line would fail
	kafkatest.Eventually(t, "the member is in its group", func() bool { _, err := m.identity(); return err == nil })

	stall := c.Stall(topic)
	defer stall.Remove()
	var sentOffsets, ended atomic.Bool
	c.Fake.ControlKey(kmsg.TxnOffsetCommit.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		sentOffsets.Store(true)
		return nil, nil, false
	})
	running.Go(func() {
		defer ended.Store(true)
		write := func(p *Producer) error { return p.Write(ctx, &record.Outgoing{Topic: topic}, new(reportCount)) }
		if transactor.Commit(ctx, write, []record.Commit{{Topic: topic}}) == nil {
			t.Error("it has committed")
		}
	})
	kafkatest.Eventually(t, "the offsets are sent", sentOffsets.Load)
	c.Fired(stall, stall.Hits()+1)
	stop()
	kafkatest.Eventually(t, "the transaction ends", ended.Load)
}
