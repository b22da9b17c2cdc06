package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
)

func TestMain(m *testing.M) { kafkatest.Main(m, main) }

func TestClicksAreCounted(t *testing.T) {
	tt := gokatest.New(t)
	gokatest.Start(tt, graph())
	handler := routes(func(_ context.Context, m goka.Message) error { return tt.Try(m) }, gokatest.View(tt, counts))
	answer := httptest.NewRecorder()
	for _, method := range []string{http.MethodPost, http.MethodPost, http.MethodGet} {
		handler.ServeHTTP(answer, httptest.NewRequest(method, "/clicks/home", nil))
	}
	if answer.Body.String() != "2\n" {
		t.Error(answer.Body)
	}
}

func TestTheProgram(t *testing.T) {
	p := kafkatest.Program(t).Launch()
	p.Ask(http.MethodPost, "/clicks/home", "")
	p.Until("the view has the click", func() bool { _, n := p.Ask(http.MethodGet, "/clicks/home", ""); return n == "1\n" })
	if code := p.Signal(os.Interrupt); code != 0 {
		t.Error("exit", code)
	}
}
