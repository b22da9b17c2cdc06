package engine

import (
	"slices"
	"time"
)

// maxSightings bounds the ends that a partition with a long backlog has yet to reach.
const maxSightings = 512

// A wallClock is the time for timers and expiry. It comes to a moment only when all that the inputs held
// at that moment is handled, or a timer would fire ahead of the message that had moved it in time.
type wallClock struct {
	now     int64
	ahead   []sighting // oldest first
	askedAt int64      // for the latest sighting, whether or not it has come
}

// A sighting is where the inputs ended at some moment.
type sighting struct {
	at   int64
	ends []int64
}

func (s sighting) reachedBy(offsets []int64) bool {
	for i, end := range s.ends {
		if offsets[i] < end {
			return false
		}
	}
	return true
}

// see takes the inputs' ends. One that is older than the latest says nothing new.
func (c *wallClock) see(at time.Time, ends []int64) {
	seen, n := sighting{at.UnixMilli(), ends}, len(c.ahead)
	c.askedAt = max(c.askedAt, seen.at)
	if n > 0 && seen.at < c.ahead[n-1].at {
		return
	}
	for n > 0 && seen.reachedBy(c.ahead[n-1].ends) { // nothing has been written since that one
		n--
	}
	c.ahead = append(c.ahead[:n], seen)
	if len(c.ahead) > maxSightings {
		c.thinOut()
	}
}

// thinOut drops the sighting that leaves the shortest gap, so that the clock goes on in even steps.
func (c *wallClock) thinOut() {
	gapWithout := func(i int) int64 { return c.ahead[i+1].at - c.ahead[i-1].at }
	least := 1
	for i := 2; i < len(c.ahead)-1; i++ {
		if gapWithout(i) < gapWithout(least) {
			least = i
		}
	}
	c.ahead = slices.Delete(c.ahead, least, least+1)
}

// read is given the next offset to handle in each input. It returns zero until the first ends are reached.
func (c *wallClock) read(through []int64) int64 {
	for len(c.ahead) > 0 && c.ahead[0].reachedBy(through) {
		c.now, c.ahead = max(c.now, c.ahead[0].at), c.ahead[1:]
	}
	return c.now
}

// ask reports whether a timer is due that no sighting will let fire. It does so once.
func (c *wallClock) ask(due, now int64) bool {
	if now < c.askedAt { // the machine's clock was set back, and what it said before would fire timers early
		*c = wallClock{}
	}
	if due > now || due <= c.askedAt {
		return false
	}
	c.askedAt = now
	return true
}
