package window

import (
	"slices"
	"time"

	"github.com/goka/goka"
)

// missesSession reports whether a record could be part of a session that has closed, or would start one that has.
//
// Invariant: every closed session ended at or before the horizon, and no open one starts before such an
// end. A key remembers the last such end until it is a gap behind the horizon. A record that is further
// behind is taken only inside an open session, where it cannot move the start.
func (a *Aggregator[T, A]) missesSession(e goka.Event, state State[A], ms int64, closed limits) bool {
	holdsRecord := func(w window[A]) bool { return w.startMs <= ms && ms < w.endMs }
	if ms >= closed.horizonMs || slices.ContainsFunc(state.open, holdsRecord) {
		return false
	}
	// What is remembered from before a change of the settings cannot be read by the present ones.
	if ms+a.spec.Windows.sizeMs <= closed.horizonMs || ms < closed.formerMs {
		return true
	}
	last, remembered := e.Timer(sessionTimer)
	return remembered && a.forgetSessionMs(ms) < last.Due.UnixMilli()
}

// forgetSessionMs returns the watermark at which a session's end is a gap behind the horizon.
func (a *Aggregator[T, A]) forgetSessionMs(endMs int64) int64 {
	return endMs + a.spec.Windows.sizeMs + a.graceMs
}

// rememberSession uses a timer, so that the key's value can go with its last open session.
func (a *Aggregator[T, A]) rememberSession(e goka.Event, endMs int64) {
	if due := time.UnixMilli(a.forgetSessionMs(endMs)); due.After(e.Watermark()) {
		e.SetEventTimer(sessionTimer, due)
	}
}

// addToSession merges the record with the sessions that it touches.
func (a *Aggregator[T, A]) addToSession(state *State[A], c *change[A], record T, ms int64) {
	own := bounds{ms, ms + a.spec.Windows.sizeMs}
	merged := window[A]{bounds: own}
	touched := make([]bounds, 0, 2)
	apart := state.open[:0]
	for i, w := range state.open {
		switch {
		case w.endMs <= own.startMs || own.endMs <= w.startMs:
			apart = append(apart, w)
			continue
		case len(touched) == 0:
			merged.value = state.decoded(i).value
		default:
			merged.value = a.spec.Merge(merged.value, state.decoded(i).value)
		}
		merged.bounds, merged.unknown = merged.with(w.bounds), merged.unknown.with(state.decoded(i).unknown)
		touched = append(touched, w.bounds)
	}
	merged.value = a.spec.Add(merged.value, record)
	state.open = apart
	*state.ensure(merged.bounds) = merged

	if c.added, c.aggregate = true, merged.value; a.spec.OnUpdate == nil {
		return
	}
	update := merged.result()
	for _, b := range touched {
		if b != merged.bounds {
			update.Replaces = append(update.Replaces, b.span())
		}
	}
	c.updates = append(c.updates, update)
}
