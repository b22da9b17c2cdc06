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
	// If no backlog moves for turnPatience, which is longer than a fetch may wait, the feeds that are behind are left out for excuseTime.
	// One that has met its end is left out sooner, since it may only be waiting for an open transaction.
	turnPatience, excuseTime = 250 * time.Millisecond, 2 * time.Second
	// turnPoll is the longest poll while feeds are stopped, and lookInterval how often those are looked for that are passed over.
	turnPoll, lookInterval = 5 * time.Millisecond, 50 * time.Millisecond
)

// A turn is a feed's place among the others.
type turn struct {
	served       int64 // bytes; it is raised for the time in which the feed has wanted none
	stopped      bool
	excusedUntil time.Time

	// A feed that has reached its end is passed over too, if its next batch is large. It then stays behind what the answers say of its log.
	behindAt   int64 // its position at the last look, if it was behind
	passedOver bool
}

type turns struct {
	floor     int64     // what the feed has been served that is furthest behind
	ahead     int       // how many are stopped, or are to be
	stopping  bool      // some are to be
	due       bool      // enough has been served since the last look
	lookedAt  time.Time // for feeds that are passed over
	idleSince time.Time // zero unless librdkafka's queue has been empty since the last run of a backlog
}

// countTurn follows each run that a feed is given.
func (f *Fetcher) countTurn(feed *Feed, bytes int64) {
	const step = maxLeadBytes / 4
	before := feed.turn.served
	feed.turn.served += bytes
	f.turns.due = f.turns.due || feed.turn.served/step != before/step
	if bytes >= f.batchBytes/4 && f.isBehind(feed) { // live records say nothing of whether the backlogs move
		feed.turn.excusedUntil, f.turns.idleSince = time.Time{}, time.Time{}
	}
}

// attendToTurns comes between polls, since a feed that is started anew must not be given the rest of one.
func (f *Fetcher) attendToTurns(drained bool) error {
	if drained && f.turns.ahead > 0 {
		f.excuseIfIdle(time.Now())
	} else if !f.turns.due {
		return nil
	}
	f.turns.due = false
	return f.takeTurns(drained)
}

func (f *Fetcher) excuseIfIdle(now time.Time) {
	if f.turns.idleSince.IsZero() {
		f.turns.idleSince = now
	}
	idle := now.Sub(f.turns.idleSince)
	for _, feed := range f.feeds {
		if feed.assigned && (idle > turnPatience || idle > lookInterval && feed.atEnd) {
			feed.turn.excusedUntil = now.Add(excuseTime)
		}
	}
	if idle > turnPatience {
		f.turns.idleSince = now
	}
}

// takeTurns prefers to stop a feed when the queue is empty, since that drops what librdkafka holds of it.
func (f *Fetcher) takeTurns(drained bool) error {
	f.raiseFloor()
	var stopping, starting []*Feed
	f.turns.ahead, f.turns.stopping = 0, false
	for _, feed := range f.feeds {
		switch t, lead := &feed.turn, feed.turn.served-f.turns.floor; {
		case t.stopped && lead <= maxLeadBytes/2:
			if _, paused := feed.state(); !paused && !feed.postponed {
				starting = append(starting, feed)
			}
			t.stopped = false
		case lead > maxLeadBytes && feed.assigned && !f.isBehind(feed): // it takes only what is live
			t.served = f.turns.floor + maxLeadBytes
		case lead > maxLeadBytes && feed.assigned && (drained || lead > 3*maxLeadBytes):
			t.stopped, stopping = true, append(stopping, feed)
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

func (f *Fetcher) raiseFloor() {
	now, lowest, highest := time.Now(), int64(math.MaxInt64), f.turns.floor
	if now.Sub(f.turns.lookedAt) > lookInterval {
		f.turns.lookedAt = now
		f.findPassedOver()
	}
	for _, feed := range f.feeds {
		t := &feed.turn
		feed.mu.Lock()
		atEnd, paused := feed.atEnd && (!t.passedOver || t.behindAt != feed.next), feed.paused
		feed.mu.Unlock()
		atEnd = atEnd || !paused && !f.isBehind(feed) // librdkafka reports no end while each answer has a record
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
		if t := &feed.turn; f.isBehind(feed) {
			t.passedOver, t.behindAt = t.behindAt == feed.next, feed.next
		} else {
			t.passedOver, t.behindAt = false, record.NoOffset
		}
	}
}

func (f *Fetcher) isBehind(feed *Feed) bool {
	end, _ := f.lastFetch(feed)
	return end < 0 || end > feed.next+1 // the last offset may be a transaction's marker
}
