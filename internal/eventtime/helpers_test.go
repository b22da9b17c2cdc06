package eventtime

import (
	"reflect"
	"testing"
	"time"

	"github.com/goka/goka/internal/record"
)

const own = "own" // the group under test

// A world is brokers and a wall clock, which a test sets by hand.
type world struct {
	t       *testing.T
	now     time.Time
	held    bool
	paused  bool
	commits map[string]map[Place]record.Commit
	ends    map[string][]int64
	watcher *Watcher
}

func newWorld(t *testing.T, watches ...Watch) *world {
	return &world{
		t: t, now: time.UnixMilli(1e12), watcher: NewWatcher(own, watches),
		commits: map[string]map[Place]record.Commit{}, ends: map[string][]int64{},
	}
}

func (w *world) Commits(group string) (commits []record.Commit, err error) {
	for _, c := range w.commits[group] {
		commits = append(commits, c)
	}
	return commits, nil
}

func (w *world) Ends(topics []string) (map[string][]int64, error) {
	ends := map[string][]int64{}
	for _, topic := range topics {
		ends[topic] = w.ends[topic]
	}
	return ends, nil
}

// commit gives a topic one partition for each metadata, and has the group caught up with all of them.
func (w *world) commit(group, topic string, each ...record.Metadata) {
	if w.commits[group] == nil {
		w.commits[group] = map[Place]record.Commit{}
	}
	w.ends[topic] = nil
	for i, m := range each {
		w.commits[group][Place{topic, int32(i)}] = record.Commit{Topic: topic, Partition: int32(i), Offset: m.Offset, Metadata: m.Encode()}
		w.ends[topic] = append(w.ends[topic], m.Offset)
	}
}

func (w *world) read() *Reading {
	r, err := w.watcher.Read(w.now, w, w.paused)
	if err != nil {
		w.t.Fatal(err)
	}
	return r
}

// clock returns that of partition 0, with an idle timeout of a minute.
func (w *world) clock(config Config, roles ...Role) *Clock {
	config.IdleTimeout, config.FutureBound, config.Roles = time.Minute, time.Minute, roles
	config.Now, config.Held = func() time.Time { return w.now }, func() bool { return w.held }
	c := New(config)
	c.SawEnds(w.now, func(int) bool { return true })
	return c
}

// show gives a clock a reading, when it has handled all its inputs up to an offset.
func (w *world) show(c *Clock, handled int64) (urgent bool) {
	c.SawSenders(w.read(), c.Progress())
	c.Follow(func(int) int64 { return handled })
	_, urgent = c.Update(record.Never)
	return urgent
}

// wait lets time pass, in which the clock's inputs are caught up.
func (w *world) wait(c *Clock, d time.Duration) {
	c.SawEnds(w.now, func(int) bool { return false })
	w.now = w.now.Add(d)
	c.SawEnds(w.now, func(int) bool { return false })
	c.Update(record.Never)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
