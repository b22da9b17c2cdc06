package processor

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
)

const maxChosenOutputs = 1000

// outputs are the routes to the topics that handlers emit to.
type outputs struct {
	mu     sync.RWMutex
	routes map[string]*record.Route
}

func (o *outputs) all() map[string]*record.Route {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return maps.Clone(o.routes)
}

// setTargets is given the largest record that the producer takes.
func (s *session) setTargets(maxRecordBytes int, batches *kafka.BatchLimits) {
	p := &s.plan
	s.outputs.routes = map[string]*record.Route{}
	s.targets = p.Targets(func(topic string) *record.Route {
		s.outputs.routes[topic] = record.NewRoute(s.topics.described[topic].Partitions, min(maxRecordBytes, kafka.RecordBytes(s.topics.limits[topic])))
		return s.outputs.routes[topic]
	})
	s.targets.LoopMayExpire = s.topics.loopMayExpire
	s.targets.Resolve = func(ctx context.Context, topic string) (*record.Route, error) {
		if !p.Allows(topic) {
			return nil, nil
		}
		s.outputs.mu.RLock()
		route, count := s.outputs.routes[topic], len(s.outputs.routes)
		s.outputs.mu.RUnlock()
		if route != nil {
			return route, nil
		}
		if count >= len(p.Outputs)+maxChosenOutputs {
			return nil, fmt.Errorf("topic %s is one more than the %d outputs that patterns may add", topic, maxChosenOutputs)
		}
		described, limit, err := s.admin.Output(ctx, topic)
		if record.IsTransient(err) {
			return nil, fmt.Errorf("%w: %w", codec.ErrUnavailable, err)
		} else if err != nil {
			return nil, err
		}
		if bytes := kafka.BatchBytes(limit); bytes < kafka.DefaultBatchBytes {
			batches.Lower(topic, bytes)
		}
		s.outputs.mu.Lock()
		defer s.outputs.mu.Unlock()
		s.outputs.routes[topic] = record.NewRoute(described.Partitions, min(maxRecordBytes, kafka.RecordBytes(limit)))
		return s.outputs.routes[topic], nil
	}
}
