package main

import (
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/goka/goka/gokatest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEachSilenceRaisesOneAlert(t *testing.T) {
	tt := gokatest.New(t, gokatest.WithPartitions(2))
	gokatest.Start(tt, graph())
	after := func(d time.Duration, want ...string) {
		t.Helper()
		tt.Advance(d)
		var got []string
		for _, alert := range gokatest.Records(tt, alerts) {
			got = append(got, alert.Key)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("alerts for %q, want %q", got, want)
		}
	}

	tt.Send(reports.Message("pump", "ok"), reports.Message("fan", "ok"), reports.Message("oven", "ok"))
	after(patience - time.Millisecond)
	tt.Send(reports.Message("fan", "ok"), reports.Message("oven", switchedOff))
	tt.Crash()
	after(time.Millisecond, "pump")
	after(patience, "pump", "fan")
	after(time.Hour, "pump", "fan")

	tt.Send(reports.Message("pump", "back"))
	after(patience, "pump", "fan", "pump")
}

func Example() {
	main()
	// Output:
	// freezer: silent for 2s, after reporting "-11 C"
}
