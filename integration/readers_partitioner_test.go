package integration_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

var byCRC32 = goka.PartitionedBy(goka.LibrdkafkaPartitioner)

func crc32Partition(key string, partitions int32) int32 {
	return int32(crc32.ChecksumIEEE([]byte(key)) % uint32(partitions))
}

// produceByCRC32 writes "1" for each key, where librdkafka would put it.
func (a *app) produceByCRC32(topic string, keys []string) {
	var records []*kgo.Record
	for _, key := range keys {
		records = append(records, kafkatest.Record(topic, crc32Partition(key, a.partitions), key, "1"))
	}
	a.Produce(records...)
}

func TestALocalReaderNeverCallsAnotherInstancesKeyAbsent(t *testing.T) {
	t.Parallel()
	for name, declared := range map[string]struct{ input, table []goka.TopicOption }{
		"the input declares the partitioner": {input: []goka.TopicOption{byCRC32}},
		"the table declares it":              {table: []goka.TopicOption{byCRC32}},
		"neither does":                       {},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, 2)
			a.in = goka.NewStream(a.in.Name(), codec.String(), declared.input...)
			a.counts = goka.NewTable(a.counts.Name(), codec.Int64(), declared.table...)
			a.produceByCRC32(a.in.Name(), keys(100, 100))
			instances := []*instance{a.start(a.graph(count)), a.another(a.graph(count))}
			instances[0].caughtUp()
			instances[0].runs(1)
			instances[1].runs(1)

			answers := map[string]int{}
			for _, p := range instances {
				local, err := goka.Local(p.Processor, a.counts)
				must(t, err)
				for _, key := range keys(150, 150) {
					if _, found, err := local.Get(key); !errors.Is(err, goka.ErrNotOwned) {
						must(t, err)
						answers[fmt.Sprint("found: ", found)]++
					}
				}
			}
			equal(t, "the answers", answers, map[string]int{"found: true": 100, "found: false": 50})
		})
	}
}

func TestATableDeclaredWithAnotherPartitionerThanItsInputIsWarnedOf(t *testing.T) {
	a := newApp(t, 2)
	a.in = goka.NewStream(a.in.Name(), codec.String(), byCRC32)
	p := a.start(a.graph(count))
	p.runs(2)
	equal(t, "the warning", p.log.Has(`table="Java (murmur2)" inputs="librdkafka (CRC32)"`), true)
}

func (a *app) joining(table goka.Table[int64]) *goka.Graph[int64] {
	return a.graph(func(ctx *goka.Context[int64], _ string) error {
		value, _ := table.Join(ctx)
		ctx.SetValue(value)
		return nil
	}).Join(table)
}

func TestAJoinFindsKeysThatAnotherPartitionerPlaced(t *testing.T) {
	t.Parallel()
	byProcessor := func(t *testing.T, c *kafkatest.Cluster, table goka.Table[int64]) {
		writer := &app{Cluster: c, t: t, group: c.Name("writer"), dir: t.TempDir(), partitions: 4, counts: table}
		writer.in = goka.NewStream(c.Create(c.Name("written"), 4), codec.String(), byCRC32)
		writer.produceByCRC32(writer.in.Name(), keys(100, 100))
		writer.catchUp(writer.graph(count))
	}
	for name, fill := range map[string]func(*app, goka.Table[int64]){
		"a producer":  func(a *app, table goka.Table[int64]) { a.produceByCRC32(table.Name(), keys(100, 100)) },
		"a processor": func(a *app, table goka.Table[int64]) { byProcessor(a.t, a.Cluster, table) },
		"a processor, among seeded keys": func(a *app, table goka.Table[int64]) {
			var seeds []*kgo.Record
			for _, key := range keys(1000, 1000) {
				seeds = append(seeds, kafkatest.Keyed(table.Name(), 4, "a-"+key, "7"))
			}
			a.Produce(seeds...)
			byProcessor(a.t, a.Cluster, table)
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, 4)
			table := goka.NewTable(a.Create(a.Name("joined"), 4, "cleanup.policy=compact"), codec.Int64())
			fill(a, table)
			a.send(keys(100, 100)...)
			p := a.catchUp(a.joining(table))
			a.wantTable(each(keys(100, 100), "1"))
			equal(t, "the warning", p.log.Has(`declared="Java (murmur2)" found="librdkafka (CRC32)"`), true)
		})
	}
}

func TestAJoinCopiesOnlyItsOwnPartitionsDespiteAStrayKey(t *testing.T) {
	a := newApp(t, 2)
	table := goka.NewTable(a.Create(a.Name("joined"), 2, "cleanup.policy=compact"), codec.Int64())
	var records []*kgo.Record
	for _, key := range keys(100, 100) {
		records = append(records, kafkatest.Keyed(table.Name(), 2, key, "1"))
	}
	stray := kafkatest.Keyed(table.Name(), 2, "a-stray", "1")
	stray.Partition = 1 - stray.Partition
	a.Produce(append(records, stray)...)
	a.send("a-stray", "key-0")
	a.catchUp(a.joining(table))
	a.wantTable(map[string]string{"a-stray": "0", "key-0": "1"})
}

func TestAJoinCopiesOnlyItsOwnPartitionsDespiteAStrayKeyThatAProcessorLogged(t *testing.T) {
	a := newApp(t, 2)
	writer := *a
	writer.group, writer.in, writer.dir = a.Name("writer"), a.stream("written", 2), t.TempDir()
	writer.counts = goka.NewTable(a.Name("joined"), codec.Int64())
	strays := slices.DeleteFunc(keys(200, 200)[100:], func(key string) bool {
		return crc32Partition(key, 2) == kafkatest.Keyed("", 2, key, "").Partition
	})
	writer.send(keys(100, 100)...)
	writer.produceByCRC32(writer.in.Name(), strays[:1])
	writer.catchUp(writer.graph(count))
	a.send(strays[0], "key-0")
	a.catchUp(a.joining(writer.counts))
	a.wantTable(map[string]string{strays[0]: "0", "key-0": "1"})
}
