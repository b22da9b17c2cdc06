package processor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/record"
)

const watchInterval = 2 * time.Second

// watch notices what the group and the fetcher keep quiet about: topics that
// change, writes to an idle changelog, and brokers that stay away.
func (s *session) watch(ctx context.Context) error {
	outage := kafka.Outage{Deadline: s.cfg.OutageDeadline, Log: s.cfg.Logger}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchInterval):
		}
		err := s.checkTopics(ctx)
		if err == nil && s.plan.Table != nil {
			err = s.sightLogEnds(ctx)
		}
		if err == nil && !s.isAssigned() { // no commit would notice that the coordinator is gone
			err = s.member.Committed([]record.Commit{{Topic: s.plan.Inputs[0].Name}})
		}
		if err == nil {
			outage.Over()
		} else if kafka.IsTransient(err) {
			err = outage.Endure(ctx, err)
		}
		if err != nil {
			return err
		}
	}
}

func (s *session) checkTopics(ctx context.Context) error {
	routes := s.outputs.all()
	found, err := s.admin.Describe(ctx, slices.AppendSeq(topicNames(s.plan), maps.Keys(routes))...)
	if err != nil {
		return err
	}
	for name, route := range routes {
		if n := found[name].Partitions; n > 0 {
			route.Partitions.Store(n)
		}
	}
	fixed := copartitionedNames(s.plan)
	for _, name := range slices.Concat(s.plan.InputNames(), fixed) {
		was, is := s.topics.described[name], found[name]
		switch {
		case is.Partitions == 0: // or the broker that we asked is behind
			err = &record.TransientError{Err: fmt.Errorf("topic %s: %w", name, kafka.ErrNoTopic)}
		case is.ID != was.ID:
			return &graph.TopicError{Topic: name, Reason: "was deleted and created anew while the processor ran"}
		case fixed != nil && is.Partitions > was.Partitions:
			return &graph.TopicError{Topic: name, Reason: fmt.Sprintf(
				"has grown to %d partitions, but table %s was built on %d, so keys would miss their state",
				is.Partitions, append(ownNames(s.plan), plan.Names(s.plan.Joins...)...)[0], was.Partitions)}
		case is.Leaderless > 0:
			err = &record.TransientError{Err: fmt.Errorf("topic %s has %d partitions without a leader", name, is.Leaderless)}
		}
	}
	return err
}

func (s *session) sightLogEnds(ctx context.Context) error {
	workers := s.owned()
	if len(workers) == 0 {
		return nil
	}
	numbers := make([]int32, len(workers))
	for i, w := range workers {
		numbers[i] = w.partition.Number
	}
	asked := time.Now()
	ends, err := s.admin.Ends(ctx, s.plan.Table.Name, numbers)
	if err != nil {
		return err
	}
	for i, w := range workers {
		w.logEnd.Store(&sighting{ends[i], asked})
	}
	return nil
}
