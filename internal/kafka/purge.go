package kafka

import (
	"context"
	"fmt"
	"slices"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// DeleteRecords removes the records below each of the given offsets, which are of one topic.
func (a *Admin) DeleteRecords(ctx context.Context, below []record.Commit) error {
	topic, partitions := below[0].Topic, make([]int32, len(below))
	for i, c := range below {
		partitions[i] = c.Partition
	}
	return a.request(ctx, "delete records of topic "+topic, func(ctx context.Context) error {
		return a.askLeaders(ctx, topic, partitions, func(led []int32) error {
			reachable := slices.DeleteFunc(slices.Clone(below), func(c record.Commit) bool { return !slices.Contains(led, c.Partition) })
			found, err := a.admin.DeleteRecords(ctx, offsetsOf(reachable))
			for _, r := range found.DeleteRecordsResults {
				if at := r.TopicPartition; err == nil && at.Error != nil {
					err = fmt.Errorf("partition %d: %w", at.Partition, at.Error)
				}
			}
			return err
		})
	})
}

// ChangeSettings sets some of a topic's configuration, and leaves the rest. The controller
// answers before the brokers have the change, so it also waits a while for them to show it.
func (a *Admin) ChangeSettings(ctx context.Context, topic string, settings Settings) error {
	if err := a.alterSettings(ctx, topic, settings); err != nil {
		return err
	}
	patience, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_ = wait.Until(patience, func() bool { // the change is made, whether or not it shows
		actual, err := a.Settings(patience, topic)
		return err != nil || actual.includes(settings)
	})
	return ctx.Err()
}

func (s Settings) includes(others Settings) bool {
	for name, value := range others {
		if s[name] != value {
			return false
		}
	}
	return true
}

func (a *Admin) alterSettings(ctx context.Context, topic string, settings Settings) error {
	resource := ck.ConfigResource{Type: ck.ResourceTopic, Name: topic}
	for name, value := range settings {
		resource.Config = append(resource.Config, ck.ConfigEntry{Name: name, Value: value, IncrementalOperation: ck.AlterConfigOpTypeSet})
	}
	return a.request(ctx, "change the configuration of topic "+topic, func(ctx context.Context) error {
		results, err := a.admin.IncrementalAlterConfigs(ctx, []ck.ConfigResource{resource})
		if err != nil {
			return err
		}
		return result(results[0].Error)
	})
}
