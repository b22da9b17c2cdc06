package web

import (
	"testing"
	"time"

	"github.com/goka/goka/internal/stats"
)

func init() { stuckAfter = 3 * time.Second }

func TestAnIdlePartitionDoesNotPassForHealthyInAnOutage(t *testing.T) {
	for silence, want := range map[time.Duration]string{2 * time.Second: "ok", time.Minute: "unknown"} {
		if c, _ := diagnose(new(stats.Processor), stats.Partition{Silence: silence}); paceOf(c) != want {
			t.Errorf("after %s of silence the pace is %s", silence, paceOf(c))
		}
	}
}
