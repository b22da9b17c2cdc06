package engine

import (
	"testing"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// locatedWithBacklog returns a task whose one input has the given commit, and a backlog of 7 messages that has none.
func locatedWithBacklog(t *testing.T, committed record.Metadata) *task {
	task := newTask(configOf(t, topology.Node{
		Table:  &topology.Topic{Name: "table"},
		Inputs: []topology.Input{{Topic: topology.Topic{Name: "in"}}, {Topic: topology.Topic{Name: "backlog"}, BacklogOf: "in", Start: topology.Earliest}},
	}, time.Now))
	err := task.locate(Surveyed{
		Commits: []record.Commit{{Topic: "in", Metadata: committed.Encode()}, {Topic: "backlog", Offset: record.NoOffset}},
		Inputs:  []record.Log{{}, {End: 7}}, Changelogs: make([]Changelog, 1),
	})
	if err != nil {
		t.Fatal(err)
	}
	return task
}

// An instance that was started after the backlog's end does not renew its commits, so the brokers forget them.
func TestABacklogIsHandledOnlyWhileItsInputsCommitNamesIt(t *testing.T) {
	for named, want := range map[string]int64{"backlog": 0, "": 7} {
		if got := locatedWithBacklog(t, record.Metadata{Backlog: named}).through[1]; got != want {
			t.Errorf("with the backlog %q in the commit, it starts at %d, and should at %d", named, got, want)
		}
	}
}

// The instance that replays after a crash may not know of the backlog, and its firings must have the same ids.
func TestTheIDsOfTimersDoNotDependOnABacklog(t *testing.T) {
	if got := locatedWithBacklog(t, record.Metadata{Backlog: "backlog", Lineage: 5}).nodes[0].frame.Lineages; got != 5 {
		t.Errorf("timers have the cause %d, and would have 5 without the backlog", got)
	}
}
