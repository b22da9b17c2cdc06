package flow

import (
	"slices"

	"github.com/goka/goka/internal/topology"
)

// An edge says how messages get from the handler of one input to an inlet. Where there are several paths, the strongest counts.
type edge struct {
	sender  *input
	key     topology.KeyChange
	fansOut bool // one event can turn into many
	broken  bool // the user has broken the chain

	// timeless is set for the publisher's message to itself. Event time does not follow it, since it would wait for itself.
	timeless bool
}

// and returns the edge with the stronger of each property.
func (e edge) and(other edge) edge {
	return edge{e.sender, max(e.key, other.key), e.fansOut || other.fansOut, e.broken || other.broken, e.timeless || other.timeless}
}

// joinEdges returns one edge for each sender.
func joinEdges(edges []edge, more ...edge) []edge {
	edges = slices.Clone(edges)
	for _, e := range more {
		if i := slices.IndexFunc(edges, func(other edge) bool { return other.sender == e.sender }); i >= 0 {
			edges[i] = edges[i].and(e)
		} else {
			edges = append(edges, e)
		}
	}
	return edges
}

// edgesFrom returns an edge of one kind for each of some senders.
func edgesFrom(kind edge, senders ...inlet) (edges []edge) {
	for _, from := range senders {
		kind.sender = from.input
		edges = append(edges, kind)
	}
	return edges
}

// with is the provenance behind a step that does something to all paths through it.
func (p provenance) with(effect edge) provenance {
	p.edges = slices.Clone(p.edges)
	for i, e := range p.edges {
		p.edges[i] = e.and(effect)
	}
	return p
}

// follows reports whether a test holds for some input that the messages have come through. Those of a join with a stream come from the stream.
func (p provenance) follows(test func(*input) bool) bool {
	seen := map[*input]bool{}
	for edges := slices.Clone(p.edges); len(edges) > 0; edges = edges[1:] {
		if in := edges[0].sender; !seen[in] {
			if test(in) {
				return true
			}
			seen[in], edges = true, append(edges, in.edges...)
		}
	}
	return false
}
