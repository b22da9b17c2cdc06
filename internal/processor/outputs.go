package processor

import (
	"context"
	"fmt"
	"slices"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

const maxChosenOutputs = 1000

// setTargets is given the largest record that the producer takes.
func (s *session) setTargets(maxRecordBytes int, batches *kafka.BatchLimits) {
	for _, n := range s.nodes {
		n.targets = s.targetsOf(n.Node, maxRecordBytes, batches)
		if n.Table != nil {
			n.targets.StampBytes = record.MaxStampBytes(len(n.reads)) // backlogs count too
		}
	}
}

// askForDeletedOutputs has them created anew, if the brokers do that for producers. Our
// producer does not ask, since it would do so for the processor's own topics too.
func (s *session) askForDeletedOutputs(ctx context.Context, found map[string]kafka.Topic) {
	for name, topic := range found {
		if topic.Partitions > 0 || slices.Contains(s.topology.OwnTopics(), name) || slices.Contains(s.inAllNodes(readNames), name) {
			continue
		}
		if route, _ := s.routes.Find(name); route != nil {
			_, _ = s.admin.AutoCreate(ctx, name) // writes fail for as long as it is missing
		}
	}
}

func (s *session) targetsOf(p *topology.Node, maxRecordBytes int, batches *kafka.BatchLimits) frame.Targets {
	add := func(topic kafka.Topic, limit int, times record.TimeLimits) *record.Route {
		return s.routes.Add(topic, min(maxRecordBytes, kafka.RecordBytes(limit)), times, nil).Route
	}
	own := s.topology.OwnTopics()
	targets := p.Targets(func(topic string) *record.Route {
		described, limit, times := s.topics.described[topic], s.topics.limits[topic], s.topics.times[topic]
		if !s.topology.IsApp() || !slices.Contains(own, topic) {
			return add(described, limit, times)
		}
		route := record.NewRoute(described.Partitions, min(maxRecordBytes, kafka.RecordBytes(limit))) // which no growth changes, or keys would miss their state
		route.Times = times
		return route
	})
	targets.Resolve = func(ctx context.Context, topic string) (*record.Route, error) {
		if !p.Allows(topic) || slices.Contains(own, topic) {
			return nil, nil
		}
		route, count := s.routes.Find(topic)
		if route != nil {
			return route.Route, nil
		}
		if count >= len(s.topics.limits)+maxChosenOutputs {
			return nil, fmt.Errorf("topic %s is one more than the %d outputs that patterns may add", topic, maxChosenOutputs)
		}
		described, settings, err := s.admin.Output(ctx, topic)
		if record.IsTransient(err) {
			return nil, fmt.Errorf("%w: %w", codec.ErrUnavailable, err)
		} else if err != nil {
			return nil, err
		}
		if bytes := kafka.BatchBytes(settings.Limit()); bytes < kafka.DefaultBatchBytes {
			batches.Lower(topic, bytes)
		}
		return add(described, settings.Limit(), settings.TimeLimits()), nil
	}
	return targets
}
