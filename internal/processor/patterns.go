package processor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
)

// The processor matches topics itself, and subscribes to their names. librdkafka and the
// brokers have other kinds of regular expression, and would not say which topics are new.

const (
	maxMatchingTopics = 1000

	// Topics are listed after this many commit intervals, within these bounds.
	listCommits     = 5
	minListInterval = 200 * time.Millisecond
	maxListInterval = 10 * time.Second

	// assumedMatchingPartitions sizes the fetches for topics that may yet come.
	assumedMatchingPartitions = 64
)

// hasPatterns is false for an app, whose layout has the topics that match as its sources.
func (s *session) hasPatterns() bool { return !s.topology.IsApp() && len(s.first().InputPatterns) > 0 }

func (s *session) matches(topic string) bool {
	_, matches := s.topology.Match(topic)
	return matches && s.hasPatterns()
}

func (s *session) listMatching(ctx context.Context) ([]string, error) {
	names, err := s.admin.TopicNames(ctx)
	names = slices.DeleteFunc(names, func(name string) bool {
		_, matches := s.topology.Match(name)
		return !matches
	})
	if len(names) > maxMatchingTopics {
		return nil, &graph.TopicError{Topic: names[maxMatchingTopics], Reason: fmt.Sprintf("is one more than the %d inputs that patterns may add", maxMatchingTopics)}
	}
	return names, err
}

// findFirstMatches notes the topics that start at their end. Those are the ones that match when the group first reads its pattern.
func (s *session) findFirstMatches(ctx context.Context) error {
	names, err := s.listMatching(ctx)
	names = slices.DeleteFunc(names, func(name string) bool {
		in, _ := s.first().Match(name)
		return in.Start == topology.Earliest || slices.ContainsFunc(s.topics.commits, func(c record.Commit) bool {
			read, _ := s.first().Match(c.Topic)
			return read.Pattern == in.Pattern
		})
	})
	if err == nil && len(names) > 0 {
		s.cfg.Logger.Warn("the group has no commit in any topic that matches, so StartAt(Latest) skips what these hold", "topics", names)
		s.topics.firstMatches, err = s.admin.Describe(ctx, names...)
	}
	return err
}

// followPatterns keeps the member subscribed to the named inputs and to all that match.
func (s *session) followPatterns(ctx context.Context) error { return s.watchMatching(ctx, s.subscribe) }

// watchMatching passes on the topics that match, at once and whenever they have changed.
func (s *session) watchMatching(ctx context.Context, changed func(names []string) error) error {
	interval := min(max(listCommits*s.cfg.CommitInterval, minListInterval), maxListInterval)
	outage := backoff.New(s.cfg)
	var known []string
	for first := true; first || wait.Sleep(ctx, interval) == nil; first = false {
		var names []string
		err := outage.Retry(ctx, record.IsTransient, func() (err error) {
			names, err = s.listMatching(ctx)
			return err
		})
		outage.Over()
		if err == nil && (first || !slices.Equal(names, known)) {
			known, err = names, changed(names)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) logMatching(matching []string) {
	if len(matching) == 0 {
		s.cfg.Logger.Warn("no topic matches the input patterns yet", "patterns", s.first().InputPatternTexts())
	} else {
		s.cfg.Logger.Info("reading the topics that match", "topics", matching)
	}
}

func (s *session) subscribe(matching []string) error {
	s.logMatching(matching)
	topics := append(s.first().InputNames(), matching...)
	s.readsNothing.Store(len(topics) == 0)
	return s.member.Subscribe(topics)
}

// awaitMatched binds the worker's next task to the topic that has its name now.
func (w *worker) awaitMatched() (kafka.Topic, error) {
	w.matched.Store(nil)
	for name := w.partition.Topic; ; {
		found, err := w.session.admin.Describe(w.stopAsked, name)
		topic := found[name]
		if err == nil && topic.Partitions > w.partition.Number {
			w.matched.Store(&topic)
			return topic, nil
		}
		if err := cmp.Or(err, wait.Sleep(w.stopAsked, missingTopicPoll)); err != nil { // until the group takes the partition away
			return topic, err
		}
	}
}

// surveyMatched is the survey of an input that a pattern has found.
func (w *worker) surveyMatched() error {
	s := w.session
	topic, err := w.awaitMatched()
	if err != nil {
		return err
	}
	first := s.topics.firstMatches[topic.Name]
	survey := engine.Surveyed{
		Commits:  []record.Commit{{Topic: topic.Name, Partition: w.partition.Number}},
		Appeared: w.partition.Number >= first.Partitions || !record.SameTopic(first.ID, topic.ID),
	}
	if err := w.readCommits(survey.Commits); err != nil {
		return err
	}
	if survey.Inputs, err = s.admin.Logs(w.stopAsked, topic, w.partition.Number); err != nil {
		return err
	}
	found, err := s.admin.Describe(w.stopAsked, topic.Name) // last, since the log was given the id from before
	if err = cmp.Or(err, w.checkMatched(found)); err == nil {
		w.post(survey)
	}
	return err
}

// checkMatched returns an error if found shows that the topic of the worker's task is gone.
func (w *worker) checkMatched(found map[string]kafka.Topic) error {
	was := w.matched.Load()
	is, asked := found[w.partition.Topic]
	if was == nil || !asked || is.Partitions > 0 && record.SameTopic(is.ID, was.ID) {
		return nil
	}
	return fmt.Errorf("topic %s: %w", was.Name, record.ErrInputDeleted)
}

// ownedMatches returns the topics that patterns have found, of which this instance reads a partition.
func (s *session) ownedMatches() (names []string) {
	for _, w := range s.owned() {
		if w.matched.Load() != nil {
			names = append(names, w.partition.Topic)
		}
	}
	return names
}

// dropDeleted ends the tasks whose topic is gone, and returns an error if there are any. Their commits would fail those of all others.
func (s *session) dropDeleted(found map[string]kafka.Topic) (deleted error) {
	for _, w := range s.owned() {
		if err := w.checkMatched(found); err != nil {
			s.committer.Drop(w.partition.Topic, w.partition.Number, err)
			w.post(engine.Failed{Err: err})
			deleted = err
		}
	}
	return deleted
}
