package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// times are what a commit says of how far the inputs have come, beside their offsets.
type times struct {
	watermark int64
	fired     int64 // event timers that are due by this time have fired
	pending   bool  // there are event timers
	closed    record.Closed
	inputs    []inputTimes
}

type inputTimes struct {
	highest int64
	reached int64 // if it is aligned
	idle    bool
	epoch   uint64 // of a table
}

func newTimes(inputs int) times { return times{inputs: make([]inputTimes, inputs)} }

func (t times) clone() times {
	t.inputs = slices.Clone(t.inputs)
	return t
}

func (t *times) resume(input int, committed *record.Metadata) {
	t.watermark = max(t.watermark, committed.Watermark)
	t.fired = max(t.fired, committed.Watermark-committed.TimerLag)
	t.inputs[input] = inputTimes{highest: committed.EventTime, reached: committed.Reached}
}

// order returns the time by which an input's next message is merged with the
// others. One whose time is of no use goes first, or it could block its input.
func (t *task) order(in *input, r *record.Record) int64 {
	if in.GoesFirst() {
		return -1
	}
	if !in.Internal {
		if timed := t.timeOf(in, r); !t.isFuture(timed.At, r) {
			return timed.At
		}
	}
	return 0
}

// timeOf decodes a message only once, however often it is asked about.
func (t *task) timeOf(in *input, r *record.Record) topology.Timed {
	if in.EventTime == nil && len(r.Value) > 0 {
		return in.TimeOf(r)
	}
	if in.timedRecord != r {
		in.timedRecord, in.timed = r, topology.Timed{}
		if visible := record.AsInput(r); visible != nil {
			if err := Guard(func() error { in.timed = in.TimeOf(visible); return nil }); err != nil {
				in.timed.Err = err
			}
		}
	}
	return in.timed
}

// isFuture looks at the record's timestamp too, since the wall clock would not
// notice a wrong year in a replay of history.
func (t *task) isFuture(at int64, r *record.Record) bool {
	earliest := at - t.config.Plan.Time.FutureBound.Milliseconds()
	if earliest > t.lastNow {
		t.lastNow = t.config.Now().UnixMilli()
	}
	written := r.NotAfter()
	return earliest > t.lastNow || written > 0 && earliest > written
}

// observe moves the watermark by a message, whether or not it is then handled.
func (t *task) observe(in *input, r *record.Record) topology.Timed {
	timed := t.timeOf(in, r)
	in.timedRecord, in.timed = nil, topology.Timed{} // the handler may change the message
	if timed.At == 0 {
		return timed
	}
	if t.isFuture(timed.At, r) {
		t.sawFuture(in, r, &timed)
		return timed
	}
	in.active = true
	if highest := &t.times.inputs[in.index].highest; timed.At > *highest || in.idle {
		in.idle, t.idleSince = false, time.Time{}
		*highest = max(*highest, timed.At)
		t.times.watermark = max(t.times.watermark, t.slowest())
	}
	if t.paced(in) {
		t.noteLead(in)
	}
	return timed
}

func (t *task) sawFuture(in *input, r *record.Record, timed *topology.Timed) {
	in.meter.Future.Add(1)
	at, bound := record.Time(timed.At).UTC(), t.config.Plan.Time.FutureBound
	if t.config.Plan.Time.RejectFuture {
		timed.Err = fmt.Errorf("%w: %s is more than %s after the wall clock or the record's timestamp (FutureBound)", graph.ErrFuture, at, bound)
	} else if !in.warned && t.config.Plan.Time.Ordered {
		in.warned = true
		t.config.Options.Logger.Warn("messages that are dated too far ahead do not move the watermark",
			"topic", in.Name, "offset", r.Offset, "eventTime", at, "bound", bound)
	}
}

// slowest returns the event time of the slowest input that is not idle, or that
// of the fastest if all are. It is never ahead of the senders of an aligned input.
func (t *task) slowest() int64 {
	if t.config.TimeHeld != nil && t.config.TimeHeld() || t.hasBacklog() {
		return 0
	}
	slowest, fastest, senders := int64(record.Never), int64(0), int64(record.Never)
	for i, in := range t.inputs {
		highest := t.times.inputs[i].highest
		fastest = max(fastest, highest)
		if in.Paces && !in.idle {
			slowest = min(slowest, highest)
		}
		if in.Aligned() && !t.atRest(in) {
			senders = min(senders, in.alignment.passed.Slowest)
		}
	}
	return min(slowest, fastest, senders)
}

// sawEnds judges which inputs are idle, and notices a former owner's late write.
func (t *task) sawEnds(s EndsSeen) {
	if s.At.Before(t.ends.At) {
		return
	}
	if t.table != nil {
		t.checkChangelog(s.Changelog, s.At)
	}
	previous := t.ends.Inputs
	unbroken := previous != nil && s.Since.Equal(t.ends.Since)
	t.sawInputs(s.At, s.Inputs)
	t.warnOfLate(false)
	for i, in := range t.inputs {
		// Messages that say nothing of the time, such as a loop's own, do not count.
		if !unbroken || in.active || t.through[i] < previous[i] || t.hasBacklog() {
			in.quietSince, in.active = s.At, false
		}
		in.idle = s.At.Sub(in.quietSince) >= t.config.Plan.Time.IdleTimeout
	}
	allIdle := !slices.ContainsFunc(t.inputs, func(in *input) bool { return !t.atRest(in) })
	t.ends = s
	watermark := t.slowest()
	switch {
	case !allIdle:
		t.idleSince = time.Time{}
	case t.config.Plan.Time.AdvanceWhenIdle && t.config.Plan.Time.Ordered && watermark > 0:
		if t.idleSince.IsZero() {
			t.idleFrom = max(watermark, t.times.watermark)
			for _, in := range t.inputs {
				if since := in.quietSince.Add(t.config.Plan.Time.IdleTimeout); since.After(t.idleSince) {
					t.idleSince = since
				}
			}
		}
		watermark = max(watermark, min(t.idleFrom+s.At.Sub(t.idleSince).Milliseconds(), s.At.UnixMilli()))
	}
	t.raiseWatermark(watermark)
	t.noteTimes()
}

// raiseWatermark is for a change that no message brings, and so no checkpoint holds yet.
func (t *task) raiseWatermark(to int64) {
	if to > t.times.watermark {
		t.times.watermark = to
		t.touch()
	}
}

// noteTimes has a checkpoint sealed if the next commit has news for other partitions.
func (t *task) noteTimes() {
	if t.updateTimes() {
		t.touch()
	}
}

// updateTimes comes before each seal.
func (t *task) updateTimes() (changed bool) {
	t.passOnBacklogTimes()
	if t.table != nil {
		// The fences are forgotten once they are passed, so their watermark must be taken over now.
		former := t.table.FormerWatermark(t.through)
		t.times.watermark = max(t.times.watermark, former)
		if t.config.Plan.Time.OnTimer != nil {
			t.times.closed = t.windows.update(t.table.FencesPassed(t.through), former)
		}
	}
	fired, pending := t.times.watermark, false
	if t.config.Plan.Time.OnTimer != nil {
		earliest := t.earliestEventTimer()
		fired, pending = max(t.times.fired, min(fired, earliest-1)), earliest > 0 && earliest != record.Never
	}
	changed = fired != t.times.fired
	t.times.fired, t.times.pending = fired, pending // which can wait for the loop's next message
	for i, in := range t.inputs {
		own, idle, reached := &t.times.inputs[i], t.atRest(in), t.reached(in)
		changed = changed || own.idle != idle || own.reached != reached
		own.idle, own.reached, own.epoch = idle, reached, in.table.Epoch
	}
	return changed
}

// earliestEventTimer returns a time before which none is pending. The index has only those that are stored.
func (t *task) earliestEventTimer() int64 {
	earliest := min(t.table.Earliest(record.EventClock), t.filling.earliestEventTimer)
	for _, c := range t.open {
		if c.claim == nil {
			earliest = min(earliest, c.earliestEventTimer)
		}
	}
	return earliest
}
