package integration_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

var diary = goka.NewList("diary", codec.String())

// A diarist gives a key a value, a timer and 60 entries, and tells what a handler finds of it.
type diarist struct {
	*app
	mode  goka.Option
	found list[string]
}

func withDiarists(t *testing.T, test func(*testing.T, *diarist)) {
	t.Helper()
	inBothModes(t, func(t *testing.T, mode goka.Option) { test(t, &diarist{app: newApp(t, 1), mode: mode}) })
}

func (d *diarist) run(options ...goka.Option) *instance {
	handle := func(ctx *goka.Context[int64], command string) error {
		switch command {
		case "fill":
			ctx.SetValue(1)
			ctx.SetTimer("distant", ctx.Now().Add(24*time.Hour))
			for range 60 {
				diary.Of(ctx).Append(strings.Repeat(".", 100))
			}
		case "add":
			ctx.SetValue(ctx.Value() + 1)
		case "tell":
			_, hasTimer := ctx.Timer("distant")
			entries := 0
			for range diary.Of(ctx).All() {
				entries++
			}
			d.found.add(fmt.Sprintf("value %d, timer %t, %d entries", ctx.Value(), hasTimer, entries))
		}
		return nil
	}
	onTimer := func(*goka.Context[int64], goka.Timer) error { return nil }
	return d.start(d.graph(handle).Keep(diary).OnTimer(onTimer), append(options, d.mode)...)
}

func (d *diarist) command(command string) { d.Produce(kafkatest.Record(d.in.Name(), 0, "k", command)) }

// filled returns an owner that has nothing left to log.
func (d *diarist) filled() *instance {
	p := d.run()
	d.command("fill")
	p.caughtUp()
	p.until("the entries are spilled", func() bool {
		live := d.live()
		return len(live) == 61 && len(live["k"].Headers[0].Value) < 500
	})
	return p
}

// live returns what compaction would leave of the table.
func (d *diarist) live() map[string]*kgo.Record {
	live := map[string]*kgo.Record{}
	for _, r := range d.Read(d.counts.Name()) {
		live[string(r.Key)] = r
		if r.Value == nil {
			delete(live, string(r.Key))
		}
	}
	return live
}

func (d *diarist) write(m goka.Message) {
	e, err := goka.NewEmitter(d.Brokers)
	must(d.t, err)
	must(d.t, e.EmitSync(d.t.Context(), m), e.Close(d.t.Context()))
}

func (d *diarist) awaitAdoption(p *instance, value string) {
	d.t.Helper()
	p.until("the owner has logged the value "+value, func() bool {
		r := d.live()["k"]
		return r != nil && string(r.Value) == value && len(r.Headers) > 0
	})
}

func (d *diarist) finds(p *instance, want string) {
	d.t.Helper()
	d.command("tell")
	p.caughtUp()
	found := d.found.all()
	equal(d.t, "what a handler finds", found[len(found)-1], want)
}

// compact does so at once on kfake. Real brokers take their time.
func (a *app) compact() {
	if a.Fake != nil {
		a.Produce(&kgo.Record{Topic: a.counts.Name(), Key: []byte("the last batch stays")})
		a.Fake.Compact()
	}
}

func (d *diarist) viewed() string {
	view, _, stop := watch(d.app, d.counts)
	defer stop()
	must(d.t, view.CatchUp(d.t.Context()))
	value, _, err := view.Get("k")
	must(d.t, err)
	entries, err := diary.In(view, "k").Len()
	must(d.t, err)
	return fmt.Sprintf("value %d, %d entries", value, entries)
}

func TestAPlainValueChangesOnlyTheValueOfARunningOwner(t *testing.T) {
	withDiarists(t, func(t *testing.T, d *diarist) {
		p := d.filled()
		d.write(d.counts.Message("k", 100))
		equal(t, "what a view finds", d.viewed(), "value 100, 60 entries")
		d.awaitAdoption(p, "100")
		d.finds(p, "value 100, timer true, 60 entries")
		p.stop()

		d.compact()
		d.wipe()
		d.finds(d.run(), "value 100, timer true, 60 entries")
	})
}

func TestAPlainValueChangesOnlyTheValueOfAStoppedOwner(t *testing.T) {
	withDiarists(t, func(_ *testing.T, d *diarist) {
		d.filled().stop()
		d.write(d.counts.Message("k", 100))
		d.compact() // so only the owner's disk has the timer and the list
		p := d.run()
		d.awaitAdoption(p, "100")
		p.stop()

		d.write(d.counts.Message("k", 200))
		d.wipe()
		d.finds(d.run(), "value 200, timer true, 60 entries")
	})
}

func TestAPlainValueOutlastsWhatTheOwnerLogsBeforeItNotices(t *testing.T) {
	withDiarists(t, func(_ *testing.T, d *diarist) {
		p := d.filled()
		d.Produce(kafkatest.Record(d.counts.Name(), 0, "k", "100"))
		d.command("add")
		p.caughtUp()
		p.until("the value is the plain one, before or after the message", func() bool {
			r := d.live()["k"]
			return len(r.Headers) > 0 && (string(r.Value) == "100" || string(r.Value) == "101")
		})
	})
}

func TestAPlainTombstoneLeavesNothingBehind(t *testing.T) {
	withDiarists(t, func(t *testing.T, d *diarist) {
		p := d.filled()
		d.write(d.counts.Tombstone("k"))
		p.until("the changelog has nothing of the key", func() bool { return len(d.live()) == 0 })
		equal(t, "what a view finds", d.viewed(), "value 0, 0 entries")
		d.finds(p, "value 0, timer false, 0 entries")
	})
}

func TestAStandbyThatTakesOverHasKeptTheRestOfAPlainValuesKey(t *testing.T) {
	d := &diarist{app: newApp(t, 1)}
	d.filled().stop()
	d.write(d.counts.Message("k", 100))
	p := d.run(goka.WithStateDir(t.TempDir()), goka.WithStandby(time.Minute))
	d.awaitAdoption(p, "100")
	equal(t, "it began as a standby", strings.HasPrefix(p.history(0), string(goka.PartitionStandby)), true)
	d.finds(p, "value 100, timer true, 60 entries")
}

func TestEntriesWhoseKeyHasLeftNoRecordAreRemoved(t *testing.T) {
	d := &diarist{app: newApp(t, 1)}
	table := d.Create(d.counts.Name(), 1, "cleanup.policy=compact")
	for i := range 60 {
		slot := fmt.Sprintf("segmt%d\x00%08d", i%2, i)
		d.Produce(logged(table, string(record.EntryKey("k", slot)), "\x00entry", record.Stamp{Epoch: 1, Entry: true}))
	}
	p := d.run()
	p.until("the changelog has nothing of the key", func() bool { return len(d.live()) == 0 })
	p.logged("key=k")
}

func TestASeededValueExpiresByItsRecordsTimestamp(t *testing.T) {
	withDiarists(t, func(t *testing.T, d *diarist) {
		d.counts = goka.NewTable(d.Create(d.counts.Name(), 1, "cleanup.policy=compact"), codec.Int64(), goka.TimeToLive(time.Hour))
		d.write(d.counts.Message("k", 1).WithTimestamp(time.Now().Add(-61 * time.Minute)))
		d.write(d.counts.Message("young", 1))
		equal(t, "what a view finds", d.viewed(), "value 0, 0 entries")
		d.run().until("the owner has deleted the old value, and logged the other's expiry", func() bool {
			live := d.live()
			return len(live) == 1 && live["young"] != nil && len(live["young"].Headers) > 0
		})
	})
}

func TestAPlainValueThatLeavesNoRoomIsNamedAndCanBeReplaced(t *testing.T) {
	d := &diarist{app: newApp(t, 1)}
	d.Create(d.counts.Name(), 1, "cleanup.policy=compact", "max.message.bytes=20000")
	d.filled().stop()
	d.Produce(kafkatest.Record(d.counts.Name(), 0, "k", strings.Repeat("0", 19800)))
	mentions(t, d.run().result(), `"k"`, "smaller value or a tombstone")
	d.write(d.counts.Message("k", 100))
	d.finds(d.run(), "value 100, timer true, 60 entries")
}

// logged returns a record as an owner writes it.
func logged(table, key, value string, stamp record.Stamp) *kgo.Record {
	r, h := kafkatest.Record(table, 0, key, value), stamp.Headers()[0]
	r.Headers = []kgo.RecordHeader{{Key: h.Key, Value: h.Value}}
	return r
}

func TestAKeyThatCompactionLeftWithAFormerOwnersRecordIsNamed(t *testing.T) {
	d := &diarist{app: newFaultyApp(t, 1)}
	table := d.counts.Name()
	p := d.filled()
	p.stop()
	d.command("add")
	p = d.run()
	p.caughtUp()
	p.stop()
	late := logged(table, "k", "1", record.Stamp{Epoch: 1})
	late.Timestamp = time.Now().Add(-2 * time.Hour)
	d.Produce(late)
	d.compact()

	newDisk := goka.WithStateDir(t.TempDir())
	for range 2 { // the second start has the first one's disk
		mentions(t, d.run(newDisk).result(), table, `"k"`, "former owner")
	}
	view, err := goka.NewView(d.Brokers, d.counts, goka.WithStateDir(t.TempDir()), goka.WithLogger(slog.New(slog.DiscardHandler)))
	must(t, err)
	mentions(t, view.Run(t.Context()), table, `"k"`, "former owner")

	p = d.run()
	d.awaitAdoption(p, "2")
	p.stop()
	d.finds(d.run(newDisk), "value 2, timer true, 60 entries")
}

func TestAGraphThatReadsATableGetsAValueThatOnlyAMovedTimerStillCarries(t *testing.T) {
	a := newApp(t, 1)
	owner := a.start(a.graph(func(ctx *goka.Context[int64], command string) error {
		if command == "set" {
			ctx.SetValue(ctx.Value() + 1)
		}
		ctx.SetTimer("distant", ctx.Now().Add(time.Duration(24+ctx.Offset())*time.Hour))
		return nil
	}).OnTimer(func(*goka.Context[int64], goka.Timer) error { return nil }))
	command := func(commands ...string) {
		for _, c := range commands {
			key, command, _ := strings.Cut(c, " ")
			a.Produce(kafkatest.Record(a.in.Name(), 0, key, command))
			owner.caughtUp()
		}
	}
	var got list[string]
	read := func(group string) {
		group = a.Name(group)
		p := start(a, goka.Stateless(group).Input(goka.On(a.counts, func(ctx *goka.Context[goka.None], n int64) error {
			got.add(fmt.Sprint(ctx.Key(), "=", n))
			return nil
		}).OnNull(func(ctx *goka.Context[goka.None]) error {
			got.add(ctx.Key() + " is deleted")
			return nil
		})))
		p.until("it has read the table", func() bool { return a.Lag(group, a.counts.Name()) == 0 })
		p.stop()
	}

	command("k set", "k move", "never move", "k move", "never move")
	read("reader")
	equal(t, "the messages", got.all(), []string{"k=1"})
	command("k move", "never move")
	read("reader")
	equal(t, "the messages after a restart", got.all(), []string{"k=1"})

	command("k set", "k move", "other set")
	if a.Fake != nil {
		a.Fake.Compact()
	}
	read("reader")
	equal(t, "the messages after compaction", got.all(), []string{"k=1", "k=2", "other=1"})
}
