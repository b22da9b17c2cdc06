package engine

import (
	"testing"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// Messages go on while a seal waits for room, and may be the first to change a table.
func TestAClaimThatFollowsARequestDoesNotPassForTheCheckpointThatItAwaits(t *testing.T) {
	task := begunTask(t, topology.Node{
		Table:  &topology.Topic{Name: "table"},
		Inputs: []topology.Input{{Handle: func(f *frame.Frame) error { return f.Put([]byte("v")) }}},
	}, time.Now)
	p := &Partition{task: task, commitRequests: []*commitRequest{{asked: CommitAsked{t.Context(), func(error) {}}}}}
	task.ledger.touch()
	p.answerCommitRequests()
	if err := task.handle(task.inputs[0], &record.Record{Key: []byte("k"), Value: []byte("v")}, nil); err != nil {
		t.Fatal(err)
	}
	task.seal()
	for _, waiting := range []int{1, 0} {
		if err := task.ledger.mark(task.ledger.open[0]); err != nil {
			t.Fatal(err)
		}
		if p.answerCommitRequests(); len(p.commitRequests) != waiting {
			t.Fatalf("%d requests wait, with %d checkpoints open", len(p.commitRequests), len(task.ledger.open))
		}
	}
}
