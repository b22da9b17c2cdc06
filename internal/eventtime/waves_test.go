package eventtime

import (
	"log/slog"
	"strings"
	"testing"
	"time"
)

// A join has one partition, and is sent rows by way of the topics source, hop and local.
type join struct {
	*world
	barrier *Barrier
	handled int64 // of the local inbox
}

var joinWatch = Watch{Topic: "events", Upstream: &Upstream{Stage: "join", Hops: [][]string{{"source"}, {"hop"}}, Local: []string{"local"}}}

func newJoin(t *testing.T) *join {
	j := &join{world: newWorld(t, joinWatch)}
	j.barrier, j.paused = NewBarrier(Place{Topic: "events"}, func(string) int64 { return j.handled }), true
	for _, topic := range []string{"events", "source", "hop", "local"} {
		j.at(topic, 0, 0)
	}
	return j
}

func (j *join) at(topic string, committed, end int64) {
	j.commit(own, topic, meta{Offset: committed})
	j.ends[topic][0] = end
}

// released takes a reading, and returns the first offset that must still wait.
func (j *join) released() (offset int64) {
	for j.barrier.See(j.read()); !j.barrier.Holds(offset); {
		offset++
	}
	return offset
}

func TestAQuietTableTakesOneReading(t *testing.T) {
	j := newJoin(t)
	j.at("source", 7, 7)
	j.at("events", 0, 3)
	equal(t, "released", j.released(), 3)
}

func TestAWaveFollowsTheEarlierRowsAndNoOthers(t *testing.T) {
	j := newJoin(t)
	j.at("events", 0, 3)
	j.at("source", 0, 5)
	equal(t, "with rows in the source", j.released(), 0)

	j.at("events", 0, 6) // a second wave begins
	j.at("source", 5, 9)
	j.at("hop", 0, 2)
	equal(t, "with rows in an inbox", j.released(), 0)

	j.at("source", 9, 20)
	j.at("hop", 2, 4)
	j.at("local", 0, 1)
	equal(t, "with rows in the task's own inbox", j.released(), 0)

	j.handled = 1
	equal(t, "the first wave's event is held", j.barrier.Holds(2), false)
	equal(t, "after the first wave", j.released(), 3)

	j.at("hop", 4, 30)
	equal(t, "after the second, though later rows are on their way", j.released(), 6)
}

func TestWavesAreBoundedAndNoneIsLost(t *testing.T) {
	j := newJoin(t)
	for end := range int64(10 * maxWaves) {
		j.at("events", 0, end+1)
		j.at("source", 0, end+1)
		j.released()
	}
	equal(t, "the open waves", len(j.watcher.watches[0].waves.open), maxWaves)
	j.at("local", 0, 1)
	for committed := range int64(10 * maxWaves) {
		j.at("events", 0, 10*maxWaves+committed)
		j.at("source", committed+1, 10*maxWaves)
		j.released()
	}
	j.at("events", 0, 1+20*maxWaves)
	j.released()
	equal(t, "the task's waves", len(j.barrier.pending), maxWaves)
	j.handled = 1
	equal(t, "released", j.released(), 1+20*maxWaves)
}

func TestAWaveEndsThoughALogHasLostItsEnd(t *testing.T) {
	j := newJoin(t)
	j.at("events", 0, 1)
	j.at("source", 3, 9)
	equal(t, "before", j.released(), 0)
	j.at("source", 4, 4)
	equal(t, "after", j.released(), 1)
}

// A logOfQuestions notes what a watcher asks.
type logOfQuestions struct {
	*world
	asked []string
}

func (l *logOfQuestions) Ends(topics []string) (map[string][]int64, error) {
	l.asked = append(l.asked, strings.Join(topics, " "))
	return l.world.Ends(topics)
}

func TestAJoinAsksForMoreEndsOnlyWhileItHasEvents(t *testing.T) {
	j := newJoin(t)
	questions := func(paused bool) []string {
		brokers := &logOfQuestions{world: j.world}
		_, err := j.watcher.Read(j.now, brokers, paused)
		equal(t, "the error", err, nil)
		return brokers.asked
	}
	idle, wave := []string{"events"}, []string{"events", "events hop local source"}
	equal(t, "at first", questions(false), idle)
	j.at("events", 0, 1)
	equal(t, "with an event that waits", questions(true), wave)
	j.at("events", 1, 9)
	equal(t, "with a backlog, before any event waits", questions(false), wave)
	j.at("events", 9, 9)
	questions(false)
	equal(t, "once that is committed", questions(false), idle)
}

func TestAJoinThatWaitsLongNamesTheTopic(t *testing.T) {
	j := newJoin(t)
	j.at("events", 0, 1)
	j.at("hop", 0, 1)
	var log strings.Builder
	for _, named := range []bool{false, true} {
		j.read()
		j.watcher.WarnOfStragglers(slog.New(slog.NewTextHandler(&log, nil)), time.Hour)
		equal(t, "it is named", strings.Contains(log.String(), "stage=join behind=hop"), named)
		j.now = j.now.Add(time.Minute)
	}
}
