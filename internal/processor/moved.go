package processor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// findInputs gives each stage the inputs that its tasks read. They are the graph's, as far as the commits say nothing
// else. After the tool has moved the table, their keys are checked, and they may have backlogs.
func (s *session) findInputs(ctx context.Context) error {
	n := s.nodes[0] // an app's others are never moved
	inputs, backlogs := slices.Clone(n.Inputs), map[string]topology.Input{}
	s.topics.formerCounts = map[string]int32{}
	for _, c := range s.ofNode(n.Node, s.topics.commits) {
		m, _, _ := record.ParseMetadata(c.Metadata) // a task reports what cannot be read
		if m.Unfinished != nil {                    // the tool may yet add a backlog
			return m.Unfinished.Refusal(s.topology.Group)
		}
		if former, known := s.topics.formerCounts[c.Topic]; m.InputPartitions > 0 && (!known || m.InputPartitions < former) {
			s.topics.formerCounts[c.Topic] = m.InputPartitions
		}
		in := &inputs[slices.Index(n.InputNames(), c.Topic)]
		if partitioner, moved := record.PartitionerNamed(m.MovedBy); moved && n.Table != nil && !in.Rekeyed {
			if in.MovedBy = m.MovedBy; !in.CheckKeys {
				in.CheckKeys, in.Partitioner = true, partitioner
			}
		}
		if m.Backlog != "" {
			backlogs[m.Backlog] = backlogOf(*in, m.Backlog)
		}
	}
	names := slices.Sorted(maps.Keys(backlogs))
	found, err := s.admin.Describe(ctx, names...)
	if err != nil {
		return err
	}
	for _, name := range names {
		if n.Table == nil || found[name].Partitions == 0 {
			return &graph.TopicError{Topic: name, Reason: fmt.Sprintf(`was given the unhandled messages of topic %s when the table was moved, `+
				`and it or the graph's table is gone: choose new offsets with "goka reset"`, backlogs[name].BacklogOf)}
		}
		s.topics.described[name], inputs = found[name], append(inputs, backlogs[name])
	}
	n.reads = inputs
	return nil
}

// backlogOf returns an input with the same handler. It takes no part in event time, which stands still until it is done.
func backlogOf(in topology.Input, topic string) topology.Input {
	return topology.Input{
		Topic: topology.Topic{Name: topic, Partitioner: in.Partitioner}, BacklogOf: in.Name, Start: topology.Earliest, CheckKeys: in.CheckKeys,
		EventTime: in.EventTime, Call: in.Call, CallLimit: in.CallLimit, Batch: in.Batch,
		Handle: func(f *frame.Frame) error {
			f.Watermark = max(f.Watermark, f.Record.FormerWatermark()) // so that no window of the key opens again
			return in.Handle(f)
		},
	}
}

func (n *node) backlogNames() (names []string) {
	for _, in := range n.reads {
		if in.BacklogOf != "" {
			names = append(names, in.Name)
		}
	}
	return names
}
