package processor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"golang.org/x/time/rate"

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
	commits      []record.Commit              // of the group, for the checks of the start, after which they are dropped
	firstMatches map[string]kafka.Topic       // see findFirstMatches
	formerCounts map[string]int32             // of the inputs whose commits name one; see isAdded
	limits       map[string]int               // of the topics that we write
	times        map[string]record.TimeLimits // of the outputs
	neverPurged  bool                         // the brokers lack DeleteRecords
	expiring     []string                     // the inner topics that may have a retention
}

// prepareTopics waits for the inputs and outputs, creates the processor's own topics, and checks that they fit.
func (s *session) prepareTopics(ctx context.Context) error {
	warning := rate.Sometimes{Interval: missingTopicLog}
	for {
		var missing []string
		err := s.admin.Persist(ctx, func() (err error) {
			if missing, err = s.findTopics(ctx); err != nil || len(missing) > 0 {
				return err
			}
			if s.topics.commits, err = s.allCommits(ctx); err != nil {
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
		warning.Do(func() { s.cfg.Logger.Warn("waiting for topics that do not exist", "topics", missing) })
		if err := wait.Sleep(ctx, missingTopicPoll); err != nil {
			return err
		}
	}
}

// findTopics returns the topics that someone else must create.
func (s *session) findTopics(ctx context.Context) (missing []string, err error) {
	matching, err := s.matchingSources(ctx)
	if err != nil {
		return nil, err
	}
	found, err := s.admin.Describe(ctx, slices.Concat(s.inAllNodes(topicNames), s.topology.OwnTopics(), matching)...)
	if err != nil {
		return nil, err
	}
	s.topics.described = found
	s.place()
	missing = s.unmatchedPatterns()
	for _, name := range s.inAllNodes(readNames) {
		if found[name].Partitions == 0 {
			missing = append(missing, name)
		}
	}
	var coming []string
	own := s.inAllNodes(ownNames)
	for _, name := range s.inAllNodes(outputNames) {
		if found[name].Partitions > 0 || slices.Contains(own, name) || slices.Contains(missing, name) || slices.Contains(coming, name) {
			continue
		}
		switch exists, err := s.admin.AutoCreate(ctx, name); {
		case err != nil:
			return nil, err
		case exists:
			coming = append(coming, name)
		default:
			missing = append(missing, name)
		}
	}
	return missing, s.awaitTopics(ctx, coming)
}

// awaitTopics describes topics that were just created.
func (s *session) awaitTopics(ctx context.Context, names []string) error {
	created, err := s.admin.Await(ctx, names...)
	maps.Copy(s.topics.described, created)
	s.place()
	return err
}

// createTopics makes all its checks first, so that a start which is refused leaves nothing behind.
func (s *session) createTopics(ctx context.Context) error {
	if s.topology.IsApp() {
		if err := s.checkDeploy(s.topics.commits); err != nil {
			return err
		}
	}
	for _, n := range s.nodes {
		if err := s.checkCopartitioned(n.Node); err != nil {
			return err
		}
		if err := s.checkTable(ctx, n.Node, s.topics.commits); err != nil {
			return err
		}
	}
	if err := s.createOwnTopics(ctx); err != nil {
		return err
	}
	for _, n := range s.nodes {
		if err := s.checkCopartitioned(n.Node); err != nil { // someone else may have been first
			return err
		}
	}
	return s.growTasks(ctx)
}

// growTasks gives an app as many tasks as its largest stage has partitions, if that stage's table was created for it.
func (s *session) growTasks(ctx context.Context) error {
	tasks := s.topics.described[s.topology.Tasks]
	if !s.topology.IsApp() || tasks.Partitions >= s.layout.Count {
		return nil
	}
	s.cfg.Logger.Info("adding partitions", "topic", tasks.Name, "to", s.layout.Count)
	err := s.admin.Grow(ctx, tasks.Name, s.layout.Count)
	return &record.TransientError{Err: cmp.Or(err, fmt.Errorf("topic %s has only just grown", tasks.Name))} // so all is described anew
}

// createOwnTopics creates those that are missing, all together.
func (s *session) createOwnTopics(ctx context.Context) error {
	missing := slices.DeleteFunc(append(s.tasksTopic(), s.inAllNodes(ownNames)...), func(name string) bool { return s.topics.described[name].Partitions > 0 })
	if len(missing) == 0 {
		return nil
	}
	sources, err := s.admin.Configurations(ctx, s.sourceNames()...)
	if err != nil {
		return err
	}
	var topics []kafka.NewTopic
	for _, name := range missing {
		topics = append(topics, s.newTopic(name, sources))
	}
	allowed, err := s.admin.CreateAsAllowed(ctx, topics)
	if err != nil {
		return err
	}
	for _, t := range topics {
		if refused := t.Settings.Beyond(allowed[t.Name]); len(refused) > 0 {
			s.cfg.Logger.Warn("the brokers do not allow some settings of a new topic", "topic", t.Name, "refused", refused, "allowed", allowed[t.Name])
		}
		s.cfg.Logger.Info("created a topic", "topic", t.Name, "partitions", t.Partitions, "replicas", t.Replicas)
	}
	return s.awaitTopics(ctx, missing)
}

// newTopic sizes a topic like those that it must fit.
func (s *session) newTopic(name string, sources configurations) kafka.NewTopic {
	topic := kafka.Topic{Name: name, Partitions: s.layout.Count}
	for _, input := range s.first().InputNames() {
		// The brokers' default is often one replica, which would make our topic the weakest link.
		topic.Replicas = max(topic.Replicas, s.topics.described[input].Replicas)
	}
	n := s.nodeOf(name)
	if n == nil { // the topic of an app's tasks, which never gets a record
		return kafka.NewTopic{Topic: topic}
	}
	if topic.Partitions = s.layout.Partitions(n.Node); name == n.Table.Name {
		return kafka.NewTopic{Topic: topic, Settings: s.tableSettings(sources)}
	}
	return kafka.NewTopic{Topic: topic, Settings: s.innerSettings(sources)}
}

// tableSettings returns those of a new table. A graph's starts with the brokers' own limit, which may well be more than its inputs need.
func (s *session) tableSettings(sources configurations) kafka.Settings {
	settings := kafka.Settings{
		"cleanup.policy":        "compact",
		"min.compaction.lag.ms": strconv.FormatInt(compactionLag.Milliseconds(), 10),
		"delete.retention.ms":   strconv.FormatInt(tombstoneRetention.Milliseconds(), 10),
	}
	if s.topology.IsApp() {
		settings["max.message.bytes"] = strconv.Itoa(s.topology.OwnRecordBytes(max(s.largestInput(sources, false), kafka.RecordBytes(0))))
	}
	return settings
}

// firstCopartitioned returns the first of them that exists, if any.
func (s *session) firstCopartitioned(p *topology.Node) kafka.Topic {
	for _, name := range copartitionedNames(p) {
		if t := s.topics.described[name]; t.Partitions > 0 {
			return t
		}
	}
	return kafka.Topic{}
}

func (s *session) checkCopartitioned(p *topology.Node) error {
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
