package flow

import (
	"context"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/record"
)

// MapAsync is [Map] for a function that waits for another service. It is a stage, whose events wait in its inbox, so the steps before it go on.
//
// call runs on goroutines of its own: at most limit at once in each task, and one at a time for each key. The results go on in
// the order of their events, with their keys and times, and event time waits for them. An error goes to the app's policy.
//
// Each event has exactly one result, but its call can be made again after a crash or a rebalance.
// [goka.OriginOf] gives the id that makes it idempotent. The context ends when the task is given up.
func MapAsync[T, U any](name string, s *Stream[T], limit int, call func(ctx context.Context, key string, value T) (U, error), c codec.Codec[U]) *Stream[U] {
	s.outlet.needs(call)
	return &Stream[U]{s.outlet.mapAsync(name, limit, func(ctx context.Context, key string, value any) (any, error) {
		return call(ctx, key, as[T](value))
	}, formatOf(c))}
}

func (o *outlet) mapAsync(name string, limit int, call func(context.Context, string, any) (any, error), c *format) *outlet {
	s := newStage(o.app, name, "MapAsync")
	err := handlers.CheckCallLimit(limit)
	s.app.require(err == nil, "stage %s %w", name, err)
	in := s.takeStream("in", o)
	in.keepNoState()
	in.callLimit, in.relays = limit, true
	in.call = func(from *frame.InputPartition, r *record.Record) (made frame.Call) {
		value, err := in.format.decode(r.Value)
		if made.Err = handlers.DecodingFailure(err); err == nil {
			made.Result, made.Err = call(from.CallContext(r), string(r.Key), value)
		}
		return made
	}
	out := newOutlet(s.provenance(in), c)
	in.bind(out.push)
	return out
}

// keepNoState is for a stage that is one only for its inbox. It takes null keys, and never looks into its table.
func (in inlet) keepNoState() { in.takesNullKeys, in.stage.overwrites = true, true }

// resultOf returns the message that a call has made of the record at hand.
func resultOf(f *frame.Frame) (message, error) {
	if f.Call == nil { // none is made for a null value
		return message{}, handlers.ErrNull
	}
	return messageOf(f, payload{value: f.Call.Result}), f.Call.Err
}
