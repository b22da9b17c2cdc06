package main

import (
	"testing"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/goleak"

	"github.com/goka/goka/gokatest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEachSpanIsTheChildOfTheOneBefore(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	tt := gokatest.New(t)
	gokatest.Start(tt, graph(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder)).Tracer("test")))
	tt.Send(sample)
	if spans := recorder.Ended(); len(spans) != 2 || spans[0].Parent().SpanID().String() != "0123456789abcdef" ||
		spans[1].Parent().SpanID() != spans[0].SpanContext().SpanID() {
		t.Error(spans)
	}
}

func Example() {
	main()
	// Output:
	// requests is in trace 0123456789abcdef0123456789abcdef
	// replies is in trace 0123456789abcdef0123456789abcdef
}
