package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/kafka/rdkafka"
	"github.com/goka/goka/internal/record"
)

// ErrGroupLive is wrapped by the error of a commit from outside a group that has members.
var ErrGroupLive = errors.New("the group has members")

// A Group looks at a consumer group from outside, and sets its offsets.
type Group struct {
	name  string
	admin *Admin
}

// NewGroup needs an admin that was given a group's name.
func NewGroup(name string, a *Admin) *Group { return &Group{name, a} }

func (g *Group) request(ctx context.Context, what string, call func(context.Context, *ck.AdminClient) error) error {
	return g.admin.requestOfCoordinator(ctx, what+" group "+g.name, call)
}

// A Membership is a group's state and who is in it.
type Membership struct {
	State   string
	Members []Participant
}

// Stable reports whether no rebalance is under way.
func (m Membership) Stable() bool { return m.State == ck.ConsumerGroupStateStable.String() }

// Lacks reports whether a member is known not to be in the group.
func (m Membership) Lacks(member string) bool {
	return m.State != "" && !slices.ContainsFunc(m.Members, func(other Participant) bool { return other.ID == member })
}

// MayHave reports whether a member is in the group, and has a partition for all that can be seen.
// A classic group's rebalance hides who has what, and some brokers give a topic only its id.
func (m Membership) MayHave(member string, p Partition) bool {
	at := slices.IndexFunc(m.Members, func(other Participant) bool { return other.ID == member })
	if at < 0 {
		return false
	}
	hidden := !slices.ContainsFunc(m.Members, func(other Participant) bool { return len(other.Assigned) > 0 })
	return hidden || slices.Contains(m.Members[at].Assigned, p) || slices.Contains(m.Members[at].Assigned, Partition{Number: p.Number})
}

// A Participant is one member of a group.
type Participant struct {
	ID, InstanceID, Host string
	Assigned             []Partition
}

// Membership gives a group that the brokers do not know the state "Dead".
func (g *Group) Membership(ctx context.Context) (m Membership, err error) {
	err = g.request(ctx, "describe", func(ctx context.Context, client *ck.AdminClient) error {
		found, err := client.DescribeConsumerGroups(ctx, []string{g.name})
		if err != nil {
			return err
		}
		d := found.ConsumerGroupDescriptions[0]
		if d.Error.Code() == ck.ErrGroupIDNotFound {
			m.State = ck.ConsumerGroupStateDead.String()
			return nil
		}
		m.State = d.State.String()
		for _, member := range d.Members {
			participant := Participant{ID: member.ConsumerID, InstanceID: member.GroupInstanceID, Host: member.Host}
			for _, p := range member.Assignment.TopicPartitions {
				participant.Assigned = append(participant.Assigned, Partition{*p.Topic, p.Partition})
			}
			m.Members = append(m.Members, participant)
		}
		return result(d.Error)
	})
	return m, err
}

// Commits returns all of the group's commits, once no transaction may change them.
func (g *Group) Commits(ctx context.Context) ([]record.Commit, error) { return g.commits(ctx, true) }

// LatestCommits is Commits without the wait, for a group that runs.
func (g *Group) LatestCommits(ctx context.Context) ([]record.Commit, error) {
	return g.commits(ctx, false)
}

func (g *Group) commits(ctx context.Context, stable bool) (commits []record.Commit, err error) {
	err = g.request(ctx, "list the offsets of", func(ctx context.Context, client *ck.AdminClient) error {
		found, err := client.ListConsumerGroupOffsets(ctx, []ck.ConsumerGroupTopicPartitions{{Group: g.name}}, ck.SetAdminRequireStableOffsets(stable))
		if hasCode(err, ck.ErrGroupIDNotFound) {
			return nil
		}
		for _, group := range found.ConsumerGroupsTopicPartitions {
			for _, p := range group.Partitions {
				if p.Error != nil {
					return fmt.Errorf("topic %s partition %d: %w", *p.Topic, p.Partition, p.Error)
				}
				c := record.Commit{Topic: *p.Topic, Partition: p.Partition, Offset: int64(p.Offset)}
				if p.Metadata != nil {
					c.Metadata = *p.Metadata
				}
				if c.Offset >= 0 {
					commits = append(commits, c)
				}
			}
		}
		return err
	})
	return commits, err
}

// Commit sets offsets of a group without members, in their order. If it fails, it may have set some.
// Like [Member.Commit], it never parts neighbours that belong to one partition of a table.
func (g *Group) Commit(ctx context.Context, commits []record.Commit) error {
	for len(commits) > 0 {
		distinct := untilRepeat(commits)
		for _, some := range splitCommits(g.name, commits[:distinct], shareATable) {
			if err := g.commit(ctx, some); err != nil {
				return err
			}
		}
		commits = commits[distinct:]
	}
	return nil
}

func (g *Group) commit(ctx context.Context, commits []record.Commit) error {
	return g.request(ctx, "set the offsets of", func(ctx context.Context, client *ck.AdminClient) error {
		err := rdkafka.SetOffsets(ctx, client, g.name, commits)
		if hasCode(err, ck.ErrUnknownMemberID, ck.ErrIllegalGeneration, ck.ErrRebalanceInProgress) {
			return ErrGroupLive
		}
		return err
	})
}
