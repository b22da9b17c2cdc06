package integration_test

import (
	"errors"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/storage"
)

// A hookedStore calls a function before each read or write, and counts the bytes that are scanned.
type hookedStore struct {
	storage.Store
	*storeHooks
}

type storeHooks struct {
	onRead, onWrite atomic.Pointer[func() error]
	scanned, opened atomic.Int64
}

func hooking(open storage.Opener) (*storeHooks, goka.Option) {
	hooks := new(storeHooks)
	return hooks, goka.WithStorage(func(spec storage.Spec) (storage.Store, error) {
		hooks.opened.Add(1)
		store, err := open(spec)
		return hookedStore{store, hooks}, err
	})
}

func callHook(hook *atomic.Pointer[func() error]) error {
	if call := hook.Load(); call != nil {
		return (*call)()
	}
	return nil
}

func (s hookedStore) Get(key []byte) ([]byte, error) {
	if err := callHook(&s.onRead); err != nil {
		return nil, err
	}
	return s.Store.Get(key)
}

func (s hookedStore) Write(changes []storage.Change) error {
	if err := callHook(&s.onWrite); err != nil {
		return err
	}
	return s.Store.Write(changes)
}

func (s hookedStore) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	return s.Store.Scan(from, to, func(key, value []byte) bool {
		s.scanned.Add(int64(len(key) + len(value)))
		return visit(key, value)
	})
}

// hold makes calls wait until they are released, and says when one does.
func hold(t *testing.T, hook *atomic.Pointer[func() error]) (waits func() bool, release func()) {
	var waiting atomic.Bool
	released := make(chan struct{})
	hook.Store(new(func() error { waiting.Store(true); <-released; return nil }))
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return waiting.Load, release
}

// wantAllOrRestoring walks, and calls meanwhile after the first entry.
func wantAllOrRestoring[T any](t *testing.T, entries iter.Seq2[goka.Entry[T], error], want int, meanwhile func()) {
	t.Helper()
	got := 0
	for _, err := range entries {
		if errors.Is(err, goka.ErrRestoring) {
			return
		}
		must(t, err)
		if got++; got == 1 {
			meanwhile()
		}
	}
	equal(t, "entries, with no error", got, want)
}

func TestAReadOfAViewThatIsRebuiltMeanwhileGivesAllOrErrRestoring(t *testing.T) {
	t.Parallel()
	for _, read := range []string{"All", "All of the stored copy", "Get"} {
		t.Run(read, func(t *testing.T) {
			a, all := newFaultyApp(t, 1), keys(1000, 1000)
			table := a.plainTable(1)
			table.write(all, "v")
			removals, counting := countingRemovals(storage.Pebble)
			hooks, hooked := hooking(func(spec storage.Spec) (storage.Store, error) {
				store, err := storage.Pebble(spec)
				return removalCounter{store, removals}, err
			})
			v, _, stop := watch(a, table.Table, hooked)
			must(t, v.CatchUp(t.Context()))
			rebuild := func() {
				table.recreate(1)
				a.failFetches(table.Name())
				table.write(all, "v")
				eventually(t, "the copy is emptied", func() bool { return removals.Load() > 0 })
			}
			switch read {
			case "All":
				wantAllOrRestoring(t, v.All(), len(all), rebuild)
			case "All of the stored copy":
				stop()
				table.write(all, "v")
				a.failFetches(table.Name())
				v, _, _ = watch(a, table.Table, counting, goka.WithStaleReads())
				eventually(t, "it serves the stored copy", func() bool { return v.Status().State == goka.ViewStale })
				wantAllOrRestoring(t, v.All(), len(all), rebuild)
			case "Get":
				hooks.onRead.Store(new(func() error { hooks.onRead.Store(nil); rebuild(); return nil }))
				_, found, err := v.Get(all[0])
				equal(t, "it is found or the view is restoring", found || errors.Is(err, goka.ErrRestoring), true)
			}
			equal(t, "the copy was emptied", removals.Load() > 0, true)
		})
	}
}

func TestAWalkOfAProcessorsOwnPartitionsGivesAllOrErrRestoring(t *testing.T) {
	t.Parallel()
	t.Run("they are being restored", func(t *testing.T) {
		a := newApp(t, 2)
		a.send(keys(20, 20)...)
		a.catchUp(a.graph(count))
		hooks, hooked := hooking(storage.Memory)
		waits, release := hold(t, &hooks.onWrite)
		defer release()
		p := a.start(a.graph(count), hooked)
		p.until("it restores", waits)
		local, err := goka.Local(p.Processor, a.counts)
		must(t, err)
		wantAllOrRestoring(t, local.All(), 20, func() {})
	})
	t.Run("one leaves and is removed", func(t *testing.T) {
		a, quick := newApp(t, 2), goka.WithProperty("heartbeat.interval.ms", "100")
		a.send(keys(1000, 1000)...)
		removals, counting := countingRemovals(storage.Memory)
		p := a.start(a.graph(count), counting, quick, goka.WithCleanupDelay(time.Millisecond))
		p.caughtUp()
		local, err := goka.Local(p.Processor, a.counts)
		must(t, err)
		wantAllOrRestoring(t, local.All(), 1000, func() {
			a.another(a.graph(count), quick)
			p.until("the copy is removed", func() bool { return removals.Load() > 0 })
		})
	})
}

func TestAWalkReadsLittleMoreThanItGives(t *testing.T) {
	const partitions, rows, valueBytes = 32, 3200, 1000
	a := newApp(t, 1)
	table := a.plainTable(partitions)
	table.write(keys(rows, rows), strings.Repeat("v", valueBytes))
	hooks, hooked := hooking(storage.Memory)
	v, _, _ := runView(a, table.Table, nil, hooked)
	must(t, v.CatchUp(t.Context()))
	for name, c := range map[string]struct {
		entries          iter.Seq2[goka.Entry[string], error]
		take, want, most int
	}{
		"a prefix":      {v.Prefix("key-1234"), rows, 1, 2},
		"a range":       {v.Range("key-1234", "key-1237"), rows, 3, 6},
		"the first few": {v.All(), 3, 3, 3 * partitions},
		"all":           {v.All(), rows, rows, rows * 5 / 4},
	} {
		got := 0
		hooks.scanned.Store(0)
		for _, err := range c.entries {
			must(t, err)
			if got++; got == c.take {
				break
			}
		}
		if read := hooks.scanned.Load() / valueBytes; got != c.want || read > int64(c.most) {
			t.Errorf("%s gives %d entries of %d, and reads %d", name, got, c.want, read)
		}
	}
}
