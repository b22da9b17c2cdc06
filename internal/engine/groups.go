package engine

import (
	"time"
	"unsafe"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// These are the memory of a key and of an event that wait to be grouped, beside their bytes.
const groupBytes, groupedBytes = 96, 96

// maxGroupBytes keeps the places of values within 32 bits.
const maxGroupBytes = 1 << 30

// groups bring each key's events together before they are packed, and combine them where the inlet allows that.
// The receiver can then handle them as one run.
type groups struct {
	merging topology.Merging
	byKey   map[string]int32
	keys    []group // in the order of their first events
	events  []grouped
	values  []byte // copies, since the originals may be parts of much larger buffers
	seen    map[groupedValue]struct{}
	bytes   int64
	last    sizes // how many there were last time
}

type sizes struct{ keys, events, values int }

type group struct {
	key                    []byte
	partition, first, last int32
	count                  int64
}

type grouped struct {
	from, to  int32 // of its value
	headers   []record.Header
	timestamp time.Time
	next      int32 // the key's next event, or zero
}

type groupedValue struct {
	group int32
	value string
}

// lend is for an emit's bytes, which never change.
func lend(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// add takes an event that has a key and a value, and returns by how much the memory has grown.
func (all *groups) add(out *record.Outgoing) (grown int64) {
	number, known := all.byKey[lend(out.Key)]
	if !known {
		if all.byKey == nil {
			all.byKey, all.keys = make(map[string]int32, all.last.keys), make([]group, 0, all.last.keys)
			all.events, all.values = make([]grouped, 0, all.last.events), make([]byte, 0, all.last.values)
		}
		number, grown = int32(len(all.keys)), groupBytes+int64(len(out.Key))
		all.byKey[lend(out.Key)] = number
		all.keys = append(all.keys, group{key: out.Key, partition: out.Partition, first: int32(len(all.events))})
	}
	g, event := &all.keys[number], grouped{from: int32(len(all.values)), to: int32(len(all.values) + len(out.Value)), headers: out.Headers, timestamp: out.Timestamp}
	g.count++
	switch {
	case known && all.merging == topology.Counted: // the row gets the time and the headers of the last
		grown = sizeOf(event) - sizeOf(all.events[g.last])
		all.events[g.last] = event
	case all.merging == topology.WithoutRepeats && all.repeats(groupedValue{number, lend(out.Value)}):
	default:
		if known {
			all.events[g.last].next = int32(len(all.events))
		}
		all.values = append(all.values, out.Value...)
		g.last, all.events, grown = int32(len(all.events)), append(all.events, event), grown+sizeOf(event)
	}
	all.bytes += grown
	return grown
}

func sizeOf(e grouped) int64 {
	return groupedBytes + int64(e.to-e.from) + int64(record.Size(nil, nil, e.headers)-record.Size(nil, nil, nil))
}

func (all *groups) repeats(v groupedValue) bool {
	_, seen := all.seen[v]
	if !seen {
		if all.seen == nil {
			all.seen = map[groupedValue]struct{}{}
		}
		all.seen[v] = struct{}{}
	}
	return seen
}

// take passes on all events, key by key. Each is valid until the next.
func (all *groups) take(topic string, visit func(*record.Outgoing)) {
	out := &record.Outgoing{Topic: topic}
	for _, g := range all.keys {
		out.Partition, out.Key = g.partition, g.key
		for at, more := g.first, true; more; {
			e := &all.events[at]
			out.Value, out.Headers, out.Timestamp = all.values[e.from:e.to:e.to], e.headers, e.timestamp
			if all.merging == topology.Counted && g.count > 1 {
				out.Value = record.AppendNumbers(nil, g.count)
			}
			visit(out)
			at, more = e.next, e.next != 0
		}
	}
	if len(all.keys) > 0 {
		*all = groups{merging: all.merging, last: sizes{len(all.keys), len(all.events), len(all.values)}}
	}
}
