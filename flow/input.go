package flow

import (
	"slices"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// An input is a source or an [inlet].
type input struct {
	stage    *stage
	declared topology.Topic
	format   *format
	writes   []string // the topics and inlets that its own handler sends to
	handle   func(*frame.Frame, []goka.Middleware, message) error

	// These are for a source.
	timeOf      func(value any) (at time.Time, hasOne bool) // nil if the record's timestamp is the event time
	rowTime     *rowTime
	refusesNull bool
	writers     []string   // the groups that it is aligned with
	keys        *keyFormat // nil if a key is its record's bytes

	// These are for an inlet.
	edges     []edge // one for each input that sends to it
	branch    uint32 // of the steps that lead to it
	takesRows bool
	goesFirst bool // it is the table in a join with a stream

	mayMerge   func() topology.Merging // nil if its handler takes no runs
	newPartial func() topology.Partial // nil if its events cannot be combined
	combined   bool                    // they are, now that the app has all its steps
	receivers  []*input                // the inlets that its handler sends to
	shown      bool                    // a step can see each change that its handler makes

	// These are for the inlet of a stage that keeps no state, and waits for another service.
	call          func(*frame.InputPartition, *record.Record) frame.Call
	callLimit     int
	batch         *topology.Batch
	takesNullKeys bool

	// These are for an inlet whose stage, or a later one, keeps each key's later row.
	lanes     *lanes
	later     *laterRows
	relays    bool                                          // its handler passes on each event for itself, whichever came before it
	storedRow func(*frame.Frame) []byte                     // returns the key's row as the inlet was sent it; may be nil
	overtaken func(f *frame.Frame, m message, byTime int64) // is given a row that has lost to a later one; may be nil
}

func (app *App) addSource(topic goka.Topic, c *format, options []SourceOption) (*input, *outlet) {
	in := &input{stage: app.sources, declared: topology.TopicOf(topic), format: c}
	if in.declared.Pattern != nil { // which is one of the two uses that a pattern has
		in.declared.Err = nil
	}
	known := slices.ContainsFunc(app.sources.inputs, func(other *input) bool { return other.name() == in.name() })
	app.require(!known, "topic %s is brought into the app twice: use the first stream or table for all that needs it", in.name())
	app.sources.inputs = append(app.sources.inputs, in)
	out := &outlet{provenance: provenance{app: app, origin: in.name(), edges: []edge{{sender: in, key: topology.UnknownKey}}}, format: c, isSource: true}
	in.bind(out.push)
	in.configure(options)
	if in.keys != nil { // a stage that has stored rows must not go on under other keys
		out.origin += " with " + in.keys.description
		in.bind(in.keys.before(out.push))
	}
	return in, out
}

func (in *input) name() string { return in.declared.Name }

func (in *input) addOutput(topic topology.Topic) {
	in.stage.outputs, in.writes = withOutput(in.stage.outputs, topic), append(in.writes, topic.Name)
}

// bind gives the input a handler that needs no context.
func (in *input) bind(handler step) {
	in.handle = func(f *frame.Frame, middleware []goka.Middleware, m message) error {
		if len(middleware) > 0 {
			return handlers.RunOnFrame(f, middleware, func() { handler(f, m) })
		}
		handler(f, m)
		return nil
	}
}

func (in *input) erased(middleware []goka.Middleware) topology.Input {
	erased := topology.Input{Topic: in.declared, Start: topology.Earliest, Dated: in.isSource(), Writes: in.writes}
	erased.Writers, erased.Call, erased.CallLimit, erased.Batch = in.writers, in.call, in.callLimit, in.batch
	if !in.isSource() {
		erased.Kind, erased.CheckKeys = topology.Inlet, len(in.stage.inputs) > 1
		erased.Takes = topology.Takes{Reads: in.format.description, Branch: in.branch, Rows: in.takesRows, First: in.goesFirst, Merging: in.merging()}
		if in.combined = erased.Takes.Merging == topology.Combined; in.combined {
			erased.NewPartial = in.newPartial
		}
	}
	for _, e := range in.edges {
		if !e.timeless {
			erased.Takes.Edges = append(erased.Takes.Edges, topology.Edge{From: e.sender.name(), Key: e.key, FansOut: e.fansOut, Unchained: e.broken})
		}
	}
	meeting, side := in.stage.meeting, slices.Index(in.stage.inputs, in)
	erased.Handle = func(f *frame.Frame) error {
		m, err := in.read(f)
		if err != nil {
			return err
		}
		if meeting != nil {
			meeting.see(f, side)
		}
		if in.later != nil {
			return in.later.handle(f, middleware, m)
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
	case in.call != nil:
		return resultOf(f)
	case f.Record.Value == nil && in.refusesNull:
		return m, handlers.ErrNull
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
	return m, handlers.DecodingFailure(err)
}

func (in *input) eventTime(r *record.Record) topology.Timed {
	if r.Value == nil {
		return topology.Timed{}
	}
	value, err := in.format.decode(r.Value)
	if err != nil {
		return topology.Timed{Err: handlers.DecodingFailure(err)}
	}
	if at, hasOne := in.timeOf(value); hasOne {
		return handlers.Timed(value, at)
	}
	return topology.Timed{Message: value}
}

func (in *input) isSource() bool { return in.stage == in.stage.app.sources }
