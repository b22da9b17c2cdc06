package web_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/web"
)

func TestHandlersOnlyRead(t *testing.T) {
	for _, h := range []http.Handler{web.Healthz(), web.Readyz(), web.NewInspector()} {
		for method, want := range map[string]int{"GET": 200, "HEAD": 200, "POST": 405, "PUT": 405, "DELETE": 405} {
			answer := request(h, method, "/")
			policy := answer.Header().Get("Content-Security-Policy")
			if answer.Code != want || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("%s: %d with policy %q", method, answer.Code, policy)
			}
		}
	}
}

func TestTheInspectorMountsAnywhere(t *testing.T) {
	inspector, mux := web.NewInspector(), http.NewServeMux()
	mux.Handle("/exact", inspector)
	mux.Handle("/deep/tree/", inspector)
	mux.Handle("/bare", http.StripPrefix("/bare", inspector))
	mux.Handle("/stripped/", http.StripPrefix("/stripped/", inspector))
	for _, path := range []string{"/exact", "/deep/tree/", "/bare", "/stripped/"} {
		wantAll(t, get(mux, path).Body.String(), "<title>goka inspector")
		wantAll(t, get(mux, path+"?format=json").Body.String(), `"processors":[]`)
	}
}

func TestTheJSONKeepsItsShape(t *testing.T) {
	p := shop(2)
	p.Partitions[1] = stats.Partition{
		Topic: "shop-table", Number: 1, State: stats.Restoring, Restored: 3, ToRestore: 4,
		Inputs: []stats.Input{{Topic: "orders", End: -1, Fetched: -1, Marked: -1, Committed: -1}},
	}
	p.Writes.Topics = []stats.TopicWrites{{Topic: "bills", Acknowledged: 5, Unacknowledged: 2, Failed: 1}}
	p.Errors = []stats.Error{{At: time.Unix(0, 0), Text: "bad \xff", Count: 2}}
	inspector := web.NewInspector(
		fixed(stats.Snapshot{Processor: p, Unready: "restoring"}),
		fixed(stats.Snapshot{View: &stats.View{Table: "prices", State: "current", Lag: 6}}),
		fixed(stats.Snapshot{Emitter: &stats.Emitter{}}))
	web.EnableLookup(inspector, "prices", table[int]{})

	var got bytes.Buffer
	want, err := os.ReadFile("testdata/report.json")
	kafkatest.Must(t, err, json.Indent(&got, get(inspector, "/?format=json").Body.Bytes(), "", "  "))
	if got.String() != string(want) {
		t.Errorf("fields may only be added, but the report is now\n%s", &got)
	}
}

func TestAPartitionInTroubleSaysWhy(t *testing.T) {
	const open = "; unacknowledged writes to "
	for _, c := range []struct {
		partition stats.Partition
		want      string
	}{
		{stats.Partition{UnmarkedFor: time.Second, WaitingFor: stats.ForOutputs}, "ok: "},
		{stats.Partition{Lag: time.Hour}, "behind: working through a backlog"},
		{stats.Partition{Lag: time.Hour, HeldBack: true}, "behind: waiting for the event time of other partitions, which may be slow or empty"},
		{stats.Partition{Lag: time.Hour, State: stats.Restoring}, "behind: waiting for the restore"},
		{stats.Partition{UnmarkedFor: time.Minute, WaitingFor: stats.ForJobs}, "stuck: waiting for deferred jobs"},
		{stats.Partition{UnmarkedFor: time.Minute, WaitingFor: stats.ForOutputs}, "stuck: waiting for outputs" + open + "bills (90), audit (1)"},
		{stats.Partition{UnmarkedFor: time.Minute, WaitingFor: stats.ForChangelog}, "stuck: waiting for the changelog" + open + "shop-table (2)"},
	} {
		p := shop(0)
		p.Partitions = []stats.Partition{c.partition}
		p.Writes.Topics = []stats.TopicWrites{
			{Topic: "audit", Unacknowledged: 1}, {Topic: "bills", Unacknowledged: 90}, {Topic: "quiet"}, {Topic: "shop-table", Unacknowledged: 2},
		}
		if got := partitions(t, web.NewInspector(fixed(stats.Snapshot{Processor: p})))[0]; got.Pace+": "+got.Reason != c.want {
			t.Errorf("got %+v, want %s", got, c.want)
		}
	}
}

func TestRatesComeFromEarlierRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := shop(1)
		inspector := web.NewInspector(fixed(stats.Snapshot{Processor: p}))
		for i, step := range []struct {
			after   time.Duration
			handled int64
			want    string
		}{
			{0, 100, "null"},
			{2 * time.Second, 300, "100"},
			{500 * time.Millisecond, 600, "200"}, // a second client does not shorten the span
			{time.Second, 5, "null"},             // assigned anew
			{time.Second, 5, "0"},
		} {
			time.Sleep(step.after) // on the bubble's clock
			p.Partitions[0].Inputs[0].Handled = step.handled
			if got, err := json.Marshal(partitions(t, inspector)[0].Rate); err != nil || string(got) != step.want {
				t.Errorf("step %d: the rate is %s (%v), want %s", i, got, err, step.want)
			}
		}
	})
}

func TestPrometheusIsNotImported(t *testing.T) {
	t.Parallel()
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Imports}}", ".").Output()
	kafkatest.Must(t, err)
	if text := string(imports); !strings.Contains(text, "net/http") || strings.Contains(text, "prometheus") || strings.Contains(text, "goka/metrics") {
		t.Error(text)
	}
}
