package processor

import (
	"testing"
	"time"

	"github.com/goka/goka/internal/stats"
)

func TestOnlyAWaitForTheBrokersMakesAProcessorUnready(t *testing.T) {
	for waitingFor, want := range map[string]string{
		stats.ForOutputs:     "partition 3 has waited for its outputs for 1m0s",
		stats.ForChangelog:   "partition 3 has waited for its changelog for 1m0s",
		stats.ForTransaction: "partition 3 has waited for its transaction for 1m0s",
		stats.ForRetry:       "",
		stats.ForJobs:        "",
	} {
		brief := stats.Partition{Number: 2, WaitingFor: waitingFor, UnmarkedFor: time.Second}
		long := stats.Partition{Number: 3, WaitingFor: waitingFor, UnmarkedFor: time.Minute}
		if got := heldUp([]stats.Partition{brief, long}); got != want {
			t.Errorf("waiting for %s: got %q, want %q", waitingFor, got, want)
		}
	}
}
