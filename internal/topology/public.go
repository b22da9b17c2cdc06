package topology

import "errors"

// A Declared is a public stream or table.
type Declared interface{ declared() Topic }

// A Declaration makes the public type that embeds it a [Declared].
type Declaration struct{ topic Topic }

// Declare returns the declaration of a topic.
func Declare(t Topic) Declaration { return Declaration{t} }

func (d Declaration) declared() Topic { return d.topic }

func (d *Declaration) refuse(err error) { d.topic.Err = err }

var errUndeclared = errors.New("a stream or table was not made by NewStream or NewTable")

// TopicOf returns what a stream or table declares.
func TopicOf(d Declared) Topic {
	if t := d.declared(); t.Name != "" || t.Err != nil {
		return t
	}
	return Topic{Err: errUndeclared}
}

// Refuse has a stream or table fail with err wherever it is used.
func Refuse(d interface{ refuse(error) }, err error) { d.refuse(err) }

// A Definition is a pointer to a public graph or app.
type Definition interface{ compiler() *Compiler }

// A Compiler makes the public type that embeds it a [Definition].
type Compiler struct {
	compile func(Definition) (*Topology, error)
}

// NewCompiler takes the function that validates the definition which embeds the result.
func NewCompiler[D any](compile func(D) (*Topology, error)) Compiler {
	return Compiler{func(d Definition) (*Topology, error) { return compile(d.(D)) }}
}

func (c *Compiler) compiler() *Compiler { return c }

// Delegate has a graph stand for an app, where only a graph is taken.
func Delegate(graph, app Definition) {
	graph.compiler().compile = func(Definition) (*Topology, error) { return app.compiler().compile(app) }
}

// Of returns the topology of a public graph or app.
func Of[D any, P interface {
	*D
	Definition
}](d P) (*Topology, error) {
	if d == nil || d.compiler().compile == nil {
		return nil, errors.New("the graph was not made by Define or Stateless")
	}
	return d.compiler().compile(d)
}
