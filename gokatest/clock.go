package gokatest

import "time"

// Now returns the time on the tester's clock, which handlers, timers, expiry and
// the timestamps of records go by.
func (tt *Tester) Now() time.Time { return *tt.clock.Load() }

func (tt *Tester) setClock(t time.Time) { tt.clock.Store(&t) }

// Advance moves the clock on. It stops at each wall-clock timer and expiry on the
// way, and handles all that follows from it. Inputs become idle as time passes.
func (tt *Tester) Advance(d time.Duration) {
	tt.t.Helper()
	if d < 0 {
		tt.t.Fatalf("Advance: %s is negative", d)
	}
	for end := tt.Now().Add(d); ; {
		tt.must(tt.settle())
		step := end.Sub(tt.Now())
		if step == 0 {
			return
		}
		for _, w := range tt.workers {
			if !w.deployment.stopped {
				step = min(step, w.wait)
			}
		}
		tt.setClock(tt.Now().Add(step))
	}
}
