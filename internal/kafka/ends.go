package kafka

import (
	"context"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// EndOffsets say where some partitions ended.
type EndOffsets struct {
	Asked time.Time // they hold all that was written before this
	ends  map[Partition]int64
}

// Of returns the end of a partition, or zero if it was not asked for.
func (e *EndOffsets) Of(topic string, partition int32) int64 {
	return e.ends[Partition{topic, partition}]
}

// EndOffsets is [Admin.Ends] for those who poll. It is given partition numbers by topic.
func (a *Admin) EndOffsets(ctx context.Context, wanted map[string][]int32) (*EndOffsets, error) {
	e := &EndOffsets{time.Now(), map[Partition]int64{}}
	for topic, numbers := range wanted {
		ends, err := a.Ends(ctx, topic, numbers)
		if err != nil {
			return nil, err
		}
		for i, number := range numbers {
			e.ends[Partition{topic, number}] = ends[i]
		}
	}
	return e, nil
}

// StableEnds returns how far partitions can be fetched now, which is up to their
// first open transaction. With an error, it still returns those whose leader has answered.
func (a *Admin) StableEnds(ctx context.Context, topic string, partitions []int32) (map[int32]int64, error) {
	return a.listOffsets(ctx, topic, partitions, ck.LatestOffsetSpec, ck.IsolationLevelReadCommitted)
}
