package topology

import (
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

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

// A Kind says who writes to an input.
type Kind int

// The kinds of input. The processor creates and purges the topics of all but the first.
const (
	External Kind = iota
	Loop          // of a graph; it is never waited for, and always goes first
	Inlet         // of an app's stage; its topic, if it needs one, is its inbox
)

// An Input is a topic or an inlet, with its handler.
type Input struct {
	Topic
	Kind   Kind
	Start  Start // for a new group
	Handle func(*frame.Frame) error

	// CheckKeys is set if its keys must meet those of other topics in one partition.
	CheckKeys bool

	// These are set by the processor, after the tool has moved the table. MovedBy is as in the commits.
	// BacklogOf is the input whose earlier messages this one holds.
	MovedBy, BacklogOf string

	// EventTime is nil if that is the record's timestamp. It may be given a null value.
	EventTime func(*record.Record) Timed
	// Dated says whether its event times move the watermark.
	Dated bool
	// Rekeyed is set if its messages only go to the loop, and Sends if they may go there.
	Rekeyed, Sends bool
	// Writers are the groups whose event time the watermark must not pass.
	Writers []string

	// Call is set for an asynchronous input. It is safe on any goroutine. Handle
	// makes the call itself if its frame has none.
	Call      func(*frame.InputPartition, *record.Record) frame.Call
	CallLimit int

	// Batch is set for an input that is written in batches. Handle is not called then.
	Batch *Batch

	Writes []string // in an app, the topics and inlets that its handler may emit to
	Takes  Takes    // for an Inlet
	Wiring Wiring   // set in a [Layout]

	NewPartial func() Partial // for an inlet whose events are Combined
}

// Takes says what an inlet is sent.
type Takes struct {
	Edges  []Edge
	Reads  string // its codecs, in words; a source has here the pattern that has found it
	Branch uint32 // a checksum of the steps that lead to it

	// Rows says that it is sent a table's changes, of which its stage must miss none.
	Rows bool
	// First is set for the table of a join with a stream. The stream waits for it, and it has no say in event time.
	First bool

	Merging Merging
}

// Merging says what may be done to an inlet's events, since no step can see the states that they cause in between.
type Merging int

// With any but InOrder each key's events are brought together before they are sent, and the handler takes [frame.Frame.Following].
const (
	InOrder  Merging = iota
	ByKey            // they all travel
	Combined         // they pass through a [Partial] first
)

// A Partial takes the events that one task sends to one key of an inlet, up to a seal. It sends on fewer that give the same row, in order.
// An event is valid only during the call.
type Partial interface {
	Add(event *record.Outgoing, send func(*record.Outgoing)) (grownBytes int)
	Flush(send func(*record.Outgoing))
}

// An Edge leads to an inlet, from a source or from another inlet, through any number of stateless steps.
type Edge struct {
	From      string
	Key       KeyChange
	FansOut   bool // one event may become many
	Unchained bool // the user wants a trip
}

// A KeyChange says what an edge does to keys.
type KeyChange int

// The changes of key, from the least to the most.
const (
	SameKey    KeyChange = iota
	UnknownKey           // from a source, which may have any partitioner, or from a handler of the user's
	NewKey
)

// A Batch says how an input's messages are gathered and written.
type Batch struct {
	Size  int
	Delay time.Duration

	// Write takes the records up to one that cannot be decoded, or else that one alone. It returns how many its result is about.
	Write func(*frame.InputPartition, []*record.Record) (taken int, err error)
}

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
