package topology

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// A Node is a set of handlers with at most one table: a graph, the sources of an app, or one of its stages.
type Node struct {
	Table    *Topic // nil for a stateless graph, and for sources
	Inputs   []Input
	Outputs  []Topic
	Patterns []*regexp.Regexp // of further outputs
	Loop     string           // if there is one, it is among the inputs and the outputs
	OpenLoop bool             // handlers may emit to it, and not only re-keyed inputs

	InputPatterns  []Input // which are not among the Inputs
	Joins, Lookups []Topic
	Collections    []collections.Declaration

	IDs    bool // all emits carry one
	Dedups bool // keys may hold seen ids

	Time    eventtime.Settings
	OnTimer func(*frame.Frame) error // nil if it has no timers

	// Decide is nil if there is no error policy.
	Decide func(f *frame.Frame, attempt int, err error) Decision

	// Stage is the name that the user has given it; a few operators have several nodes. Keeps says, in words, what its table holds.
	Stage, Keeps string
	// LateBy is how far behind the stage's watermark the time of an output may be.
	LateBy time.Duration
	// Allowance is how long the stage waits for what earlier stages hold back.
	Allowance time.Duration
	// Gathers is set for a stage that has timers, or collections that grow with each event.
	Gathers bool
	// Overwrites is set for a stage that stores each value with no look at the one before.
	Overwrites bool

	// These are set in a [Layout].
	afterTable string // the NextInput of its table's commits
	version    uint32 // the layout's
}

// A Decision is what an error policy says. The zero Decision stops the processor.
type Decision struct {
	Skip, Retry bool
	Delay       time.Duration
	DeadLetter  *Topic
}

// InputNames returns the topics that it reads. In a [Layout] they lack the inlets that have no inbox.
func (n *Node) InputNames() (names []string) {
	for _, in := range n.Inputs {
		if !in.Wiring.NoTopic {
			names = append(names, in.Name)
		}
	}
	return names
}

// Match returns the input that the first fitting pattern makes of a topic. Named inputs and Kafka's own topics match none.
func (n *Node) Match(topic string) (_ Input, matches bool) {
	for _, in := range n.InputPatterns {
		if in.Pattern.MatchString(topic) && !strings.HasPrefix(topic, "__") && !slices.Contains(n.InputNames(), topic) {
			in.Name = topic
			return in, true
		}
	}
	return Input{}, false
}

// InputPatternTexts returns the patterns as they were written.
func (n *Node) InputPatternTexts() (texts []string) {
	for _, in := range n.InputPatterns {
		texts = append(texts, in.Name)
	}
	return texts
}

// ReplayHazards returns what could make a replay emit other messages than the
// first attempt did, if a receiver relies on their ids.
func (n *Node) ReplayHazards() (hazards []string) {
	if !n.IDs && !n.OpenLoop {
		return nil
	}
	merged := slices.DeleteFunc(slices.Clone(n.Inputs), func(in Input) bool { return in.Rekeyed })
	add := func(applies bool, hazard string) {
		if applies {
			hazards = append(hazards, hazard)
		}
	}
	add(n.Table != nil && len(merged) > 1, "state that several inputs change, the loop included")
	add(len(n.Copies()) > 0, "a join or lookup")
	add(n.OnTimer != nil, "timers")
	add(n.Table != nil && n.Table.TimeToLive > 0, "values that expire")
	add(slices.ContainsFunc(n.Collections, func(d collections.Declaration) bool { return d.TimeToLive > 0 }), "entries that expire")
	add(slices.ContainsFunc(n.Inputs, func(in Input) bool { return in.Call != nil }), "asynchronous calls")
	return hazards
}

// Copies returns the tables that are joined or looked up.
func (n *Node) Copies() []Topic { return slices.Concat(n.Joins, n.Lookups) }

// Allows reports whether a pattern lets the graph emit to a topic. One that it reads by pattern would feed itself.
func (n *Node) Allows(topic string) bool {
	_, read := n.Match(topic)
	return !read && (n.Table == nil || topic != n.Table.Name) &&
		slices.ContainsFunc(n.Patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(topic) })
}

// Targets returns what a node of a [Layout] writes to, given each topic's route. The
// copies and the resolver of patterns are left for the caller to add.
func (n *Node) Targets(route func(topic string) *record.Route) frame.Targets {
	targets := frame.Targets{
		Outputs: map[string]frame.Output{}, Patterns: len(n.Patterns) > 0, IDs: n.IDs, Loop: n.Loop, OfApp: n.Stage != "",
		Joins: map[string]frame.Copy{}, Lookups: map[string]frame.Copy{},
	}
	targets.LoopHasEventTime = slices.ContainsFunc(n.Inputs, func(in Input) bool { return in.Kind == Loop && in.Dated })
	for _, out := range n.Outputs {
		targets.Outputs[out.Name] = frame.Output{Partitioner: out.Partitioner, Route: route(out.Name)}
	}
	for _, in := range n.Inputs {
		for _, send := range in.Wiring.Sends {
			to, hasInbox := targets.Outputs[send.To]
			if !hasInbox {
				to.Route = record.NewRoute(1, math.MaxInt32)
			}
			to.IsInlet = true
			targets.Outputs[send.To] = to
		}
	}
	if n.Table != nil {
		targets.Table, targets.MaxTableBytes = n.Table.Name, route(n.Table.Name).MaxRecordBytes
		targets.Collections = n.Collections
		targets.StampBytes = record.MaxStampBytes(len(n.Inputs))
		targets.TimeToLive, targets.Timers = n.Table.TimeToLive, n.OnTimer != nil
	}
	return targets
}
