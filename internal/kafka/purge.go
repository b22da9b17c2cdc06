package kafka

import (
	"context"
	"maps"
	"slices"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
)

// DeleteRecords removes the records below each of the given offsets. It sends each leader one request.
func (a *Admin) DeleteRecords(ctx context.Context, below []record.Commit) error {
	offsets := map[Partition]int64{}
	for _, c := range below {
		offsets[partitionOf(c)] = c.Offset
	}
	partitions := slices.Collect(maps.Keys(offsets))
	return a.request(ctx, "delete records of "+nameTopics(topicsOf(partitions)), func(ctx context.Context) error {
		return a.askLeaders(ctx, partitions, func(led []Partition) error {
			return a.leaders.DeleteRecords(ctx, withOffsets(led, func(p Partition) int64 { return offsets[p] }))
		})
	})
}

// refusedDeletion lists the answers of brokers that have DeleteRecords, and may give the same for ever. Some say that
// offset 0 is out of range once a topic has been purged, and Apache Kafka's policy forbids it for a compacted topic.
var refusedDeletion = []ck.ErrorCode{ck.ErrOffsetOutOfRange, ck.ErrPolicyViolation, ck.ErrInvalidRequest, ck.ErrUnknown}

// LacksDeleteRecords reports whether the brokers have no such request at all. To tell, it deletes nothing of a topic.
func (a *Admin) LacksDeleteRecords(ctx context.Context, topic Topic) (lacks bool, err error) {
	for _, p := range topic.Numbers() { // until one has a leader that answers
		err = a.DeleteRecords(ctx, []record.Commit{{Topic: topic.Name, Partition: p, Offset: 0}})
		answered := !record.IsTransient(err) || hasCode(err, refusedDeletion...)
		if lacks = hasCode(err, ck.ErrUnsupportedFeature, ck.ErrUnsupportedVersion); lacks || answered {
			return lacks, ctx.Err()
		}
	}
	return false, err
}
