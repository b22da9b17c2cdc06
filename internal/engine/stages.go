package engine

import (
	"slices"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// The stages of an app share one group, so its commits say how far each has come. Event time
// is passed from input to input, and not from stage to stage. A join by foreign key can
// therefore ask another stage and get an answer, without the two waiting for each other.

func sendersIn(brokers Brokers, group, topic string) ([]sender, error) {
	commits, err := brokers.Commits(group, topic)
	if err != nil {
		return nil, err
	}
	return sendersOf(brokers, topic, commits)
}

// readInbox sums up the commits of the inputs that write to an inbox.
func readInbox(brokers Brokers, p *topology.Plan, in topology.Input) (Senders, error) {
	all := Senders{Idle: true}
	for _, topic := range slices.Concat(in.Inbox.Sources, in.Inbox.Inboxes) {
		senders, err := sendersIn(brokers, p.Group, topic)
		switch {
		case err != nil || len(senders) == 0:
			return Senders{}, err
		case slices.Contains(in.Inbox.Inboxes, topic):
			all.addInbox(senders)
		default:
			for _, s := range senders {
				m := s.metadata()
				all.add(s, m.Watermark, m.Idle)
			}
		}
	}
	all.Sources, all.Pace = all.Slowest, all.Slowest
	return all, nil
}

// addInbox counts all partitions of an inbox as one sender. They follow the same senders,
// so one that is behind has only not heard yet, and may be about to fire timers.
func (all *Senders) addInbox(partitions []sender) {
	slowest, slowestAt, idle := partitions[0], int64(record.Never), true
	for _, s := range partitions {
		m := s.metadata()
		at := m.Reached
		if m.TimerLag > 0 {
			at = min(at, m.Watermark-m.TimerLag)
		}
		if at < slowestAt {
			slowest, slowestAt = s, at
		}
		idle = idle && m.Idle && m.TimerLag == 0 && s.Offset >= s.end
	}
	all.add(slowest, slowestAt, idle)
}

// readPace finds the lowest watermark of the stages with timers that a source leads to.
func readPace(brokers Brokers, p *topology.Plan, source topology.Input) (Senders, error) {
	all := Senders{Pace: record.Never}
	for _, topic := range source.PacedBy {
		commits, err := brokers.Commits(p.Group, topic)
		if err != nil {
			return Senders{}, err
		}
		for _, c := range commits {
			all.Pace = min(all.Pace, sender{Commit: c}.metadata().Watermark)
		}
	}
	return all, nil
}

// An Upstream finds out when the table of a join with a stream has been sent all that follows from what
// its sources held at first. The stream waits for that, or its backlog would meet an empty table.
type Upstream struct {
	group     string
	partition int32
	inbox     string
	topics    []string // that have yet to catch up
	ends      []int64  // of the first of them
}

// NewUpstream returns nil unless the plan joins a stream with a table.
func NewUpstream(p *topology.Plan, partition int32) *Upstream {
	for _, in := range p.Inputs {
		if in.GoesFirst() {
			return &Upstream{group: p.Group, partition: partition, inbox: in.Name, topics: in.Inbox.Upstream}
		}
	}
	return nil
}

// Look returns the event for the partition, or else names an input that is behind. It reads each one's
// end only when those before it have caught up, so all that they have sent it lies below that end.
func (u *Upstream) Look(brokers Brokers) (_ UpstreamCaughtUp, behind string, err error) {
	for ; len(u.topics) > 0; u.topics, u.ends = u.topics[1:], nil {
		behind = u.topics[0]
		if u.ends == nil {
			if u.ends, err = brokers.Ends(behind, nil); err != nil {
				return UpstreamCaughtUp{}, behind, err
			}
		}
		commits, err := brokers.Commits(u.group, behind)
		if err != nil || slices.ContainsFunc(commits, u.isBehind) {
			return UpstreamCaughtUp{}, behind, err
		}
	}
	ends, err := brokers.Ends(u.inbox, []int32{u.partition})
	if err != nil {
		return UpstreamCaughtUp{}, u.inbox, err
	}
	return UpstreamCaughtUp{End: ends[0]}, "", nil
}

func (u *Upstream) isBehind(c record.Commit) bool {
	return int(c.Partition) < len(u.ends) && max(c.Offset, 0) < u.ends[c.Partition]
}

// waitsForTable reports whether an input must wait until its stage's table has caught up.
func (t *task) waitsForTable(in *input) bool {
	return slices.ContainsFunc(t.inputs, func(table *input) bool {
		return table.GoesFirst() && table != in && t.through[table.index] < t.upstreamEnd
	})
}
