package main

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

const zeroID = "AAAAAAAAAAAAAAAAAAAAAA"

func (s *service) rewriteCommits(change func(*record.Metadata)) {
	var offsets kadm.Offsets
	s.eachCommit(func(commit kadm.Offset, meta record.Metadata) {
		change(&meta)
		commit.Metadata = meta.Encode()
		offsets.Add(commit)
	})
	kafkatest.Must(s.t, s.Admin.CommitAllOffsets(s.t.Context(), s.group, offsets))
}

func TestNoTopicIsPickedOrDeletedOnBrokersWithoutIDs(t *testing.T) {
	t.Parallel()
	for name, id := range map[string]string{"zeros": zeroID, "empty": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			versions := kversion.Stable()
			versions.SetMaxKeyVersion(int16(kmsg.Metadata), 9)
			versions.SetMaxKeyVersion(int16(kmsg.Fetch), 12)
			versions.SetMaxKeyVersion(int16(kmsg.Produce), 9)
			versions.SetMaxKeyVersion(int16(kmsg.OffsetCommit), 9)
			versions.SetMaxKeyVersion(int16(kmsg.OffsetFetch), 9)
			s := newServiceOn(t, kafkatest.NewFake(t, kfake.MaxVersions(versions)))
			equal(t, "whether the table has an id", isKnown(s.idOf(s.table)), false)
			s.rewriteCommits(func(meta *record.Metadata) { meta.TopicID, meta.TableID = id, id })
			other := s.Create(s.Name("other"), 4, "cleanup.policy=compact")

			wantText(t, s.tool("describe", s.group), "Table: unknown")
			s.refuses("by a topic id", s.toSix()...)
			s.refuses("topic "+s.table+" has no id", s.fullReset()...)
			s.refuses("topic "+other, "reset", "-to", "earliest", "-empty-table", other, "-execute", s.group)

			s.tool("reset", "-to", "earliest", "-execute", s.group)
			s.eachCommit(func(_ kadm.Offset, meta record.Metadata) {
				equal(t, "whether a commit has a lineage and a tail", meta.Lineage != 0 && meta.Tail.Offset > 0, true)
			})
			s.catchUp()
			s.wantCounts(4, 0)
		})
	}
}

func TestAFullResetWorksOnceTheBrokersHaveIDs(t *testing.T) {
	s := newService(t)
	s.rewriteCommits(func(meta *record.Metadata) { meta.TopicID, meta.TableID = zeroID, zeroID })
	other := s.Create(s.Name("other"), 4, "cleanup.policy=compact")
	s.refuses("topic "+other, "reset", "-to", "earliest", "-empty-table", other, "-execute", s.group)
	s.tool(s.fullReset()...)
	s.wantCommitsToNameTable(s.idOf(s.table))
	s.catchUp()
	s.wantCounts(2, 0)
}
