package window

import "slices"

// addToSession merges the record with the sessions that it touches.
//
// Invariant: every closed session ended at or before the horizon, and no open
// one starts before such an end. A record behind the horizon is taken only inside
// an open session, where it cannot move the start. So a closed session is never
// overlapped, and nothing need be remembered of it.
func (a *Aggregator[T, A]) addToSession(state *State[A], record T, ms, horizonMs int64) change[A] {
	holdsRecord := func(w window[A]) bool { return w.startMs <= ms && ms < w.endMs }
	if ms < horizonMs && !slices.ContainsFunc(state.open, holdsRecord) {
		return change[A]{late: true}
	}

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

	if a.spec.OnUpdate == nil {
		return change[A]{added: true}
	}
	update := merged.result()
	for _, b := range touched {
		if b != merged.bounds {
			update.Replaces = append(update.Replaces, b.span())
		}
	}
	return change[A]{added: true, updates: []Result[A]{update}}
}
