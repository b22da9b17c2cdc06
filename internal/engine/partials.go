package engine

import (
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// partialBytes is about the memory of a key's partial result, beside the key and what its events add.
const partialBytes = 200

// partials combine each key's events before they are packed.
type partials struct {
	begin   func() topology.Partial // nil if the inlet combines nothing
	byKey   map[string]topology.Partial
	inOrder []topology.Partial // of their first events, so that the packs are not left to chance
	bytes   int64
	usual   int // how many there were last time
}

// add returns by how much the memory has grown.
func (all *partials) add(event *record.Outgoing, send func(*record.Outgoing)) (grown int64) {
	partial := all.byKey[record.Lend(event.Key)]
	if partial == nil {
		if all.byKey == nil {
			all.byKey, all.inOrder = make(map[string]topology.Partial, all.usual), make([]topology.Partial, 0, all.usual)
		}
		partial, grown = all.begin(), partialBytes+int64(len(event.Key))
		all.byKey[record.Lend(event.Key)], all.inOrder = partial, append(all.inOrder, partial)
	}
	grown += int64(partial.Add(event, send))
	all.bytes += grown
	return grown
}

func (all *partials) flush(send func(*record.Outgoing)) {
	for _, partial := range all.inOrder {
		partial.Flush(send)
	}
	if len(all.inOrder) > 0 {
		*all = partials{begin: all.begin, usual: len(all.inOrder)}
	}
}
