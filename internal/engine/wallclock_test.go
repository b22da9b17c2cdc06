package engine

import (
	"testing"
	"time"
)

func TestTheWallClockGoesOnInEvenStepsThroughALongBacklog(t *testing.T) {
	t.Parallel()
	const seconds = 8 * maxSightings
	var c wallClock
	for second := int64(1); second <= seconds; second++ {
		c.see(time.Unix(second, 0), []int64{second}) // one message has been written each second
	}
	if len(c.ahead) > maxSightings {
		t.Fatalf("it keeps %d sightings", len(c.ahead))
	}
	for handled := range int64(seconds + 1) {
		if behind := handled - c.read([]int64{handled})/1000; behind < 0 || behind > 2*seconds/maxSightings {
			t.Fatalf("after the messages of %d seconds the clock is %d behind", handled, behind)
		}
	}
}

func TestTheWallClockDoesNotWaitForAnEndThatIsGone(t *testing.T) {
	t.Parallel()
	var c wallClock
	c.see(time.Unix(1, 0), []int64{9})
	c.see(time.Unix(2, 0), []int64{7})
	if now := c.read([]int64{7}); now != 2000 {
		t.Errorf("the clock is at %d", now)
	}
}

func TestTheWallClockFollowsAClockThatIsSetBack(t *testing.T) {
	t.Parallel()
	var c wallClock
	c.see(time.Unix(3600, 0), []int64{1})
	c.read([]int64{1})
	c.see(time.Unix(3602, 0), []int64{2})

	if c.ask(20_000, 10_000) || c.read([]int64{2}) >= 20_000 {
		t.Errorf("a timer fires early, since the clock is at %d", c.now)
	}
	if !c.ask(20_000, 20_000) {
		t.Error("a timer that is due does not ask for the ends")
	}
}
