package processor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

const (
	oldVersionPoll = 500 * time.Millisecond
	oldVersionLog  = 30 * time.Second
)

// awaitOldVersion holds the join back while the group has members that subscribe
// to another kind of anchor. Both versions would own every partition.
func (s *session) awaitOldVersion(ctx context.Context) error {
	defer s.conflict.Store(nil)
	group := kafka.NewGroup(s.plan.Group, s.admin)
	for logged := (time.Time{}); ; {
		var membership kafka.Membership
		var commits []record.Commit
		err := s.admin.Persist(ctx, func() (err error) {
			if commits, err = s.allCommits(ctx); err != nil {
				return err
			}
			membership, err = group.Membership(ctx)
			if err != nil && !record.IsTransient(err) && ctx.Err() == nil {
				s.cfg.Logger.Warn("joining without a look at the group's members, which must run a graph with the same table", "error", err)
				return nil
			}
			return err
		})
		if err != nil {
			return err
		}
		if len(membership.Members) == 0 {
			return s.admin.Persist(ctx, func() error { return s.checkInboxes(ctx, commits) })
		}
		conflict := s.findConflict(membership, commits)
		if conflict == "" {
			s.warnOfAddedInputs(commits)
			return nil
		}
		conflict += ": stop all instances of the old version"
		s.conflict.Store(&conflict)
		if time.Since(logged) > oldVersionLog {
			logged = time.Now()
			s.cfg.Logger.Warn("waiting to join the group", "reason", conflict)
		}
		if err := wait.Sleep(ctx, oldVersionPoll); err != nil {
			return err
		}
	}
}

// findConflict says how the group's members differ from us, or returns "".
func (s *session) findConflict(membership kafka.Membership, commits []record.Commit) string {
	if s.plan.IsApp() {
		return s.findAppConflict(commits)
	}
	const result = ", so both would handle every message"
	hasTable := s.plan.Table != nil
	changed := slices.ContainsFunc(commits, func(c record.Commit) bool {
		m, ours, _ := record.ParseMetadata(c.Metadata)
		return ours && hasTable != (m.Partitions > 0)
	})
	if !hasTable && !changed {
		return "" // any other topics are inputs that we have dropped
	}
	hidden := !membership.Stable() // a rebalance hides who has what
	for _, member := range membership.Members {
		for _, p := range member.Assigned {
			if p.Topic == "" { // some brokers give only its id
				hidden = true
			} else if !slices.Contains(anchors(s.plan), p.Topic) && !s.matches(p.Topic) {
				return fmt.Sprintf("the graph has gained, lost or renamed its table, and a member on host %s still has topic %s", member.Host, p.Topic) + result
			}
		}
	}
	if changed && hidden {
		return "the graph has gained or lost its table, and members of the group may still run the old graph" + result
	}
	return ""
}

// warnOfAddedInputs is for a group that has members. Those of an old version do
// not read an added input in the partitions that they own, but move their time on.
// Without a table, the new instances are given all of it at once.
func (s *session) warnOfAddedInputs(commits []record.Commit) {
	if s.plan.Table == nil {
		return
	}
	started := map[int32]bool{}
	for _, c := range commits {
		started[c.Partition] = started[c.Partition] || c.Offset != record.NoOffset
	}
	for _, in := range s.plan.Inputs {
		added := slices.ContainsFunc(commits, func(c record.Commit) bool {
			return c.Topic == in.Name && c.Offset == record.NoOffset && started[c.Partition]
		})
		var risks []string
		if in.Start == plan.Latest {
			risks = append(risks, "skipped")
		}
		if s.plan.Time.Ordered {
			risks = append(risks, "late")
		}
		if added && len(risks) > 0 {
			s.cfg.Logger.Warn("an input is being added while other instances run, which puts at risk what it is sent before the last old one stops: "+
				"stop them all first, or write to it only after the deploy", "topic", in.Name, "messagesMayBe", risks)
		}
	}
}
