package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/goka/goka/flow"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/record"
)

// These operators connect a random app to other services and groups.

func drawMapAsync(d *drawing) {
	in, name, salt := d.stream(need{}), d.stage(), d.dice.Uint32()
	rest, check := d.poison(in.batch)
	d.addStream(flow.MapAsync(name, in.flow, pick(d, 1, 3, 50), func(_ context.Context, key string, v item) (item, error) {
		d.world.current.beginCall(name + " " + key)
		if err := check(v.n()); err != nil {
			return item{}, err
		}
		return newItem(mix(salt, v.n())), d.mayFail()
	}, d.codec()), rest.mapped(func(e event) event { return e.with(mix(salt, e.n)) }))
}

// drawStreamSink leaves its input for the next operator, as drawTableSink does.
func drawStreamSink(d *drawing) {
	in := d.stream(need{})
	rest, check := d.poison(in.batch)
	name, size, delay := d.drawBatching()
	in.flow.ToBatches(name, size, delay, d.database(newOutput(name, rest, false), check))
	d.addStream(in.flow, in.batch)
}

func drawTableSink(d *drawing) {
	in := d.table(need{})
	name, size, delay := d.drawBatching()
	in.flow.ToBatches(name, size, delay, d.database(newOutput(name, in.batch, true), func(uint32) error { return nil }))
	d.addTable(in.flow, in.batch)
}

func (d *drawing) drawBatching() (stage string, size int, delay time.Duration) {
	return d.stage(), pick(d, 1, 4, 50), pick(d, 0, 50*time.Millisecond, 5*time.Second)
}

// A database takes each id once. All versions of an app share it.
type database struct {
	*output
	saved map[string]bool
}

// database returns a function that saves batches, all or nothing, and holds them against an output.
func (d *drawing) database(o *output, check func(n uint32) error) func(context.Context, []graph.Received[item]) error {
	w := d.world
	if w.databases[o.topic] == nil {
		w.databases[o.topic], d.outputs = &database{o, map[string]bool{}}, append(d.outputs, o)
	}
	db := w.databases[o.topic]
	return func(_ context.Context, batch []graph.Received[item]) error {
		if slices.ContainsFunc(batch, func(m graph.Received[item]) bool { return check(m.Value.n()) != nil }) {
			return errPoison
		}
		if err := d.mayFail(); err != nil {
			return err
		}
		for _, m := range batch {
			r := record.Record{Key: []byte(m.Key), Timestamp: m.Timestamp}
			if !m.Deleted {
				r.Value = fmt.Append(nil, m.Value.n())
			}
			if !db.saved[m.ID] {
				db.saved[m.ID] = true
				w.must(db.take(r))
			}
		}
		return nil
	}
}

// A relay is another app, which gives a source's events new keys. Its partitions run at different speeds.
type relay struct {
	app        *flow.App
	partitions int32
}

// drawAlignedWindows counts on the relay's time, since each partition of its output has events from all of its input.
func drawAlignedWindows(d *drawing) {
	raw := d.drawSource(need{timed: true})
	d.sources = append(d.sources, raw)
	name := "relay-" + raw.topic
	relayed, r := graph.NewStream(raw.topic+"-relayed", raw.codec), relay{flow.NewApp(name).IdleTimeout(endOfTime), raw.partitions}
	d.relays = append(d.relays, r)

	// The last events must reach all partitions, or one would hold the watermark back. The keys are spread over two.
	d.world.createTopic(relayed.Name(), 2)
	newKeys := func(key string, n uint32) []string {
		if slices.ContainsFunc(raw.events, func(e event) bool { return e.key == key && e.at == endOfTime }) {
			return keys
		}
		return []string{keys[n%uint32(len(keys))]}
	}
	events := flow.From(r.app, graph.NewStream(raw.topic, raw.codec))
	for _, to := range keys {
		events.Filter(func(key string, v item) bool { return slices.Contains(newKeys(key, v.n()), to) }).KeyBy(func(string, item) string { return to }).To(relayed)
	}
	result := raw.flatMap(func(e event) (sent []event) {
		for _, e.key = range newKeys(e.key, e.n) {
			sent = append(sent, e)
		}
		return sent
	})
	result.ordered, result.settled = false, false
	in := d.addStream(flow.From(d.app, relayed, flow.AlignWith(name)), result)
	in.used = true
	d.aggregateWindows(in, d.tumbling())
}

// drawToPattern leaves its input for the next operator.
func drawToPattern(d *drawing) {
	in, prefix, c := d.stream(need{}), fmt.Sprint("chosen", len(d.streams), "-"), d.codec()
	topicOf := func(n uint32) string { return fmt.Sprint(prefix, n%2) }
	in.flow.ToPattern(prefix+`\d`, func(_ string, v item) graph.Stream[item] { return graph.NewStream(topicOf(d.read(v)), c) })
	for _, topic := range []string{topicOf(0), topicOf(1)} {
		d.world.createTopic(topic, d.partitions)
		d.outputs = append(d.outputs, newOutput(topic, in.filter(func(e event) bool { return topicOf(e.n) == topic }), false))
	}
	d.addStream(in.flow, in.batch)
}

// drawWindowsBehindPattern has a source gain a topic where another would gain a partition. Its events must not be late.
func drawWindowsBehindPattern(d *drawing) {
	s := d.drawSource(need{timed: true, growing: true})
	s.byPattern = true
	d.sources = append(d.sources, s)
	pattern := s.topic + `(-added)?|` + appName + `\..*` // which the app's own topics match too
	in := d.addStream(flow.From(d.app, graph.NewStreamPattern(pattern, s.codec)), s.batch)
	in.used = true
	d.aggregateWindows(in, d.tumbling())
}

// addedTopic returns its one partition.
func (s source) addedTopic(w *world) *log {
	name := s.topic + "-added"
	if w.topics[name] == nil {
		w.createTopic(name, 1)
		w.groups[0].layOut(w.groups[0].app, 1)
	}
	return w.topics[name][0]
}

// missesTopic reports whether one has appeared that the process's app would read.
func (p *process) missesTopic() bool {
	return p.app != nil && p.layout.Unread(slices.Collect(maps.Keys(p.world.topics))) != ""
}
