package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/topology"
)

// NewStreamPattern declares all topics whose whole name matches a regular expression as one stream.
// It can only be a source of an app, or an input of a [Stateless] graph, where a context's Topic says which one a message is from.
//
// A topic that appears later is read from its start, whatever [Input.StartAt] says. One that is deleted does
// not stop the others. A processor reads at most 1,000 topics in this way.
func NewStreamPattern[T any](pattern string, c codec.Codec[T]) Stream[T] {
	declared := topology.Topic{Name: pattern, Err: fmt.Errorf("%q is a pattern, which can only be an input of a stateless graph or a source of an app", pattern)}
	compiled, err := topology.CompilePattern(pattern)
	switch {
	case err != nil:
		declared.Err = err
	case pattern == "" || c == nil:
		declared.Err = fmt.Errorf("pattern %q is empty, or has no codec", pattern)
	default:
		declared.Pattern = compiled
	}
	return Stream[T]{topic[T]{topology.Declare(declared), c}}
}

// separatePatterns leaves only the inputs with a name among the graph's Inputs.
func separatePatterns(t *topology.Topology) error {
	p := t.Nodes[0]
	p.SeparatePatterns()
	if slices.ContainsFunc(p.InputPatterns, func(in topology.Input) bool { return len(p.Joins) > 0 || len(in.Writers) > 0 }) {
		return errors.New("an input by pattern does not go with a join or AlignWith")
	}
	return t.CheckPatterns()
}
