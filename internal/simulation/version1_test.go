package simulation

import (
	"slices"
	"strings"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// unchainAll has an app that has not started send all events through inboxes, as it did with commits of version 1.
func (g *group) unchainAll() {
	for _, n := range g.app.Nodes {
		for _, in := range n.Inputs {
			for i := range in.Takes.Edges {
				in.Takes.Edges[i].Unchained = true
			}
		}
	}
	g.layOut(g.app, g.partitions)
}

// rewriteAsVersion1 follows unchainAll, once no instance runs. Only sources and inboxes keep their commits, and the inboxes have their tables' facts.
func (g *group) rewriteAsVersion1() {
	w := g.world
	w.fired[upgrade]++
	rewritten := map[*log]record.Commit{}
	for _, n := range g.layout.Nodes {
		if n.Table != nil {
			g.forgetUnusedTasks(n)
		}
		for _, in := range n.Inputs {
			var feeds []string
			for _, send := range in.Wiring.Sends {
				feeds = append(feeds, send.To)
			}
			slices.Sort(feeds)
			for _, l := range w.topics[in.Name] {
				c, committed := g.commits[l]
				if !committed {
					continue
				}
				is, _, _ := record.ParseMetadata(c.Metadata)
				was := record.Metadata{
					Offset: is.Offset, TopicID: is.TopicID, Lineage: is.Lineage, InputEpoch: is.InputEpoch, NextInput: is.NextInput,
					Watermark: is.Watermark, EventTime: is.EventTime, Idle: is.Idle, TimerLag: is.TimerLag,
					Index: is.Index, // that version had no packs, but these inboxes have
					Stage: record.Stage{Name: n.Stage, Feeds: strings.Join(feeds, " ")},
				}
				if n.Table != nil {
					facts := g.facts[w.topics[n.Table.Name][l.partition]]
					was.Stage.Table, was.Stage.Keeps, was.Stage.Reads = n.Table.Name, n.Keeps, in.Takes.Reads
					was.Epoch, was.Tail, was.TableID, was.Partitions, was.Reached = facts.Epoch, facts.Tail, facts.TableID, facts.Partitions, facts.Inlet(in.Name).Reached
				}
				c.Metadata = was.Encode()
				rewritten[l] = c
			}
		}
	}
	g.commits = rewritten
	g.committedLogs = slices.DeleteFunc(g.committedLogs, func(l *log) bool { return rewritten[l].Topic == "" })
}

// forgetUnusedTasks drops the commits of a stage's partitions that have done nothing. In version 1 those are tasks of their own, which may not have started.
func (g *group) forgetUnusedTasks(stage *topology.Node) {
	w := g.world
	for _, changelog := range w.topics[stage.Table.Name] {
		var inboxes []*log
		for _, name := range stage.InputNames() {
			inboxes = append(inboxes, w.topics[name][changelog.partition])
		}
		if changelog.End > 0 || g.facts[changelog].Watermark > 0 || slices.ContainsFunc(inboxes, func(l *log) bool { return g.committed(l).Offset > 0 }) {
			continue
		}
		delete(g.facts, changelog)
		for _, l := range inboxes {
			delete(g.commits, l)
		}
	}
}
