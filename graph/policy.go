package graph

import (
	"fmt"
	"time"

	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/topology"
)

// A Failure is a message or firing whose handler or codec has failed. None of its effects
// have been released.
type Failure struct {
	Topic     string
	Partition int32
	Offset    int64
	Key       string
	// Timer is set for a firing. Topic is then the table, and Offset is -1.
	Timer *context.Timer

	// Attempt counts the message's failures from 1. It starts anew when the
	// partition does, as after a crash.
	Attempt int

	// Err is the cause. Look into it with [errors.Is], as for [ErrUndecodable].
	Err error
}

// An Action is what becomes of a [Failure].
type Action handlers.Action

// Stop stops the processor with the failure, as it does without a policy.
func Stop() Action { return Action{} }

// Skip passes the message over.
func Skip() Action { return Action(handlers.NewAction(topology.Decision{Skip: true})) }

// Retry handles the message again after a delay. Its partition waits; the
// others go on.
func Retry(delay time.Duration) Action {
	return Action(handlers.NewAction(topology.Decision{Retry: true, Delay: delay}))
}

// DeadLetter sends the record as it came to one of the graph's outputs, and then
// passes it over. Its offset is marked only once that is acknowledged.
//
// It gains the headers goka-source-topic, goka-source-partition, goka-source-offset,
// goka-source-timestamp, goka-attempts and goka-error. That of a re-keyed message
// also has goka-source-input. That of a firing has goka-timer, and the key's state as its value.
//
// A dead letter that is too large for its topic has an empty value instead, and the header
// goka-cut says where the original is. If no input has the original, the processor stops.
func DeadLetter(to Stream[[]byte]) Action {
	return Action(handlers.NewAction(topology.Decision{DeadLetter: new(topology.TopicOf(to))}))
}

// OnError sets the graph's error policy. It is called on the partition's
// goroutine when a handler returns an error or panics, or a message cannot be
// decoded or encoded.
//
// It is not asked about state that cannot be decoded, a write or deferred job
// that fails, or a handler that uses what the graph does not declare: those stop
// the processor. Nor is it asked about [codec.ErrUnavailable], which is retried.
func (g *Graph[S]) OnError(policy func(Failure) Action) *Graph[S] {
	g.def.onError(policy)
	return g
}

func (d *definition) onError(policy func(Failure) Action) {
	d.setOnce("OnError", d.decide != nil, policy == nil)
	d.decide = handlers.Decide(func(f handlers.Failure) handlers.Action { return handlers.Action(policy(Failure(f))) })
}

// ErrUndecodable is wrapped by the failure of a message that its codec refuses,
// or that is null with no OnNull handler. Trying it again will not help.
var ErrUndecodable = handlers.ErrUndecodable

// A TopicError says that a topic on the brokers does not fit the graph, in its
// partition count or its configuration, or is no longer the one that the group
// has read or built. Starting again will not help.
type TopicError struct {
	Topic  string
	Reason string
}

func (e *TopicError) Error() string { return fmt.Sprintf("topic %s %s", e.Topic, e.Reason) }

// A LostOffsetsError says that a group no longer knows where it was in an
// input. Guessing could skip messages or apply them to the table twice, so the
// processor stops until an operator or goka.WithLostOffsets decides.
type LostOffsetsError struct {
	Group     string
	Topic     string
	Partition int32
	Reason    string
}

func (e *LostOffsetsError) Error() string {
	return fmt.Sprintf("group %s has lost its offset in topic %s partition %d: %s; "+
		"reset the group's offsets, or say where to start with the option WithLostOffsets",
		e.Group, e.Topic, e.Partition, e.Reason)
}
