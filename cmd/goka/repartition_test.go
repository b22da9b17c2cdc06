package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

func (s *service) toSix() []string {
	return []string{"repartition", "-partitions", "6", "-execute", s.group}
}

// carryOn sends a message that makes each key's timer due, and repeats all that the loop has seen.
func (s *service) carryOn(messages int) {
	s.t.Helper()
	s.partitions = 6
	s.wantTableAsConfigured()
	repeats := s.Read(s.loop)
	for i, r := range repeats {
		repeats[i] = kafkatest.Keyed(s.loop, 6, string(r.Key), "")
		repeats[i].Headers = r.Headers
	}
	kafkatest.Must(s.t, s.Client().ProduceSync(s.t.Context(), repeats...).FirstErr())
	s.send(2 * time.Hour)
	s.catchUp()
	s.wantCounts(messages+1, 1)
}

func TestAGroupMovedFromFourToSixCarriesOnExactly(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]goka.Option{"at least once": {goka.WithAtLeastOnce()}, "exactly once": {goka.WithExactlyOnce()}} {
		t.Run(name, func(t *testing.T) {
			s := newService(t, options...)
			before := s.state()
			equal(t, "the number of keys", len(before), 2*keys)
			s.tool(s.toSix()...)
			equal(t, "values, timers and expiry", s.state(), before)
			wantText(t, s.tool(s.toSix()...), "has 6 partitions already")
			wantText(t, s.tool("describe", s.group), s.input+" 5 0 0 0 "+timeText(s.began.Add(time.Minute).UnixMilli()))
			topics, err := s.Admin.ListTopics(t.Context(), record.StageName(s.table))
			kafkatest.Must(t, err)
			equal(t, "whether the stage remains", topics.Has(record.StageName(s.table)), false)

			s.partitions, s.dir = 6, t.TempDir()
			s.send(2 * time.Hour)
			s.catchUp()
			s.send(2 * time.Hour)
			s.catchUp()
			s.wantCounts(4, 1)
			wantText(t, s.tool("reset", "-to", "earliest", s.group), "seems to have had 4 partitions")
		})
	}
}

func TestAnInputThatWasOnlyAnnouncedIsReadAfterARepartition(t *testing.T) {
	s := newService(t)
	added := s.Create(s.Name("added"), 4)
	var announced kadm.Offsets // by a deploy that was taken back
	for p := range int32(4) {
		announced.Add(kadm.Offset{Topic: added, Partition: p, LeaderEpoch: -1, Metadata: record.Metadata{AnnouncedBy: "gone", Partitions: 4}.Encode()})
	}
	kafkatest.Must(t, s.Admin.CommitAllOffsets(t.Context(), s.group, announced))
	s.tool(s.toSix()...)

	s.more = []goka.Stream[string]{goka.NewStream(added, codec.String())}
	s.catchUp()
	s.wantCounts(2, 0)
}

func TestRepartitionMovesEntriesWithTheirKey(t *testing.T) {
	s := newService(t)
	s.pages = true
	for range 3 {
		s.send(2 * time.Minute)
	}
	s.catchUp()
	before := s.state()
	wantText(t, strings.Join(before, "\n"), `"key":"key-0","collection":"pages","entry":"2","value":"2 `)
	equal(t, "the number of lines", len(before), 2*keys+3*keys)
	spilled := slices.ContainsFunc(s.Read(s.table), func(r *kgo.Record) bool { return bytes.HasPrefix(r.Key, []byte("goka-entry-")) })
	equal(t, "some entries have records of their own", spilled, true)
	s.tool(s.toSix()...)
	equal(t, "values and entries", s.state(), before)

	s.partitions, s.dir = 6, t.TempDir()
	s.send(3 * time.Minute)
	s.catchUp()
	equal(t, "the fourth entries", strings.Count(strings.Join(s.state(), "\n"), `"entry":"3","value":"3 `), keys)
}

func TestARepartitionIsRunAgainAfterACrash(t *testing.T) {
	t.Parallel()
	const mismatch, locked = "need the same number", "goka repartition -partitions 6"
	for milestone, refusal := range map[string]string{
		"created topic STAGE":           "",
		"copied 48 keys to topic STAGE": "",
		"grew topic LOOP":               mismatch,
		"grew topic INPUT":              mismatch,
		"locked":                        mismatch,
		"noted that the table may":      mismatch,
		"deleted topic TABLE":           locked,
		"created topic TABLE":           locked,
		"copied 48 keys to topic TABLE": locked,
		"noted that the table is":       locked,
		"deleted topic STAGE":           locked,
	} {
		t.Run(milestone, func(t *testing.T) {
			s, messages := newService(t), 2
			s.crash(milestone, s.toSix()...)
			if refusal != "" {
				s.wantNoStart(refusal)
			} else {
				s.send(2 * time.Minute)
				s.catchUp()
				messages++
			}
			s.tool(s.toSix()...)
			s.carryOn(messages)
		})
	}
}

// rewrite commits what the group had earlier, in the partitions that keep accepts.
func (s *service) rewrite(earlier kadm.OffsetResponses, keep func(kadm.Offset) bool) {
	offsets := earlier.Offsets()
	offsets.KeepFunc(keep)
	kafkatest.Must(s.t, s.Admin.CommitAllOffsets(s.t.Context(), s.group, offsets))
}

func (s *service) commits() kadm.OffsetResponses {
	commits, err := s.Admin.FetchOffsets(s.t.Context(), s.group)
	kafkatest.Must(s.t, err)
	return commits
}

func TestAHalfUnlockedGroupKeepsWhatItHasCountedSince(t *testing.T) {
	s := newService(t)
	s.crash("deleted topic STAGE", s.toSix()...)
	locked := s.commits()
	s.tool(s.toSix()...)
	s.partitions = 6
	r := kafkatest.Keyed(s.input, 6, "newcomer", "click")
	r.Timestamp = s.began
	kafkatest.Must(t, s.Client().ProduceSync(t.Context(), r).FirstErr())
	s.catchUp()
	echo := kafkatest.Keyed(s.loop, 6, "echo-newcomer", "")
	s.rewrite(locked, func(o kadm.Offset) bool { return o.Partition != r.Partition && o.Partition != echo.Partition })

	wantText(t, s.tool(s.toSix()...), "which was interrupted")
	s.catchUp()
	table := s.Table(s.table)
	equal(t, "the counts", fmt.Sprint(len(table), table["newcomer"], table["echo-newcomer"]), fmt.Sprint(2*keys+2, "1", "1"))
}

func TestMessagesWrittenAfterTheInputGrewAreCountedOnce(t *testing.T) {
	s := newService(t)
	s.Grow(s.input, 6)
	s.partitions = 6
	s.send(2 * time.Minute)
	s.tool(s.toSix()...)
	s.carryOn(3)
}

func TestRepartitionRefusesUnreadMessagesUntilAnInputHasGrown(t *testing.T) {
	s := newService(t)
	s.send(2 * time.Minute)
	s.refuses("has unread messages", s.toSix()...)
	s.Grow(s.input, 6)
	s.tool(s.toSix()...)
	s.carryOn(3)
}

func TestRepartitionLeavesOutWhatATableAheadOfItsCommitsIncludes(t *testing.T) {
	s := newService(t)
	earlier := s.commits()
	s.send(2 * time.Minute)
	s.catchUp()
	s.rewrite(earlier, func(o kadm.Offset) bool { return o.Topic == s.input })
	s.send(3 * time.Minute)
	s.Grow(s.input, 6)
	s.crash("copied 24 messages", s.toSix()...) // of the 48 that are not committed
	s.tool(s.toSix()...)
	s.carryOn(4)
}

func TestRepartitionRefusesWhatKafkaOrThePartitionerRulesOut(t *testing.T) {
	s := newService(t)
	s.refuses("not where the sarama (FNV-1a) partitioner puts it", append(s.toSix(), "-partitioner", "sarama")...)
	s.refuses("cannot take any", "repartition", "-partitions", "2", "-execute", s.group)
	s.refuses("no commits that name a table", "repartition", "-partitions", "6", "-execute", s.Name("nobody"))
	s.Grow(s.input, 8)
	s.refuses("has 8 partitions", s.toSix()...)
}
