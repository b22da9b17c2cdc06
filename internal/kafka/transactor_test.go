package kafka

import (
	"testing"
	"time"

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
	if err := transactor.call(t.Context(), "hang", func(time.Duration) error { <-hung; return nil }); !record.IsTransient(err) {
		t.Error(err)
	}
	kafkatest.Eventually(t, "it is prepared again", prepared)
	if transactor.producer == first || transactor.retired.Load() != 1 {
		t.Error("the producer was not replaced, or was closed during its call")
	}
	close(hung)
	kafkatest.Eventually(t, "the first producer has closed", func() bool { return transactor.retired.Load() == 0 })
}
