package kafka

import (
	"context"
	"time"

	"github.com/goka/goka/internal/record"
)

// When a topic is deleted and created anew, librdkafka goes on in the new one at
// the old offset, and its messages do not say so. But a fetch fails in between,
// and the next one waits for errorBackoff. So after any failed fetch the topic is
// verified before more of it is passed on.

const (
	errorBackoff   = 100 * time.Millisecond
	sampleInterval = errorBackoff / 3

	// To look for failed fetches all the time is most of what many idle feeds cost. So with that many, a fetcher
	// that has had no records for restAfter leaves off, and has each topic verified when records come again.
	manyFeeds = 32
	restAfter = 2 * time.Second
)

// pollTimeout returns how long the next poll may wait.
func (f *Fetcher) pollTimeout() time.Duration {
	switch {
	case len(f.pausing) > 0 || f.turns.stopping:
		return 0
	case f.turns.ahead > 0:
		return turnPoll
	case len(f.feeds) >= manyFeeds && f.refetchAt.IsZero() && time.Since(f.passedAt) > restAfter:
		return time.Second
	default:
		return idlePoll
	}
}

// noteFailedFetches must be called more often than errorBackoff. If it was not,
// it may have missed one.
func (f *Fetcher) noteFailedFetches() {
	elapsed := time.Since(f.sampledAt)
	if f.Verify == nil || elapsed < sampleInterval {
		return
	}
	f.sampledAt = time.Now()
	for _, feed := range f.feeds {
		if feed.verified {
			_, failed := f.lastFetch(feed)
			feed.verified = !failed && elapsed < errorBackoff
		}
	}
}

// verify comes before a feed is given what was fetched for it. Unless the feed
// is verified afterwards, all feeds of its topic have stopped: until
// [Fetcher.refetch] if the refusal may pass, or else for good.
func (f *Fetcher) verify(ctx context.Context, feed *Feed) error {
	f.noteFailedFetches()
	f.passedAt = time.Now()
	if f.Verify == nil || feed.verified {
		feed.verified = true
		return nil
	}
	refusal := f.Verify(ctx, feed.partition.Topic)
	f.sampledAt = time.Now() // or slow brokers would be asked for every batch
	var refused []*Feed
	for _, other := range f.feeds {
		if other.partition.Topic != feed.partition.Topic {
			continue
		}
		other.verified = refusal == nil
		if refusal == nil {
			continue
		}
		if record.IsTransient(refusal) {
			other.postponed = true
			f.refetchAt = time.Now().Add(errorBackoff)
		} else {
			other.fail(refusal)
		}
		refused = append(refused, other)
	}
	return f.fetchAll(refused, false)
}

// refetch starts the postponed feeds again, after what they were last given.
func (f *Fetcher) refetch() error {
	if f.refetchAt.IsZero() || time.Now().Before(f.refetchAt) {
		return nil
	}
	f.refetchAt = time.Time{}
	var due []*Feed
	for _, feed := range f.feeds {
		if _, paused := feed.state(); feed.postponed && !paused {
			due = append(due, feed)
		}
		feed.postponed = false
	}
	return f.fetchAll(due, true)
}
