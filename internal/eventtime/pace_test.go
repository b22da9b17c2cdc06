package eventtime

import (
	"testing"

	"github.com/goka/goka/internal/record"
)

var paced = Role{Topic: "source", Dated: true, Paced: true}

// pacedApp has a source with two empty partitions, which leads to a table with some room.
func pacedApp(t *testing.T, room record.Room) *world {
	w := newWorld(t, Watch{Topic: "source", Pacers: []*Pacer{{Topic: "table", Inputs: []string{"source"}, Room: room}}})
	w.commit(own, "source", meta{}, meta{})
	w.commit(own, "table", meta{})
	return w
}

// send has an input send a message for each millisecond after its latest, and returns how many it may. It stops at 1,000.
func send(c *Clock, first int64) (sent int) {
	for ; sent < 1000 && !c.Paused(0); sent++ {
		c.Observe(0, max(first, c.Progress().Inputs[0].Highest+1))
		c.Sent(0)
	}
	return sent
}

func TestAPartitionGetsItsShareOfTheRoom(t *testing.T) {
	small, large := record.Room{Millis: 5, Messages: 40}, record.Room{Millis: 9, Messages: 80}
	began := func(first int64) meta { return meta{EventTime: 900, Lead: record.Lead{First: first}} }
	for name, c := range map[string]struct {
		pacer          Pacer
		table, sources []meta
		unread         string // a topic whose first partition has a message after its commit
		from           int64
		room           record.Room
	}{
		"an app's at first":        {pacer: Pacer{Room: small}, table: []meta{{Watermark: 7}, {Watermark: 3}}, sources: []meta{{}}, from: 3, room: small},
		"the least that is stated": {pacer: Pacer{Room: record.DefaultRoom}, table: []meta{{Room: large}, {}, {Room: small}}, sources: []meta{{}}, room: small},
		"of two partitions":        {pacer: Pacer{Room: small}, table: []meta{{}}, sources: []meta{{}, {}}, room: record.Room{Millis: 5, Messages: 20}},
		"of very many":             {pacer: Pacer{Room: small}, table: []meta{{}}, sources: make([]meta, 100), room: record.Room{Millis: 5, Messages: 1}},
		"a graph's at first":       {table: []meta{{}}, sources: []meta{{}}, unread: "table", room: scoutingRoom},
		"a loop with no timers":    {table: []meta{{Room: small}}, sources: []meta{{}}, from: record.Never, room: small},
		"a loop with some":         {table: []meta{{Room: small, Watermark: 7, EventTimers: true}, {Watermark: 3}}, sources: []meta{{}}, from: 3, room: small},
		"a dated loop":             {pacer: Pacer{ByReached: true}, table: []meta{{Room: small, Reached: 7, EventTimers: true}}, sources: []meta{{}}, from: 7, room: small},
		"beside an empty partition": {
			pacer: Pacer{Room: small}, table: []meta{{}}, sources: []meta{{}, began(500), began(300), {}}, from: 300, room: record.Room{Millis: 5, Messages: 10},
		},
		"beside one that has not begun": {
			pacer: Pacer{Room: small}, table: []meta{{}}, sources: []meta{{}, began(500)}, unread: "source", room: record.Room{Millis: 5, Messages: 20},
		},
	} {
		c.pacer.Topic, c.pacer.Inputs = "table", []string{"source"}
		w := newWorld(t, Watch{Topic: "source", Pacers: []*Pacer{&c.pacer}})
		w.commit(own, "table", c.table...)
		w.commit(own, "source", c.sources...)
		if c.unread != "" {
			w.ends[c.unread][0]++
		}
		equal(t, name, w.read().credits["source"], []credit{{c.room, c.from}})
	}
}

func TestAnInputPausesOnlyWhenItIsPastBothTheTimeAndTheMessages(t *testing.T) {
	w := pacedApp(t, record.Room{Millis: 100, Messages: 20})
	c := w.clock(Config{}, paced)
	equal(t, "before any reading", send(c, 5000), 1)
	w.commit(own, "table", meta{Watermark: 5000})
	w.show(c, 0)
	equal(t, "with a credit", send(c, 0), 110)
	w.commit(own, "table", meta{Watermark: 5009})
	w.show(c, 0)
	equal(t, "while it is past the time", send(c, 0), 0)
	w.commit(own, "table", meta{Watermark: 5010})
	w.show(c, 0)
	equal(t, "once it is not", send(c, 0), 10)
}

func TestARestartAddsNothingToALead(t *testing.T) {
	for _, before := range []int{4, 10} {
		w := pacedApp(t, record.Room{Messages: 20})
		first, second := w.clock(Config{}, paced), w.clock(Config{}, paced)
		w.show(first, 0)
		for i := range before {
			first.Observe(0, int64(5000+i))
			first.Sent(0)
		}
		committed := first.Progress().Inputs[0]
		equal(t, "the lead", committed.Lead, record.Lead{First: 5000, Beyond: []int64{int64(before)}, Paused: before == 10})
		second.Resume(0, 0, 0, committed)
		w.show(second, 0)
		equal(t, "all that is sent", before+send(second, 0), 10)
	}
}

func TestEachRoomIsCountedByItself(t *testing.T) {
	inputs := []string{"source"}
	w := newWorld(t, Watch{Topic: "source", Pacers: []*Pacer{
		{Topic: "windows", Inputs: inputs, Room: record.Room{Millis: 300, Messages: 5}},
		{Topic: "join", Inputs: inputs, Room: record.Room{Messages: 200}},
	}})
	for _, topic := range []string{"source", "windows", "join"} {
		w.commit(own, topic, meta{Watermark: 5000})
	}
	c := w.clock(Config{}, paced)
	c.Observe(0, 5000)
	w.show(c, 0)
	equal(t, "the messages", send(c, 0), 200)
}

func TestLiveEventsNeverWait(t *testing.T) {
	w := pacedApp(t, record.Room{Messages: 2})
	c := w.clock(Config{}, paced)
	w.show(c, 0)
	equal(t, "the messages", send(c, w.now.Add(-liveAge).UnixMilli()), 1000)
}

func TestNewsIsUrgentOnceForEachReadingThatShowsAPause(t *testing.T) {
	w := pacedApp(t, record.DefaultRoom)
	c := w.clock(Config{HasTimers: true}, Role{})
	c.SetRoom(record.DefaultRoom)
	equal(t, "with no pause", w.show(c, 0), false)
	w.commit(own, "source", meta{Lead: record.Lead{Paused: true}})
	equal(t, "with one", w.show(c, 0), true)
	c.Raise(100)
	_, urgent := c.Update(record.Never)
	equal(t, "with more news", urgent, false)
	equal(t, "at the next reading", w.show(c, 0), true)
	equal(t, "with no news", w.show(c, 0), false)
}

func TestAMonthOfHourlyWindowsPausesOnlyUntilTheRoomIsKnown(t *testing.T) {
	const hour, events = 3_600_000, 30_000
	w := pacedApp(t, record.DefaultRoom)
	c, pauses := w.clock(Config{}, paced), 0
	w.show(c, 0)
	for i := range int64(events) {
		c.Observe(0, hour+i*720*hour/events)
		if c.Sent(0) {
			pauses++
			sent := c.Progress().Inputs[0]
			w.commit(own, "source", meta{EventTime: sent.Highest, Lead: sent.Lead}, meta{})
			w.commit(own, "table", meta{Room: record.Room{Millis: 1000 * hour, Messages: 3332}})
			w.show(c, 0)
		}
	}
	equal(t, "the pauses", pauses, 1)
}
