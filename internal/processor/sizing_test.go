package processor

import (
	"log/slog"
	"testing"
	"time"

	"github.com/goka/goka/internal/task"
	"github.com/goka/goka/internal/wait"
)

func TestTransactionsFollowTheRateDownAndUpAgain(t *testing.T) {
	const timeout, maxBytes = 10 * time.Second, 64 << 20
	s, now := newTransactionSizer(timeout, maxBytes, slog.New(slog.DiscardHandler)), time.Unix(0, 0)
	// failuresAt fills each transaction for five minutes.
	failuresAt := func(bytesPerSecond int64) (failures int) {
		for end := now.Add(5 * time.Minute); now.Before(end); {
			bytes, began := s.limitBytes.Load(), now
			needed := 10*time.Millisecond + time.Duration(bytes)*time.Second/time.Duration(bytesPerSecond)
			now = now.Add(min(needed, timeout))
			if s.observe(bytes, began, now, needed < timeout) {
				failures++
			}
		}
		return failures
	}
	for _, step := range []struct {
		bytesPerSecond, limit int64
		failures              int
	}{{1 << 20, 4 << 20, 1}, {16 << 10, minTransactionBytes, 2}, {100 << 20, maxBytes, 0}} {
		if failures := failuresAt(step.bytesPerSecond); failures != step.failures || s.limitBytes.Load() != step.limit {
			t.Errorf("want %+v, got a limit of %d after %d failures", step, s.limitBytes.Load(), failures)
		}
	}
}

func TestPartitionsTakeTurnsWhenOneTransactionCannotHoldAll(t *testing.T) {
	c := &committer{sizer: newTransactionSizer(time.Second, 100, nil), hurry: wait.NewSignal()}
	waiting := func(since, bytes int64) *account {
		return &account{committedAt: time.Unix(since, 0), latest: statement{parcels: []*task.Parcel{{Bytes: bytes}}}}
	}
	first, second, oversized := waiting(1, 60), waiting(2, 40), waiting(3, 500)
	if got := c.fitting([]*account{oversized, second, first}); len(got) != 2 || got[0] != first || len(c.hurry) == 0 {
		t.Errorf("the first round has %v", got)
	}
	if got := c.fitting([]*account{waiting(4, 1), oversized}); len(got) != 1 || got[0] != oversized {
		t.Errorf("the second round has %v", got)
	}
}
