package task

import (
	"slices"

	"github.com/goka/goka/internal/record"
)

// A Sender is one input partition of the group that writes an aligned input.
type Sender struct {
	record.Commit
	End     int64 // of that partition, read after the commit
	Aligned bool  // that input has senders of its own
}

// Senders is how far all senders of one partition had come in event time.
type Senders struct {
	End int64 // of that partition, read after their commits

	Idle    bool  // all of them are
	Slowest int64 // of those that are not idle, or else of the fastest
	Fastest int64

	// Sources is Slowest without a loop's own partitions. Pace is the time that those
	// who send to a loop must not lead by much.
	Sources, Pace int64
	WaitsForLoop  bool // a sender is far ahead of a partition of the loop, and may have paused for its commit

	Straggler record.Commit // the one that decides Slowest
}

// metadata is empty unless the sender's task wrote it for this offset.
func (s Sender) metadata() record.Metadata {
	// What cannot be read is reported by the sender's own task.
	if m, _, _ := record.ParseMetadata(s.Metadata); m.Offset == s.Offset {
		return m
	}
	return record.Metadata{}
}

// add counts a sender in. An idle one holds nothing back, but its commit may be from
// before its input grew, as after a stop.
func (all *Senders) add(s Sender, at int64, idle bool) {
	all.Fastest = max(all.Fastest, at)
	if idle && s.Offset >= s.End {
		if all.Idle {
			all.Slowest = all.Fastest
		}
	} else if all.Idle || at < all.Slowest {
		all.Idle, all.Slowest, all.Straggler = false, at, s.Commit
	}
}

// SendersOfLoop sums up the group's own commits: those of the inputs that send to the
// loop, and those of the loop itself. If it is open, its handlers can send there too.
func SendersOfLoop(inputs, loop []Sender, open bool) Senders {
	all := Senders{Idle: true, Pace: record.Never}
	// Without windows, nothing piles up while an input is slow or empty.
	windows := slices.ContainsFunc(loop, func(s Sender) bool { return s.metadata().EventTimers })
	for _, s := range inputs {
		m := s.metadata()
		at := m.EventTime
		if s.Aligned && !m.Idle {
			at = m.Reached
		}
		all.add(s, at, m.Idle)
		if windows && !m.Idle {
			all.Pace = min(all.Pace, at)
		}
	}
	all.Sources = all.Slowest
	for _, s := range loop {
		if s.Offset >= s.End {
			continue
		}
		reached := s.metadata().Reached
		if reached < all.Pace {
			all.Pace, all.WaitsForLoop = reached, all.Fastest-reached > maxLead.Milliseconds()
		}
		if open && reached < all.Slowest {
			all.add(s, reached, false)
		}
	}
	return all
}

// SendersOfInput sums up the commits of other groups. They emit for their messages,
// and for event timers, which may fire some time after the watermark has passed them.
func SendersOfInput(senders []Sender) Senders {
	all := Senders{Idle: len(senders) > 0}
	for _, s := range senders {
		m := s.metadata()
		all.add(s, m.Watermark-m.TimerLag, m.Idle && m.TimerLag == 0)
	}
	all.Sources = all.Slowest
	return all
}
