package kafka

import (
	"math"
	"time"

	"github.com/goka/goka/internal/record"
)

// An answer has room for only a few of the large batches that producers write under load, and librdkafka asks for the same
// partitions first each time. Left to itself it reads a backlog one partition after another. One task would then have all the
// work, and a stage behind a change of key would meet each key once for each partition, long after it has left the cache.
//
// So feeds with a backlog take turns. One that has been given maxLeadBytes more than another is stopped until that has caught up.

const maxLeadBytes = 2 << 20

const (
	// A feed whose reader has been busy may catch up by this many leads.
	creditLeads = 16
	// If nothing comes for turnPatience, as when a partition has no leader, the feeds that are behind are left out for excuseTime.
	turnPatience, excuseTime = 50 * time.Millisecond, 2 * time.Second
)

// A turn is a feed's place among the others.
type turn struct {
	served       int64 // bytes; it is raised for the time in which the feed has wanted none
	stopped      bool
	stoppedAt    int64 // what had been passed by then
	excusedUntil time.Time

	// A feed that has reached its end is passed over too, if its next batch is large. It then stays behind what the answers say of its log.
	behindAt   int64 // its position at the last look, if it was behind
	passedOver bool
}

type turns struct {
	passed    int64     // the bytes of all runs before the one at hand
	floor     int64     // what the feed has been served that is furthest behind
	ahead     int       // how many are stopped, or are to be
	stopping  bool      // some are to be
	lookedAt  time.Time // for feeds that are passed over
	idleSince time.Time // zero unless librdkafka's queue has been empty since the last run
}

// countTurn follows each run that a feed is given.
func (f *Fetcher) countTurn(feed *Feed, bytes int64) error {
	defer func() { f.turns.passed += bytes }()
	step, before := int64(maxLeadBytes/4), feed.turn.served
	feed.turn.served, feed.turn.excusedUntil, f.turns.idleSince = before+bytes, time.Time{}, time.Time{}
	if feed.turn.served/step == before/step {
		return nil
	}
	return f.takeTurns(false)
}

// attendToTurns is called when librdkafka's queue is empty.
func (f *Fetcher) attendToTurns() error {
	if f.turns.ahead == 0 {
		return nil
	}
	now := time.Now()
	if f.turns.idleSince.IsZero() {
		f.turns.idleSince = now
	} else if now.Sub(f.turns.idleSince) > turnPatience {
		f.turns.idleSince = now
		for _, feed := range f.feeds {
			if !feed.turn.stopped {
				feed.turn.excusedUntil = now.Add(excuseTime)
			}
		}
	}
	return f.takeTurns(true)
}

// takeTurns prefers to stop a feed when the queue is empty, since that drops what librdkafka holds of it.
func (f *Fetcher) takeTurns(drained bool) error {
	f.raiseFloor()
	var stopping, starting []*Feed
	f.turns.ahead, f.turns.stopping = 0, false
	for _, feed := range f.feeds {
		switch t, lead := &feed.turn, feed.turn.served-f.turns.floor; {
		case t.stopped && lead <= maxLeadBytes/2 && (drained || f.turns.polledSince(t.stoppedAt)):
			if _, paused := feed.state(); !paused && !feed.postponed {
				starting = append(starting, feed)
			}
			t.stopped = false
		case lead > maxLeadBytes && feed.assigned && (drained || lead > 3*maxLeadBytes):
			t.stopped, t.stoppedAt, stopping = true, f.turns.passed, append(stopping, feed)
		case lead > maxLeadBytes && feed.assigned:
			f.turns.ahead, f.turns.stopping = f.turns.ahead+1, true
		}
		if feed.turn.stopped {
			f.turns.ahead++
		}
	}
	if err := f.fetchAll(stopping, false); err != nil {
		return err
	}
	return f.fetchAll(starting, true)
}

// polledSince reports whether more has been passed than one poll holds. The poll in which a feed is stopped may
// have further runs of it. If it were started before those, it would skip some records or repeat them.
func (t *turns) polledSince(passed int64) bool { return t.passed-passed > maxLeadBytes }

func (f *Fetcher) raiseFloor() {
	now, lowest, highest := time.Now(), int64(math.MaxInt64), f.turns.floor
	if now.Sub(f.turns.lookedAt) > turnPatience {
		f.turns.lookedAt = now
		f.findPassedOver()
	}
	for _, feed := range f.feeds {
		t := &feed.turn
		feed.mu.Lock()
		atEnd, paused := feed.atEnd && (!t.passedOver || t.behindAt != feed.next), feed.paused
		feed.mu.Unlock()
		if t.served = max(t.served, f.turns.floor-creditLeads*maxLeadBytes); atEnd {
			t.served = max(t.served, f.turns.floor)
		}
		if highest = max(highest, t.served); (feed.assigned || t.stopped) && !atEnd && !paused && now.After(t.excusedUntil) {
			lowest = min(lowest, t.served)
		}
	}
	f.turns.floor = min(lowest, highest)
}

func (f *Fetcher) findPassedOver() {
	for _, feed := range f.feeds {
		t := &feed.turn
		if end, _ := f.lastFetch(feed); end > feed.next+1 { // the last offset may be a transaction's marker
			t.passedOver, t.behindAt = t.behindAt == feed.next, feed.next
		} else {
			t.passedOver, t.behindAt = false, record.NoOffset
		}
	}
}
