package integration_test

import (
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/storage"
)

var basket = goka.NewMap[int64]("basket", codec.String())

// fillBasket takes "clear", or else puts a hundred entries.
func fillBasket(ctx *goka.Context[int64], command string) error {
	if command == "clear" {
		basket.Of(ctx).Clear()
		return nil
	}
	for i := range int64(100) {
		basket.Of(ctx).Put(ctx.Offset()*100+i, "an entry of some length")
	}
	return nil
}

// liveRecords counts what compaction would leave of the table.
func (a *app) liveRecords() int {
	time.Sleep(200 * time.Millisecond) // it is polled, and reads the whole topic
	live := map[string]bool{}
	for _, r := range a.Read(a.counts.Name()) {
		live[string(r.Key)] = true
		if r.Value == nil {
			delete(live, string(r.Key))
		}
	}
	return len(live)
}

// entriesAndRows counts what a stopped processor's store holds of keys, in partition 0.
func (a *app) entriesAndRows() (n int) {
	store, err := storage.Pebble(storage.Spec{Dir: filepath.Join(a.dir, a.counts.Name()), MemoryBytes: 8 << 20, Logger: slog.Default()})
	must(a.t, err)
	must(a.t, store.Scan([]byte{0, 0, 0, 0, 1}, []byte{0, 0, 0, 1}, func(_, _ []byte) bool { n++; return true }), store.Close())
	return n
}

func TestAClearedMapLeavesNothingBehindThroughARestart(t *testing.T) {
	a := newApp(t, 1)
	g := func() *goka.Graph[int64] { return a.graph(fillBasket).Keep(basket) }
	a.send(slices.Repeat([]string{"k"}, 30)...)
	p := a.start(g(), goka.WithMemoryBudget(32<<20))
	p.caughtUp()
	local, err := goka.Local(p.Processor, a.counts)
	must(t, err)
	length, err := basket.In(local, "k").Len()
	must(t, err)
	equal(t, "the length", length, 3000)

	a.Produce(kafkatest.Record(a.in.Name(), 0, "k", "clear"))
	p.caughtUp()
	p.stop()
	p = a.start(g())
	p.until("the topic has nothing left", func() bool { return a.liveRecords() == 0 })
	p.stop()
	equal(t, "rows and entries in the store", a.entriesAndRows(), 0)
}

func TestExpiredEntriesLeaveNothingBehind(t *testing.T) {
	a := newApp(t, 1)
	fleeting := goka.NewList("fleeting", codec.String(), goka.EntryTimeToLive(time.Second))
	a.send(keys(450, 150)...)
	p := a.start(a.graph(func(ctx *goka.Context[int64], _ string) error {
		fleeting.Of(ctx).Append(strings.Repeat("x", 1+len(ctx.Key())%2*500)) // some keys spill, and some do not
		return nil
	}).Keep(fleeting))
	p.caughtUp()
	equal(t, "keys were logged", len(a.Read(a.counts.Name())) >= 150, true)
	p.until("the topic has nothing left", func() bool { return a.liveRecords() == 0 })
	p.stop()
	equal(t, "rows and entries in the store", a.entriesAndRows(), 0)
}

func TestADroppedOrRetypedCollectionIsNamedAndKept(t *testing.T) {
	a := newApp(t, 1)
	a.send("k", "k")
	a.catchUp(a.graph(fillBasket).Keep(basket))

	a.send("k")
	p := a.start(a.graph(count))
	p.caughtUp()
	p.stop()
	equal(t, "the dropped one is named", p.log.Has("collection=basket"), true)
	mentions(t, a.start(a.graph(count).Keep(goka.NewList("basket", codec.String()))).result(), "collection basket", "map by int64", "list")

	view, _, _ := watch(a, a.counts)
	must(t, view.CatchUp(t.Context()))
	value, _, err := basket.In(view, "k").Get(199)
	must(t, err)
	equal(t, "an entry and the value", []any{value, get(t, view, "k")}, []any{"an entry of some length", int64(1)})
}

func TestATableWithoutCollectionsStaysInFormat1(t *testing.T) {
	a := newApp(t, 1)
	a.send(keys(20, 5)...)
	a.catchUp(a.graph(func(ctx *goka.Context[int64], text string) error {
		basket.Of(ctx).Delete(1)
		return count(ctx, text)
	}).Keep(basket))
	for _, r := range a.Read(a.counts.Name()) {
		equal(t, "the stamp's version, and its flags beyond format 1", []byte{r.Headers[0].Value[0], r.Headers[0].Value[1] >> 3}, []byte{1, 0})
	}
	a.wantTable(map[string]string{"key-0": "4", "key-1": "4", "key-2": "4", "key-3": "4", "key-4": "4"})
}
