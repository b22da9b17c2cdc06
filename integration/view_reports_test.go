package integration_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/storage"
)

// runView starts a view whose Run may fail. Its callback may be nil.
func runView(a *app, table goka.Table[string], notify func(goka.Change[string]), options ...goka.Option) (v *goka.View[string], result <-chan error, cancel func()) {
	v, err := goka.NewView(a.Brokers, table, append(options, goka.WithStateDir(a.dir), goka.WithLogger(slog.New(slog.DiscardHandler)))...)
	must(a.t, err)
	if notify != nil {
		v.OnChange(notify)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		defer close(ended)
		ended <- v.Run(ctx)
	}()
	a.t.Cleanup(func() { cancel(); <-ended })
	return v, ended, cancel
}

func awaitResult(t *testing.T, result <-chan error) error {
	t.Helper()
	eventually(t, "Run ends", func() bool { return len(result) > 0 })
	return <-result
}

// An outageCodec decodes some values, and is then unavailable.
type outageCodec struct {
	codec.Codec[string]
	left *atomic.Int64
}

func (c outageCodec) Decode(data []byte) (string, error) {
	if c.left.Add(-1) < 0 {
		return "", codec.ErrUnavailable
	}
	return c.Codec.Decode(data)
}

func copyOf(t *testing.T, store storage.Store) storage.Store {
	var rows []storage.Change
	copied, err := storage.Memory(storage.Spec{})
	must(t, err, store.Scan(nil, []byte{0xff, 0xff, 0xff, 0xff, 0xff}, func(key, value []byte) bool {
		rows = append(rows, storage.Change{Key: append([]byte{}, key...), Value: append([]byte{}, value...)})
		return true
	}))
	must(t, copied.Write(rows))
	return copied
}

func using(store storage.Store) goka.Option {
	return goka.WithStorage(func(storage.Spec) (storage.Store, error) { return store, nil })
}

func TestEachChangeIsReportedHoweverTheViewEnds(t *testing.T) {
	t.Parallel()
	const before = 10 // changes are reported by the first run
	// Each makes the first run, and returns the option that gives the next one its store.
	for name, interrupt := range map[string]func(*app, *plainTable, *list[goka.Change[string]]) goka.Option{
		"the callback panics": func(a *app, table *plainTable, told *list[goka.Change[string]]) goka.Option {
			_, result, _ := runView(a, table.Table, func(c goka.Change[string]) {
				if told.has(before)() {
					panic("oh no")
				}
				told.add(c)
			})
			mentions(a.t, awaitResult(a.t, result), "oh no")
			return goka.Option{}
		},
		"it stops while the registry is down": func(a *app, table *plainTable, told *list[goka.Change[string]]) goka.Option {
			left := new(atomic.Int64)
			left.Store(before)
			_, result, stop := runView(a, goka.NewTable[string](table.Name(), outageCodec{codec.String(), left}), told.add)
			eventually(a.t, "the registry is down", func() bool { return left.Load() < 0 })
			stop()
			must(a.t, awaitResult(a.t, result))
			return goka.Option{}
		},
		"it crashes": func(a *app, table *plainTable, told *list[goka.Change[string]]) goka.Option {
			store, _ := storage.Memory(storage.Spec{})
			var disks list[storage.Store]
			_, result, stop := runView(a, table.Table, func(c goka.Change[string]) {
				if !told.has(before)() {
					told.add(c)
				} else if !disks.has(1)() {
					disks.add(copyOf(a.t, store))
				}
			}, using(store))
			eventually(a.t, "the moment of the crash", disks.has(1))
			stop()
			must(a.t, awaitResult(a.t, result))
			return using(disks.all()[0])
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, all := newApp(t, 1), keys(300, 300)
			table, want := a.plainTable(3), map[string]bool{}
			for _, value := range []string{"first", "second", ""} {
				table.write(all, value)
				for _, key := range all {
					want[key+"="+value] = true
				}
			}
			var told list[goka.Change[string]]
			v, _, _ := runView(a, table.Table, told.add, interrupt(a, table, &told))
			must(t, v.CatchUp(t.Context()))
			latest := map[string]bool{}
			for _, c := range told.all() {
				delete(want, c.Key+"="+c.Value)
				latest[c.Key] = c.Deleted
			}
			maps.DeleteFunc(latest, func(_ string, deleted bool) bool { return deleted })
			equal(t, "changes that were never reported", len(want), 0)
			equal(t, "keys whose deletion was not reported last", len(latest), 0)
		})
	}
}

func TestAViewStopsBetweenTwoCallsOfItsCallbackAndRepeatsNone(t *testing.T) {
	a := newApp(t, 1)
	table := a.plainTable(1)
	table.write(keys(100, 100), "v")
	var told list[goka.Change[string]]
	stopped := make(chan struct{})
	_, result, stop := runView(a, table.Table, func(c goka.Change[string]) { told.add(c); <-stopped })
	eventually(t, "the first call", told.has(1))
	stop()
	close(stopped)
	must(t, awaitResult(t, result))
	equal(t, "calls", len(told.all()), 1)
	v, _, _ := runView(a, table.Table, told.add)
	must(t, v.CatchUp(t.Context()))
	equal(t, "calls after a restart", len(told.all()), 100)
}

func TestAfterATableHasGrownAKeyHasItsLaterValueWhicheverWriterWroteIt(t *testing.T) {
	t.Parallel()
	for _, noticed := range []bool{true, false} {
		t.Run(fmt.Sprint("the view has noticed the growth: ", noticed), func(t *testing.T) {
			a, all := newApp(t, 1), keys(20, 20)
			table := a.plainTable(4)
			table.write(all, "old")
			v, changes, _ := watch(a, table.Table)
			must(t, v.CatchUp(t.Context()))
			a.Grow(table.Name(), 6)
			if noticed {
				must(t, v.CatchUp(t.Context()))
			}
			table.partitions = 6
			table.write(all, "by a new writer")
			table.partitions = 4
			table.write(all, "by an older one, later")
			wantView(t, v, changes, each(all, "by an older one, later"))
			if noticed {
				wantFreshView(table, each(all, "by an older one, later"))
			} else {
				table.partitions = 6
				table.write(all, "by the new one again")
				wantView(t, v, changes, each(all, "by the new one again"))
			}
		})
	}
}

func TestAViewOfATableThatKeepsDeletionsForEverGoesOnWhereItStopped(t *testing.T) {
	a := newFaultyApp(t, 1) // Apache Kafka refuses the setting
	table := &plainTable{
		Table: goka.NewTable(a.Create(a.Name("kept"), 1, "cleanup.policy=compact", "delete.retention.ms=-1"), codec.String()),
		app:   a, partitions: 1, clock: time.Now(), place: func(string, int32) int32 { return 0 },
	}
	table.write(keys(20, 20), "old")
	v, _, stop := watch(a, table.Table)
	must(t, v.CatchUp(t.Context()))
	stop()
	table.write(keys(1, 1), "new")
	v, changes, _ := watch(a, table.Table)
	must(t, v.CatchUp(t.Context()))
	equal(t, "changes", len(changes.all()), 1)
}
