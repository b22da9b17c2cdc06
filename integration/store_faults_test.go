package integration_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/storage"
)

func TestAQuietViewIsRebuiltAsSoonAsAReadFindsDamage(t *testing.T) {
	a, all := newApp(t, 1), keys(1000, 1000)
	table := a.plainTable(1)
	table.write(all, strings.Repeat("v", 100))
	v, _, stop := watch(a, table.Table)
	must(t, v.CatchUp(t.Context()))
	stop()
	files, _ := filepath.Glob(filepath.Join(a.dir, "*", "*.sst"))
	equal(t, "files", len(files), 1)
	data, err := os.ReadFile(files[0])
	data[len(data)/2] ^= 1
	must(t, err, os.WriteFile(files[0], data, 0o600))

	var beforeOpening atomic.Pointer[func() error]
	v, _, _ = watch(a, table.Table, goka.WithStorage(func(spec storage.Spec) (storage.Store, error) {
		_ = callHook(&beforeOpening) // it only waits
		return storage.Pebble(spec)
	}))
	must(t, v.CatchUp(t.Context()))
	reopens, release := hold(t, &beforeOpening)
	for i := 0; i < len(all) && err == nil; i++ {
		_, _, err = v.Get(all[i])
	}
	equal(t, "the read finds damage, and may be tried again", errors.Is(err, storage.ErrCorrupt) && errors.Is(err, goka.ErrRestoring), true)
	equal(t, "the state at once", v.Status().State, goka.ViewRestoring)
	eventually(t, "the store is opened anew", reopens)
	equal(t, "the state between two stores", v.Status().State, goka.ViewRestoring)
	release()
	must(t, v.CatchUp(t.Context()))
	for _, key := range all {
		get(t, v, key)
	}
}

// failOneRead makes the next read fail.
func (h *storeHooks) failOneRead(err error) {
	h.onRead.Store(new(func() error { h.onRead.Store(nil); return err }))
}

func TestAViewOutlastsRepeatedDamageAndAFailedReadButNotAFailedStore(t *testing.T) {
	a := newApp(t, 1)
	table := a.plainTable(1)
	table.write(keys(1, 1), "v")
	hooks, hooked := hooking(storage.Memory)
	v, result, _ := runView(a, table.Table, nil, hooked)
	must(t, v.CatchUp(t.Context()))
	for _, failure := range []error{errors.New("not now"), storage.ErrCorrupt, storage.ErrCorrupt} {
		hooks.failOneRead(failure)
		_, _, err := v.Get("key-0")
		equal(t, "the read fails", errors.Is(err, failure), true)
		must(t, v.CatchUp(t.Context()))
		equal(t, "the value", get(t, v, "key-0"), "v")
	}
	equal(t, "stores", hooks.opened.Load(), 3)
	hooks.onRead.Store(new(func() error { return errors.New("the disk is gone") }))
	_, _, err := v.Get("key-0")
	mentions(t, err, "the disk is gone")
	mentions(t, awaitResult(t, result), "the disk is gone")
}

// A stuckStore has writes that wait until it is closed.
type stuckStore struct {
	storage.Store
	release func()
}

func (s stuckStore) Close() error {
	s.release()
	return s.Store.Close()
}

func TestAViewThatIsStuckInItsStoreCanBeStopped(t *testing.T) {
	a := newApp(t, 1)
	table := a.plainTable(1)
	closed := make(chan struct{})
	release := sync.OnceFunc(func() { close(closed) })
	defer release()
	hooks, hooked := hooking(func(spec storage.Spec) (storage.Store, error) {
		store, err := storage.Memory(spec)
		return stuckStore{store, release}, err
	})
	var waits atomic.Bool
	hooks.onWrite.Store(new(func() error { waits.Store(true); <-closed; return nil }))
	_, result, stop := runView(a, table.Table, nil, hooked)
	eventually(t, "a write waits", waits.Load)
	stop()
	must(t, awaitResult(t, result))
}

func TestAViewThatIsStuckInItsStoreStillWaitsForItsCallback(t *testing.T) {
	a := newApp(t, 1)
	table := a.plainTable(1)
	closed := make(chan struct{})
	release := sync.OnceFunc(func() { close(closed) })
	defer release()
	hooks, hooked := hooking(func(spec storage.Spec) (storage.Store, error) {
		store, err := storage.Memory(spec)
		return stuckStore{store, release}, err
	})
	var calling, reading atomic.Bool
	v, result, stop := runView(a, table.Table, func(goka.Change[string]) {
		calling.Store(true)
		<-closed
		time.Sleep(200 * time.Millisecond) // for a Run that does not wait to return
		calling.Store(false)
	}, hooked)
	must(t, v.CatchUp(t.Context()))
	table.write(keys(1, 1), "v")
	eventually(t, "the callback runs", calling.Load)
	hooks.onRead.Store(new(func() error { reading.Store(true); <-closed; return nil }))
	go func() { _, _, _ = v.Get("key-0") }() // it only gets stuck
	eventually(t, "a read waits", reading.Load)
	stop()
	must(t, awaitResult(t, result))
	equal(t, "the callback runs after Run has returned", calling.Load(), false)
}

func TestAQuietProcessorIsRebuiltAsSoonAsAReadFindsDamage(t *testing.T) {
	a := newApp(t, 1)
	a.send("k")
	hooks, hooked := hooking(storage.Memory)
	p := a.start(a.graph(count), hooked)
	p.caughtUp()
	local, err := goka.Local(p.Processor, a.counts)
	must(t, err)
	hooks.failOneRead(storage.ErrCorrupt)
	_, _, err = local.Get("k")
	equal(t, "the read finds damage", errors.Is(err, storage.ErrCorrupt), true)
	p.until("a new store has the key", func() bool {
		n, _, _ := local.Get("k")
		return hooks.opened.Load() == 2 && n == 1
	})
}

func TestAProcessorThatIsStuckInItsStoreIsNeitherReadyNorHealthy(t *testing.T) {
	a := newApp(t, 1)
	hooks, hooked := hooking(storage.Memory)
	p := a.start(a.graph(count), hooked, goka.WithOutageDeadline(time.Second))
	p.runs(1)
	waits, release := hold(t, &hooks.onWrite)
	a.send("k")
	p.until("a write waits", waits)
	reason := "local store of table " + a.counts.Name()
	p.until("both probes name the store", func() bool {
		s := stats.Of(p.Processor)
		return strings.Contains(s.Unhealthy, reason) && strings.Contains(s.Unready, reason)
	})
	p.logged(reason)
	release()
	p.until("it is ready and healthy", func() bool { s := stats.Of(p.Processor); return s.Unhealthy+s.Unready == "" })
}
