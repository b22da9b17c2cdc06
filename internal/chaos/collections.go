//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/storage"
)

// In the collections workload a key also keeps its latest events, in a map and in a list for each input.
// Its value says which those must be, so any handler or view can check them.
const (
	keptInMap, keptInList = 30, 12
	clearEvery            = 50 // the lists start anew with each multiple of this number
)

var (
	latestEvents = goka.NewMap[int64]("latest", codec.String())
	eventLists   = [2]goka.List[string]{goka.NewList("first", codec.String()), goka.NewList("second", codec.String())}
)

// eagerCompaction leaves owners the time to repair stale records, and replays the tombstones that they need.
var eagerCompaction = map[string]*string{
	"cleanup.policy": new("compact"), "segment.ms": new("5000"), "min.cleanable.dirty.ratio": new("0.01"),
	"min.compaction.lag.ms": new("45000"), "delete.retention.ms": new("90000"),
}

func placeOf(input int, number int64) int64 { return int64(input)<<32 + number }

func textOf(number int64) string { return fmt.Sprintf("%200d", number) }

func collecting(s instanceSettings, options []goka.Option) ([]*goka.Processor, error) {
	g := s.define(s.Group).Keep(latestEvents, eventLists[0], eventLists[1]).Output(events(s.Output))
	for _, input := range s.Inputs {
		g.Input(goka.On(events(input), func(ctx *goka.Context[state], e event) error {
			latest, list := latestEvents.Of(ctx), eventLists[e.Input].Of(ctx)
			inMap, inList := wantedEntries(ctx.Value().Inputs[e.Input].Last)
			if !slices.Equal(valuesOf(latest.Range(placeOf(e.Input, 0), placeOf(e.Input+1, 0))), inMap) || !slices.Equal(valuesOf(list.All()), inList) {
				return fmt.Errorf("the collections do not match the value before %+v", e)
			}
			latest.Put(placeOf(e.Input, e.Number), textOf(e.Number))
			latest.Delete(placeOf(e.Input, e.Number-keptInMap))
			if e.Number%clearEvery == 0 {
				list.Clear()
			}
			list.Append(textOf(e.Number))
			list.KeepLast(keptInList)
			return s.noteAndEmit(ctx, e)
		}))
	}
	p, err := goka.NewProcessor(s.Brokers, g, options...)
	return []*goka.Processor{p}, err
}

// wantedEntries returns what a key holds of one input, after the event with the given number.
func wantedEntries(last int64) (inMap, inList []string) {
	for number := max(last-keptInMap+1, 1); number <= last; number++ {
		inMap = append(inMap, textOf(number))
		if number > last-keptInList && number >= last-last%clearEvery {
			inList = append(inList, textOf(number))
		}
	}
	return inMap, inList
}

func valuesOf(entries iter.Seq2[int64, string]) (values []string) {
	for _, value := range entries {
		values = append(values, value)
	}
	return values
}

// auditCollections restores the compacted table onto an empty store.
func auditCollections(ctx context.Context, g *group, table map[string]state) (report string, sound bool, err error) {
	view, err := goka.NewView(g.cluster.addresses, goka.NewTable(g.Table, codec.JSON[state]()),
		goka.WithStorage(storage.Memory), goka.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return "", false, err
	}
	ctx, stop := context.WithTimeout(ctx, patience)
	var running errgroup.Group
	running.Go(func() error { return view.Run(ctx) })
	defer func() {
		stop()
		err = cmp.Or(err, running.Wait())
	}()
	if err := view.CatchUp(ctx); err != nil {
		return "", false, err
	}
	entries, wrong := 0, 0
	compare := func(items iter.Seq2[graph.Entry[int64, string], error], want []string) {
		var got []string
		for item, readErr := range items {
			got, err = append(got, item.Value), cmp.Or(err, readErr)
		}
		entries += len(got)
		if !slices.Equal(got, want) {
			wrong++
		}
	}
	for key, s := range table {
		for input, h := range s.Inputs {
			inMap, inList := wantedEntries(h.Last)
			compare(latestEvents.In(view, key).Range(placeOf(input, 0), placeOf(input+1, 0)), inMap)
			compare(eventLists[input].In(view, key).All(), inList)
		}
	}
	var left, ends int64
	highest := map[int32]int64{}
	readErr := g.cluster.read(ctx, g.Table, func(r *kgo.Record) error {
		left, ends, highest[r.Partition] = left+1, ends+r.Offset-highest[r.Partition], r.Offset
		return nil
	})
	report = fmt.Sprintf("  a new view has %d entries, and %d wrong collections; compaction has left %d records of %d offsets\n", entries, wrong, left, ends)
	if g.apache && g.faults >= faultsForCompaction && left > ends/2 {
		return report, false, errors.New("the brokers have not compacted the table")
	}
	return report, wrong == 0 && entries > 0, cmp.Or(err, readErr)
}

// faultsForCompaction take long enough for most of the table's records to be compacted.
const faultsForCompaction = 50
