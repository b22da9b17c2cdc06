package graph

import (
	"errors"
	"fmt"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// loopWindow is how long the loop remembers a sender. A group that is down for
// longer has lost its offsets anyway.
const loopWindow = 7 * 24 * time.Hour

// NewLoop declares a group's loop: the stream "<group>-loop", by which a handler
// sends a message to another key of the same table.
func NewLoop[T any](group string, c codec.Codec[T]) Stream[T] {
	return NewStream(record.LoopName(group), c)
}

// Loop binds the stream that [NewLoop] returned to its handler, and lets all
// handlers emit to it. The processor creates its topic, and drops repeats.
func (g *Graph[S]) Loop(input Edge[S]) *Graph[S] {
	g.def.loops = append(g.def.loops, erase(input, g.state))
	return g
}

// addLoop gives the node a loop topic if the graph has a handler for it or re-keys an input.
func addLoop(p *topology.Node, g *definition, rekeyed map[string]*topology.Input, partitioner record.Partitioner) error {
	if len(g.loops)+len(rekeyed) == 0 {
		return nil
	}
	loop := topology.Input{Topic: topology.TopicOf(NewLoop(g.group, codec.Bytes())), Start: topology.Earliest}
	switch {
	case loop.Err != nil:
		return loop.Err
	case p.Table == nil:
		return errors.New("a loop needs a graph with a table")
	case len(g.loops) > 1:
		return errors.New("there are two loops")
	}
	for _, input := range g.loops {
		e, err := input.compile(g)
		switch {
		case err != nil:
			return err
		case e.Name != loop.Name:
			return fmt.Errorf("the loop is topic %s, but the group's is %s: make it with NewLoop", e.Name, loop.Name)
		case len(e.Writers) > 0:
			return errors.New("the loop is aligned with its own group, and takes no AlignWith")
		case e.afterLoop != nil || e.Call != nil && len(rekeyed) > 0:
			return errors.New("the loop cannot be re-keyed, nor be asynchronous while an input is re-keyed")
		}
		loop = e.Input
	}
	direct := loop
	loop.Partitioner = partitioner
	loop.Handle = withoutRepeats(loopWindow, func(f *frame.Frame) error {
		in, from := &direct, record.FindHeader(f.Record.Headers, record.RekeyedHeader)
		if from != nil {
			in = rekeyed[string(from)]
		}
		if in == nil || in.Handle == nil {
			return fmt.Errorf("the loop holds a message that the graph has no handler for (re-keyed from %q)", from)
		}
		return in.Handle(f)
	})
	// Its messages have their senders' event times, unless it takes others from their values.
	loop.Kind, loop.Dated = topology.Loop, direct.EventTime != nil
	loop.EventTime = func(r *record.Record) topology.Timed {
		from := record.FindHeader(r.Headers, record.RekeyedHeader)
		if in := rekeyed[string(from)]; in != nil {
			return in.TimeOf(r)
		}
		if from == nil && direct.EventTime != nil {
			return direct.EventTime(r)
		}
		return topology.Timed{}
	}
	loop.CheckKeys = true
	p.Loop, p.OpenLoop, p.Dedups = loop.Name, len(g.loops) > 0, true
	for i := range p.Inputs {
		p.Inputs[i].Sends = p.OpenLoop || p.Inputs[i].Rekeyed
	}
	p.Inputs, p.Outputs = append(p.Inputs, loop), append(p.Outputs, loop.Topic)
	return nil
}
