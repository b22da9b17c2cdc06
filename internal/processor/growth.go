package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	handler "github.com/goka/goka/context"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
)

// checkCounts returns an error if a topic has grown that must not.
func (s *session) checkCounts(ctx context.Context) error {
	names := s.inAllNodes(copartitionedNames)
	found, err := s.admin.Describe(ctx, names...)
	for i := 0; err == nil && i < len(names); i++ {
		err = s.checkGrowth(found[names[i]])
	}
	return err
}

func (s *session) checkGrowth(is kafka.Topic) error {
	was := s.topics.described[is.Name]
	if is.Partitions <= was.Partitions {
		return nil
	}
	if s.topology.IsApp() && (is.Name == s.topology.Tasks || s.nodeOf(is.Name) == s.nodes[0]) { // no state is in their partitions
		return fmt.Errorf("%w: topic %s has grown to %d partitions", errOtherLayout, is.Name, is.Partitions)
	}
	for _, n := range s.nodes {
		if p := n.Node; slices.Contains(copartitionedNames(p), is.Name) {
			return &graph.TopicError{Topic: is.Name, Reason: fmt.Sprintf(
				"has grown to %d partitions, but table %s was built on %d, so keys would miss their state",
				is.Partitions, append(ownNames(p), topology.Names(p.Joins...)...)[0], was.Partitions) + s.wayOn(p, is)}
		}
	}
	return nil
}

// wayOn says how a group follows the largest of the topics that must have one count. It is empty before the group has a table.
func (s *session) wayOn(p *topology.Node, largest kafka.Topic) string {
	switch {
	case p.Table == nil || s.topics.described[p.Table.Name].Partitions == 0:
		return ""
	case s.topology.IsApp():
		return fmt.Sprintf(`. Stop all instances, and to build all stages again run "goka reset -to earliest -empty-app -execute %s"`, s.topology.Group)
	}
	// Where any partitioner works, the table's keys tell the tool more than the declaration does.
	partitioner := ""
	if in := placingInput(p); in.CheckKeys || s.topics.described[p.Table.Name].Partitions == 1 {
		partitioner = in.Partitioner.Name()
	}
	before := "Stop all instances"
	if joins := topology.Names(p.Joins...); slices.Contains(joins, largest.Name) {
		before += ", give the inputs and all joined tables that count"
	} else if len(joins) > 0 {
		before += ", give all joined tables that count"
	}
	return fmt.Sprintf(". %s, and run %q", before, record.RepartitionCommand(s.topology.Group, largest.Partitions, partitioner))
}

// largestCopartitioned returns the first of those that have the most partitions.
func (s *session) largestCopartitioned(p *topology.Node) (largest kafka.Topic) {
	for _, name := range copartitionedNames(p) {
		if t := s.topics.described[name]; t.Partitions > largest.Partitions {
			largest = t
		}
	}
	return largest
}

// explainMisplaced finds out why a key has come to another partition than its state is in. It returns other failures as they are.
func (s *session) explainMisplaced(failure error) error {
	message, ok := errors.AsType[*handler.MessageError](failure)
	if !ok || !errors.Is(failure, record.ErrMisplacedKey) {
		return failure
	}
	ctx, cancel := context.WithTimeout(s.ctx, metadataLag)
	defer cancel()
	for again := true; again; again = wait.Sleep(ctx, metadataLag/4) == nil {
		if grown, ok := errors.AsType[*graph.TopicError](s.checkCounts(ctx)); ok {
			return grown
		}
	}
	for _, in := range s.nodes[0].reads {
		if in.Name == message.Topic && in.MovedBy != "" {
			return fmt.Errorf("%w. If a producer had not seen the added partitions yet, stop all instances once it has, and run %q", failure,
				record.RepartitionCommand(s.topology.Group, s.topics.described[in.Name].Partitions, in.MovedBy))
		}
	}
	return failure
}

// isAdded reports whether an input of a graph without a table has gained a partition since the group began to read it.
func (s *session) isAdded(p kafka.Partition) bool {
	former, known := s.topics.formerCounts[p.Topic]
	return p.Number >= s.topics.described[p.Topic].Partitions || known && p.Number >= former
}
