package eventtime

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka/internal/record"
)

type meta = record.Metadata

func TestAReadingFindsTheSlowestSender(t *testing.T) {
	loop, source, writer := []Sender{{Kind: LoopInput, Name: "a"}}, []Sender{{Kind: Source, Name: "a"}}, []Sender{{Kind: Group, Name: "writer"}}
	inlet := func(hasTimers bool) []Sender {
		return []Sender{{Kind: Inlet, Name: "inlet", Table: "table", Partitions: 2, HasTimers: hasTimers, Roots: []string{"a"}}}
	}
	stage := func(m meta, reached int64, idle bool) meta {
		m.OfApp, m.Inlets = true, []record.Inlet{{Name: "inlet", Reached: reached, Idle: idle}}
		return m
	}
	type topics = map[string][]meta
	for name, c := range map[string]struct {
		senders []Sender
		commits topics
		unread  string // a topic whose first partition has a message after its commit
		slowest int64
		idle    bool
	}{
		"a loop, by its inputs' own times": {senders: loop, commits: topics{"a": {{EventTime: 5, Watermark: 1}, {EventTime: 7}}}, slowest: 5},
		"a loop with an idle sender":       {senders: loop, commits: topics{"a": {{EventTime: 5, Idle: true}, {EventTime: 7}}}, slowest: 7},
		"a loop with only idle senders":    {senders: loop, commits: topics{"a": {{EventTime: 7, Idle: true}, {EventTime: 5, Idle: true}}}, slowest: 7, idle: true},
		"a sender that was idle":           {senders: loop, commits: topics{"a": {{EventTime: 5, Idle: true}, {EventTime: 7}}}, unread: "a", slowest: 5},
		"a sender with a backlog":          {senders: loop, commits: topics{"a": {{EventTime: 5, Watermark: 2, Backlog: "b"}}}, slowest: 2},
		"a sender that does not exist":     {senders: loop},
		"an aligned sender": {
			senders: []Sender{{Kind: LoopInput, Name: "a", Watched: true}}, commits: topics{"a": {{EventTime: 5, Reached: 3}}}, slowest: 3,
		},
		"an open loop with messages left": {
			senders: append(loop, Sender{Kind: OpenLoop, Name: "in"}), commits: topics{"a": {{EventTime: 5}}, "in": {{Reached: 3}, {Reached: 1}}}, unread: "in", slowest: 3,
		},

		"a source, by its watermark":    {senders: source, commits: topics{"a": {{EventTime: 5, Watermark: 6}, {Watermark: 8}}}, slowest: 6},
		"a stage":                       {senders: inlet(false), commits: topics{"table": {stage(meta{}, 7, false), stage(meta{}, 5, false)}}, slowest: 5},
		"a stage that is partly idle":   {senders: inlet(false), commits: topics{"table": {stage(meta{}, 7, false), stage(meta{}, 5, true)}}, slowest: 5},
		"a stage that has yet to start": {senders: inlet(false), commits: topics{"table": {stage(meta{}, 7, false)}}},
		"an idle stage":                 {senders: inlet(false), commits: topics{"a": {{}}, "table": {stage(meta{}, 7, true), stage(meta{}, 7, true)}}, slowest: 7, idle: true},
		"an idle stage whose root has more": {
			senders: inlet(false), commits: topics{"a": {{}}, "table": {stage(meta{}, 7, true), stage(meta{}, 7, true)}}, unread: "a", slowest: 7,
		},
		"a stage with timers to fire": {
			senders: inlet(true), commits: topics{"table": {stage(meta{Watermark: 7, TimerLag: 3}, 7, true), stage(meta{Watermark: 7}, 7, true)}}, slowest: 4,
		},
		"a stage with timers and a slower inlet": {
			senders: inlet(true), commits: topics{"table": {stage(meta{Watermark: 2}, 7, false), stage(meta{Watermark: 7}, 7, false)}}, slowest: 2,
		},

		"a writer with timers to fire": {senders: writer, commits: topics{"a": {{Watermark: 7, TimerLag: 3, Idle: true}}, "b": {{Watermark: 6}}}, slowest: 4},
		"an app in version 1, whose stages have their own epochs": {senders: writer, slowest: 3, commits: topics{
			"a":     {{Watermark: 7, Stage: record.Stage{Name: "sources"}}},
			"inbox": {{Watermark: 3, Epoch: 1, Stage: record.Stage{Table: "one"}}},
			"other": {{Watermark: 5, Epoch: 4, Stage: record.Stage{Table: "two"}}},
		}},
		"an app in version 2, by its chained stage": {senders: writer, slowest: 3, commits: topics{
			"tasks": {{OfApp: true, Epoch: 2, Tasks: 1}},
			"a":     {{OfApp: true, Epoch: 2, Watermark: 7}, {OfApp: true, Epoch: 2, Watermark: 8}},
			"table": {stage(meta{Epoch: 2, Watermark: 5, TimerLag: 2}, 5, false)},
		}},
		"an app with a removed stage and its inbox": {senders: writer, slowest: 7, commits: topics{
			"tasks": {{OfApp: true, Epoch: 2, Tasks: 1}},
			"a":     {{OfApp: true, Epoch: 2, Watermark: 7}},
			"table": {stage(meta{Epoch: 1, Watermark: 3}, 3, false)},
			"inbox": {{Epoch: 1, Watermark: 2, Stage: record.Stage{Table: "table"}}},
		}},
		"an idle app, whose table has records after its tail": {senders: writer, unread: "table", slowest: 7, idle: true, commits: topics{
			"tasks": {{OfApp: true, Epoch: 2, Tasks: 1}},
			"a":     {{OfApp: true, Epoch: 2, Watermark: 7, Idle: true}},
			"table": {stage(meta{Epoch: 2, Watermark: 7, Idle: true}, 7, true)},
		}},
	} {
		w, group := newWorld(t, Watch{Topic: "in", Senders: c.senders}), own
		if c.senders[0].Kind == Group {
			group = "writer"
		}
		w.ends["in"] = []int64{0}
		for topic, each := range c.commits {
			w.commit(group, topic, each...)
		}
		if c.unread != "" {
			w.ends[c.unread][0]++
		}
		got, _ := w.read().report("in", 0)
		equal(t, name, []any{got.Slowest, got.Idle}, []any{c.slowest, c.idle})
	}
}

func TestACommitThatSomeoneHasMovedHoldsTheWatermarkBack(t *testing.T) {
	w := newWorld(t, Watch{Topic: "in", Senders: []Sender{{Kind: Source, Name: "a"}}})
	w.ends["in"] = []int64{0}
	w.commit(own, "a", meta{Offset: 9, Watermark: 7})
	moved := w.commits[own][Place{"a", 0}]
	moved.Offset = 1
	w.commits[own][Place{"a", 0}] = moved
	got, _ := w.read().report("in", 0)
	equal(t, "the slowest", got.Slowest, 0)
}

func TestReadingsComeSoonerWhileAnyInputWaitsForThemAndTheyHelp(t *testing.T) {
	w := pacedApp(t, record.DefaultRoom)
	next := func(paused bool) (after time.Duration) {
		for w.read(); !w.watcher.Due(w.now, 5*time.Second, paused); after += MinInterval {
			w.now = w.now.Add(MinInterval)
		}
		return after
	}
	equal(t, "with no pause", next(false), maxInterval)
	equal(t, "with a pause here, while nothing moves", next(true), pausedInterval)
	w.commit(own, "source", meta{Lead: record.Lead{Paused: true}})
	equal(t, "with a pause elsewhere", next(false), 0)
	w.now = w.now.Add(maxInterval)
	equal(t, "with one that lasts", next(false), maxInterval)
}

func TestASenderThatStandsStillIsNamed(t *testing.T) {
	w := newWorld(t, Watch{Topic: "in", Senders: []Sender{{Kind: Source, Name: "a"}}, Ordered: true})
	w.commit(own, "a", meta{Watermark: 7}, meta{Watermark: 5})
	var log strings.Builder
	for _, named := range []bool{false, true} {
		w.read()
		w.watcher.WarnOfStragglers(slog.New(slog.NewTextHandler(&log, nil)), time.Minute)
		equal(t, "it is named", strings.Contains(log.String(), "senderTopic=a senderPartition=1"), named)
		w.now = w.now.Add(time.Minute)
	}
}
