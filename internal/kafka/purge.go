package kafka

import (
	"context"
	"fmt"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
)

// DeleteRecords removes the records below each of the given offsets.
func (a *Admin) DeleteRecords(ctx context.Context, below []record.Commit) error {
	return a.request(ctx, "delete records of topic "+below[0].Topic, func(ctx context.Context) error {
		found, err := a.admin.DeleteRecords(ctx, offsetsOf(below))
		for _, r := range found.DeleteRecordsResults {
			if at := r.TopicPartition; err == nil && at.Error != nil {
				err = fmt.Errorf("partition %d: %w", at.Partition, at.Error)
			}
		}
		return err
	})
}

// ChangeSettings sets some of a topic's configuration, and leaves the rest.
func (a *Admin) ChangeSettings(ctx context.Context, topic string, settings Settings) error {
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
