package topology

import (
	"slices"

	"github.com/goka/goka/internal/eventtime"
)

// wireTime gives each input its role in event time, and lists what must be watched for them.
func (l *Layout) wireTime() {
	pacedBy, leadsToTimers := l.findTimers()
	for in := range l.inputs() {
		n := l.places[in.Name].node
		watch := eventtime.Watch{Topic: in.Name, Senders: l.sendersOf(in), PacedBy: pacedBy[in.Name], HasTimers: leadsToTimers[in.Name]}
		watch.Ordered = watch.HasTimers || n.Time.Ordered
		in.Wiring.leadsToTimers = watch.HasTimers
		if in.Takes.First {
			for _, before := range l.upstream(true, in.Name) {
				if !before.Wiring.NoTopic {
					in.Wiring.Upstream = append(in.Wiring.Upstream, before.Name)
				}
			}
			watch.Awaits = in.Wiring.Upstream
		}
		in.Wiring.Time = eventtime.Role{
			Topic: in.Name, Dated: in.Dated, Watched: len(watch.Senders) > 0, Loop: in.Kind == Loop, SendsToLoop: in.Sends,
			Paced: in.Sends && n.OnTimer != nil || len(watch.PacedBy) > 0,
		}
		if len(watch.Senders)+len(watch.PacedBy)+len(watch.Awaits) > 0 {
			l.Watches = append(l.Watches, watch)
		}
	}
}

// findTimers returns the inputs that lead to some, and for an app's sources the tables that have those. A source
// must not run far ahead of them, or all windows in between would be open at once.
func (l *Layout) findTimers() (pacedBy map[string][]string, leadsToTimers map[string]bool) {
	pacedBy, leadsToTimers = map[string][]string{}, map[string]bool{}
	for in := range l.inputs() {
		n := l.places[in.Name].node
		if n.OnTimer == nil {
			continue
		}
		for _, before := range l.upstream(false, in.Name) {
			leadsToTimers[before.Name] = true
			if before.Kind == External && before != in && !slices.Contains(pacedBy[before.Name], n.Table.Name) {
				pacedBy[before.Name] = append(pacedBy[before.Name], n.Table.Name)
			}
		}
	}
	for in := range l.inputs() {
		if in.Takes.First { // a source that paused for the join's results would never catch up
			for _, before := range l.upstream(true, in.Name) {
				delete(pacedBy, before.Name)
			}
		}
	}
	return pacedBy, leadsToTimers
}

// sendersOf returns those that may write to an input from other partitions.
func (l *Layout) sendersOf(in *Input) (senders []eventtime.Sender) {
	for _, group := range in.Writers {
		senders = append(senders, eventtime.Sender{Kind: eventtime.Group, Name: group})
	}
	if n := l.places[in.Name].node; in.Kind == Loop {
		for _, other := range n.Inputs {
			if other.Sends {
				senders = append(senders, eventtime.Sender{Kind: eventtime.LoopInput, Name: other.Name, Watched: len(other.Writers) > 0})
			}
		}
		if n.OpenLoop {
			senders = append(senders, eventtime.Sender{Kind: eventtime.OpenLoop, Name: in.Name})
		}
	}
	for _, e := range in.Takes.Edges {
		switch from := l.places[e.From]; {
		case in.Takes.First || slices.Contains(in.Wiring.Callers, e.From):
		case from.node.Table == nil: // any of its partitions may have a key of this one
			senders = append(senders, eventtime.Sender{Kind: eventtime.Source, Name: e.From})
		default:
			senders = append(senders, eventtime.Sender{
				Kind: eventtime.Inlet, Name: e.From, Table: from.node.Table.Name, Partitions: l.Partitions(from.node),
				HasTimers: from.node.OnTimer != nil, Roots: from.input.Wiring.Roots,
			})
		}
	}
	return senders
}
