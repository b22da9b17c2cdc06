package main

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/goka/goka/internal/record"
)

func (s *service) fullReset() []string {
	return []string{"reset", "-to", "earliest", "-empty-table", s.table, "-execute", s.group}
}

func TestAfterAFullResetTotalsEqualOnePass(t *testing.T) {
	s := newService(t)
	s.tool(s.fullReset()...)
	equal(t, "the table's records", len(s.Read(s.table)), 0)
	s.wantTableAsConfigured()
	s.catchUp() // on its old local store
	s.wantCounts(2, 0)
}

func TestAFullResetIsRunAgainAfterACrash(t *testing.T) {
	t.Parallel()
	for _, milestone := range []string{"locked", "noted that the table may", "deleted topic TABLE", "created topic TABLE", "noted that the table is"} {
		t.Run(milestone, func(t *testing.T) {
			s := newService(t)
			s.crash(milestone, s.fullReset()...)
			s.wantNoStart("goka reset -to earliest -empty-table " + s.table)
			s.refuses("an earlier command has not finished", "reset", "-to", "latest", "-execute", s.group)
			s.tool(s.fullReset()...)
			s.wantTableAsConfigured()
			s.catchUp()
			s.wantCounts(2, 0)
		})
	}
}

func TestOffsetsAloneReplayOnTopOfTheTable(t *testing.T) {
	s := newService(t)
	resetTo := func(to string, wantLag int64) {
		t.Helper()
		s.tool("reset", "-to", to, "-execute", s.group)
		equal(t, "the lag after a reset to "+to, s.Lag(s.group, s.input), wantLag)
	}
	resetTo("earliest", 2*keys)
	resetTo("latest", 0)
	resetTo(s.began.Add(time.Second).Format(time.RFC3339), keys)
	resetTo(s.began.Add(time.Hour).Format(time.RFC3339), 0)
	resetTo(s.began.Add(time.Minute).Format(time.RFC3339), keys)
	wantText(t, s.tool("describe", s.group), "Table: "+s.table, s.loop+" 0 ")
	s.catchUp()
	s.wantCounts(3, 0)
}

func TestOnlyAResetThatReplaysForgetsTheWatermark(t *testing.T) {
	s := newService(t)
	watermark := timeText(s.began.Add(time.Minute).UnixMilli())
	s.send(2 * time.Minute)
	s.tool("reset", "-to", "latest", "-execute", s.group)
	wantText(t, s.tool("describe", s.group), watermark)
	s.tool("reset", "-to", "earliest", "-execute", s.group)
	equal(t, "whether a watermark remains", strings.Contains(s.tool("describe", s.group), watermark), false)
}

func TestAReplayForgetsHowFarTheLoopHadCome(t *testing.T) {
	s := newService(t)
	s.rewriteCommits(func(meta *record.Metadata) { meta.Reached, meta.TimerLag = meta.Watermark+1, 1 })
	s.tool("reset", "-to", "earliest", "-execute", s.group)
	s.eachCommit(func(_ kadm.Offset, meta record.Metadata) {
		equal(t, "a commit's times", []int64{meta.Watermark, meta.Reached, meta.TimerLag}, []int64{0, 0, 0})
	})
}

func TestAFullResetTakesOverARepartitionThatCannotFinish(t *testing.T) {
	s := newService(t)
	s.crash("deleted topic TABLE", s.toSix()...)
	s.Delete(record.StageName(s.table))
	_, err := try(t, s.Cluster, nil, s.toSix()...)
	wantError(t, err, record.StageName(s.table))
	s.tool("reset", "-to", "latest", "-empty-table", s.table, "-execute", s.group)
	s.partitions = 6
	s.wantTableAsConfigured()
	s.send(0)
	s.catchUp()
	s.wantCounts(1, 0)
}

func TestAForgottenGroupIsResetByNamingItsInputs(t *testing.T) {
	s := newService(t)
	s.Forget(s.group)
	_, err := try(t, s.Cluster, nil, s.fullReset()...)
	wantError(t, err, "name its inputs with -input")
	s.tool(append(s.fullReset(), "-input", s.input)...)
	s.catchUp()
	s.wantCounts(2, 0)
}

func TestResetDeletesNoOtherTopic(t *testing.T) {
	s := newService(t)
	other := s.Create(s.Name("other"), 4, "cleanup.policy=compact")
	s.refuses("is not the table", "reset", "-to", "earliest", "-empty-table", other, "-execute", s.group)
	s.refuses("is an input", "reset", "-to", "earliest", "-empty-table", s.input, "-execute", s.group)
	s.refuses("leaves out "+s.input, append(s.fullReset(), "-input", other)...)
}

func TestAGroupWithoutATableCannotEmptyAnothers(t *testing.T) {
	s := newService(t)
	s.refuses("nothing shows", "reset", "-to", "earliest", "-input", s.input, "-empty-table", s.table, "-execute", s.Name("mistyped"))
	s.refuses("needs the table's name", "reset", "-to", "earliest", "-empty-table", "", "-execute", s.group)
}
