package engine

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

func openPending(t *testing.T, c *Committer, partition int32) *pendingCommit {
	return c.open(new(configOf(t, topology.Node{Inputs: make([]topology.Input, 1)}, time.Now)), nil, []record.Commit{{Partition: partition}})
}

func TestCommitsThatKeepFailingEndAtTheOutageDeadline(t *testing.T) {
	c, now := NewCommitter(testOptions, AcknowledgedWrites(nil, testOptions), func() {}), time.Unix(1, 0)
	pending, failures := openPending(t, c, 0), 0
	var err error
	for turns := 0; err == nil && turns < 100; turns++ {
		round, wait := c.Ready(now)
		now = now.Add(wait)
		if round != nil {
			now, failures = now.Add(10*time.Second), failures+1
			err = c.Done(now, round, &record.TransientError{Err: errors.New("timed out")})
		}
	}
	if err == nil || !strings.Contains(err.Error(), "WithOutageDeadline") || failures != 4 || pending.status().failure == nil {
		t.Fatalf("after %d failures: %v", failures, err)
	}
}

func TestPartitionsTakeTurnsWhenOneTransactionCannotHoldAll(t *testing.T) {
	options := testOptions
	options.Memory = 400 // a quarter is for transactions
	c, now := NewCommitter(options, Transactions(time.Second, options), func() {}), time.Unix(100, 0)
	for i, bytes := range []int64{500, 40, 60} {
		p := openPending(t, c, int32(i))
		p.committedAt = now.Add(-time.Duration(1+i) * time.Second)
		p.offer(1, p.latest.commits, true, &checkpoint{heldBytes: bytes})
	}
	first, _ := c.Ready(now)
	if len(first.Commits) != 2 || first.Commits[0].Partition != 2 || c.Done(now, first, nil) != nil {
		t.Errorf("the first round has %v", first.Commits)
	}
	if second, _ := c.Ready(now); second == nil || len(second.Commits) != 1 || second.Commits[0].Partition != 0 {
		t.Errorf("the second round is %+v", second)
	}
}

func TestTransactionsFollowTheRateDownAndUpAgain(t *testing.T) {
	const timeout = 10 * time.Second
	d, now := Transactions(timeout, testOptions), time.Unix(0, 0)
	// failuresAt fills each transaction for five minutes.
	failuresAt := func(bytesPerSecond int64) (failures int) {
		for end := now.Add(5 * time.Minute); now.Before(end); {
			bytes, began := d.limitBytes(), now
			needed := 10*time.Millisecond + time.Duration(bytes)*time.Second/time.Duration(bytesPerSecond)
			now = now.Add(min(needed, timeout))
			if d.observe(bytes, began, now, needed < timeout) {
				failures++
			}
		}
		return failures
	}
	for _, step := range []struct {
		bytesPerSecond, limit int64
		failures              int
	}{{1 << 20, 4 << 20, 1}, {16 << 10, minTransactionBytes, 2}, {100 << 20, testOptions.Memory.Cache(), 0}} {
		if failures := failuresAt(step.bytesPerSecond); failures != step.failures || d.limitBytes() != step.limit {
			t.Errorf("want %+v, got a limit of %d after %d failures", step, d.limitBytes(), failures)
		}
	}
}
