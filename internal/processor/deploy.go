package processor

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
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
	group := kafka.NewGroup(s.topology.Group, s.admin)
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
	if len(membership.Members) > 0 {
		if conflict = s.layout.Join(topology.Parse(commits), membersOf(membership)); conflict == "" && otherMode != nil {
			conflict = otherMode.Error()
		}
		return conflict, nil
	}
	if otherMode != nil {
		if err := s.switchMode(ctx, group); err != nil {
			return "", err
		}
	}
	if s.topology.IsApp() {
		return "", s.admit(ctx, group)
	}
	return "", nil
}

// watchVersions follows what the group's other members run. An app's versions have one mode, and its sources need no announcing.
func (s *session) watchVersions(ctx context.Context) error {
	for !s.topology.IsApp() && wait.Sleep(ctx, watchInterval) == nil {
		if err := s.compareVersions(ctx); errors.Is(err, errOtherMode) { // an outage is for the committer to report
			return err
		}
	}
	return nil
}

func (s *session) compareVersions(ctx context.Context) error {
	group := kafka.NewGroup(s.topology.Group, s.admin)
	commits, err := group.LatestCommits(ctx)
	var membership kafka.Membership
	if slices.ContainsFunc(commits, func(c record.Commit) bool { return announcer(c) != "" }) {
		membership, err = group.Membership(ctx)
	}
	if err != nil {
		return err
	}
	s.holdTime(time.Now(), commits, membership)
	if err := s.mode.check(slices.DeleteFunc(slices.Clone(commits), func(c record.Commit) bool { return s.nodeOf(c.Topic) == nil })); err != nil {
		return err
	}
	if s.member.ID() != "" && len(s.unannounced(commits, membership.Lacks)) > 0 {
		return s.announceInputs(ctx)
	}
	return nil
}
