package topology

import (
	"cmp"
	"iter"
	"slices"

	"github.com/goka/goka/internal/eventtime"
)

// A Route is how the events of an edge reach their inlet. It is stored in commits.
type Route byte

// The routes. All events that one partition sends to one key take the same way, so they stay in order.
const (
	Direct       Route = 'c' // they are handed on within the task
	DirectIfHome Route = 'h' // those whose key belongs to this task are, and the others make a trip
	Trip         Route = 't' // through the inlet's inbox
)

// A Send is an edge as its sender sees it.
type Send struct {
	To    string
	Route Route
	why   string // it needs a trip
}

// Wiring is what a [Layout] has worked out for an input.
type Wiring struct {
	Sends []Send

	// HasTrips is set for an inlet that needs an inbox. One that does not may have one
	// left from an earlier version, which is still read. Otherwise NoTopic is set.
	HasTrips, NoTopic bool
	// HasDirect is set for an inlet that may be handed events within a task. DirectFrom are its senders that never do otherwise.
	HasDirect  bool
	DirectFrom []string
	// Roots are the topics whose messages can reach it without a trip, its own included.
	Roots []string
	// WaitsForTable is set for the stream of a join with a table.
	WaitsForTable bool

	Time eventtime.Role
	// NextInput is as in the commits.
	NextInput string

	leadsToTimers bool
	fannedOut     bool // one message may become many before they get here
}

// A Layout is a topology on topics with certain partition counts. Its nodes are copies, whose inputs have their [Wiring].
type Layout struct {
	Topology
	Watches []eventtime.Watch

	// Count is how many tasks an app has.
	Count int32
	// Rewired is what [Layout.Join] or [Layout.Admit] has found in the commits, or left there.
	Rewired uint32

	version  uint32 // as in an app's commits
	existing map[string]int32
	places   map[string]place // by the input's name
}

type place struct {
	node  *Node
	input *Input
}

// Place is given the partition counts of the topics that exist.
func (t *Topology) Place(existing map[string]int32) *Layout {
	l := &Layout{Topology: *t, existing: existing, places: map[string]place{}}
	l.Nodes = make([]*Node, len(t.Nodes))
	for i, declared := range t.Nodes {
		n := new(*declared)
		l.Nodes[i], n.Inputs, n.Outputs = n, slices.Clone(n.Inputs), slices.Clone(n.Outputs)
	}
	if l.IsApp() {
		l.addMatches()
	}
	for _, n := range l.Nodes {
		for j := range n.Inputs {
			l.places[n.Inputs[j].Name] = place{n, &n.Inputs[j]}
		}
	}
	l.Count = l.countTasks()
	for in := range l.inputs() {
		l.wire(in)
	}
	for _, n := range l.Nodes {
		n.Outputs = slices.DeleteFunc(n.Outputs, func(out Topic) bool {
			to := l.places[out.Name].input
			return to != nil && to.Kind == Inlet && !to.Wiring.HasTrips
		})
	}
	l.linkCommits()
	l.wireTime()
	if l.IsApp() {
		l.version = l.checksum()
		for _, n := range l.Nodes {
			n.version = l.version
		}
	}
	return l
}

// linkCommits has the commits of each topic name the next, in a circle. An app's tables are part of that, since nothing else names a chained one.
func (l *Layout) linkCommits() {
	var names []string
	var links []*string
	for _, n := range l.Nodes {
		for _, name := range n.InputNames() {
			names, links = append(names, name), append(links, &l.places[name].input.Wiring.NextInput)
		}
		if n.Table != nil && l.IsApp() {
			names, links = append(names, n.Table.Name), append(links, &n.afterTable)
		}
	}
	for i := 0; len(names) > 1 && i < len(names); i++ {
		*links[i] = names[(i+1)%len(names)]
	}
}

func (l *Layout) inputs() iter.Seq[*Input] {
	return func(yield func(*Input) bool) {
		for _, n := range l.Nodes {
			for i := range n.Inputs {
				if !yield(&n.Inputs[i]) {
					return
				}
			}
		}
	}
}

// Inlet returns the one with a name.
func (l *Layout) Inlet(name string) *Input { return l.places[name].input }

// countTasks keeps an app's count when its sources grow, so that a stage which is added later can be chained to the others.
func (l *Layout) countTasks() int32 {
	count := l.existing[l.Tasks]
	if count == 0 {
		for _, name := range l.Nodes[0].InputNames() {
			count = max(count, l.existing[name])
		}
	}
	for _, n := range l.Nodes {
		count = max(count, l.existingCount(n))
	}
	return max(count, 1)
}

func (l *Layout) existingCount(n *Node) int32 {
	if n.Table == nil {
		return 0
	}
	count := l.existing[n.Table.Name]
	for _, in := range n.Inputs {
		count = cmp.Or(count, l.existing[in.Name])
	}
	return count
}

// Partitions returns how many a node's table has, or is to have.
func (l *Layout) Partitions(n *Node) int32 { return cmp.Or(l.existingCount(n), l.Count) }

// wire follows that of all inputs that can hand this one events.
func (l *Layout) wire(in *Input) {
	w := &in.Wiring
	for _, e := range in.Takes.Edges {
		sender, send := &l.places[e.From].input.Wiring, l.route(e, in)
		sender.Sends = append(sender.Sends, send)
		w.HasTrips = w.HasTrips || send.Route != Direct
		if send.Route == Trip {
			continue
		}
		w.HasDirect, w.fannedOut = true, w.fannedOut || e.FansOut || sender.fannedOut
		w.Roots = append(w.Roots, sender.Roots...)
		if send.Route == Direct {
			w.DirectFrom = append(w.DirectFrom, e.From)
		}
	}
	if w.NoTopic = in.Kind == Inlet && !w.HasTrips && l.existing[in.Name] == 0; !w.NoTopic {
		w.Roots = append(w.Roots, in.Name)
	}
	slices.Sort(w.Roots)
	w.Roots = slices.Compact(w.Roots)
}

// route decides where a trip is needed.
func (l *Layout) route(e Edge, in *Input) Send {
	from, to := l.places[e.From], l.places[in.Name].node
	trip := func(why string) Send { return Send{in.Name, Trip, why} }
	switch {
	case e.Key == NewKey:
		return trip("the key changes")
	case in.Call != nil:
		return trip("its events wait for their calls")
	case in.Batch != nil:
		return trip("only what is committed may be saved")
	case e.Unchained:
		return trip("Unchain")
	case l.tableFor(in) != nil:
		return trip("the stream must be able to wait for the table") // and would hold up its whole task otherwise
	case to.Gathers && (e.FansOut || l.fannedOut(e, in)):
		return trip("one event may become many, which the stage gathers") // in one unit they would all have to fit their key's record
	case from.node.Table != nil && l.Partitions(from.node) != l.Partitions(to):
		return trip("the stages differ in their partition counts")
	case e.Key == UnknownKey:
		return Send{To: in.Name, Route: DirectIfHome}
	default:
		return Send{To: in.Name, Route: Direct}
	}
}

// fannedOut reports whether one message may have become many before they get to an edge's sender. All edges from
// one stage to an inlet get the same answer, or a key's results would overtake each other on their different routes.
func (l *Layout) fannedOut(e Edge, in *Input) bool {
	sender := l.places[e.From].node
	return slices.ContainsFunc(in.Takes.Edges, func(other Edge) bool {
		from := l.places[other.From]
		return from.node == sender && from.input.Wiring.fannedOut
	})
}

// upstream returns some inputs and all that lead to them, each after its senders.
// A table that is joined with a stream has no say in the results' event time, and is left out unless withTables is set.
func (l *Layout) upstream(withTables bool, last ...string) (all []*Input) {
	var add func(name string)
	add = func(name string) {
		if in := l.places[name].input; !slices.Contains(all, in) && (withTables || !in.Takes.First) {
			for _, e := range in.Takes.Edges {
				add(e.From)
			}
			all = append(all, in)
		}
	}
	for _, name := range last {
		add(name)
	}
	return all
}
