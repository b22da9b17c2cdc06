package engine

import (
	"slices"
	"testing"
	"time"

	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

func TestInboxesGetMoreRunsThanSourcesAndNoneIsStarved(t *testing.T) {
	var task task
	for feed, kind := range []topology.Input{{}, {}, {Kind: topology.Inlet}} {
		n := &node{clock: eventtime.New(eventtime.Config{Roles: make([]eventtime.Role, 1), Now: time.Now})}
		in := &input{Input: &kind, node: n, feed: feed}
		in.queue.batch.Records = make([]record.Record, 1)
		task.inputs = append(task.inputs, in)
	}
	runs := func() []int {
		counts := make([]int, len(task.inputs))
		for range 60 {
			counts[task.passTurn().feed]++
		}
		return counts
	}
	if got := runs(); !slices.Equal(got, []int{10, 10, 40}) {
		t.Errorf("two sources and an inbox have %v runs", got)
	}
	task.inputs[2].queue.batch.Records = nil
	if got := runs(); !slices.Equal(got, []int{30, 30, 0}) {
		t.Errorf("once the inbox is empty, they have %v runs", got)
	}
}
