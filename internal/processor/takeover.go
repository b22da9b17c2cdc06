package processor

import (
	"context"
	"fmt"
	"slices"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// takeOver looks at a group in which no task has a commit. It comes before the
// join, since the first task's commit would make the group look like any other.
func (s *session) takeOver(ctx context.Context, group *kafka.Group, commits []record.Commit) error {
	switch {
	case !slices.ContainsFunc(commits, exists) && s.topology.IsApp() && len(s.nodes) > 1:
		return s.checkForgotten(ctx, group)
	case !slices.ContainsFunc(commits, exists):
		return s.warnOfFirstStart(ctx)
	case slices.ContainsFunc(commits, isForeign) && !slices.ContainsFunc(commits, showsARun):
		return s.completeCommits(ctx, group, commits)
	}
	return nil
}

func exists(c record.Commit) bool { return c.Offset != record.NoOffset }

// hasEpoch reports whether a task has owned the commit's partition. The tool's resets keep that.
func hasEpoch(c record.Commit) bool {
	m, _, _ := record.ParseMetadata(c.Metadata)
	return m.Epoch > 0
}

func isForeign(c record.Commit) bool {
	_, ours, _ := record.ParseMetadata(c.Metadata)
	return exists(c) && !ours
}

// showsARun is false for the tool's reset of a group that the library has never run.
// It takes what cannot be read for a later release's.
func showsARun(c record.Commit) bool {
	m, _, err := record.ParseMetadata(c.Metadata)
	return err != nil || m.Epoch > 0 || m.Mode != ""
}

// warnOfFirstStart is for a group that has no table to show whether it has run before.
func (s *session) warnOfFirstStart(ctx context.Context) error {
	if len(s.inAllNodes(ownNames)) > 0 {
		return nil
	}
	warn := func(in topology.Input) {
		result := map[topology.Start]string{topology.Earliest: "handled", topology.Latest: "skipped"}[in.Start]
		s.cfg.Logger.Warn("the group starts with no commit: either it is new, or the brokers have forgotten it, "+
			"as they do by default after seven days", "topic", in.Name, "whatItHoldsIs", result)
	}
	for _, in := range s.first().InputPatterns {
		if in.Start == topology.Earliest { // findFirstMatches warns of the others
			warn(in)
		}
	}
	for _, in := range s.first().Inputs {
		logs, err := s.logsOf(ctx, in.Name)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(logs, func(l record.Log) bool { return !l.Empty() }) {
			warn(in)
		}
	}
	return nil
}

// checkForgotten is for an app without commits. A task cannot tell by itself whether the
// brokers have forgotten those, since all that it has read may have gone to other partitions.
func (s *session) checkForgotten(ctx context.Context, group *kafka.Group) error {
	topics := map[string]kafka.Topic{}
	for _, name := range append(s.inAllNodes(ownNames), s.first().InputNames()...) {
		topics[name] = s.topics.described[name]
	}
	logs, err := s.admin.AllLogs(ctx, topics)
	if err != nil {
		return err
	}
	written, err := s.findWritten(ctx, logs)
	if written == "" || err != nil {
		return err
	}
	if commits, err := group.LatestCommits(ctx); len(commits) > 0 || err != nil { // another instance has just begun
		return err
	}
	if s.cfg.LostOffsets == 0 {
		return &graph.LostOffsetsError{Group: s.topology.Group, Topic: append(s.first().InputNames(), written)[0], Reason: fmt.Sprintf(
			"there is no commit, although the app has written to topic %s (brokers forget a group that stays stopped, by default after seven days)", written)}
	}
	var starts []record.Commit
	for _, name := range s.inAllNodes((*topology.Node).InputNames) {
		for number, log := range logs[name] {
			starts = append(starts, record.Commit{Topic: name, Partition: int32(number), Offset: s.cfg.LostOffsets.Offset(log)})
		}
	}
	s.cfg.Logger.Warn("the group has lost its offsets, so its sources and inboxes start where WithLostOffsets says")
	return group.Commit(ctx, starts)
}

// findWritten returns one of an app's own topics that a task has written to, or "". A table may only have been seeded.
func (s *session) findWritten(ctx context.Context, logs map[string][]record.Log) (topic string, err error) {
	for _, name := range s.inAllNodes(ownNames) {
		seeded := false
		if !slices.ContainsFunc(logs[name], func(log record.Log) bool { return log.End > 0 }) {
			continue
		}
		if s.topology.Owner(name) != nil {
			seeded, err = s.isUnstamped(ctx, name)
		}
		if !seeded {
			return name, err
		}
	}
	return "", nil
}

func (s *session) logsOf(ctx context.Context, name string) ([]record.Log, error) {
	topic := s.topics.described[name]
	return s.admin.Logs(ctx, topic, topic.Numbers()...)
}

// completeCommits does not guess where another program began in a partition that it has never committed.
// One that starts at the newest offsets commits nothing there until a message comes.
func (s *session) completeCommits(ctx context.Context, group *kafka.Group, commits []record.Commit) error {
	committed := map[kafka.Partition]bool{}
	for _, c := range commits {
		committed[kafka.Partition{Topic: c.Topic, Number: c.Partition}] = exists(c)
	}
	var starts []record.Commit
	for _, in := range s.first().Inputs {
		if in.Kind != topology.External || in.Start == topology.Latest {
			continue
		}
		logs, err := s.logsOf(ctx, in.Name)
		if err != nil {
			return err
		}
		for i, log := range logs {
			switch number := int32(i); {
			case committed[kafka.Partition{Topic: in.Name, Number: number}] || log.Empty():
			case s.cfg.LostOffsets == 0:
				return &graph.LostOffsetsError{Group: s.topology.Group, Topic: in.Name, Partition: number, Reason: "another program has " +
					"committed some of the group's partitions but not this one, where it may have passed over old messages on purpose"}
			default:
				starts = append(starts, record.Commit{Topic: in.Name, Partition: number, Offset: s.cfg.LostOffsets.Offset(log)})
			}
		}
	}
	if len(starts) == 0 {
		return nil
	}
	s.cfg.Logger.Warn("partitions that the group has no offset for start where WithLostOffsets says", "partitions", len(starts))
	return group.Commit(ctx, starts)
}

// checkTableTakesTransactions refuses to bring transactions, unasked, to a table that only another library has
// written. The readers of lovoo/goka wait for a record at the log's last offset, which would then be a marker.
func (s *session) checkTableTakesTransactions(ctx context.Context) error {
	if len(s.mode.hazards) == 0 || s.first().Table == nil {
		return nil
	}
	if commits := s.topics.commits; !slices.ContainsFunc(commits, exists) || slices.ContainsFunc(commits, hasEpoch) {
		return nil // a table without a group was only seeded
	}
	if foreign, err := s.isUnstamped(ctx, s.first().Table.Name); !foreign {
		return err
	}
	return &graph.TopicError{Topic: s.first().Table.Name, Reason: fmt.Sprintf("was written by another library, such as lovoo/goka, whose readers hang on transactions. "+
		"The processor would be %s. Move the table's readers first and use WithExactlyOnce, or else use WithAtLeastOnce", s.mode)}
}

// isUnstamped reports whether a table has records, and each of its partitions that has any ends with a plain one.
func (s *session) isUnstamped(ctx context.Context, table string) (unstamped bool, err error) {
	logs, err := s.logsOf(ctx, table)
	for i, log := range logs {
		if log.Empty() {
			continue
		}
		unstamped = false // as it stays after a transaction's marker
		reading, cancel := context.WithTimeoutCause(ctx, s.cfg.OutageDeadline, fmt.Errorf("cannot read the end of topic %s partition %d", table, i))
		err = s.fetcher.Read(reading, kafka.Partition{Topic: table, Number: int32(i)}, log.End-1, log.End, func(batch record.Batch) error {
			for _, r := range batch.Records {
				unstamped = record.FindStamp(r.Headers) == nil
			}
			return nil
		})
		cancel()
		if err != nil || !unstamped {
			return false, err
		}
	}
	return unstamped, err
}
