// Package frame is what a task and a handler's context share while one message
// is handled: the record, the key's state, and the effects that wait for the
// handler to succeed.
package frame

import (
	"context"
	"errors"
	"fmt"

	"github.com/goka/goka/internal/record"
)

// A Source is one input partition of a task. It never changes, so a context
// may read it after its handler has returned.
type Source struct {
	Context   context.Context
	Topic     string
	Partition int32

	// Abort ends the task because of the message at offset. Any goroutine may call it.
	Abort func(offset int64, err error)
}

// An Output is a topic that the graph may emit to.
type Output struct {
	Partitioner record.Partitioner
	Route       *record.Route
}

// Targets are the topics that a task writes.
type Targets struct {
	Outputs map[string]Output

	Table         string // empty for a stateless graph
	MaxTableBytes int
	StampBytes    int // what the changelog's header adds to a record
}

// A Frame is reused from message to message, by the task's goroutine alone.
type Frame struct {
	Targets Targets

	Source *Source
	Record *record.Record
	Key    string
	State  []byte // nil when the key has no value

	Changed bool
	Emits   []record.Outgoing
	Jobs    []*Job
	Err     error // the first failure, which fails the message
}

// Reset prepares f for the next message.
func (f *Frame) Reset(source *Source, r *record.Record) {
	clear(f.Emits)
	clear(f.Jobs)
	f.Source, f.Record, f.Key, f.State = source, r, "", nil
	f.Changed, f.Emits, f.Jobs, f.Err = false, f.Emits[:0], f.Jobs[:0], nil
}

// Fail fails the message, unless it has failed already.
func (f *Frame) Fail(err error) {
	if f.Err == nil {
		f.Err = err
	}
}

// Put sets the key's state. A nil value deletes it.
func (f *Frame) Put(value []byte) error {
	if f.Targets.Table == "" {
		return errors.New("the graph is stateless")
	}
	if f.Record.Key == nil {
		return ErrNullKey
	}
	change := record.Outgoing{Key: f.Record.Key, Value: value}
	if n := change.Size() + f.Targets.StampBytes; n > f.Targets.MaxTableBytes {
		return record.TooLarge(f.Targets.Table, change.Key, n, f.Targets.MaxTableBytes)
	}
	f.State, f.Changed = value, true
	return nil
}

// ErrNullKey is the failure of a handler that uses state without a key.
var ErrNullKey = errors.New("the message has a null key, and a null key has no state")

// Emit buffers a record for a declared output.
func (f *Frame) Emit(o record.Outgoing) error {
	output, declared := f.Targets.Outputs[o.Topic]
	if !declared {
		return fmt.Errorf("topic %q is not an output of the graph: declare it with Output", o.Topic)
	}
	if err := output.Route.Address(&o, output.Partitioner); err != nil {
		return err
	}
	f.Emits = append(f.Emits, o)
	return nil
}
