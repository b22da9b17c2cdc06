package processor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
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
	described    map[string]kafka.Topic
	firstMatches map[string]kafka.Topic       // see findFirstMatches
	formerCounts map[string]int32             // of the inputs whose commits name one; see isAdded
	limits       map[string]int               // of the topics that we write
	times        map[string]record.TimeLimits // of the outputs
	neverPurged  bool                         // the brokers lack DeleteRecords
	expiring     []string                     // the inner topics that may have a retention
}

// prepareTopics waits for the inputs and outputs, creates the processor's own topics, and checks that they fit.
func (s *session) prepareTopics(ctx context.Context) error {
	for logged := (time.Time{}); ; {
		var missing []string
		err := s.admin.Persist(ctx, func() (err error) {
			if missing, err = s.findTopics(ctx); err != nil || len(missing) > 0 {
				return err
			}
			return s.createTopics(ctx)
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
	found, err := s.admin.Describe(ctx, s.inAllStages(topicNames)...)
	if err != nil {
		return nil, err
	}
	s.topics.described = found
	for _, name := range s.inAllStages(readNames) {
		if found[name].Partitions == 0 {
			missing = append(missing, name)
		}
	}
	own := s.inAllStages(ownNames)
	for _, name := range s.inAllStages(outputNames) {
		if found[name].Partitions > 0 || slices.Contains(own, name) || slices.Contains(missing, name) {
			continue
		}
		exists, err := s.admin.AutoCreate(ctx, name)
		if err != nil {
			return nil, err
		}
		if !exists {
			missing = append(missing, name)
			continue
		}
		created, err := s.admin.Await(ctx, name)
		if err != nil {
			return nil, err
		}
		found[name] = created[name]
	}
	return missing, nil
}

// createTopics makes all its checks first, so that a start which is refused leaves nothing behind.
func (s *session) createTopics(ctx context.Context) error {
	if s.plan.IsApp() {
		if err := s.checkDeploy(ctx); err != nil {
			return err
		}
	}
	for _, st := range s.stages {
		if err := s.checkCopartitioned(st.plan); err != nil {
			return err
		}
		if err := s.checkTable(ctx, st.plan); err != nil {
			return err
		}
	}
	for _, st := range s.stages {
		for _, name := range ownNames(st.plan) {
			if s.topics.described[name].Partitions > 0 {
				continue
			}
			if err := s.createTopic(ctx, st.plan, name); err != nil {
				return err
			}
		}
		if err := s.checkCopartitioned(st.plan); err != nil { // someone else may have been first
			return err
		}
	}
	return nil
}

// createTopic sizes a topic like those that it must fit. The first of an app's stage is like the largest source.
func (s *session) createTopic(ctx context.Context, p *topology.Plan, name string) error {
	found := s.topics.described
	topic := kafka.Topic{Name: name}
	for _, input := range s.stages[0].plan.InputNames() {
		// The brokers' default is often one replica, which would make our topic the weakest link.
		topic.Replicas = max(topic.Replicas, found[input].Replicas)
		topic.Partitions = max(topic.Partitions, found[input].Partitions)
	}
	topic.Partitions = cmp.Or(s.firstCopartitioned(p).Partitions, topic.Partitions)
	settings := kafka.Settings{
		"cleanup.policy":        "compact",
		"min.compaction.lag.ms": strconv.FormatInt(compactionLag.Milliseconds(), 10),
		"delete.retention.ms":   strconv.FormatInt(tombstoneRetention.Milliseconds(), 10),
	}
	var err error
	if name == p.Table.Name {
		err = s.sizeNewTable(ctx, settings)
	} else {
		settings, err = s.innerSettings(ctx)
	}
	if err != nil {
		return err
	}
	allowed, err := s.admin.CreateAsAllowed(ctx, topic, settings)
	if err != nil {
		return err
	}
	if refused := settings.Beyond(allowed); len(refused) > 0 {
		s.cfg.Logger.Warn("the brokers do not allow some settings of a new topic", "topic", name, "refused", refused, "allowed", allowed)
	}
	s.cfg.Logger.Info("created a topic", "topic", name, "partitions", topic.Partitions, "replicas", topic.Replicas)
	created, err := s.admin.Await(ctx, name)
	found[name] = created[name]
	return err
}

// firstCopartitioned returns the first of them that exists, if any.
func (s *session) firstCopartitioned(p *topology.Plan) kafka.Topic {
	for _, name := range copartitionedNames(p) {
		if t := s.topics.described[name]; t.Partitions > 0 {
			return t
		}
	}
	return kafka.Topic{}
}

func (s *session) checkCopartitioned(p *topology.Plan) error {
	first := s.firstCopartitioned(p)
	for _, name := range copartitionedNames(p) {
		if t := s.topics.described[name]; t.Partitions != 0 && t.Partitions != first.Partitions {
			return &graph.TopicError{Topic: t.Name, Reason: fmt.Sprintf(
				"has %d partitions and topic %s has %d, but a table, its inputs and their joins need the same number",
				t.Partitions, first.Name, first.Partitions) + s.wayOn(p, s.largestCopartitioned(p))}
		}
	}
	return nil
}
