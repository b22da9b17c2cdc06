package stats

import (
	"errors"
	"fmt"
	"testing"
)

func TestErrorsAreBoundedAndHideCredentials(t *testing.T) {
	log := NewErrorLog(map[string]string{"sasl.username": "ann", "sasl.password": "ann's secret", "client.id": "orders"})
	for i := range 100 {
		log.Add(fmt.Errorf("failure %d", i))
	}
	for range 2 {
		log.Add(errors.New("orders: ann with ann's secret"))
	}
	got := log.Latest()
	if len(got) != maxErrors || got[0].Text != "orders: [redacted] with [redacted]" || got[0].Count != 2 || got[1].Text != "failure 99" {
		t.Error(got)
	}
}

func TestASampledCallStandsForThoseBeforeIt(t *testing.T) {
	var watch Stopwatch
	var latency Latency
	for range 1000 {
		watch.Start()
		watch.Stop(&latency)
	}
	counted := watch.calls
	for _, n := range latency.Histogram().Buckets {
		counted += n
	}
	if counted != 1000 {
		t.Error(counted)
	}
}
