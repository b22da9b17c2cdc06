package web_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/web"
)

func TestEachProbeGivesItsOwnReasons(t *testing.T) {
	emitter := fixed(stats.Snapshot{Emitter: &stats.Emitter{}})
	restoring := fixed(stats.Snapshot{View: &stats.View{Table: "prices"}, Unready: "restoring"})
	failed := fixed(stats.Snapshot{Processor: shop(0), Unhealthy: "failed on\n\xff", Unready: "stopped"})
	for _, c := range []struct {
		probe http.Handler
		want  string
	}{
		{web.Healthz(), "200 ok\n"},
		{web.Healthz(emitter, restoring), "200 ok\n"},
		{web.Healthz(restoring, failed), `503 processor shop: failed on\n\xff` + "\n"},
		{web.Readyz(emitter), "200 ok\n"},
		{web.Readyz(emitter, restoring, failed), "503 view prices: restoring\nprocessor shop: stopped\n"},
	} {
		answer := get(c.probe, "/any/path")
		if got := fmt.Sprint(answer.Code, " ", answer.Body); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
