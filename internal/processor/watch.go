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
	"github.com/goka/goka/internal/task"
)

const watchInterval = 2 * time.Second

// watch notices what the group and the fetcher keep quiet about: topics that
// change, inputs that are idle, writes to an idle changelog,
// and brokers that stay away.
func (s *session) watch(ctx context.Context) error {
	outage := kafka.NewOutage(s.cfg)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(watchInterval, max(s.plan.Time.IdleTimeout/2, watchInterval/20))):
		}
		err := s.checkTopics(ctx)
		if err == nil {
			err = s.sight(ctx, s.owned()...)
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

// sight tells workers where their topics end.
func (s *session) sight(ctx context.Context, workers ...*worker) error {
	wanted := map[string][]int32{}
	for _, w := range workers {
		for _, in := range w.inputs {
			wanted[in.Name] = append(wanted[in.Name], w.partition.Number)
		}
		if s.plan.Table != nil {
			wanted[w.partition.Topic] = append(wanted[w.partition.Topic], w.partition.Number)
		}
	}
	asked, ends := time.Now(), map[kafka.Partition]int64{}
	for topic, numbers := range wanted {
		found, err := s.admin.Ends(ctx, topic, numbers)
		if err != nil {
			return err
		}
		for i, number := range numbers {
			ends[kafka.Partition{Topic: topic, Number: number}] = found[i]
		}
	}
	for _, w := range workers {
		seen := &sighting{task.Sighting{At: asked, Since: asked}, ends[w.partition]}
		behind := false
		for i, in := range w.inputs {
			end, meter := ends[kafka.Partition{Topic: in.Name, Number: w.partition.Number}], &w.meter.Inputs[i]
			meter.End.Store(end)
			seen.Ends, behind = append(seen.Ends, end), behind || end > max(meter.Marked.Load(), meter.Committed.Load(), 0)
		}
		if behind {
			w.meter.BehindSince.CompareAndSwap(0, asked.UnixMilli())
		} else {
			w.meter.BehindSince.Store(0)
		}
		if last := w.sighted.Load(); last != nil && asked.Sub(last.At) < task.SightingLife {
			seen.Since = last.Since
		}
		w.sighted.Store(seen)
		if a := w.running.Load(); a != nil {
			a.wake.Ring()
		}
	}
	return nil
}
