// Package graph describes a processor: its streams, its table and the handlers
// between them. It does no I/O. Applications use the aliases in package goka.
package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/record"
)

// None is the state type of a graph without a table.
type None struct{}

// A Graph is a consumer group's inputs, outputs and table. Its handlers keep
// state of type S.
type Graph[S any] struct {
	group   string
	table   Topic // nil for a stateless graph
	state   codec.Codec[S]
	inputs  []Edge[S]
	outputs []Topic
}

// Define starts the graph of a group that keeps its state in table. No other
// group may write to that table.
func Define[S any](group string, table Table[S]) *Graph[S] {
	return &Graph[S]{group: group, table: table, state: table.codec}
}

// Stateless starts the graph of a group that has no table.
func Stateless(group string) *Graph[None] {
	return &Graph[None]{group: group, state: codec.JSON[None]()}
}

// Input adds inputs, made by [On]. In a graph with a table they must have the
// same number of partitions and the same partitioner.
func (g *Graph[S]) Input(inputs ...Edge[S]) *Graph[S] {
	g.inputs = append(g.inputs, inputs...)
	return g
}

// Output declares topics that the handlers emit to.
func (g *Graph[S]) Output(outputs ...Topic) *Graph[S] {
	g.outputs = append(g.outputs, outputs...)
	return g
}

var errUndeclared = errors.New("a stream or table was not made by NewStream or NewTable")

// Compile validates g and fills in p. It is the library's own plumbing:
// applications have no plan to give it.
func Compile[S any](g *Graph[S], p *plan.Plan) error {
	if g == nil {
		return errors.New("the graph is nil")
	}
	*p = plan.Plan{Group: g.group}
	var problems []error
	if g.group == "" {
		problems = append(problems, errors.New("the group has no name"))
	}
	if g.table != nil {
		p.Table = new(g.table.declaration())
		problems = append(problems, p.Table.Err)
	}
	if len(g.inputs) == 0 {
		problems = append(problems, errors.New("there is no input"))
	}
	for _, edge := range g.inputs {
		problems = append(problems, addInput(p, edge, g.state))
	}
	for _, output := range g.outputs {
		problems = append(problems, addOutput(p, output))
	}
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("graph %q: %w", g.group, err)
	}
	return nil
}

func addInput[S any](p *plan.Plan, edge Edge[S], state codec.Codec[S]) error {
	if edge == nil {
		return errors.New("an input is nil")
	}
	in, err := edge.compile(state)
	if err != nil {
		return err
	}
	if p.Table != nil && in.Name == p.Table.Name {
		return fmt.Errorf("topic %s is both the group's table and an input", in.Name)
	}
	for _, other := range p.Inputs {
		switch {
		case other.Name == in.Name:
			return fmt.Errorf("topic %s is an input twice", in.Name)
		case p.Table == nil:
		case other.Partitioner != in.Partitioner:
			return fmt.Errorf("inputs that share a table need one partitioner, but %s has %s and %s has %s",
				other.Name, other.Partitioner, in.Name, in.Partitioner)
		case record.IDOf(other.Name) == record.IDOf(in.Name):
			return fmt.Errorf("the changelog cannot tell inputs %s and %s apart, since their names have one checksum",
				other.Name, in.Name)
		}
	}
	p.Inputs = append(p.Inputs, in)
	return nil
}

func addOutput(p *plan.Plan, output Topic) error {
	if output == nil {
		return errors.New("an output is nil")
	}
	out := output.declaration()
	switch {
	case out.Err != nil:
		return out.Err
	case p.Table != nil && out.Name == p.Table.Name:
		return fmt.Errorf("topic %s is both the group's table and an output: change the table with SetValue", out.Name)
	case slices.ContainsFunc(p.Outputs, func(other plan.Topic) bool { return other.Name == out.Name }):
		return fmt.Errorf("topic %s is an output twice", out.Name)
	}
	p.Outputs = append(p.Outputs, out)
	return nil
}
