package engine

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/storage"
)

func TestARestoreReadsOnWhileItGainsOnPlainRecords(t *testing.T) {
	t.Parallel()
	store, _ := storage.Memory(storage.Spec{})
	now := time.Now()
	p := New(Config{
		Context: t.Context(), Options: testOptions, Partitions: 1, Random: rand.Uint64, Now: time.Now, Store: store, Wake: func() {},
		Committer: NewCommitter(testOptions, AcknowledgedWrites(nil, testOptions), func() {}),
		Meter:     stats.NewMeter(1, new(stats.Latency), nil),
		Inputs:    []topology.Input{{}}, Targets: frame.Targets{Table: "table"}, Plan: &topology.Plan{},
	})
	p.Ready(now)
	p.Step(now, Surveyed{Commits: []record.Commit{{Metadata: record.Metadata{}.Encode()}}, Inputs: make([]record.Log, 1), Changelog: record.Log{End: 10}})
	for _, want := range []struct {
		span    Span
		nextEnd int64
	}{{Span{0, 10}, 12}, {Span{10, 12}, 14}} {
		if got := p.Ready(now).Restore; got == nil || *got != want.span {
			t.Fatalf("it asks for %v in place of %v", got, want.span)
		}
		p.Step(now, Restored{record.Batch{Records: []record.Record{{Key: []byte("k"), Offset: want.span.To - 1}}, Next: want.span.To}})
		p.Ready(now)
		p.Step(now, CaughtUp{EndsSeen{Inputs: []int64{0}, Changelog: want.nextEnd}})
	}
	if p.Phase() != Resuming {
		t.Errorf("it is %s, although it no longer gains", p.Phase())
	}
}
