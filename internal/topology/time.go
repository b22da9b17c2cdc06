package topology

import (
	"cmp"
	"slices"

	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/record"
)

// wireTime gives each input its role in event time, and lists what must be watched for them.
func (l *Layout) wireTime() {
	pacers, leadsToTimers, isUrgent := l.findTimers()
	for in := range l.inputs() {
		n := l.places[in.Name].node
		in.Wiring.leadsToTimers = leadsToTimers[in.Name]
		watch := eventtime.Watch{Topic: in.Name, Senders: l.sendersOf(in), Ordered: leadsToTimers[in.Name] || n.Time.Ordered}
		watch.Urgent = isUrgent[in.Name] || n.Time.Ordered && !n.Time.Patient
		for _, p := range pacers {
			if slices.Contains(p.Inputs, in.Name) {
				watch.Pacers = append(watch.Pacers, p)
			}
		}
		if table := l.tableFor(in); table != nil && !in.Wiring.NoTopic {
			watch.Upstream, in.Wiring.WaitsForTable = l.wayTo(table), true
		}
		in.Wiring.Time = eventtime.Role{
			Topic: in.Name, Dated: in.Dated, Watched: len(watch.Senders) > 0, Loop: in.Kind == Loop, SendsToLoop: in.Sends,
			Paced: len(watch.Pacers) > 0,
		}
		if len(watch.Senders)+len(watch.Pacers) > 0 || watch.Upstream != nil {
			l.Watches = append(l.Watches, watch)
		}
	}
}

// findTimers returns a pacer for each table with timers that is sent events from other partitions, and all inputs that lead to timers.
// Those are urgent unless all their timers are patient.
func (l *Layout) findTimers() (pacers []*eventtime.Pacer, leadsToTimers, isUrgent map[string]bool) {
	leadsToTimers, isUrgent = map[string]bool{}, map[string]bool{}
	for _, n := range l.Nodes {
		if n.OnTimer == nil || !n.Time.Ordered {
			continue
		}
		p := &eventtime.Pacer{Topic: n.Loop}
		if l.IsApp() {
			p.Topic, p.Room = n.Table.Name, cmp.Or(n.Time.Room, record.DefaultRoom)
		}
		for _, in := range n.Inputs {
			p.ByReached = p.ByReached || in.Kind == Loop && in.Dated
			for _, before := range l.upstream(false, in.Name) {
				leadsToTimers[before.Name], isUrgent[before.Name] = true, isUrgent[before.Name] || !n.Time.Patient
				if l.canPause(before) && !slices.Contains(p.Inputs, before.Name) {
					p.Inputs = append(p.Inputs, before.Name)
				}
			}
		}
		if len(p.Inputs) > 0 && p.Room != record.EndlessRoom {
			pacers = append(pacers, p)
		}
	}
	return pacers, leadsToTimers, isUrgent
}

// canPause is true for an app's sources, and for a graph's inputs that send to the loop. It is false for one
// whose pause would never end: an aligned input, whose time moves only once it has read to
// its end, and the source of a table that a stream waits for.
func (l *Layout) canPause(in *Input) bool {
	if in.Kind != External || len(in.Writers) > 0 || !l.IsApp() && !in.Sends {
		return false
	}
	return !l.feedsJoinedTable(in)
}

// feedsJoinedTable reports whether an input leads to the table of a join with a stream.
func (l *Layout) feedsJoinedTable(in *Input) bool {
	for table := range l.inputs() {
		if table.Takes.First && slices.Contains(l.upstream(true, table.Name), in) {
			return true
		}
	}
	return false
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
		case in.Takes.First || slices.Contains(in.Wiring.DirectFrom, e.From):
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
