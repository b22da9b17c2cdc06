package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// An app's commits say which version has made them. Package topology holds the present one against that, and this file fetches what it needs.

// errOtherLayout ends a session of an app, and the next one lays it out anew.
var errOtherLayout = errors.New("the app's topics or version have changed")

// allCommits returns those of the inputs. An app's include those of its tables, and of stages that it no longer has.
func (s *session) allCommits(ctx context.Context) ([]record.Commit, error) {
	if !s.topology.IsApp() && !s.hasPatterns() {
		return s.commitsOfNode(s.first())
	}
	commits, err := kafka.NewGroup(s.topology.Group, s.admin).LatestCommits(ctx)
	return slices.DeleteFunc(commits, func(c record.Commit) bool { return s.hasPatterns() && s.nodeOf(c.Topic) == nil }), err
}

func (s *session) checkDeploy(commits []record.Commit) error {
	warnings, refusal := s.layout.CheckDeploy(topology.Parse(commits))
	for _, warning := range warnings {
		s.cfg.Logger.Warn(warning)
	}
	return asError(refusal)
}

func asError(refusal *topology.Refusal) error {
	if refusal == nil {
		return nil
	}
	return &graph.TopicError{Topic: refusal.Topic, Reason: refusal.Reason}
}

func membersOf(membership kafka.Membership) topology.Members {
	members := topology.Members{Hidden: !membership.Stable()} // a rebalance hides who has what
	for _, member := range membership.Members {
		var topics []string
		for _, p := range member.Assigned {
			if p.Topic == "" { // some brokers give only its id
				members.Hidden = true
			} else if !slices.Contains(topics, p.Topic) {
				topics = append(topics, p.Topic)
			}
		}
		members.Hosts, members.Topics = append(members.Hosts, member.Host), append(members.Topics, topics)
	}
	return members
}

// admit is for an app whose group has no members. The brokers refuse its commits if one has joined meanwhile.
func (s *session) admit(ctx context.Context, group *kafka.Group) error {
	commits, err := group.Commits(ctx) // a transaction that is still open could change them
	if err != nil {
		return err
	}
	stored := topology.Parse(commits)
	found, err := s.admin.Describe(ctx, s.layout.Inboxes(stored)...)
	if err != nil {
		return err
	}
	for name, inbox := range found {
		if was, isOurs := s.topics.described[name]; isOurs && was.Partitions != inbox.Partitions {
			return fmt.Errorf("%w: another version has created topic %s", errOtherLayout, name)
		}
	}
	logs, err := s.admin.AllLogs(ctx, found)
	if err != nil {
		return err
	}
	due, refusal := s.layout.Admit(stored, logs)
	if len(due) == 0 {
		return asError(refusal)
	}
	s.cfg.Logger.Info("events take other ways in this version; what the inboxes hold is handled first")
	return commitIfUnchanged(ctx, group, commits, due)
}

// commitIfUnchanged keeps a slow instance from taking back what another has committed, which may have come and gone since the first reading.
func commitIfUnchanged(ctx context.Context, group *kafka.Group, read, due []record.Commit) error {
	now, err := group.Commits(ctx)
	if err != nil {
		return err
	}
	byPlace := func(a, b record.Commit) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	}
	slices.SortFunc(read, byPlace)
	slices.SortFunc(now, byPlace)
	if !slices.Equal(read, now) {
		return &record.TransientError{Err: errors.New("another instance has just changed the group's commits")}
	}
	return group.Commit(ctx, due)
}
