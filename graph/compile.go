package graph

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

func compile(graph anyGraph) (*topology.Topology, error) {
	g := graph.definition()
	p := &topology.Node{IDs: g.ids, Decide: g.decide}
	problems := slices.Clone(g.mistakes)
	if g.group == "" {
		problems = append(problems, errors.New("the group has no name"))
	}
	if g.table != nil {
		p.Table = new(topology.TopicOf(g.table))
		problems = append(problems, p.Table.Err)
	}
	problems = append(problems, handlers.CheckHandlers(len(g.inputs), g.middleware),
		handlers.AddTopics(&p.Outputs, g.outputs, "an output"), handlers.AddTopics(&p.Joins, g.joins, "a join"),
		handlers.AddTopics(&p.Lookups, g.lookups, "a lookup"), addInputs(p, g), addTime(p, g), handlers.AddCollections(p, g.collections))
	for _, pattern := range g.patterns {
		compiled, err := topology.CompilePattern(pattern)
		p.Patterns, problems = append(p.Patterns, compiled), append(problems, err)
	}
	t, err := &topology.Topology{Group: g.group, Nodes: []*topology.Node{p}}, errors.Join(problems...)
	if err == nil {
		err = cmp.Or(handlers.CheckRoles(p), separatePatterns(t))
	}
	if err != nil {
		return nil, fmt.Errorf("graph %q: %w", g.group, err)
	}
	return t, nil
}

func addInputs(p *topology.Node, g *definition) (err error) {
	rekeyed := map[string]*topology.Input{}
	meeting := slices.Clone(p.Joins) // the topics in which a key must have one partition number
	shared := len(p.Joins) > 0 || p.Table != nil
	for _, input := range g.inputs {
		e, problem := input.compile(g)
		err = errors.Join(err, problem)
		if problem != nil {
			continue
		}
		e.CheckKeys = shared && e.afterLoop == nil
		if e.CheckKeys {
			meeting = append(meeting, e.Topic)
		} else if e.afterLoop != nil {
			rekeyed[e.Name] = e.afterLoop
		}
		p.Inputs, p.Dedups = append(p.Inputs, e.Input), p.Dedups || e.dedups
	}
	var partitioner record.Partitioner
	for _, t := range meeting {
		partitioner = meeting[0].Partitioner
		if t.Partitioner != partitioner {
			return fmt.Errorf("inputs and joins that share keys need one partitioner, but %s has %s and %s has %s",
				meeting[0].Name, partitioner, t.Name, t.Partitioner)
		}
	}
	err = errors.Join(err, addLoop(p, g, rekeyed, partitioner))
	if len(p.Inputs) == 1 && len(p.Joins) == 0 {
		p.Inputs[0].CheckKeys = false // nothing has to meet, so any partitioner works
	}
	return err
}
