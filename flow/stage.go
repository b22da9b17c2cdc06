package flow

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// A stage is a table with the handlers that change it. An app's first stage has no table, and reads all sources.
//
// Invariant: an app lists each stage after all that can send to it under the same key.
type stage struct {
	app   *App
	name  string // as the user has given it; a few operators have several stages
	topic string // what the names of its topics begin with; empty for the sources
	keeps string // its operator, and what it stores

	inputs      []*input
	outputs     []topology.Topic
	patterns    []*regexp.Regexp // of further outputs
	lookups     []goka.TableTopic
	collections []handlers.AnyKept
	onTimer     func(*frame.Frame, []goka.Middleware) error
	room        record.Room // if its timers are those of windows or a join
	meeting     *keyMeeting // nil unless it has two inlets, whose keys come from different writers

	lateBy         time.Duration // the most of what it takes, and then also what it holds back itself
	allowance      time.Duration // the part of that which its results depend on, so that a deploy must not lower it
	outputsLateBy  time.Duration // the most of what it writes out of the app
	datesAhead     time.Duration // the most by which its timers date a result after the events that it comes from
	sight          sight
	showsIDs       bool // its handler can ask for an event's id
	followsPolicy  bool
	takesDeletions bool // it may be given DeleteOn

	// combines says that a key's row is made of several rows or events, whichever order they come in.
	combines bool
	// expires says that it has Expire.
	expires bool
	// gathers says that it has timers, or collections that grow with each event.
	gathers bool
	// onlyTidies says that its timers send nothing and go by the wall clock, so that nothing waits for its watermark.
	onlyTidies bool
	// overwrites says that it needs a key's value only to delete it.
	overwrites bool
	// awaited says that its event timers pass on or delete what it was sent, so that a join behind it must wait for them.
	awaited bool

	// patient says that the wall clock also releases what waits for its watermark.
	patient bool
	// dedups says that its keys remember the ids of a graph's emits.
	dedups bool
}

// newStage adds an operator's stage. keeps names the operator, and then what else decides how its state is read.
func newStage(app *App, name string, keeps ...string) *stage {
	app.checkName(name)
	app.require(!slices.ContainsFunc(app.stages[1:], func(s *stage) bool { return s.name == name }), "two stages are named %s", name)
	s := &stage{app: app, name: name, topic: app.name + "." + name, keeps: describeState(keeps)}
	app.stages = append(app.stages, s)
	return s
}

// addHelper adds one more stage to an operator. It feeds the first, so it is listed before that.
func (s *stage) addHelper(part string, keeps ...string) *stage {
	helper := &stage{app: s.app, name: s.name, topic: s.topic + "." + part, keeps: describeState(keeps)}
	s.app.stages = slices.Insert(s.app.stages, slices.Index(s.app.stages, s), helper)
	return helper
}

func describeState(keeps []string) string {
	return fmt.Sprintf("%s(%s)", keeps[0], strings.Join(keeps[1:], ", "))
}

func (s *stage) table() string { return s.topic + ".table" }

// allowForEarlier returns how much longer the stage must wait, for what earlier ones hold back.
func (s *stage) allowForEarlier() time.Duration {
	s.allowance = s.lateBy
	return s.allowance
}

// needsCodec is given the format of the stage's state.
func (s *stage) needsCodec(c *format) {
	s.app.require(c.codec != nil, "stage %s: topic %s has no codec", s.name, s.table())
}

func withOutput(outputs []topology.Topic, topic topology.Topic) []topology.Topic {
	if slices.Contains(outputs, topic) {
		return outputs
	}
	return append(outputs, topic)
}

// provenance is that of the stage's results. They come from the handlers of the given inlets, under the same key.
func (s *stage) provenance(inlets ...inlet) provenance {
	return provenance{app: s.app, origin: s.name, edges: edgesFrom(edge{}, inlets...), lateBy: s.lateBy}
}

func (s *stage) node() (*topology.Node, error) {
	app, middleware := s.app, slices.Clone(s.app.middleware)
	p := &topology.Node{Stage: s.name, Keeps: s.keeps, Gathers: s.gathers, Overwrites: s.overwrites, Outputs: slices.Clone(s.outputs), Time: handlers.DefaultTime()}
	p.Time.IdleTimeout, p.Time.Room, p.Dedups = app.idleTimeout, s.room, s.dedups
	p.Time.Awaited, p.Time.Patient, p.LateBy, p.Allowance = s.awaited, s.patient, s.outputsLateBy, s.allowance
	if s == app.sources { // only they look at the wall clock, and the stages follow them
		p.Time.AdvanceWhenIdle, p.Time.Ordered = app.advanceWhenIdle, app.advanceWhenIdle
	} else {
		p.Table = &topology.Topic{Name: s.table(), IsTable: true}
	}
	problems := []error{
		handlers.CheckHandlers(len(s.inputs), middleware), handlers.CheckTime(p.Time),
		handlers.AddTopics(&p.Lookups, s.lookups, "a lookup"), handlers.AddCollections(p, s.collections),
	}
	for _, in := range s.inputs {
		p.Inputs, problems = append(p.Inputs, in.erased(middleware)), append(problems, in.declared.Err)
		p.Time.Ordered = p.Time.Ordered || in.timeOf != nil
	}
	for _, out := range s.outputs {
		problems = append(problems, out.Err)
	}
	if s.onTimer != nil {
		p.OnTimer, p.Time.Ordered = func(f *frame.Frame) error { return s.onTimer(f, middleware) }, !s.onlyTidies
	}
	if policy := app.policy; policy != nil && s.followsPolicy {
		p.Decide = handlers.Decide(func(f handlers.Failure) handlers.Action { return handlers.Action(policy(goka.Failure(f))) })
		var deadLetters []topology.Topic
		problems = append(problems, handlers.AddTopics(&deadLetters, app.deadLetters, "an output"))
		for _, topic := range deadLetters {
			p.Outputs = withOutput(p.Outputs, topic)
		}
	}
	if err := errors.Join(problems...); err != nil {
		return p, err
	}
	p.Patterns = slices.Clone(s.patterns)
	p.SeparatePatterns()
	return p, handlers.CheckRoles(p)
}
