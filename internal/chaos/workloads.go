//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/window"
)

// A workload takes each event, by its own route, to the output and to its key's history in the table.
type workload struct {
	build func(instanceSettings, []goka.Option) ([]*goka.Processor, error)
	// trailing is how many of the last messages may still wait for the watermark.
	trailing int

	// tableSettings are for a table that the processors do not create.
	tableSettings map[string]*string
	// chained says that the table is fed by an output, whose order only transactions keep.
	chained bool
	// hasHazards says that the graph which writes the output has transactions by default.
	hasHazards bool
	// isApp says that there is only the exactly-once mode, and that the second input is partitioned in its own way.
	isApp bool
	// pause is the time between two bursts of input, if that is not the usual one.
	pause time.Duration
	// audit returns what else the group's topics show to be right or wrong. It may be nil.
	audit func(ctx context.Context, g *group, table map[string]state) (report string, sound bool, err error)
}

const rounds = 2 * keyCount // messages in a second of event time

// keptForGood is for records that carry their event time, which is in 1970.
var keptForGood = map[string]*string{"retention.ms": new("-1")}

var workloads = map[string]workload{
	"count":       {build: counting},
	"timers":      {build: timers, trailing: 2 * rounds},
	"windows":     {build: windows, trailing: 3 * rounds, chained: true, hasHazards: true},
	"transfers":   {build: transfers, trailing: rounds, chained: true, hasHazards: true, pause: 250 * time.Millisecond, audit: auditTransfers},
	"batches":     {build: batching},
	"collections": {build: collecting, tableSettings: eagerCompaction, audit: auditCollections},
	"pipeline":    {build: pipeline, isApp: true, trailing: rounds, tableSettings: keptForGood, audit: auditPipeline},
}

// alwaysTransacts reports whether a graph with hazards has transactions throughout. An earlier release has them only if asked.
func alwaysTransacts(mode string, upgrade bool) bool {
	return mode == exactlyOnceMode || mode == defaultMode && !upgrade
}

func events(topic string) goka.Stream[event] { return goka.NewStream(topic, codec.JSON[event]()) }

func (e event) time() time.Time { return time.Unix(1000+e.Number, 0) }

func (s instanceSettings) define(group string) *goka.Graph[state] {
	return goka.Define(group, goka.NewTable(s.Table, codec.JSON[state]()))
}

func note(ctx *goka.Context[state], e event) error {
	s := ctx.Value()
	s.Inputs[e.Input].apply(e.Number)
	ctx.SetValue(s)
	return nil
}

func (s instanceSettings) noteAndEmit(ctx *goka.Context[state], e event) error {
	ctx.Emit(events(s.Output).Message(e.Key, e))
	return note(ctx, e)
}

func counting(s instanceSettings, options []goka.Option) ([]*goka.Processor, error) {
	g := s.define(s.Group).Output(events(s.Output))
	for _, input := range s.Inputs {
		g.Input(goka.On(events(input), s.noteAndEmit))
	}
	p, err := goka.NewProcessor(s.Brokers, g, options...)
	return []*goka.Processor{p}, err
}

// timers keeps each event only as a timer's name: in wall-clock time for one input, and in event time for the other.
func timers(s instanceSettings, options []goka.Option) ([]*goka.Processor, error) {
	g := s.define(s.Group).Output(events(s.Output)).IdleTimeout(time.Hour)
	for _, input := range s.Inputs {
		g.Input(goka.On(events(input), func(ctx *goka.Context[state], e event) error {
			name := fmt.Sprintf("%d %9d", e.Input, e.Number)
			if e.Input == 0 {
				ctx.SetTimer(name, ctx.Now().Add(300*time.Millisecond))
			} else {
				ctx.SetEventTimer(name, e.time().Add(time.Second))
			}
			return nil
		}).EventTime(event.time))
	}
	g.OnTimer(func(ctx *goka.Context[state], t goka.Timer) error {
		e := event{Key: ctx.Key()}
		_, err := fmt.Sscan(t.Name, &e.Input, &e.Number)
		return errors.Join(err, s.noteAndEmit(ctx, e))
	})
	p, err := goka.NewProcessor(s.Brokers, g, options...)
	return []*goka.Processor{p}, err
}

// windows gathers events until their window closes. A second group puts the results in the table.
func windows(s instanceSettings, options []goka.Option) ([]*goka.Processor, error) {
	gather, err := window.NewAggregator(window.Aggregation[event, []event]{
		Windows: window.Tumbling(2 * time.Second),
		Add:     func(all []event, e event) []event { return append(all, e) },
		OnClose: func(ctx goka.Event, r window.Result[[]event]) error {
			slices.SortStableFunc(r.Value, func(a, b event) int { return a.Input - b.Input }) // a replay may merge in another way
			for _, e := range r.Value {
				ctx.Emit(events(s.Output).Message(e.Key, e))
			}
			return nil
		},
		OnLate: func(_ goka.Event, e event) error { return fmt.Errorf("%+v is late, although its input is in order", e) },
	})
	if err != nil {
		return nil, err
	}
	g := goka.Define(s.Group, goka.NewTable(s.Group+"-windows", window.Codec(codec.JSON[[]event]()))).
		OnTimer(gather.OnTimer).Output(events(s.Output)).EmitIDs().IdleTimeout(time.Hour)
	for _, input := range s.Inputs {
		g.Input(goka.On(events(input), gather.OnMessage).EventTime(event.time))
	}
	first, err := goka.NewProcessor(s.Brokers, g, options...)
	second, secondErr := goka.NewProcessor(s.Brokers, s.define(s.Group+"-results").Input(goka.On(events(s.Output), note).Dedup(2*patience)), options...)
	return []*goka.Processor{first, second}, errors.Join(err, secondErr)
}
