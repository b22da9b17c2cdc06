package eventtime

import (
	"cmp"
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
)

// Windows stay open from the watermark to the fastest sender's time, so an input that reads history must not run
// far ahead. It cannot wait to hear that a key is full, since by then it may have sent its whole backlog. So the
// table says beforehand how much [record.Room] a key has, and each sender's partition keeps to its share of that.

// Events that are newer than liveAge never wait. Older ones do once they could fill the room's time, or else after maxLiveAge.
const liveAge, maxLiveAge = time.Minute, time.Hour

// scoutingRoom is for a graph until its loop has handled a message, since only the handler knows the limits.
var scoutingRoom = record.Room{Messages: 16}

// A Pacer is a table with timers that some inputs lead to.
type Pacer struct {
	Topic  string      // whose commits have its watermark and its room: an app's table, or a graph's loop
	Inputs []string    // that share the room
	Room   record.Room // until the commits have one; it is unknown for a graph

	// ByReached is set for a loop whose own messages hold the watermark back, which would stand still if their senders paused.
	ByReached bool
}

// A credit is one partition's share of a room.
type credit struct {
	record.Room
	from int64 // the event time at which that begins
}

func (r *Reading) credit(p *Pacer) credit {
	commits := slices.Collect(r.each(r.group, p.Topic))
	// While a loop has no timers, only its unread messages can pile up, and a slow or empty sender does no harm.
	hasTimers := p.Room != record.Room{} || slices.ContainsFunc(commits, func(c commit) bool { return c.EventTimers })
	room, from := record.Room{}, int64(record.Never)
	for _, c := range commits {
		at := c.Watermark
		if p.ByReached {
			at = c.Reached
		}
		if room = room.Within(c.Room); hasTimers || !c.caughtUp {
			from = min(from, at)
		}
	}
	first, partitions := r.firstSent(p.Inputs)
	room = cmp.Or(room, p.Room, scoutingRoom)
	room.Messages = max(room.Messages/max(partitions, 1), 1)
	return credit{room, max(from, first)}
}

// firstSent returns the time at which the senders began, or zero while that is unknown for one that has
// messages. No window is open before it, although an empty partition keeps the watermark at zero.
func (r *Reading) firstSent(inputs []string) (first, partitions int64) {
	first = record.Never
	for _, topic := range inputs {
		for c := range r.each(r.group, topic) {
			if partitions++; c.EventTime > 0 || !c.caughtUp {
				first = min(first, c.Lead.First)
			}
		}
	}
	if first == record.Never {
		return 0, partitions
	}
	return first, partitions
}

// A lead is how far a paced input is ahead of each of its pacers.
type lead struct {
	credits []credit // nil until the first reading
	beyond  []int64  // the messages that it has sent since it was last within a credit's time
}

// grant is given the highest event time that the input has marked, and the highest that it has had.
func (l *lead) grant(credits []credit, marked, highest int64) {
	if len(l.beyond) != len(credits) { // at the first start, or after a deploy
		l.beyond = slices.Repeat([]int64{slices.Max(append(l.beyond, 0))}, len(credits))
	}
	l.credits = append(l.credits[:0], credits...)
	for i := range l.credits {
		c := &l.credits[i]
		if c.from = min(c.from, marked); c.covers(highest) { // the reading knows nothing of what is not marked
			l.beyond[i] = 0
		}
	}
}

func (c credit) covers(at int64) bool { return at-c.Millis <= c.from }

// isPassed reports whether history at some time lies beyond the credit's.
func (c credit) isPassed(at, now int64) bool {
	return !c.covers(at) && now-at > min(max(c.Millis, liveAge.Milliseconds()), maxLiveAge.Milliseconds())
}

func (l *lead) count(highest, now int64) {
	if l.credits == nil && l.isUsedUp(highest, now) { // one message may go before the first reading, since its time was unknown
		l.beyond = []int64{1}
	}
	for i, c := range l.credits {
		if c.isPassed(highest, now) {
			l.beyond[i]++
		} else {
			l.beyond[i] = 0
		}
	}
}

func (l *lead) isUsedUp(highest, now int64) bool {
	for i, c := range l.credits {
		if l.beyond[i] >= c.Messages && c.isPassed(highest, now) {
			return true
		}
	}
	return l.credits == nil && highest > 0 && credit{}.isPassed(highest, now)
}

// Sent counts a message for which a paced input has sent something on. It reports whether the input is now paused.
func (c *Clock) Sent(input int) (paused bool) {
	c.inputs[input].lead.count(c.progress.Inputs[input].Highest, c.lastNow)
	return c.Paused(input)
}

// Paused reports whether an input's messages must wait, since it has used up its share of a room.
func (c *Clock) Paused(input int) bool {
	in := &c.inputs[input]
	return in.Paced && in.lead.isUsedUp(c.progress.Inputs[input].Highest, c.lastNow)
}

// SetRoom takes what the table's handlers have said, for the commits.
func (c *Clock) SetRoom(room record.Room) {
	c.news = c.news || room != c.progress.Room
	c.progress.Room = room
}
