package kafka

import (
	"fmt"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
)

// Commit makes one attempt. It can block for a session timeout, or longer on a
// broker that has stopped answering.
func (m *Member) Commit(commits []record.Commit) error {
	if _, err := m.identity(); err != nil {
		return err
	}
	return m.use(func() error {
		results, err := m.handle.CommitOffsets(offsetsOf(commits))
		for _, r := range results {
			if err == nil && r.Error != nil {
				err = fmt.Errorf("topic %s partition %d offset %d: %w", *r.Topic, r.Partition, r.Offset, r.Error)
			}
		}
		return classifyCommit(m.explainFence(err))
	})
}

// identity returns the member's id and generation, by which the group fences a
// commit, but only while it is the member that was given the partitions. One
// that was thrown out has no id, and brokers would take its transaction's
// offsets unchecked; or it has a new one, and they would take them too.
func (m *Member) identity() (identity *ck.ConsumerGroupMetadata, err error) {
	err = m.use(func() error {
		var id string
		identity, id, err = m.describeSelf()
		if was := m.assignedTo.Load(); err == nil && (was == nil || *was != id || m.handle.AssignmentLost()) {
			return &record.TransientError{Err: record.ErrNotMember}
		}
		return err
	})
	return identity, err
}

func classifyCommit(err error) error {
	if hasCode(err, ck.ErrUnknownMemberID, ck.ErrIllegalGeneration, ck.ErrFencedMemberEpoch) {
		return &record.TransientError{Err: fmt.Errorf("%w: %w", record.ErrNotMember, err)}
	}
	return classify(err)
}

func offsetsOf(commits []record.Commit) []ck.TopicPartition {
	offsets := make([]ck.TopicPartition, len(commits))
	for i, c := range commits {
		offsets[i] = ck.TopicPartition{Topic: &c.Topic, Partition: c.Partition, Offset: ck.Offset(c.Offset), Metadata: &c.Metadata}
	}
	return offsets
}

// Committed fills in the group's offset and metadata for each of the commits.
func (m *Member) Committed(commits []record.Commit) error {
	return m.use(func() error { return committed(m.handle, commits) })
}

// StableCommitted is [Member.Committed], but waits while a transaction may yet change one.
func (f *Fetcher) StableCommitted(commits []record.Commit) error {
	return f.use(func() error { return committed(f.handle, commits) })
}

// committed needs a consumer. The admin call for this crashes the process
// (librdkafka 2.15.1) when the coordinator has moved and the handle has no group.
func committed(consumer *ck.Consumer, commits []record.Commit) error {
	wanted := make([]ck.TopicPartition, len(commits))
	index := map[Partition]int{}
	for i := range commits {
		commits[i].Offset, commits[i].Metadata = record.NoOffset, ""
		index[Partition{commits[i].Topic, commits[i].Partition}] = i
		wanted[i] = ck.TopicPartition{Topic: &commits[i].Topic, Partition: commits[i].Partition}
	}
	answers, err := consumer.Committed(wanted, int(requestTimeout.Milliseconds()))
	if hasCode(err, ck.ErrGroupIDNotFound) { // kfake's way to say that there are none
		err = nil
	}
	for _, answer := range answers {
		c := &commits[index[Partition{*answer.Topic, answer.Partition}]]
		if answer.Error != nil {
			err = fmt.Errorf("topic %s partition %d: %w", c.Topic, c.Partition, answer.Error)
		}
		c.Offset = max(int64(answer.Offset), record.NoOffset)
		if answer.Metadata != nil {
			c.Metadata = *answer.Metadata
		}
	}
	if err != nil {
		return fmt.Errorf("fetch the group's offsets: %w", classify(err))
	}
	return nil
}
