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
	for _, st := range s.stages {
		st.targets = s.targetsOf(st.plan, maxRecordBytes, batches)
		if st.plan.Table != nil {
			st.targets.StampBytes = record.MaxStampBytes(len(st.inputs)) // backlogs count too
		}
	}
}

// askForDeletedOutputs has them created anew, if the brokers do that for producers. Our
// producer does not ask, since it would do so for the processor's own topics too.
func (s *session) askForDeletedOutputs(ctx context.Context, found map[string]kafka.Topic) {
	for name, topic := range found {
		if topic.Partitions > 0 || slices.Contains(s.inAllStages(ownNames), name) || slices.Contains(s.inAllStages(readNames), name) {
			continue
		}
		if route, _ := s.routes.Find(name); route != nil {
			_, _ = s.admin.AutoCreate(ctx, name) // writes fail for as long as it is missing
		}
	}
}

func (s *session) targetsOf(p *topology.Plan, maxRecordBytes int, batches *kafka.BatchLimits) frame.Targets {
	add := func(topic kafka.Topic, limit int, times record.TimeLimits) *record.Route {
		return s.routes.Add(topic, min(maxRecordBytes, kafka.RecordBytes(limit)), times, nil).Route
	}
	targets := p.Targets(func(topic string) *record.Route {
		return add(s.topics.described[topic], s.topics.limits[topic], s.topics.times[topic])
	})
	targets.Resolve = func(ctx context.Context, topic string) (*record.Route, error) {
		if !p.Allows(topic) || slices.Contains(s.inAllStages(ownNames), topic) {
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
