package simulation

import (
	"fmt"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/record"
)

// A source is an input of a random app.
type source struct {
	batch
	topic       string
	codec       codec.Codec[item]
	partitions  int32   // at the start
	partitionOf []int32 // each event; the first for a further partition adds that
	byPattern   bool    // so a further partition is a topic of its own
	timeInValue bool    // and not in the record's timestamp
	repeats     bool    // its records have ids, and come up to three times
}

func (d *drawing) newStreamSource(n need) *streamNode {
	s := d.drawSource(n)
	s.timeInValue = d.oneIn(3)
	d.sources = append(d.sources, s)
	topic := graph.NewStream(s.topic, s.codec)
	if !s.timeInValue {
		return d.addStream(flow.From(d.app, topic), s.batch)
	}
	return d.addStream(flow.FromTimed(d.app, topic, s.timeOfValue()), s.batch)
}

func (s source) timeOfValue() func(item) time.Time {
	times := map[uint32]time.Time{}
	for _, e := range s.events {
		times[e.n] = dayBefore.Add(e.at)
	}
	return func(v item) time.Time { return times[v.n()] }
}

func (d *drawing) newTableSource(n need) *tableNode {
	n.ordered = true
	s := d.drawSource(n)
	s.batch = s.mapped(func(e event) event {
		e.deleted = e.at < endOfTime && d.oneIn(5)
		return e
	})
	var options []flow.SourceOption
	if s.timeInValue = d.oneIn(4); s.timeInValue {
		options = append(options, flow.RowTime(s.timeOfValue()))
	}
	d.sources = append(d.sources, s)
	return d.addTable(flow.FromTable(d.app, graph.NewTable(s.topic, s.codec), options...), s.batch)
}

// drawSource mostly draws one that is partitioned as the stages are, and in the order of its times.
func (d *drawing) drawSource(n need) source {
	s := source{topic: fmt.Sprint("source", len(d.sources)+1), codec: d.codec(), partitions: d.partitions}
	s.ordered, s.timed, s.settled = n.ordered || !d.oneIn(6), n.timed || !n.disordered && !d.oneIn(8), n.settled || d.oneIn(5)
	if d.oneIn(4) {
		s.partitions = pick[int32](d, 1, 2, 3, 4)
	}
	add := func(key string, at time.Duration, partition int32) {
		s.events, s.partitionOf = append(s.events, event{key: key, at: at, n: d.dice.Uint32()}), append(s.partitionOf, partition)
	}
	partitioner, at := pick(d, record.Murmur2, record.Murmur2, record.CRC32, record.FNV1a), time.Hour
	count, partitions := 10+d.dice.IntN(15), s.partitions
	growsAt := count
	if !s.settled && (n.growing || d.oneIn(4)) {
		growsAt = d.dice.IntN(count)
	}
	for i := range count {
		key := pick(d, keys...)
		partition, _ := partitioner.Partition([]byte(key), s.partitions)
		if !s.ordered {
			partition = d.dice.Int32N(s.partitions)
		}
		if i == growsAt || i > growsAt && d.oneIn(3) { // no key moves, so each keeps its order
			key, partition, partitions = "new", s.partitions, s.partitions+1
		}
		at += pick(d, 0, 30*time.Second, time.Minute, 2*time.Minute) // which often meet each other, and the bounds of windows
		if s.timed || !d.oneIn(3) {
			add(key, at, partition)
		} else {
			add(key, at-20*time.Minute, partition)
		}
	}
	for partition := range partitions {
		add(fmt.Sprint("last", partition), endOfTime, partition)
	}
	d.lines = append(d.lines, fmt.Sprintf("%s has %d partitions by %s: ordered %t, timed %t, settled %t", s.topic, s.partitions, partitioner, s.ordered, s.timed, s.settled))
	return s
}

// produce writes all settled sources at one moment, which may come while the app runs. The others follow during the storm.
func produce(w *world, sources []source) {
	opening := anyOf(w, 0, w.between(0, stormTime/2))
	for _, settled := range []bool{true, false} {
		for _, s := range sources {
			if s.settled == settled {
				s.produceFrom(w, opening)
			}
		}
	}
}

func (s source) produceFrom(w *world, opening time.Duration) {
	write := func(i int) {
		e := s.events[i]
		r := record.Record{Key: []byte(e.key)}
		if !e.deleted {
			r.Value, _ = s.codec.Encode(newItem(e.n)) // it never fails
		}
		if !s.timeInValue || e.deleted {
			r.Timestamp = dayBefore.Add(e.at)
		}
		if s.byPattern && s.partitionOf[i] == s.partitions {
			s.addedTopic(w).append(r)
			return
		}
		if int(s.partitionOf[i]) == len(w.topics[s.topic]) {
			w.fired[growth]++
			w.createTopic(s.topic, s.partitionOf[i]+1)
		}
		if s.repeats {
			r.Headers = []record.Header{record.ID{Emit: record.Emit{Offset: int64(i)}, Floor: int64(i - i%4)}.Header()}
			for range i % 3 {
				w.topics[s.topic][s.partitionOf[i]].append(r)
			}
		}
		w.topics[s.topic][s.partitionOf[i]].append(r)
	}
	if !s.settled {
		w.inBurstsFrom(opening, len(s.events), write)
		return
	}
	w.after(opening, func() {
		for i := range s.events {
			write(i)
		}
	})
}
