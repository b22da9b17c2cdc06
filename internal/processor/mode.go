package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// The two modes never run side by side, since neither is guarded against the other's late writes. Commits
// name their mode. An instance that finds the other one waits outside the group until that is empty, and then
// puts its own into the commits. So a member that finds the other one has company, and leaves.

// errOtherMode ends a session, and the next one waits.
var errOtherMode = errors.New("members of the group run in another mode")

// A mode is how a processor commits, and why.
type mode struct {
	record.Mode
	hazards []string // for which it has transactions that no option has asked for
}

func modeOf(cfg config.Config, t *topology.Topology) mode {
	m := mode{Mode: t.Mode(cfg.Mode)}
	if cfg.Mode == "" && !t.IsApp() {
		m.hazards = t.Nodes[0].ReplayHazards()
	}
	return m
}

// differs reports whether the other mode has made a commit. What cannot be read, or is the tool's, is for a task to report.
func (m mode) differs(c record.Commit) bool {
	metadata, ours, _ := record.ParseMetadata(c.Metadata)
	switch {
	case !ours || metadata.Unfinished != nil:
		return false
	case metadata.Mode == "": // a release that does not name it has transactions only if they are asked for
		return len(m.hazards) > 0
	default:
		return metadata.Mode != m.Mode
	}
}

func (m mode) check(commits []record.Commit) error {
	if slices.ContainsFunc(commits, m.differs) {
		return fmt.Errorf("%w, while this instance is %s", errOtherMode, m)
	}
	return nil
}

func (m mode) String() string {
	if len(m.hazards) == 0 {
		return string(m.Mode)
	}
	return fmt.Sprintf("%s because a replay could send other messages (the graph has %s)", m.Mode, strings.Join(m.hazards, "; "))
}

// explain says why transactions that cannot be had were wanted.
func (m mode) explain(err error) error {
	if err == nil || len(m.hazards) == 0 {
		return err
	}
	return fmt.Errorf("%w. The processor is %s: allow it transactions, or if what it sends does not depend on those, use WithAtLeastOnce", err, m)
}

// switchMode is for a group without members. The brokers refuse it if one has joined meanwhile.
func (s *session) switchMode(ctx context.Context, group *kafka.Group) error {
	commits, err := group.Commits(ctx) // a transaction that is still open could change them
	if err != nil {
		return err
	}
	commits = slices.DeleteFunc(commits, func(c record.Commit) bool { return s.nodeOf(c.Topic) == nil || !s.mode.differs(c) })
	if len(commits) == 0 {
		return nil
	}
	for i, c := range commits {
		metadata, _, _ := record.ParseMetadata(c.Metadata)
		metadata.Mode = s.mode.Mode
		commits[i].Metadata = metadata.Encode()
	}
	s.cfg.Logger.Info("the group changes its mode", "mode", s.mode.String())
	return group.Commit(ctx, commits)
}
