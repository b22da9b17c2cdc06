package integration_test

import (
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/kafkatest"
)

// peek runs a processor that reports the state it finds for each record's key.
func (a *app) peek(table goka.Table[string], probes ...*kgo.Record) (map[string]string, *instance) {
	a.t.Helper()
	a.Produce(probes...)
	var seen list[[2]string]
	p := start(a, goka.Define(a.group, table).Input(goka.On(a.in, func(ctx *goka.Context[string], _ string) error {
		if ctx.Exists() {
			seen.add([2]string{ctx.Key(), ctx.Value()})
		}
		return nil
	})), goka.WithStateDir(a.dir))
	p.caughtUp()
	p.stop()
	found := map[string]string{}
	for _, pair := range seen.all() {
		found[pair[0]] = pair[1]
	}
	return found, p
}

func (a *app) textTable(options ...graph.TopicOption) goka.Table[string] {
	return goka.NewTable(a.counts.Name(), codec.String(), options...)
}

func (a *app) probes(keys ...string) (records []*kgo.Record) {
	for _, key := range keys {
		records = append(records, kafkatest.Record(a.in.Name(), 0, key, ""))
	}
	return records
}

func TestARestoreEndsAtATransactionMarker(t *testing.T) {
	t.Parallel()
	for name, last := range map[string]kgo.TransactionEndTry{"committed": kgo.TryCommit, "aborted": kgo.TryAbort} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, 1)
			table := a.Create(a.counts.Name(), 1, "cleanup.policy=compact")
			writer := a.Client(kgo.TransactionalID(a.group))
			for i, end := range []kgo.TransactionEndTry{kgo.TryCommit, last} {
				must(t, writer.BeginTransaction(),
					writer.ProduceSync(t.Context(), kafkatest.Record(table, 0, fmt.Sprint("k", i), "v")).FirstErr(),
					writer.EndTransaction(t.Context(), end))
			}
			want := map[string]string{"k0": "v"}
			if last == kgo.TryCommit {
				want["k1"] = "v"
			}
			found, _ := a.peek(a.textTable(), a.probes("k0", "k1")...)
			equal(t, "the restored table", found, want)
		})
	}
}

func TestARestoreWaitsOutAnOpenTransaction(t *testing.T) {
	a := newApp(t, 1)
	table := a.Create(a.counts.Name(), 1, "cleanup.policy=compact")
	writer := a.Client(kgo.TransactionalID(a.group))
	must(t, writer.BeginTransaction(), writer.ProduceSync(t.Context(), kafkatest.Record(table, 0, "open", "9")).FirstErr())
	a.Produce(kafkatest.Record(table, 0, "behind", "5"))
	a.send("open", "behind")
	p := a.start(a.graph(count))
	p.logged("restoring")
	must(t, writer.EndTransaction(t.Context(), kgo.TryAbort))
	p.caughtUp()
	a.wantTable(map[string]string{"open": "1", "behind": "6"})
}

func TestAnInputThatEndsInATransactionMarkerReachesZeroLag(t *testing.T) {
	a := newApp(t, 1)
	writer := a.Client(kgo.TransactionalID(a.group))
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		must(t, writer.BeginTransaction(), writer.ProduceSync(t.Context(), a.probes("k")...).FirstErr(), writer.EndTransaction(t.Context(), end))
	}
	eventually(t, "the markers are written", func() bool { return a.Ends(a.in.Name())[0] == 4 })
	a.catchUp(a.graph(count))
	a.wantTable(map[string]string{"k": "1"})
}

func TestEmptyAndTruncatedTablePartitionsAreReady(t *testing.T) {
	a := newApp(t, 3)
	// Kafka deletes records only from a topic whose policy allows it.
	table := a.Create(a.counts.Name(), 3, "cleanup.policy=compact,delete")
	a.Produce(kafkatest.Record(table, 1, "emptied", "v"), kafkatest.Record(table, 2, "only", "v"))
	a.Truncate(table, 1, 1)
	for range 2 {
		found, _ := a.peek(a.textTable(goka.AllowDeletePolicy()), kafkatest.Record(a.in.Name(), 0, "never", ""),
			kafkatest.Record(a.in.Name(), 1, "emptied", ""), kafkatest.Record(a.in.Name(), 2, "only", ""))
		equal(t, "the restored table", found, map[string]string{"only": "v"})
	}
}

func TestARecreatedTableTopicRebuildsTheStoreOnceTheOffsetsAreSetAgain(t *testing.T) {
	t.Parallel()
	for _, others := range []int{0, 50, 200} {
		t.Run(fmt.Sprint(others), func(t *testing.T) {
			a := newApp(t, 1)
			a.send(keys(100, 100)...)
			a.catchUp(a.graph(count))
			a.Delete(a.counts.Name())
			a.Create(a.counts.Name(), 1, "cleanup.policy=compact")
			want := map[string]string{}
			var records []*kgo.Record
			for i := range others {
				key := fmt.Sprint("other-", i)
				want[key], records = "v", append(records, kafkatest.Record(a.counts.Name(), 0, key, "v"))
			}
			a.Produce(records...)
			mentions(t, a.start(a.graph(count)).result(), a.counts.Name()+" is not the table")
			a.keepOffsets()
			found, p := a.peek(a.textTable(), a.probes(slices.AppendSeq(keys(100, 100), maps.Keys(want))...)...)
			equal(t, "the restored table", found, want)
			equal(t, "logged", p.log.Has("rebuilding the local store") && p.log.Has("created anew"), true)
		})
	}
}

func TestAWarmStoreReadsOnlyTheTail(t *testing.T) {
	a := newApp(t, 1)
	a.send(keys(100, 100)...)
	a.catchUp(a.graph(count))
	a.Produce(kafkatest.Record(a.counts.Name(), 0, "seeded", "7"))
	end := a.Ends(a.counts.Name())[0]
	found, p := a.peek(a.textTable(), a.probes("key-0", "seeded")...)
	equal(t, "the table", found, map[string]string{"key-0": "1", "seeded": "7"})
	equal(t, "logged", p.log.Has(fmt.Sprintf("from=%d to=%d", end-1, end)), true)
}

func TestAnyPartitionerWorksWithOneInput(t *testing.T) {
	t.Parallel()
	for name, partition := range map[string]func(key string) uint32{
		"CRC32":   func(key string) uint32 { return crc32.ChecksumIEEE([]byte(key)) },
		"FNV-1a":  func(key string) uint32 { h := fnv.New32a(); h.Write([]byte(key)); return h.Sum32() },
		"by hand": func(key string) uint32 { return uint32(key[len(key)-1]) },
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, 5)
			for range 2 {
				var records []*kgo.Record
				for _, key := range keys(100, 100) {
					records = append(records, kafkatest.Record(a.in.Name(), int32(partition(key)%5), key, ""))
				}
				a.Produce(records...)
				a.catchUp(a.graph(count))
				a.wipe()
			}
			a.wantTable(each(keys(100, 100), "2"))
		})
	}
}

func TestOddKeysAndValuesStayDistinct(t *testing.T) {
	a := newApp(t, 1)
	want := map[string]string{"": "empty key", "\x00\xff\n": "\x00", "__offset": "mine", "\x00\x00\x00\x00\x00": "not a bookmark", "empty value": ""}
	for key, value := range want {
		a.Produce(kafkatest.Record(a.in.Name(), 0, key, value))
	}
	a.Produce(kafkatest.Record(a.in.Name(), 0, "deleted", "v"), &kgo.Record{Topic: a.in.Name(), Key: []byte("deleted")})
	g := goka.Define(a.group, a.textTable()).Input(goka.On(a.in, func(ctx *goka.Context[string], v string) error {
		ctx.SetValue(v)
		return nil
	}).OnNull(func(ctx *goka.Context[string]) error {
		ctx.Delete()
		return nil
	}))
	p := start(a, g, goka.WithStateDir(a.dir), goka.WithCommitEvery(1))
	p.caughtUp()
	p.stop()
	a.wantTable(want)
	for range 2 { // from the store, and then from the changelog
		found, _ := a.peek(a.textTable(), a.probes(slices.AppendSeq([]string{"deleted"}, maps.Keys(want))...)...)
		equal(t, "the table", found, want)
		a.wipe()
	}

	a.Produce(&kgo.Record{Topic: a.in.Name(), Value: []byte("null key")})
	mentions(t, as[*goka.MessageError](t, start(a, g, goka.WithStateDir(a.dir)).result()), "SetValue", "null key")
	a.wantTable(want)
}

func TestForwardedNullKeysSpread(t *testing.T) {
	a := newApp(t, 1)
	out := a.stream("out", 4)
	for range 8 {
		a.Produce(&kgo.Record{Topic: a.in.Name(), Value: []byte("v")})
	}
	a.catchUp(a.graph(func(ctx *goka.Context[int64], _ string) error {
		if !ctx.HasKey() {
			ctx.Forward(out)
		}
		return nil
	}).Output(out))
	equal(t, "the ends", a.Ends(out.Name()), map[int32]int64{0: 2, 1: 2, 2: 2, 3: 2})
	equal(t, "the key", a.Read(out.Name())[0].Key, nil)
}

func TestAValueOverTheTablesLimitIsNamed(t *testing.T) {
	a := newApp(t, 1)
	a.Create(a.counts.Name(), 1, "cleanup.policy=compact", "max.message.bytes=10000")
	// Together these are far over the limit, which applies to whole batches.
	want := each(keys(50, 50), strings.Repeat("x", 1000))
	want["nearly"] = strings.Repeat("x", 9800)
	var records []*kgo.Record
	for key, value := range want {
		records = append(records, kafkatest.Record(a.in.Name(), 0, key, value))
	}
	a.Produce(append(records, kafkatest.Record(a.in.Name(), 0, "big", strings.Repeat("x", 100_000)))...)
	err := start(a, goka.Define(a.group, a.textTable()).Input(goka.On(a.in, func(ctx *goka.Context[string], v string) error {
		ctx.SetValue(v)
		return nil
	})), goka.WithStateDir(a.dir), goka.WithProperty("batch.size", "1000000")).result()
	mentions(t, as[*goka.MessageError](t, err), `key "big"`, "offset 51", "10000")
	a.wantTable(want)
	found, _ := a.peek(a.textTable(), a.probes(slices.AppendSeq([]string{"big"}, maps.Keys(want))...)...)
	equal(t, "the store", found, want)
}
