package graph_test

import (
	"testing"
	"time"

	"github.com/goka/goka/context"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// A bulky value is too large for a closure to capture by value.
type bulky [64]int64

type freeCodec[T any] struct{}

var encoded = []byte("value")

func (freeCodec[T]) Encode(T) ([]byte, error)       { return encoded, nil }
func (freeCodec[T]) Decode([]byte) (v T, err error) { return v, nil }

func TestAMessageAllocatesOnlyItsContextAndItsOutputsKey(t *testing.T) {
	out := graph.NewStream("out", freeCodec[bulky]{})
	var made context.Message
	built, err := topology.Of(graph.Define("group", graph.NewTable("table", freeCodec[int64]{})).
		Input(graph.On(graph.NewStream("in", freeCodec[bulky]{}), func(ctx *context.Context[int64], v bulky) error {
			ctx.SetValue(ctx.Value() + 1)
			made = out.Message(ctx.Key(), v).WithTimestamp(ctx.Timestamp())
			return nil
		})))
	if err != nil {
		t.Fatal(err)
	}
	f := &frame.Frame{Targets: frame.Targets{Table: "table", MaxTableBytes: 1000}}
	f.Input, f.Record, f.Key = &frame.InputPartition{Now: time.Now}, &record.Record{Key: []byte("key"), Value: encoded}, "key"
	allocations := testing.AllocsPerRun(100, func() { err = built.Nodes[0].Inputs[0].Handle(f) })
	if allocations != 2 || err != nil || f.Err != nil || !f.Changed {
		t.Errorf("%v allocations for %v, with the errors %v and %v", allocations, made, err, f.Err)
	}
}
