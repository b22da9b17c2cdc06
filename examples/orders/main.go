// Orders ships an order once it is paid, and cancels it if that takes too long. It
// prints its address, and runs until it is interrupted. docs/tutorial.md explains it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/twmb/franz-go/pkg/kfake"
	"golang.org/x/sync/errgroup"

	"github.com/goka/goka"
	"github.com/goka/goka/metrics"
	"github.com/goka/goka/web"
)

func serve(ctx context.Context, brokers []string, dir string, listener net.Listener) error {
	processor, processorErr := goka.NewProcessor(brokers, graph(), goka.WithStateDir(dir))
	view, viewErr := goka.NewView(brokers, orders, goka.WithStateDir(dir))
	emitter, emitterErr := goka.NewEmitter(brokers)
	collector := metrics.NewCollector()
	err := errors.Join(processorErr, viewErr, emitterErr,
		collector.Add("orders", processor), collector.Add("view", view), prometheus.Register(collector))
	if err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.Handle("GET /orders/{id}", show(view))
	mux.Handle("POST /orders/{id}", accept(emitter, placed))
	mux.Handle("POST /orders/{id}/payments", accept(emitter, payments))
	mux.Handle("POST /orders/{id}/address", accept(emitter, addresses))
	mux.Handle("/metrics", promhttp.Handler())
	mux.Handle("/healthz", web.Healthz(processor, view))
	mux.Handle("/readyz", web.Readyz(processor, view))
	mux.Handle("/{$}", web.NewInspector(processor, view, emitter))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}

	parts, ctx := errgroup.WithContext(ctx) // if one fails, all stop
	parts.Go(func() error { return processor.Run(ctx) })
	parts.Go(func() error { return view.Run(ctx) })
	parts.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	<-ctx.Done()
	closing, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return errors.Join(server.Shutdown(closing), emitter.Close(closing), parts.Wait())
}

func run(brokers, dir, address string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if brokers == "" {
		broker, err := kfake.NewCluster(kfake.NumBrokers(1),
			kfake.SeedTopics(4, placed.Name(), payments.Name(), addresses.Name(), shipments.Name(), deadLetters.Name()))
		if err != nil {
			return err
		}
		defer broker.Close()
		brokers = broker.ListenAddrs()[0]
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	return serve(ctx, strings.Split(brokers, ","), dir, listener)
}

func main() {
	brokers := flag.String("brokers", "", "comma-separated `addresses` (default: an embedded broker)")
	dir := flag.String("dir", filepath.Join(os.TempDir(), "goka-orders"), "the `directory` for local state")
	address := flag.String("http", "127.0.0.1:0", "the `address` to serve at")
	flag.Parse()
	if err := run(*brokers, *dir, *address); err != nil {
		log.Fatal(err)
	}
}
