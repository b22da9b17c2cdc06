package task

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/goka/goka/codec"
	handler "github.com/goka/goka/context"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/record"
)

// A third simulation, for the loop. Its partitions run at different speeds. They
// re-key their messages, send each on to two more keys in a changing order, and
// send it once more from a timer. Nothing may be late, lost or applied twice.

const (
	ruleCommittedFloor rule = "an id's floor is the commit"
	ruleKeyIndex       rule = "an emit counts within its key"
	ruleAwaitEnd       rule = "a partition reaches its end before it takes its senders' time"
	ruleIdleCaughtUp   rule = "an idle sender has no backlog"
	ruleSecondHop      rule = "the loop's partitions are senders too"

	loopPartitions = 3
	loopTopic      = "group-loop"
)

var loopEpoch = time.UnixMilli(1e9)

type loopSim struct {
	*rand.Rand
	removed rule
	fired   map[string]int
	problem error

	plan    plan.Plan
	now     time.Time
	faults  bool
	logs    map[string]*[loopPartitions][]record.Record
	members [loopPartitions]*loopMember
}

// A loopMember is one partition, through all of its tasks.
type loopMember struct {
	*loopSim
	partition int32
	task      *Task
	disk      *disk
	commits   []record.Commit
	inFlight  []func()
}

func TestTheLoopLosesRepeatsAndDelaysNothing(t *testing.T) {
	fired := map[string]int{}
	for seed := *simSeed; seed < *simSeed+max(*simRuns/20, 1); seed++ {
		if err := simulateLoop(seed, "", fired); err != nil {
			t.Fatalf("%v\nreplay with -sim.seed=%d -sim.runs=1", err, seed)
		}
	}
	t.Log(fired)
	for _, event := range []string{"crash", "failed write", "partial commit", "passed over", "firing", "idle sender with a backlog", "watermark"} {
		if fired[event] == 0 && *simRuns >= 100 {
			t.Errorf("no history had this: %s", event)
		}
	}
}

func TestTheLoopFailsWithoutARule(t *testing.T) {
	for _, removed := range []rule{ruleCommittedFloor, ruleKeyIndex, ruleAwaitEnd, ruleIdleCaughtUp, ruleSecondHop} {
		failed := false
		for seed := uint64(0); seed < 500 && !failed; seed++ {
			failed = simulateLoop(seed, removed, map[string]int{}) != nil
		}
		if !failed {
			t.Errorf("no history went wrong without this: %s", removed)
		}
	}
}

func simulateLoop(seed uint64, removed rule, fired map[string]int) error {
	s := &loopSim{
		Rand: rand.New(rand.NewPCG(seed, 2)), removed: removed, fired: fired, now: loopEpoch.Add(time.Hour),
		logs: map[string]*[loopPartitions][]record.Record{"in": {}, loopTopic: {}, "table": {}},
	}
	if s.plan, s.problem = plan.Of(s.graph()); s.problem != nil {
		return s.problem
	}
	for p := range s.members {
		m := &loopMember{loopSim: s, partition: int32(p), disk: new(disk), commits: []record.Commit{{Offset: record.NoOffset}, {Offset: record.NoOffset}}}
		m.disk.keep(0)
		m.restart()
		s.members[p] = m
	}
	s.run(400) // so that the commits say idle when the backlog comes
	for n := range 30 {
		p := max(s.IntN(loopPartitions+1)-1, 0)
		s.append("in", int32(p), record.Record{Key: []byte("k"), Value: fmt.Append(nil, n), Timestamp: loopEpoch.Add(time.Duration(n) * time.Second)})
	}
	s.faults = true
	s.run(2000)
	s.faults = false
	for tries := 0; s.problem == nil && s.check() != nil; tries++ {
		if s.run(500); tries == 40 {
			return s.check()
		}
	}
	return s.problem
}

func (s *loopSim) graph() *graph.Graph[map[string]int] {
	type ctx = *handler.Context[map[string]int]
	loop := graph.NewLoop("group", codec.String())
	passOn := func(c ctx, name string) error {
		keys := []string{"x", "y"}
		s.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		for _, key := range keys {
			c.Emit(loop.Message(key, name))
		}
		if s.IntN(2) == 0 { // a replay may be the first to send this one
			c.Emit(loop.Message("z", name))
		} else {
			s.fired["passed over"]++
		}
		c.SetTimer(name, c.Now().Add(time.Duration(1+s.IntN(5))*time.Millisecond))
		return nil
	}
	count := func(c ctx, name string) error {
		if c.EventTime().Before(c.Watermark()) {
			return fmt.Errorf("message %s of %s is late at %s", name, c.EventTime(), c.Watermark())
		}
		counts := c.Value()
		if counts == nil {
			counts = map[string]int{}
		}
		counts[name]++
		c.SetValue(counts)
		return nil
	}
	in := graph.On(graph.NewStream("in", codec.String()), passOn).Rekey(func(_, name string) string { return "ends in " + name[len(name)-1:] })
	return graph.Define("group", graph.NewTable("table", codec.JSON[map[string]int]())).Input(in).Loop(graph.On(loop, count)).
		IdleTimeout(5 * time.Millisecond).OnTimer(func(c ctx, timer handler.Timer) error {
		s.fired["firing"]++
		c.Emit(loop.Message("timers", timer.Name))
		return nil
	})
}

func (s *loopSim) append(topic string, partition int32, r record.Record) int64 {
	log := &s.logs[topic][partition]
	r.Offset = int64(len(*log))
	*log = append(*log, r)
	return r.Offset
}

func (s *loopSim) run(steps int) {
	for ; steps > 0 && s.problem == nil; steps-- {
		s.members[s.IntN(loopPartitions)].step()
	}
}

func (m *loopMember) log(topic string) []record.Record { return m.logs[topic][m.partition] }

func (m *loopMember) step() {
	var err error
	switch n, input := m.IntN(100), m.IntN(2); {
	case n < 25:
		if log, next := m.log(m.plan.Inputs[input].Name), m.task.Through()[input]; next < int64(len(log)) && !m.task.Due() {
			err = m.task.Handle(input, &log[next], nil)
		}
	case n < 32:
		_, _, err = m.task.Fire()
	case n < 40:
		m.task.Seal()
	case n < 82:
		if len(m.inFlight) > 0 {
			m.inFlight[0]()
			m.inFlight = m.inFlight[1:]
		}
	case n < 92:
		m.look()
	case n < 99:
		m.commit(m.faults)
	case m.faults:
		m.fired["crash"]++
		m.disk.keep(m.IntN(len(m.disk.writes) + 1))
		m.restart()
	}
	_, advanceErr := m.task.Advance()
	err = cmp.Or(err, advanceErr)
	if _, again := errors.AsType[*Restart](err); again {
		m.restart()
	} else if _, later := IsLater(err); !later {
		m.problem = cmp.Or(m.problem, err)
	}
}

// look is the driver's watch on the inputs and their senders.
func (m *loopMember) look() {
	m.now = m.now.Add(time.Millisecond)
	var senders [2][]Sender
	for _, other := range m.members {
		for i, in := range m.plan.Inputs {
			s := Sender{Commit: other.commits[i], End: int64(len(other.log(in.Name)))}
			if i == 0 && s.Offset < s.End && s.metadata().Idle {
				m.fired["idle sender with a backlog"]++
			}
			if i == 0 && m.removed == ruleIdleCaughtUp {
				s.End = s.Offset
			}
			senders[i] = append(senders[i], s)
		}
	}
	all, before := SendersOfLoop(senders[0], senders[1], m.removed != ruleSecondHop), m.task.times.watermark
	if m.removed != ruleAwaitEnd {
		all.End = int64(len(m.log(loopTopic)))
	}
	m.task.SawSenders(1, all)
	m.task.SawInputEnds(Sighting{Ends: []int64{int64(len(m.log("in"))), int64(len(m.log(loopTopic)))}, At: m.now})
	if m.task.times.watermark > before {
		m.fired["watermark"]++
	}
}

func (m *loopMember) commit(partly bool) {
	for i, c := range m.task.Commits() {
		if partly && m.IntN(6) == 0 {
			m.fired["partial commit"]++
		} else {
			m.commits[i] = c
		}
	}
}

func (m *loopMember) restart() {
	config := Config{
		Context: context.Background(), Logger: slog.New(slog.DiscardHandler), Partition: m.partition, Partitions: loopPartitions,
		Inputs: m.plan.Inputs, Time: m.plan.Time, Store: m.disk, Writer: m,
		Targets: m.plan.Targets(func(string) *record.Route { return record.NewRoute(loopPartitions, 1<<20) }),
		Now:     func() time.Time { return m.now }, Random: m.Uint64, Wake: func() {},
		Committed: func(input int) int64 {
			if m.removed == ruleCommittedFloor {
				return m.task.Through()[input]
			}
			return m.commits[input].Offset
		},
	}
	changelog := m.log("table")
	survey := Survey{Commits: m.commits, Changelog: record.Log{End: int64(len(changelog))}, DeleteRetention: time.Hour}
	for _, in := range m.plan.Inputs {
		survey.Inputs = append(survey.Inputs, record.Log{End: int64(len(m.log(in.Name)))})
	}
	var err error
	if m.task, err = Start(config, survey); err == nil {
		err = m.task.Table().Restore(record.Batch{Records: changelog[m.task.Table().Next().Offset:], Next: survey.Changelog.End}, 0, nil)
	}
	m.problem, m.inFlight = cmp.Or(m.problem, err, m.task.Begin()), nil
	m.commit(false)
}

// Write is the task's producer. A write that fails may have landed.
func (m *loopMember) Write(_ context.Context, o *record.Outgoing, ack record.Acker) error {
	r := record.Record{Key: bytes.Clone(o.Key), Value: bytes.Clone(o.Value), Headers: slices.Clone(o.Headers), Timestamp: o.Timestamp}
	if m.removed == ruleKeyIndex {
		r.Headers = slices.DeleteFunc(r.Headers, func(h record.Header) bool { return h.Key == record.KeyIndexHeader })
	}
	topic, partition := o.Topic, o.Partition
	m.inFlight = append(m.inFlight, func() {
		if !m.faults || m.IntN(50) > 0 {
			ack.Ack(m.append(topic, partition, r), nil)
			return
		}
		if m.fired["failed write"]++; m.IntN(2) == 0 {
			m.append(topic, partition, r)
		}
		ack.Ack(record.NoOffset, &record.TransientError{Err: errors.New("timed out")})
	})
	return nil
}

// check wants each message once in each key that it has ever been sent to, and the watermarks at the end.
func (s *loopSim) check() error {
	latest, want := map[string][]byte{}, map[string]map[string]int{"x": {}, "y": {}, "z": {}, "timers": {}}
	for _, m := range s.members {
		for _, r := range m.log("table") {
			latest[string(r.Key)] = r.Value
		}
		for _, r := range m.log("in") {
			for _, key := range []string{"x", "y", "timers"} {
				want[key][string(r.Value)] = 1
			}
		}
		for _, r := range m.log(loopTopic) {
			if string(r.Key) == "z" {
				want["z"][string(r.Value)] = 1
			}
		}
		if m.task.times.watermark < loopEpoch.Add(29*time.Second).UnixMilli() || m.commits[1].Offset < int64(len(m.log(loopTopic))) {
			return fmt.Errorf("partition %d stays at watermark %d", m.partition, m.task.times.watermark)
		}
	}
	for key, counts := range want {
		if encoded, _ := json.Marshal(counts); len(counts) > 0 && !bytes.Equal(latest[key], encoded) {
			return fmt.Errorf("key %s has %s, and should have %s", key, latest[key], encoded)
		}
	}
	return nil
}
