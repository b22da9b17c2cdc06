package web_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/web"
)

func Example() {
	clicks := goka.NewStream("clicks", codec.String())
	g := goka.Stateless("reader").Input(goka.On(clicks, func(*goka.Context[goka.None], string) error { return nil }))
	processor, err := goka.NewProcessor([]string{"localhost:9092"}, g)
	if err != nil {
		log.Panic(err)
	}

	mux := http.NewServeMux()
	mux.Handle("/healthz", web.Healthz(processor))
	mux.Handle("/readyz", web.Readyz(processor))
	mux.Handle("/debug/goka/", web.NewInspector(processor))

	for _, path := range []string{"/healthz", "/readyz"} {
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Print(answer.Code, " ", answer.Body)
	}
	// Output:
	// 200 ok
	// 503 processor reader: it is not running
}
