package standin_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/internal/kafkatest"
)

func TestMain(m *testing.M) { kafkatest.Main(m, nil) }

func TestAFullAnswerToAFetchHidesAbortedRecords(t *testing.T) {
	c := kafkatest.New(t)
	topic := c.Create(c.Name("topic"), 1)
	producer := c.Client(kgo.TransactionalID(c.Name("producer")))
	transact := func(value string, end kgo.TransactionEndTry) {
		kafkatest.Must(t, producer.BeginTransaction(),
			producer.ProduceSync(t.Context(), kafkatest.Record(topic, 0, "key", value)).FirstErr(),
			producer.EndTransaction(t.Context(), end))
	}
	transact("aborted", kgo.TryAbort)
	transact("committed", kgo.TryCommit)

	var read []string
	kafkatest.Must(t, kafkatest.ReadAll(t.Context(), topic, func(r *kgo.Record) error {
		read = append(read, string(r.Value))
		return nil
	}, kgo.SeedBrokers(c.Brokers...), kgo.FetchMaxBytes(1)))
	if len(read) != 1 || read[0] != "committed" {
		t.Error("read", read)
	}
}
