package main

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

func TestAPlainValueKeepsItsKeysTimersAndExpiresThroughARepartition(t *testing.T) {
	s := newService(t)
	corrected := kafkatest.Keyed(s.table, s.partitions, "key-0", "100")
	corrected.Timestamp = time.Now().Truncate(time.Second)
	s.Produce(corrected)
	wantText(t, s.tool("dump", s.table, "key-0"), `"value":"100"`, `"name":"distant"`)

	s.tool(s.toSix()...)
	expires := timeText(corrected.Timestamp.Add(24 * time.Hour).UnixMilli())
	wantText(t, s.tool("dump", s.table, "key-0"), `"value":"100"`, `"name":"distant"`, expires)
}

func TestDumpNamesAKeyThatCompactionLeftWithAFormerOwnersRecord(t *testing.T) {
	t.Parallel()
	c := kafkatest.NewFake(t)
	table := c.Create(c.Name("table"), 1, "cleanup.policy=compact")
	log := func(key string, epoch uint64) {
		r, h := kafkatest.Record(table, 0, key, "v"), record.Stamp{Epoch: epoch}.Headers()[0]
		r.Headers = []kgo.RecordHeader{{Key: h.Key, Value: h.Value}}
		c.Produce(r)
	}
	log("k", 2)
	log("other", 2)
	log("k", 1)
	log("the last batch stays", 2)
	c.Fake.Compact()
	_, err := try(t, c, nil, "dump", table)
	wantError(t, err, `["k"]`)
}

func TestAPlainValueThatTheLastOwnerOverwroteOutlastsAResetAndARepartition(t *testing.T) {
	s := newService(t)
	corrected := kafkatest.Keyed(s.table, s.partitions, "key-0", "100")
	corrected.Timestamp = time.Now().Truncate(time.Second)
	unaware := kafkatest.Keyed(s.table, s.partitions, "key-0", "7")
	for _, r := range s.Read(s.table) {
		if string(r.Key) == "key-0" {
			unaware.Headers = r.Headers
		}
	}
	s.Produce(corrected)
	s.Produce(unaware)

	s.tool("reset", "-to", "latest", "-execute", s.group)
	s.tool(s.toSix()...)
	expires := timeText(corrected.Timestamp.Add(24 * time.Hour).UnixMilli())
	wantText(t, s.tool("dump", s.table, "key-0"), `"value":"100"`, `"name":"distant"`, expires)
}
