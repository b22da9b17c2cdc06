// Package replica keeps local copies of changelogs that someone else writes:
// standbys, joins, lookups and views.
package replica

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/state"
	"github.com/goka/goka/storage"
)

const (
	progressInterval = 2 * time.Second

	// followPeriod is how often a follower checks its copy against the log, and notes that it is fresh.
	followPeriod = time.Minute
)

var errPeriodOver = errors.New("the period is over")

// Clients are what a copy is read with.
type Clients struct {
	Admin   *kafka.Admin
	Fetcher *kafka.Fetcher
}

// Restore reads a changelog from one offset up to another, with progress in the
// log. So it waits out any open transaction there.
func (c Clients) Restore(ctx context.Context, log *slog.Logger, p kafka.Partition, from, end int64, apply func(record.Batch) error) error {
	if from >= end {
		return nil
	}
	return Restore(ctx, log, c.Fetcher.Begin(p, from, end), apply)
}

// Restore is [Clients.Restore] for offsets that are being fetched already.
func Restore(ctx context.Context, log *slog.Logger, changes *kafka.Stretch, apply func(record.Batch) error) error {
	from, end := changes.From, changes.To
	log = log.With("topic", changes.Partition.Topic)
	began, progress := time.Now(), rate.Sometimes{Interval: progressInterval}
	progress.Do(func() { log.Info("restoring", "from", from, "to", end) })
	err := changes.Read(ctx, func(batch record.Batch) error {
		progress.Do(func() {
			log.Info("still restoring", "at", batch.Next, "to", end, "percent", min(100*(batch.Next-from)/(end-from), 100))
		})
		return apply(batch)
	})
	if err == nil {
		log.Info("restored", "offsets", end-from, "took", time.Since(began).Round(time.Millisecond))
	}
	return err
}

// A Follower copies one partition.
type Follower struct {
	Clients
	Log             *slog.Logger
	Store           storage.Store
	Topic           kafka.Topic
	Partition       int32
	DeleteRetention time.Duration
	CompactionLag   time.Duration
	TimeToLive      time.Duration
	OnCaughtUp      func()

	// A standby has none of these.
	readOnly, whole bool
	partitioner     record.Partitioner
	reporter        *reporter
	onReportFailed  func(error)
	latestStray     *atomic.Int64
	verifyTopic     func(context.Context) error // fails unless Topic is still the one of its name
	onBatch         func(record.Batch) error    // told of each once it is stored, and of an empty one at the end of a restore

	Next atomic.Int64 // the offset after all that is stored

	era       atomic.Int64              // see [localstore.Partition.Era]
	hasBegun  bool                      // it has had a period
	deletions atomic.Int64              // as in the bookmark
	keptUpAt  atomic.Pointer[time.Time] // when it last moved on, or had nothing to fetch
}

// warm reports whether the copy has caught up, and has not been rebuilt since.
func (f *Follower) warm() bool { return f.era.Load() != 0 }

// Run follows the partition until ctx ends or something fails. It may be called again.
func (f *Follower) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		err := f.followForAPeriod(ctx)
		if f.hasBegun = true; err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (f *Follower) followForAPeriod(ctx context.Context) error {
	asked, p := time.Now(), kafka.Partition{Topic: f.Topic.Name, Number: f.Partition}
	logs, err := f.Admin.Logs(ctx, f.Topic, f.Partition)
	if err != nil {
		return err
	}
	local, err := state.Open(watchedStore{f.Store, &f.era}, record.Changelog{
		Topic: p.Topic, Partition: p.Number, Partitions: f.Topic.Partitions, Log: logs[0], DeleteRetention: f.DeleteRetention,
		CompactionLag: f.CompactionLag, TimeToLive: f.TimeToLive,
		ReadOnly: f.readOnly, Whole: f.whole, Partitioner: f.partitioner,
	}, asked, f.Log)
	if err != nil {
		return err
	}
	f.publish(local.Bookmark())
	f.Next.Store(local.Next().Offset)
	apply := func(batch record.Batch) error { return f.apply(ctx, local, batch) }
	log := f.Log
	if f.warm() {
		log = slog.New(slog.DiscardHandler)
	}
	if err := f.Restore(ctx, log, p, local.Next().Offset, logs[0].End, apply); err != nil {
		return err
	}
	if err := local.CaughtUp(asked); err != nil {
		return err
	}
	if err := f.check(record.Batch{}); err != nil {
		return err
	}
	if f.hasBegun && !f.warm() && f.verifyTopic != nil { // the logs may be those of a new topic that is still being filled
		if err := f.verifyTopic(ctx); err != nil {
			return err
		}
	}
	f.era.CompareAndSwap(0, asked.UnixNano())
	f.OnCaughtUp()

	period, cancel := context.WithTimeoutCause(ctx, followPeriod, errPeriodOver)
	defer cancel()
	if err := f.Fetcher.Read(period, p, local.Next().Offset, math.MaxInt64, apply); !errors.Is(err, errPeriodOver) {
		return err
	}
	return nil
}

func (f *Follower) apply(ctx context.Context, local *state.Partition, batch record.Batch) error {
	if err := f.store(ctx, local, batch); err != nil {
		return err
	}
	if err := f.check(batch); err != nil {
		return err
	}
	if next := local.Next().Offset; f.Next.Swap(next) != next {
		f.keepsUp()
	}
	return nil
}

func (f *Follower) store(ctx context.Context, local *state.Partition, batch record.Batch) (err error) {
	var changes []record.Change
	if f.reporter == nil {
		err = local.Restore(batch, 0, nil)
	} else {
		changes, err = f.reporter.restore(local, batch)
	}
	if err != nil {
		return err
	}
	f.publish(local.Bookmark())
	if len(changes) > 0 {
		if err = f.reporter.report(ctx, changes); err != nil {
			f.onReportFailed(err) // even if it may pass, since only a new generation reports what is left
		}
	}
	return err
}

func (f *Follower) publish(mark localstore.Bookmark) {
	f.deletions.Store(mark.Deletions)
	if f.latestStray != nil {
		f.latestStray.Store(mark.StraysUntil())
	}
}

func (f *Follower) lag(ends *kafka.EndOffsets) int64 {
	return max(ends.Of(f.Topic.Name, f.Partition)-f.Next.Load(), 0)
}

func (f *Follower) keepsUp() { f.keptUpAt.Store(new(time.Now())) }

func (f *Follower) check(batch record.Batch) error {
	if f.onBatch == nil {
		return nil
	}
	return f.onBatch(batch)
}

// A watchedStore warns readers off before a copy is emptied to be rebuilt.
type watchedStore struct {
	storage.Store
	era *atomic.Int64
}

func (s watchedStore) DeleteRange(from, to []byte) error {
	s.era.Store(0)
	return s.Store.DeleteRange(from, to)
}
