package metrics_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/metrics"
)

func ExampleNewCollector() {
	clicks := goka.NewStream("clicks", codec.String())
	g := goka.Stateless("reader").Input(goka.On(clicks, func(*goka.Context[goka.None], string) error { return nil }))
	processor, err := goka.NewProcessor([]string{"localhost:9092"}, g)
	if err != nil {
		log.Panic(err)
	}

	collector, registry := metrics.NewCollector(), prometheus.NewRegistry()
	registry.MustRegister(collector)
	if err := collector.Add("clicks", processor); err != nil {
		log.Panic(err)
	}

	scrape := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "goka_processor_running") {
			fmt.Print(line)
		}
	}
	// Output: goka_processor_running{group="reader",name="clicks"} 0
}
