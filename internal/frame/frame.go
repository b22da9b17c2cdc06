// Package frame is what a task and a handler's context share while one message
// is handled: the record, the key's state, and the effects that wait for the
// handler to succeed.
package frame

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/record"
)

// An InputPartition is one input partition of a task. It never changes, so a context
// may read it after its handler has returned.
type InputPartition struct {
	Context   context.Context
	Topic     string
	Partition int32
	Lineage   uint64

	Now    func() time.Time
	Logger *slog.Logger

	// Abort ends the task because of the message at offset. Any goroutine may call it.
	Abort func(offset int64, err error)
}

// An Origin is the message that a call is made for. Its zero value is the key
// under which the call's context holds it.
type Origin struct {
	Input  *InputPartition
	Record *record.Record
}

// CallContext returns the context for an asynchronous call.
func (s *InputPartition) CallContext(r *record.Record) context.Context {
	return context.WithValue(s.Context, Origin{}, Origin{s, r})
}

// An Output is a topic that the graph may emit to.
type Output struct {
	Partitioner record.Partitioner
	Route       *record.Route
	IsInlet     bool // of a stage of the same app
}

// A Copy is a local copy of someone else's table.
type Copy interface {
	// Join looks in one partition, and Lookup in all. They return nil for a missing key.
	Join(partition int32, key string) ([]byte, error)
	Lookup(key string) ([]byte, error)

	// These are the same for a key's collections.
	JoinCollections(partition int32, key string) (*collections.Set, error)
	LookupCollections(key string) (*collections.Set, error)
}

// Targets are the topics that a task writes, and the tables that it reads.
type Targets struct {
	Outputs map[string]Output

	// Resolve finds an output that is not in Outputs. It returns nil if no pattern allows it.
	Resolve func(ctx context.Context, topic string) (*record.Route, error)

	Patterns bool // the graph has some
	OfApp    bool // the node is a source or a stage

	IDs  bool   // all emits carry an id
	Loop string // those to this topic always do

	LoopHasEventTime bool // it takes that from its messages' values

	Joins, Lookups map[string]Copy

	Table         string // empty for a stateless graph
	MaxTableBytes int
	StampBytes    int           // what the changelog's header adds to a record
	TimeToLive    time.Duration // of its values; zero for ever
	Timers        bool          // the graph has a handler for them
	Collections   []collections.Declaration
}

// Identifies reports whether emits to a topic carry an id.
func (t *Targets) Identifies(topic string) bool { return t.IDs || topic == t.Loop }

// A Call is the outcome of the slow part of an asynchronous input.
type Call struct {
	Message, Result any
	Err             error
}

// A Fatal failure is one that no error policy may pass over.
type Fatal struct{ Err error }

func (f *Fatal) Error() string { return f.Err.Error() }
func (f *Fatal) Unwrap() error { return f.Err }

// miswired is for a mistake in the graph. It is no fault of the message, so a
// policy that passed it over would pass over all.
func miswired(format string, args ...any) error { return &Fatal{fmt.Errorf(format, args...)} }

// A Frame is reused from message to message, by the task's goroutine alone.
type Frame struct {
	Targets         Targets
	Lineages        uint64                                // of all inputs, mixed
	OpenCollections func(key string) *collections.Set     // of the key that is loaded
	ClosedWindows   func(record.WindowRule) record.Closed // likewise, given the rule that its handler follows
	IdleUntil       func() int64                          // as the node's clock has it
	Room            record.Room                           // the least that a window's handler has stated, for any key

	Partition, Partitions int32 // of the stage or source; Input is that of the message which has begun the unit

	Input                *InputPartition
	Record               *record.Record
	Following            []record.Record        // the further events of a run, which the handler takes along
	Call                 *Call                  // if the driver has made it already
	Firing               *record.Timer          // if that is what is handled
	DeadLetter           func() ([]byte, error) // if set, it gives the value for a firing's, in place of the state
	Message              any                    // if it was decoded for its event time
	Descent              Descent
	EventTime, Watermark int64

	Key string
	Keyed
	loaded Keyed

	// Collections is nil until the key has some, or the handler asks for them.
	Collections *collections.Set
	savepoint   int   // of those; the changes before it are earlier handlers'
	WallTime    int64 // by which their entries expire
	Overfull    bool  // the key's record has proved too small

	UnknownFields UnknownFields

	Emits          []record.Outgoing
	Headers        []record.Header // for all later emits
	Jobs           []*Job
	Late           bool
	MovedTimestamp bool // of an emit for another topic than the loop or an inbox, into a header
	newIDs         newIDs
	Err            error // the first failure, which fails the message
}

// Keyed is the state of the frame's key.
type Keyed struct {
	State []byte // nil when the key has no value
	record.KeyMetadata
	Changed bool
}

// Reset prepares f for the next message.
func (f *Frame) Reset(source *InputPartition, r *record.Record, call *Call) {
	f.Input, f.Record, f.Call, f.Firing, f.Message, f.EventTime = source, r, call, nil, nil, 0
	f.Key, f.loaded, f.Descent, f.Following = "", Keyed{}, Descent{}, nil
	f.Discard()
	f.Collections, f.savepoint, f.WallTime, f.DeadLetter, f.UnknownFields = nil, 0, 0, nil, nil
}

// Release lets go of the last message, its state and its effects, which may be large.
func (f *Frame) Release() {
	const usualEmits = 64
	f.Reset(nil, nil, nil)
	if cap(f.Emits) > usualEmits {
		f.Emits = nil
	}
}

// Loaded notes the key's state as the one that Discard returns to.
func (f *Frame) Loaded() { f.loaded = f.Keyed }

// LoadBare follows Reset, for a key that has only a value, and perhaps winners.
func (f *Frame) LoadBare(value []byte, winners record.Winners) {
	f.State, f.loaded.State = value, value
	if winners != nil {
		f.Winners, f.loaded.Winners = winners, winners
	}
}

// A Held is a key's state as a handler has left it, which is not in the table yet.
type Held struct {
	Keyed
	Collections *collections.Set // their changes can still be rolled back
	wallTime    int64
}

// Hold takes the key's state out of the frame.
func (f *Frame) Hold() Held {
	held := Held{f.Keyed, f.Collections, f.WallTime}
	f.Collections, f.savepoint = nil, 0
	return held
}

// LoadHeld is for a key's next event, which goes on from a state that is held.
func (f *Frame) LoadHeld(held Held) {
	f.Keyed, f.Collections, f.savepoint, f.WallTime = held.Keyed, held.Collections, held.Collections.Savepoint(), held.wallTime
	f.Changed = false
	f.Loaded()
}

// Discard drops the effects.
func (f *Frame) Discard() {
	clear(f.Emits)
	clear(f.Jobs)
	f.Collections.Rollback(f.savepoint)
	f.Overfull, f.newIDs.moved = false, 0
	f.Keyed, f.Emits, f.Headers, f.Jobs, f.Late, f.Err = f.loaded, f.Emits[:0], nil, f.Jobs[:0], false, nil
	f.MovedTimestamp, f.newIDs.ids, f.newIDs.digests = false, f.newIDs.ids[:0], f.newIDs.digests[:0]
}

// Fail fails the message, unless it has failed already.
func (f *Frame) Fail(err error) {
	if f.Err == nil {
		f.Err = err
	}
}

// Put sets the key's state. A nil value deletes it.
func (f *Frame) Put(value []byte) error {
	if err := f.checkStateful(); err != nil {
		return err
	}
	f.Expires = 0
	if value != nil && f.Targets.TimeToLive > 0 {
		f.Expires = f.Input.Now().Add(f.Targets.TimeToLive).UnixMilli()
	}
	if value == nil {
		f.Collections.DropPartsOfValue()
	}
	f.State, f.Changed = value, true
	return f.Fits()
}

func (f *Frame) checkStateful() error {
	if f.Targets.Table == "" {
		return miswired("the graph is stateless")
	}
	if f.Record.Key == nil {
		return ErrNullKey
	}
	return nil
}

// Fits returns an error if the key's changelog record could not hold its value, its
// metadata and the pending changes of its collections.
func (f *Frame) Fits() error {
	n := f.recordBytes() + f.Collections.Size()
	if n > f.Targets.MaxTableBytes {
		f.Overfull = true
		return record.TooLarge(f.Targets.Table, f.Record.Key, n, f.Targets.MaxTableBytes)
	}
	return nil
}

// RoomForCollections returns what the key's record has left for them.
func (f *Frame) RoomForCollections() int { return f.Targets.MaxTableBytes - f.recordBytes() }

func (f *Frame) recordBytes() int {
	n := record.Size(f.Record.Key, f.State, nil) + f.Targets.StampBytes + f.Size()
	if f.HasNewIDs() {
		n += record.MaxSeenGrowth
	}
	return n
}

// ErrNullKey is the failure of a handler that uses state without a key.
var ErrNullKey = errors.New("the message has a null key, and a null key has no state")
