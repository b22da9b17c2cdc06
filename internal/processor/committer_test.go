package processor

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/task"
)

func TestCommitsThatKeepFailingEndAtTheOutageDeadline(t *testing.T) {
	cfg := config.Config{CommitInterval: time.Second, OutageDeadline: 30 * time.Second, Logger: slog.New(slog.DiscardHandler)}
	for range 50 { // the committer picks at random among the tickers that are ready
		synctest.Test(t, func(t *testing.T) {
			failures := 0
			c := newCommitter(cfg, new(meters), func(_ context.Context, _ []*task.Parcel, commits []record.Commit) error {
				if commits[0].Offset == 0 {
					return nil
				}
				<-time.After(10 * time.Second) // on the bubble's clock
				failures++
				return &record.TransientError{Err: errors.New("timed out")}
			})
			result := make(chan error)
			go func() { result <- c.run(t.Context()) }()
			a := c.open(t.Context(), stats.NewMeter(1, nil, nil), []record.Commit{{Offset: 0}})
			if err := a.sync(t.Context(), nil); err != nil {
				t.Fatal(err)
			}
			a.mark([]record.Commit{{Offset: 1}}, true)
			if err := <-result; !strings.Contains(err.Error(), "WithOutageDeadline") || failures != 4 {
				t.Fatalf("after %d failures: %v", failures, err)
			}
		})
	}
}
