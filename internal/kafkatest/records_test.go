package kafkatest

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka/internal/standin"
)

func TestReadAllOutlastsAMoveOfTheLeader(t *testing.T) {
	broker, err := standin.Start(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))
	Must(t, err)
	defer broker.Close()
	seeds := kgo.SeedBrokers(broker.ListenAddrs()...)
	client, err := kgo.NewClient(seeds)
	Must(t, err)
	defer client.Close()
	Must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "t"}).FirstErr())

	var refused atomic.Bool
	broker.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		refused.Store(true)
		response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: "t", Partitions: []kmsg.ListOffsetsResponseTopicPartition{{ErrorCode: kerr.NotLeaderForPartition.Code}}}}
		return response, nil, true
	})
	read := 0
	Must(t, ReadAll(t.Context(), "t", func(*kgo.Record) error { read++; return nil }, seeds, kgo.RequestRetries(0)))
	if read != 1 || !refused.Load() {
		t.Errorf("read %d records; a request was refused: %t", read, refused.Load())
	}
}
