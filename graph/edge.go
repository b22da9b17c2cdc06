package graph

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// settings are the part of an [Input] that needs no types.
type settings struct {
	start   Start
	writers []string

	call      func(*frame.InputPartition, *record.Record) frame.Call // nil unless it is asynchronous
	callLimit int
	batch     topology.Batch

	idWindow, dedupWindow time.Duration
	err                   error
}

// checkWindow returns the window, and notes if it is too short.
func (s *settings) checkWindow(window time.Duration) time.Duration {
	if window < time.Millisecond {
		s.err = errors.Join(s.err, fmt.Errorf("has a deduplication window of %s, which is under a millisecond", window))
	}
	return window
}

// An erasedInput is an [Edge] that waits for its graph's middleware. It is nil if the Edge was.
type erasedInput func([]context.Middleware) boundInput

func erase[S any](input Edge[S], state codec.Codec[S]) erasedInput {
	if input == nil {
		return nil
	}
	return func(middleware []context.Middleware) boundInput { return input.bind(state, middleware) }
}

// A boundInput is an input whose functions work on frames and records. It has yet to be checked.
type boundInput struct {
	settings
	source context.Topic

	handle     func(*frame.Frame) error
	sendToLoop func(*frame.Frame) error            // nil unless it is re-keyed
	timeOf     func(*record.Record) topology.Timed // nil without EventTime

	hasHandler, hasOnNull, hasDedupID bool
}

// An edge is a checked input.
type edge struct {
	topology.Input
	dedups bool

	// afterLoop handles the input's messages once they have their new key. It is
	// nil unless the input is re-keyed.
	afterLoop *topology.Input
}

func (bind erasedInput) compile(g *definition) (edge, error) {
	if bind == nil {
		return edge{}, errors.New("an input is nil")
	}
	in := bind(slices.Clone(g.middleware))
	if in.source == nil {
		return edge{}, errors.New("an input has no topic")
	}
	declared := topology.TopicOf(in.source)
	if declared.Pattern != nil && g.table == nil { // which is the one use that a pattern has
		declared.Err = nil
	}
	if declared.Err != nil {
		return edge{}, declared.Err
	}
	if err := in.check(g); err != nil {
		return edge{}, fmt.Errorf("input %s %w", declared.Name, err)
	}
	e := edge{dedups: in.idWindow > 0 || in.dedupWindow > 0, Input: topology.Input{
		Topic: declared, Start: topology.Start(in.start), Dated: true, Writers: in.writers,
		Handle: in.handle, EventTime: in.timeOf, Call: in.call, CallLimit: in.callLimit,
	}}
	if in.batch.Write != nil {
		e.Batch = &in.batch
	}
	if in.sendToLoop != nil {
		e.afterLoop = new(e.Input)
		e.Handle, e.Rekeyed = in.sendToLoop, true
	}
	if in.idWindow > 0 {
		e.Handle = withoutRepeats(in.idWindow, e.Handle)
	}
	return e, nil
}

func (in *boundInput) check(g *definition) error {
	switch {
	case in.err != nil:
		return in.err
	case !in.hasHandler && in.call == nil && in.batch.Write == nil:
		return errors.New("has no handler")
	case in.start != Earliest && in.start != Latest:
		return errors.New("must start at Earliest or Latest")
	case in.dedupWindow > 0 && !in.hasDedupID:
		return errors.New("has DedupBy without a function")
	case g.table == nil && (in.idWindow > 0 || in.dedupWindow > 0 || in.sendToLoop != nil):
		return errors.New("needs a graph with a table, where seen ids are kept")
	case in.sendToLoop != nil && in.call != nil:
		return errors.New("is re-keyed, which does not go with OnAsync")
	case slices.Contains(in.writers, "") || slices.Contains(in.writers, g.group):
		return errors.New("must be aligned with the name of another group")
	}
	return in.checkBatch(g)
}

func withoutRepeats(window time.Duration, handle func(*frame.Frame) error) func(*frame.Frame) error {
	return func(f *frame.Frame) error {
		if repeat, err := f.RepeatsID(f.Input.Topic, window); repeat || err != nil {
			return err
		}
		return handle(f)
	}
}
