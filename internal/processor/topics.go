package processor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/wait"
)

const (
	// compactionLag is how long an owner has to repair a former owner's late write.
	compactionLag = time.Hour

	// tombstoneRetention is how long a deleted key keeps its fence, and how old a local store may be.
	tombstoneRetention = 14 * 24 * time.Hour

	missingTopicPoll = 250 * time.Millisecond
	missingTopicLog  = 10 * time.Second
)

// topics is what the brokers said of the graph's topics when the session began.
type topics struct {
	described       map[string]kafka.Topic
	limits          map[string]int // of the topics that we write
	deleteRetention time.Duration
	loopMayExpire   bool
}

// readNames returns the topics that are read, and that someone else must create.
func readNames(p plan.Plan) []string {
	return slices.DeleteFunc(append(p.InputNames(), plan.Names(p.Copies()...)...), func(name string) bool { return name == p.Loop })
}

func topicNames(p plan.Plan) []string {
	return slices.Concat(readNames(p), plan.Names(p.Outputs...), ownNames(p))
}

// ownNames returns the topics that the processor creates.
func ownNames(p plan.Plan) (names []string) {
	if p.Table != nil {
		names = append(names, p.Table.Name)
	}
	if p.Loop != "" {
		names = append(names, p.Loop)
	}
	return names
}

// copartitionedNames returns the topics that need one partition count, an input first.
func copartitionedNames(p plan.Plan) []string {
	if p.Table == nil && len(p.Joins) == 0 {
		return nil
	}
	return slices.Concat(p.InputNames(), plan.Names(p.Joins...), ownNames(p))
}

// prepareTopics waits for the inputs and outputs, creates the table, and checks that they fit.
func (s *session) prepareTopics(ctx context.Context) error {
	for logged := (time.Time{}); ; {
		var missing []string
		err := s.admin.Persist(ctx, func() (err error) {
			missing, err = s.findTopics(ctx)
			return err
		})
		if err != nil {
			return err
		}
		s.missing.Store(&missing)
		if len(missing) == 0 {
			return s.admin.Persist(ctx, func() error { return s.inspectTopics(ctx) })
		}
		if time.Since(logged) > missingTopicLog {
			logged = time.Now()
			s.cfg.Logger.Warn("waiting for topics that do not exist", "topics", missing)
		}
		if err := wait.Sleep(ctx, missingTopicPoll); err != nil {
			return err
		}
	}
}

// findTopics returns the topics that someone else must create.
func (s *session) findTopics(ctx context.Context) (missing []string, err error) {
	found, err := s.admin.Describe(ctx, topicNames(s.plan)...)
	if err != nil {
		return nil, err
	}
	s.topics.described = found
	for _, name := range readNames(s.plan) {
		if found[name].Partitions == 0 {
			missing = append(missing, name)
		}
	}
	for _, out := range s.plan.Outputs {
		if found[out.Name].Partitions > 0 || out.Name == s.plan.Loop || slices.Contains(missing, out.Name) {
			continue
		}
		if !s.admin.AutoCreate(out.Name) {
			missing = append(missing, out.Name)
			continue
		}
		created, err := s.admin.Await(ctx, out.Name)
		if err != nil {
			return nil, err
		}
		found[out.Name] = created[out.Name]
	}
	if len(missing) > 0 {
		return missing, nil
	}
	if err := checkCopartitioned(s.plan, found); err != nil {
		return nil, err
	}
	if s.plan.Table != nil {
		if err := s.checkTable(ctx); err != nil {
			return nil, err
		}
	}
	for _, name := range ownNames(s.plan) {
		if found[name].Partitions == 0 {
			if err := s.createTopic(ctx, name); err != nil {
				return nil, err
			}
		}
	}
	return nil, checkCopartitioned(s.plan, found) // someone else may have been first
}

func (s *session) createTopic(ctx context.Context, name string) error {
	// The brokers' default is often one replica, which would make our topic the weakest link.
	found := s.topics.described
	topic := kafka.Topic{Name: name, Partitions: found[s.plan.Inputs[0].Name].Partitions}
	for _, input := range s.plan.InputNames() {
		topic.Replicas = max(topic.Replicas, found[input].Replicas)
	}
	settings := map[string]string{
		"cleanup.policy":        "compact",
		"min.compaction.lag.ms": strconv.FormatInt(compactionLag.Milliseconds(), 10),
		"delete.retention.ms":   strconv.FormatInt(tombstoneRetention.Milliseconds(), 10),
	}
	if name == s.plan.Loop {
		var err error
		if settings, err = s.loopSettings(ctx); err != nil {
			return err
		}
	}
	if err := s.admin.Create(ctx, topic, settings); err != nil {
		return err
	}
	s.cfg.Logger.Info("created a topic", "topic", name, "partitions", topic.Partitions, "replicas", topic.Replicas)
	created, err := s.admin.Await(ctx, name)
	found[name] = created[name]
	return err
}

func checkCopartitioned(p plan.Plan, found map[string]kafka.Topic) error {
	first := found[p.Inputs[0].Name]
	for _, name := range copartitionedNames(p) {
		if t := found[name]; t.Partitions != 0 && t.Partitions != first.Partitions {
			return &graph.TopicError{Topic: t.Name, Reason: fmt.Sprintf(
				"has %d partitions and topic %s has %d, but a table, its inputs and their joins need the same number",
				t.Partitions, first.Name, first.Partitions)}
		}
	}
	return nil
}
