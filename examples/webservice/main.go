// Webservice counts clicks over HTTP, with an emitter, a processor and a view.
// It prints its address, and runs until it is interrupted.
//
//	curl -X POST $ADDRESS/clicks/some-page
//	curl $ADDRESS/clicks/some-page
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/examples/internal/demo"
)

var (
	clicks = goka.NewStream("clicks", codec.String())
	counts = goka.NewTable("web-table", codec.Int64())
)

func graph() *goka.Graph[int64] {
	return goka.Define("web", counts).Input(goka.On(clicks, func(ctx *goka.Context[int64], _ string) error {
		ctx.SetValue(ctx.Value() + 1)
		return nil
	}))
}

func routes(send func(context.Context, goka.Message) error, view *goka.View[int64]) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /clicks/{page}", func(w http.ResponseWriter, r *http.Request) {
		if err := send(r.Context(), clicks.Message(r.PathValue("page"), r.UserAgent())); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.WriteHeader(http.StatusAccepted)
	})
	mux.HandleFunc("GET /clicks/{page}", func(w http.ResponseWriter, r *http.Request) {
		n, _, err := view.Get(r.PathValue("page"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, n) // a client that has left needs no answer
	})
	return mux
}

func serve(ctx context.Context, c *demo.Cluster) error {
	emitter, emitterErr := goka.NewEmitter(c.Brokers, c.Options...)
	processor, processorErr := goka.NewProcessor(c.Brokers, graph(), c.With()...)
	view, viewErr := goka.NewView(c.Brokers, counts, c.With()...)
	if err := errors.Join(emitterErr, processorErr, viewErr, c.CreateTopics(ctx, clicks.Name())); err != nil {
		return err
	}
	return demo.Serve(ctx, demo.AnyPort, routes(emitter.EmitSync, view), emitter, processor.Run, view.Run)
}

func main() { demo.Main(serve) }
