//go:build unix

package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// unhandled counts the committed messages in each of an app's inboxes that the group has yet
// to handle. It leaves out those behind an open transaction, so the true counts may be higher.
func (g *group) unhandled(ctx context.Context) (map[string]int, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	commits, err := g.cluster.admin.FetchOffsets(ctx, g.Group)
	topics, listErr := g.cluster.admin.ListTopics(ctx)
	if err = errors.Join(err, listErr, commits.Error()); err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for topic := range topics {
		if strings.HasPrefix(topic, g.Group+".") && !strings.HasSuffix(topic, ".table") && topic != g.Group+".tasks" {
			counts[topic] = 0
		}
	}
	if len(counts) == 0 {
		return counts, nil // to list no topic is to list them all
	}
	ends, err := g.cluster.admin.ListCommittedOffsets(ctx, slices.Collect(maps.Keys(counts))...)
	if err = errors.Join(err, ends.Error()); err != nil {
		return nil, err
	}
	var unread kadm.Offsets
	ends.Each(func(end kadm.ListedOffset) {
		if next := commits[end.Topic][end.Partition].At; next < end.Offset {
			unread.AddOffset(end.Topic, end.Partition, next, -1)
		}
	})
	client, err := g.cluster.connect(kgo.ConsumePartitions(unread.KOffsets()), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	defer client.Close()
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				counts[r.Topic]++
			}
			if r.Offset+1 >= ends[r.Topic][r.Partition].Offset {
				unread.Delete(r.Topic, r.Partition)
			}
		}
	}
	return counts, nil
}

func allFilled(counts map[string]int) bool {
	return len(counts) > 0 && !slices.Contains(slices.Collect(maps.Values(counts)), 0)
}
