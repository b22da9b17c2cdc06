package flow

import (
	"errors"
	"slices"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// Behind a trip, a stage that sums up events takes a key's run of them at once, and passes on only its last change.
// That must make no difference to any step.

// A sight is what a stage makes of the changes of a table that it takes.
type sight int

const (
	seesEach   sight = iota // its results may depend on every change
	seesLatest              // its rows follow from the latest, and it passes its own changes on
	hidesAll                // the user has asked for only some of the changes
)

// show notes that a step can see each message of the outlet.
func (o *outlet) show() {
	for _, e := range o.edges {
		e.sender.shown = true
	}
}

// reached returns the inlet, and those that its messages lead to through some stages only.
func (in *input) reached(through func(*stage) bool) []*input {
	all := []*input{in}
	for i := 0; i < len(all); i++ {
		for _, to := range all[i].receivers {
			if through(to.stage) && !slices.Contains(all, to) {
				all = append(all, to)
			}
		}
	}
	return all
}

// changesAreSeen reports whether any step can tell how many changes an inlet's handler has passed on.
func (in *input) changesAreSeen() bool {
	return slices.ContainsFunc(in.reached(func(s *stage) bool { return s.sight == seesLatest }), func(sender *input) bool {
		return sender.shown || slices.ContainsFunc(sender.receivers, func(to *input) bool { return to.stage.sight == seesEach })
	})
}

// merging returns what senders and the engine may do to the inlet's events, once the app has all its steps.
func (in *input) merging() topology.Merging {
	if in.mayMerge == nil || len(in.stage.app.middleware) > 0 {
		return topology.InOrder
	}
	return in.mayMerge()
}

// takeRuns is for the inlet of a stage that makes rows. Its handler must go through [input.each].
func (in inlet) takeRuns(out result) {
	in.stage.combines = true
	in.mayMerge = func() topology.Merging {
		if in.changesAreSeen() {
			return topology.InOrder
		}
		return in.combining(len(out.steps) > 0)
	}
}

// combining is the merging of an inlet that takes runs. A policy could pass over an event that fails, which must then be by itself.
func (in *input) combining(hasSteps bool) topology.Merging {
	if mayFail := hasSteps || in.format.decode != nil; in.newPartial == nil || mayFail && in.stage.app.policy != nil {
		return topology.ByKey
	}
	return topology.Combined
}

// takeRunsWithAllResults is for an inlet whose events each still have their own results.
// Their ids then depend on where the run has begun, which a replay may change.
func (in inlet) takeRunsWithAllResults() {
	in.mayMerge = func() topology.Merging {
		if slices.ContainsFunc(in.reached(func(*stage) bool { return true }), func(to *input) bool { return to.stage.showsIDs }) {
			return topology.InOrder
		}
		return topology.ByKey
	}
}

// each passes the message at hand to apply, and then the rest of its run. It reports whether any has changed the
// key's state. The last that has is then the frame's record, so the row gets its time and its headers.
func (in *input) each(f *frame.Frame, m message, apply func(message) (changed bool)) (changed bool) {
	changed = apply(m)
	cause := f.Record
	for i := 0; i < len(f.Following) && f.Err == nil; i++ {
		if m, ok := in.readFollowing(f, i); ok && apply(m) {
			changed, cause = true, f.Record
		}
	}
	if cause != f.Record {
		f.Record, f.EventTime = cause, record.Millis(cause.Timestamp)
	}
	return changed && f.Err == nil
}

// A run whose events have many results fails, and so is handled singly. All that one unit causes is held in memory.
const maxRunEmits = 1024

var errLongRun = errors.New("flow: the run has too many results")

// readFollowing makes one of a run's further events the frame's record. A failure is left in the frame.
func (in *input) readFollowing(f *frame.Frame, i int) (_ message, ok bool) {
	if len(f.Emits) > maxRunEmits {
		f.Fail(errLongRun)
		return message{}, false
	}
	f.Record = &f.Following[i]
	f.EventTime = record.Millis(f.Record.Timestamp)
	m, err := in.read(f)
	f.Fail(err)
	m.inRun = f
	return m, err == nil
}

// offerRun is [input.each] for a handler of package window, which asks for the further events itself.
func offerRun[T any](in inlet, e goka.Event, convert func(message) T) {
	f := frame.HandlingOf(e).Frame
	if len(f.Following) == 0 {
		return
	}
	f.Message = frame.Run[T](func(yield func(int64, T) bool) {
		for i := range f.Following {
			if m, ok := in.readFollowing(f, i); !ok || !yield(f.EventTime, convert(m)) {
				return
			}
		}
	})
}

// settled returns an aggregate for a message to be added to. One that a run has changed must be as the table would have given it back.
func (c *format) settled(aggregate any, m *message) any {
	if m.inRun == nil || aggregate == nil || c.survival.Holds(aggregate) {
		return aggregate
	}
	data, err := c.Encode(aggregate)
	if err == nil {
		aggregate, err = c.decode(data)
	}
	m.inRun.Fail(err)
	return aggregate
}
