package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/goka/goka"
	"github.com/goka/goka/metrics"
	"github.com/goka/goka/web"
)

func routes(processor *goka.Processor) (http.Handler, error) {
	collector, registry := metrics.NewCollector(), prometheus.NewRegistry()
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("/healthz", web.Healthz(processor))
	mux.Handle("/readyz", web.Readyz(processor))
	mux.Handle("/{$}", web.NewInspector(processor))
	return mux, errors.Join(collector.Add("counter", processor), registry.Register(collector))
}

// runWithHTTP serves until the processor has drained, so that probes are answered during a shutdown too.
func runWithHTTP(ctx context.Context, processor *goka.Processor, listener net.Listener) error {
	handler, err := routes(processor)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		stop()
	}()
	err = errors.Join(processor.Run(ctx), server.Close())
	if serveErr := <-served; !errors.Is(serveErr, http.ErrServerClosed) {
		return errors.Join(err, serveErr)
	}
	return err
}
