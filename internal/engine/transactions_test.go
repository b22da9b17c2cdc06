package engine

import (
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestTransactionsFindTheSizeThatCommitsInTime(t *testing.T) {
	const timeout, bytesPerSecond = 10 * time.Second, 1 << 20
	for _, overhead := range []time.Duration{0, timeout / 10, timeout / 4, timeout / 3} {
		d, now := Transactions(timeout, testOptions), time.Now()
		d.observe(2*minTransactionBytes, now.Add(-timeout), now, false)
		if d.limitBytes() != minTransactionBytes {
			t.Fatalf("after a timeout the limit is %d", d.limitBytes())
		}
		for range 200 {
			bytes, began := d.limitBytes(), now
			took := overhead + time.Duration(bytes)*time.Second/bytesPerSecond
			if took > timeout/2 {
				t.Fatalf("with an overhead of %s, a transaction has grown to take %s", overhead, took)
			}
			now = now.Add(took)
			d.observe(bytes, began, now, true)
		}
		if limit := d.limitBytes(); limit < bytesPerSecond/2 {
			t.Errorf("with an overhead of %s, the limit stays at %d bytes", overhead, limit)
		}
	}
}

func TestASlowTransactionThatCannotShrinkIsLogged(t *testing.T) {
	var log strings.Builder
	options, now := testOptions, time.Now()
	options.Logger = slog.New(slog.NewTextHandler(&log, nil))
	Transactions(10*time.Second, options).observe(minTransactionBytes, now.Add(-6*time.Second), now, true)
	if !strings.Contains(log.String(), "raise transaction.timeout.ms") {
		t.Errorf("the log has %q", log.String())
	}
}
