package processor

import (
	"slices"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/storage"
)

// A stage is one graph of a session. An app has several, which share the session's
// group, clients and budget, and any other processor has one. No two read the same topic.
type stage struct {
	plan                           *topology.Plan
	inputs                         []topology.Input // that its tasks read; see findInputs
	store                          storage.Store    // of the table, if there is one
	copies                         []*replica.Copy  // the joins, and then the lookups
	targets                        frame.Targets
	deleteRetention, compactionLag time.Duration // of the table's topic
}

// weight decides a partition's share of the memory. One of an app's sources needs it only for what it sends.
func (st *stage) weight() int64 {
	if st.plan.Table == nil {
		return 1
	}
	return 4
}

// anchors returns what the group subscribes to. With a table that is its topic
// alone, and the owner of partition N reads partition N of every input. So any
// assignor keeps them together, and a rolling deploy may change the inputs.
func anchors(p *topology.Plan) []string {
	if p.Table != nil {
		return []string{p.Table.Name}
	}
	return p.InputNames()
}

// stageOf returns the stage that reads a topic or has it as its table, or nil.
func (s *session) stageOf(topic string) *stage {
	for _, st := range s.stages {
		if slices.Contains(anchors(st.plan), topic) || slices.ContainsFunc(st.inputs, func(in topology.Input) bool { return in.Name == topic }) || s.matches(topic) {
			return st
		}
	}
	return nil
}

// inAllStages returns the names that a function gives for each stage.
func (s *session) inAllStages(names func(*topology.Plan) []string) (all []string) {
	for _, st := range s.stages {
		all = append(all, names(st.plan)...)
	}
	return all
}

func (s *session) allCopies() (all []*replica.Copy) {
	for _, st := range s.stages {
		all = append(all, st.copies...)
	}
	return all
}

func copyNames(p *topology.Plan) []string { return topology.Names(p.Copies()...) }

func outputNames(p *topology.Plan) []string { return topology.Names(p.Outputs...) }

// readNames returns the topics that are read, and that someone else must create.
func readNames(p *topology.Plan) []string {
	return slices.DeleteFunc(append(p.InputNames(), copyNames(p)...), func(name string) bool { return slices.Contains(innerNames(p), name) })
}

func topicNames(p *topology.Plan) []string {
	return slices.Concat(readNames(p), outputNames(p), ownNames(p))
}

// innerNames returns the loop, or a stage's inboxes.
func innerNames(p *topology.Plan) (names []string) {
	for _, in := range p.Inputs {
		if in.Inner() {
			names = append(names, in.Name)
		}
	}
	return names
}

// ownNames returns the topics that the processor creates, the table first.
func ownNames(p *topology.Plan) []string {
	if p.Table == nil {
		return nil
	}
	return append([]string{p.Table.Name}, innerNames(p)...)
}

// copartitionedNames returns the topics that need one partition count, an input first.
func copartitionedNames(p *topology.Plan) []string {
	if p.Table == nil && len(p.Joins) == 0 {
		return nil
	}
	return slices.Concat(p.InputNames(), topology.Names(p.Joins...), ownNames(p))
}
