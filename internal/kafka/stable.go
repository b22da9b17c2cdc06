package kafka

import (
	"context"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// StableEnds returns how far partitions can be fetched now, which is up to their
// first open transaction. Those whose leader does not say are left out.
func (a *Admin) StableEnds(ctx context.Context, topic string, partitions []int32) (map[int32]int64, error) {
	wanted := map[ck.TopicPartition]ck.OffsetSpec{}
	for _, p := range partitions {
		wanted[ck.TopicPartition{Topic: &topic, Partition: p}] = ck.LatestOffsetSpec
	}
	ends := map[int32]int64{}
	return ends, a.request(ctx, "list the stable offsets of topic "+topic, func(ctx context.Context) error {
		found, err := a.admin.ListOffsets(ctx, wanted, ck.SetAdminIsolationLevel(ck.IsolationLevelReadCommitted))
		for at, answer := range found.ResultInfos {
			if result(answer.Error) == nil && answer.Offset >= 0 {
				ends[at.Partition] = int64(answer.Offset)
			}
		}
		return err
	})
}
