package eventtime

import (
	"slices"

	"github.com/goka/goka/internal/record"
)

// A Watch says whose commits matter to one input.
type Watch struct {
	Topic   string
	Senders []Sender // that hold its watermark back
	Pacers  []*Pacer // whose watermarks it must not lead by much
	Ordered bool     // something waits for its time, here or in a later stage
	Urgent  bool     // and is not [Settings.Patient]

	// Upstream is set for the stream of a join with a table.
	Upstream *Upstream
}

// A SenderKind says where a sender's time is in the commits.
type SenderKind int

// The kinds of sender.
const (
	// LoopInput is an input of the group that sends to its loop. It counts with its own time, since the watermark waits for the loop.
	LoopInput SenderKind = iota
	// OpenLoop is a loop whose handler may send there too. It counts where it has messages left.
	OpenLoop
	// Source is a source of the app, and counts with its watermark.
	Source
	// Inlet is an input of one of the app's stages.
	Inlet
	// Group is another group, which counts with the watermarks of all that it reads.
	Group
)

// A Sender is one that writes to a watched input, with all its partitions.
type Sender struct {
	Kind SenderKind
	Name string // of the topic, inlet or group

	// Watched is set for a LoopInput that has senders of its own.
	Watched bool

	// These are for an Inlet. Roots are the topics whose messages reach it within a task.
	Table      string
	Partitions int32
	HasTimers  bool
	Roots      []string
}

// A Place is a partition of a topic.
type Place struct {
	Topic     string
	Partition int32
}

// A Report is how far all senders of an input had come.
type Report struct {
	End int64 // of the input's partition, read after their commits
	At  int64 // when the reading began, by the wall clock

	Idle    bool  // all of them are
	Slowest int64 // of those that are not idle, or else of the fastest
	Fastest int64
	Reached int64 // is Slowest without a loop's own partitions

	// HasGrace says that a sender may yet write messages that are older than those it has written, even if it is idle now.
	HasGrace bool

	Straggler  Place // the one that decides Slowest
	LastIdle   Place // of the idle ones that have had messages, the one that had come furthest
	lastIdleAt int64
}

// add counts a sender in. An idle one holds nothing back.
func (all *Report) add(sender Place, at int64, idle bool) {
	all.Fastest = max(all.Fastest, at)
	if idle {
		if at > all.lastIdleAt {
			all.LastIdle, all.lastIdleAt = sender, at
		}
		if all.Idle {
			all.Slowest = all.Fastest
		}
	} else if all.Idle || at < all.Slowest {
		all.Idle, all.Slowest, all.Straggler = false, at, sender
	}
}

// sum returns the zero Report, which holds the watermark back, while a sender is unknown.
func (r *Reading) sum(w *Watch) Report {
	all := Report{Idle: true}
	for _, s := range w.Senders {
		group, topics := r.group, []string{s.Name}
		switch s.Kind {
		case OpenLoop:
			continue
		case Inlet:
			r.addInlet(&all, s)
			continue
		case Group:
			group, topics = s.Name, inputsOf(r.commits[s.Name])
		}
		if len(topics) == 0 || slices.ContainsFunc(topics, func(topic string) bool { return len(r.ends[topic]) == 0 }) {
			return Report{}
		}
		lateBy := r.lateBy(group, topics)
		all.HasGrace = all.HasGrace || lateBy > 0
		for _, topic := range topics {
			for c := range r.each(group, topic) {
				at, idle := s.timeOf(c.Metadata)
				all.add(c.Place, max(at-lateBy, 0), idle && c.caughtUp) // its commit may be from before its input grew, as after a stop
			}
		}
	}
	all.Reached = all.Slowest
	if slices.ContainsFunc(w.Senders, func(s Sender) bool { return s.Kind == OpenLoop }) {
		for c := range r.each(r.group, w.Topic) {
			if !c.caughtUp && c.Reached < all.Slowest {
				all.add(c.Place, c.Reached, false)
			}
		}
	}
	return all
}

// lateBy returns the most of a group's stages. It counts for all its topics, since any of them may hold what such a stage has yet to get.
func (r *Reading) lateBy(group string, topics []string) (most int64) {
	for _, name := range topics {
		for c := range r.each(group, name) {
			most = max(most, c.LateBy)
		}
	}
	return most
}

func (s Sender) timeOf(m *record.Metadata) (at int64, idle bool) {
	if s.Kind != LoopInput { // it also emits for event timers, which may fire some time after the watermark has passed them
		return m.Watermark - m.TimerLag, m.Idle && m.TimerLag == 0
	}
	if at = m.EventTime; s.Watched && !m.Idle {
		at = m.Reached
	}
	if m.Backlog != "" { // whose messages may be from any time since
		at = min(at, m.Watermark)
	}
	return at, m.Idle
}

// addInlet counts all partitions as one sender. They follow the same senders, so
// one that is behind has only not heard yet, and may be about to fire timers.
func (r *Reading) addInlet(all *Report, s Sender) {
	slowest, slowestAt, allIdle := Place{}, int64(record.Never), true
	for partition := range s.Partitions {
		c := r.commitAt(r.group, Place{s.Table, partition})
		inlet := c.Inlet(s.Name)
		at, idle := sentUpTo(InputProgress{Reached: inlet.Reached, Idle: inlet.Idle}, s.HasTimers, c.Watermark, c.Watermark-c.TimerLag)
		if allIdle = allIdle && idle; at < slowestAt {
			slowest, slowestAt = c.Place, at
		}
	}
	all.add(slowest, slowestAt, allIdle && !slices.ContainsFunc(s.Roots, func(topic string) bool { return !r.HasCommitted(topic, r.ends[topic]) }))
}

// inputsOf returns the topics that a group reads, and an app's tables. A task commits all of them
// at its start, so one that it has dropped has an earlier epoch than the others, in every partition.
func inputsOf(commits map[Place]commit) (topics []string) {
	tasks := int32(0)
	for _, c := range commits {
		tasks = max(tasks, c.Tasks)
	}
	taskOf := func(c commit) Place {
		if tasks > 0 {
			return Place{Partition: c.Partition % tasks}
		}
		return Place{c.Stage.Table, c.Partition} // in version 1, each stage of an app has tasks of its own
	}
	latest := map[Place]uint64{}
	for _, c := range commits {
		latest[taskOf(c)] = max(latest[taskOf(c)], c.Epoch)
	}
	for _, c := range commits {
		outdated := c.AnnouncedBy != "" || c.Epoch > 0 && c.Epoch < latest[taskOf(c)]
		if !outdated && c.Tasks == 0 && record.TableOfBacklog(c.Topic) == "" { // a backlog's input speaks for it
			topics = append(topics, c.Topic)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}
