package web_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/stats"
)

func TestMain(m *testing.M) { kafkatest.Main(m, nil) }

// hostile is text that must never be taken for markup, and hostileShown how it has to appear.
const (
	hostile      = "<img src=x onerror=alert(1)></script>\xff\x00\u202eé"
	hostileShown = `<img src=x onerror=alert(1)></script>\xff\x00\u202eé`
)

func fixed(s stats.Snapshot) stats.Snapshotter {
	return stats.NewSnapshotter(func() stats.Snapshot { return s })
}

// run starts a processor, which must last until the test ends.
func run[S any](t *testing.T, brokers []string, g *goka.Graph[S], options ...goka.Option) *goka.Processor {
	p, err := goka.NewProcessor(brokers, g, append(options, goka.WithLogger(slog.New(slog.DiscardHandler)))...)
	kafkatest.Must(t, err)
	ctx, stop := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- p.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		kafkatest.Must(t, <-result)
	})
	return p
}

// shop is a processor whose partitions all keep up.
func shop(partitions int) *stats.Processor {
	p := &stats.Processor{Group: "shop", Running: true, Graph: stats.Graph{Inputs: []string{"orders"}, Outputs: []string{"bills"}, Table: "shop-table"}}
	for n := range int32(partitions) {
		p.Partitions = append(p.Partitions, stats.Partition{
			Topic: "shop-table", Number: n, State: stats.Running, Lag: 20 * time.Millisecond,
			Inputs: []stats.Input{{Topic: "orders", End: 10, Fetched: 9, Marked: 8, Committed: 7, Handled: 8}},
		})
	}
	return p
}

type table[T any] map[string]T

func (t table[T]) Get(key string) (T, bool, error) {
	value, found := t[key]
	return value, found, nil
}

func request(h http.Handler, method, target string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	h.ServeHTTP(answer, httptest.NewRequest(method, target, nil))
	return answer
}

func get(h http.Handler, target string) *httptest.ResponseRecorder {
	return request(h, http.MethodGet, target)
}

func decode[T any](t *testing.T, answer *httptest.ResponseRecorder) (v T) {
	t.Helper()
	if answer.Code != http.StatusOK {
		t.Fatal(answer.Code, answer.Body)
	}
	kafkatest.Must(t, json.Unmarshal(answer.Body.Bytes(), &v))
	return v
}

type partition struct {
	Pace, Reason string
	Rate         *float64
	Lag          *int64
}

func partitions(t *testing.T, inspector http.Handler) []partition {
	t.Helper()
	type report struct {
		Processors []struct{ Partitions []partition }
	}
	return decode[report](t, get(inspector, "/?format=json")).Processors[0].Partitions
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from\n%.3000s", part, text)
		}
	}
}
