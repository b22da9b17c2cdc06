package kafka

import (
	"context"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
)

// Logs returns where the given partitions of a topic start and end.
func (a *Admin) Logs(ctx context.Context, topic Topic, numbers ...int32) ([]record.Log, error) {
	return a.LogsOf(ctx, map[string]Topic{topic.Name: topic}, partitionsOf(topic.Name, numbers))
}

// LogsOf is Logs for partitions of any number of topics, in their order. It takes the ids from described.
func (a *Admin) LogsOf(ctx context.Context, described map[string]Topic, partitions []Partition) ([]record.Log, error) {
	starts, err := a.listOffsets(ctx, partitions, ck.EarliestOffsetSpec, ck.IsolationLevelReadUncommitted)
	if err != nil {
		return nil, err
	}
	ends, err := a.trueEnds(ctx, partitions)
	if err != nil {
		return nil, err
	}
	logs := make([]record.Log, len(partitions))
	for i, p := range partitions {
		logs[i] = record.Log{TopicID: described[p.Topic].ID, Start: starts[p], End: ends[p]}
	}
	return logs, nil
}

// AllLogs is Logs for all partitions of some topics. One that does not exist has none.
func (a *Admin) AllLogs(ctx context.Context, topics map[string]Topic) (map[string][]record.Log, error) {
	var partitions []Partition
	for _, topic := range topics {
		partitions = append(partitions, topic.AllPartitions()...)
	}
	logs, err := a.LogsOf(ctx, topics, partitions)
	byTopic := map[string][]record.Log{}
	for i, log := range logs {
		byTopic[partitions[i].Topic] = append(byTopic[partitions[i].Topic], log)
	}
	return byTopic, err
}

// Ends returns the true ends of a topic's partitions.
func (a *Admin) Ends(ctx context.Context, topic string, numbers []int32) ([]int64, error) {
	return a.offsets(ctx, topic, numbers, ck.LatestOffsetSpec)
}

// trueEnds does not ask for the last stable offset, which consumers are
// told. That would hide committed records behind an open transaction.
func (a *Admin) trueEnds(ctx context.Context, partitions []Partition) (map[Partition]int64, error) {
	return a.listOffsets(ctx, partitions, ck.LatestOffsetSpec, ck.IsolationLevelReadUncommitted)
}

// EndOffsets say where some partitions ended.
type EndOffsets struct {
	Asked time.Time // they hold all that was written before this
	ends  map[Partition]int64
}

// Of returns the end of a partition, or zero if it was not asked for.
func (e *EndOffsets) Of(topic string, partition int32) int64 {
	return e.ends[Partition{topic, partition}]
}

// OfAll is Of for several.
func (e *EndOffsets) OfAll(partitions []Partition) []int64 {
	ends := make([]int64, len(partitions))
	for i, p := range partitions {
		ends[i] = e.ends[p]
	}
	return ends
}

// EndOffsets is [Admin.Ends] for partitions of any number of topics.
func (a *Admin) EndOffsets(ctx context.Context, partitions []Partition) (*EndOffsets, error) {
	asked := time.Now()
	ends, err := a.trueEnds(ctx, partitions)
	if err != nil {
		return nil, err
	}
	return &EndOffsets{asked, ends}, nil
}

// StableEnds returns how far partitions can be fetched now, which is up to their
// first open transaction. With an error, it still returns those whose leader has answered.
func (a *Admin) StableEnds(ctx context.Context, topic string, numbers []int32) (map[int32]int64, error) {
	found, err := a.listOffsets(ctx, partitionsOf(topic, numbers), ck.LatestOffsetSpec, ck.IsolationLevelReadCommitted)
	ends := map[int32]int64{}
	for p, end := range found {
		ends[p.Number] = end
	}
	return ends, err
}

func (a *Admin) offsets(ctx context.Context, topic string, numbers []int32, spec ck.OffsetSpec) ([]int64, error) {
	found, err := a.listOffsets(ctx, partitionsOf(topic, numbers), spec, ck.IsolationLevelReadUncommitted)
	offsets := make([]int64, len(numbers))
	for i, number := range numbers {
		offsets[i] = found[Partition{topic, number}]
	}
	return offsets, err
}

// listOffsets asks all leaders at once. It returns the answers that it got, and an error if any is missing.
func (a *Admin) listOffsets(ctx context.Context, partitions []Partition, spec ck.OffsetSpec, level ck.IsolationLevel) (map[Partition]int64, error) {
	offsets, byTime := map[Partition]int64{}, spec >= 0 // then there may be none
	if len(partitions) == 0 {
		return offsets, nil
	}
	request := a.request
	if haveOneNumber(partitions) {
		request = a.requestForPartition
	}
	return offsets, request(ctx, "list the offsets of "+nameTopics(topicsOf(partitions)), func(ctx context.Context) error {
		return a.askLeaders(ctx, partitions, func(led []Partition) error {
			found, err := a.leaders.ListOffsets(ctx, withOffsets(led, func(Partition) int64 { return int64(spec) }), level)
			for _, answer := range found {
				if answer.Offset >= 0 || byTime {
					offsets[partitionOf(answer)] = answer.Offset
				}
			}
			for _, p := range led {
				if _, answered := offsets[p]; !answered && err == nil {
					err = p.failure(ck.ErrOffsetNotAvailable, "the broker gave no offset")
				}
			}
			return err
		})
	})
}
