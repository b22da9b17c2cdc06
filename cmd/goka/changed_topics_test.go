package main

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

func (s *service) idOf(topic string) string {
	var id string
	cfg, err := (&connection{brokers: s.Brokers}).config()
	kafkatest.Must(s.t, err)
	err = connect(s.t.Context(), cfg, s.group, console{s.t.Output(), s.t.Output(), nil}, func(ctx context.Context, c *cluster) error {
		found, err := c.topic(ctx, topic)
		id = found.ID
		return err
	})
	kafkatest.Must(s.t, err)
	return id
}

func (s *service) wantCommitsToNameTable(id string) {
	s.t.Helper()
	s.eachCommit(func(_ kadm.Offset, meta record.Metadata) { equal(s.t, "a commit's table id", meta.TableID, id) })
}

// renameTable starts the service again from nothing, with a table that is not named after the group.
func (s *service) renameTable() {
	s.Delete(s.table)
	s.Delete(s.loop)
	s.Forget(s.group)
	s.table = s.Create(s.Name("totals"), 4, "cleanup.policy=compact")
	s.catchUp()
}

func (s *service) recreateTable(records ...*kgo.Record) {
	s.Delete(s.table)
	s.Create(s.table, 4, "cleanup.policy=compact")
	s.Produce(records...)
}

func TestAFullResetIsTheWayOnFromADeletedTable(t *testing.T) {
	s := newService(t)
	s.Delete(s.table)
	other := s.Create(s.Name("other"), 4, "cleanup.policy=compact")
	s.Produce(kafkatest.Record(other, 0, "key", "value"))
	_, err := try(t, s.Cluster, nil, "reset", "-to", "earliest", "-empty-table", other, "-execute", s.group)
	wantError(t, err, "nothing shows")

	s.tool(s.fullReset()...)
	s.wantCommitsToNameTable("")
	s.tool(s.fullReset()...) // as after a crash
	s.catchUp()
	s.wantCounts(2, 0)
	equal(t, "the other topic", s.Table(other), map[string]string{"key": "value"})
}

func TestAFullResetLeavesATableThatWasCreatedAnewAndIsEmpty(t *testing.T) {
	s := newService(t)
	s.renameTable()
	s.recreateTable()
	id := s.idOf(s.table)
	s.tool(s.fullReset()...)
	equal(t, "the table's id", s.idOf(s.table), id)
	s.wantCommitsToNameTable("")
	s.catchUp()
	s.wantCounts(2, 0)
}

func TestAFullResetKnowsATableThatWasCreatedAnewByItsName(t *testing.T) {
	s := newService(t)
	s.recreateTable(kafkatest.Keyed(s.table, 4, "key-0", "100"))
	s.tool(s.fullReset()...)
	s.wantCommitsToNameTable(s.idOf(s.table))
	s.catchUp()
	s.wantCounts(2, 0)
}

func TestAFullResetKnowsATableThatWasCreatedAnewByItsRecords(t *testing.T) {
	s := newService(t)
	s.renameTable()
	backup := s.Read(s.table)
	s.recreateTable(kafkatest.Keyed(s.table, 4, "key-0", "100"))
	s.refuses("delete it yourself", s.fullReset()...)

	for _, r := range backup {
		s.Produce(&kgo.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value, Headers: r.Headers})
	}
	s.crash("locked", s.fullReset()...)
	s.tool(s.fullReset()...)
	s.wantCommitsToNameTable(s.idOf(s.table))
	s.catchUp()
	s.wantCounts(2, 0)
}

func TestAMistypedTableIsNotTakenForADeletedOne(t *testing.T) {
	s := newService(t)
	mistyped := []string{"reset", "-to", "earliest", "-input", s.input, "-empty-table", s.Name("mistyped"), "-execute", s.group}
	s.refuses("is not the table of group "+s.group+": its commits name "+s.table, mistyped...)
	s.Forget(s.group)
	_, err := try(t, s.Cluster, nil, mistyped...)
	wantError(t, err, "nothing shows")
}

func TestAResetIsTheWayOnFromAnInputThatWasCreatedAnew(t *testing.T) {
	s := newService(t)
	s.Delete(s.input)
	s.Create(s.input, 4)
	// Apache Kafka drops a deleted topic's commits by itself, a moment later.
	_, err := s.Admin.DeleteOffsets(t.Context(), s.group, kadm.TopicsSet{s.input: {0: {}, 1: {}}})
	kafkatest.Must(t, err)
	for range 3 {
		s.send(2 * time.Minute)
	}
	s.tool("reset", "-to", "earliest", "-input", s.input, "-execute", s.group)
	ids := map[string]string{s.input: s.idOf(s.input), s.loop: s.idOf(s.loop)}
	s.eachCommit(func(commit kadm.Offset, meta record.Metadata) {
		equal(t, "a commit's topic id", meta.TopicID, ids[commit.Topic])
	})
	s.wantCommitsToNameTable(s.idOf(s.table))
	s.catchUp()
	s.wantCounts(5, 0)
}
