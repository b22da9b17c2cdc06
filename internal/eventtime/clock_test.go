package eventtime

import (
	"testing"
	"time"

	"github.com/goka/goka/internal/record"
)

var dated = Role{Dated: true}

func TestTheWatermarkIsTheSlowestInputsAndNeverGoesBack(t *testing.T) {
	c := newWorld(t).clock(Config{}, dated, dated)
	for _, step := range []struct {
		input    int
		at, want int64
	}{{0, 500, 0}, {1, 200, 200}, {1, 100, 200}, {1, 900, 500}, {0, 1000, 900}} {
		c.Observe(step.input, step.at)
		equal(t, "the watermark", c.Watermark(), step.want)
	}
}

func TestAnIdleInputHoldsNothingBackUntilItHasAMessage(t *testing.T) {
	w := newWorld(t)
	c := w.clock(Config{}, dated, dated)
	c.Observe(0, 500)
	c.Observe(1, 200)
	w.wait(c, time.Minute-time.Millisecond)
	equal(t, "before the timeout", c.Watermark(), 200)
	w.wait(c, time.Millisecond)
	equal(t, "when all are idle", c.Watermark(), 500)
	c.Observe(0, 600)
	equal(t, "when one is", c.Watermark(), 600)
	c.Observe(1, 300)
	c.Observe(0, 700)
	equal(t, "when none is", c.Watermark(), 600)
}

func TestAnInputThatIsBehindIsNotIdle(t *testing.T) {
	w := newWorld(t)
	c := w.clock(Config{}, dated, dated)
	c.Observe(0, 500)
	c.SawEnds(w.now.Add(time.Hour), func(input int) bool { return input == 1 })
	equal(t, "the watermark", c.Watermark(), 0)
}

func TestAdvanceWhenIdleFollowsTheWallClockButNeverPassesIt(t *testing.T) {
	for name, c := range map[string]struct {
		settings  Settings
		age, want int64
	}{
		"off":             {Settings{Ordered: true}, 1000, 0},
		"nothing waits":   {Settings{AdvanceWhenIdle: true}, 1000, 0},
		"on":              {Settings{Ordered: true, AdvanceWhenIdle: true}, 1000, 5000},
		"from the future": {Settings{Ordered: true, AdvanceWhenIdle: true}, -62_000, 3000},
	} {
		w := newWorld(t)
		clock, at := w.clock(Config{Settings: c.settings}, dated), w.now.UnixMilli()-c.age
		clock.Observe(0, at)
		w.wait(clock, time.Minute+5*time.Second)
		equal(t, name, clock.Watermark()-at, c.want)
	}
}

func TestAHeldClockStandsStill(t *testing.T) {
	w := newWorld(t)
	c := w.clock(Config{Settings: Settings{Ordered: true, AdvanceWhenIdle: true}}, dated)
	c.Observe(0, 100)
	w.held = true
	c.Observe(0, 500)
	w.wait(c, time.Hour)
	equal(t, "while it is held", c.Watermark(), 100)
	w.held = false
	c.Observe(0, 600)
	equal(t, "afterwards", c.Watermark(), 600)
}

func TestAMessageIsFromTheFutureByTheWallClockOrByItsRecord(t *testing.T) {
	w := newWorld(t)
	c, now := w.clock(Config{}, dated), w.now.UnixMilli()
	written := func(at int64) *record.Record { return &record.Record{Timestamp: record.Time(at)} }
	equal(t, "at the bound", c.IsFuture(now+60_000, written(now)), false)
	equal(t, "past the wall clock", c.IsFuture(now+60_001, written(now+60_001)), true)
	equal(t, "past its record", c.IsFuture(now, written(now-60_001)), true)
}

func TestAResumedClockGoesOnFromItsCommits(t *testing.T) {
	c := newWorld(t).clock(Config{HasTimers: true}, dated, dated)
	c.Resume(0, 500, 100, InputProgress{Highest: 900, Idle: true})
	c.Resume(1, 300, 0, InputProgress{Highest: 500})
	equal(t, "the progress", c.Progress(), Progress{Watermark: 500, Fired: 400, Inputs: []InputProgress{{Highest: 900}, {Highest: 500}}})
	c.Observe(1, 700)
	equal(t, "the watermark", c.Watermark(), 700)
}

// chainBehindAnInbox returns a stage with an inbox, and one that is chained to it.
func chainBehindAnInbox(t *testing.T, hasTimers bool) (w *world, first, second *Clock, update func(earliestTimer int64)) {
	w = newWorld(t, Watch{Topic: "inbox", Senders: []Sender{{Kind: Source, Name: "source"}}})
	w.ends["inbox"] = []int64{0}
	first, second = w.clock(Config{HasTimers: hasTimers}, Role{Topic: "inbox", Watched: true}), w.clock(Config{}, Role{})
	second.ChainTo(0, first, 0)
	return w, first, second, func(earliestTimer int64) {
		first.SawSenders(w.read(), first.Progress())
		first.Follow(func(int) int64 { return 0 })
		first.Update(earliestTimer)
		second.Follow(func(int) int64 { return 0 })
		second.Update(record.Never)
	}
}

func TestAChainedStageFollowsWhatItsCallerHasFired(t *testing.T) {
	w, first, second, update := chainBehindAnInbox(t, true)
	w.commit(own, "source", record.Metadata{Watermark: 500})
	update(300)
	equal(t, "with a timer that is due", []int64{first.Watermark(), second.Watermark()}, []int64{500, 299})
	update(800)
	equal(t, "once that has fired", second.Watermark(), 500)
}

func TestAStageWithTimersNeverReportsMoreThanItHasFiredAfterARestart(t *testing.T) {
	w, first, second, update := chainBehindAnInbox(t, true)
	first.Resume(0, 500, 200, InputProgress{Reached: 500})
	w.commit(own, "source", record.Metadata{Watermark: 900})
	for _, step := range []struct{ earliestTimer, want int64 }{{0, 300}, {301, 300}, {600, 599}, {record.Never, 900}} { // at first the index is unread
		update(step.earliestTimer)
		equal(t, "what it has fired, and the next stage's watermark", []int64{first.Progress().Fired, second.Watermark()}, []int64{step.want, step.want})
	}
}

func TestAStageIsIdleOnlyWhenItsSendersAreAndItsTimersHaveFired(t *testing.T) {
	w, first, second, update := chainBehindAnInbox(t, true)
	w.commit(own, "source", record.Metadata{Watermark: 500})
	w.wait(first, time.Minute)
	w.wait(second, time.Minute)
	isIdle := func() []bool { return []bool{first.Progress().Inputs[0].Idle, second.Progress().Inputs[0].Idle} }
	update(record.Never)
	equal(t, "with a busy source", isIdle(), []bool{false, false})
	w.commit(own, "source", record.Metadata{Watermark: 900, Idle: true})
	update(600)
	equal(t, "with a timer that is due", isIdle(), []bool{true, false})
	update(record.Never)
	equal(t, "at last", isIdle(), []bool{true, true})
}

func TestAHeldStagePassesNoTimeOn(t *testing.T) {
	w, first, _, update := chainBehindAnInbox(t, false)
	w.commit(own, "source", record.Metadata{Watermark: 500})
	w.held = true
	update(record.Never)
	equal(t, "what it has reached", first.Progress().Inputs[0].Reached, 0)
}

func TestTheWatermarkTakesTheSendersTimeOnceAllThatTheySentIsHandled(t *testing.T) {
	w := newWorld(t, Watch{Topic: "loop", Senders: []Sender{{Kind: LoopInput, Name: "in"}}})
	c := w.clock(Config{}, Role{Topic: "in", Dated: true, SendsToLoop: true}, Role{Topic: "loop", Watched: true, Loop: true})
	c.Observe(0, 900)
	for _, step := range []struct{ slowest, end, handled, want int64 }{{200, 10, 9, 0}, {400, 20, 10, 200}, {600, 30, 19, 200}, {600, 30, 30, 600}} {
		w.commit(own, "in", record.Metadata{EventTime: 900}, record.Metadata{EventTime: step.slowest})
		w.ends["loop"] = []int64{step.end, 1000}
		w.show(c, step.handled)
		equal(t, "the watermark", c.Watermark(), step.want)
	}
}

func TestALoopIsNotIdleWhileItsOwnPartitionSends(t *testing.T) {
	w := newWorld(t, Watch{Topic: "loop", Senders: []Sender{{Kind: LoopInput, Name: "in"}}})
	c := w.clock(Config{}, Role{Topic: "in", Dated: true, SendsToLoop: true}, Role{Topic: "loop", Watched: true, Loop: true})
	w.commit(own, "in", record.Metadata{EventTime: 200, Idle: true})
	w.ends["loop"] = []int64{0}
	w.wait(c, time.Minute)
	w.show(c, 0)
	c.Observe(0, 900) // which has yet to come through the loop
	equal(t, "the watermark", c.Watermark(), 200)
}

func TestAnAlignedInputFollowsItsOwnTimesAndItsWriters(t *testing.T) {
	w := newWorld(t, Watch{Topic: "in", Senders: []Sender{{Kind: Group, Name: "writer"}}})
	c := w.clock(Config{}, Role{Topic: "in", Dated: true, Watched: true})
	w.ends["in"] = []int64{0}
	c.Observe(0, 300)
	w.show(c, 0)
	equal(t, "while the writer has no commits", c.Watermark(), 0)
	w.commit("writer", "theirs", record.Metadata{Watermark: 500})
	w.show(c, 0)
	equal(t, "behind the writer", []int64{c.Watermark(), c.Progress().Inputs[0].Reached}, []int64{300, 300})
	c.Observe(0, 900)
	equal(t, "ahead of it", c.Watermark(), 500)
}
