package processor

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
)

func (s *session) inspectTopics(ctx context.Context) error {
	s.topics.limits, s.topics.times = map[string]int{}, map[string]record.TimeLimits{}
	for _, name := range s.inAllStages(outputNames) {
		settings, err := s.admin.SettingsIfAllowed(ctx, name)
		if err != nil {
			return err
		}
		s.topics.limits[name], s.topics.times[name] = settings.Limit(), settings.TimeLimits()
	}
	for _, st := range s.stages {
		if err := s.inspectTable(ctx, st); err != nil {
			return err
		}
	}
	return s.inspectInner(ctx)
}

func (s *session) inspectTable(ctx context.Context, st *stage) error {
	table := st.plan.Table
	if table == nil {
		return nil
	}
	settings, err := s.admin.SettingsIfAllowed(ctx, table.Name)
	if err != nil {
		return err
	}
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
	if err := s.growTable(ctx, table.Name, settings); err != nil {
		return err
	}
	st.deleteRetention, st.compactionLag = settings.DeleteRetention(), settings.CompactionLag()
	s.topics.limits[table.Name] = settings.Limit()
	return nil
}

func (t topics) smallestLimit() int {
	smallest := math.MaxInt
	for _, limit := range t.limits {
		smallest = min(smallest, kafka.BatchBytes(limit))
	}
	return smallest
}
