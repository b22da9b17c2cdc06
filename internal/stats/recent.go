package stats

import "time"

// recentSpan is how often a meter's counts are noted. What is recent is what has come since the note before the last.
const recentSpan = time.Minute

// Outcomes count messages and firings together.
type Outcomes struct{ Handled, DeadLetters int64 }

type notes struct {
	older, newer Outcomes
	newerAt      time.Time
}

func (m *Meter) outcomes() Outcomes {
	all := Outcomes{m.Firings.Handled.Load(), m.Firings.DeadLetters.Load()}
	for i := range m.Inputs {
		all.Handled += m.Inputs[i].Handled.Load()
		all.DeadLetters += m.Inputs[i].DeadLetters.Load()
	}
	return all
}

// Tick is to be called every few seconds, by one goroutine.
func (m *Meter) Tick(now time.Time) {
	if last := m.notes.Load(); now.Sub(last.newerAt) >= recentSpan {
		m.notes.Store(&notes{last.newer, m.outcomes(), now})
	}
}

func (m *Meter) recent() Outcomes {
	before, now := m.notes.Load().older, m.outcomes()
	return Outcomes{now.Handled - before.Handled, now.DeadLetters - before.DeadLetters}
}
