package processor

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
)

// A worker is the goroutine that has one partition to itself, either as its
// owner or to tend the local copy while someone else owns it.
type worker struct {
	session   *session
	task      *topology.Task
	partition kafka.Partition // of the topic that the group subscribes to
	inputs    []topology.Feed
	logs      []kafka.Partition // of those, and then of the tables
	log       *slog.Logger
	meters    []*stats.Meter // of the task's parts
	announced string         // the latest state
	signature record.Owner   // for its commits, if the instance advertises an address

	// When stopAsked ends, the worker drains and commits. When ctx ends, it drops everything.
	ctx, stopAsked context.Context
	abort, stop    context.CancelFunc
	owner          bool // guarded by the session's mutex
	revoked        atomic.Bool

	// Other goroutines leave events here. Of the watches' only the latest is kept.
	postedMu   sync.Mutex
	posted     []engine.Event
	ends       atomic.Pointer[engine.EndsSeen]
	wake, data wait.Signal // the first also interrupts a run of handlers

	// And they read these.
	running, hasRun, paused atomic.Bool
	warm                    atomic.Bool                   // as a standby, it has caught up once
	wantsInputs             atomic.Bool                   // a timer waits for their ends
	outOfReach              atomic.Bool                   // the latest request for its ends failed
	feeds                   atomic.Pointer[[]*kafka.Feed] // of the inputs, while they are open
	matched                 atomic.Pointer[kafka.Topic]   // that its task reads, if a pattern has found it
	// busySince is when the present run of handlers began, or zero. A partition's
	// workers share it, since each waits for the one before.
	busySince *atomic.Int64

	engineStopped chan struct{} // closed before the application is told, whose callback may call Commit
	done          chan struct{}
	finished      atomic.Bool // it has stopped with all that it handled committed
	unfinished    error       // why the drain fell short; set before done is closed
}

// replaceWorker ends a partition's worker and starts another. The caller holds the mutex.
func (s *session) replaceWorker(task *topology.Task, job func(*worker)) *worker {
	p := kafka.Partition{Topic: task.Topic, Number: task.Number}
	w := &worker{
		session: s, task: task, partition: p, inputs: task.Feeds(), log: s.cfg.Logger.With("partition", p.Number),
		meters: engine.NewMeters(task, &s.meters.handler, s.cfg.Errors), wake: wait.NewSignal(), data: wait.NewSignal(), busySince: new(atomic.Int64),
		engineStopped: make(chan struct{}), done: make(chan struct{}),
	}
	for _, in := range w.inputs {
		w.logs = append(w.logs, kafka.Partition{Topic: in.Name, Number: in.Partition})
	}
	for _, part := range task.Tables() {
		w.logs = append(w.logs, kafka.Partition{Topic: part.Table.Name, Number: part.Partition})
	}
	if !s.hasOwnTasks() {
		w.log = w.log.With("input", p.Topic)
	}
	if s.cfg.Advertise != "" {
		w.signature = record.Owner{Address: s.cfg.Advertise, Member: s.member.ID()}
	}
	previous := s.workers[p]
	if previous != nil {
		previous.abort()
		w.busySince = previous.busySince
	}
	w.ctx, w.abort = context.WithCancel(s.ctx)
	w.stopAsked, w.stop = context.WithCancel(w.ctx)
	s.workers[p] = w
	go func() {
		defer close(w.done)
		if previous != nil {
			<-previous.done // one partition's handlers never overlap
		}
		returned := false
		defer func() {
			if !returned {
				s.fail(fmt.Errorf("a handler of partition %d: %w", p.Number, engine.ErrGoexit))
			}
		}()
		job(w)
		returned = true
	}()
	return w
}

// post leaves an event for the partition. Any goroutine may call it.
func (w *worker) post(event engine.Event) {
	w.postedMu.Lock()
	defer w.postedMu.Unlock()
	w.posted = append(w.posted, event)
	w.wake.Notify()
}

func (w *worker) takePosted() (events []engine.Event) {
	w.postedMu.Lock()
	defer w.postedMu.Unlock()
	events, w.posted = w.posted, nil
	return events
}

// table returns the changelog of one of the task's tables.
func (w *worker) table(index int) kafka.Partition { return w.logs[len(w.inputs)+index] }

func (w *worker) meterOf(input int) *stats.InputMeter {
	return &w.meters[w.inputs[input].Part].Inputs[w.inputs[input].Index]
}

// announce speaks of each of the task's parts, or of a standby's tables.
func (w *worker) announce(state string) {
	onState := w.session.cfg.OnState
	if onState == nil || state == w.announced {
		return
	}
	w.announced = state
	for _, part := range w.task.Parts {
		if part.Table != nil || state != stats.Standby {
			onState(part.Topic(), part.Partition, state)
		}
	}
}
