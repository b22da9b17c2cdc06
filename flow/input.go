package flow

import (
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wiring"
)

// An input is a source, or an inlet: a way into a stage. An inlet takes
// bytes, so its stage gets its own copy of a value, as the codec decodes it.
type input struct {
	stage    *stage
	declared topology.Topic
	format   *format
	writes   []string // the topics and inlets that its own handler sends to
	handle   func(*frame.Frame, []goka.Middleware, message) error

	// These are for a source.
	timeOf      func(value any) time.Time // nil if the record's timestamp is the event time
	refusesNull bool

	// These are for an inlet.
	edges     []edge // one for each input that sends to it
	branch    uint32 // of the steps that lead to it
	takesRows bool
	goesFirst bool // it is the table in a join with a stream
}

func (app *App) addSource(topic goka.Topic, c *format) (*input, *node) {
	in := &input{stage: app.sources, declared: topology.TopicOf(topic), format: c}
	known := slices.ContainsFunc(app.sources.inputs, func(other *input) bool { return other.name() == in.name() })
	app.require(!known, "topic %s is brought into the app twice: use the first stream or table for all that needs it", in.name())
	app.sources.inputs = append(app.sources.inputs, in)
	out := &node{lineage: lineage{app: app, origin: in.name(), edges: []edge{{sender: in, key: topology.UnknownKey}}}, format: c}
	in.bind(out.push)
	return in, out
}

func (s *stage) addInlet(part string, c *format) *input {
	in := &input{stage: s, declared: topology.Topic{Name: s.topic + "." + part}, format: c}
	s.inputs = append(s.inputs, in)
	return in
}

// takeStream adds an inlet for a node's events.
func (s *stage) takeStream(part string, from *node) *input {
	s.followsPolicy = true
	return s.take(part, from)
}

// takeTable adds an inlet for a node's rows.
func (s *stage) takeTable(part string, from *node) *input {
	in := s.take(part, from)
	in.takesRows = true
	return in
}

func (s *stage) take(part string, from *node) *input {
	in := s.addInlet(part, from.format)
	if from.app != s.app {
		s.app.require(false, "stage %s takes %s, which belongs to app %s", s.name, from.origin, from.app.name)
		return in
	}
	in.sentBy(from.edges...)
	in.branch, s.lateBy = from.checksum(), max(s.lateBy, from.lateBy)
	from.then(in.send)
	return in
}

func (in *input) name() string { return in.declared.Name }

func (in *input) addOutput(topic topology.Topic) {
	in.stage.outputs, in.writes = withOutput(in.stage.outputs, topic), append(in.writes, topic.Name)
}

// sentBy declares the inputs whose handlers call send.
func (in *input) sentBy(edges ...edge) {
	in.edges = joinEdges(in.edges, edges...)
	for _, e := range edges {
		if e.timeless { // the commits do not say that an inlet feeds itself
			in.stage.outputs = withOutput(in.stage.outputs, in.declared)
		} else {
			e.sender.addOutput(in.declared)
		}
	}
}

func (in *input) send(f *frame.Frame, m message) {
	if m.keyless {
		f.Fail(fmt.Errorf("flow: the key is null, but stage %s keeps its state by key: give the message one with KeyBy", in.stage.name))
	} else if data, ok := m.bytesIn(f, in.format, in.name()); ok {
		m.emit(f, &in.declared, data, false)
	}
}

// sendBytes is for what one stage of an operator sends to another.
func (in *input) sendBytes(f *frame.Frame, key string, at time.Time, value []byte) {
	message{key: key, at: at}.emit(f, &in.declared, value, false)
}

// bind gives the input a handler that needs no context.
func (in *input) bind(handler step) {
	in.handle = func(f *frame.Frame, middleware []goka.Middleware, m message) error {
		if len(middleware) > 0 {
			return wiring.RunOnFrame(f, middleware, func() { handler(f, m) })
		}
		handler(f, m)
		return nil
	}
}

func (in *input) erased(middleware []goka.Middleware) topology.Input {
	erased := topology.Input{Topic: in.declared, Start: topology.Earliest, Dated: in.isSource(), Writes: in.writes}
	if !in.isSource() {
		erased.Kind, erased.CheckKeys = topology.Inlet, len(in.stage.inputs) > 1
		erased.Takes = topology.Takes{Reads: in.format.description, Branch: in.branch, Rows: in.takesRows, First: in.goesFirst}
	}
	for _, e := range in.edges {
		if !e.timeless {
			erased.Takes.Edges = append(erased.Takes.Edges, topology.Edge{From: e.sender.name(), Key: e.key, FansOut: e.fansOut, Unchained: e.broken})
		}
	}
	erased.Handle = func(f *frame.Frame) error {
		m, err := in.read(f)
		if err != nil {
			return err
		}
		return in.handle(f, middleware, m)
	}
	if in.timeOf != nil {
		erased.EventTime = in.eventTime
	}
	return erased
}

// read takes a null value as the deletion of a row.
func (in *input) read(f *frame.Frame) (m message, err error) {
	switch {
	case f.Record.Value == nil && in.refusesNull:
		return m, wiring.ErrNull
	case f.Record.Value == nil:
		return deletionOf(f), nil
	}
	m = messageOf(f, payload{encoded: f.Record.Value, format: in.format, asRead: true})
	if in.timeOf != nil {
		m.value = f.Message
	}
	if m.value == nil && in.format.decode != nil {
		m.value, err = in.format.decode(m.encoded)
	}
	return m, wiring.DecodingFailure(err)
}

func (in *input) eventTime(r *record.Record) topology.Timed {
	if r.Value == nil {
		return topology.Timed{}
	}
	value, err := in.format.decode(r.Value)
	if err != nil {
		return topology.Timed{Err: wiring.DecodingFailure(err)}
	}
	return wiring.Timed(value, in.timeOf(value))
}

func (in *input) isSource() bool { return in.stage == in.stage.app.sources }
