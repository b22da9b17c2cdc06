package integration_test

import (
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

func (a *app) recreate(topic string, settings ...string) {
	a.t.Helper()
	a.Delete(topic)
	a.Create(topic, a.partitions, settings...)
}

// keepOffsets resets the group to where it is, as Kafka's tool does with --to-current.
func (a *app) keepOffsets() { a.ResetTo(a.group, a.in.Name(), a.Committed(a.group, a.in.Name())) }

// wantLocalCopy looks into the store of a stopped instance.
func (a *app) wantLocalCopy(dir, key, want string) {
	a.t.Helper()
	store, err := storage.Pebble(storage.Spec{Dir: filepath.Join(dir, a.counts.Name()), MemoryBytes: 8 << 20, Logger: slog.Default()})
	must(a.t, err)
	value, err := localstore.Partition{Store: store}.Value(key)
	must(a.t, err, store.Close())
	equal(a.t, "the local copy", string(value), want)
}

func (a *app) noting(seen *list[int64], start goka.Start) *goka.Graph[goka.None] {
	return goka.Stateless(a.group).Input(goka.On(a.in, func(ctx *goka.Context[goka.None], _ string) error {
		seen.add(ctx.Offset())
		return nil
	}).StartAt(start))
}

func TestAnInputThatIsRecreatedStopsTheGroupUntilItIsToldWhereToStart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ running, byOption bool }{
		"running, then a reset":    {running: true},
		"running, then the option": {running: true, byOption: true},
		"stopped, then a reset":    {},
		"stopped, then the option": {byOption: true},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, 1)
			a.send(keys(5, 1)...)
			p := a.start(a.graph(count))
			p.caughtUp()
			if !c.running {
				p.stop()
			}
			a.recreate(a.in.Name())
			a.send(keys(20, 1)...)
			if c.running {
				mentions(t, p.result(), a.in.Name())
			}
			for range 2 {
				mentions(t, as[*goka.LostOffsetsError](t, a.start(a.graph(count)).result()), a.in.Name())
			}
			a.wantTable(map[string]string{"key-0": "5"})

			if c.byOption {
				a.catchUp(a.graph(count), goka.WithLostOffsets(goka.Earliest))
			} else {
				a.Reset(a.group, a.in.Name(), 0)
				a.catchUp(a.graph(count))
			}
			a.wantTable(map[string]string{"key-0": "25"})
		})
	}
}

func TestNothingOfARecreatedInputIsHandledAtTheOldOffsets(t *testing.T) {
	t.Parallel()
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			a := newFaultyApp(t, 1)
			a.send(keys(5, 1)...)
			p := a.start(a.graph(count), mode)
			p.caughtUp()
			// No fetch may find the new log too short.
			held := a.FailFetches(a.in.Name(), kerr.KafkaStorageError)
			a.Fired(held, 1)
			a.recreate(a.in.Name())
			a.send(keys(20, 1)...)
			held.Remove()
			mentions(t, as[*goka.TopicError](t, p.result()), a.in.Name(), "created anew")
			a.wantTable(map[string]string{"key-0": "5"})
		})
	}
}

func TestAStatelessGroupSkipsNothingOfARecreatedInput(t *testing.T) {
	a := newApp(t, 1)
	var seen list[int64]
	p := start(a, a.noting(&seen, goka.Latest))
	p.runs(1)
	a.send(keys(5, 1)...)
	p.caughtUp()
	a.recreate(a.in.Name())
	a.send(keys(20, 1)...)
	mentions(t, p.result(), a.in.Name())
	mentions(t, as[*goka.LostOffsetsError](t, start(a, a.noting(&seen, goka.Latest)).result()), a.in.Name(), "created anew")
	equal(t, "handled", len(seen.all()), 5)

	start(a, a.noting(&seen, goka.Latest), goka.WithLostOffsets(goka.Earliest)).caughtUp()
	equal(t, "handled", len(seen.all()), 25)
}

func TestAStatelessGroupThatStopsAtAMissingInputSaysWhatItWouldSkip(t *testing.T) {
	a := newApp(t, 1)
	p := start(a, a.noting(new(list[int64]), goka.Latest), goka.WithOutageDeadline(2*time.Second))
	p.runs(1)
	a.Delete(a.in.Name())
	mentions(t, p.result(), "WithOutageDeadline", a.in.Name(), "reset the group's offsets")
}

func TestATopicThatCannotBeVerifiedForAMomentRestartsNoPartition(t *testing.T) {
	a := newFaultyApp(t, 2)
	p := a.start(a.graph(count))
	a.Produce(kafkatest.Record(a.in.Name(), 0, "a", ""), kafkatest.Record(a.in.Name(), 1, "b", ""))
	p.caughtUp()
	before := []string{p.history(0), p.history(1)}
	held := a.FailFetches(a.in.Name(), kerr.UnknownServerError)
	a.Fired(held, 2)
	a.Produce(kafkatest.Record(a.in.Name(), 0, "a", ""))
	undescribed := a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: a.in.Name(), Err: kerr.LeaderNotAvailable, Count: -1})
	held.Remove()
	a.Fired(undescribed, 8)
	undescribed.Remove()
	p.caughtUp()
	a.wantTable(map[string]string{"a": "2", "b": "1"})
	equal(t, "the partitions' states", []string{p.history(0), p.history(1)}, before)
}

func TestARecreatedLoopStopsTheGroup(t *testing.T) {
	a := newApp(t, 1)
	g, loop := a.rekeying()
	a.send(keys(5, 5)...)
	p := a.start(g)
	p.caughtUp()
	p.caughtUp(loop)
	p.stop()
	old := a.Read(loop)
	a.recreate(loop)
	for _, r := range old {
		a.Produce(&kgo.Record{Topic: loop, Key: r.Key, Value: r.Value})
	}
	mentions(t, as[*goka.LostOffsetsError](t, a.start(g).result()), loop)
}

func TestATableThatIsGoneStopsTheGroupAndItsLocalCopyStays(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*app){
		"deleted":   func(a *app) { a.Delete(a.counts.Name()) },
		"recreated": func(a *app) { a.recreate(a.counts.Name(), "cleanup.policy=compact") },
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, 1)
			a.send(keys(5, 1)...)
			a.catchUp(a.graph(count))
			lose(a)
			a.send("key-0")
			for _, option := range []goka.Option{{}, goka.WithStandby(time.Minute), goka.WithCleanupDelay(time.Millisecond), goka.WithLostOffsets(goka.Earliest)} {
				err := a.start(a.graph(count), option).result()
				mentions(t, as[*goka.TopicError](t, err), "goka reset -to earliest -empty-table "+a.counts.Name()+" -execute "+a.group)
			}
			a.wantLocalCopy(a.dir, "key-0", "5")

			a.Reset(a.group, a.in.Name(), 0)
			a.catchUp(a.graph(count))
			a.wantTable(map[string]string{"key-0": "6"})
		})
	}
}

func TestATableThatIsRecreatedUnderItsGroupLeavesAllLocalCopies(t *testing.T) {
	a := newApp(t, 1)
	a.send(keys(5, 1)...)
	owner := a.start(a.graph(count), goka.WithShutdownTimeout(time.Second))
	owner.caughtUp()
	dir := t.TempDir()
	standby := a.start(a.graph(count), goka.WithStandby(time.Minute), goka.WithStateDir(dir))
	standby.ready()
	a.recreate(a.counts.Name(), "cleanup.policy=compact")
	mentions(t, owner.result(), a.counts.Name())
	mentions(t, standby.result(), a.counts.Name())
	a.wantLocalCopy(a.dir, "key-0", "5")
	a.wantLocalCopy(dir, "key-0", "5")
}

func TestAGroupRunsOnCopiesOfItsTopicsOnceItsOffsetsAreSetAgain(t *testing.T) {
	a := newApp(t, 1)
	a.send(keys(5, 1)...)
	a.catchUp(a.graph(count))
	offsets := a.Committed(a.group, a.in.Name())
	for _, topic := range []string{a.in.Name(), a.counts.Name()} {
		records := a.Read(topic)
		a.recreate(topic, "cleanup.policy=compact")
		for _, r := range records {
			a.Produce(&kgo.Record{Topic: topic, Key: r.Key, Value: r.Value, Headers: r.Headers})
		}
	}
	a.ResetTo(a.group, a.in.Name(), offsets)
	a.send("key-0")
	a.catchUp(a.graph(count))
	a.wantTable(map[string]string{"key-0": "6"})
}

// metadata returns that of the commit in the input's first partition.
func (a *app) metadata() record.Metadata {
	a.t.Helper()
	commits, err := a.Admin.FetchOffsets(a.t.Context(), a.group)
	must(a.t, err)
	m, _, err := record.ParseMetadata(commits[a.in.Name()][0].Metadata)
	must(a.t, err)
	return m
}

func TestAGroupCarriesOnWhenItsBrokersBeginToGiveTopicIDs(t *testing.T) {
	a := newApp(t, 1)
	a.send("k")
	a.catchUp(a.graph(count))
	m := a.metadata()
	m.TopicID, m.TableID = "AAAAAAAAAAAAAAAAAAAAAA", "AAAAAAAAAAAAAAAAAAAAAA"
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: a.in.Name(), At: m.Offset, LeaderEpoch: -1, Metadata: m.Encode()})
	must(t, a.Admin.CommitAllOffsets(t.Context(), a.group, offsets))
	a.send("k")
	a.catchUp(a.graph(count))
	a.wantTable(map[string]string{"k": "2"})
	equal(t, "the lineage", a.metadata().Lineage, m.Lineage)
}

// withoutTopicIDs returns an app whose broker is too old to give topics an id.
func withoutTopicIDs(t *testing.T) *app {
	t.Parallel()
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Metadata.Int16(), 9)
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), 12)
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 9)
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 8)
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 8)
	return appOn(t, kafkatest.NewFake(t, kfake.MaxVersions(versions)), 1)
}

func TestWithoutTopicIDsARecreatedInputIsNoticedByItsOffsets(t *testing.T) {
	a := withoutTopicIDs(t)
	a.send(keys(5, 1)...)
	a.catchUp(a.graph(count))
	a.send("key-0")
	p := a.start(a.graph(count))
	p.caughtUp()
	a.wantTable(map[string]string{"key-0": "6"})
	m := a.metadata()
	equal(t, "the ids in the commit", m.TopicID+m.TableID, "")

	a.recreate(a.in.Name())
	a.send("key-0")
	mentions(t, as[*goka.LostOffsetsError](t, p.result()), a.in.Name())
}

func TestWithoutTopicIDsARecreatedTableIsNoticedByItsOffsets(t *testing.T) {
	a := withoutTopicIDs(t)
	a.send(keys(5, 1)...)
	p := a.start(a.graph(count), goka.WithShutdownTimeout(time.Second))
	p.caughtUp()
	a.recreate(a.counts.Name(), "cleanup.policy=compact")
	mentions(t, as[*goka.TopicError](t, p.result()), "-empty-table "+a.counts.Name())
	mentions(t, as[*goka.TopicError](t, a.start(a.graph(count)).result()), "-empty-table "+a.counts.Name())
	a.wantLocalCopy(a.dir, "key-0", "5")
}
