package engine

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/goka/goka/internal/record"
)

// The simulation cannot see this. A round in doubt that holds a checkpoint ends its
// task, and any other only moves a table's tail, which no later offer takes back.
func TestUnchangedCommitsAreSentAgainAfterAFailedRound(t *testing.T) {
	c, now := NewCommitter(testOptions, Transactions(time.Minute, testOptions), func() {}), time.Unix(1000, 0)
	p := openPending(t, c, 0)
	p.isApp = true
	tasks := record.Commit{Topic: "tasks"}
	for i, step := range []struct {
		metadata string
		isSent   bool
		result   error
	}{
		{"idle", true, nil},
		{"idle", false, nil},
		{"busy", true, &record.TransientError{Err: errors.New("timed out")}}, // and may have landed
		{"idle", true, nil},
		{"idle", false, nil},
	} {
		source := record.Commit{Topic: "source", Metadata: step.metadata}
		p.offer(i, []record.Commit{source, tasks}, true)
		now = now.Add(5 * time.Second)
		round, _ := c.Ready(now)
		if round == nil || slices.Contains(round.Commits, source) != step.isSent || !slices.Contains(round.Commits, tasks) {
			t.Fatalf("round %d is %+v", i, round)
		}
		if err := c.Done(now, round, step.result); err != nil {
			t.Fatal(err)
		}
	}
}
