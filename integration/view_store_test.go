package integration_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/storage"
)

func TestAViewForgetsDeletionsThatHideNothing(t *testing.T) {
	a, moved := newApp(t, 1), keys(20, 20)
	table := a.plainTable(2)
	table.write(moved, "old")
	table.grow()
	table.write(moved, "")
	store, err := storage.Memory(storage.Spec{})
	must(t, err)
	v, changes, _ := watch(a, table.Table, goka.WithStorage(func(storage.Spec) (storage.Store, error) { return store, nil }))
	must(t, v.CatchUp(t.Context()))
	table.write(keys(10_000, 10_000)[20:], "")
	must(t, v.CatchUp(t.Context()))
	equal(t, "deletions", deletions(changes), 10_000)
	eventually(t, "the store holds little more than the moved keys", func() bool {
		rows := 0
		must(t, store.Scan([]byte{0}, []byte{0xff}, func(_, _ []byte) bool {
			rows++
			return true
		}))
		return rows <= 2*len(moved)+3
	})
	wantView(t, v, changes, each(nil, ""))
}

func TestAKeyThatReturnsToItsFirstPartitionKeepsItsLatestValue(t *testing.T) {
	a, all := newApp(t, 1), keys(20, 20)
	table := a.plainTable(2)
	table.write(all, "old")
	table.grow()
	table.write(all, "new")
	v, changes, _ := watch(a, table.Table)
	wantView(t, v, changes, each(all, "new"))
	table.grow()
	wantView(t, v, changes, each(all, "new"))
}

func TestWithoutTopicIDsAViewNoticesARecreatedTableByItsOffsets(t *testing.T) {
	t.Parallel()
	versions := kversion.Stable()
	for key, version := range map[kmsg.Key]int16{kmsg.Metadata: 9, kmsg.Fetch: 12, kmsg.Produce: 9} {
		versions.SetMaxKeyVersion(key.Int16(), version)
	}
	for _, when := range []string{"running", "stopped"} {
		t.Run(when, func(t *testing.T) {
			t.Parallel()
			a, all := appOn(t, kafkatest.NewFake(t, kfake.MaxVersions(versions)), 1), keys(20, 20)
			table := a.plainTable(2)
			table.place = func(key string, _ int32) int32 { return int32(len(key) - len("key-0")) }
			table.write(all, "old")
			v, changes, stop := watch(a, table.Table)
			must(t, v.CatchUp(t.Context()))
			if when == "stopped" {
				stop()
			}
			// One partition stays empty, and the other soon passes the view's position.
			table.recreate(2)
			table.write(keys(15, 5), "new")
			if when == "stopped" {
				v, changes, _ = watch(a, table.Table)
			}
			wantView(t, v, changes, each(all[:5], "new"))
		})
	}
}

func TestAViewThatWaitsForAnOpenTransactionIsCurrent(t *testing.T) {
	a := newApp(t, 1)
	table := a.plainTable(1)
	v, changes, _ := watch(a, table.Table)
	must(t, v.CatchUp(t.Context()))
	writer := a.Client(kgo.TransactionalID(a.group))
	must(t, writer.BeginTransaction(), writer.ProduceSync(t.Context(), kafkatest.Record(table.Name(), 0, "key-0", "new")).FirstErr())
	opened := time.Now()
	var status goka.ViewStatus
	eventually(t, "it has waited for longer than a stuck view may", func() bool {
		status = v.Status()
		return status.Checked.Sub(opened) > 6*time.Second && status.State == goka.ViewCurrent
	})
	equal(t, "the lag", status.Lag, 1)
	must(t, writer.EndTransaction(t.Context(), kgo.TryCommit))
	wantView(t, v, changes, each(keys(1, 1), "new"))
}

func TestWithExactlyOnceAViewThatCatchesUpHasTheStateBehindAnOutput(t *testing.T) {
	a := newApp(t, 1)
	out := a.stream("out", 1)
	p := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
		ctx.Emit(out.Message(ctx.Key(), v))
		return count(ctx, v)
	}).Output(out), goka.WithExactlyOnce())
	p.runs(1)
	v, _, _ := watch(a, a.counts)
	reader := a.Client(kgo.ConsumeTopics(out.Name()), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(50*time.Millisecond))
	for n := range int64(5) {
		a.send("k")
		fetches := reader.PollRecords(t.Context(), 1)
		must(t, fetches.Err(), v.CatchUp(t.Context()))
		equal(t, "the count", get(t, v, "k"), n+1)
	}
}

func TestAViewThatCatchesUpAfterTheCommitHasTheStateBehindAnOutput(t *testing.T) {
	a := newFaultyApp(t, 1)
	out := a.stream("out", 1)
	p := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
		ctx.Emit(out.Message(ctx.Key(), v))
		return count(ctx, v)
	}).Output(out))
	p.runs(1)
	v, _, _ := watch(a, a.counts)
	stalled := a.Stall(a.counts.Name())
	a.send("k")
	a.Fired(stalled, 1)
	p.until("the output is there", func() bool { return len(a.Read(out.Name())) == 1 })
	must(t, v.CatchUp(t.Context()))
	_, found, err := v.Get("k")
	equal(t, "before the commit", []any{found, err}, []any{false, nil})
	stalled.Remove()
	must(t, p.Commit(t.Context()), v.CatchUp(t.Context()))
	equal(t, "the count", get(t, v, "k"), 1)
}
