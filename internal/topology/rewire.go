package topology

import "github.com/goka/goka/internal/record"

// rewire returns the commits that take an app from the stored version to the present one, while no instance runs.
//
// They may be sent in several requests, and a crash may leave any prefix. So the first commits mark the tasks, and the last
// ones take the marks away. Any version that finds one rewires again. The inboxes keep what the tables take from them.
func (d deploy) rewire(stored Stored, logs map[string][]record.Log, previous uint32) (due []record.Commit) {
	add := func(topic string, number int32, m record.Metadata) {
		m.OfApp = true
		due = append(due, record.Commit{Topic: topic, Partition: number, Offset: m.Offset, Metadata: m.Encode()})
	}
	for number := range d.Count {
		was := stored.at[partition{d.Tasks, number}].meta
		add(d.Tasks, number, record.Metadata{Epoch: was.Epoch, Tasks: d.Count, Version: was.Version, Rewired: previous, Rewiring: d.Rewired})
	}
	for in := range d.inputs() {
		for number, log := range logs[in.Name] {
			if m, known := d.inboxCommit(stored, in, int32(number), log); known {
				add(in.Name, int32(number), m)
			}
		}
	}
	for _, n := range d.Nodes[1:] {
		for number := range d.Partitions(n) {
			if m, readable := tableCommit(stored, n, number); readable {
				n.Describe(nil, &m)
				add(n.Table.Name, number, m)
			}
		}
	}
	for _, c := range stored.all {
		if p, isInput := d.places[c.Topic]; isInput && p.input.Kind == External && c.readable {
			if !c.ours {
				c.meta.Offset = record.NoOffset // so that it still counts as moved
			}
			p.node.Describe(p.input, &c.meta)
			c.Metadata = c.meta.Encode()
			due = append(due, c.Commit)
		}
	}
	for number := d.Count - 1; number >= 0; number-- { // the first task's commit is the one that says what the previous rewiring was
		m := record.Metadata{Epoch: stored.at[partition{d.Tasks, number}].meta.Epoch}
		d.DescribeTasks(&m)
		add(d.Tasks, number, m)
	}
	return due
}

// inboxCommit has all that an inbox holds go before the events that are handed on from now on.
func (d deploy) inboxCommit(stored Stored, in *Input, number int32, log record.Log) (m record.Metadata, known bool) {
	c, committed := stored.at[partition{in.Name, number}]
	switch _, ran := d.was[in.Name]; {
	case committed && !c.readable:
		return m, false
	case committed && c.meta.Offset == c.Offset:
		m = c.meta
	case committed:
		m = record.Metadata{Offset: c.Offset, TopicID: log.TopicID}
	case ran || d.wasSentTo(in.Name):
		m = record.Metadata{TopicID: log.TopicID}
	default:
		return m, false
	}
	if in.Wiring.HasDirect {
		m.DrainTo = log.End
	}
	return m, true
}

func (d deploy) wasSentTo(inlet string) bool {
	for _, sender := range d.was {
		if sender.sends[inlet] != 0 {
			return true
		}
	}
	return false
}

// tableCommit returns a table's facts. Version 1 has them in the commits of the inboxes, which one task made together.
func tableCommit(stored Stored, n *Node, number int32) (m record.Metadata, readable bool) {
	if c := stored.at[partition{n.Table.Name, number}]; c.Metadata != "" {
		return c.meta, c.readable
	}
	var inlets []record.Inlet
	for _, in := range n.Inputs {
		c := stored.at[partition{in.Name, number}]
		if c.meta.Partitions == 0 {
			continue
		}
		was := c.meta
		if !c.isOwn() { // as for any input that was moved, only the epoch counts
			was = record.Metadata{Epoch: was.Epoch, TableID: was.TableID, Partitions: was.Partitions}
		}
		inlets = append(inlets, record.Inlet{Name: in.Name, Reached: was.Reached})
		if len(inlets) == 1 || was.Epoch > m.Epoch || was.Epoch == m.Epoch && was.Watermark > m.Watermark {
			m = record.Metadata{
				Offset: was.Tail.Offset, Epoch: was.Epoch, Mode: record.ExactlyOnce, Watermark: was.Watermark, TimerLag: was.TimerLag,
				Closed: was.Closed, Tail: was.Tail, TableID: was.TableID, Partitions: was.Partitions,
			}
		}
	}
	m.Inlets = inlets
	return m, true
}
