package window

// A reach says which records of the other side are the partners of one side's.
type reach struct {
	beforeMs, afterMs int64
	windows           Windows // zero unless partners are in one window
}

// of returns the times of a record's first and last possible partner.
func (r *reach) of(ms int64) (firstMs, lastMs int64) {
	if r.windows.kind == 0 {
		return ms - r.beforeMs, ms + r.afterMs
	}
	b := r.windows.around(ms)
	return b.startMs, b.endMs - 1
}

// keptFrom returns the time of the first record that can have a partner from the horizon on.
func (r *reach) keptFrom(horizonMs int64) int64 {
	if r.windows.kind == 0 {
		return horizonMs - r.afterMs
	}
	return r.windows.around(horizonMs).startMs
}

// mayHaveMissed reports whether a partner of a record that arrives may have been dropped. A window's records all go together.
func (r *reach) mayHaveMissed(ms, lastMs, horizonMs int64) bool {
	if r.windows.kind == 0 {
		return ms < horizonMs
	}
	return lastMs < horizonMs
}

// dropHorizonMs returns the horizon at which a record is dropped. It is given maxStoredMs for none.
func (r *reach) dropHorizonMs(ms int64) int64 {
	if ms == maxStoredMs {
		return maxStoredMs
	}
	_, lastMs := r.of(ms)
	return lastMs + 1
}
