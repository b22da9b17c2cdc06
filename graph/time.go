package graph

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/topology"
)

// ErrFuture is wrapped by the failure of a message that [RejectFuture] refuses.
var ErrFuture = errors.New("the event time lies too far ahead")

// A FuturePolicy says what becomes of a message that is dated too far ahead.
type FuturePolicy int

const (
	// AcceptFuture handles the message, but keeps it from moving the watermark.
	AcceptFuture FuturePolicy = iota
	// RejectFuture fails the message with [ErrFuture], which the error policy is asked about.
	RejectFuture
)

// OnTimer sets the one handler for all of the graph's timers. It runs on the
// partition's goroutine, between messages, under the graph's middleware and
// error policy. The timer is no longer pending then, and may be set again.
func (g *Graph[S]) OnTimer(handler func(*context.Context[S], context.Timer) error) *Graph[S] {
	g.def.setOnce("OnTimer", g.def.onTimer != nil, handler == nil)
	if state := g.state; handler != nil {
		g.def.onTimer = func(f *frame.Frame, middleware []context.Middleware) error {
			return handlers.Run(f, state, middleware, handler, *handlers.Firing(f))
		}
	}
	return g
}

// IdleTimeout sets how long an input's partition must have had no message with
// an event time before it stops holding the watermark back. The default is one minute.
func (g *Graph[S]) IdleTimeout(d time.Duration) *Graph[S] {
	g.def.time.IdleTimeout = d
	return g
}

// AdvanceWhenIdle lets the watermark go on at the pace of the wall clock while
// all inputs are idle, so that the last windows close. The price: if a producer
// stalls for longer than the idle timeout, what it sends afterwards can be late.
// Without it the watermark rests at the highest event time.
func (g *Graph[S]) AdvanceWhenIdle() *Graph[S] {
	g.def.time.AdvanceWhenIdle = true
	return g
}

// FutureBound sets how far a message's event time may lie ahead of the wall
// clock, or of its record's timestamp, before policy applies to it. The
// defaults are one minute and [AcceptFuture].
func (g *Graph[S]) FutureBound(bound time.Duration, policy FuturePolicy) *Graph[S] {
	g.def.time.FutureBound, g.def.futurePolicy = bound, policy
	return g
}

// EventTime takes each message's event time from its value, in place of its
// record's timestamp. A time before 1970, such as the zero time, fails the
// message. A null value does not move the watermark.
func (in Input[S, T]) EventTime(of func(message T) time.Time) Input[S, T] {
	in.eventTime = of
	return in
}

// AlignWith keeps the watermark from passing that of the group which writes this
// input. Its partitions run at different speeds, and without this the fastest
// would make the others' messages late. Call it once for each such group.
//
// The group must be one of this library. Its outputs must carry the event time of
// the messages that caused them, in their timestamps or for [Input.EventTime].
func (in Input[S, T]) AlignWith(group string) Input[S, T] {
	in.settings.writers = append(slices.Clip(in.settings.writers), group)
	return in
}

// TimeToLive has each value of a group's table expire that long after its latest
// SetValue, by the wall clock. It is then hidden from processors and views, and
// deleted. The expiry is stored with the value, so only the table's owner declares it.
func TimeToLive(d time.Duration) TopicOption {
	return TopicOption{func(t *topology.Topic) {
		t.TimeToLive = d
		if d < time.Millisecond {
			t.Err = fmt.Errorf("topic %s has a time to live of %s, which is under a millisecond", t.Name, d)
		}
	}}
}

// addTime follows addInputs.
func addTime(p *topology.Node, g *definition) error {
	p.Time = g.time
	p.Time.RejectFuture = g.futurePolicy == RejectFuture
	p.Time.Ordered = g.onTimer != nil || slices.ContainsFunc(p.Inputs, func(in topology.Input) bool { return in.EventTime != nil && in.Kind != topology.Loop })
	switch err := handlers.CheckTime(g.time); {
	case err != nil:
		return err
	case g.futurePolicy != AcceptFuture && g.futurePolicy != RejectFuture:
		return errors.New("the policy for future messages must be AcceptFuture or RejectFuture")
	case g.onTimer == nil:
		return nil
	case g.table == nil:
		return errors.New("timers need a graph with a table, where they are kept")
	}
	onTimer, middleware := g.onTimer, slices.Clone(g.middleware)
	p.OnTimer = func(f *frame.Frame) error { return onTimer(f, middleware) }
	return nil
}
