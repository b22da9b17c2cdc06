package kafka

import (
	"context"
	"slices"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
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
			return a.leaders.DeleteRecords(ctx, reachable)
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
