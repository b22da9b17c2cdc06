package eventtime

import "time"

const (
	// maxLead bounds how many windows are open, which is all from the slowest sender's time to the
	// fastest one's. An input that leads to timers and reads history pauses when it is that far ahead,
	// and has then handled its share of maxLeadMessages, which keeps sparse history quick.
	maxLead         = time.Hour
	maxLeadMessages = 512
	minLeadMessages = 16
)

// A lead is how far a paced input is ahead of the timers that it leads to.
type lead struct {
	from            int64 // the event time that it is measured from
	messages, limit int32 // since it was last within bounds
}

func newLead(partitions int32) lead {
	return lead{limit: max(maxLeadMessages/partitions, minLeadMessages)}
}

func (l *lead) useUp() { l.messages = l.limit }

func (l *lead) count(isAhead bool) {
	if l.messages = min(l.messages+1, l.limit); !isAhead {
		l.messages = 0
	}
}

// Paused reports whether an input's messages must wait, since it is far ahead of other partitions.
func (c *Clock) Paused(input int) bool {
	l := &c.inputs[input].lead
	return l.messages == l.limit && c.leads(input)
}

// leads is false for a watched input, whose time moves only once it has read to its end.
func (c *Clock) leads(input int) bool {
	in, highest, lead := &c.inputs[input], c.progress.Inputs[input].Highest, maxLead.Milliseconds()
	isHistory := highest+lead < c.endsAt.UnixMilli()
	return isHistory && highest-lead > in.lead.from && !in.Watched
}
