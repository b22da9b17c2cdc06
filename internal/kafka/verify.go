package kafka

import (
	"context"
	"errors"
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
)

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
func (f *Fetcher) verify(ctx context.Context, feed *Feed) (err error) {
	f.noteFailedFetches()
	if f.Verify == nil || feed.verified {
		feed.verified = true
		return nil
	}
	refusal := f.Verify(ctx, feed.partition.Topic)
	f.sampledAt = time.Now() // or slow brokers would be asked for every batch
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
		err = errors.Join(err, f.fetch(other, false))
	}
	return err
}

// refetch starts the postponed feeds again, after what they were last given.
func (f *Fetcher) refetch() (err error) {
	if f.refetchAt.IsZero() || time.Now().Before(f.refetchAt) {
		return nil
	}
	f.refetchAt = time.Time{}
	for _, feed := range f.feeds {
		if _, paused := feed.state(); feed.postponed && !paused {
			err = errors.Join(err, f.fetch(feed, true))
		}
		feed.postponed = false
	}
	return err
}
