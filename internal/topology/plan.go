// Package topology is a validated graph with its types erased.
package topology

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// A Topic is a declared stream or table.
type Topic struct {
	Name          string
	Partitioner   record.Partitioner
	IsTable       bool
	AllowDeletion bool // a table's topic may have a cleanup.policy that deletes
	TimeToLive    time.Duration
	IsInbox       bool  // of a stage of the app that writes to it
	Err           error // what is wrong with the declaration

	// Pattern is set for one that stands for all topics that match, and for each of those.
	Pattern *regexp.Regexp
}

// Draft starts a record for the topic.
func (t Topic) Draft(key []byte) record.Draft {
	return record.Draft{Outgoing: record.Outgoing{Topic: t.Name, Key: key}, Partitioner: t.Partitioner, Err: t.Err}
}

// Names returns the names of topics.
func Names(topics ...Topic) (names []string) {
	for _, t := range topics {
		names = append(names, t.Name)
	}
	return names
}

// Start is an end of a log.
type Start int

// The ends of a log. The zero Start is neither.
const (
	Earliest Start = iota + 1
	Latest
)

// Offset returns that end of the log.
func (s Start) Offset(log record.Log) int64 {
	if s == Latest {
		return log.End
	}
	return log.Start
}

// An Input is a topic with its handler.
type Input struct {
	Topic
	Start  Start // for a new group
	Handle func(*frame.Frame) error

	// CheckKeys is set if its keys must meet those of other topics in one partition.
	CheckKeys bool

	// These are set by the processor, after the tool has moved the table. MovedBy is as in the commits.
	// BacklogOf is the input whose earlier messages this one holds.
	MovedBy, BacklogOf string

	// EventTime is nil if that is the record's timestamp. It may be given a null value.
	EventTime func(*record.Record) Timed
	// Paces says whether its event times move the watermark.
	Paces bool
	// Internal is set for the loop, which is never waited for and always goes first.
	Internal bool
	// Rekeyed is set if its messages only go to the loop, and Sends if they may go there.
	Rekeyed, Sends bool
	// Writers are the groups whose event time the watermark must not pass.
	Writers []string

	// These are for the inputs of an app.
	Stage   record.Stage
	Inbox   *Inbox   // nil for a source
	Writes  []string // the topics that its handler may emit to
	PacedBy []string // the inboxes whose watermark a source must not lead by much

	// Call is set for an asynchronous input. It is safe on any goroutine. Handle
	// makes the call itself if its frame has none.
	Call      func(*frame.InputPartition, *record.Record) frame.Call
	CallLimit int

	// Batch is set for an input that is written in batches. Handle is not called then.
	Batch *Batch
}

// A Batch says how an input's messages are gathered and written.
type Batch struct {
	Size  int
	Delay time.Duration

	// Write takes the records up to one that cannot be decoded, or else that one alone. It returns how many its result is about.
	Write func(*frame.InputPartition, []*record.Record) (taken int, err error)
}

// Aligned reports whether the input's senders hold the watermark back.
func (in *Input) Aligned() bool { return in.Inner() && !in.GoesFirst() || len(in.Writers) > 0 }

// TimeOf returns the event time of one of the input's messages.
func (in *Input) TimeOf(r *record.Record) Timed {
	if in.EventTime == nil {
		return Timed{At: record.Millis(r.Timestamp)}
	}
	return in.EventTime(r)
}

// Timed is a message with its event time.
type Timed struct {
	Message any   // nil if it was not decoded
	At      int64 // zero for one that says nothing of how far time has come
	Err     error
}

// Time is how a graph deals with time.
type Time struct {
	OnTimer func(*frame.Frame) error // nil if it has no timers
	// Ordered is set if the graph acts on event time, so that an input is worth waiting for.
	Ordered         bool
	IdleTimeout     time.Duration
	AdvanceWhenIdle bool
	FutureBound     time.Duration
	RejectFuture    bool
}

// A Decision is what an error policy says. The zero Decision stops the processor.
type Decision struct {
	Skip, Retry bool
	Delay       time.Duration
	DeadLetter  *Topic
}

// A Plan is all that a processor needs to know of a graph.
type Plan struct {
	Group    string
	Table    *Topic // nil for a stateless graph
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

	Time Time

	// Decide is nil if there is no error policy.
	Decide func(f *frame.Frame, attempt int, err error) Decision

	// An app has only its Group and these. The first stage reads its sources, and each other one has a table.
	Stages []*Plan
	// Changeable names the stages that may differ from what they have stored.
	Changeable []string
}

// NextInputs maps each input's name to the next one's, and the last to the first.
// It is empty if there is only one.
func (p *Plan) NextInputs() map[string]string {
	next := map[string]string{}
	if names := p.InputNames(); len(names) > 1 {
		for i, name := range names {
			next[name] = names[(i+1)%len(names)]
		}
	}
	return next
}

// InputNames returns the names of the inputs.
func (p *Plan) InputNames() (names []string) {
	for _, in := range p.Inputs {
		names = append(names, in.Name)
	}
	return names
}

// Match returns the input that the first fitting pattern makes of a topic. Named inputs and Kafka's own topics match none.
func (p *Plan) Match(topic string) (_ Input, matches bool) {
	for _, in := range p.InputPatterns {
		if in.Pattern.MatchString(topic) && !strings.HasPrefix(topic, "__") && !slices.Contains(p.InputNames(), topic) {
			in.Name = topic
			return in, true
		}
	}
	return Input{}, false
}

// InputPatternTexts returns the patterns as they were written.
func (p *Plan) InputPatternTexts() (texts []string) {
	for _, in := range p.InputPatterns {
		texts = append(texts, in.Name)
	}
	return texts
}

// ReplayHazards returns what could make a replay emit other messages than the
// first attempt did, if a receiver relies on their ids.
func (p *Plan) ReplayHazards() (hazards []string) {
	if !p.IDs && !p.OpenLoop {
		return nil
	}
	merged := slices.DeleteFunc(slices.Clone(p.Inputs), func(in Input) bool { return in.Rekeyed })
	add := func(applies bool, hazard string) {
		if applies {
			hazards = append(hazards, hazard)
		}
	}
	add(p.Table != nil && len(merged) > 1, "state that several inputs change, the loop included")
	add(len(p.Copies()) > 0, "a join or lookup")
	add(p.Time.OnTimer != nil, "timers")
	add(p.Table != nil && p.Table.TimeToLive > 0, "values that expire")
	add(slices.ContainsFunc(p.Collections, func(d collections.Declaration) bool { return d.TimeToLive > 0 }), "entries that expire")
	add(slices.ContainsFunc(p.Inputs, func(in Input) bool { return in.Call != nil }), "asynchronous calls")
	return hazards
}

// Mode returns the one that was asked for. If none was, it has transactions only where results would be wrong
// without them. That includes every app, since ids alone cannot make a stage with two inputs exact.
func (p *Plan) Mode(asked record.Mode) record.Mode {
	if p.IsApp() || len(p.Inputs) > 0 && p.IsStage() || asked == "" && len(p.ReplayHazards()) > 0 {
		return record.ExactlyOnce
	}
	return cmp.Or(asked, record.AtLeastOnce)
}

// Copies returns the tables that are joined or looked up.
func (p *Plan) Copies() []Topic { return slices.Concat(p.Joins, p.Lookups) }

// Allows reports whether a pattern lets the graph emit to a topic. One that it reads by pattern would feed itself.
func (p *Plan) Allows(topic string) bool {
	_, read := p.Match(topic)
	return !read && (p.Table == nil || topic != p.Table.Name) &&
		slices.ContainsFunc(p.Patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(topic) })
}

// Targets returns what the graph writes to, given each topic's route. The
// copies and the resolver of patterns are left for the caller to add.
func (p *Plan) Targets(route func(topic string) *record.Route) frame.Targets {
	targets := frame.Targets{
		Outputs: map[string]frame.Output{}, Patterns: len(p.Patterns) > 0, IDs: p.IDs, Loop: p.Loop,
		Joins: map[string]frame.Copy{}, Lookups: map[string]frame.Copy{},
	}
	targets.LoopHasEventTime = slices.ContainsFunc(p.Inputs, func(in Input) bool { return in.Internal && in.Paces })
	for _, out := range p.Outputs {
		targets.Outputs[out.Name] = frame.Output{Partitioner: out.Partitioner, Route: route(out.Name), IsInbox: out.IsInbox}
	}
	if p.Table != nil {
		targets.Table, targets.MaxTableBytes = p.Table.Name, route(p.Table.Name).MaxRecordBytes
		targets.Collections = p.Collections
		targets.StampBytes = record.MaxStampBytes(len(p.Inputs))
		targets.TimeToLive, targets.Timers = p.Table.TimeToLive, p.Time.OnTimer != nil
	}
	return targets
}
