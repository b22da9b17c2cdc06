package kafka

import (
	"context"
	"maps"
	"slices"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// TopicNames returns the topics that we may see.
func (a *Admin) TopicNames(ctx context.Context) (names []string, err error) {
	err = a.request(ctx, "list the topics", func(context.Context) error {
		found, err := a.admin.GetMetadata(nil, true, int(requestTimeout.Milliseconds()))
		if err == nil {
			names = slices.Sorted(maps.Keys(found.Topics))
		}
		return err
	})
	return names, err
}

// Grow adds partitions to a topic, up to the given count.
func (a *Admin) Grow(ctx context.Context, topic string, partitions int32) error {
	return a.request(ctx, "add partitions to topic "+topic, func(ctx context.Context) error {
		results, err := a.admin.CreatePartitions(ctx, []ck.PartitionsSpecification{{Topic: topic, IncreaseTo: int(partitions)}})
		if err != nil {
			return err
		}
		return changeResult(results[0].Error)
	})
}

// OffsetsAt returns, for each partition, the offset of its first record from
// the given time on, or a negative number if it has none.
func (a *Admin) OffsetsAt(ctx context.Context, topic Topic, at time.Time) ([]int64, error) {
	return a.offsets(ctx, topic.Name, topic.Numbers(), ck.NewOffsetSpecForTimestamp(max(at.UnixMilli(), 0)))
}
