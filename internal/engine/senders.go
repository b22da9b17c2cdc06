package engine

import (
	"maps"
	"slices"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// Brokers answer what [ReadSenders] asks.
type Brokers interface {
	// Commits returns a group's latest. Given topics, it returns one for each of their partitions, and no other.
	Commits(group string, topics ...string) ([]record.Commit, error)
	// Ends returns those of some of a topic's partitions, or given nil of all.
	Ends(topic string, partitions []int32) ([]int64, error)
}

// ReadSenders finds how far the senders of a watched input have come, for each of the
// given partitions. It reads their commits first: all that those speak of then lies below the ends.
func ReadSenders(brokers Brokers, p *topology.Plan, in topology.Input, partitions []int32) ([]Senders, error) {
	read := readWriters
	switch {
	case in.Internal:
		read = readLoop
	case in.Inbox != nil:
		read = readInbox
	case len(in.PacedBy) > 0: // its ends play no part
		pace, err := readPace(brokers, p, in)
		return slices.Repeat([]Senders{pace}, len(partitions)), err
	}
	senders, err := read(brokers, p, in)
	if err != nil {
		return nil, err
	}
	ends, err := brokers.Ends(in.Name, partitions)
	each := make([]Senders, len(ends))
	for i, end := range ends {
		senders.End = end
		each[i] = senders
	}
	return each, err
}

// A sender is one input partition of the group that writes an aligned input.
type sender struct {
	record.Commit
	end int64 // of that partition, read after the commit
}

// sendersOf returns one for each of a topic's partitions, whether or not it has a commit.
func sendersOf(brokers Brokers, topic string, commits []record.Commit) ([]sender, error) {
	ends, err := brokers.Ends(topic, nil)
	senders := make([]sender, len(ends))
	for i, end := range ends {
		senders[i] = sender{record.Commit{Topic: topic, Partition: int32(i), Offset: record.NoOffset}, end}
	}
	for _, c := range commits {
		if c.Topic == topic && int(c.Partition) < len(senders) {
			senders[c.Partition].Commit = c
		}
	}
	return senders, err
}

// Senders is how far all senders of one partition had come in event time.
type Senders struct {
	End int64 // of that partition, read after their commits

	Idle    bool  // all of them are
	Slowest int64 // of those that are not idle, or else of the fastest
	Fastest int64

	// Sources is Slowest without a loop's own partitions. Pace is the time that those
	// who send to a loop or an inbox must not lead by much.
	Sources, Pace int64
	WaitsForLoop  bool // a sender is far ahead of a partition of the loop, and may have paused for its commit

	Straggler record.Commit // the one that decides Slowest

	LastIdle   record.Commit // of the idle ones that have had messages, the one that had come furthest
	lastIdleAt int64
}

// metadata is empty unless the sender's task wrote it for this offset.
func (s sender) metadata() record.Metadata {
	// What cannot be read is reported by the sender's own task.
	if m, _, _ := record.ParseMetadata(s.Metadata); m.Offset == s.Offset {
		return m
	}
	return record.Metadata{}
}

// add counts a sender in. An idle one holds nothing back, but its commit may be from
// before its input grew, as after a stop.
func (all *Senders) add(s sender, at int64, idle bool) {
	all.Fastest = max(all.Fastest, at)
	if idle && s.Offset >= s.end {
		if at > all.lastIdleAt {
			all.LastIdle, all.lastIdleAt = s.Commit, at
		}
		if all.Idle {
			all.Slowest = all.Fastest
		}
	} else if all.Idle || at < all.Slowest {
		all.Idle, all.Slowest, all.Straggler = false, at, s.Commit
	}
}

// readLoop sums up the group's own commits: those of the inputs that send to the
// loop, and those of the loop itself. If it is open, its handlers can send there too.
func readLoop(brokers Brokers, p *topology.Plan, loop topology.Input) (Senders, error) {
	commits, err := brokers.Commits(p.Group)
	if err != nil {
		return Senders{}, err
	}
	// Without windows, nothing piles up while an input is slow or empty.
	windows := slices.ContainsFunc(commits, func(c record.Commit) bool { return sender{Commit: c}.metadata().EventTimers })
	all := Senders{Idle: true, Pace: record.Never}
	for _, in := range p.Inputs {
		if !in.Sends || in.Internal {
			continue
		}
		senders, err := sendersOf(brokers, in.Name, commits)
		if err != nil {
			return Senders{}, err
		}
		for _, s := range senders {
			m := s.metadata()
			at := m.EventTime
			if in.Aligned() && !m.Idle {
				at = m.Reached
			}
			if m.Backlog != "" { // whose messages may be from any time since
				at = min(at, m.Watermark)
			}
			all.add(s, at, m.Idle)
			if windows && !m.Idle {
				all.Pace = min(all.Pace, at)
			}
		}
	}
	all.Sources = all.Slowest
	senders, err := sendersOf(brokers, loop.Name, commits)
	for _, s := range senders {
		if s.Offset >= s.end {
			continue
		}
		reached := s.metadata().Reached
		if reached < all.Pace {
			all.Pace, all.WaitsForLoop = reached, all.Fastest-reached > MaxLead.Milliseconds()
		}
		if p.OpenLoop && reached < all.Slowest {
			all.add(s, reached, false)
		}
	}
	return all, err
}

// readWriters sums up other groups' commits, in each topic that they read. They emit
// for their messages, and for event timers, which may fire some time after the watermark has passed them.
func readWriters(brokers Brokers, _ *topology.Plan, in topology.Input) (Senders, error) {
	var senders []sender
	for _, group := range in.Writers {
		commits, err := brokers.Commits(group)
		if err != nil || len(commits) == 0 {
			return Senders{}, err
		}
		for _, topic := range inputsOf(commits) {
			more, err := sendersOf(brokers, topic, commits)
			if err != nil {
				return Senders{}, err
			}
			senders = append(senders, more...)
		}
	}
	all := Senders{Idle: len(senders) > 0}
	for _, s := range senders {
		m := s.metadata()
		all.add(s, m.Watermark-m.TimerLag, m.Idle && m.TimerLag == 0)
	}
	all.Sources = all.Slowest
	return all, nil
}

// inputsOf returns the topics that a group reads. An owner commits all of its inputs together,
// so one that it has dropped has an earlier epoch than the others, in every partition.
func inputsOf(commits []record.Commit) []string {
	type task struct {
		table     string // of an app's stage
		partition int32
	}
	all, latest := make([]record.Metadata, len(commits)), map[task]uint64{}
	for i, c := range commits {
		all[i] = sender{Commit: c}.metadata()
		of := task{all[i].Stage.Table, c.Partition}
		latest[of] = max(latest[of], all[i].Epoch)
	}
	topics := map[string]bool{}
	for i, c := range commits {
		m := all[i]
		outdated := m.AnnouncedBy != "" || m.Epoch > 0 && m.Epoch < latest[task{m.Stage.Table, c.Partition}]
		if !outdated && record.TableOfBacklog(c.Topic) == "" { // a backlog's input speaks for it
			topics[c.Topic] = true
		}
	}
	return slices.Sorted(maps.Keys(topics))
}
