package backoff

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"
)

var errDown = errors.New("down")

func TestDelaysGrowToASecondUntilTheDeadline(t *testing.T) {
	o, start := Outage{Deadline: time.Minute}, time.Unix(1, 0)
	for _, step := range []struct{ after, want time.Duration }{
		{0, 20 * time.Millisecond}, {time.Second, 270 * time.Millisecond}, {59 * time.Second, time.Second},
	} {
		if delay, err := o.Failed(start.Add(step.after), errDown); delay != step.want || err != nil {
			t.Errorf("after %s: %s, %v", step.after, delay, err)
		}
	}
	end := start.Add(time.Minute)
	if _, err := o.Failed(end, errDown); !errors.Is(err, errDown) || strings.Contains(err.Error(), "brokers") {
		t.Errorf("at the deadline: %v", err)
	}
	o.Excuse(time.Second)
	if _, err := o.Failed(end, errDown); err != nil {
		t.Errorf("with a second excused: %v", err)
	}
	o.Over()
	if o.Ongoing() {
		t.Error("it goes on after a success")
	}
}

func TestAFailureAfterCancellationIsNotLogged(t *testing.T) {
	var log strings.Builder
	o := Outage{Deadline: time.Minute, Log: slog.New(slog.NewTextHandler(&log, nil))}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := o.Endure(ctx, errDown); !errors.Is(err, context.Canceled) || !errors.Is(err, errDown) || log.Len() > 0 {
		t.Errorf("%v, and logged %q", err, log.String())
	}
	if err := o.Endure(t.Context(), errDown); err != nil || log.Len() == 0 {
		t.Errorf("without cancellation: %v, and logged %q", err, log.String())
	}
}
