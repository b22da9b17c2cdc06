package processor

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
)

// configurations are those of some topics, by name.
type configurations = map[string]kafka.Configuration

// inspectTopics reads the settings of all topics in one request, and changes those of our own in another.
func (s *session) inspectTopics(ctx context.Context) error {
	outputs, own := s.inAllNodes(outputNames), s.inAllNodes(ownNames)
	names := slices.Concat(outputs, own)
	if len(own) > 0 {
		names = append(names, s.sourceNames()...)
	}
	found, err := s.admin.Configurations(ctx, names...)
	if err != nil {
		return err
	}
	for _, n := range s.nodes {
		if err := s.inspectTable(n, found); err != nil {
			return err
		}
	}
	if inner := s.inAllNodes(innerNames); len(inner) > 0 {
		if s.topics.neverPurged, err = s.admin.LacksDeleteRecords(ctx, s.topics.described[inner[0]]); err != nil {
			return err
		}
	}
	if err := s.configureOwnTopics(ctx, found); err != nil {
		return err
	}
	s.topics.limits, s.topics.times = map[string]int{}, map[string]record.TimeLimits{}
	for _, name := range slices.Concat(outputs, own) {
		s.topics.limits[name] = found[name].Limit()
	}
	for _, name := range outputs {
		s.topics.times[name] = found[name].TimeLimits()
	}
	s.inspectInner(found)
	return nil
}

// configureOwnTopics changes the settings that they need, or warns if it may not. It updates found.
func (s *session) configureOwnTopics(ctx context.Context, found configurations) error {
	inner, wanted := s.inAllNodes(innerNames), map[string]kafka.Settings{}
	for _, name := range s.inAllNodes(ownNames) {
		if slices.Contains(inner, name) {
			wanted[name] = s.innerChanges(name, found)
		} else {
			wanted[name] = s.tableChanges(name, found)
		}
	}
	maps.DeleteFunc(wanted, func(_ string, changes kafka.Settings) bool { return len(changes) == 0 })
	changes := s.admin.ChangeSettings(ctx, wanted, found)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for name, change := range changes {
		maps.Copy(found[name].Settings, change.Made)
		if slices.Contains(inner, name) {
			s.logInnerChange(name, wanted[name], change)
		} else {
			s.logTableChange(name, wanted[name], found[name].Limit(), change.Err)
		}
	}
	return nil
}

func (s *session) inspectTable(n *node, found configurations) error {
	table := n.Table
	if table == nil {
		return nil
	}
	settings := found[table.Name].Settings
	if policy := settings["cleanup.policy"]; strings.Contains(policy, "delete") && !table.AllowDeletion {
		return &graph.TopicError{Topic: table.Name, Reason: fmt.Sprintf(
			"has cleanup.policy=%s, so the brokers would drop old keys: set it to compact, or declare the table with AllowDeletePolicy", policy)}
	}
	for name, wanted := range map[string]time.Duration{"min.compaction.lag.ms": compactionLag, "delete.retention.ms": tombstoneRetention} {
		if ms := settings.Number(name, math.MaxInt64); ms < wanted.Milliseconds() {
			s.cfg.Logger.Warn("a setting of the table's topic is low, which weakens the guarantees after a failure",
				"topic", table.Name, "setting", name, "is", ms, "advised", wanted.Milliseconds())
		}
	}
	n.deleteRetention, n.compactionLag = settings.DeleteRetention(), settings.CompactionLag()
	return nil
}

func (t topics) smallestLimit() int {
	smallest := math.MaxInt
	for _, limit := range t.limits {
		smallest = min(smallest, kafka.BatchBytes(limit))
	}
	return smallest
}
