package topology

import (
	"github.com/goka/goka/internal/record"
)

// A Task is what the owner of one partition of the group's subscription runs.
type Task struct {
	*Layout
	Topic  string // that the group subscribes to
	Number int32
	Parts  []Part // each after those that can hand it events
}

// A Part is one partition of a node. A source is a part of its own for each partition, since it has its own event time.
type Part struct {
	*Node
	Index                 int     // of the node
	Inputs                []Input // all of the node's, or one if it has no table
	Partition, Partitions int32
}

// Task returns partition N of a graph with a table, or of an app. That has partition N
// of each stage that has so many, and the partitions of the sources that are N modulo the count.
func (l *Layout) Task(number int32) *Task {
	t := &Task{Layout: l, Topic: l.Subscription()[0], Number: number}
	for i, n := range l.Nodes {
		if n.Table != nil {
			if partitions := l.Partitions(n); number < partitions {
				t.Parts = append(t.Parts, Part{n, i, n.Inputs, number, partitions})
			}
			continue
		}
		for j, source := range n.Inputs {
			for partition := number; partition < l.existing[source.Name]; partition += l.Count {
				t.Parts = append(t.Parts, Part{n, i, n.Inputs[j : j+1], partition, l.existing[source.Name]})
			}
		}
	}
	return t
}

// InputTask returns a task of a graph without a table, where nothing ties the inputs together.
func (l *Layout) InputTask(in Input, number int32) *Task {
	in.Wiring.Time.Dated = in.Dated           // one that a pattern has found has no wiring,
	partitions := max(l.existing[in.Name], 1) // and no known count
	return &Task{l, in.Name, number, []Part{{l.Nodes[0], 0, []Input{in}, number, partitions}}}
}

// Topic returns the one that the part goes by, in metrics and logs.
func (p *Part) Topic() string {
	if p.Table != nil {
		return p.Table.Name
	}
	return p.Inputs[0].Name
}

// A Feed is a partition that a task reads messages from.
type Feed struct {
	*Input
	Partition int32

	Part, Index int // of the task's parts, and of that one's inputs
}

// Feeds returns them in the order by which the engine and its driver know them.
func (t *Task) Feeds() (feeds []Feed) {
	for i, part := range t.Parts {
		for j := range part.Inputs {
			if in := &part.Inputs[j]; !in.Wiring.NoTopic {
				feeds = append(feeds, Feed{in, part.Partition, i, j})
			}
		}
	}
	return feeds
}

// Tables returns the parts that have one, in the order by which the engine and its driver know them.
func (t *Task) Tables() (parts []Part) {
	for _, part := range t.Parts {
		if part.Table != nil {
			parts = append(parts, part)
		}
	}
	return parts
}

// Commits returns the places where the task commits, with no offsets: its feeds, and in an app then its tables and the subscribed topic.
func (t *Task) Commits() (commits []record.Commit) {
	add := func(topic string, partition int32) {
		commits = append(commits, record.Commit{Topic: topic, Partition: partition, Offset: record.NoOffset})
	}
	for _, feed := range t.Feeds() {
		add(feed.Name, feed.Partition)
	}
	if t.IsApp() {
		for _, part := range t.Tables() {
			add(part.Table.Name, t.Number)
		}
		add(t.Topic, t.Number)
	}
	return commits
}

// DescribeTasks adds what the commits in an app's subscribed topic say of the version.
func (l *Layout) DescribeTasks(m *record.Metadata) {
	m.OfApp, m.Tasks, m.Version, m.Rewired = true, l.Count, l.version, l.Rewired
}
