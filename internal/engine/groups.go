package engine

import (
	"time"

	"github.com/goka/goka/internal/record"
)

// These are the memory of a key and of an event that wait to be grouped, beside their bytes.
const groupBytes, groupedBytes = 96, 96

// groups bring each key's events together, so that the receiver can handle them as one run. They copy no bytes.
type groups struct {
	byKey  map[string]int32
	keys   []group // in the order of their first events
	events []grouped
	bytes  int64
}

type group struct {
	key         []byte
	first, last int32
}

type grouped struct {
	value     []byte
	headers   []record.Header
	timestamp time.Time
	next      int32 // the key's next event, or zero
}

// add takes an event that has a key.
func (all *groups) add(out *record.Outgoing) {
	place := int32(len(all.events))
	if number, known := all.byKey[record.Lend(out.Key)]; known {
		g := &all.keys[number]
		all.events[g.last].next, g.last = place, place
	} else {
		all.byKey[record.Lend(out.Key)], all.keys = int32(len(all.keys)), append(all.keys, group{out.Key, place, place})
		all.bytes += groupBytes
	}
	all.events = append(all.events, grouped{value: out.Value, headers: out.Headers, timestamp: out.Timestamp})
	all.bytes += groupedBytes + int64(record.Size(nil, nil, out.Headers)-record.Size(nil, nil, nil))
}

// take passes on all events, key by key. Each is valid until the next.
func (all *groups) take(topic string, partition int32, visit func(*record.Outgoing)) {
	out := &record.Outgoing{Topic: topic, Partition: partition}
	for _, g := range all.keys {
		for at, more := g.first, true; more; {
			e := &all.events[at]
			out.Key, out.Value, out.Headers, out.Timestamp = g.key, e.value, e.headers, e.timestamp
			visit(out)
			at, more = e.next, e.next != 0
		}
	}
	clear(all.byKey)
	all.keys, all.events, all.bytes = all.keys[:0], all.events[:0], 0
}
