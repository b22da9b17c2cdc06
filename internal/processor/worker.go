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
	stage     *stage
	partition kafka.Partition // of the topic that the group subscribes to
	inputs    []topology.Input
	log       *slog.Logger
	meter     *stats.Meter
	announced string       // the latest state
	signature record.Owner // for its commits, if the instance advertises an address

	// When stopAsked ends, the worker drains and commits. When ctx ends, it drops everything.
	ctx, stopAsked context.Context
	abort, stop    context.CancelFunc
	owner          bool // guarded by the session's mutex
	revoked        atomic.Bool

	// Other goroutines leave events here. Of the watches' only the latest is kept.
	inboxMu    sync.Mutex
	inbox      []engine.Event
	ends       atomic.Pointer[engine.EndsSeen]
	senders    []atomic.Pointer[engine.Senders] // of each input
	wake, data wait.Signal                      // the first also interrupts a run of handlers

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
func (s *session) replaceWorker(p kafka.Partition, job func(*worker)) *worker {
	st := s.stageOf(p.Topic)
	w := &worker{
		session: s, stage: st, partition: p, inputs: st.inputs, log: s.cfg.Logger.With("partition", p.Number),
		wake: wait.NewSignal(), data: wait.NewSignal(), busySince: new(atomic.Int64),
		engineStopped: make(chan struct{}), done: make(chan struct{}),
	}
	if s.cfg.Advertise != "" {
		w.signature = record.Owner{Address: s.cfg.Advertise, Member: s.member.ID()}
	}
	previous := s.workers[p]
	if previous != nil {
		previous.abort()
		w.busySince = previous.busySince
	}
	if in, matches := st.plan.Match(p.Topic); matches {
		w.inputs, w.log = []topology.Input{in}, w.log.With("input", in.Name)
	} else if st.plan.Table == nil {
		// Without a table nothing ties the inputs together.
		in := w.inputs[w.indexOf(p.Topic)]
		if s.isAdded(p) {
			in.Start = topology.Earliest // all of it is new
		}
		w.inputs, w.log = []topology.Input{in}, w.log.With("input", in.Name)
	} else if s.plan.IsApp() {
		w.log = w.log.With("stage", w.inputs[0].Stage.Name)
	}
	w.senders = make([]atomic.Pointer[engine.Senders], len(w.inputs))
	w.meter = stats.NewMeter(len(w.inputs), &s.meters.handler, s.cfg.Errors)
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
	w.inboxMu.Lock()
	defer w.inboxMu.Unlock()
	w.inbox = append(w.inbox, event)
	w.wake.Notify()
}

func (w *worker) takeInbox() (events []engine.Event) {
	w.inboxMu.Lock()
	defer w.inboxMu.Unlock()
	events, w.inbox = w.inbox, nil
	return events
}

func (w *worker) announce(state string) {
	if onState := w.session.cfg.OnState; onState != nil && state != w.announced {
		w.announced = state
		onState(w.partition.Topic, w.partition.Number, state)
	}
}
