package topology

import (
	"slices"

	"github.com/goka/goka/internal/eventtime"
)

// tableFor returns the inlet whose rows an input's events must wait for, or nil.
func (l *Layout) tableFor(in *Input) *Input {
	inputs := l.places[in.Name].node.Inputs
	if i := slices.IndexFunc(inputs, func(other Input) bool { return other.Takes.First }); i >= 0 && !in.Takes.First {
		return &inputs[i]
	}
	return nil
}

// wayTo returns the topics by which rows reach the table of a join with a stream.
func (l *Layout) wayTo(table *Input) *eventtime.Upstream {
	inputs := l.upstream(true, table.Name)
	isRemote := map[string]bool{} // some of its rows may change partitions on their way
	for _, in := range slices.Backward(inputs) {
		isRemote[in.Name] = isRemote[in.Name] || l.places[in.Name].node.Time.Awaited // only its commits show its timers
		for _, e := range in.Takes.Edges {
			isRemote[e.From] = isRemote[e.From] || isRemote[in.Name] || !slices.Contains(in.Wiring.DirectFrom, e.From)
		}
	}
	way := &eventtime.Upstream{Stage: l.places[table.Name].node.Stage, Timers: map[int][]eventtime.Timers{}}
	hopsTo := map[string]int{} // how many it takes until an input has handled its rows
	for _, in := range inputs {
		hop := 0
		for _, e := range in.Takes.Edges {
			hop = max(hop, hopsTo[e.From])
		}
		switch hopsTo[in.Name] = hop; {
		case in.Wiring.NoTopic:
		case !isRemote[in.Name]:
			way.Local = append(way.Local, in.Name)
		default:
			if hop == len(way.Hops) {
				way.Hops = append(way.Hops, nil)
			}
			way.Hops[hop], hopsTo[in.Name] = append(way.Hops[hop], in.Name), hop+1
		}
		if l.places[in.Name].node.Time.Awaited { // its senders are remote, so a hop has brought its rows
			last := hopsTo[in.Name] - 1
			way.Timers[last] = append(way.Timers[last], l.timersOf(in))
		}
	}
	return way
}

func (l *Layout) timersOf(in *Input) eventtime.Timers {
	n := l.places[in.Name].node
	timers := eventtime.Timers{Table: n.Table.Name, Partitions: l.Partitions(n), Slack: n.Time.IdleTimeout}
	for _, before := range l.upstream(false, in.Name) {
		if before.Kind == External {
			timers.Sources = append(timers.Sources, before.Name)
		}
	}
	return timers
}
