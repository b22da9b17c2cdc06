package graph

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/topology"
)

// NewStreamPattern declares all topics whose whole name matches a regular expression as one stream.
// It can only be an input of a [Stateless] graph, where a context's Topic says which one a message is from.
//
// A topic that appears later is read from its start, whatever [Input.StartAt] says. One that is deleted does
// not stop the others. A processor reads at most 1,000 topics in this way.
func NewStreamPattern[T any](pattern string, c codec.Codec[T]) Stream[T] {
	declared := topology.Topic{Name: pattern, Err: fmt.Errorf("%q is a pattern, which can only be an input of a stateless graph", pattern)}
	compiled, err := compilePattern(pattern)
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

func compilePattern(pattern string) (*regexp.Regexp, error) {
	return regexp.Compile(`^(?:` + pattern + `)$`)
}

// separatePatterns leaves only the inputs with a name among the plan's Inputs.
func separatePatterns(p *topology.Node) error {
	for _, in := range p.Inputs {
		if in.Pattern == nil {
			continue
		}
		if len(p.Joins) > 0 || len(in.Writers) > 0 {
			return errors.New("an input by pattern does not go with a join or AlignWith")
		}
		for _, name := range topology.Names(slices.Concat(p.Outputs, p.Lookups)...) {
			if in.Pattern.MatchString(name) {
				return fmt.Errorf("topic %s is an output or a lookup, and also matches the input %q", name, in.Name)
			}
		}
		p.InputPatterns = append(p.InputPatterns, in)
	}
	p.Inputs = slices.DeleteFunc(p.Inputs, func(in topology.Input) bool { return in.Pattern != nil })
	return nil
}
