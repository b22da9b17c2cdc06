package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/internal/record"
)

// deleteRetention is how long a tombstone outlives its first compaction.
const deleteRetention = 3 * time.Second

// compactionLag outlasts a run. Compaction comes sooner, but spares what the lag is there to spare.
const compactionLag = time.Hour

// A log is one partition of a topic, as a reader of committed records sees it.
type log struct {
	world     *world
	topic     string
	partition int32

	record.Log
	records []record.Record
	feeds   []*feed

	table    *table              // nil unless it is a changelog
	onAppend func(record.Record) // for a workload's checks
}

// A table is what a changelog means. The model works that out as records arrive, without the code under test.
type table struct {
	epoch      uint64
	values     map[string]string  // by record key, so with the entries of collections
	everHeld   map[[2]string]bool // keys with their values
	plain      map[[2]string]bool // those of them that came from outside
	stale      map[int64]bool     // by offset
	unrepaired map[string]int64   // the first stale offset of each key whose latest record is one
	unadopted  map[string]int64   // the first plain or stale offset of each key with collections whose latest record is plain
	cleanedAt  map[int64]time.Time

	onChange func(key, was, is string)
}

func (w *world) createTopic(name string, partitions int32) {
	for number := int32(len(w.topics[name])); number < partitions; number++ {
		w.topics[name] = append(w.topics[name], &log{world: w, topic: name, partition: number, Log: record.Log{TopicID: name}})
	}
}

func newTable() *table {
	return &table{
		values: map[string]string{}, everHeld: map[[2]string]bool{}, plain: map[[2]string]bool{},
		stale: map[int64]bool{}, unrepaired: map[string]int64{}, unadopted: map[string]int64{}, cleanedAt: map[int64]time.Time{},
	}
}

// home returns the partition of a topic that a key belongs in.
func (w *world) home(topic, key string) *log {
	number, _ := record.Murmur2.Partition([]byte(key), int32(len(w.topics[topic])))
	return w.topics[topic][number]
}

func (l *log) append(r record.Record) (offset int64) {
	r.Offset = l.End
	if r.Timestamp.IsZero() {
		r.Timestamp = l.world.now
	}
	l.records = append(l.records, r)
	if l.table != nil {
		l.applyToTable(r)
	} else {
		value := r.Value
		if record.PackedEvents(&r) > 1 {
			value = fmt.Appendf(nil, "%q", value)
		}
		l.world.tell("%s/%d@%d: %s=%s", l.topic, l.partition, r.Offset, r.Key, value)
		l.world.notePack(r)
	}
	if l.onAppend != nil {
		l.onAppend(r)
	}
	l.leaveHole()
	return r.Offset
}

// leaveHole takes an offset, as a transaction's marker or an aborted record does.
func (l *log) leaveHole() {
	l.End++
	for _, f := range l.feeds {
		f.fetch()
	}
}

func (l *log) applyToTable(r record.Record) {
	t, key, value := l.table, string(r.Key), string(r.Value)
	stamp := record.Stamp{Epoch: t.epoch}
	if encoded := record.FindStamp(r.Headers); encoded != nil {
		var err error
		stamp, err = record.ParseStamp(encoded)
		l.world.must(err)
		if stamp.Epoch >= t.epoch {
			delete(t.unadopted, key) // or it is hidden, and then a commit's tail covers it
		}
	} else {
		l.world.fired[plainRecord]++
		t.plain[[2]string{key, value}] = true
		if _, kept, has := strings.Cut(t.values[key], collectionsFollow); has && r.Value != nil {
			stamp.Collections, t.unadopted[key] = []byte(kept), cmp.Or(t.unadopted[key], t.unrepaired[key], r.Offset)
		}
	}
	l.tellOfRecord(r, stamp)
	value = withCollections(value, stamp.Collections)
	switch {
	case stamp.Claim:
	case stamp.Epoch < t.epoch:
		l.world.fired[staleRecord]++
		t.stale[r.Offset] = true
		t.unrepaired[key] = cmp.Or(t.unrepaired[key], r.Offset)
	default:
		if t.onChange != nil {
			t.onChange(key, t.values[key], value)
		}
		t.values[key], t.everHeld[[2]string{key, value}] = value, true
		delete(t.unrepaired, key)
		if value == "" {
			delete(t.values, key)
		}
	}
	t.epoch = max(t.epoch, stamp.Epoch)
}

// collectionsFollow parts a head's value from its collections, in [table.values].
const collectionsFollow = " with collections "

func withCollections(value string, encoded []byte) string {
	if encoded == nil {
		return value
	}
	return value + collectionsFollow + string(encoded)
}

func (l *log) tellOfRecord(r record.Record, stamp record.Stamp) {
	if stamp.Claim {
		l.world.tell("%s/%d@%d: claim of epoch %d", l.topic, l.partition, r.Offset, stamp.Epoch)
		return
	}
	if key, slot, _ := record.ParseEntryKey(r.Key); stamp.Entry {
		l.world.fired[spill]++
		l.world.tell("%s/%d@%d: entry %x of %s=%.8q, epoch %d", l.topic, l.partition, r.Offset, slot, key, r.Value, stamp.Epoch)
		return
	}
	var through []int64
	for _, c := range stamp.Inputs {
		through = append(through, c.Through)
	}
	l.world.tell("%s/%d@%d: %s=%s, through %v, epoch %d", l.topic, l.partition, r.Offset, r.Key, r.Value, through, stamp.Epoch)
}

// read returns a batch of the records from one offset up to another.
func (l *log) read(from, to int64) record.Batch {
	records := l.records[l.indexOf(from):l.indexOf(to)]
	count := l.world.some(len(records))
	if count < len(records) {
		to = records[count-1].Offset + 1
	}
	return record.Batch{Records: slices.Clone(records[:count]), Next: to}
}

func (l *log) indexOf(offset int64) int {
	index, _ := slices.BinarySearchFunc(l.records, offset, func(r record.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
	return index
}

func (l *log) deleteBelow(offset int64) {
	l.records, l.Start = l.records[l.indexOf(offset):], max(l.Start, offset)
}

// compact keeps each key's latest record below some offset. It stays within what
// the manual asks of a topic: stale records are repaired and plain ones adopted before it reaches them, and no
// tombstone goes that a replay may need, which are those from keepFrom on.
func (l *log) compact(keepFrom int64) {
	t, below := l.table, int64(l.world.some(int(l.End)))
	for _, offset := range t.unrepaired {
		below = min(below, offset)
	}
	for _, offset := range t.unadopted {
		below = min(below, offset)
	}
	if len(t.plain) > 0 {
		below = min(below, keepFrom)
	}
	latest := map[string]int64{}
	for _, r := range l.records[:l.indexOf(below)] {
		latest[string(r.Key)] = r.Offset
	}
	l.records = slices.DeleteFunc(l.records, func(r record.Record) bool { return r.Offset < latest[string(r.Key)] })
	holdsStale := slices.ContainsFunc(l.records, func(r record.Record) bool { return t.stale[r.Offset] })
	l.records = slices.DeleteFunc(l.records, func(r record.Record) bool {
		if r.Value != nil || r.Offset >= below {
			return false
		}
		t.cleanedAt[r.Offset] = cmp.Or(t.cleanedAt[r.Offset], l.world.now)
		if holdsStale || r.Offset >= keepFrom || l.world.now.Sub(t.cleanedAt[r.Offset]) <= deleteRetention {
			return false
		}
		l.world.fired[removedTombstone]++
		return true
	})
	l.world.tell("%s/%d is compacted below %d", l.topic, l.partition, below)
}

// A feed is a worker's reading of one input.
type feed struct {
	log       *log
	worker    *worker
	next, end int64 // the records between have reached the worker
	fetching  bool
	isInbox   bool
}

func (f *feed) fetch() {
	if !f.fetching {
		f.fetchIn(f.log.world.latency())
	}
}

func (f *feed) fetchIn(delay time.Duration) {
	f.fetching = true
	f.worker.after(delay, func() {
		if f.isInbox && f.worker.group.stalled {
			f.fetchIn(heartbeatInterval)
			return
		}
		f.fetching, f.end = false, f.log.End
		f.worker.wake()
	})
}

func (f *feed) close() {
	f.log.feeds = slices.DeleteFunc(f.log.feeds, func(other *feed) bool { return other == f })
}
