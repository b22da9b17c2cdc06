package gokatest

import (
	"maps"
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
	p, err := topology.Of(g)
	tt.must(err)
	if len(p.Inputs) > 0 {
		tt.add(&graph{plan: p})
	}
	if len(p.InputPatterns) > 0 {
		tt.matchers = append(tt.matchers, &matcher{plan: p, seen: map[string]bool{}, first: len(tt.kept[p.Group]) == 0})
	}
	tt.must(tt.settle())
}

// StartApp adds all stages of an app, which handle what its sources hold already. They run exactly-once, as they always do.
// After [Tester.Stop], the test fails if a processor would refuse this version of the app.
func StartApp(tt *Tester, app *flow.App) {
	tt.t.Helper()
	p, err := topology.Of(app)
	tt.must(err)
	stored := map[string]record.Stage{}
	for _, c := range tt.kept[p.Group] {
		if m, _, _ := record.ParseMetadata(c.Metadata); m.Stage.Name != "" {
			stored[c.Topic] = m.Stage
		}
	}
	if _, refusal := p.CheckDeploy(stored, func(table string) bool { return tt.topics[table] != nil }); refusal != nil {
		tt.must(&goka.TopicError{Topic: refusal.Topic, Reason: refusal.Reason})
	}
	for i, stage := range p.Separately() {
		if stage.Table != nil {
			for _, own := range append(stage.InputNames(), stage.Table.Name) {
				tt.topic(own).route.MaxRecordBytes = p.OwnRecordBytes(maxRecordBytes)
			}
		}
		tt.add(&graph{plan: stage, place: i})
	}
	tt.must(tt.settle())
}

// Stop shuts down the graph or app of a group, as the end of Run's context does. Its table and
// offsets stay, so that [Start] or [StartApp] can deploy its next version on them.
func (tt *Tester) Stop(group string) {
	tt.t.Helper()
	tt.Wait()
	count := len(tt.workers) + len(tt.matchers)
	tt.matchers = slices.DeleteFunc(tt.matchers, func(m *matcher) bool { return m.plan.Group == group })
	tt.workers = slices.DeleteFunc(tt.workers, func(w *worker) bool {
		if w.graph.plan.Group == group {
			tt.must(w.shutDown())
		}
		return w.graph.plan.Group == group
	})
	if len(tt.workers)+len(tt.matchers) == count {
		tt.t.Fatalf("Stop: group %q does not run", group)
	}
	tt.must(tt.settle())
}

func (w *worker) shutDown() error {
	defer w.cancel()
	w.step(engine.Stop{})
	for !w.graph.stopped && w.partition.Phase() != engine.Stopped {
		work := w.partition.Ready(w.now())
		if work.Failure != nil {
			return work.Failure
		}
		if _, err := w.commit(); err != nil {
			return err
		}
		w.handle()
	}
	group := w.graph.plan.Group
	w.tester.kept[group] = append(w.tester.kept[group], w.commits...)
	return nil
}

// keptCommit returns the latest that an earlier version of a group has left.
func (tt *Tester) keptCommit(group, topic string, partition int32) record.Commit {
	for _, c := range slices.Backward(tt.kept[group]) {
		if c.Topic == topic && c.Partition == partition {
			return c
		}
	}
	return record.Commit{Topic: topic, Partition: partition, Offset: record.NoOffset}
}

// A matcher is a graph with inputs by pattern. Each topic that it finds runs as a graph of its own.
type matcher struct {
	plan  topology.Plan
	seen  map[string]bool
	first bool // the group is new, and has yet to look at the topics
}

func (m *matcher) addNewTopics(tt *Tester) {
	if len(m.seen) < len(tt.topics) {
		for _, name := range slices.Sorted(maps.Keys(tt.topics)) {
			if in, matches := m.plan.Match(name); matches && !m.seen[name] {
				if !m.first {
					in.Start = topology.Earliest
				}
				alone := m.plan
				alone.Inputs = []topology.Input{in}
				tt.add(&graph{plan: alone})
			}
			m.seen[name] = true
		}
	}
	m.first = false
}
