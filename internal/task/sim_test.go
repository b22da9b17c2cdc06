package task

import (
	"bytes"
	"context"
	"errors"
	"flag"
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

var (
	simRuns = flag.Uint64("sim.runs", 1000, "how many histories to simulate")
	simSeed = flag.Uint64("sim.seed", 0, "the seed of the first history")
)

// A rule is a part of the protocol. The simulation removes one by undoing it
// at the task's edges, so the task itself needs no switches.
type rule string

const (
	ruleFences          rule = "records set fences"
	ruleTombstoneFences rule = "tombstones set fences"
	ruleWait            rule = "a checkpoint waits for its emits"
	ruleFailureEnds     rule = "a failed write ends the task"
	ruleHoldTail        rule = "the tail waits for the fences"
	ruleCarryFence      rule = "a fenced key's record keeps its fence"
	ruleNewLineage      rule = "a reset renews the lineage"
	ruleCommitFirst     rule = "a task commits before it handles"
	ruleEpochs          rule = "a lower epoch is stale"
	ruleExpectedOffset  rule = "an unexpected offset ends the task"
)

func TestSimulationKeepsThePromises(t *testing.T) {
	fired := map[string]int{}
	for seed := *simSeed; seed < *simSeed+*simRuns; seed++ {
		if err := simulate(seed, "", fired); err != nil {
			t.Fatalf("%v\nreplay with -sim.seed=%d -sim.runs=1", err, seed)
		}
	}
	t.Log(fired)
	for _, fault := range []string{
		"crash", "lost disk", "deposed", "failed write", "failed write that landed", "partial commit",
		"reset", "compaction", "fenced message", "stale record", "deletion",
		"transaction", "aborted transaction", "transaction in doubt",
	} {
		if fired[fault] == 0 && *simRuns >= 100 {
			t.Errorf("no history had this: %s", fault)
		}
	}
}

func TestSimulationFailsWithoutARule(t *testing.T) {
	for _, removed := range []rule{
		ruleFences, ruleTombstoneFences, ruleWait, ruleFailureEnds, ruleHoldTail,
		ruleCarryFence, ruleNewLineage, ruleCommitFirst, ruleEpochs, ruleExpectedOffset,
	} {
		t.Run(string(removed), func(t *testing.T) {
			for seed := range uint64(5000) {
				if err := simulate(seed, removed, map[string]int{}); err != nil {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Error("no history went wrong")
		})
	}
}

// An owner drives one real task. Once dead it does nothing more, but its
// writes are still on their way.
type owner struct {
	*world
	task *Task
	disk *disk
	pass [simInputs]int

	restoreTo      int64
	begun, mayWork bool
	dead           bool

	view   map[string]*version
	dirty  map[string]bool
	sealed map[string][]*version // what each key's coming records stand for

	emits, records []func(fate) // in flight, in order
	jobs           []func(fate)
	believedEnd    int64

	transactional bool
	parcels       []*Parcel
}

type fate struct{ lands, fails bool }

type simulation struct {
	*world
	disks  []*disk
	owners []*owner
	member *owner // whose commits the group accepts

	transactional bool
}

func simulate(seed uint64, removed rule, fired map[string]int) error {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), removed: removed, delivered: map[delivery]bool{}, emitted: map[delivery]bool{}, fired: fired}
	for i := range simInputs {
		w.commits[i].Offset, w.passes[i] = record.NoOffset, []pass{{}}
		for range 25 {
			w.inputs[i] = append(w.inputs[i], message{simKeys[w.IntN(len(simKeys))], op(w.IntN(5) % 3)})
		}
	}
	s := &simulation{world: w}
	for range 3 {
		d := &disk{world: w}
		d.keep(0)
		s.disks = append(s.disks, d)
	}
	for range 600 {
		s.step(true)
	}
	for steps := 0; !s.finished() && w.problem == nil; steps++ {
		if s.step(false); steps == 20_000 {
			w.failf("the group did not catch up")
		}
	}
	w.check()
	return w.problem
}

func (s *simulation) finished() bool {
	for i, c := range s.commits {
		if c.Offset != int64(len(s.inputs[i])) {
			return false
		}
	}
	_, unrepaired := s.table(len(s.changelog))
	return len(unrepaired) == 0 && len(s.owners) == 1
}

func (s *simulation) step(faults bool) {
	s.owners = slices.DeleteFunc(s.owners, func(o *owner) bool { return o.dead && len(o.emits)+len(o.records) == 0 })
	if s.member == nil || s.member.dead {
		s.takeOver(faults)
		return
	}
	o := s.member
	if s.IntN(4) == 0 {
		o = s.owners[s.IntN(len(s.owners))]
	}
	switch n := s.IntN(100); {
	case n < 40:
		o.work()
	case n < 50:
		o.seal()
	case n < 60:
		o.settle(&o.emits, 0, faults)
	case n < 66:
		o.settle(&o.jobs, s.IntN(len(o.jobs)+1), false)
	case n < 88:
		o.settle(&o.records, 0, faults)
	case n < 93 && o == s.member && len(o.parcels) > 0:
		o.transact(faults)
	case n < 93 && o == s.member:
		o.commit(faults)
	case n < 94 && o.begun:
		o.task.SawLogEnd(int64(len(s.changelog)), time.Time{})
	case !faults:
		o.dead = o.dead || o != s.member
	case n < 96:
		s.compact()
	case n < 98:
		s.fired["crash"]++
		o.crash()
	case n < 99:
		s.fired["deposed"]++
		s.member = nil
	}
	o.advance()
}

func (s *simulation) takeOver(faults bool) {
	if faults && s.IntN(8) == 0 {
		s.reset(s.IntN(simInputs))
	}
	o := &owner{world: s.world, disk: s.disks[s.IntN(len(s.disks))], dirty: map[string]bool{}, sealed: map[string][]*version{}}
	for _, other := range s.owners {
		other.dead = other.dead || other.disk == o.disk
	}
	// A group switches modes between runs.
	if s.removed == "" && len(s.owners) == 0 {
		s.transactional = s.IntN(3) == 0
	}
	o.transactional = s.transactional
	if s.removed == ruleEpochs {
		o.disk.keep(0) // or it would remember an epoch
	}
	o.restoreTo = int64(len(s.changelog))
	config := Config{
		Context: context.Background(), Logger: slog.New(slog.DiscardHandler), Partitions: 1,
		Store: o.disk, Writer: o, DeferTimeout: time.Hour,
		Now: func() time.Time { return time.Time{} }, Random: s.Uint64, Wake: func() {},
		Targets: frame.Targets{
			Table: "table", MaxTableBytes: 1 << 20,
			Outputs: map[string]frame.Output{"out": {Route: record.NewRoute(1, 1<<20)}},
		},
	}
	if o.transactional {
		config.Submit = func(p *Parcel) { o.parcels = append(o.parcels, p) }
	}
	if s.removed == ruleCommitFirst {
		config.LostOffsets = plan.Earliest // or it would stop before it could go wrong
	}
	survey := Survey{Commits: s.commits[:], Changelog: record.Log{End: o.restoreTo}, DeleteRetention: time.Hour}
	for i := range simInputs {
		o.pass[i] = len(s.passes[i]) - 1
		config.Inputs = append(config.Inputs, plan.Input{
			Topic: plan.Topic{Name: fmt.Sprint("in", i)}, Start: plan.Earliest,
			Handle: func(f *frame.Frame) error { return o.handle(i, f) },
		})
		survey.Inputs = append(survey.Inputs, record.Log{End: int64(len(s.inputs[i]))})
	}
	var err error
	if o.task, err = Start(config, survey); err != nil {
		s.failf("start: %v", err)
		return
	}
	o.task.SetLimit(int64(200 + s.IntN(3000)))
	s.member, s.owners = o, append(s.owners, o)
}

func (o *owner) crash() {
	if o.dead {
		return
	}
	o.dead = true
	if o.IntN(3) == 0 {
		o.fired["lost disk"]++
		o.disk.keep(0)
	} else {
		o.disk.keep(o.IntN(len(o.disk.writes) + 1))
	}
}

func (o *owner) work() {
	switch input := o.IntN(simInputs); {
	case o.dead:
	case !o.begun:
		o.restore()
	case !o.mayWork && o.removed != ruleCommitFirst:
	case o.task.Due():
		o.seal()
	case o.task.Through()[input] < int64(len(o.inputs[input])):
		offset, skipped := o.task.Through()[input], o.task.Skipped()
		o.end(o.task.Handle(input, &record.Record{Key: []byte(o.inputs[input][offset].key), Offset: offset}, nil))
		o.fired["fenced message"] += int(o.task.Skipped() - skipped)
	}
}

func (o *owner) restore() {
	table := o.task.Table()
	if from := table.Next().Offset; from < o.restoreTo {
		batch := record.Batch{Next: min(from+1+o.Int64N(30), int64(len(o.changelog)))}
		for _, e := range o.changelog[from:batch.Next] {
			if !e.compacted {
				batch.Records = append(batch.Records, e.Record)
			}
		}
		o.end(table.Restore(batch, o.Int64N(2)*500, nil))
		return
	}
	o.believedEnd = table.Next().Offset
	var unrepaired map[string]int
	o.view, unrepaired = o.table(int(o.believedEnd))
	for key := range unrepaired {
		o.fired["stale record"]++
		o.dirty[key] = true
	}
	o.begun = true
	o.end(o.task.Begin())
}

func (o *owner) handle(input int, f *frame.Frame) error {
	d := delivery{input, o.pass[input], f.Record.Offset}
	if want := o.view[f.Key].value(); !bytes.Equal(f.State, want) {
		o.failf("%+v saw key %q as %q, want %q", d, f.Key, f.State, want)
	}
	if kind := o.inputs[input][d.offset].op; kind != opRead {
		v := &version{id: len(o.versions), parent: o.view[f.Key], by: d, deleted: kind == opDelete}
		o.versions, o.view[f.Key], o.dirty[f.Key] = append(o.versions, v), v, true
		if v.deleted {
			o.fired["deletion"]++
		}
		f.Fail(f.Put(v.value()))
	}
	if d.offset%4 > 0 {
		return errors.Join(f.Err, f.Emit(record.Draft{Outgoing: record.Outgoing{Topic: "out", Value: []byte{byte(d.input), byte(d.offset)}}}))
	}
	job := new(frame.Job)
	f.Jobs = append(f.Jobs, job)
	o.jobs = append(o.jobs, func(fate) { o.delivered[d] = true; job.End(nil) })
	return f.Err
}

func (o *owner) seal() {
	if o.dead || !o.begun || !o.mayWork && o.removed != ruleCommitFirst || !o.task.Seal() {
		return
	}
	for key := range maps.Keys(o.dirty) {
		o.sealed[key] = append(o.sealed[key], o.view[key])
	}
	clear(o.dirty)
}

func (o *owner) advance() {
	if !o.dead && o.begun {
		_, err := o.task.Advance()
		o.end(err)
	}
}

func (o *owner) end(err error) {
	if _, restart := errors.AsType[*Restart](err); err != nil && !restart {
		o.failf("the task stopped: %v", err)
	}
	o.dead = o.dead || err != nil
}

func (o *owner) commit(faults bool) {
	if !o.dead && o.begun {
		o.accept(o.task.Commits(), faults && !o.transactional)
	}
}

// transact commits the oldest parcel, or aborts it and leaves it for another try.
func (o *owner) transact(faults bool) {
	if faults && o.IntN(5) == 0 {
		o.fired["aborted transaction"]++
		o.changelog = append(o.changelog, hole())
		return
	}
	o.fired["transaction"]++
	p := o.parcels[0]
	o.parcels = o.parcels[1:]
	o.end(p.Send(context.Background(), o))
	for len(o.emits)+len(o.records) > 0 {
		o.settle(&o.emits, 0, false)
		o.settle(&o.records, 0, false)
	}
	o.changelog = append(o.changelog, hole()) // the marker
	o.accept(p.Commits, false)
	if faults && o.IntN(10) == 0 {
		o.fired["transaction in doubt"]++
		p.GiveUp(&Restart{errors.New("in doubt")})
	} else {
		p.Committed()
	}
}

func (o *owner) accept(commits []record.Commit, faults bool) {
	whole := true
	for i, c := range commits {
		if faults && o.IntN(8) == 0 {
			o.fired["partial commit"]++
			whole = false
			continue
		}
		m, _, _ := record.ParseMetadata(c.Metadata)
		switch o.removed {
		case ruleHoldTail:
			m.Tail = o.task.Table().Next()
		case ruleEpochs:
			m.Tail.Epoch = 0
		}
		c.Metadata = m.Encode()
		o.commits[i], o.passes[i][o.pass[i]].committed = c, c.Offset
	}
	o.mayWork = o.mayWork || whole
	o.check()
}

// settle decides what becomes of one thing in flight.
func (o *owner) settle(flight *[]func(fate), index int, faults bool) {
	if index >= len(*flight) {
		return
	}
	f := fate{lands: true}
	if faults && o.IntN(40) == 0 {
		f = fate{lands: o.IntN(2) == 0, fails: true}
		o.fired[map[bool]string{false: "failed write", true: "failed write that landed"}[f.lands]]++
	}
	resolve := (*flight)[index]
	*flight = slices.Delete(*flight, index, index+1)
	resolve(f)
}

func (o *owner) report(ack record.Acker, offset int64, f fate) {
	if f.fails && o.removed != ruleFailureEnds {
		ack.Ack(-1, &record.TransientError{Err: errors.New("timed out")})
	} else {
		ack.Ack(offset, nil)
	}
}

// Write is the task's producer.
func (o *owner) Write(_ context.Context, r *record.Outgoing, ack record.Acker) error {
	if r.Topic == "table" {
		o.log(r, ack)
		return nil
	}
	input := int(r.Value[0])
	d := delivery{input, o.pass[input], int64(r.Value[1])}
	if o.removed == ruleWait {
		ack.Ack(0, nil)
	}
	o.emits = append(o.emits, func(f fate) {
		if o.transactional && o.emitted[d] {
			o.failf("%+v was emitted by two transactions", d)
		}
		o.delivered[d], o.emitted[d] = o.delivered[d] || f.lands, o.emitted[d] || o.transactional
		if o.removed != ruleWait {
			o.report(ack, 0, f)
		}
	})
	return nil
}

func (o *owner) log(r *record.Outgoing, ack record.Acker) {
	e := &logEntry{Record: record.Record{Key: bytes.Clone(r.Key), Value: r.Value}}
	var err error
	if e.stamp, err = record.ParseStamp(record.FindStamp(r.Headers)); err != nil {
		o.failf("%v", err)
	}
	if key := string(r.Key); !e.stamp.Claim {
		if len(o.sealed[key]) == 0 || !bytes.Equal(o.sealed[key][0].value(), r.Value) {
			o.failf("key %q was logged as %q, which was not sealed", key, r.Value)
			return
		}
		e.version, o.sealed[key] = o.sealed[key][0], o.sealed[key][1:]
	}
	for i := range e.stamp.Inputs {
		switch through := &e.stamp.Inputs[i].Through; {
		case o.removed == ruleFences, o.removed == ruleTombstoneFences && r.Value == nil:
			*through = 0
		case o.removed == ruleCarryFence:
			*through = min(*through, o.task.Through()[i])
		}
	}
	if o.removed == ruleEpochs {
		e.stamp.Epoch = 0
	}
	e.Headers = e.stamp.Headers()
	believed := o.believedEnd
	o.believedEnd++
	o.records = append(o.records, func(f fate) {
		e.Offset = int64(len(o.changelog))
		if f.lands {
			o.changelog = append(o.changelog, e)
			if e.version != nil {
				e.version.logged = true
			}
		}
		if o.removed == ruleExpectedOffset {
			o.report(ack, believed, f)
		} else {
			o.report(ack, e.Offset, f)
		}
	})
}
