package simulation

import (
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// deployApp starts an app. A source or a stage's table that exists keeps its partition count. prepare is called before an instance starts.
func (w *world) deployApp(app *flow.App, partitions int32, prepare ...func(*group)) {
	t, err := topology.Of(app)
	w.must(err)
	w.createTopic(t.Tasks, partitions)
	g := w.deploy(t, partitions)
	for _, change := range prepare {
		change(g)
	}
	g.startAtRandom()
}

// replaceApp is for onRedeployment. The instances that start from then on run another version of the app, after a processor's checks.
func (g *group) replaceApp(app *flow.App) {
	w := g.world
	t, err := topology.Of(app)
	w.must(err)
	stored := topology.Parse(g.allCommits())
	_, refusal := t.Place(w.partitionCounts()).CheckDeploy(stored)
	w.require(refusal == nil, "the deploy is refused: %v", refusal)
	g.layOut(t, g.partitions)
	logs := map[string][]record.Log{}
	for _, inbox := range g.layout.Inboxes(stored) {
		for _, l := range w.topics[inbox] {
			logs[inbox] = append(logs[inbox], l.Log)
		}
	}
	due, refusal := g.layout.Admit(stored, logs)
	w.require(refusal == nil, "the deploy is refused: %v", refusal)
	if len(due) > 0 {
		w.fired[rewiring]++
		g.commit(due[:w.some(len(due))]) // an instance may die between two requests
		if due, _ = g.layout.Admit(topology.Parse(g.allCommits()), logs); len(due) > 0 {
			g.commit(due)
		}
	}
}
