package kafka

import (
	"errors"
	"slices"
	"time"
)

// All partitions come through one queue of librdkafka's, which fetches no more while that is full.
// So the cheapest way to wait for a full feed is to leave the queue alone. If that would starve another feed,
// the full one is paused. To stop its partition drops what librdkafka holds of it, so the feed
// first takes that too, beyond its share, for as long as the budget has room.

// patience is how long a full feed may hold up one that has run dry.
const patience = 10 * time.Millisecond

// throttle follows each run that a feed is given.
func (f *Fetcher) throttle(feed *Feed) error {
	for since, held := time.Now(), feed.bytes.Load(); feed.full() && !slices.Contains(f.pausing, feed); {
		waited := time.Since(since)
		seemsSlow := waited >= patience || feed.slow.Load() || time.Since(f.slowAt) < 10*patience // as its neighbours are
		if waited > 10*patience && f.attend.Load() || waited > time.Second || seemsSlow && f.starving(feed) {
			if waited >= patience && feed.bytes.Load() >= held {
				f.slowAt = time.Now()
			}
			feed.pause()
			f.pausing = append(f.pausing, feed)
			break
		}
		f.awaitReader()
	}
	if f.heldBytes.Load() <= f.limitBytes() {
		f.stuckBytes = 0
		return nil
	}
	err := f.finishPauses()
	f.awaitRoom()
	return err
}

// awaitRoom is for messages so large that one for each feed is over the budget. It lets
// other feeds starve, but only while the readers are taking what there is.
func (f *Fetcher) awaitRoom() {
	allowed := max(f.limitBytes(), f.stuckBytes) + 2*f.batchBytes*int64(len(f.feeds))
	for held, since := f.heldBytes.Load(), time.Now(); held > allowed; held = f.heldBytes.Load() {
		if time.Since(since) > time.Second {
			f.stuckBytes = held + f.budgetBytes
			return
		}
		f.awaitReader()
	}
}

func (f *Fetcher) awaitReader() {
	f.noteFailedFetches()
	select {
	case <-f.taken:
	case <-time.After(patience):
	}
}

func (f *Fetcher) limitBytes() int64 {
	if f.SpareBytes == nil {
		return f.budgetBytes
	}
	return f.budgetBytes + f.SpareBytes()
}

func (f *Fetcher) starving(except *Feed) bool {
	for _, feed := range f.feeds {
		if feed != except && feed.bytes.Load() == 0 {
			return true
		}
	}
	return false
}

// finishPauses stops the partitions of the feeds that are still paused.
func (f *Fetcher) finishPauses() (err error) {
	for _, feed := range f.pausing {
		if _, paused := feed.state(); paused {
			err = errors.Join(err, f.fetch(feed, false))
		}
	}
	f.pausing = nil
	return err
}
