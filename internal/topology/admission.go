package topology

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/goka/goka/internal/record"
)

// Members is who is in a group.
type Members struct {
	Hosts []string
	// Topics has those that each one is assigned partitions of. It is incomplete while the group rebalances, which Hidden says.
	Topics [][]string
	Hidden bool
}

// Join is the last step before an instance joins a group that has members. It says why it may not run beside those, or returns "".
func (l *Layout) Join(stored Stored, members Members) string {
	if conflict := l.otherSubscription(stored, members); conflict != "" || !l.IsApp() {
		return conflict
	}
	if _, refusal := l.CheckDeploy(stored); refusal != nil { // another version may have come since the start
		return "topic " + refusal.Topic + " " + refusal.Reason
	}
	d := l.deployOn(stored)
	for _, inbox := range d.latest.names() {
		if reason := d.strands(inbox); reason != "" && (d.latest[inbox].hasTrips || stored.isDraining(inbox)) {
			return fmt.Sprintf("members of the group may still leave messages in topic %s, and %s", inbox, reason)
		}
	}
	l.Rewired = l.rewired(stored)
	return d.rewiring(stored)
}

func (s Stored) isDraining(inbox string) bool {
	return slices.ContainsFunc(s.all, func(c commit) bool { return c.Topic == inbox && c.Offset < c.meta.DrainTo })
}

// otherSubscription finds members that subscribe to another kind of topic. Both versions would own every partition.
func (l *Layout) otherSubscription(stored Stored, members Members) string {
	const result = ", so both would handle every message"
	hasTable, subscription := l.Nodes[0].Table != nil, l.Subscription()
	changed := slices.ContainsFunc(stored.all, func(c commit) bool {
		_, isInput := l.places[c.Topic]
		_, matches := l.Nodes[0].Match(c.Topic)
		return (isInput || matches) && (c.meta.OfApp != l.IsApp() || c.ours && !l.IsApp() && hasTable != (c.meta.Partitions > 0))
	})
	if !hasTable && !l.IsApp() && !changed {
		return "" // any other topics are inputs that we have dropped
	}
	for i, topics := range members.Topics {
		for _, topic := range topics {
			if _, matches := l.Nodes[0].Match(topic); !matches && !slices.Contains(subscription, topic) {
				return fmt.Sprintf("%s, and a member on host %s still has topic %s", l.otherKind(stored), members.Hosts[i], topic) + result
			}
		}
	}
	if changed && members.Hidden {
		return l.otherKind(stored) + ", and members of the group may still run that" + result
	}
	return ""
}

func (l *Layout) otherKind(stored Stored) string {
	switch {
	case l.IsApp():
		return "the group has run a graph that is no app, or an earlier release of goka"
	case slices.ContainsFunc(stored.all, func(c commit) bool { return c.meta.OfApp }):
		return "the group has run an app"
	}
	return "the graph has gained, lost or renamed its table since an earlier version"
}

// rewiring says why events would take other ways than they did, or returns "". Two such versions must not run
// side by side: a key's events could overtake each other, or come to a window that has not waited for them.
func (d deploy) rewiring(stored Stored) string {
	for _, c := range stored.all {
		p, isInput := d.places[c.Topic]
		switch {
		case isInput && c.readable && !c.meta.OfApp && (c.isOwn() || p.input.Kind == Inlet):
			return "the group has run an earlier release of goka, or its offsets were set by hand"
		case c.Topic == d.Tasks && c.meta.Tasks != 0 && c.meta.Tasks != d.Count:
			return fmt.Sprintf("the app had %d tasks, and now has %d", c.meta.Tasks, d.Count)
		case c.Topic == d.Tasks && c.ours && (c.meta.Rewiring != 0 || c.meta.Rewired != d.rewired(stored)):
			return "a deploy was cut short"
		}
	}
	if slices.Contains(stored.versionsOf(d.Tasks), d.version) {
		return "" // it has been admitted before, and what else the commits describe may run beside it
	}
	senders := d.latest.reach(d.is.names()...)
	for in := range d.inputs() {
		was, ran := d.was[in.Name]
		if !ran || in.Kind != Inlet {
			continue
		}
		differs := func(a, b version) bool {
			return slices.ContainsFunc(senders, func(sender string) bool {
				route := a[sender].sends[in.Name]
				return route != 0 && route != b[sender].sends[in.Name] && !d.isAwaited(sender, in.Name)
			})
		}
		gained, lost := differs(d.is, d.latest), differs(d.latest, d.is)
		if was.hasTrips != in.Wiring.HasTrips || gained && (lost || in.Wiring.leadsToTimers) {
			return fmt.Sprintf("events now reach stage %s by other ways", was.stage)
		}
	}
	return ""
}

// Inboxes returns the topics that [Layout.Admit] needs the logs of, if they exist.
func (l *Layout) Inboxes(stored Stored) (topics []string) {
	if !l.IsApp() {
		return nil
	}
	d := l.deployOn(stored)
	rewired := d.rewiring(stored) != ""
	for _, name := range d.was.reach(slices.Concat(d.is.names(), d.was.names())...) {
		if p, isInput := l.places[name]; d.strands(name) != "" || rewired && isInput && p.input.Kind == Inlet {
			topics = append(topics, name)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// Admit is the last step before an instance joins a group without members. It is given the logs of
// [Layout.Inboxes], read after the commits. It returns what must be committed first, in this order, from outside the group.
func (l *Layout) Admit(stored Stored, logs map[string][]record.Log) (due []record.Commit, _ *Refusal) {
	if !l.IsApp() {
		return nil, nil
	}
	if _, refusal := l.CheckDeploy(stored); refusal != nil { // another version may have come since the start
		return nil, refusal
	}
	d := l.deployOn(stored)
	for _, inbox := range d.was.names() {
		for number, log := range logs[inbox] {
			// The last offset is a transaction's marker.
			if reason := d.strands(inbox); reason != "" && log.End-1 > max(stored.at[partition{inbox, int32(number)}].Offset, log.Start) {
				return nil, &Refusal{inbox, fmt.Sprintf("has messages left, and %s: run the former version until it has no lag, "+
					"or if that does no harm, say so with AllowChange(%q)", reason, d.was[inbox].stage)}
			}
		}
	}
	l.Rewired = l.rewired(stored)
	if d.rewiring(stored) == "" {
		return nil, nil
	}
	previous := l.Rewired
	l.Rewired = crc32.ChecksumIEEE(fmt.Append(nil, previous, l.version)) // the same for all instances that start together
	return d.rewire(stored, logs, previous), nil
}

func (l *Layout) rewired(stored Stored) uint32 {
	for number := range l.Count {
		if c := stored.at[partition{l.Tasks, number}]; c.ours {
			return c.meta.Rewired
		}
	}
	return 0
}

// Displaced reports whether another version has begun to rewire the app since this one was admitted. It is given a task's commits.
func (t *Task) Displaced(commits []record.Commit) bool {
	if !t.IsApp() {
		return false
	}
	m, ours, _ := record.ParseMetadata(commits[len(commits)-1].Metadata)
	return ours && cmp.Or(m.Rewiring, m.Rewired) != t.Rewired
}
