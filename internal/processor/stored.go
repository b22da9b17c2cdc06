package processor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// An app's commits say which version has made them. These checks hold the present one against that.

// stageIn leaves metadata that cannot be read for its partition's task to report.
func stageIn(c record.Commit) record.Stage {
	m, _, _ := record.ParseMetadata(c.Metadata)
	return m.Stage
}

// allCommits returns those of the inputs. An app's include those of stages that it no longer has.
func (s *session) allCommits(ctx context.Context) ([]record.Commit, error) {
	if !s.plan.IsApp() && !s.hasPatterns() {
		return s.inputCommits(s.plan)
	}
	commits, err := kafka.NewGroup(s.plan.Group, s.admin).LatestCommits(ctx)
	return slices.DeleteFunc(commits, func(c record.Commit) bool { return s.hasPatterns() && s.stageOf(c.Topic) == nil }), err
}

// checkDeploy refuses a version that would misread what an earlier one has stored, or do without it.
func (s *session) checkDeploy(ctx context.Context, commits []record.Commit) error {
	stored := map[string]record.Stage{}
	for _, c := range commits {
		_, seen := stored[c.Topic]
		if was := stageIn(c); was.Name != "" && (!seen || was != s.plan.Stage(c.Topic)) { // of two versions, the other one counts
			stored[c.Topic] = was
		}
	}
	// After the commits, since another instance may have created the topics and committed meanwhile.
	found, err := s.admin.Describe(ctx, s.inAllStages(topicNames)...)
	if err != nil {
		return err
	}
	warnings, refusal := s.plan.CheckDeploy(stored, func(table string) bool { return found[table].Partitions > 0 })
	for _, warning := range warnings {
		s.cfg.Logger.Warn(warning)
	}
	if refusal != nil {
		return &graph.TopicError{Topic: refusal.Topic, Reason: refusal.Reason}
	}
	return nil
}

// findAppConflict says why the app may not run beside the members that its group has, or returns "".
func (s *session) findAppConflict(commits []record.Commit) string {
	// A removed stage's commits stay. It is out of use once the inputs that remain no longer feed it.
	inUse := s.inAllStages((*topology.Plan).InputNames)
	for i := 0; i < len(inUse); i++ {
		for _, c := range commits {
			if c.Topic == inUse[i] {
				inUse = append(inUse, slices.DeleteFunc(strings.Fields(stageIn(c).Feeds), func(fed string) bool { return slices.Contains(inUse, fed) })...)
			}
		}
	}
	for _, c := range commits {
		was, is := stageIn(c), s.plan.Stage(c.Topic)
		if was.Name == "" && is.Name != "" {
			return "members of the group may still run a graph that is no app"
		}
		if reason := s.plan.Strands(c.Topic, was); reason != "" && slices.Contains(inUse, c.Topic) {
			return fmt.Sprintf("members of the group may still write messages to topic %s, and %s", c.Topic, reason)
		}
	}
	return ""
}

// checkInboxes follows the end of an earlier version, which may have left messages that this one cannot handle.
func (s *session) checkInboxes(ctx context.Context, commits []record.Commit) error {
	for _, c := range commits {
		was := stageIn(c)
		reason := s.plan.Strands(c.Topic, was)
		if reason == "" {
			continue
		}
		ends, err := s.admin.Ends(ctx, c.Topic, []int32{c.Partition})
		if err != nil {
			return err
		}
		if ends[0]-1 > c.Offset { // the last offset is a transaction's marker
			return &graph.TopicError{Topic: c.Topic, Reason: fmt.Sprintf(
				"has messages left, and %s: run the former version until it has no lag, or if that does no harm, say so with AllowChange(%q)", reason, was.Name)}
		}
	}
	return nil
}
