package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

const (
	oldVersionPoll = 500 * time.Millisecond
	oldVersionLog  = 30 * time.Second
)

// awaitOldVersion holds the join back while the group has members that this instance may not run beside.
func (s *session) awaitOldVersion(ctx context.Context) error {
	defer s.conflict.Store(nil)
	warning := rate.Sometimes{Interval: oldVersionLog}
	for {
		var conflict string
		err := s.admin.Persist(ctx, func() (err error) {
			conflict, err = s.prepareJoin(ctx)
			if errors.Is(err, kafka.ErrGroupLive) {
				conflict, err = "the group has other members", nil
			}
			return err
		})
		if err != nil || conflict == "" {
			return err
		}
		conflict += ": stop all instances of the old version"
		s.conflict.Store(&conflict)
		warning.Do(func() { s.cfg.Logger.Warn("waiting to join the group", "reason", conflict) })
		if err := wait.Sleep(ctx, oldVersionPoll); err != nil {
			return err
		}
	}
}

// prepareJoin says why the instance may not join its group yet, or returns "".
func (s *session) prepareJoin(ctx context.Context) (conflict string, err error) {
	commits, err := s.allCommits(ctx)
	if err != nil {
		return "", err
	}
	group := kafka.NewGroup(s.plan.Group, s.admin)
	membership, err := group.Membership(ctx)
	if err != nil && !record.IsTransient(err) && ctx.Err() == nil {
		s.cfg.Logger.Warn("joining without a look at the group's members, which must run a graph with the same table", "error", err)
	} else if err != nil {
		return "", err
	}
	if err := s.takeOver(ctx, group, commits); err != nil {
		return "", err
	}
	otherMode := s.mode.check(commits)
	switch {
	case len(membership.Members) > 0:
		if conflict = s.findConflict(membership, commits); conflict == "" && otherMode != nil {
			conflict = otherMode.Error()
		}
		return conflict, nil
	case otherMode != nil:
		if err := s.switchMode(ctx, group); err != nil {
			return "", err
		}
	}
	return "", s.checkInboxes(ctx, commits)
}

// watchVersions follows what the group's other members run. An app's versions have one mode, and its sources need no announcing.
func (s *session) watchVersions(ctx context.Context) error {
	for !s.plan.IsApp() && wait.Sleep(ctx, watchInterval) == nil {
		if err := s.compareVersions(ctx); errors.Is(err, errOtherMode) { // an outage is for the committer to report
			return err
		}
	}
	return nil
}

func (s *session) compareVersions(ctx context.Context) error {
	group := kafka.NewGroup(s.plan.Group, s.admin)
	commits, err := group.LatestCommits(ctx)
	var membership kafka.Membership
	if slices.ContainsFunc(commits, func(c record.Commit) bool { return announcer(c) != "" }) {
		membership, err = group.Membership(ctx)
	}
	if err != nil {
		return err
	}
	s.holdTime(time.Now(), commits, membership)
	if err := s.mode.check(slices.DeleteFunc(slices.Clone(commits), func(c record.Commit) bool { return s.stageOf(c.Topic) == nil })); err != nil {
		return err
	}
	if s.member.ID() != "" && len(s.unannounced(commits, membership.Lacks)) > 0 {
		return s.announceInputs(ctx)
	}
	return nil
}

// findConflict says how the group's members differ from us, or returns "".
// If they subscribe to another kind of anchor, both versions would own every partition.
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
