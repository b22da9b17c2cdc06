package web_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/web"
)

func TestThePageShowsMarkupAndBytesAsText(t *testing.T) {
	t.Parallel()
	p := shop(1)
	p.Group, p.Graph.OutputPatterns = "group "+hostile, []string{"pattern " + hostile}
	p.Errors = []stats.Error{{At: time.Now(), Text: "error " + hostile, Count: 1}}
	inspector := web.NewInspector(
		fixed(stats.Snapshot{Processor: p}),
		fixed(stats.Snapshot{View: &stats.View{Table: "view " + hostile, State: "current"}}),
		fixed(stats.Snapshot{Emitter: &stats.Emitter{Writes: stats.Writes{Topics: []stats.TopicWrites{{Topic: "topic " + hostile}}}}}))
	web.EnableLookup(inspector, "notes", table[string]{"key " + hostile: "value " + hostile})
	mux := http.NewServeMux()
	mux.Handle("/ops/goka", http.StripPrefix("/ops/goka", inspector))

	page := browse(t, mux, "/ops/goka#"+question("notes", "key "+hostileShown))
	for _, kind := range []string{"group", "pattern", "error", "view", "topic", "key", "value"} {
		wantAll(t, page.text(), kind+" "+hostileShown)
	}
	wantAll(t, page.text(), "Keeping up")
	if strings.Contains(string(page), "<img") {
		t.Error("text became an element")
	}
}

func TestTroubleStandsOutAmongHundredsOfPartitions(t *testing.T) {
	t.Parallel()
	p := shop(600)
	p.Partitions[577].UnmarkedFor, p.Partitions[577].WaitingFor = time.Minute, stats.ForHandler
	p.Partitions[400].State, p.Partitions[400].Restored, p.Partitions[400].ToRestore = stats.Restoring, 250, 1000
	mux := http.NewServeMux()
	mux.Handle("/ops/", web.NewInspector(fixed(stats.Snapshot{Processor: p})))

	page := browse(t, mux, "/ops")
	wantAll(t, page.text(), "partition 577 is stuck for 60 s, waiting for a handler", "Showing 16 of 600")
	wantAll(t, string(page), `</th></tr><tr class="bad"><td>577<`, `<progress value="250" max="1000">`, `<section id="lookup" hidden`, "<svg")
}

func TestThePageSaysWhenItLosesContact(t *testing.T) {
	t.Parallel()
	inspector := web.NewInspector(fixed(stats.Snapshot{Processor: shop(1)}))
	var polls atomic.Int32
	page := browse(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("format") && polls.Add(1) > 1 {
			panic(http.ErrAbortHandler) // drops the connection
		}
		inspector.ServeHTTP(w, r)
	}), "/")
	wantAll(t, page.text(), "No contact with the server", "What is below is from", "Processor shop")
	wantAll(t, string(page), `<main id="report" class="outdated">`)
}

func TestThePageDrawsTheStagesOfAnApp(t *testing.T) {
	t.Parallel()
	app := flow.NewApp("shop")
	orders, regions := flow.FromTable(app, goka.NewTable("orders", codec.String())), flow.FromTable(app, goka.NewTable("regions", codec.String()))
	second := func(_, value string) string { return value }
	flow.JoinForeign("sales", orders, regions, second, second, codec.String()).To(goka.NewTable("out", codec.String()))
	p, err := flow.NewProcessor([]string{"unused"}, app)
	kafkatest.Must(t, err)
	snapshot := stats.Of(p)
	snapshot.Processor.Partitions = []stats.Partition{{Topic: "shop.sales.right.table", State: stats.Running, UnmarkedFor: time.Minute, WaitingFor: stats.ForHandler}}

	page := browse(t, web.NewInspector(fixed(snapshot)), "/")
	wantAll(t, page.text(), "orders", "source · on other instances", "sales.right", "stage · ", "output")
	wantAll(t, string(page), `<g class="bad"><title>sales.right</title>`)
	if arrows := strings.Count(string(page), `<g class="idle"><path`); arrows != 6 {
		t.Errorf("there are %d arrows, and should be two from the sources, three between the stages and one to the output", arrows)
	}
	for route, want := range map[string]int{"direct": 1, "direct_or_trip": 2, "trip": 3} {
		if arrows := strings.Count(string(page), `<path class="`+route+`"`); arrows != want {
			t.Errorf("%d arrows are of the kind %s, and %d should be", arrows, route, want)
		}
	}
}
