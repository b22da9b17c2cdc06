package record

import (
	"slices"
	"testing"
)

// In a rolling deploy a key passes between instances that remember an emit by one index, and those of
// the second release, which remember it by both. They recognise it in the same way.
func TestAnEmitCountsOnceWhicheverReleaseHasRememberedIt(t *testing.T) {
	const emits = 3
	var attempts [][]EmitIndex // each way for one key to get three of a message's five emits
	for first := range int64(5) {
		for second := first + 1; second < 5; second++ {
			for third := second + 1; third < 5; third++ {
				var attempt []EmitIndex
				for inKey, inMessage := range []int64{first, second, third} {
					attempt = append(attempt, EmitIndexOf(inMessage, []Header{KeyIndex(inKey)}))
				}
				attempts = append(attempts, attempt)
			}
		}
	}
	count := func(arrivals []EmitIndex, byBoth int) (taken int) {
		seen := map[int64]bool{}
		for i, emit := range arrivals {
			if emit.Among(func(index int64) bool { return seen[index] }) {
				continue
			}
			seen[emit.Remembered()], taken = true, taken+1
			if byBoth>>i&1 == 1 {
				seen[emit.InMessage] = true
			}
		}
		return taken
	}
	for _, failed := range attempts {
		for _, replay := range attempts {
			for landed := range emits + 1 {
				arrivals := slices.Concat(failed[:landed], replay, failed)
				for byBoth := range 1 << (landed + emits) {
					if taken := count(arrivals, byBoth); taken != emits {
						t.Fatalf("%d of %v were taken, with the second release at the places %b", taken, arrivals, byBoth)
					}
				}
			}
		}
	}
}
