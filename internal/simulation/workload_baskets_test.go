package simulation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// In the baskets workload, each message makes some changes to its key's map and list, and leaves a
// note that expires. The value counts the messages, so it says what the collections must hold.
type baskets struct {
	world   *world
	group   *group
	orders  map[string]*order
	history map[string][]basket // of each key, after each number of messages
}

// A basket is what a key's collections hold.
type basket struct {
	items map[int64]string
	trail []string
}

// An order is one message.
type order struct {
	number  int // among its key's, from 1
	changes []func(graph.MapEntries[int64, string], graph.ListEntries[string])
}

// A note expires after noteLife. A record takes a few messages' changes, so heads do fill up.
const (
	noteLife          = 3 * time.Second
	basketRecordBytes = 3500
)

var (
	basketOrders = graph.NewStream("orders", codec.String())
	basketTable  = graph.NewTable("baskets-table", codec.String())
	basketItems  = graph.NewMap[int64]("items", codec.String())
	basketTrail  = graph.NewList("trail", codec.String())
	basketNotes  = graph.NewMap[string]("notes", codec.String(), graph.EntryTimeToLive(noteLife))
	basketOwners = []string{"ann", "bob", "cat"}
)

func newBaskets(w *world) workload {
	b := &baskets{world: w, orders: map[string]*order{}, history: map[string][]basket{}}
	g := graph.Define("baskets", basketTable).Keep(basketItems, basketTrail, basketNotes).
		Input(graph.On(basketOrders, b.onOrder)).
		OnError(func(f graph.Failure) graph.Action {
			w.require(errors.Is(f.Err, errInjected), "a handler has failed: %w", f.Err)
			return graph.Retry(30 * time.Millisecond)
		})
	p, err := topology.Of(g)
	w.must(err)
	b.group = w.deploy(p, anyOf[int32](w, 1, 2))
	b.group.maxRecordBytes, b.group.visitor = basketRecordBytes, b.newVisit
	for _, l := range b.group.changelogs() {
		l.onAppend = func(r record.Record) { b.checkRecord(l, r) }
	}
	b.group.startAtRandom()
	for _, key := range basketOwners {
		b.history[key] = []basket{{items: map[int64]string{}}}
	}
	w.inBursts(45, b.sendOrder)
	return b
}

func (b *baskets) sendOrder(n int) {
	w, name := b.world, fmt.Sprint("o", n)
	key := anyOf(w, basketOwners...)
	before := b.history[key][len(b.history[key])-1]
	o, after := &order{number: len(b.history[key])}, basket{maps.Clone(before.items), slices.Clone(before.trail)}
	for i := range w.some(3) {
		o.changes = append(o.changes, b.randomChange(fmt.Sprint(name, "-", i), &after))
	}
	b.orders[name], b.history[key] = o, append(b.history[key], after)
	w.home(basketOrders.Name(), key).append(record.Record{Key: []byte(key), Value: []byte(name)})
}

// randomChange makes the change to the model at once, and returns it for the handler.
func (b *baskets) randomChange(name string, model *basket) func(graph.MapEntries[int64, string], graph.ListEntries[string]) {
	type (
		items = graph.MapEntries[int64, string]
		trail = graph.ListEntries[string]
	)
	w := b.world
	value, at := name+strings.Repeat(".", w.random.IntN(700)), anyOf[int64](w, -1, 0, 1, 2, w.random.Int64N(24))
	switch kind := w.random.IntN(20); {
	case kind < 6:
		model.items[at] = value
		return func(m items, _ trail) { m.Put(at, value) }
	case kind < 8: // enough for a range that is not removed one by one
		for i := range int64(20) {
			model.items[at+i] = name
		}
		return func(m items, _ trail) {
			for i := range int64(20) {
				m.Put(at+i, name)
			}
		}
	case kind < 12:
		delete(model.items, at)
		return func(m items, _ trail) { m.Delete(at) }
	case kind < 14:
		to := at + anyOf[int64](w, 2, 19, 50)
		maps.DeleteFunc(model.items, func(key int64, _ string) bool { return at <= key && key < to })
		return func(m items, _ trail) { m.DeleteRange(at, to) }
	case kind < 15:
		clear(model.items)
		return func(m items, _ trail) { m.Clear() }
	case kind < 18:
		model.trail = append(model.trail, value)
		return func(_ items, l trail) { l.Append(value) }
	default:
		keep := w.random.IntN(4)
		model.trail = model.trail[max(len(model.trail)-keep, 0):]
		return func(_ items, l trail) { l.KeepLast(int64(keep)) }
	}
}

func (b *baskets) onOrder(ctx *textContext, name string) error {
	w, o := b.world, b.orders[name]
	w.tell("%s handles %s for %s", w.current.process.name, name, ctx.Key())
	w.require(countIn(ctx.Value()) == o.number-1, "%s is message %d of key %s, and finds the count %q", name, o.number, ctx.Key(), ctx.Value())
	b.checkHandlersView(ctx)
	ctx.SetValue(strconv.Itoa(o.number))
	if w.oneIn(2) {
		basketNotes.Of(ctx).Put("latest", name)
	}
	for _, change := range o.changes {
		change(basketItems.Of(ctx), basketTrail.Of(ctx))
	}
	if w.strikes(failedHandler) {
		return errInjected
	}
	return nil
}

func countIn(value string) int {
	count, _ := strconv.Atoi(value) // no value counts as none
	return count
}

func (b *baskets) checkHandlersView(ctx *textContext) {
	w, want := b.world, b.history[ctx.Key()][countIn(ctx.Value())]
	items, trail := basketItems.Of(ctx), basketTrail.Of(ctx)
	var backward []int64
	for key := range items.Backward() {
		backward = slices.Insert(backward, 0, key)
	}
	got := basket{items: maps.Collect(items.All())}
	for _, value := range trail.All() {
		got.trail = append(got.trail, value)
	}
	w.require(got.equals(want), "a handler of key %s finds %v after %q messages, and should find %v", ctx.Key(), got, ctx.Value(), want)
	w.require(slices.Equal(backward, slices.Sorted(maps.Keys(want.items))), "key %s has the items %v when they are read backward", ctx.Key(), backward)
	w.require(int(items.Len()) == len(want.items) && int(trail.Len()) == len(want.trail), "key %s has the lengths %d and %d", ctx.Key(), items.Len(), trail.Len())
}

func (b *baskets) newVisit() (handle func(*frame.Frame) error, committed func()) {
	return frame.Visitor(codec.String(), func(ctx *textContext) error {
		b.checkHandlersView(ctx)
		basketNotes.Of(ctx).Put("visited", strings.Repeat(".", 2000))
		return nil
	}), func() {}
}

func (b basket) equals(other basket) bool {
	return maps.Equal(b.items, other.items) && slices.Equal(b.trail, other.trail)
}

func (b basket) String() string {
	return fmt.Sprintf("%.8q and %.8q", slices.Sorted(maps.Values(b.items)), b.trail)
}

// checkRecord holds the changelog to its invariant: a head over the latest entries is a state that the key really had.
func (b *baskets) checkRecord(l *log, r record.Record) {
	w, key := b.world, string(r.Key)
	w.require(r.Size() <= basketRecordBytes, "a record of %d bytes is logged", r.Size())
	if record.IsEntry(&r) {
		key, _, _ = record.ParseEntryKey(r.Key)
	}
	if b.history[key] == nil { // a claim
		return
	}
	count, set := b.logged(l, key)
	got := basket{items: map[int64]string{}}
	for _, d := range set.Declarations() {
		c, _ := set.Open(d, 0)
		for at, value := range c.Scan(collections.All, false) {
			switch d.Name {
			case basketItems.Name():
				got.items[collections.KeyInt64(at)] = string(value)
			case basketTrail.Name():
				got.trail = append(got.trail, string(value))
			}
		}
	}
	w.require(got.equals(b.history[key][count]), "the changelog gives key %s %v after %d messages, and should give it %v", key, got, count, b.history[key][count])
}

func (b *baskets) logged(l *log, key string) (count int, set *collections.Set) {
	value, set := l.table.state(b.world, key)
	return countIn(value), set
}

// state returns what the changelog gives a key.
func (t *table) state(w *world, key string) (value string, set *collections.Set) {
	value, encoded, _ := strings.Cut(t.values[key], collectionsFollow)
	var data []byte
	if encoded != "" {
		data = []byte(encoded)
	}
	set, err := collections.Parse(data, t.entriesOf(key), nil)
	w.must(err)
	return value, set
}

// missing also wants what was removed, or has expired, to be gone from the changelog.
func (b *baskets) missing() error {
	for _, key := range basketOwners {
		l, want := b.world.home(basketTable.Name(), key), b.history[key]
		count, set := b.logged(l, key)
		last, entries := want[len(want)-1], len(l.table.entriesOf(key))
		switch {
		case count != len(want)-1:
			return fmt.Errorf("key %s has had %d of its %d messages", key, count, len(want)-1)
		case set.Due() != 0 && set.Due() != record.Never:
			return fmt.Errorf("key %s still has changes to spill, or notes", key)
		case entries > len(last.items)+len(last.trail):
			return fmt.Errorf("key %s has %d entries in the changelog, and needs only %d", key, entries, len(last.items)+len(last.trail))
		}
	}
	return nil
}

// loggedEntries are one key's in the model of a changelog, in order. They implement [collections.Stored].
type loggedEntries []record.Entry

func (t *table) entriesOf(key string) (entries loggedEntries) {
	prefix := string(record.EntryKey(key, ""))
	for recordKey, value := range t.values {
		if slot, is := strings.CutPrefix(recordKey, prefix); is {
			entries = append(entries, record.Entry{Slot: slot, Value: []byte(value)})
		}
	}
	slices.SortFunc(entries, func(a, b record.Entry) int { return strings.Compare(a.Slot, b.Slot) })
	return entries
}

func (all loggedEntries) Get(slot string) ([]byte, error) {
	if i := slices.IndexFunc(all, func(e record.Entry) bool { return e.Slot == slot }); i >= 0 {
		return all[i].Value, nil
	}
	return nil, nil
}

func (all loggedEntries) Page(slots record.Interval, backward bool, _ int) ([]record.Entry, error) {
	page := slices.DeleteFunc(slices.Clone(all), func(e record.Entry) bool { return !slots.Contains(e.Slot) })
	if backward {
		slices.Reverse(page)
	}
	return page, nil
}
