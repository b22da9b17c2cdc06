// Package eventtime says how far event time has come in one partition of a graph, a source or a stage.
//
// A [Clock] goes by the times of an input's own messages, by the clocks of the stages that hand it events
// within the task, and by senders in other partitions. Those publish their [Progress] in their commits,
// and a [Watcher] reads that. So the loop, AlignWith and an app's inboxes differ only in who their senders are.
//
// The package does no I/O and starts no goroutine. Times are Unix milliseconds, and zero is none.
package eventtime

import (
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
)

// maxAwaited bounds the reports that an input has yet to catch up with.
const maxAwaited = 64

// Settings are what a graph or app has chosen.
type Settings struct {
	// Ordered is set if it acts on event time, so that an input is worth waiting for.
	Ordered         bool
	IdleTimeout     time.Duration
	AdvanceWhenIdle bool
	FutureBound     time.Duration
	RejectFuture    bool
	// Room is that of a stage with timers, as far as it is known before its handlers run.
	Room record.Room
	// Awaited is set for a stage whose event timers pass on or delete what it was sent, so that a join behind it must wait for them.
	Awaited bool
	// Patient is set for a stage that the wall clock also releases, so that an idle instance need not watch the time for it.
	Patient bool
}

// A Role says what part an input has in a clock.
type Role struct {
	Topic string
	// Dated is set if the times of its own messages hold the watermark back, and Watched if those of senders in other partitions do.
	Dated, Watched bool
	// Loop is set for the loop, and SendsToLoop for an input whose handler may send there.
	Loop, SendsToLoop bool
	// Paced is set if it has a [Pacer].
	Paced bool
}

// Progress is what a commit says of a clock.
type Progress struct {
	Watermark int64
	Fired     int64 // event timers that are due by this time have fired
	Pending   bool  // some event timers are
	NextTimer int64 // none is due before this; zero unless they are [Settings.Awaited]
	Room      record.Room
	Inputs    []InputProgress
}

// InputProgress is the part of a [Progress] for one input.
type InputProgress struct {
	Highest int64 // among its messages, or else its senders
	Reached int64 // it has handled all that its senders had sent by this time
	Idle    bool  // and so are they
	Lead    record.Lead
}

// Config is what a clock is made from.
type Config struct {
	Settings
	HasTimers bool
	Roles     []Role
	Partition int32
	Now       func() time.Time

	// Held reports whether messages of any age may yet come, which no input's time accounts for. The clock then stands still.
	Held func() bool
}

// A Clock has one partition's watermark, which never goes back. Only the task's goroutine uses it.
type Clock struct {
	config   Config
	inputs   []input
	progress Progress

	news      bool // for other partitions, since the last update
	unhurried bool // there has been news since the last urgent commit
	awaited   bool // the latest reading has shown a sender that is paused, and no urgent commit has followed

	lastNow   int64     // a recent reading of the wall clock
	idleSince time.Time // of all inputs, if the watermark advances meanwhile
	idleFrom  int64     // the watermark then
}

type input struct {
	Role
	direct []directSender

	awaited []Report // oldest first
	passed  Report   // the latest whose End is handled
	senders Report   // that one, with the direct senders counted in
	leftOut Place    // the idle sender that the watermark has last passed

	quietSince time.Time // since when it has been in reach and caught up, with no event time
	active     bool      // it has had one since the ends were last seen
	quiet      bool      // for the whole idle timeout

	lead lead
}

// A directSender is an input of another clock in the same task, whose events never travel through Kafka.
type directSender struct {
	clock *Clock
	input int
}

// New returns a clock that has seen no time.
func New(config Config) *Clock {
	c := &Clock{config: config, lastNow: config.Now().UnixMilli(), progress: Progress{Inputs: make([]InputProgress, len(config.Roles))}}
	for _, role := range config.Roles {
		c.inputs = append(c.inputs, input{Role: role})
	}
	return c
}

// ChainTo has an input follow one of another clock, which must be updated before this one.
func (c *Clock) ChainTo(input int, sender *Clock, senderInput int) {
	c.inputs[input].direct = append(c.inputs[input].direct, directSender{sender, senderInput})
}

// Resume takes what an earlier task has committed of an input.
func (c *Clock) Resume(input int, watermark, timerLag int64, own InputProgress) {
	p := &c.progress
	p.Watermark, p.Fired = max(p.Watermark, watermark), max(p.Fired, watermark-timerLag)
	p.Inputs[input] = InputProgress{Highest: own.Highest, Reached: own.Reached, Lead: record.Lead{First: own.Lead.First}}
	c.inputs[input].lead.beyond = slices.Clone(own.Lead.Beyond) // or each start would add to it
}

// Watermark returns how far event time has come.
func (c *Clock) Watermark() int64 { return c.progress.Watermark }

// Progress returns a copy of it as the last update has left it.
func (c *Clock) Progress() Progress {
	p := c.progress
	p.Inputs = slices.Clone(p.Inputs)
	for i := range p.Inputs {
		own, beyond := &p.Inputs[i].Lead, c.inputs[i].lead.beyond
		if own.Paused = c.Paused(i); slices.ContainsFunc(beyond, func(messages int64) bool { return messages > 0 }) {
			own.Beyond = slices.Clone(beyond)
		}
	}
	return p
}

// IsFuture looks at when the record was written too, since the wall clock would not notice a wrong year in a replay of history.
func (c *Clock) IsFuture(at int64, r *record.Record) bool {
	earliest := at - c.config.FutureBound.Milliseconds()
	if earliest > c.lastNow {
		c.lastNow = c.config.Now().UnixMilli()
	}
	written := r.NotAfter()
	return earliest > c.lastNow || written > 0 && earliest > written
}

// Observe takes the time of a message that is not from the future.
func (c *Clock) Observe(input int, at int64) {
	in, own := &c.inputs[input], &c.progress.Inputs[input]
	in.active = true
	if at > own.Highest || in.quiet {
		in.quiet, c.idleSince = false, time.Time{}
		if own.Highest == 0 && in.Paced {
			own.Lead.First = at
		}
		own.Highest = max(own.Highest, at)
		c.progress.Watermark = max(c.progress.Watermark, c.slowest())
	}
}

// Inherit lets an input go on from the time that another has reached.
func (c *Clock) Inherit(input, from int) {
	own := &c.progress.Inputs[input]
	own.Highest = max(own.Highest, c.progress.Inputs[from].Highest)
	c.progress.Watermark = max(c.progress.Watermark, c.slowest())
}

// Raise is for a watermark that an earlier owner is known to have had.
func (c *Clock) Raise(watermark int64) { c.progress.Watermark = max(c.progress.Watermark, watermark) }

// raiseUnprompted is for a change that no message brings, and so no checkpoint holds yet.
func (c *Clock) raiseUnprompted(watermark int64) {
	c.news = c.news || watermark > c.progress.Watermark
	c.Raise(watermark)
}

// slowest returns the time of the slowest input that is not idle, or that of the fastest if all are.
// It is never ahead of an input's senders.
func (c *Clock) slowest() int64 {
	if c.config.Held() {
		return 0
	}
	slowest, fastest := int64(record.Never), int64(0)
	for i := range c.inputs {
		in, highest := &c.inputs[i], c.progress.Inputs[i].Highest
		if in.senders.HasGrace {
			fastest = max(fastest, min(highest, in.senders.Fastest))
		} else {
			fastest = max(fastest, highest)
		}
		if in.Dated && !in.quiet {
			slowest = min(slowest, highest)
		}
		if in.hasSenders() && !c.isIdle(in) {
			slowest = min(slowest, in.senders.Slowest)
		}
	}
	return min(slowest, fastest)
}

func (in *input) hasSenders() bool { return in.Watched || len(in.direct) > 0 }

// isIdle reports whether an input is quiet, and all its senders are idle. What their commits
// said is a moment old, so for the loop this partition's own messages have the last word.
func (c *Clock) isIdle(in *input) bool {
	if !in.quiet || !in.hasSenders() {
		return in.quiet
	}
	return in.senders.Idle && (!in.Loop || !slices.ContainsFunc(c.inputs, func(sender input) bool { return sender.SendsToLoop && !sender.quiet }))
}

// SawEnds judges which inputs are quiet. behind reports whether one had messages waiting, or was out of reach.
func (c *Clock) SawEnds(at time.Time, behind func(input int) bool) {
	c.lastNow = max(c.lastNow, at.UnixMilli())
	for i := range c.inputs {
		in := &c.inputs[i]
		if in.active || behind(i) { // messages that say nothing of the time, such as a loop's own, do not count
			in.quietSince, in.active = at, false
		}
		in.quiet = at.Sub(in.quietSince) >= c.config.IdleTimeout
	}
	watermark := c.slowest()
	switch {
	case slices.ContainsFunc(c.inputs, func(in input) bool { return !c.isIdle(&in) }):
		c.idleSince = time.Time{}
	case c.config.AdvanceWhenIdle && c.config.Ordered && watermark > 0:
		if c.idleSince.IsZero() {
			last := slices.MaxFunc(c.inputs, func(a, b input) int { return a.quietSince.Compare(b.quietSince) })
			c.idleSince, c.idleFrom = last.quietSince.Add(c.config.IdleTimeout), max(watermark, c.progress.Watermark)
		}
		watermark = max(watermark, min(c.idleFrom+at.Sub(c.idleSince).Milliseconds(), at.UnixMilli()))
	}
	c.raiseUnprompted(watermark)
}

// SawSenders takes a reading, and the progress as of the task's last mark.
func (c *Clock) SawSenders(r *Reading, marked Progress) {
	c.awaited = r.hasPaused
	for i := range c.inputs {
		in := &c.inputs[i]
		if report, known := r.report(in.Topic, c.config.Partition); known && in.Watched {
			in.awaited = append(in.awaited[:min(len(in.awaited), maxAwaited-1)], report)
		}
		if in.Paced {
			in.lead.grant(r.credits[in.Topic], marked.Inputs[i].Highest, c.progress.Inputs[i].Highest)
		}
	}
}

// Follow raises the watermark by the direct senders, and by the reports that the inputs have caught up with.
// handled gives an input's next offset to handle.
func (c *Clock) Follow(handled func(input int) int64) {
	for i := range c.inputs {
		in := &c.inputs[i]
		if !in.hasSenders() {
			continue
		}
		for handled := handled(i); len(in.awaited) > 0 && in.awaited[0].End <= handled; {
			// A loop without timers gives its senders more room as soon as it has caught up, whatever their time.
			c.unhurried = c.unhurried || in.awaited[0].End > in.passed.End
			in.passed, in.awaited = in.awaited[0], in.awaited[1:]
			if in.passed.LastIdle.Topic != "" || in.passed.Slowest > c.progress.Watermark { // one that has woken is still behind
				in.leftOut = in.passed.LastIdle
			}
			c.followSenders(i)
		}
		c.followSenders(i)
	}
}

func (c *Clock) followSenders(input int) {
	in := &c.inputs[input]
	if in.senders = in.passed; len(in.direct) > 0 {
		in.senders.Idle = in.senders.Idle || !in.Watched
		for _, by := range in.direct {
			sender := &by.clock.progress
			at, idle := sentUpTo(sender.Inputs[by.input], by.clock.config.HasTimers, sender.Watermark, sender.Fired)
			in.senders.add(Place{}, at, idle)
		}
		in.senders.Reached = in.senders.Slowest
	}
	if own := &c.progress.Inputs[input]; !in.Dated {
		own.Highest = max(own.Highest, in.senders.Fastest)
	}
	c.raiseUnprompted(c.slowest())
}

// sentUpTo returns the time up to which one input of a stage has sent all that it will. Time passes from input to input, and
// not from stage to stage. So a join by foreign key can ask another stage and get an answer, without the two waiting for each other.
func sentUpTo(in InputProgress, hasTimers bool, watermark, fired int64) (at int64, idle bool) {
	if hasTimers {
		return min(in.Reached, fired), in.Idle && fired == watermark
	}
	return in.Reached, in.Idle
}

// Update brings the progress up to date, given a time before which no event timer is pending. It reports whether
// that has news for other partitions, which must be committed although no message may have been handled.
// The commit is urgent if a sender may be paused for it, but only once for each reading.
func (c *Clock) Update(earliestTimer int64) (news, urgent bool) {
	p, held := &c.progress, c.config.Held()
	fired := max(p.Fired, min(p.Watermark, earliestTimer-1))
	news, c.news = c.news || fired != p.Fired, false
	p.Fired, p.Pending = fired, earliestTimer > 0 && earliestTimer != record.Never
	if c.config.Awaited { // after a start it is unknown until the index has been read
		news, p.NextTimer = news || p.NextTimer == 0 && earliestTimer > 0, earliestTimer
	}
	for i := range c.inputs {
		in, own := &c.inputs[i], &p.Inputs[i]
		reached, idle := in.senders.Reached, c.isIdle(in)
		if in.Dated && !in.quiet && !in.Loop {
			reached = min(reached, own.Highest)
		}
		if held || reached < own.Reached {
			reached = own.Reached
		}
		news = news || own.Idle != idle || own.Reached != reached
		own.Idle, own.Reached = idle, reached
	}
	c.unhurried = c.unhurried || news
	if urgent = c.unhurried && c.awaited; urgent {
		c.unhurried, c.awaited = false, false
	}
	return news, urgent
}

// IdleUntil returns a time on the wall clock at which all senders in other partitions were idle, and all that they had sent is handled.
// It is zero if one is not idle now, or if there are none.
func (c *Clock) IdleUntil() (at int64) {
	for i := range c.inputs {
		switch in := &c.inputs[i]; {
		case !in.Watched:
		case !c.isIdle(in) || c.config.Held():
			return 0
		case at == 0 || in.passed.At < at:
			at = in.passed.At
		}
	}
	return at
}

// IdleSender returns the one that the watermark has last left out for an input, if any.
func (c *Clock) IdleSender(input int) Place { return c.inputs[input].leftOut }
