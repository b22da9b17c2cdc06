package engine

import (
	"slices"
	"time"
)

// A partition of the loop, or of a topic between two groups, has many senders that
// run at different speeds. Its watermark follows the slowest: ReadSenders reads their
// commits and then the partition's end, and the task takes their time for its own
// once it has handled all below that end.

const (
	// maxAwaited bounds the reports of senders that an input has yet to catch up with.
	maxAwaited = 64

	// MaxLead bounds how many windows are open, which is all from the slowest sender's time to the
	// fastest one's. A partition that leads to timers and reads history pauses when it is that far ahead,
	// and has then handled its share of maxLeadMessages, which keeps sparse history quick.
	MaxLead         = time.Hour
	maxLeadMessages = 512
	minLeadMessages = 16
)

type alignment struct {
	// Of an aligned input:
	awaited []Senders // oldest first
	passed  Senders   // the latest whose End is handled

	// Of an input that sends to the loop, or of a paced source:
	pace  int64 // the event time that its lead is measured from
	ahead int32 // the messages since its lead was last within bounds
}

// sawSenders tells the task how far the senders of an aligned input had come.
func (t *task) sawSenders(index int, s Senders) {
	if source := t.inputs[index]; len(source.PacedBy) > 0 {
		t.setPace(source, s.Pace)
		return
	}
	a := &t.inputs[index].alignment
	if len(a.awaited) == maxAwaited {
		a.awaited = a.awaited[:maxAwaited-1]
	}
	a.awaited = append(a.awaited, s)
	for i, in := range t.inputs {
		if in.Sends && t.inputs[index].Internal {
			t.setPace(in, min(s.Pace, t.markedTimes.inputs[i].highest))
		}
	}
	t.followSenders()
}

func (t *task) setPace(in *input, pace int64) {
	in.alignment.pace = pace
	if !t.leads(in) {
		in.alignment.ahead = 0
	}
}

// followSenders raises the watermark by the reports that the inputs have caught up with.
func (t *task) followSenders() {
	for i, in := range t.inputs {
		for a := &in.alignment; len(a.awaited) > 0 && a.awaited[0].End <= t.through[i]; {
			a.passed, a.awaited = a.awaited[0], a.awaited[1:]
			if !in.Paces {
				own := &t.times.inputs[i]
				own.highest = max(own.highest, a.passed.Fastest)
			}
			t.raiseWatermark(t.slowest())
			if t.config.Plan.Time.OnTimer != nil && a.passed.WaitsForLoop && t.committed[i].Offset < a.passed.End {
				t.hurry()
			}
		}
	}
	t.noteTimes()
}

// reached returns the event time up to which an aligned input has passed on what it was sent.
func (t *task) reached(in *input) int64 {
	own, senders := t.times.inputs[in.index], in.alignment.passed.Sources
	if in.Paces && !in.idle && !in.Internal {
		senders = min(senders, own.highest)
	}
	return max(own.reached, senders)
}

// atRest reports whether an input is idle, and so are all its senders. What their
// commits said is a moment old, so this partition's own messages have the last word.
func (t *task) atRest(in *input) bool {
	if !in.idle || !in.Aligned() {
		return in.idle
	}
	return in.alignment.passed.Idle &&
		!(in.Internal && slices.ContainsFunc(t.inputs, func(sender *input) bool { return sender.Sends && !sender.idle }))
}

// paused reports whether an input's messages must wait, for a table or since it is far ahead of another partition in event time.
func (t *task) paused(in *input) bool {
	return in.alignment.ahead > 0 && in.alignment.ahead >= t.leadMessages() && t.leads(in) || in.Inbox != nil && t.waitsForTable(in)
}

func (t *task) leadMessages() int32 { return max(maxLeadMessages/t.config.Partitions, minLeadMessages) }

// leads is false for an aligned input, whose time moves only once it has read to its end.
func (t *task) leads(in *input) bool {
	highest, lead := t.times.inputs[in.index].highest, MaxLead.Milliseconds()
	isHistory := highest+lead < t.ends.At.UnixMilli()
	return isHistory && highest-lead > in.alignment.pace && !in.Aligned()
}

// paced reports whether an input leads to timers in other partitions, and must not run far ahead of them.
func (t *task) paced(in *input) bool {
	return !t.config.Immediate && (in.Sends && t.config.Plan.Time.OnTimer != nil || len(in.PacedBy) > 0)
}

// resumeLeads takes an earlier task to have used up its lead. Otherwise each start would add to it.
func (t *task) resumeLeads() {
	for _, in := range t.inputs {
		if t.paced(in) && t.times.inputs[in.index].highest > 0 {
			in.alignment.ahead = t.leadMessages()
		}
	}
}

func (t *task) noteLead(in *input) {
	if !t.leads(in) {
		in.alignment.ahead = 0
		return
	}
	in.alignment.ahead = min(in.alignment.ahead+1, t.leadMessages())
	if t.paused(in) {
		t.hurry() // the others may be waiting for this partition's commit
	}
}
