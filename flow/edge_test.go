package flow

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/window"
)

func second(_, b string) string { return b }

// edgesOf returns a line for each edge and for each stage that gathers.
func edgesOf(t *testing.T, app *App) (lines []string) {
	t.Helper()
	if _, err := app.compile(); err != nil {
		t.Fatal(err)
	}
	for i, s := range app.stages {
		if s.gathers {
			lines = append(lines, s.topic+" gathers")
		}
		for _, in := range s.inputs {
			for _, e := range in.edges {
				line := fmt.Sprintf("%s > %s %s", e.sender.name(), in.name(), []string{"same", "unknown", "changed"}[e.key])
				for j, has := range []bool{e.fansOut, e.broken, e.timeless} {
					if has {
						line += []string{" fans", " broken", " timeless"}[j]
					}
				}
				lines = append(lines, line)
				if e.key != topology.NewKey && slices.Index(app.stages, e.sender.stage) >= i {
					t.Errorf("%s: the sender's stage is not listed first", line)
				}
			}
		}
	}
	return lines
}

func TestEdgesSayWhereTheKeyChangesAndWhereEventsMultiply(t *testing.T) {
	text := codec.String()
	twice := func(_, v string) []string { return []string{v, v} }
	handler := Handler[string, string, string]{State: text, Output: text, OnMessage: func(*goka.Context[string], string, func(string, string)) error { return nil }}
	windows := func(w window.Windows) func(*Stream[string], *Table[string]) {
		return func(s *Stream[string], _ *Table[string]) {
			results := AggregateWindows("w", s, window.Count[string](w, 0), codec.Int64())
			Count("u", results.Updates)
			Count("f", results.Final)
		}
	}
	for want, build := range map[string]func(*Stream[string], *Table[string]){
		"s > a.x.in unknown, a.x.in > a.y.in same": func(s *Stream[string], _ *Table[string]) {
			s.ToTable("x").Filter(func(_, _ string) bool { return true }).Store("y")
		},
		"s > a.x.in changed fans, t > a.x.in unknown": func(s *Stream[string], t *Table[string]) {
			Count("x", s.KeyBy(second).Merge(t.Updates()).Merge(FlatMap(s, twice, text)))
		},
		"t > a.x.in unknown broken, a.x.in > a.y.in same, t > a.z.in unknown": func(_ *Stream[string], t *Table[string]) {
			t.Unchain().Store("x").Store("y")
			t.Store("z")
		},
		"s > a.p.in unknown, a.p.in > a.x.in unknown fans": func(s *Stream[string], _ *Table[string]) {
			sent, _ := Process("p", s, handler)
			Count("x", sent)
		},
		"a.p gathers, s > a.p.in unknown": func(s *Stream[string], _ *Table[string]) {
			keeping := handler
			keeping.Keep = []goka.Collection{goka.NewList("l", text)}
			Process("p", s, keeping)
		},
		"t > a.r.rows.in unknown, a.r.rows.in > a.r.in changed": func(_ *Stream[string], t *Table[string]) { Regroup("r", t, second, second, second, text) },
		"t > a.f.left.in unknown, a.f.right.in > a.f.left.answers changed fans, a.f.right.requests > a.f.left.answers changed fans, " +
			"a.f.right gathers, t > a.f.right.in unknown, a.f.left.in > a.f.right.requests changed, a.f.right.requests > a.f.right.requests changed timeless, " +
			"a.f.left.in > a.f.in same, a.f.left.answers > a.f.in same": func(_ *Stream[string], t *Table[string]) { JoinForeign("f", t, t, second, second, text) },
		"a.j gathers, s > a.j.left unknown, s > a.j.right unknown, a.j.left > a.x.in same fans, a.j.right > a.x.in same fans": func(s *Stream[string], _ *Table[string]) {
			Count("x", JoinStreams("j", s, s, Within{}, second, text))
		},
		"a.w gathers, s > a.w.in unknown, a.w.in > a.u.in same, a.w.in > a.f.in same":           windows(window.Tumbling(time.Hour)),
		"a.w gathers, s > a.w.in unknown, a.w.in > a.u.in same fans, a.w.in > a.f.in same":      windows(window.Hopping(time.Hour, time.Minute)),
		"a.w gathers, s > a.w.in unknown, a.w.in > a.u.in same fans, a.w.in > a.f.in same fans": windows(window.Sliding(time.Hour)),
	} {
		app := NewApp("a")
		build(From(app, goka.NewStream("s", text)), FromTable(app, goka.NewTable("t", text)))
		if got := strings.Join(edgesOf(t, app), ", "); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestUnchainChangesNothingThatIsStored(t *testing.T) {
	app := NewApp("a")
	rows := MapTable(FromTable(app, goka.NewTable("t", codec.String())), second, codec.String())
	rows.Store("chained")
	rows.Unchain().Store("unchained")
	if a, b := app.stages[1], app.stages[2]; a.keeps != b.keeps || a.inputs[0].branch != b.inputs[0].branch {
		t.Errorf("%s and branch %d became %s and branch %d", a.keeps, a.inputs[0].branch, b.keeps, b.inputs[0].branch)
	}
}
