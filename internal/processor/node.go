package processor

import (
	"slices"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/storage"
)

// A node is one of the topology's, with what a session has opened for it. No two read the same topic.
type node struct {
	*topology.Node                  // of the layout, once the session has one
	reads          []topology.Input // its inputs as the tasks read them; see findInputs
	store          storage.Store    // of the table, if there is one
	copies         []*replica.Copy  // the joins, and then the lookups
	targets        frame.Targets

	deleteRetention, compactionLag time.Duration // of the table's topic
}

// first returns the graph, or an app's sources.
func (s *session) first() *topology.Node { return s.nodes[0].Node }

// place lays the topology out on the topics as they are described.
func (s *session) place() {
	counts := map[string]int32{}
	for name, topic := range s.topics.described {
		counts[name] = topic.Partitions
	}
	s.layout = s.topology.Place(counts)
	for i, n := range s.layout.Nodes {
		s.nodes[i].Node, s.nodes[i].reads = n, n.Inputs
	}
}

// hasOwnTasks reports whether the group subscribes to a topic of its own, and not to its inputs.
func (s *session) hasOwnTasks() bool { return s.topology.IsApp() || s.first().Table != nil }

// taskOf returns nil for a partition that this layout has no task for.
func (s *session) taskOf(p kafka.Partition) *topology.Task {
	if s.hasOwnTasks() {
		if p.Topic != s.layout.Subscription()[0] || p.Number >= s.topics.described[p.Topic].Partitions {
			return nil // it has grown, which the watch will notice
		}
		task := s.layout.Task(p.Number)
		if !s.topology.IsApp() {
			task.Parts[0].Inputs = s.nodes[0].reads
		}
		return task
	}
	in, matches := s.first().Match(p.Topic)
	if i := slices.Index(s.first().InputNames(), p.Topic); i >= 0 {
		if in = s.nodes[0].reads[i]; s.isAdded(p) {
			in.Start = topology.Earliest // all of it is new
		}
	} else if !matches {
		return nil
	}
	return s.layout.InputTask(in, p.Number)
}

// nodeOf returns the node that reads a topic or has it as its table, or nil.
func (s *session) nodeOf(topic string) *node {
	for _, n := range s.nodes {
		if n.Table != nil && n.Table.Name == topic || slices.ContainsFunc(n.reads, func(in topology.Input) bool { return in.Name == topic }) || s.matches(topic) {
			return n
		}
	}
	return nil
}

// tasksTopic returns the one that an app subscribes to, or none.
func (s *session) tasksTopic() []string {
	if s.topology.IsApp() {
		return []string{s.topology.Tasks}
	}
	return nil
}

// inAllNodes returns the names that a function gives for each node.
func (s *session) inAllNodes(names func(*topology.Node) []string) (all []string) {
	for _, n := range s.nodes {
		all = append(all, names(n.Node)...)
	}
	return all
}

func (s *session) allCopies() (all []*replica.Copy) {
	for _, n := range s.nodes {
		all = append(all, n.copies...)
	}
	return all
}

func copyNames(p *topology.Node) []string { return topology.Names(p.Copies()...) }

func outputNames(p *topology.Node) []string { return topology.Names(p.Outputs...) }

// readNames returns the topics that are read, and that someone else must create.
func readNames(p *topology.Node) []string {
	return slices.DeleteFunc(append(p.InputNames(), copyNames(p)...), func(name string) bool { return slices.Contains(innerNames(p), name) })
}

func topicNames(p *topology.Node) []string {
	return slices.Concat(readNames(p), outputNames(p), ownNames(p))
}

// innerNames returns the loop, or a stage's inboxes.
func innerNames(p *topology.Node) (names []string) {
	for _, in := range p.Inputs {
		if in.Kind != topology.External && !in.Wiring.NoTopic {
			names = append(names, in.Name)
		}
	}
	return names
}

// ownNames returns the topics that the processor creates, the table first.
func ownNames(p *topology.Node) []string {
	if p.Table == nil {
		return nil
	}
	return append([]string{p.Table.Name}, innerNames(p)...)
}

// copartitionedNames returns the topics that need one partition count, an input first.
func copartitionedNames(p *topology.Node) []string {
	if p.Table == nil && len(p.Joins) == 0 {
		return nil
	}
	return slices.Concat(p.InputNames(), topology.Names(p.Joins...), ownNames(p))
}
