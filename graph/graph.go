// Package graph describes a processor: its streams, its table and the handlers
// between them. It does no I/O. Applications use the aliases in package goka.
package graph

import (
	"fmt"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/topology"
)

// None is the state type of a graph without a table.
type None struct{}

// A Graph is a consumer group's inputs, outputs and table. Its handlers keep
// state of type S.
//
// Its methods change it, and return it for chaining. Mistakes are reported by goka.NewProcessor.
type Graph[S any] struct {
	compiler
	state codec.Codec[S]
	def   definition
}

type compiler = topology.Compiler

// A definition is a graph with its types erased. Go compiles generic code anew
// for each type, so all that can do without S works on this.
type definition struct {
	group string
	table context.Topic // nil for a stateless graph

	inputs, loops  []erasedInput
	outputs        []context.Topic
	patterns       []string
	joins, lookups []TableTopic
	collections    []Collection

	ids        bool
	middleware []context.Middleware
	decide     func(*frame.Frame, int, error) topology.Decision

	time         eventtime.Settings
	onTimer      func(*frame.Frame, []context.Middleware) error
	futurePolicy FuturePolicy

	mistakes []error
}

// anyGraph is a Graph of any state type.
type anyGraph interface{ definition() *definition }

//lint:ignore U1000 it implements anyGraph, which the linter cannot see through the type parameter
func (g *Graph[S]) definition() *definition { return &g.def }

func define(group string, table context.Topic) (compiler, definition) {
	return topology.NewCompiler(compile), definition{group: group, table: table, time: handlers.DefaultTime()}
}

func (d *definition) setOnce(method string, wasSet, isNil bool) {
	if wasSet {
		d.mistakes = append(d.mistakes, fmt.Errorf("%s was called twice, but a graph has only one such function", method))
	} else if isNil {
		d.mistakes = append(d.mistakes, fmt.Errorf("%s was given nil", method))
	}
}

// Define starts the graph of a group that keeps its state in table. No other
// group may write to that table.
func Define[S any](group string, table Table[S]) *Graph[S] {
	c, def := define(group, table)
	return &Graph[S]{c, table.codec, def}
}

// Stateless starts the graph of a group that has no table.
func Stateless(group string) *Graph[None] {
	c, def := define(group, nil)
	return &Graph[None]{c, codec.JSON[None](), def}
}

// Input adds inputs, made by [On], [OnAsync] or [OnBatch]. In a graph with a table they must
// have the same number of partitions and the same partitioner.
func (g *Graph[S]) Input(inputs ...Edge[S]) *Graph[S] {
	for _, input := range inputs {
		g.def.inputs = append(g.def.inputs, erase(input, g.state))
	}
	return g
}

// Output declares topics that the handlers emit to.
func (g *Graph[S]) Output(outputs ...context.Topic) *Graph[S] {
	g.def.outputs = append(g.def.outputs, outputs...)
	return g
}

// OutputPattern lets handlers emit to any topic whose whole name matches a
// regular expression. Such a topic must exist, and is looked up when it is first
// used. A processor uses at most 1,000 of them.
func (g *Graph[S]) OutputPattern(pattern string) *Graph[S] {
	g.def.patterns = append(g.def.patterns, pattern)
	return g
}

// EmitIDs gives each emitted message an id that is the same when its input is
// handled again, so that a receiver can drop repeats with [Input.Dedup]. A graph
// whose replay could send other messages then runs with transactions: see goka.WithAtLeastOnce.
func (g *Graph[S]) EmitIDs() *Graph[S] {
	g.def.ids = true
	return g
}
