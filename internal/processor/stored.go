package processor

import (
	"context"
	"fmt"
	"slices"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
)

// storedStages returns what an app's commits say of the version that made them, by input.
func (s *session) storedStages(ctx context.Context) (map[string]record.Stage, error) {
	commits, err := kafka.NewGroup(s.plan.Group, s.admin).LatestCommits(ctx)
	stages := map[string]record.Stage{}
	for _, c := range commits {
		// Metadata that cannot be read is reported by its partition's task. Of two versions, the other one counts.
		m, _, _ := record.ParseMetadata(c.Metadata)
		if _, seen := stages[c.Topic]; m.Stage.Name != "" && (!seen || m.Stage != s.plan.Stage(c.Topic)) {
			stages[c.Topic] = m.Stage
		}
	}
	return stages, err
}

// checkDeploy refuses a version of an app that would misread what an earlier one has stored, or do without it.
func (s *session) checkDeploy(ctx context.Context) error {
	stored, err := s.storedStages(ctx)
	if err != nil {
		return err
	}
	// After the commits, since another instance may have created the topics and committed meanwhile.
	found, err := s.admin.Describe(ctx, s.inAllStages(topicNames)...)
	if err != nil {
		return err
	}
	for _, name := range s.inAllStages(ownNames) {
		s.topics.described[name] = found[name]
	}
	isNew := func(table string) bool { return s.topics.described[table].Partitions == 0 }
	warnings, refusal := s.plan.CheckDeploy(stored, isNew)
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
	for _, c := range commits {
		m, _, _ := record.ParseMetadata(c.Metadata)
		if is := s.plan.Stage(c.Topic); c.Offset != record.NoOffset && m.Stage != is && !slices.Contains(s.plan.Changeable, is.Name) {
			return fmt.Sprintf("members of the group may still take the messages of topic %s for something else", c.Topic)
		}
	}
	return ""
}

// checkInboxes refuses to read messages that an earlier version wrote with another codec. That version must have stopped.
func (s *session) checkInboxes(ctx context.Context, commits []record.Commit) error {
	for _, c := range commits {
		m, _, _ := record.ParseMetadata(c.Metadata)
		is := s.plan.Stage(c.Topic)
		if m.Stage.Table == "" || m.Stage.Reads == is.Reads || slices.Contains(s.plan.Changeable, is.Name) {
			continue
		}
		ends, err := s.admin.Ends(ctx, c.Topic, []int32{c.Partition})
		if err != nil {
			return err
		}
		if ends[0]-1 > c.Offset { // the last offset is a transaction's marker
			return &graph.TopicError{Topic: c.Topic, Reason: fmt.Sprintf(
				"has messages for stage %s that were written as %s, and would be read as %s: run the former version until it has no lag, "+
					"or if the new codec reads them, say so with AllowChange(%[1]q)", is.Name, m.Stage.Reads, is.Reads)}
		}
	}
	return nil
}
