//go:build unix

package main

import (
	"context"
	"errors"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

// A savedEvent is a row of the batches' database, for which a topic stands in.
type savedEvent struct {
	ID    string
	Event event
}

// batching reads the inputs by pattern, and saves them in batches. A second group takes each id once.
func batching(s instanceSettings, options []goka.Option) ([]*goka.Processor, error) {
	database := goka.NewStream(s.Results, codec.JSON[savedEvent]())
	emitter, err := goka.NewEmitter(s.Brokers, s.properties()...)
	if err != nil {
		return nil, err
	}
	save := func(ctx context.Context, batch []goka.Received[event]) (err error) {
		results := make(chan error, len(batch))
		for _, m := range batch {
			if err := emitter.Emit(ctx, database.Message(m.Key, savedEvent{m.ID, m.Value}), func(err error) { results <- err }); err != nil {
				return err
			}
		}
		for range batch {
			select {
			case result := <-results:
				err = errors.Join(err, result)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return err
	}
	sink := goka.Stateless(s.Group).
		Input(goka.OnBatch(goka.NewStreamPattern(s.Inputs[0]+"|"+s.Inputs[1], codec.JSON[event]()), 10, 200*time.Millisecond, save)).
		OnError(func(goka.Failure) goka.Action { return goka.Retry(100 * time.Millisecond) })
	rows := goka.On(database, func(ctx *goka.Context[state], row savedEvent) error { return s.noteAndEmit(ctx, row.Event) }).
		DedupBy(2*patience, func(row savedEvent) string { return row.ID })

	first, err := goka.NewProcessor(s.Brokers, sink, s.statelessOptions()...)
	second, secondErr := goka.NewProcessor(s.Brokers, s.define(s.Group+"-results").Input(rows).Output(events(s.Output)), options...)
	return []*goka.Processor{first, second}, errors.Join(err, secondErr)
}
