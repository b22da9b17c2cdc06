package topology

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnEdgeMakesATripOnlyWhereItMust(t *testing.T) {
	for _, test := range []struct {
		app    string
		counts map[string]int32
		want   string // the routes, and the topics that are read
	}{
		{"s > A, A > B", nil, "s h A, A c B, reads [s A]"},
		{"s keyby A, A keyby B", nil, "s t A, A t B, reads [s A B]"},
		{"s unchain A, A unchain B", nil, "s t A, A t B, reads [s A B]"},
		{"s > A, A process B", nil, "s h A, A h B, reads [s A B]"},
		{"s > A, A flatmap B", nil, "s h A, A c B, reads [s A]"},
		{"s > A, A flatmap W", nil, "s h A, A t W, reads [s A W]"},
		{"s flatmap A, A > W", nil, "s h A, A t W, reads [s A W]"},
		{"s flatmap A, A keyby B, B > W", nil, "s h A, A t B, B c W, reads [s A B]"},
		{"s > A, A > B", map[string]int32{"s": 2, "B.table": 3, "A.table": 2}, "s h A, A t B, reads [s A B]"},
		{"s > A, A > B", map[string]int32{"s": 2, "B": 2}, "s h A, A c B, reads [s A B]"},
		{"s > A, A > B", map[string]int32{"s": 4, "A.table": 2, "app.tasks": 2}, "s h A, A c B, reads [s A]"},
	} {
		var routes, reads []string
		for in := range app(test.app).Place(test.counts).inputs() {
			for _, send := range in.Wiring.Sends {
				routes = append(routes, fmt.Sprintf("%s %c %s", in.Name, send.Route, send.To))
			}
			if !in.Wiring.NoTopic {
				reads = append(reads, in.Name)
			}
		}
		equal(t, fmt.Sprint(test.app, " on ", test.counts), fmt.Sprint(strings.Join(routes, ", "), ", reads ", reads), test.want)
	}
}

func TestEachPartitionHasOneTask(t *testing.T) {
	for _, test := range []struct {
		counts map[string]int32
		want   string
	}{
		{map[string]int32{"s": 2, "r": 1}, "[s/0 r/0 A.table/0] [s/1 A.table/1]"},
		{map[string]int32{"s": 5, "r": 1, "app.tasks": 2}, "[s/0 s/2 s/4 r/0 A.table/0] [s/1 s/3 A.table/1]"},
		{map[string]int32{"s": 1, "r": 1, "app.tasks": 1, "A.table": 2}, "[s/0 r/0 A.table/0] [A.table/1]"},
		{map[string]int32{"s": 2, "r": 1, "app.tasks": 3, "A.table": 1}, "[s/0 r/0 A.table/0] [s/1] []"},
	} {
		l := app("s > A, r > A").Place(test.counts)
		var tasks []string
		for number := range l.Count {
			var parts []string
			for _, part := range l.Task(number).Parts {
				parts = append(parts, fmt.Sprint(part.Topic(), "/", part.Partition))
			}
			tasks = append(tasks, fmt.Sprint(parts))
		}
		equal(t, fmt.Sprint("the tasks on ", test.counts), strings.Join(tasks, " "), test.want)
	}
}
