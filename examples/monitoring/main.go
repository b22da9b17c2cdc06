// Monitoring runs a busy pipeline on an embedded broker, to have something to watch.
// It prints the URL of the inspector, with /metrics, /healthz and /readyz under it,
// and runs until it is interrupted or half an hour has passed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/goka/goka"
	"github.com/goka/goka/demo"
	"github.com/goka/goka/metrics"
	"github.com/goka/goka/web"
)

const maxRunTime = 30 * time.Minute

var address = flag.String("http", "127.0.0.1:0", "the `address` to serve on")

func routes(processor *goka.Processor, view *goka.View[takings], emitter *goka.Emitter) (http.Handler, error) {
	collector, registry := metrics.NewCollector(), prometheus.NewRegistry()
	err := errors.Join(
		collector.Add("sales", processor), collector.Add("takings", view), collector.Add("tills", emitter),
		registry.Register(collector))

	inspector := web.NewInspector(processor, view, emitter)
	web.EnableLookup(inspector, latestTakings.Name(), view) // try the key shop-7

	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("/healthz", web.Healthz(processor, view, emitter))
	mux.Handle("/readyz", web.Readyz(processor, view, emitter))
	mux.Handle("/{$}", inspector)
	return mux, err
}

func run(ctx context.Context, c *demo.Cluster) error {
	g, err := graph()
	if err != nil {
		return err
	}
	processor, processorErr := goka.NewProcessor(c.Brokers, g, c.With()...)
	view, viewErr := goka.NewView(c.Brokers, latestTakings, c.With()...)
	emitter, emitterErr := goka.NewEmitter(c.Brokers, c.Options...)
	if err := errors.Join(processorErr, viewErr, emitterErr, createBoundedTopics(ctx, c.Brokers)); err != nil {
		return err
	}
	handler, err := routes(processor, view, emitter)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer time.AfterFunc(maxRunTime, stop).Stop()
	return demo.Serve(ctx, listener, handler, emitter, processor.Run, view.Run, func(ctx context.Context) error { return sell(ctx, emitter) })
}

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: monitoring [flags]\nIt runs a busy pipeline for half an hour, and serves its inspector, /metrics, /healthz and /readyz.")
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := demo.Run(nil, run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
