package flow

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/topology"
)

// A stage is one graph of an app. The first reads all sources. Each other one has a
// table, and reads only inboxes of its own, so its keys are always in the right partition.
type stage struct {
	app   *App
	name  string // as the user has given it; a few operators have several stages
	topic string // what the names of its topics begin with
	keeps string // its operator, and what it stores

	inputs  []*input
	outputs []goka.Topic
	lateBy  time.Duration // the most of what it takes

	followsPolicy bool

	compile func() (topology.Plan, error)
}

// An input is a source or an inbox.
type input struct {
	stage   *stage
	topic   string
	reads   string   // what an inbox holds
	branch  uint32   // of the steps that lead to it
	senders []*input // whose handlers write to an inbox
	writes  []string // the topics that its own handler writes to

	takesRows bool
	goesFirst bool // it is the table in a join with a stream
}

type typedStage[S any] struct {
	*stage
	graph *goka.Graph[S]
	table goka.Table[S]
}

// newStage adds an operator's stage. keeps names the operator, and then what else decides how its state is read.
func newStage[S any](app *App, name string, state codec.Codec[S], keeps ...string) typedStage[S] {
	app.checkName(name)
	app.require(!slices.ContainsFunc(app.stages[1:], func(s *stage) bool { return s.name == name }), "two stages are named %s", name)
	return newTableStage(app, name, app.name+"."+name, state, keeps)
}

// newHelperStage adds one more stage to an operator. It feeds the first, so it is listed before that.
func newHelperStage[S any](of *stage, part string, state codec.Codec[S], keeps ...string) typedStage[S] {
	helper := newTableStage(of.app, of.name, of.topic+"."+part, state, keeps)
	slices.Reverse(of.app.stages[slices.Index(of.app.stages, of):])
	return helper
}

func newTableStage[S any](app *App, name, topic string, state codec.Codec[S], keeps []string) typedStage[S] {
	table := goka.NewTable(topic+".table", state)
	described := fmt.Sprintf("%s(%s)", keeps[0], strings.Join(keeps[1:], ", "))
	s := addStage(app, &stage{name: name, topic: topic, keeps: described}, goka.Define(app.name, table))
	s.table = table
	return s
}

func addStage[S any](app *App, s *stage, graph *goka.Graph[S]) typedStage[S] {
	s.app, app.stages = app, append(app.stages, s)
	s.compile = func() (topology.Plan, error) {
		g := *graph // which a second call finds unchanged
		if app.policy != nil && s.followsPolicy {
			g.OnError(app.policy)
			for _, topic := range app.deadLetters {
				s.addOutput(topic)
			}
		}
		return topology.Of(g.Output(s.outputs...).Use(app.middleware...).IdleTimeout(app.idleTimeout))
	}
	return typedStage[S]{stage: s, graph: graph}
}

func (in *input) addOutput(topic goka.Topic) {
	in.stage.addOutput(topic)
	in.writes = append(in.writes, topic.Name())
}

func (s *stage) addOutput(topic goka.Topic) {
	same := func(other goka.Topic) bool { return other != nil && topology.TopicOf(other) == topology.TopicOf(topic) }
	if topic == nil || !slices.ContainsFunc(s.outputs, same) {
		s.outputs = append(s.outputs, topic)
	}
}

// lineage is that of the stage's results. They come from the handlers of the given inputs.
func (s *stage) lineage(inputs ...*input) lineage {
	return lineage{app: s.app, origin: s.name, inputs: inputs, lateBy: s.lateBy}
}

// An inbox is a topic that leads to a stage.
type inbox[T any] struct {
	*input
	stream goka.Stream[T]
}

func newInbox[T any](s *stage, part string, c codec.Codec[T]) inbox[T] {
	in := inbox[T]{stream: goka.NewStream(s.topic+"."+part, c)}
	in.input = &input{stage: s, topic: in.stream.Name(), reads: describe(c)}
	return in
}

// bind gives an inbox its handler. A null value is the deletion of a row.
func bind[S, T any](s typedStage[S], in inbox[T], handle func(*goka.Context[S], message[T]) error) {
	s.inputs = append(s.inputs, in.input)
	s.graph.Input(goka.On(in.stream, func(ctx *goka.Context[S], value T) error {
		return handle(ctx, decodedMessage(ctx, value, in.stream.Codec()))
	}).OnNull(func(ctx *goka.Context[S]) error { return handle(ctx, deletionOf[T](ctx)) }))
}

// writtenBy declares the inputs whose handlers call send.
func (in inbox[T]) writtenBy(senders ...*input) {
	for _, sender := range senders {
		sender.addOutput(in.stream)
		if !slices.Contains(in.senders, sender) {
			in.senders = append(in.senders, sender)
		}
	}
}

func (in inbox[T]) send(e goka.Event, m message[T]) {
	if m.keyless {
		fail(e, fmt.Errorf("the key is null, but stage %s keeps its state by key: give the message one with KeyBy", in.stage.name))
		return
	}
	m.emitTo(e, in.stream)
}

func (in inbox[T]) takes(from *node[T]) {
	if from.app != in.stage.app {
		in.stage.app.require(false, "stage %s takes %s, which belongs to app %s", in.stage.name, from.origin, from.app.name)
		return
	}
	in.writtenBy(from.inputs...)
	in.branch = from.checksum()
	in.stage.lateBy = max(in.stage.lateBy, from.lateBy)
	from.then(in.send)
}

// streamInbox makes an inbox that takes a stream.
func streamInbox[T any](s *stage, part string, from *Stream[T]) inbox[T] {
	in := newInbox(s, part, from.node.codec)
	in.takes(from.node)
	s.followsPolicy = true
	return in
}

// tableInbox makes an inbox that takes a table's rows.
func tableInbox[T any](s *stage, part string, from *Table[T]) inbox[T] {
	in := newInbox(s, part, from.node.codec)
	in.takes(from.node)
	in.takesRows = true
	return in
}

// fail fails the message at hand, as an Emit does whose value cannot be encoded.
func fail(e goka.Event, err error) {
	frame.Use(e, "flow", func(*frame.Frame) error { return err })
}
