// Package graph describes a processor: its streams, its table and the handlers
// between them. It does no I/O. Applications use the aliases in package goka.
package graph

import (
	"fmt"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wiring"
)

// None is the state type of a graph without a table.
type None struct{}

// A Graph is a consumer group's inputs, outputs and table. Its handlers keep
// state of type S.
//
// Its methods change it, and return it for chaining. Mistakes are reported by goka.NewProcessor.
type Graph[S any] struct {
	compiler
	group string
	table context.Topic // nil for a stateless graph
	state codec.Codec[S]

	inputs, loops  []Edge[S]
	outputs        []context.Topic
	patterns       []string
	joins, lookups []TableTopic
	collections    []Collection

	ids        bool
	middleware []context.Middleware
	decide     func(*frame.Frame, int, error) topology.Decision

	time         topology.Time
	onTimer      func(*context.Context[S], context.Timer) error
	futurePolicy FuturePolicy

	mistakes []error
}

type compiler = topology.Compiler

func newGraph[S any](group string, table context.Topic, state codec.Codec[S]) *Graph[S] {
	return &Graph[S]{compiler: topology.NewCompiler(compile[S]), group: group, table: table, state: state, time: wiring.DefaultTime()}
}

func (g *Graph[S]) setOnce(method string, wasSet, isNil bool) {
	if wasSet {
		g.mistakes = append(g.mistakes, fmt.Errorf("%s was called twice, but a graph has only one such function", method))
	} else if isNil {
		g.mistakes = append(g.mistakes, fmt.Errorf("%s was given nil", method))
	}
}

// Define starts the graph of a group that keeps its state in table. No other
// group may write to that table.
func Define[S any](group string, table Table[S]) *Graph[S] {
	return newGraph(group, table, table.codec)
}

// Stateless starts the graph of a group that has no table.
func Stateless(group string) *Graph[None] {
	return newGraph(group, nil, codec.JSON[None]())
}

// Input adds inputs, made by [On], [OnAsync] or [OnBatch]. In a graph with a table they must
// have the same number of partitions and the same partitioner.
func (g *Graph[S]) Input(inputs ...Edge[S]) *Graph[S] {
	g.inputs = append(g.inputs, inputs...)
	return g
}

// Output declares topics that the handlers emit to.
func (g *Graph[S]) Output(outputs ...context.Topic) *Graph[S] {
	g.outputs = append(g.outputs, outputs...)
	return g
}

// OutputPattern lets handlers emit to any topic whose whole name matches a
// regular expression. Such a topic must exist, and is looked up when it is first
// used. A processor uses at most 1,000 of them.
func (g *Graph[S]) OutputPattern(pattern string) *Graph[S] {
	g.patterns = append(g.patterns, pattern)
	return g
}

// EmitIDs gives each emitted message an id that is the same when its input is
// handled again, so that a receiver can drop repeats with [Input.Dedup]. A graph
// whose replay could send other messages then runs with transactions: see goka.WithAtLeastOnce.
func (g *Graph[S]) EmitIDs() *Graph[S] {
	g.ids = true
	return g
}
