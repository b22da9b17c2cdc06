package kafka

import (
	"context"
	"fmt"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/kafka/rdkafka"
	"github.com/goka/goka/internal/record"
)

// Commit makes one attempt. It can block for a session timeout, or longer on a broker that has stopped answering.
//
// Many commits take several requests, so after a failure the first ones may be
// made. Neighbours that belong to one partition of a table are never parted.
func (m *Member) Commit(commits []record.Commit) error {
	for _, some := range splitCommits(m.group, commits, shareATable) {
		if _, err := m.identity(); err != nil {
			return err
		}
		if err := m.use(func() error { return classifyCommit(m.explainFence(m.handle.Commit(some))) }); err != nil {
			return err
		}
	}
	return nil
}

// identity returns the member's id and generation, by which the group fences a
// commit, but only while it is the member that was given the partitions. One
// that was thrown out has no id, and brokers would take its transaction's
// offsets unchecked; or it has a new one, and they would take them too.
func (m *Member) identity() (identity rdkafka.Identity, err error) {
	err = m.use(func() error {
		identity, err = m.handle.Identity()
		if was := m.assignedTo.Load(); err == nil && (was == nil || *was != identity.MemberID || m.handle.AssignmentLost()) {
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

// Committed fills in the group's offset and metadata for each of the commits.
func (m *Member) Committed(commits []record.Commit) error {
	defer m.requests.enter(context.Background())()
	return m.use(func() error { return committed(m.handle, commits) })
}

// StableCommitted is [Member.Committed], but waits while a transaction may yet change one.
func (f *Fetcher) StableCommitted(ctx context.Context, commits []record.Commit) error {
	defer f.requests.enter(ctx)()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return f.use(func() error { return committed(f.handle, commits) })
}

func committed(consumer *rdkafka.Consumer, commits []record.Commit) error {
	index := map[Partition]int{}
	for i := range commits {
		commits[i].Offset, commits[i].Metadata = record.NoOffset, ""
		index[Partition{commits[i].Topic, commits[i].Partition}] = i
	}
	answers, err := consumer.Committed(commits, requestTimeout)
	if err != nil && !hasCode(err, ck.ErrGroupIDNotFound) { // kfake's way to say that there are none
		return fmt.Errorf("fetch the group's offsets: %w", classify(err))
	}
	for _, answer := range answers {
		answer.Offset = max(answer.Offset, record.NoOffset)
		commits[index[Partition{answer.Topic, answer.Partition}]] = answer
	}
	return nil
}
