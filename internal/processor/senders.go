package processor

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// minReadingGap bounds the requests of an instance whose tasks ask for readings all the time.
const minReadingGap = 5 * time.Millisecond

// readings is what [session.watchSenders] shares with the workers and the committer.
type readings struct {
	latest atomic.Pointer[eventtime.Reading]
	asked  atomic.Bool
	wake   wait.Signal
}

// ask has the next one taken at once.
func (r *readings) ask() {
	r.asked.Store(true)
	r.wake.Notify()
}

// watchSenders tells the workers how far the senders of the loop, the inboxes and the aligned inputs have come.
func (s *session) watchSenders(ctx context.Context) error {
	watcher, outage := eventtime.NewWatcher(s.topology.Group, s.layout.Watches), backoff.New(s.cfg)
	checkSources := s.sourceCheck(ctx)
	patience := s.first().Time.IdleTimeout + 2*watchInterval + 2*s.cfg.CommitInterval
	rest := resting{needsTime: slices.ContainsFunc(s.layout.Watches, func(w eventtime.Watch) bool { return w.Urgent })}
	for watcher != nil && s.readings.wake.Wait(ctx, rest.nap) == nil {
		workers := slices.DeleteFunc(s.owned(), func(w *worker) bool { return !w.running.Load() })
		paused, commits := slices.ContainsFunc(workers, func(w *worker) bool { return w.paused.Load() }), s.meters.commits.Load()
		urgent := s.readings.asked.Swap(false) || paused && commits != rest.commits // a task has just paused, or may wait for that commit
		rests := rest.update(time.Now(), commits, paused || !s.ready())
		if rests || len(workers) == 0 || !urgent && !rest.hasSettled(time.Now()) && !watcher.Due(time.Now(), s.cfg.CommitInterval, paused) {
			continue
		}
		rest.readAt = time.Now()
		reading, err := watcher.Read(time.Now(), brokers{ctx, s}, paused)
		if err == nil {
			err = checkSources()
		}
		if err == nil {
			s.readings.latest.Store(reading)
			for _, w := range workers {
				w.wake.Notify()
			}
			watcher.WarnOfStragglers(s.cfg.Logger, patience)
		}
		if err := outage.Tolerate(ctx, err); err != nil {
			return err
		}
		if paused {
			_ = wait.Sleep(ctx, minReadingGap) // the loop looks at ctx
		}
	}
	return nil
}

// An instance rests once it has committed nothing for restAfter. It then looks less often whether
// a reading is due. If none of its stages needs event time at once, it also takes one only every restInterval.
const (
	restAfter    = 2 * time.Second
	restNap      = 8 * eventtime.MinInterval
	restInterval = 5 * time.Second
)

// settleTime is longer than the gap between the commits of a steady load.
const settleTime = 70 * time.Millisecond

type resting struct {
	needsTime        bool
	commits          int64
	activeAt, readAt time.Time
	nap              time.Duration
}

// update is given how many commits the instance has made, and whether a task waits or starts. It reports whether a reading can be done without.
func (r *resting) update(now time.Time, commits int64, waits bool) (rests bool) {
	if waits || commits != r.commits {
		r.commits, r.activeAt = commits, now
	}
	if now.Sub(r.activeAt) < restAfter {
		r.nap = eventtime.MinInterval
		return false
	}
	r.nap = restNap
	return !r.needsTime && now.Sub(r.readAt) < restInterval
}

// hasSettled reports whether the commits since the last reading have come to an end. They may have closed
// windows, whose results would otherwise wait for the next reading, at each trip, with nothing else to do.
func (r *resting) hasSettled(now time.Time) bool {
	return r.needsTime && r.activeAt.After(r.readAt) && now.Sub(r.activeAt) > settleTime
}

// brokers implements [eventtime.Brokers].
type brokers struct {
	ctx     context.Context
	session *session
}

func (b brokers) Commits(group string) ([]record.Commit, error) {
	return kafka.NewGroup(group, b.session.admin).LatestCommits(b.ctx)
}

// Ends asks the brokers for the partitions only of topics that may have grown.
func (b brokers) Ends(topics []string) (map[string][]int64, error) {
	s := b.session
	fixed := s.inAllNodes(copartitionedNames)
	found, err := s.admin.Describe(b.ctx, slices.DeleteFunc(slices.Clone(topics), func(name string) bool { return slices.Contains(fixed, name) })...)
	if err != nil {
		return nil, err
	}
	described := maps.Clone(s.topics.described)
	maps.Copy(described, found)
	var wanted []kafka.Partition
	for _, name := range topics {
		wanted = append(wanted, described[name].AllPartitions()...)
	}
	ends, err := s.admin.EndOffsets(b.ctx, wanted)
	if err != nil {
		return nil, err
	}
	byTopic := map[string][]int64{}
	for _, name := range topics {
		byTopic[name] = ends.OfAll(described[name].AllPartitions())
	}
	return byTopic, nil
}
