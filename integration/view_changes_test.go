package integration_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

// A plainTable is written by a producer, each time with a later timestamp.
type plainTable struct {
	goka.Table[string]
	app        *app
	partitions int32
	place      func(key string, partitions int32) int32
	clock      time.Time
}

func (a *app) plainTable(partitions int32) *plainTable {
	name := a.Create(a.Name("plain"), partitions, "cleanup.policy=compact,delete")
	return &plainTable{
		Table: goka.NewTable(name, codec.String()), app: a, partitions: partitions, clock: time.Now().Add(-time.Minute),
		place: func(key string, partitions int32) int32 { return kafkatest.Keyed("", partitions, key, "").Partition },
	}
}

// write deletes the keys if value is empty.
func (p *plainTable) write(keys []string, value string) {
	p.clock = p.clock.Add(time.Second)
	var records []*kgo.Record
	for _, key := range keys {
		r := kafkatest.Record(p.Name(), p.place(key, p.partitions), key, value)
		r.Timestamp = p.clock
		if value == "" {
			r.Value = nil
		}
		records = append(records, r)
	}
	p.app.Produce(records...)
}

func (p *plainTable) grow() {
	p.partitions++
	p.app.Grow(p.Name(), p.partitions)
}

func (p *plainTable) recreate(partitions int32) {
	p.partitions = partitions
	p.app.Delete(p.Name())
	p.app.Create(p.Name(), partitions, "cleanup.policy=compact")
}

// wantView checks what Get, an iteration and the changes so far say of the first 20 keys.
func wantView(t *testing.T, v *goka.View[string], changes *list[goka.Change[string]], want map[string]string) {
	t.Helper()
	must(t, v.CatchUp(t.Context()))
	got, listed, told := map[string]string{}, map[string]string{}, map[string]string{}
	for _, key := range keys(20, 20) {
		value, found, err := v.Get(key)
		must(t, err)
		if found {
			got[key] = value
		}
	}
	for entry, err := range v.All() {
		must(t, err)
		listed[entry.Key] += entry.Value
	}
	for _, c := range changes.all() {
		told[c.Key] = c.Value
		if c.Deleted {
			delete(told, c.Key)
		}
	}
	equal(t, "Get", got, want)
	equal(t, "All", listed, want)
	equal(t, "OnChange", told, want)
}

// wantFreshView checks a view that starts from nothing, and again after a restart.
func wantFreshView(table *plainTable, want map[string]string) {
	elsewhere := *table.app
	elsewhere.t.Helper()
	elsewhere.dir = elsewhere.t.TempDir()
	fromScratch, changes, stop := watch(&elsewhere, table.Table)
	wantView(elsewhere.t, fromScratch, changes, want)
	stop()
	reopened, _, stop := watch(&elsewhere, table.Table)
	wantView(elsewhere.t, reopened, changes, want)
	stop()
}

func TestAKeyThatMovesWithTheTablesGrowthHasItsLatestState(t *testing.T) {
	t.Parallel()
	for _, partitioner := range []string{"default", "CRC32"} {
		t.Run(partitioner, func(t *testing.T) {
			a, all := newApp(t, 1), keys(20, 20)
			table := a.plainTable(2)
			if partitioner == "CRC32" {
				table.Table, table.place = goka.NewTable(table.Name(), codec.String(), byCRC32), crc32Partition
			}
			following, changes, _ := watch(a, table.Table)
			table.write(all, "old")
			must(t, following.CatchUp(t.Context()))
			table.grow()
			table.write(all, "new")
			wantView(t, following, changes, each(all, "new"))
			wantFreshView(table, each(all, "new"))
			table.write(all, "")
			wantView(t, following, changes, each(nil, ""))
			wantFreshView(table, each(nil, ""))
			table.grow()
			table.write(all[:5], "again")
			wantView(t, following, changes, each(all[:5], "again"))
		})
	}
}

func TestOutsideAKeysPartitionALaterValueCountsAndADeletionDoesNot(t *testing.T) {
	t.Parallel()
	for name, stray := range map[string]string{"a leftover is deleted": "", "a value strays": "stray"} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, 1)
			table := a.plainTable(2)
			home := table.place
			moved := slices.DeleteFunc(keys(20, 20), func(key string) bool { return home(key, 2) == home(key, 3) })
			following, changes, _ := watch(a, table.Table)
			table.write(moved, "old")
			table.grow()
			table.write(moved, "new")
			// Until it knows of the growth, the view must take a key's former partition for its own.
			wantView(t, following, changes, each(moved, "new"))
			table.place = func(key string, _ int32) int32 { return home(key, 2) }
			table.write(moved, stray)
			equal(t, "the records", len(a.Read(table.Name())), 3*len(moved))
			wantView(t, following, changes, each(moved, cmp.Or(stray, "new")))
			wantFreshView(table, each(moved, cmp.Or(stray, "new")))

			// Without a value in its partition, a key's latest record counts.
			table.place, table.clock = home, table.clock.Add(-2*time.Second)
			table.write(moved, "")
			want := each(moved, stray)
			if stray == "" {
				clear(want)
			}
			wantView(t, following, changes, want)
		})
	}
}

func TestALookupMissesAKeyThatMovedAndWasDeleted(t *testing.T) {
	a, all := newApp(t, 1), keys(20, 20)
	table := a.plainTable(2)
	table.write(all, "old")
	table.grow()
	table.write(all, "new")
	table.write(all, "")
	a.send(all...)
	a.catchUp(a.lookingUp(table.Table))
	a.wantTable(each(all, "0"))
}

func deletions(changes *list[goka.Change[string]]) (n int) {
	for _, c := range changes.all() {
		if c.Deleted {
			n++
		}
	}
	return n
}

func TestARunningViewReportsTheKeysThatARecreatedTableLacks(t *testing.T) {
	t.Parallel()
	for _, partitions := range []int32{1, 3, 4} {
		t.Run(fmt.Sprint("from 3 partitions to ", partitions), func(t *testing.T) {
			a, all := newApp(t, 1), keys(20, 20)
			table := a.plainTable(3)
			table.write(all, "old")
			v, changes, _ := watch(a, table.Table)
			must(t, v.CatchUp(t.Context()))
			table.recreate(partitions)
			table.write(all[:5], "new")
			wantView(t, v, changes, each(all[:5], "new"))
		})
	}
}

func TestARestartedViewReportsJustTheKeysThatItsRebuildRemoves(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*plainTable){
		"the table is created anew": func(table *plainTable) { table.recreate(1) },
		"the log starts past the view": func(table *plainTable) {
			table.write(keys(20, 20), "unseen")
			for p, end := range table.app.Ends(table.Name()) {
				table.app.Truncate(table.Name(), p, end)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, all := newApp(t, 1), keys(700, 700)
			table := a.plainTable(2)
			table.write(all, "old")
			v, _, stop := watch(a, table.Table)
			must(t, v.CatchUp(t.Context()))
			stop()
			spoil(table)
			table.write(all[:5], "new")
			v, changes, stop := watch(a, table.Table)
			wantView(t, v, changes, each(all[:5], "new"))
			equal(t, "deletions", deletions(changes), 695)
			stop()

			v, changes, _ = watch(a, table.Table)
			must(t, v.CatchUp(t.Context()))
			equal(t, "changes after another restart", changes.all(), nil)
		})
	}
}

func (a *app) failFetches(topic string) *kfake.FaultHandle {
	return a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Err: kerr.OffsetNotAvailable, Count: -1})
}

func TestAnInterruptedRebuildServesNoHalfTableAndStillReportsItsRemovals(t *testing.T) {
	a, all := newFaultyApp(t, 1), keys(20, 20)
	table := a.plainTable(2)
	table.write(all, "old")
	v, _, stop := watch(a, table.Table)
	must(t, v.CatchUp(t.Context()))
	stop()
	table.recreate(2)
	table.write(all[:5], "new")

	held := a.failFetches(table.Name())
	v, _, stop = watch(a, table.Table, goka.WithStaleReads())
	a.Fired(held, 1)
	_, _, err := v.Get(all[0])
	equal(t, "reads fail", errors.Is(err, goka.ErrRestoring), true)
	stop()
	held.Remove()
	v, changes, _ := watch(a, table.Table)
	wantView(t, v, changes, each(all[:5], "new"))
	equal(t, "deletions", deletions(changes), 15)
}

func TestAViewThatCannotFetchIsStale(t *testing.T) {
	a := newFaultyApp(t, 1)
	table := a.plainTable(1)
	v, changes, _ := watch(a, table.Table)
	must(t, v.CatchUp(t.Context()))
	held := a.failFetches(table.Name())
	a.Fired(held, 1)
	table.write(keys(1, 1), "new")
	eventually(t, "it is stale", func() bool { return v.Status().State == goka.ViewStale })
	equal(t, "the lag", v.Status().Lag, 1)
	held.Remove()
	wantView(t, v, changes, each(keys(1, 1), "new"))
	equal(t, "the state", v.Status().State, goka.ViewCurrent)
}

func TestALookupThatCannotFollowItsTableStopsTheProcessorAtTheDeadline(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*app, *plainTable){
		"the table is deleted": func(a *app, table *plainTable) { a.Delete(table.Name()) },
		"its fetches fail": func(a *app, table *plainTable) {
			a.Fired(a.failFetches(table.Name()), 1)
			table.write(keys(1, 1), "new")
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newFaultyApp(t, 1)
			table := a.plainTable(1)
			p := a.start(a.lookingUp(table.Table), goka.WithOutageDeadline(5*time.Second))
			p.runs(1)
			spoil(a, table)
			mentions(t, p.result(), "WithOutageDeadline", table.Name())
		})
	}
}

// touchyCodec fails in the way that the bytes name.
type touchyCodec struct{ codec.Codec[string] }

func (touchyCodec) Decode(data []byte) (string, error) {
	switch string(data) {
	case "panic":
		panic("oh no")
	case "unavailable":
		return "", codec.ErrUnavailable
	default:
		return "", errors.New("refused")
	}
}

func TestReadingBytesThatTheCodecRefusesOrPanicsOnIsUndecodable(t *testing.T) {
	a := newApp(t, 1)
	plain := a.plainTable(1)
	for _, key := range []string{"panic", "refuse", "unavailable"} {
		plain.write([]string{key}, key)
	}
	table := goka.NewTable[string](plain.Name(), touchyCodec{})
	v, err := goka.NewView(a.Brokers, table, goka.WithStateDir(a.dir), goka.WithLogger(slog.New(slog.DiscardHandler)))
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() { result <- v.Run(ctx) }()
	must(t, v.CatchUp(ctx))
	for _, key := range []string{"refuse", "unavailable", "panic"} {
		_, _, err := v.Get(key)
		errs := []error{err}
		for _, err := range v.Prefix(key) {
			errs = append(errs, err)
		}
		equal(t, "errors", len(errs), 2)
		for _, err := range errs {
			equal(t, key+" is undecodable", errors.Is(err, goka.ErrUndecodable), key != "unavailable")
			equal(t, key+" is unavailable", errors.Is(err, codec.ErrUnavailable), key == "unavailable")
		}
	}
	cancel()
	must(t, <-result)

	// The table's bytes are no fault of the message, so it is not skipped.
	a.send("panic")
	err = a.start(a.lookingUp(table).OnError(func(goka.Failure) goka.Action { return goka.Skip() })).result()
	equal(t, "a lookup's is undecodable", errors.Is(err, goka.ErrUndecodable), true)
	mentions(t, err, table.Name(), "oh no")
}

func TestAnyConsumerCanTellThatAKeyWithSeenIDsIsDeleted(t *testing.T) {
	a := newApp(t, 1)
	loop := goka.NewLoop(a.group, codec.String())
	a.Own(loop.Name())
	a.send("deleted", "kept")
	p := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
		ctx.Emit(loop.Message(ctx.Key(), v))
		return nil
	}).Loop(goka.On(loop, func(ctx *goka.Context[int64], _ string) error {
		ctx.SetValue(1)
		if ctx.Key() == "deleted" {
			ctx.Delete()
		}
		return nil
	})))
	p.caughtUp()
	p.caughtUp(loop.Name())
	marked := map[string]string{}
	for _, r := range a.Read(a.counts.Name()) {
		for _, h := range r.Headers {
			if h.Key == "goka-deleted" {
				marked[string(r.Key)] = string(h.Value)
			}
		}
	}
	equal(t, "the marked keys", marked, map[string]string{"deleted": "true"})
}
