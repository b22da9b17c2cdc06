package eventtime

import (
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/goka/goka/internal/record"
)

// Readings are taken once in a commit interval, within these bounds. They come sooner while a task is paused for them,
// and as often as may be while that helps.
const (
	MinInterval    = 25 * time.Millisecond
	pausedInterval = 200 * time.Millisecond
	maxInterval    = time.Second
)

// Brokers answer what a [Watcher] asks.
type Brokers interface {
	// Commits returns all of a group's latest.
	Commits(group string) ([]record.Commit, error)
	// Ends returns those of all partitions of some topics.
	Ends(topics []string) (map[string][]int64, error)
}

// A Watcher takes the readings for all tasks of an instance. One goroutine uses it.
type Watcher struct {
	group   string
	watches []watched
	parsed  map[string]*record.Metadata // most commits are the same as in the last reading

	// These say when the last reading was taken, and when one last showed a paused input, and a change in any commit.
	readAt, pausedAt, movedAt time.Time
}

// watched is a watch with what its readings have shown.
type watched struct {
	Watch
	report   Report
	heldAt   time.Time // since when the slowest sender has held the watermark
	warnings *rate.Sometimes
	waves    *waves // nil unless it has an Upstream
}

// NewWatcher returns nil if there is nothing to watch.
func NewWatcher(group string, watches []Watch) *Watcher {
	if len(watches) == 0 {
		return nil
	}
	w := &Watcher{group: group}
	for _, watch := range watches {
		w.watches = append(w.watches, watched{Watch: watch, warnings: &rate.Sometimes{Interval: time.Minute}, waves: newWaves(watch)})
	}
	return w
}

// Due reports whether it is time for a reading. paused says that a task of this instance waits for one.
func (w *Watcher) Due(now time.Time, commitInterval time.Duration, paused bool) bool {
	interval := min(commitInterval, maxInterval)
	if paused {
		interval = min(interval, pausedInterval)
	}
	// An input of any instance may soon pause again, and then waits for this one's reading too.
	isAwaited := paused || now.Sub(w.pausedAt) < maxInterval
	return now.Sub(w.readAt) >= interval || isAwaited && now.Sub(w.movedAt) < maxInterval
}

// Read takes a reading. paused is as for [Watcher.Due].
func (w *Watcher) Read(now time.Time, brokers Brokers, paused bool) (*Reading, error) {
	w.readAt = now
	r := &Reading{Began: now, group: w.group, reports: map[string]Report{}, credits: map[string][]credit{}, passed: map[string]*wave{}}
	notes, err := w.readNotes(brokers, paused)
	if err != nil {
		return nil, err
	}
	if r.commits, err = w.readCommits(brokers); err != nil {
		return nil, err
	}
	if r.ends, err = brokers.Ends(w.topics(r.commits, notes)); err != nil {
		return nil, err
	}
	credits := map[*Pacer]credit{}
	for i := range w.watches {
		watch := &w.watches[i]
		report := r.sum(&watch.Watch)
		if report.Slowest != watch.report.Slowest || report.Idle || watch.heldAt.IsZero() {
			watch.heldAt = now
		}
		r.reports[watch.Topic], watch.report = report, report
		if watch.waves != nil {
			r.passed[watch.Topic] = watch.waves.see(notes[watch.Topic], r)
		}
		for _, p := range watch.Pacers {
			if _, known := credits[p]; !known {
				credits[p] = r.credit(p)
			}
			r.credits[watch.Topic] = append(r.credits[watch.Topic], credits[p])
		}
	}
	for _, c := range r.commits[w.group] {
		if _, isPaced := r.credits[c.Topic]; isPaced && c.Lead.Paused {
			r.hasPaused, w.pausedAt = true, now
		}
	}
	return r, nil
}

// readNotes returns the ends of those streams of joins that may have events to release. An idle app has none, and asks nothing.
func (w *Watcher) readNotes(brokers Brokers, paused bool) (map[string][]int64, error) {
	var streams []string
	for _, watch := range w.watches {
		if watch.waves != nil && (paused || watch.waves.lagging) {
			streams = append(streams, watch.Topic)
		}
	}
	if len(streams) == 0 {
		return nil, nil
	}
	return brokers.Ends(streams)
}

func (w *Watcher) readCommits(brokers Brokers) (map[string]map[Place]commit, error) {
	all, parsed := map[string]map[Place]commit{}, make(map[string]*record.Metadata, len(w.parsed))
	for _, group := range w.groups() {
		commits, err := brokers.Commits(group)
		if err != nil {
			return nil, err
		}
		all[group] = make(map[Place]commit, len(commits))
		for _, c := range commits {
			m := w.parsed[c.Metadata]
			if m == nil {
				fresh, _, _ := record.ParseMetadata(c.Metadata) // what cannot be read is reported by the sender's own task
				m, w.movedAt = &fresh, w.readAt
			}
			if parsed[c.Metadata] = m; m.Offset != c.Offset {
				m = noMetadata
			}
			p := Place{c.Topic, c.Partition}
			all[group][p] = commit{Place: p, Metadata: m, offset: c.Offset}
		}
	}
	w.parsed = parsed
	return all, nil
}

func (w *Watcher) groups() (groups []string) {
	for _, watch := range w.watches {
		if len(watch.Senders) == 0 {
			groups = append(groups, w.group)
		}
		for _, s := range watch.Senders {
			if s.Kind == Group {
				groups = append(groups, s.Name)
			} else {
				groups = append(groups, w.group)
			}
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// topics returns those whose ends a reading needs.
func (w *Watcher) topics(commits map[string]map[Place]commit, notes map[string][]int64) (topics []string) {
	listed := map[*Pacer]bool{} // its inputs all have it, and a pattern can make those a thousand
	for _, watch := range w.watches {
		if watch.waves != nil {
			topics = append(topics, watch.waves.topics(notes[watch.Topic])...)
		}
		for _, p := range watch.Pacers {
			if !listed[p] {
				listed[p], topics = true, append(append(topics, p.Topic), p.Inputs...)
			}
		}
		for _, s := range watch.Senders {
			switch topics = append(topics, watch.Topic); s.Kind {
			case Inlet:
				topics = append(topics, s.Roots...)
			case Group:
				topics = append(topics, inputsOf(commits[s.Name])...)
			default:
				topics = append(topics, s.Name)
			}
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// WarnOfStragglers speaks up once a sender has stood still for longer than it takes to become idle, and once a join has long waited for its table.
func (w *Watcher) WarnOfStragglers(log *slog.Logger, patience time.Duration) {
	for _, watch := range w.watches {
		if watch.waves != nil {
			watch.waves.explainWait(log, w.readAt)
		}
		report := watch.report
		switch {
		case !watch.Ordered || len(watch.Senders) == 0 || w.readAt.Sub(watch.heldAt) < patience:
		case report.Straggler.Topic == "":
			var groups []string
			for _, s := range watch.Senders {
				groups = append(groups, s.Name)
			}
			watch.warnings.Do(func() {
				log.Warn("the watermark waits for a group that has no commits", "input", watch.Topic, "groups", groups)
			})
		case report.Slowest < report.Fastest || report.Fastest == 0:
			watch.warnings.Do(func() {
				log.Warn("the watermark waits for a sender that does not advance", "input", watch.Topic,
					"senderTopic", report.Straggler.Topic, "senderPartition", report.Straggler.Partition, "eventTime", record.Time(report.Slowest))
			})
		}
	}
}
