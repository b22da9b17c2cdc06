package simulation

import (
	"fmt"
	"strings"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// In the corrections workload, each message adds to its key's list, and most also add a stroke to
// the value. Meanwhile an operator writes plain records to the table: new values, and for some keys
// tombstones. A second group may read the table as its input, and keep each key's last message.
// The table is a graph's, or that of an app's second stage.
type corrections struct {
	world  *world
	table  graph.Table[string]
	mirror *group

	sent    map[string]int    // messages of each key
	latest  map[string]string // the value of each key's latest plain record
	deleted map[string]bool   // the keys that have had a tombstone
	strokes map[string]int    // the most that have been logged on top of each plain value
}

var (
	entriesToAdd  = graph.NewStream("additions", codec.String())
	mirrorTable   = graph.NewTable("mirror-table", codec.String())
	correctedList = graph.NewList("added", codec.String())
	correctedKeys = []string{"ann", "bob", "cat"}
)

func newCorrections(w *world) workload {
	c := &corrections{world: w, sent: map[string]int{}, latest: map[string]string{}, deleted: map[string]bool{}, strokes: map[string]int{}}
	partitions := anyOf[int32](w, 1, 2)
	if w.oneIn(4) {
		c.deployApp(partitions)
	} else {
		c.deployGraph(partitions)
	}
	for _, l := range w.topics[c.table.Name()] {
		l.onAppend = func(r record.Record) { c.checkRecord(l, r) }
	}
	if w.rates[compaction] == 0 { // which keeps no lag here
		c.deployMirror(partitions)
	}
	w.inBursts(40, func(int) {
		key := anyOf(w, correctedKeys...)
		c.sent[key]++
		w.home(entriesToAdd.Name(), key).append(record.Record{Key: []byte(key), Value: []byte(anyOf(w, "I", "I", ""))})
	})
	for n := range 6 {
		w.after(w.between(0, stormTime), func() { c.correct(n) })
	}
	return c
}

func (c *corrections) deployGraph(partitions int32) {
	c.table = graph.NewTable("corrected-table", codec.String())
	p, err := topology.Of(graph.Define("corrected", c.table).Keep(correctedList).Input(graph.On(entriesToAdd, c.onMessage)))
	c.world.must(err)
	c.world.deploy(p, partitions).startAtRandom()
}

func (c *corrections) deployApp(partitions int32) {
	app := flow.NewApp("corrected")
	marked := flow.Map(flow.From(app, entriesToAdd), func(_, stroke string) string { return "+" + stroke }, codec.String()) // the model has no empty values
	_, c.table = flow.Process("list", marked.ToTable("latest").Updates(), flow.Handler[string, string, string]{
		State: codec.String(), Output: codec.String(), Keep: []graph.Collection{correctedList},
		OnMessage: func(ctx *textContext, stroke string, _ func(string, string)) error {
			return c.onMessage(ctx, stroke[1:])
		},
	})
	c.world.deployApp(app, partitions)
}

func (c *corrections) deployMirror(partitions int32) {
	keep := func(ctx *textContext, value string) error { ctx.SetValue(value); return nil }
	drop := func(ctx *textContext) error { ctx.Delete(); return nil }
	p, err := topology.Of(graph.Define("mirror", mirrorTable).Input(graph.On(c.table, keep).OnNull(drop)))
	c.world.must(err)
	c.mirror = c.world.deploy(p, partitions)
	c.mirror.startAtRandom()
}

func (c *corrections) correct(n int) {
	key := anyOf(c.world, correctedKeys...)
	r := record.Record{Key: []byte(key), Value: fmt.Append(nil, "c", n)}
	if key != "ann" && c.world.oneIn(2) {
		r.Value, c.deleted[key] = nil, true
	}
	c.latest[key] = string(r.Value)
	c.world.home(c.table.Name(), key).append(r)
}

func (c *corrections) onMessage(ctx *textContext, stroke string) error {
	c.world.tell("%s handles offset %d for %s", c.world.current.process.name, ctx.Offset(), ctx.Key())
	if stroke != "" {
		ctx.SetValue(ctx.Value() + stroke)
	}
	correctedList.Of(ctx).Append(stroke + strings.Repeat(".", 400))
	return nil
}

// checkRecord notices a plain value that is set a second time, over the messages that have followed it.
func (c *corrections) checkRecord(l *log, r record.Record) {
	base := strings.TrimRight(string(r.Value), "I")
	if base == "" || record.IsEntry(&r) || l.table.stale[r.Offset] {
		return
	}
	strokes := len(r.Value) - len(base)
	c.world.require(strokes >= c.strokes[base], "%s is logged after that value had %d strokes", r.Value, c.strokes[base])
	c.strokes[base] = strokes
}

func (c *corrections) missing() error {
	for _, key := range correctedKeys {
		if err := c.missingOf(key); err != nil {
			return fmt.Errorf("key %s: %w", key, err)
		}
	}
	return nil
}

func (c *corrections) missingOf(key string) error {
	l := c.world.home(c.table.Name(), key)
	value, set := l.table.state(c.world, key)
	list, _ := set.Open(collections.Declaration{Name: correctedList.Name(), Type: collections.List}, 0)
	var entries, strokes int
	for _, entry := range list.Scan(collections.All, false) {
		entries, strokes = entries+1, strokes+strings.Count(string(entry), "I")
	}
	switch {
	case strings.TrimRight(value, "I") != c.latest[key]:
		return fmt.Errorf("it ends as %q, although its latest plain record is %q", value, c.latest[key])
	case !c.deleted[key] && entries != c.sent[key]:
		return fmt.Errorf("it has %d entries after %d messages", entries, c.sent[key])
	case c.latest[key] == "" && len(value) != strokes:
		return fmt.Errorf("it ends as %q, but its list has %d strokes", value, strokes)
	case len(l.table.entriesOf(key)) > entries:
		return fmt.Errorf("it has %d entries in the changelog, and needs only %d", len(l.table.entriesOf(key)), entries)
	case c.mirror != nil && c.world.home(mirrorTable.Name(), key).table.values[key] != value:
		return fmt.Errorf("its value %q has not reached the group that reads the table", value)
	}
	return nil
}
