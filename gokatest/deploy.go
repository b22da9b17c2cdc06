package gokatest

import (
	"slices"

	"github.com/goka/goka"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// Start adds a graph, which handles what its inputs hold already. After [Tester.Stop] it goes on where its group has stopped.
func Start[S any](tt *Tester, g *goka.Graph[S]) {
	tt.t.Helper()
	t, err := topology.Of(g)
	tt.must(err)
	isNew := len(tt.commits[t.Group]) == 0
	if layout := tt.place(t); len(t.Nodes[0].Inputs) > 0 {
		tt.add(layout, layout.Task)
	}
	tt.followPatterns(t, isNew)
	tt.must(tt.settle())
}

// StartApp adds an app, which handles what its sources hold already. It runs exactly-once, as it always does.
// After [Tester.Stop], the test fails if a processor would refuse this version of the app.
func StartApp(tt *Tester, app *flow.App) {
	tt.t.Helper()
	t, err := topology.Of(app)
	tt.must(err)
	layout := tt.admit(t)
	tt.add(layout, layout.Task)
	tt.followPatterns(t, false)
	tt.must(tt.settle())
}

// admit does what a processor does before it joins the group of an app.
func (tt *Tester) admit(t *topology.Topology) *topology.Layout {
	tt.t.Helper()
	commits, _ := brokers{tt}.Commits(t.Group) // these brokers never fail
	layout, stored := tt.place(t), topology.Parse(commits)
	_, refusal := layout.CheckDeploy(stored)
	tt.mustAdmit(refusal)
	for _, n := range layout.Nodes[1:] {
		for _, own := range append(n.InputNames(), n.Table.Name) {
			tt.topic(own).route.MaxRecordBytes = t.OwnRecordBytes(maxRecordBytes)
		}
	}
	logs := map[string][]record.Log{}
	for _, inbox := range layout.Inboxes(stored) {
		for i := 0; tt.topics[inbox] != nil && i < int(tt.partitions); i++ {
			logs[inbox] = append(logs[inbox], record.Log{End: int64(len(tt.topics[inbox].partitions[i]))})
		}
	}
	due, refusal := layout.Admit(stored, logs)
	tt.mustAdmit(refusal)
	tt.commit(t.Group, due)
	return layout
}

func (tt *Tester) mustAdmit(refusal *topology.Refusal) {
	tt.t.Helper()
	if refusal != nil {
		tt.must(&goka.TopicError{Topic: refusal.Topic, Reason: refusal.Reason})
	}
}

// place takes all topics to exist, but for an app's own that no version has needed yet.
func (tt *Tester) place(t *topology.Topology) *topology.Layout {
	counts := map[string]int32{t.Tasks: tt.partitions}
	for _, name := range t.Nodes[0].InputNames() {
		tt.topic(name)
	}
	for name := range tt.topics {
		counts[name] = tt.partitions
	}
	return t.Place(counts)
}

// Stop shuts down the graph or app of a group, as the end of Run's context does. Its table and
// offsets stay, so that [Start] or [StartApp] can deploy its next version on them.
func (tt *Tester) Stop(group string) {
	tt.t.Helper()
	tt.Wait()
	count := len(tt.workers) + len(tt.matchers)
	tt.matchers = slices.DeleteFunc(tt.matchers, func(m *matcher) bool { return m.topology.Group == group })
	tt.workers = slices.DeleteFunc(tt.workers, func(w *worker) bool {
		if w.task.Group == group {
			tt.must(w.shutDown())
		}
		return w.task.Group == group
	})
	if len(tt.workers)+len(tt.matchers) == count {
		tt.t.Fatalf("Stop: group %q does not run", group)
	}
	tt.must(tt.settle())
}

func (w *worker) shutDown() error {
	defer w.cancel()
	w.step(engine.Stop{})
	for !w.deployment.stopped && w.partition.Phase() != engine.Stopped {
		work := w.partition.Ready(w.now())
		if work.Failure != nil {
			return work.Failure
		}
		if _, err := w.commit(); err != nil {
			return err
		}
		w.handle()
	}
	return nil
}
