package web

import (
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/stats"
)

// Healthz returns a liveness probe. It answers 503, with a line for each reason,
// only when a restart would help. That is when a handler hangs, or Run has failed
// with other than a TopicError or LostOffsetsError. While it still rides out an
// outage or a slow topic, the probe passes.
func Healthz(observables ...goka.Observable) http.Handler {
	return probe("web.Healthz", observables, func(s stats.Snapshot) string { return s.Unhealthy })
}

// Readyz returns a readiness probe. It answers 503, with a line for each reason,
// until the processors have restored the partitions that they own and the views can be read.
func Readyz(observables ...goka.Observable) http.Handler {
	return probe("web.Readyz", observables, func(s stats.Snapshot) string { return s.Unready })
}

func probe(name string, observables []goka.Observable, objection func(stats.Snapshot) string) http.Handler {
	if len(observables) == 0 {
		slog.Warn("a probe was given no processor, view or emitter to watch, so it always passes", "probe", name)
	}
	observables = slices.Clone(observables)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !admit(w, r) {
			return
		}
		var reasons []string
		for _, o := range observables {
			s := stats.Of(o)
			if why := objection(s); why != "" {
				reasons = append(reasons, printable(nameOf(s)+": "+why))
			}
		}
		status, text := http.StatusOK, "ok"
		if len(reasons) > 0 {
			status, text = http.StatusServiceUnavailable, strings.Join(reasons, "\n")
		}
		respond(w, status, "text/plain", []byte(text+"\n"))
	})
}

func nameOf(s stats.Snapshot) string {
	switch {
	case s.Processor != nil:
		return "processor " + s.Processor.Group
	case s.View != nil:
		return "view " + s.View.Table
	default:
		return "emitter"
	}
}
