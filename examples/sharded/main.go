// Sharded counts clicks in a table that no instance has all of. Any instance answers for any
// page, by forwarding the request to the one that has it.
//
// Without flags it starts three instances on an embedded broker, prints their addresses, and
// runs until it is interrupted. With -brokers it is one instance, and takes librdkafka's
// properties from the variables that begin with SHARDED_KAFKA_.
//
//	curl -X POST $ANY_ADDRESS/clicks/some-page
//	curl $ANY_ADDRESS/clicks/some-page
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/demo"
	"github.com/goka/goka/web"
)

const anyPort = "127.0.0.1:0"

var (
	brokers = flag.String("brokers", "", "comma-separated `addresses`; run one instance on them, in place of three on an embedded broker")
	address = flag.String("http", anyPort, "the `address` that the first instance serves and advertises")
	input   = flag.String("input", "clicks", "the `topic` of the clicks; the group is TOPIC-counter, and its table TOPIC-counts")
)

func count(ctx *goka.Context[int64], _ string) error {
	ctx.SetValue(ctx.Value() + 1)
	return nil
}

func pageOf(r *http.Request) string { return r.PathValue("page") }

// showCount gets only the requests for this instance's pages.
func showCount(reader *goka.Reader[int64]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch n, found, err := reader.Get(pageOf(r)); {
		case err != nil: // its partition has just left
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case !found:
			http.Error(w, "no clicks", http.StatusNotFound)
		default:
			_, _ = fmt.Fprintln(w, n) // a client that has left needs no answer
		}
	}
}

func runInstance(ctx context.Context, c *demo.Cluster, address, stateDir string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	clicks, counts := goka.NewStream(*input, codec.String()), goka.NewTable(*input+"-counts", codec.Int64())
	settings := goka.WithPropertiesFromEnv("SHARDED_KAFKA_")
	processor, err := goka.NewProcessor(c.Brokers, goka.Define(*input+"-counter", counts).Input(goka.On(clicks, count)),
		c.With(settings, goka.WithStateDir(stateDir), goka.WithAdvertise(listener.Addr().String()))...)
	if err != nil {
		return err
	}
	reader, readerErr := goka.Local(processor, counts)
	emitter, emitterErr := goka.NewEmitter(c.Brokers, settings)
	if err := errors.Join(readerErr, emitterErr); err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.Handle("GET /clicks/{page}", web.NewRouter(processor, counts, pageOf, showCount(reader)))
	mux.HandleFunc("POST /clicks/{page}", func(w http.ResponseWriter, r *http.Request) {
		if err := emitter.EmitSync(r.Context(), clicks.Message(pageOf(r), r.UserAgent())); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	mux.Handle("/{$}", web.NewInspector(processor, emitter))
	return demo.Serve(ctx, listener, mux, emitter, processor.Run)
}

func run(ctx context.Context, c *demo.Cluster) error {
	addresses := []string{*address}
	if *brokers == "" {
		addresses = append(addresses, anyPort, anyPort)
	}
	if err := c.CreateTopics(ctx, *input); err != nil {
		return err
	}
	instances, ctx := errgroup.WithContext(ctx)
	for i, address := range addresses {
		instances.Go(func() error { return runInstance(ctx, c, address, filepath.Join(c.Dir, fmt.Sprint(i))) })
	}
	return instances.Wait()
}

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: sharded [flags]\nIt counts clicks on several instances, of which any answers for any page.")
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := demo.Run(strings.Fields(strings.ReplaceAll(*brokers, ",", " ")), run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
