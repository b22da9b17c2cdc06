// Tracing carries an OpenTelemetry trace through a graph, with middleware.
package main

import (
	"context"
	"fmt"
	"os"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/demo"
)

// traced gives each message a span, as a child of the one in its headers, and
// passes that span on to the handler's context and to all that it emits.
func traced(tracer trace.Tracer) goka.Middleware {
	var format propagation.TraceContext
	return func(e goka.Event, next func() error) error {
		incoming, outgoing := propagation.MapCarrier{}, propagation.MapCarrier{}
		for _, h := range e.Headers() {
			incoming[h.Key] = string(h.Value)
		}
		ctx, span := tracer.Start(format.Extract(e.Context(), incoming), "process "+e.Topic(), trace.WithSpanKind(trace.SpanKindConsumer))
		defer span.End()
		e.SetContext(ctx)
		format.Inject(ctx, outgoing)
		for key, value := range outgoing {
			e.SetHeader(key, []byte(value))
		}
		err := next()
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		return err
	}
}

var (
	requests = goka.NewStream("requests", codec.String())
	replies  = goka.NewStream("replies", codec.String())

	sample = requests.Message("k", "hello").WithHeader("traceparent", []byte("00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"))
)

func graph(tracer trace.Tracer) *goka.Graph[goka.None] {
	report := func(ctx *goka.Context[goka.None], _ string) error {
		fmt.Println(ctx.Topic(), "is in trace", trace.SpanContextFromContext(ctx.Context()).TraceID())
		return nil
	}
	reply := func(ctx *goka.Context[goka.None], text string) error {
		ctx.Emit(replies.Message(ctx.Key(), text))
		return report(ctx, text)
	}
	return goka.Stateless("tracing").Input(goka.On(requests, reply), goka.On(replies, report)).Output(replies).Use(traced(tracer))
}

func run(ctx context.Context, c *demo.Cluster) error {
	if err := c.Send(ctx, []string{requests.Name(), replies.Name()}, []goka.Message{sample}); err != nil {
		return err
	}
	provider := sdk.NewTracerProvider() // a real service gives it an exporter
	p, err := goka.NewProcessor(c.Brokers, graph(provider.Tracer("example")), c.Options...)
	if err != nil {
		return err
	}
	return c.RunUntilCaughtUp(ctx, p.Run, "tracing", requests.Name(), replies.Name())
}

func main() {
	if err := demo.Run(nil, run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
