package simulation

import (
	"slices"
	"time"

	"github.com/goka/goka/flow"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/record"
)

// drawScatteredSource draws one whose keys have events in several partitions, so only their times say which is the last. No two times are equal.
func (d *drawing) drawScatteredSource(place func(s source, i int) int32) source {
	s := d.drawSource(need{timed: true})
	events, partitions := s.events, s.partitionOf
	s.events, s.partitionOf = nil, nil
	for i, e := range events {
		if partitions[i] < s.partitions { // it does not grow, which would move the keys' homes
			s.events, s.partitionOf = append(s.events, e), append(s.partitionOf, partitions[i])
		}
	}
	for i := range s.events {
		if s.events[i].at < endOfTime {
			s.events[i].at, s.partitionOf[i] = s.events[i].at+time.Duration(i)*time.Millisecond, place(s, i)
		}
	}
	return s
}

func drawLatestOfAllPartitions(d *drawing) {
	s := d.drawScatteredSource(func(s source, _ int) int32 { return d.dice.Int32N(s.partitions) })
	d.sources = append(d.sources, s)
	events, changes := flow.From(d.app, graph.NewStream(s.topic, s.codec)), s.batch
	if d.oneIn(2) {
		newKey, _ := d.newKeys()
		// The events at the end of time would tie.
		keyOf := func(key string, n uint32) string {
			if slices.Contains(keys, key) {
				return newKey(key, n)
			}
			return key
		}
		events, changes = events.KeyBy(func(key string, v item) string { return keyOf(key, d.read(v)) }), changes.keyedBy(keyOf, false)
	}
	passes, test := d.test()
	kept, gone := events.Split(test)
	d.addTable(kept.ToTable(d.stage(), flow.DeleteOn(gone)), endingWith(changes.mapped(func(e event) event {
		e.deleted = !passes(e)
		return e
	}).finalRows(), s.settled))
}

// drawMovedRows draws a table that has gained a partition before the app's start.
func drawMovedRows(d *drawing) {
	grownAt := 5 + d.dice.IntN(5)
	s := d.drawScatteredSource(func(s source, i int) int32 {
		if i < grownAt {
			s.partitions = max(s.partitions-1, 1)
		}
		home, _ := record.Murmur2.Partition([]byte(s.events[i].key), s.partitions)
		return home
	})
	s.batch = s.mapped(func(e event) event {
		e.deleted = e.at < endOfTime && d.oneIn(3)
		return e
	})
	d.sources = append(d.sources, s)
	d.addTable(flow.FromTable(d.app, graph.NewTable(s.topic, s.codec)).Store(d.stage()), endingWith(s.finalRows(), s.settled))
}

// drawFromChanges draws a source in which both some events and null values delete rows.
func drawFromChanges(d *drawing) {
	s := d.drawSource(need{ordered: true})
	s.batch = s.mapped(func(e event) event {
		e.deleted = e.at < endOfTime && d.oneIn(8)
		return e
	})
	d.sources = append(d.sources, s)
	passes, _ := d.test()
	keyOf := func(key string, _ uint32) string {
		if i := slices.Index(keys, key); i >= 0 {
			return keys[len(keys)-1-i]
		}
		return key
	}
	changes := flow.ChangeFormat[item, item]{
		Codec: d.codec(),
		Key:   func(key []byte) (string, error) { return keyOf(string(key), 0), nil },
		Row: func(v item) (*item, error) {
			if !passes(event{n: v.n()}) {
				return nil, d.mayFail()
			}
			return new(newItem(mix(v.n()))), d.mayFail()
		},
	}
	d.addTable(flow.FromChanges(d.app, graph.NewStream(s.topic, s.codec), changes), s.keyedBy(keyOf, true).mapped(func(e event) event {
		e.deleted = e.deleted || !passes(e)
		return e.with(mix(e.n))
	}))
}

func drawTableKeyBy(d *drawing) {
	in, last, rows := d.table(need{ordered: true, timed: true}), map[string]event{}, rowSet{}
	newKey, _ := d.newKeys()
	for _, changes := range in.byKey() {
		e := changes[len(changes)-1]
		if key := newKey(e.key, e.n); !e.deleted && e.at >= last[key].at {
			last[key], rows[key] = e, e.n
		}
	}
	d.addTable(in.flow.KeyBy(d.stage(), func(key string, v item) string { return newKey(key, d.read(v)) }), endingWith(rows, in.settled))
}
