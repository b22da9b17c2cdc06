package graph

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

func compile[S any](graph any) (topology.Plan, error) {
	g := graph.(*Graph[S])
	p := &topology.Plan{Group: g.group, IDs: g.ids, Decide: g.decide}
	problems := slices.Clone(g.mistakes)
	if g.group == "" {
		problems = append(problems, errors.New("the group has no name"))
	}
	if g.table != nil {
		p.Table = new(topology.TopicOf(g.table))
		problems = append(problems, p.Table.Err)
	}
	if len(g.inputs) == 0 {
		problems = append(problems, errors.New("there is no input"))
	}
	if slices.ContainsFunc(g.middleware, func(m context.Middleware) bool { return m == nil }) {
		problems = append(problems, errors.New("a middleware is nil"))
	}
	problems = append(problems,
		declareAll(&p.Outputs, g.outputs, "an output"), declareAll(&p.Joins, g.joins, "a join"),
		declareAll(&p.Lookups, g.lookups, "a lookup"), addInputs(p, g), addTime(p, g), addCollections(p, g.collections))
	for _, pattern := range g.patterns {
		compiled, err := compilePattern(pattern)
		p.Patterns, problems = append(p.Patterns, compiled), append(problems, err)
	}
	err := errors.Join(problems...)
	if err == nil {
		err = cmp.Or(checkRoles(p), separatePatterns(p))
	}
	if err != nil {
		return topology.Plan{}, fmt.Errorf("graph %q: %w", g.group, err)
	}
	return *p, nil
}

func declareAll[T context.Topic](declared *[]topology.Topic, topics []T, role string) (err error) {
	for _, t := range topics {
		if any(t) == nil {
			return fmt.Errorf("%s is nil", role)
		}
		*declared, err = append(*declared, topology.TopicOf(t)), errors.Join(err, topology.TopicOf(t).Err)
	}
	return err
}

func compileEdge[S any](g *Graph[S], input Edge[S]) (edge, error) {
	if input == nil {
		return edge{}, errors.New("an input is nil")
	}
	return input.compile(g)
}

func addInputs[S any](p *topology.Plan, g *Graph[S]) (err error) {
	rekeyed := map[string]*topology.Input{}
	meeting := slices.Clone(p.Joins) // the topics in which a key must have one partition number
	shared := len(p.Joins) > 0 || p.Table != nil
	for _, input := range g.inputs {
		e, problem := compileEdge(g, input)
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

// checkRoles lets a topic be read in one way only, and written in one way only.
func checkRoles(p *topology.Plan) error {
	type use struct {
		role  string
		names []string
	}
	var table []string
	if p.Table != nil {
		table = []string{p.Table.Name}
		checksums := map[record.InputID]string{}
		for _, name := range p.InputNames() {
			if other := checksums[record.IDOf(name)]; other != "" && other != name {
				return fmt.Errorf("the changelog cannot tell inputs %s and %s apart, since their names have one checksum", other, name)
			}
			checksums[record.IDOf(name)] = name
		}
	}
	for _, uses := range [][]use{
		{{"the group's table", table}, {"an input", p.InputNames()}, {"a join", topology.Names(p.Joins...)}, {"a lookup", topology.Names(p.Lookups...)}},
		{{"the group's table", table}, {"an output", topology.Names(p.Outputs...)}},
	} {
		roles := map[string]string{}
		for _, u := range uses {
			for _, name := range u.names {
				if earlier := roles[name]; earlier == u.role {
					return fmt.Errorf("topic %s is %s twice", name, u.role)
				} else if earlier != "" {
					return fmt.Errorf("topic %s is both %s and %s", name, earlier, u.role)
				}
				roles[name] = u.role
			}
		}
	}
	return nil
}
