package engine

import (
	"testing"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
)

// metering is all that a message does for the metrics, and plain is the same without.
func metering(tb testing.TB) (metered, plain func()) {
	t := begunTask(tb, topology.Node{Inputs: make([]topology.Input, 1)}, time.Now)
	r, handler := new(record.Record), func(*frame.Frame) error { return nil }
	metered = func() {
		t.ledger.arrive(r)
		_ = t.runTimed(handler, &t.nodes[0].frame)
		t.inputs[0].meter.Handled.Add(1)
	}
	return metered, func() { _ = run(handler, &t.nodes[0].frame) }
}

func BenchmarkMetrics(b *testing.B) {
	metered, plain := metering(b)
	var writes stats.WriteMeter
	write := func() {
		writes.Topic("output").Written.Add(1)
		writes.Topic("output").Acknowledged.Add(1)
	}
	for i, call := range []func(){plain, metered, write} {
		b.Run([]string{"message without", "message with", "write"}[i], func(b *testing.B) {
			for b.ReportAllocs(); b.Loop(); {
				call()
			}
		})
	}
}

func TestMetricsAllocateNothing(t *testing.T) {
	metered, _ := metering(t)
	if n := testing.AllocsPerRun(1000, metered); n > 0 {
		t.Error("allocations for each message:", n)
	}
}
