package web_test

import (
	"log"
	"net/http"
	"strings"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/web"
)

// It is not parallel, since it redirects the default logger.
func TestAProbeWithNothingToWatchSaysSoOnce(t *testing.T) {
	var logged kafkatest.Log
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	for name, newProbe := range map[string]func(...goka.Observable) http.Handler{"web.Healthz": web.Healthz, "web.Readyz": web.Readyz} {
		watching, empty := newProbe(fixed(stats.Snapshot{Emitter: &stats.Emitter{}})), newProbe()
		for _, probe := range []http.Handler{watching, empty, empty} {
			if code := get(probe, "/").Code; code != http.StatusOK {
				t.Errorf("%s answers %d", name, code)
			}
		}
		if n := strings.Count(logged.String(), name); n != 1 {
			t.Errorf("%s is named %d times in the log:\n%s", name, n, &logged)
		}
	}
}
