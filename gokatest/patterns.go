package gokatest

import (
	"maps"
	"slices"

	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/topology"
)

// A matcher is a graph or an app with inputs by pattern.
type matcher struct {
	topology *topology.Topology
	seen     map[string]bool
	first    bool // the group is new, and has yet to look at the topics
}

func (tt *Tester) followPatterns(t *topology.Topology, isNew bool) {
	if len(t.Nodes[0].InputPatterns) > 0 {
		tt.matchers = append(tt.matchers, &matcher{topology: t, seen: map[string]bool{}, first: isNew})
	}
}

func (m *matcher) addNewTopics(tt *Tester) {
	if len(m.seen) < len(tt.topics) {
		for _, name := range slices.Sorted(maps.Keys(tt.topics)) {
			if in, matches := m.topology.Match(name); matches && !m.seen[name] && m.topology.IsApp() {
				tt.addSource(m.topology, name)
			} else if matches && !m.seen[name] {
				m.addInput(tt, in)
			}
			m.seen[name] = true
		}
	}
	m.first = false
}

// addInput runs a topic as a graph of its own.
func (m *matcher) addInput(tt *Tester, in topology.Input) {
	if !m.first {
		in.Start = topology.Earliest
	}
	layout := tt.place(m.topology)
	tt.add(layout, func(number int32) *topology.Task { return layout.InputTask(in, number) })
}

// addSource has an app's tasks start again from their commits, in a layout that has the topic.
func (tt *Tester) addSource(t *topology.Topology, topic string) {
	workers := slices.DeleteFunc(slices.Clone(tt.workers), func(w *worker) bool { return w.task.Group != t.Group })
	if workers[0].task.Unread([]string{topic}) == "" {
		return
	}
	layout, d := tt.admit(t), workers[0].deployment
	d.watcher, d.readAt = eventtime.NewWatcher(layout.Group, layout.Watches), -1
	for _, w := range workers {
		w.cancel()
		w.task = layout.Task(w.task.Number)
		w.inputs, w.tables, w.fetched, w.fetchTo = w.task.Feeds(), w.task.Tables(), nil, nil
		w.start()
	}
}
