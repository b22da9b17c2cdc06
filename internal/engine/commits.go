package engine

import (
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// commitsAt returns what the group is to have for a position, in the order of [topology.Task.Commits].
//
// A graph has its table's facts in the commit of each input. An app commits those of each table under the table's own
// topic, since a chained stage has no input. It also commits the topic that it subscribes to, with what concerns the whole task.
func (t *task) commitsAt(at position) []record.Commit {
	task, mode := t.config.Task, t.ledger.durability.mode()
	commits := make([]record.Commit, 0, len(t.inputs)+len(t.tables)+1)
	add := func(topic string, partition int32, m *record.Metadata) {
		m.Epoch, m.Mode = t.epoch, mode
		commits = append(commits, record.Commit{Topic: topic, Partition: partition, Offset: m.Offset, Metadata: m.Encode()})
	}
	for i, n := range t.nodes {
		for _, in := range n.inputs {
			if in.feed >= 0 {
				add(in.Name, n.Partition, t.inputMetadata(in, i, at))
			}
		}
	}
	if !task.IsApp() {
		return commits
	}
	for i, n := range t.nodes {
		if n.table == nil {
			continue
		}
		times := at.times[i]
		m := &record.Metadata{Watermark: times.Watermark, TimerLag: times.Watermark - times.Fired, NextTimer: times.NextTimer, Idle: true, Room: times.Room}
		for j, own := range times.Inputs {
			m.Inlets = append(m.Inlets, record.Inlet{Name: n.Inputs[j].Name, Reached: own.Reached, Idle: own.Idle})
			m.Idle = m.Idle && own.Idle
		}
		n.table.describe(m, at.closed[i], nil)
		n.Describe(nil, m)
		m.Offset = m.Tail.Offset
		add(n.table.name, n.Partition, m)
	}
	m := &record.Metadata{Owner: t.config.Owner}
	task.DescribeTasks(m)
	add(task.Topic, task.Number, m)
	return commits
}

// inputMetadata is given the index of the input's node.
func (t *task) inputMetadata(in *input, node int, at position) *record.Metadata {
	n, times := in.node, at.times[node]
	own := times.Inputs[in.index]
	m := &record.Metadata{
		Offset: at.through[in.feed], Index: at.inPacks[in.feed], TopicID: in.log.TopicID, Lineage: in.partition.Lineage, InputEpoch: at.inputEpochs[in.feed], NextInput: in.Wiring.NextInput,
		Watermark: times.Watermark, TimerLag: times.Watermark - times.Fired, Idle: own.Idle,
	}
	if in.Kind != topology.Inlet {
		m.EventTime, m.Reached, m.Lead = own.Highest, own.Reached, own.Lead
	}
	if in.Kind == topology.Loop {
		m.EventTimers, m.Room = times.Pending, times.Room
	}
	if m.Offset < in.drainTo {
		m.DrainTo = in.drainTo
	}
	if t.config.Task.IsApp() {
		n.Describe(in.Input, m)
		return m
	}
	m.Owner = t.config.Owner
	if n.table != nil {
		m.Rekeyed, m.MovedBy, m.Backlog = in.Rekeyed, in.MovedBy, t.backlogAt(in, at.through)
		n.table.describe(m, at.closed[node], at.through)
	} else if in.Start == topology.Latest {
		m.InputPartitions = n.Partitions
	}
	return m
}

// describe adds the table's facts, for a commit of the given offsets.
func (t *table) describe(m *record.Metadata, closed record.Closed, through []int64) {
	m.Closed, m.TimeToLive = closed, t.node.Table.TimeToLive.Milliseconds()
	m.Tail, m.TableID, m.Partitions = t.Tail(through), t.id, t.node.Partitions
}
