package topology

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Delays ends the Keeps of a stage that passes on its messages later. They are committed once they are in its table.
const Delays = " with waiting messages"

// A Refusal says why a version of an app may not start. Its reason reads on from the topic's name.
type Refusal struct{ Topic, Reason string }

// A deploy is the present version of an app beside the stored one.
type deploy struct {
	*Layout
	is     version
	was    version // with all sources and stages that the app has ever had, as long as their commits stay
	latest version // without those that no task has any more
}

func (l *Layout) deployOn(stored Stored) deploy {
	present := l.present()
	return deploy{l, present, stored.version(present), stored.latest(l.Tasks).version(present)}
}

// CheckDeploy refuses a version of an app that would misread what an earlier one has stored, or do without it.
func (l *Layout) CheckDeploy(stored Stored) (warnings []string, _ *Refusal) {
	for _, c := range stored.all {
		if u := c.meta.Unfinished; u != nil {
			return nil, &Refusal{c.Topic, fmt.Sprintf("is being reset with all of group %s: wait for %q to finish, or if it has ended, run it again", l.Group, u.Command)}
		}
	}
	d, added := l.deployOn(stored), ""
	inputs, inFirstTask := d.was.names(), stored.latest(l.Tasks).ofPartition(0).version(d.is)
	for _, n := range l.Nodes[1:] {
		if !slices.ContainsFunc(inputs, func(input string) bool { return d.was[input].table == n.Table.Name }) {
			added = n.Stage
		}
		if slices.Contains(l.Changeable, n.Stage) {
			continue
		}
		if d.hasLostTable(n, inFirstTask) {
			return nil, &Refusal{n.Table.Name, "does not exist or was created anew, although the group has built that table" + l.AfterLostTable()}
		}
		for _, input := range inputs {
			if was := d.was[input]; was.table == n.Table.Name && was.keeps != n.Keeps {
				return nil, &Refusal{was.table, fmt.Sprintf("holds the state of stage %s as %s, but the stage is now %s: give the stage another name "+
					"to start it empty, or if it can go on from that state, say so with AllowChange(%[1]q)", n.Stage, was.keeps, n.Keeps)}
			}
		}
		if sender := d.missedRows(n); sender != "" {
			return nil, &Refusal{n.Table.Name, fmt.Sprintf("is for stage %s, which would lack rows that the app has read from %s without it: "+
				`build all stages again with "goka reset -to earliest -empty-app %s", or to go on with later rows only, say so with AllowChange(%[1]q)`, n.Stage, sender, l.Group)}
		}
		if was := d.allowed(n); was > n.Allowance {
			return nil, &Refusal{n.Table.Name, fmt.Sprintf("is for stage %s, which has waited %v for what earlier stages hold back, and would wait only %v: "+
				"restore their grace, or to accept that what they hold now may come late, say so with AllowChange(%[1]q)", n.Stage, was, n.Allowance)}
		}
		if refusal := d.checkSides(n); refusal != nil {
			return nil, refusal
		}
	}
	for _, input := range inputs {
		was := d.was[input]
		if was.table == "" || l.Owner(was.table) != nil || slices.Contains(l.Changeable, was.stage) {
			continue
		}
		if added != "" {
			return nil, &Refusal{was.table, fmt.Sprintf("holds the state of stage %s, which the app no longer has, while its stage %s would start empty: "+
				"if that is a new name, restore the old one; if not, delete the old stage's topics, or say so with AllowChange(%[1]q)", was.stage, added)}
		}
		if strings.HasSuffix(d.latest[input].keeps, Delays) {
			return nil, &Refusal{was.table, fmt.Sprintf("may hold messages that still wait in stage %s, which the app no longer has, so they would be lost: "+
				"restore the stage, or to remove it with whatever waits there, say so with AllowChange(%[1]q)", was.stage)}
		}
		warnings = append(warnings, fmt.Sprintf("the app no longer has stage %s, whose table %s and any inboxes stay until they are deleted", was.stage, was.table))
	}
	return slices.Compact(warnings), nil
}

// hasLostTable goes by the stage's senders, since the brokers drop a table's commits with its topic.
// Only the first task is sure to have the stage, and so to have committed it together with them.
func (d deploy) hasLostTable(n *Node, first version) bool {
	return slices.ContainsFunc(n.Inputs, func(in Input) bool {
		_, ran := d.was[in.Name]
		return !ran && slices.ContainsFunc(in.Takes.Edges, func(e Edge) bool { return first[e.From].sends[in.Name] != 0 && !first[e.From].ofVersion1 })
	})
}

// AfterLostTable ends the error of an app whose table is gone.
func (t *Topology) AfterLostTable() string {
	return fmt.Sprintf(`, so keys would miss their state. Stop all instances, and to build all stages again run "goka reset -to earliest -empty-app -execute %s"`, t.Group)
}

// missedRows returns an input that has handled rows of one of the stage's tables, which the stage does not have.
func (d deploy) missedRows(n *Node) string {
	for _, in := range n.Inputs {
		_, hasRun := d.was[in.Name] // even if its table was missing a moment ago, as when another instance has just created it
		for _, e := range in.Takes.Edges {
			if was, ran := d.was[e.From]; ran && in.Takes.Rows && (!hasRun && d.existing[n.Table.Name] == 0 || was.sends[in.Name] == 0) {
				return e.From
			}
		}
	}
	return ""
}

// allowed returns how long the stage has waited for earlier ones. What those hold keeps the timers that their former grace has given it.
func (d deploy) allowed(n *Node) (most time.Duration) {
	for _, in := range n.Inputs {
		most = max(most, d.latest[in.Name].allowance)
	}
	return most
}

// checkSides refuses a version that sends to one side of a stage what was sent to the other. The
// stage would pair what it has stored, or what waits in its inboxes, with more of the same kind.
func (d deploy) checkSides(n *Node) *Refusal {
	refuse := func(change string, args ...any) *Refusal {
		return &Refusal{n.Table.Name, fmt.Sprintf("holds the state of stage %s, whose sides have changed: %s: put them back, give the stage "+
			"another name to start it empty, or if it can go on from that state, say so with AllowChange(%[1]q)", n.Stage, fmt.Sprintf(change, args...))}
	}
	sidesFed := func(v version, sender string) []string {
		return slices.DeleteFunc(v.reach(sender)[1:], func(inlet string) bool { return d.is[inlet].table != n.Table.Name })
	}
	for _, sender := range d.was.names() {
		if from, to := sidesFed(d.was, sender), sidesFed(d.is, sender); len(from) == 1 && len(to) == 1 && from[0] != to[0] {
			return refuse("what comes from %s went to %s, and would go to %s", sender, from[0], to[0])
		}
	}
	for _, side := range n.Inputs {
		for _, other := range d.was.names() {
			was, otherWas := d.was[side.Name].branch, d.was[other].branch
			if d.was[other].stage == n.Stage && was != otherWas && was == d.is[other].branch && otherWas == side.Takes.Branch {
				return refuse("the steps before %s and %s have changed places", side.Name, other)
			}
		}
	}
	return nil
}

// strands says why the app cannot take over the messages that an earlier version has left in an inbox, or returns "".
func (d deploy) strands(inbox string) string {
	was, is := d.was[inbox], d.is[inbox]
	stays := func(inlet string) bool { return d.is[inlet].stage != "" }
	switch {
	case was.table == "" || slices.Contains(d.Changeable, was.stage):
		return ""
	case !stays(inbox) && slices.ContainsFunc(d.latest.reach(inbox), stays):
		return fmt.Sprintf("stage %s is gone, so they would never reach the stages after it", was.stage)
	case stays(inbox) && is.reads != was.reads:
		return fmt.Sprintf("stage %s was sent them as %s, and would read them as %s", was.stage, was.reads, is.reads)
	}
	return ""
}
