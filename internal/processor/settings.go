package processor

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/kafka"
)

func (s *session) inspectTopics(ctx context.Context) (err error) {
	s.topics.limits = map[string]int{}
	for _, out := range s.plan.Outputs {
		settings, err := s.admin.SettingsIfAllowed(ctx, out.Name)
		if err != nil {
			return err
		}
		s.topics.limits[out.Name] = settings.Limit()
	}
	table := s.plan.Table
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
	s.topics.deleteRetention = settings.DeleteRetention()
	s.topics.limits[table.Name] = settings.Limit()
	return s.configureLoop(ctx)
}

func (t topics) smallestLimit() int {
	smallest := math.MaxInt
	for _, limit := range t.limits {
		smallest = min(smallest, kafka.BatchBytes(limit))
	}
	return smallest
}
