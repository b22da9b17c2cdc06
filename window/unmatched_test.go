package window_test

import (
	"testing"

	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

func TestARecordThatCannotWaitIsUnmatchedOnlyIfAllAreToBeReported(t *testing.T) {
	for all, want := range map[bool][]string{
		false: {"match 1 2", "late left 3"},
		true:  {"match 1 2", "unmatched left 3", "late left 3"},
	} {
		tt := gokatest.New(t, gokatest.WithPartitions(1))
		gokatest.Start(tt, joining(t, window.Join[event, event]{After: ms(10), ReportAllUnmatched: all}))
		for _, e := range []event{{1, "k", 100, false}, {2, "k", 100, true}, {3, "k", 50, false}} {
			tt.Send(e.message())
		}
		equal(t, "the notes", allNotes(tt), want)
	}
}
