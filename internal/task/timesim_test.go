package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/record"
)

// A second simulation, for time. Its one owner counts windows, merges two inputs
// in any order, and crashes with checkpoints and commits half written.

const (
	ruleStampWatermark  rule = "a record keeps its watermark"
	ruleCommitWatermark rule = "a commit keeps its watermark"

	simWindow   = 10 // milliseconds
	simMessages = 40
)

// A tally is a key's state. That of key "a" is deleted when no window is open.
type tally struct {
	Open, Closed map[int64]int
	Late         int
}

type timeSim struct {
	*rand.Rand
	removed rule
	fired   map[string]int
	problem error

	now       time.Time
	inputs    [simInputs][]record.Record
	arrived   []int64
	commits   []record.Commit
	changelog []record.Record
	logged    map[string]int64 // each key's watermark in the changelog
	disk      *disk

	task     *Task
	floors   map[string]int64 // logged, when the task started
	inFlight []func()
}

func TestTimeSurvivesCrashes(t *testing.T) {
	fired := map[string]int{}
	for seed := *simSeed; seed < *simSeed+*simRuns/2; seed++ {
		if err := simulateTime(seed, "", fired); err != nil {
			t.Fatalf("%v\nreplay with -sim.seed=%d -sim.runs=2", err, seed)
		}
	}
	t.Log(fired)
	for _, event := range []string{"crash", "half-written checkpoint", "late", "firing", "key ahead of its partition", "idle advance"} {
		if fired[event] == 0 && *simRuns >= 100 {
			t.Errorf("no history had this: %s", event)
		}
	}
}

func TestTimeFailsWithoutARule(t *testing.T) {
	for _, removed := range []rule{ruleStampWatermark, ruleCommitWatermark} {
		failed := false
		for seed := uint64(0); seed < 500 && !failed; seed++ {
			failed = simulateTime(seed, removed, map[string]int{}) != nil
		}
		if !failed {
			t.Errorf("no history went wrong without this: %s", removed)
		}
	}
}

func simulateTime(seed uint64, removed rule, fired map[string]int) error {
	s := &timeSim{
		Rand: rand.New(rand.NewPCG(seed, 1)), removed: removed, fired: fired, now: time.UnixMilli(1e6),
		arrived: make([]int64, simInputs), logged: map[string]int64{},
	}
	s.disk = &disk{}
	s.disk.keep(0)
	for i := range s.inputs {
		s.commits = append(s.commits, record.Commit{Offset: record.NoOffset})
		for n := range int64(simMessages) {
			s.inputs[i] = append(s.inputs[i], record.Record{
				Key: []byte(simKeys[s.IntN(len(simKeys))]), Value: []byte("v"), Offset: n, Timestamp: time.UnixMilli(100 + 4*n + s.Int64N(12)),
			})
		}
	}
	s.restart()
	for step := 0; step < 1600 && s.problem == nil; step++ {
		s.step(step < 600)
	}
	if s.problem == nil {
		s.checkTallies()
	}
	return s.problem
}

func (s *timeSim) must(err error) {
	if _, later := IsLater(err); !later {
		s.problem = cmp.Or(s.problem, err)
	}
}

func (s *timeSim) step(faults bool) {
	switch n, input := s.IntN(100), s.IntN(simInputs); {
	case n < 35:
		if next := s.task.Through()[input]; next < s.arrived[input] {
			s.must(s.task.Handle(input, &s.inputs[input][next], nil))
		}
	case n < 42:
		s.arrived[input] = min(s.arrived[input]+1+s.Int64N(3), simMessages)
	case n < 52:
		_, _, err := s.task.Fire()
		s.must(err)
	case n < 60:
		s.task.Seal()
	case n < 86 && len(s.inFlight) > 0:
		s.inFlight[0]()
		s.inFlight = s.inFlight[1:]
	case n < 86:
	case n < 94:
		s.now = s.now.Add(2 * time.Millisecond)
		before := s.task.times.watermark
		if s.task.SawInputEnds(Sighting{Ends: slices.Clone(s.arrived), At: s.now}); s.task.times.watermark > before {
			s.fired["idle advance"]++
		}
	case n < 97:
		s.commit(faults)
	case faults:
		s.fired["crash"]++
		s.fired["half-written checkpoint"] += min(len(s.inFlight), 1)
		s.disk.keep(s.IntN(len(s.disk.writes) + 1))
		s.restart()
	}
	_, err := s.task.Advance()
	s.must(err)
}

func (s *timeSim) commit(partial bool) {
	for i, c := range s.task.Commits() {
		if m, _, _ := record.ParseMetadata(c.Metadata); s.removed == ruleCommitWatermark {
			m.Watermark = 0
			c.Metadata = m.Encode()
		}
		if !partial || s.IntN(6) > 0 {
			s.commits[i] = c
		}
	}
}

func (s *timeSim) restart() {
	config := Config{
		Context: context.Background(), Logger: slog.New(slog.DiscardHandler), Partitions: 1, Store: s.disk, Writer: s,
		Now: func() time.Time { return s.now }, Random: s.Uint64, Wake: func() {},
		Targets: frame.Targets{Table: "table", MaxTableBytes: 1 << 20, Timers: true},
		Time:    plan.Time{OnTimer: s.with(s.close), Ordered: true, IdleTimeout: 2 * time.Millisecond, AdvanceWhenIdle: true},
	}
	survey := Survey{Commits: s.commits, Changelog: record.Log{End: int64(len(s.changelog))}, DeleteRetention: time.Hour}
	for i := range simInputs {
		config.Inputs = append(config.Inputs, plan.Input{Topic: plan.Topic{Name: fmt.Sprint("in", i)}, Paces: true, Handle: s.with(s.count)})
		survey.Inputs = append(survey.Inputs, record.Log{End: s.arrived[i]})
	}
	var err error
	s.task, err = Start(config, survey)
	s.must(err)
	for next := s.task.Table().Next().Offset; next < survey.Changelog.End; {
		end := min(next+1+s.Int64N(20), survey.Changelog.End)
		s.must(s.task.Table().Restore(record.Batch{Records: s.changelog[next:end], Next: end}, s.Int64N(2)*2000, nil))
		next = end
	}
	s.must(s.task.Begin())
	s.task.SetLimit(int64(1000 + s.IntN(5000)))
	s.inFlight, s.floors = nil, maps.Clone(s.logged)
	s.commit(false)
}

// Write is the task's producer.
func (s *timeSim) Write(_ context.Context, r *record.Outgoing, ack record.Acker) error {
	stamp, err := record.ParseStamp(record.FindStamp(r.Headers))
	key, value, watermark := string(r.Key), r.Value, stamp.Watermark
	if s.removed == ruleStampWatermark {
		stamp.Watermark = 0
	}
	s.inFlight = append(s.inFlight, func() {
		offset := int64(len(s.changelog))
		s.changelog = append(s.changelog, record.Record{Key: []byte(key), Value: value, Headers: stamp.Headers(), Offset: offset})
		s.logged[key] = watermark
		ack.Ack(offset, nil)
	})
	return err
}

func (s *timeSim) with(handle func(*frame.Frame, *tally) error) func(*frame.Frame) error {
	return func(f *frame.Frame) error {
		if f.Watermark < s.floors[f.Key] {
			return fmt.Errorf("key %q was logged under watermark %d, and now has %d", f.Key, s.floors[f.Key], f.Watermark)
		}
		if f.Watermark > s.task.times.watermark {
			s.fired["key ahead of its partition"]++
		}
		state := tally{Open: map[int64]int{}, Closed: map[int64]int{}}
		if f.State != nil {
			s.must(json.Unmarshal(f.State, &state))
		}
		err := handle(f, &state)
		value, _ := json.Marshal(state)
		if f.Key == "a" && len(state.Open) == 0 {
			value = nil
		}
		return errors.Join(err, f.Put(value))
	}
}

func (s *timeSim) count(f *frame.Frame, state *tally) error {
	for end := range state.Open {
		if end <= f.Watermark {
			return fmt.Errorf("a message of key %q came before the timer at %d", f.Key, end)
		}
	}
	end := (f.EventTime/simWindow + 1) * simWindow
	if end <= f.Watermark {
		s.fired["late"]++
		state.Late++
		return nil
	}
	state.Open[end]++
	return f.SetTimer(fmt.Sprint(end), record.EventClock, time.UnixMilli(end))
}

func (s *timeSim) close(f *frame.Frame, state *tally) error {
	end := f.Firing.Due
	if s.fired["firing"]++; state.Open[end] == 0 || state.Closed[end] > 0 || f.Watermark < end {
		return fmt.Errorf("key %q closes window %d at watermark %d in state %+v", f.Key, end, f.Watermark, state)
	}
	state.Closed[end] = state.Open[end]
	delete(state.Open, end)
	return nil
}

// checkTallies wants each message counted once, and no timer left that is due.
func (s *timeSim) checkTallies() {
	missing, timers, latest := map[string]int{}, 0, map[string][]byte{}
	for _, r := range slices.Concat(s.inputs[:]...) {
		missing[string(r.Key)]++
	}
	for s.task.Seal(); len(s.inFlight) > 0 || s.task.Open() > 0 || s.task.Pending(); s.task.Seal() {
		for _, land := range s.inFlight {
			land()
		}
		s.inFlight = nil
		_, err := s.task.Advance()
		_, _, fireErr := s.task.Fire()
		s.must(errors.Join(err, fireErr))
	}
	for _, r := range s.changelog {
		latest[string(r.Key)] = r.Value
	}
	for _, key := range simKeys {
		var state tally
		if latest[key] != nil {
			s.must(json.Unmarshal(latest[key], &state))
		}
		missing[key] -= state.Late
		for _, n := range state.Closed {
			missing[key] -= n
		}
		for end, n := range state.Open {
			if missing[key], timers = missing[key]-n, timers+1; end <= s.task.times.watermark {
				s.must(fmt.Errorf("window %d of key %q is still open at %d", end, key, s.task.times.watermark))
			}
		}
		if missing[key] != 0 && key != "a" {
			s.must(fmt.Errorf("key %q misses %d messages: %+v", key, missing[key], state))
		}
	}
	s.task.Report()
	if got := s.task.meter.Timers.Load(); got != int64(timers) {
		s.must(fmt.Errorf("%d windows are open, and the store counts %d timers", timers, got))
	}
}
