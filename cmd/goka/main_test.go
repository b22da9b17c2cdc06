package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka/internal/kafkatest"
)

func TestALiveGroupIsDescribedButNotChanged(t *testing.T) {
	s := newService(t)
	stop := s.start()
	wantText(t, s.tool("describe", s.group), "State: Stable", "MEMBER", " 0 1 2 3 ", "Table: "+s.table, "4 partitions")
	for _, args := range [][]string{s.fullReset(), s.toSix(), {"reset", "-to", "earliest", "-execute", s.group}} {
		_, err := try(t, s.Cluster, nil, args...)
		wantError(t, err, "is live")
	}
	stop()
	s.wantCounts(2, 0)

	committed := s.Ends(s.input)[1]
	s.send(time.Hour)
	end := s.Ends(s.input)[1]
	wantText(t, s.tool("describe", s.group), "State: Empty",
		fmt.Sprint(s.input, " 1 ", committed, end, end-committed, " ", timeText(s.began.Add(time.Minute).UnixMilli())))
	s.refuses("has no members and no commits", "describe", s.Name("nobody"))
}

func TestWithoutExecuteNothingChanges(t *testing.T) {
	s := newService(t)
	before := s.everything()
	const hint = "Add -execute"
	wantText(t, s.tool("reset", "-to", "earliest", s.group), fmt.Sprint(s.input, " 0 ", s.Ends(s.input)[0], 0), hint)
	plan := s.tool("reset", "-to", "earliest", "-empty-table", s.table, s.group)
	wantText(t, plan, "Delete table "+s.table, hint)
	equal(t, "whether it warns", strings.Contains(plan, "Warning"), false)
	wantText(t, s.tool("repartition", "-partitions", "6", s.group), "from 4 to 6", "48 keys", "Grow topic "+s.input, hint)
	equal(t, "the cluster", s.everything(), before)
}

func TestMistakesInTheCommandLineAreNamed(t *testing.T) {
	t.Parallel()
	for args, reason := range map[string]string{
		"":                      "no command",
		"erase":                 `no command "erase"`,
		"describe g":            "-brokers is required",
		"describe g h":          "want one GROUP",
		"dump t -- -k more":     "at most one KEY",
		"dump -X acks t":        "want name=value",
		"dump -X group.id=g t":  "is refused",
		"reset g":               "-to is required",
		"reset -to yesterday g": "want earliest, latest",
		"repartition g":         "-partitions needs",
		"repartition g -partitions 2 -partitioner md5": "want java",
	} {
		err := run(t.Context(), strings.Fields(args), console{})
		wantError(t, err, reason)
	}
	p := kafkatest.Program(t, "erase").Launch()
	equal(t, "the exit code", p.ExitCode(), 2)
	wantText(t, p.Log.String(), "Usage:")
}
