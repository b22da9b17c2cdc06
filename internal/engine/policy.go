package engine

import (
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// maxRoomsMade ends the waiting of a message that can never fit, while entries that expire keep bringing new changes.
const maxRoomsMade = 3

// A later is the error of a unit that must wait, and then begin again. Checkpoints move on meanwhile.
type later struct {
	delay time.Duration
	err   error
}

func (l *later) Error() string { return l.err.Error() }

// asLater looks at the error itself, and not at what a handler may have wrapped.
func asLater(err error) (*later, bool) {
	l, ok := err.(*later) //nolint:errorlint // as said
	return l, ok
}

// A retry is what a task does after a unit that has ended in a [later].
type retry struct {
	turnAt time.Time // when handlers last had their turn
	pause  pause     // of the whole task
	input  *input    // whose message it was
	firing *firing   // that goes first
}

// A pause is the time before a unit begins again.
type pause struct {
	delay time.Duration // until it is known from when that counts
	until time.Time
}

// left starts a delay only now, since the handler may have taken long to fail.
func (p *pause) left(now time.Time) time.Duration {
	if p.delay > 0 {
		p.until, p.delay = now.Add(p.delay), 0
	}
	return max(p.until.Sub(now), 0)
}

func (p *pause) lasts(now time.Time) bool { return p.delay > 0 || now.Before(p.until) }

// postpone pauses a whole graph, whose inputs are merged in order. An app's have no order among them, so the others go on.
func (t *task) postpone(delay time.Duration) {
	if r := &t.retry; t.config.Task.IsApp() && r.input != nil && r.firing == nil && !t.config.Immediate {
		f := &r.input.failures
		if f.pause.delay = delay; delay > 0 && f.setAside.at == 0 {
			f.setAside = t.ledger.arrivalOf(t.head(r.input))
		}
	} else {
		r.pause.delay = delay
	}
}

// nextRetry returns how long it is until an input's pause ends, but no more than limit.
func (t *task) nextRetry(now time.Time, limit time.Duration) time.Duration {
	for _, in := range t.inputs {
		if left := in.failures.pause.left(now); left > 0 {
			limit = min(limit, left)
		}
	}
	return limit
}

// A step is one handler's run in a unit. It keeps its attempts when the unit begins again.
type step struct {
	input    *input
	position int // in the unit's queue, from 1; zero for the first handler
}

// failures are those of the unit that an input is at.
type failures struct {
	steps       map[step]*failedStep
	unavailable backoff.Outage
	pause       pause
	setAside    arrival // of the unit's message, once that has paused
}

type failedStep struct {
	attempts, roomsMade int
	passedOver          *topology.Decision // so that a later step's retry does not ask the policy again
	event               uint32             // the checksum of the one that has last failed there
}

// fails notes the event of an attempt. Earlier handlers may send another each time, of which the policy has not heard.
func (s *failedStep) fails(r *record.Record) {
	if event := crc32.Update(crc32.ChecksumIEEE(r.Key), crc32.IEEETable, r.Value); event != s.event {
		s.event, s.passedOver = event, nil
	}
}

func (f *failures) of(s step) *failedStep {
	if f.steps == nil {
		f.steps = map[step]*failedStep{}
	}
	if f.steps[s] == nil {
		f.steps[s] = new(failedStep)
	}
	return f.steps[s]
}

func (f *failures) ongoing() bool {
	for _, s := range f.steps {
		if s.attempts > 0 {
			return true
		}
	}
	return f.unavailable.Ongoing()
}

func (f *failures) over() {
	if f.steps != nil {
		f.steps, f.pause, f.setAside = nil, pause{}, arrival{}
		f.unavailable.Over()
	}
}

// discardToMakeRoom drops a failed handler's effects. It reports whether they may only have lacked the room that earlier
// messages' changes take in the key's record. The unit is then rolled back, and nothing is handled until those are spilled.
func (t *task) discardToMakeRoom(n *node, failed *failedStep) bool {
	f := &n.frame
	overfull := f.Overfull
	f.Discard()
	if !overfull || failed.roomsMade == maxRoomsMade {
		failed.roomsMade = 0 // for a retry that the policy asks for
		return false
	}
	failed.roomsMade++
	if _, held := n.held[f.Key]; held { // the unit's own changes cannot be spilled
		t.unit.end()
		n.table.MakeRoom(f.Key)
		return true
	}
	return n.table.MakeRoom(f.Key)
}

// decide settles a handler that has failed, in the unit that from has begun. If it returns
// no error, the unit goes on without the handler's effects. Its frame then holds any dead letter.
func (t *task) decide(from origin, at step, cause error) (deadLetter bool, _ error) {
	in, n := at.input, at.input.node
	f, failures := &n.frame, &from.input.failures
	explain := func(err error) error {
		if in != from.input {
			err = fmt.Errorf("stage %s: %w", n.Stage, err)
		}
		return from.explain(err)
	}
	failed := failures.of(at)
	failed.fails(f.Record)
	if failed.passedOver != nil {
		f.Discard()
	} else if t.discardToMakeRoom(n, failed) {
		return false, &later{err: explain(cause)}
	}
	if f.Firing != nil {
		cause = fmt.Errorf("timer %q of key %.100q: %w", f.Firing.Name, f.Key, cause)
	}
	if in != from.input { // an event that was handed on has no offset of its own
		f.Input, f.Record = &in.partition, new(*f.Record)
		f.Record.Offset = record.NoOffset
	}
	if failed.passedOver == nil {
		in.meter.Failures.Add(1)
		t.config.meter().Errors.Add(explain(cause))
	}
	if errors.Is(cause, codec.ErrUnavailable) {
		delay, err := failures.unavailable.Failed(t.retry.turnAt, cause)
		if err != nil {
			return false, explain(err)
		}
		return false, &later{delay, explain(cause)}
	}
	if _, fatal := errors.AsType[*frame.Fatal](cause); fatal || n.Decide == nil || t.config.Context.Err() != nil {
		return false, explain(cause)
	}
	decision := failed.passedOver
	if decision == nil {
		failed.attempts++
		failures.unavailable.Over()
		if err := Guard(func() error { decision = new(n.Decide(f, failed.attempts, cause)); return nil }); err != nil {
			return false, explain(fmt.Errorf("the error policy, asked about %w: %w", cause, err))
		}
	}
	switch {
	case decision.Retry:
		return false, &later{decision.Delay, explain(cause)}
	case decision.DeadLetter != nil:
		if err := sendDeadLetter(in, failed.attempts, *decision.DeadLetter, cause); err != nil {
			return false, explain(fmt.Errorf("%w; and its dead letter failed: %w", cause, err))
		}
	case !decision.Skip:
		return false, explain(cause)
	}
	failed.passedOver = decision
	return decision.DeadLetter != nil, nil
}
