package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// librdkafka retries most failed fetches without a word, and does not say which
// partition an error is about. A batch that it cannot parse is no error at all.
// So a stall is found by its effect: a feed stands still short of its log's end.

const (
	// maxStallPatience is how long a feed may stand still before it is looked into.
	maxStallPatience = 10 * time.Second
	stallLogInterval = 30 * time.Second
)

var errNothingFetched = errors.New("the brokers refuse the fetch, do not answer it, or send a batch that cannot be read")

// A standstill is a feed that has more to fetch, and has been at one offset since some time.
type standstill struct {
	feed   *Feed
	offset int64
	since  time.Time

	outage backoff.Outage // begins with the first diagnosis that fails; until then it may only have waited
}

// Stall says which partition cannot be fetched, or returns nil.
func (f *Fetcher) Stall() error {
	if stall := f.stall.Load(); stall != nil {
		return *stall
	}
	return nil
}

// StalledFor returns for how long the reader has waited in vain for records that the log is known to have. That is
// known sooner than a [Fetcher.Stall], if no answer has even mentioned them. If one has, a transaction may be open.
func (d *Feed) StalledFor(now time.Time) time.Duration {
	d.mu.Lock()
	end, since, starved := d.awaitedEnd, d.awaitedSince, len(d.queue) == 0
	d.mu.Unlock()
	if since.IsZero() || !starved {
		return 0
	}
	var answered int64
	err := d.fetcher.use(func() error {
		answered, _ = d.fetcher.lastFetch(d)
		return nil
	})
	if err != nil || answered >= end && d.fetcher.Stall() == nil {
		return 0
	}
	return max(now.Sub(since), 0)
}

// watchStalls looks into the longest standstill, one at a time. A feed that stays
// stalled until the outage deadline fails.
func (f *Fetcher) watchStalls(ctx context.Context) {
	patience := min(maxStallPatience, f.cfg.OutageDeadline/4)
	var standstills map[*Feed]standstill
	warning := rate.Sometimes{Interval: stallLogInterval}
	for wait.Sleep(ctx, patience/2) == nil {
		var longest standstill
		standstills, longest = f.findStandstills(standstills)
		var err error
		if longest.feed != nil && time.Since(longest.since) >= patience {
			if err = f.diagnose(ctx, longest); err == nil {
				delete(standstills, longest.feed)
			}
		}
		if err == nil || ctx.Err() != nil {
			f.stall.Store(nil)
			continue
		}
		warning.Do(func() { f.cfg.Logger.Warn("fetches keep failing", "error", err) })
		f.cfg.Errors.Add(err)
		f.stall.Store(&err)
		if _, err := longest.outage.Failed(time.Now(), err); err != nil {
			f.giveUp(longest.feed, err)
		}
		standstills[longest.feed] = longest
	}
}

func (f *Fetcher) findStandstills(before map[*Feed]standstill) (all map[*Feed]standstill, longest standstill) {
	all = map[*Feed]standstill{}
	for _, feed := range *f.openFeeds.Load() {
		next, paused := feed.Position()
		end, _ := f.lastFetch(feed)
		if paused || next >= max(end, feed.expected.Load()) {
			continue
		}
		s, known := before[feed]
		if !known || s.offset != next {
			s = standstill{feed: feed, offset: next, since: time.Now(), outage: backoff.Outage{Deadline: f.cfg.OutageDeadline, Brokers: f.cfg.Brokers}}
		}
		all[feed] = s
		if longest.feed == nil || s.since.Before(longest.since) {
			longest = s
		}
	}
	return all, longest
}

// diagnose returns nil for a feed that only waits: for an open transaction, or
// for its turn while others have a backlog. To tell, it fetches the partition alone.
func (f *Fetcher) diagnose(ctx context.Context, s standstill) error {
	err := f.probe(ctx, s.feed.partition, s.offset)
	if _, failed := f.lastFetch(s.feed); failed && err == nil {
		err = errNothingFetched // whatever another client gets
	}
	next, _ := s.feed.Position()
	if closed, _ := s.feed.state(); err == nil || closed || next != s.offset {
		return nil
	}
	return fmt.Errorf("cannot fetch topic %s partition %d from offset %d: %w", s.feed.partition.Topic, s.feed.partition.Number, s.offset, err)
}

// probe returns nil if a new client gets a record, or reaches the end of what is committed.
func (f *Fetcher) probe(ctx context.Context, p Partition, offset int64) error {
	cfg := f.cfg
	cfg.Memory, cfg.Logger = config.MinBudget, slog.New(slog.DiscardHandler)
	alone, err := NewFetcher(cfg, f.group, 0)
	if err != nil {
		return err
	}
	defer alone.Close()
	ctx, cancel := context.WithTimeout(ctx, min(requestTimeout, cfg.OutageDeadline/2))
	defer cancel()
	feed := alone.Open(p, offset, cancel) // its first batch or error ends the poll
	err = alone.poll(ctx)
	_, ok, feedErr := feed.Take()
	if ok {
		return nil
	}
	return cmp.Or(err, feedErr, alone.lastError, errNothingFetched)
}

func (f *Fetcher) giveUp(feed *Feed, err error) {
	if f.OnStalled != nil {
		f.OnStalled(err)
	}
	feed.fail(&record.TransientError{Err: err})
}

// lastFetch returns what the latest answer for a feed said, without a request.
// Brokers give no offsets with an error. The end is negative if it is not known.
func (f *Fetcher) lastFetch(feed *Feed) (end int64, failed bool) {
	start, end, err := f.handle.Watermarks(feed.partition.Topic, feed.partition.Number)
	if err != nil {
		return -1, false
	}
	return end, start == -1 && end <= 0
}

// withFailedPartitions names the partitions that an error may be about, which librdkafka does not.
func (f *Fetcher) withFailedPartitions(err error) error {
	const most = 5
	var refused, behind []string
	for p, feed := range f.feeds {
		name := fmt.Sprintf("topic %s partition %d", p.Topic, p.Number)
		if end, failed := f.lastFetch(feed); failed {
			refused = append(refused, name)
		} else if feed.assigned && feed.next < end {
			behind = append(behind, name)
		}
	}
	names := refused
	if len(names) == 0 {
		names = behind
	}
	if len(names) == 0 {
		return err
	}
	slices.Sort(names)
	if len(names) > most {
		names = append(names[:most], "others")
	}
	return fmt.Errorf("%s: %w", strings.Join(names, " or "), err)
}
