package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const partitions = 4

// createBoundedTopics keeps the embedded broker, which holds all records in memory, from
// growing: every ten seconds it trims the streams and compacts the tables.
func createBoundedTopics(ctx context.Context, brokers []string) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(brokers...))
	if err != nil {
		return err
	}
	defer admin.Close()

	// The broker reads the interval when it gets its first topic to clean.
	altered, err := admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "log.cleaner.backoff.ms", Value: new("10000")}})
	for _, answer := range altered {
		err = errors.Join(err, answer.Err)
	}
	if err != nil {
		return fmt.Errorf("set the broker's cleaning interval: %w", err)
	}

	trimmed := map[string]*string{"retention.bytes": new("2000000")}
	compacted := map[string]*string{"cleanup.policy": new("compact"), "delete.retention.ms": new("1209600000")}
	for topic, settings := range map[string]map[string]*string{
		sales.Name(): trimmed, rejected.Name(): trimmed, openWindows.Name(): compacted, latestTakings.Name(): compacted,
	} {
		if _, err := admin.CreateTopic(ctx, partitions, 1, settings, topic); err != nil {
			return fmt.Errorf("create topic %s: %w", topic, err)
		}
	}
	return nil
}
