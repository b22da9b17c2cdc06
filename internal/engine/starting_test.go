package engine

import (
	"testing"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

func TestARestoreReadsOnWhileItGainsOnPlainRecords(t *testing.T) {
	t.Parallel()
	now := time.Now()
	p := New(configOf(t, topology.Node{Table: &topology.Topic{Name: "table"}, Inputs: []topology.Input{{}}}, time.Now))
	p.Ready(now)
	p.Step(now, Surveyed{Commits: []record.Commit{{Metadata: record.Metadata{}.Encode()}}, Inputs: make([]record.Log, 1), Changelogs: []Changelog{{Log: record.Log{End: 10}}}})
	for _, want := range []struct {
		span    Span
		nextEnd int64
	}{{Span{0, 0, 10}, 12}, {Span{0, 10, 12}, 14}} {
		if got := p.Ready(now).Restore; got == nil || *got != want.span {
			t.Fatalf("it asks for %v in place of %v", got, want.span)
		}
		p.Step(now, Restored{0, record.Batch{Records: []record.Record{{Key: []byte("k"), Offset: want.span.To - 1}}, Next: want.span.To}})
		p.Ready(now)
		p.Step(now, CaughtUp{EndsSeen{Inputs: []int64{0}, Changelogs: []int64{want.nextEnd}}})
	}
	if p.Phase() != Resuming {
		t.Errorf("it is %s, although it no longer gains", p.Phase())
	}
}
