package task

import (
	"github.com/goka/goka/internal/record"
)

// A Sender is one input partition of the group that writes an aligned input.
type Sender struct {
	record.Commit
	End int64 // of that partition, read after the commit
}

// Senders is how far all senders of one partition had come in event time.
type Senders struct {
	End int64 // of that partition, read after their commits

	Idle    bool  // all of them are
	Slowest int64 // of those that are not idle, or else of the fastest
	Fastest int64

	// These are for a loop. Sources is Slowest without the loop's own partitions, and
	// Busy the slowest that is known to have a backlog.
	Sources, Busy int64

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

// SendersOfLoop sums up the group's own commits: those of the inputs that send to
// the loop, and those of the loop itself if its handlers can send there too.
func SendersOfLoop(inputs, loop []Sender) Senders {
	all := Senders{Idle: true, Busy: record.Never}
	for _, s := range inputs {
		m := s.metadata()
		all.add(s, m.EventTime, m.Idle)
		// Format 1 keeps no time for a re-keyed input, and nobody must pause for that.
		if s.Offset < s.End && !m.Idle && m.EventTime > 0 {
			all.Busy = min(all.Busy, m.EventTime)
		}
	}
	all.Sources = all.Slowest
	for _, s := range loop {
		if reached := s.metadata().Reached; s.Offset < s.End && reached < all.Slowest {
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
	return all
}
