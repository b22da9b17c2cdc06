package examples_test

import (
	"net/http"
	"os"
	"strings"
	"testing"
)

func TestAPaidOrderIsShippedAndShown(t *testing.T) {
	t.Parallel()
	p := example(t, "orders", "-dir", t.TempDir()).Launch()
	want := func(status int, method, path, body string) {
		t.Helper()
		if got, answer := p.Ask(method, path, body); got != status {
			t.Fatal(method, path, got, answer)
		}
	}
	says := func(path, text string) func() bool {
		return func() bool { _, body := p.Ask(http.MethodGet, path, ""); return strings.Contains(body, text) }
	}
	p.Until("it is ready", says("/readyz", "ok\n"))
	want(http.StatusNotFound, http.MethodGet, "/orders/a", "")
	want(http.StatusBadRequest, http.MethodPost, "/orders/a", "{")
	want(http.StatusAccepted, http.MethodPost, "/orders/a/address", "Dock 4")
	want(http.StatusAccepted, http.MethodPost, "/orders/a", `{"Cents":500}`)
	want(http.StatusAccepted, http.MethodPost, "/orders/a/payments", `{"Cents":500}`)
	p.Until("the order is shipped", says("/orders/a", `{"Status":"shipped","Cents":500,"PaidCents":500}`))
	p.Until("the metrics show the shipment", says("/metrics", `goka_writes_acknowledged_total{name="orders",topic="shipments"} 1`))
	if code := p.Signal(os.Interrupt); code != 0 {
		t.Error("exit", code)
	}
}
