package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// TopicNames returns the topics that we may see.
func (a *Admin) TopicNames(ctx context.Context) (names []string, err error) {
	err = a.request(ctx, "list the topics", func(context.Context) error {
		found, err := a.handle.GetMetadata(nil, true, int(requestTimeout.Milliseconds()))
		if err == nil {
			names = slices.Sorted(maps.Keys(found.Topics))
		}
		return err
	})
	return names, err
}

// OwnSettings returns what is set on a topic itself, without the brokers' defaults.
func (a *Admin) OwnSettings(ctx context.Context, topic string) (Settings, error) {
	settings := Settings{}
	return settings, a.request(ctx, "read the configuration of topic "+topic, func(ctx context.Context) error {
		results, err := a.admin.DescribeConfigs(ctx, []ck.ConfigResource{{Type: ck.ResourceTopic, Name: topic}})
		if err != nil {
			return err
		}
		for name, entry := range results[0].Config {
			if entry.Source == ck.ConfigSourceDynamicTopic {
				settings[name] = entry.Value
			}
		}
		return result(results[0].Error)
	})
}

// Grow adds partitions to a topic, up to the given count.
func (a *Admin) Grow(ctx context.Context, topic string, partitions int32) error {
	return a.request(ctx, "add partitions to topic "+topic, func(ctx context.Context) error {
		results, err := a.admin.CreatePartitions(ctx, []ck.PartitionsSpecification{{Topic: topic, IncreaseTo: int(partitions)}})
		if err != nil {
			return err
		}
		return result(results[0].Error)
	})
}

// OffsetsAt returns, for each partition, the offset of its first record from
// the given time on, or a negative number if it has none.
func (a *Admin) OffsetsAt(ctx context.Context, topic Topic, at time.Time) ([]int64, error) {
	wanted := map[ck.TopicPartition]ck.OffsetSpec{}
	for _, p := range topic.Numbers() {
		wanted[ck.TopicPartition{Topic: &topic.Name, Partition: p}] = ck.NewOffsetSpecForTimestamp(at.UnixMilli())
	}
	offsets := make([]int64, topic.Partitions)
	return offsets, a.request(ctx, "search topic "+topic.Name+" by time", func(ctx context.Context) error {
		found, err := a.admin.ListOffsets(ctx, wanted, ck.SetAdminIsolationLevel(ck.IsolationLevelReadUncommitted))
		if err != nil {
			return err
		}
		if len(found.ResultInfos) != len(wanted) {
			return ck.NewError(ck.ErrOffsetNotAvailable, "the brokers left out a partition", false)
		}
		for p, answer := range found.ResultInfos {
			if err := result(answer.Error); err != nil {
				return fmt.Errorf("partition %d: %w", p.Partition, err)
			}
			offsets[p.Partition] = int64(answer.Offset)
		}
		return nil
	})
}
