package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goka/goka/codec"
	handler "github.com/goka/goka/context"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// In the journal workload, a key's value lists all that has happened to it, after the
// watermark at the time. It has two inputs, a loop, slow calls, deduplication,
// both kinds of timer, deferred jobs, an error policy, visits, and a reader of its table.
type journal struct {
	world *world
	group *group

	entries   map[string]*entry // all that must happen, by name
	planned   []*entry
	messages  map[*log][]*entry    // by offset
	writtenAt map[*log][]time.Time // likewise
	visits    int
	switched  bool // its mode, at least once
}

// An entry is a message or a firing. Its name is the message's value, and is emitted when it is handled.
type entry struct {
	name, key string
	previous  *entry // the key's message before it in the same input

	sends                 []*entry // through the loop
	wallTimer, eventTimer *entry
	job, poison           bool

	handled, emitted int
	jobDone          bool
}

var (
	orders       = graph.NewStream("orders", codec.String())
	payments     = graph.NewStream("payments", codec.String())
	journalLoop  = graph.NewLoop("journal", codec.String())
	journalTable = graph.NewTable("journal-table", codec.String())
	receipts     = graph.NewStream("receipts", codec.String())
	deadLetters  = graph.NewStream("dead-letters", codec.Bytes())

	errPoison = errors.New("this message can never be handled")
)

func newJournal(w *world) workload {
	j := &journal{world: w, entries: map[string]*entry{}, messages: map[*log][]*entry{}, writtenAt: map[*log][]time.Time{}}
	apply := func(ctx *textContext, name, result string) error {
		w.require(result == name, "%s was given the result of %s", name, result)
		return j.onMessage(ctx, name)
	}
	g := graph.Define("journal", journalTable).
		Input(graph.On(orders, j.onMessage), graph.OnAsync(payments, 3, j.call, apply).DedupBy(time.Hour, func(name string) string { return name })).
		Loop(graph.On(journalLoop, j.onMessage)).
		OnTimer(j.onTimer).IdleTimeout(time.Second).AdvanceWhenIdle().
		Output(receipts, deadLetters).
		OnError(func(f graph.Failure) graph.Action {
			if errors.Is(f.Err, errPoison) {
				return graph.DeadLetter(deadLetters)
			}
			w.require(errors.Is(f.Err, errInjected), "a handler has failed: %w", f.Err)
			return graph.Retry(30 * time.Millisecond)
		})
	p, err := topology.Of(g)
	w.must(err)
	j.group = w.deploy(p, anyOf[int32](w, 1, 2, 3))
	j.group.onCommit, j.group.visitor = j.checkCommit, j.newVisit
	if w.oneIn(3) {
		j.group.onRedeployment = func() { j.group.exactlyOnce, j.switched = !j.group.exactlyOnce, true }
	}
	for number := range j.group.partitions {
		w.topics[journalTable.Name()][number].table.onChange = j.checkChange
		w.topics[receipts.Name()][number].onAppend = j.checkOutput
		w.topics[deadLetters.Name()][number].onAppend = j.checkOutput
	}
	j.group.startAtRandom()
	if w.oneIn(3) {
		j.deployReader()
	}
	j.produce(orders.Name())
	j.produce(payments.Name())
	return j
}

func (j *journal) plan(name, key string) *entry {
	e := &entry{name: name, key: key}
	j.entries[name], j.planned = e, append(j.planned, e)
	return e
}

func (j *journal) planSend(from *entry, key string) {
	from.sends = append(from.sends, j.plan(fmt.Sprint(from.name, ">", len(from.sends)), key))
}

func (j *journal) produce(topic string) {
	w, latest := j.world, map[string]*entry{}
	send := func(e *entry) {
		l := w.home(topic, e.key)
		j.messages[l], j.writtenAt[l] = append(j.messages[l], e), append(j.writtenAt[l], w.now)
		l.append(record.Record{Key: []byte(e.key), Value: []byte(e.name)})
	}
	w.inBursts(20, func(n int) {
		e := j.plan(fmt.Sprint(topic[:1], n), w.anyKey())
		if e.poison = w.oneIn(15); !e.poison {
			e.previous, latest[e.key] = latest[e.key], e
			j.planEffects(e)
		}
		send(e)
		if topic == payments.Name() && !e.poison && w.oneIn(5) {
			w.after(w.between(0, time.Second), func() { send(e) })
		}
	})
}

func (j *journal) planEffects(e *entry) {
	w := j.world
	e.job = w.oneIn(5)
	for range anyOf(w, 0, 0, 0, 1, 2) {
		j.planSend(e, w.anyKey())
	}
	if w.oneIn(5) {
		e.wallTimer = j.plan(e.name+"!", e.key)
		j.planSend(e.wallTimer, w.anyKey())
	}
	if w.oneIn(5) {
		e.eventTimer = j.plan(e.name+"@", e.key)
	}
}

// namesIn splits a value.
func namesIn(value string) (watermark int64, names []string) {
	if value == "" {
		return 0, nil
	}
	fields := strings.Split(value, " ")
	watermark, _ = strconv.ParseInt(fields[0], 10, 64)
	return watermark, fields[1:]
}

func (j *journal) note(ctx *textContext, name string) {
	former, names := namesIn(ctx.Value())
	watermark := record.Millis(ctx.Watermark())
	j.world.require(!slices.Contains(names, name), "%s is applied twice to key %s", name, ctx.Key())
	j.world.require(watermark >= former, "the watermark of key %s has gone back by %d ms", ctx.Key(), former-watermark)
	ctx.SetValue(fmt.Sprint(watermark, " ", strings.Join(append(names, name), " ")))
}

func (j *journal) call(_ context.Context, key, name string) (string, error) {
	j.world.current.beginCall(key)
	if j.world.strikes(failedHandler) {
		return "", errInjected
	}
	return name, nil
}

func (j *journal) onMessage(ctx *textContext, name string) error {
	w, e := j.world, j.entries[name]
	_, names := namesIn(ctx.Value())
	w.require(e.previous == nil || slices.Contains(names, e.previous.name), "%s is handled without the message before it", name)
	for _, earlier := range names {
		timer, pending := ctx.Timer(earlier + "@")
		w.require(!pending || timer.Due.After(ctx.Watermark()), "%s is handled before the event timer %s, which is due", name, timer.Name)
	}
	return j.handle(ctx, e)
}

func (j *journal) onTimer(ctx *textContext, timer handler.Timer) error {
	w := j.world
	if timer.EventTime {
		w.require(!ctx.Watermark().Before(timer.Due), "%s fires ahead of the watermark", timer.Name)
		return j.handle(ctx, j.entries[timer.Name])
	}
	w.require(!w.now.Before(timer.Due), "%s fires early", timer.Name)
	_, names := namesIn(ctx.Value())
	for i, l := range w.current.logs {
		for offset, e := range j.messages[l] {
			waited := int64(offset) < w.current.caughtUp[i] && e.key == ctx.Key() && !e.poison
			w.require(!waited || slices.Contains(names, e.name), "%s fires before %s, which was there when the partition started", timer.Name, e.name)
			inTime := j.writtenAt[l][offset].Before(timer.Due) && e.key == ctx.Key() && !e.poison
			w.require(!inTime || slices.Contains(names, e.name), "%s fires before %s, which was written before it was due", timer.Name, e.name)
		}
	}
	return j.handle(ctx, j.entries[timer.Name])
}

func (j *journal) handle(ctx *textContext, e *entry) error {
	w := j.world
	w.tell("%s handles %s for %s", w.current.process.name, e.name, e.key)
	e.handled++
	w.require(e.handled == 1 || !w.onlyMoves(), "%s is handled again after an orderly revoke", e.name)
	if e.poison || w.strikes(failedHandler) {
		j.note(ctx, "failed")
		ctx.Emit(receipts.Message(e.key, "failed"))
		if e.poison {
			return errPoison
		}
		return errInjected
	}
	j.note(ctx, e.name)
	ctx.Emit(receipts.Message(e.key, e.name))
	sends := slices.Clone(e.sends)
	if len(sends) == 2 && sends[0].key != sends[1].key && w.oneIn(2) {
		slices.Reverse(sends) // a replay may emit to different keys in another order
	}
	for _, sent := range sends {
		ctx.Emit(journalLoop.Message(sent.key, sent.name))
	}
	if e.wallTimer != nil {
		ctx.SetTimer(e.wallTimer.name, ctx.Now().Add(w.between(0, anyOf(w, 5*time.Millisecond, 4*time.Second))))
	}
	if e.eventTimer != nil {
		ctx.SetEventTimer(e.eventTimer.name, ctx.EventTime().Add(w.between(0, time.Second)))
	}
	if e.job {
		j.startJob(e, ctx.Defer())
	}
	return nil
}

func (j *journal) startJob(e *entry, done func(error)) {
	w := j.world
	w.current.process.after(w.between(0, 500*time.Millisecond), func() {
		switch {
		case w.strikes(forgottenJob):
		case w.strikes(failedJob):
			done(errInjected)
		default:
			e.jobDone = true
			done(nil)
		}
	})
}

func (j *journal) newVisit() (handle func(*frame.Frame) error, committed func()) {
	j.visits++
	name := fmt.Sprint("visit", j.visits)
	var keys []string
	handle = frame.Visitor(codec.String(), func(ctx *textContext) error {
		keys = append(keys, ctx.Key())
		j.note(ctx, name)
		return nil
	})
	return handle, func() {
		for _, key := range keys {
			j.world.require(j.holds(key, name), "%s has succeeded, but the table lacks its change to key %s", name, key)
		}
	}
}

// deployReader starts a graph that has the table as its input.
func (j *journal) deployReader() {
	w := j.world
	read := func(ctx *handler.Context[graph.None]) error {
		w.require(!w.topics[journalTable.Name()][ctx.Partition()].table.stale[ctx.Offset()], "a reader of the table is given a former owner's record")
		return nil
	}
	input := graph.On(journalTable, func(ctx *handler.Context[graph.None], _ string) error { return read(ctx) }).OnNull(read)
	p, err := topology.Of(graph.Stateless("reader").Input(input))
	w.must(err)
	w.deploy(p, j.group.partitions).startAtRandom()
}

func (j *journal) holds(key, name string) bool {
	_, names := namesIn(j.world.home(journalTable.Name(), key).table.values[key])
	return slices.Contains(names, name)
}

func (j *journal) checkOutput(r record.Record) {
	e := j.entries[string(r.Value)]
	if j.world.require(e != nil, "the emit of a failed handler was sent"); e == nil {
		return
	}
	e.emitted++
	if j.group.exactlyOnce && !j.switched {
		j.world.require(e.emitted == 1, "the output of %s is committed twice", e.name)
		j.world.require(e.previous == nil || e.previous.emitted > 0, "the output of %s overtakes the one before it", e.name)
	}
}

func (j *journal) checkChange(key, was, is string) {
	_, former := namesIn(was)
	_, names := namesIn(is)
	grows := len(names) >= len(former) && slices.Equal(names[:len(former)], former)
	if j.world.require(grows, "key %s goes back from %v to %v", key, former, names); !grows {
		return
	}
	for _, name := range names[len(former):] {
		j.world.require(name != "failed", "the value of a failed handler was logged")
		if e := j.entries[name]; e != nil {
			j.world.require(e.emitted > 0 && e.jobDone == e.job, "%s is logged before its output or its job is done", name)
		}
	}
}

func (j *journal) checkCommit(l *log, offset int64) {
	for _, e := range j.messages[l][:min(int(offset), len(j.messages[l]))] {
		j.world.require(j.isDone(e), "%s is committed before it is done", e.name)
	}
}

func (j *journal) isDone(e *entry) bool { return e.emitted > 0 && (e.poison || j.holds(e.key, e.name)) }

func (j *journal) missing() error {
	for _, e := range j.planned {
		if !j.isDone(e) {
			return fmt.Errorf("%s never reached key %s", e.name, e.key)
		}
	}
	return nil
}
