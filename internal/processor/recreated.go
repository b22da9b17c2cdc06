package processor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
)

// verifyTopics returns an error unless the topics are those that the session began with.
func (s *session) verifyTopics(ctx context.Context, names ...string) error {
	found, err := s.admin.Describe(ctx, names...)
	for i := 0; err == nil && i < len(names); i++ {
		err = s.checkSame(found[names[i]])
	}
	return err
}

// verifyTopics is for a survey. Tasks that start together share one request, which describes all partitions of all their topics.
func (w *worker) verifyTopics() error {
	s, now := w.session, time.Now()
	if err := wait.Sleep(w.stopAsked, s.surveyed.gatherTime()); err != nil {
		return err
	}
	found, err := s.surveyed.since(w.stopAsked, now, func() (map[string]kafka.Topic, error) {
		return s.admin.Describe(s.ctx, slices.Concat(s.inAllNodes((*topology.Node).InputNames), s.inAllNodes(ownNames), s.nodes[0].backlogNames())...)
	})
	for i := 0; err == nil && i < len(w.logs); i++ {
		err = s.checkSame(found[w.logs[i].Topic])
	}
	return err
}

// verifyFetched leaves joins and lookups to their copies, which start again on a new topic.
func (s *session) verifyFetched(ctx context.Context, topic string) error {
	if s.nodeOf(topic) == nil {
		return nil
	}
	if !s.matches(topic) {
		return s.verifyTopics(ctx, topic)
	}
	found, err := s.admin.Describe(ctx, topic)
	if err != nil {
		return err
	}
	return s.dropDeleted(found)
}

func (s *session) checkSame(is kafka.Topic) error {
	switch {
	case (is.Partitions == 0 || !record.SameTopic(is.ID, s.topics.described[is.Name].ID)) && s.isMatchedSource(is.Name):
		return fmt.Errorf("%w: %s", errSourceDeleted, is.Name)
	case is.Partitions == 0 && s.wouldSkip(is.Name): // brokers take no commit for it, so recordLostOffsets cannot help
		return fmt.Errorf("%w. If it is created anew while the processor is stopped, "+
			"reset the group's offsets before the next start, or that skips what the new topic holds", kafka.MissingTopic(is.Name))
	case is.Partitions == 0 && s.isFormerInbox(is.Name):
		return s.doWithoutInbox(is.Name)
	case is.Partitions == 0:
		return kafka.MissingTopic(is.Name)
	case record.SameTopic(is.ID, s.topics.described[is.Name].ID):
		return nil
	}
	if n := s.nodeOf(is.Name); n != nil && n.Table != nil && n.Table.Name == is.Name {
		return s.tableLost(is.Name, "was deleted and created anew while the processor ran")
	}
	return &graph.TopicError{Topic: is.Name, Reason: "was deleted and created anew while the processor ran"}
}

// verifyTable returns an error unless the table's topic still holds what the group has built.
func (s *session) verifyTable(ctx context.Context, p *topology.Node) error {
	if err := s.verifyTopics(ctx, p.Table.Name); err != nil {
		return err
	}
	commits, err := s.commitsOfNode(p)
	if err != nil {
		return err
	}
	return s.checkTableAgainst(ctx, p, commits)
}

// checkTable holds the table's topic, which may be missing, against all of the group's commits.
func (s *session) checkTable(ctx context.Context, p *topology.Node, commits []record.Commit) error {
	if p.Table == nil {
		return nil
	}
	return s.checkTableAgainst(ctx, p, s.ofNode(p, commits))
}

// committedNames returns the topics in which a node commits. Those of an app's stage include its table.
func (s *session) committedNames(p *topology.Node) []string {
	if p.Table != nil && s.topology.IsApp() {
		return append(p.InputNames(), p.Table.Name)
	}
	return p.InputNames()
}

// ofNode returns those of the commits that are a node's.
func (s *session) ofNode(p *topology.Node, commits []record.Commit) (own []record.Commit) {
	names := s.committedNames(p)
	for _, c := range commits {
		if slices.Contains(names, c.Topic) && (s.topology.IsApp() || c.Partition < s.topics.described[c.Topic].Partitions) {
			own = append(own, c)
		}
	}
	return own
}

// checkTableAgainst catches a table that lacks what the committed messages have
// built, and one that has grown together with its inputs.
func (s *session) checkTableAgainst(ctx context.Context, p *topology.Node, commits []record.Commit) error {
	table := s.topics.described[p.Table.Name]
	tails := map[int32]int64{}
	for _, c := range commits {
		// Metadata that cannot be read, or is unfinished, is reported by its partition's task.
		m, _, _ := record.ParseMetadata(c.Metadata)
		switch {
		case m.Partitions == 0 || m.Unfinished != nil:
		case table.Partitions == 0:
			return s.tableMissing(ctx, table.Name)
		case !record.SameTopic(m.TableID, table.ID):
			return s.tableLost(table.Name, "is not the table that the group has built")
		case m.Partitions != table.Partitions:
			return &graph.TopicError{Topic: table.Name, Reason: fmt.Sprintf(
				"and topic %s have %d partitions, but the table was built on %d, so keys would miss their state",
				c.Topic, table.Partitions, m.Partitions) + s.wayOn(p, table)}
		case table.ID == "" || m.TableID != table.ID: // without ids, only the offsets can tell
			tails[c.Partition] = max(tails[c.Partition], m.Tail.Offset)
		}
	}
	return s.checkTableReaches(ctx, table.Name, tails)
}

// checkTableReaches is given an offset for some of the table's partitions.
func (s *session) checkTableReaches(ctx context.Context, table string, offsets map[int32]int64) error {
	if len(offsets) == 0 {
		return nil
	}
	numbers := slices.Sorted(maps.Keys(offsets))
	ends, err := s.admin.Ends(ctx, table, numbers)
	if err != nil {
		return err
	}
	for i, number := range numbers {
		if ends[i] < offsets[number] {
			return s.tableLost(table, fmt.Sprintf("ends at %d in partition %d, where the group had written up to %d", ends[i], number, offsets[number]))
		}
	}
	return nil
}

// tableMissing looks again, since another instance may just have created the table and committed.
func (s *session) tableMissing(ctx context.Context, table string) error {
	_, err := s.admin.Await(ctx, table)
	if errors.Is(err, kafka.ErrNoTopic) {
		return s.tableLost(table, "does not exist, although the group has built a table")
	}
	if err != nil {
		return err
	}
	return &record.TransientError{Err: fmt.Errorf("topic %s has only just been created", table)}
}

func (s *session) tableLost(table, what string) error {
	if s.topology.IsApp() {
		return &graph.TopicError{Topic: table, Reason: what + s.topology.AfterLostTable()}
	}
	return &graph.TopicError{Topic: table, Reason: fmt.Sprintf(
		"%s, so keys would miss their state. The local copies are kept. Stop all instances, and to build the table again run "+
			`"goka reset -to earliest -empty-table %s -execute %s"; after a rename, delete the old topic first. `+
			`If it was renamed or mirrored on purpose and is not to be built again, keep the offsets with `+
			`"kafka-consumer-groups.sh --group %[3]s --reset-offsets --all-topics --to-current --execute"`,
		what, table, s.topology.Group)}
}

// commitsOfNode returns the group's commit in each partition that a node commits in.
func (s *session) commitsOfNode(p *topology.Node) ([]record.Commit, error) {
	var commits []record.Commit
	for _, name := range s.committedNames(p) {
		commits = append(commits, commitsOf(s.topics.described[name])...)
	}
	if len(commits) == 0 { // a stage's inboxes are still to be created
		return nil, nil
	}
	return commits, s.member.Committed(commits)
}

func commitsOf(topic kafka.Topic) (commits []record.Commit) {
	for _, number := range topic.Numbers() {
		commits = append(commits, record.Commit{Topic: topic.Name, Partition: number})
	}
	return commits
}

// recordLostOffsets makes the stop at a recreated input last. Brokers drop the
// commits with the topic. Without a table to show that there were some, the next
// start would pass for a new group, and skip to the latest message.
func (s *session) recordLostOffsets(failure error, deadline time.Time) {
	misfit, ok := errors.AsType[*graph.TopicError](failure)
	if !ok || !s.wouldSkip(misfit.Topic) {
		return
	}
	ctx, cancel := context.WithDeadline(s.ctx, deadline)
	s.loops.Go(func() { // a commit cannot be interrupted
		defer cancel()
		if err := s.admin.Persist(ctx, func() error { return s.commitFormerTopic(ctx, misfit.Topic) }); err != nil {
			s.cfg.Logger.Warn("reset the group's offsets before the next start, or it skips what the new topic holds", "topic", misfit.Topic, "error", err)
		}
	})
	<-ctx.Done()
}

// wouldSkip reports whether a start without commits would skip what a topic holds, without a word.
func (s *session) wouldSkip(topic string) bool {
	return !s.hasOwnTasks() && slices.ContainsFunc(s.first().Inputs, func(in topology.Input) bool { return in.Name == topic && in.Start == topology.Latest })
}

// commitFormerTopic gives each partition without a commit one that names the deleted topic.
func (s *session) commitFormerTopic(ctx context.Context, name string) error {
	formerID := s.topics.described[name].ID
	found, err := s.admin.Await(ctx, name)
	if err != nil || record.SameTopic(found[name].ID, formerID) {
		return err
	}
	commits := commitsOf(found[name])
	if err := s.member.Committed(commits); err != nil {
		return err
	}
	commits = slices.DeleteFunc(commits, func(c record.Commit) bool { return c.Offset != record.NoOffset })
	if len(commits) == 0 {
		return nil
	}
	for i := range commits {
		commits[i].Offset, commits[i].Metadata = 0, record.Metadata{TopicID: formerID}.Encode()
	}
	return s.member.Commit(commits)
}
