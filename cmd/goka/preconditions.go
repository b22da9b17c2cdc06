package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/state"
)

// An input is one of a group's, or its loop.
type input struct {
	topic
	unread  []span // those of a former backlog first
	rekeyed bool   // its messages only go to the loop, so any partition can handle them
}

// check refuses a move that would not be exact.
func (m *move) check(ctx context.Context, s *snapshot) error {
	if err := m.checkInputs(ctx); err != nil {
		return err
	}
	if err := m.checkTable(ctx, s); err != nil {
		return err
	}
	return m.choosePartitioner(ctx)
}

// findInputs looks at them anew.
func (m *move) findInputs(ctx context.Context) error {
	if m.to < m.from {
		return fmt.Errorf("group %s has %d partitions, and Kafka cannot take any from its inputs: start a new group on new topics", m.cluster.groupName, m.from)
	}
	topics, err := m.cluster.topics(ctx, m.before.withoutBacklogs().topicNames())
	if err != nil {
		return err
	}
	m.inputs = nil
	for _, t := range topics {
		if err := m.checkGrowth(ctx, t); err != nil {
			return err
		}
		in := input{topic: t, rekeyed: m.before[at(t.Name, 0)].meta.Rekeyed}
		if in.unread, err = m.findUnread(ctx, t); err != nil {
			return err
		}
		m.inputs = append(m.inputs, in)
	}
	return nil
}

// checkInputs wants no unread message while the group can still read it. Its producers may be running, and know nothing of the new count.
func (m *move) checkInputs(ctx context.Context) error {
	if err := m.findInputs(ctx); err != nil || !m.canRun() {
		return err
	}
	for _, in := range m.inputs {
		err := m.eachUnread(ctx, in.unread, func(s span, r *record.Record) error {
			return fmt.Errorf("topic %s partition %d has unread messages from offset %d on: "+
				"stop the producers, run the group until it has no lag, and stop it", s.topic, s.partition, r.Offset)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *move) checkGrowth(ctx context.Context, in topic) error {
	if in.Partitions > m.to {
		return fmt.Errorf("topic %s has %d partitions, and cannot lose any: ask for at least that many", in.Name, in.Partitions)
	}
	if in.Partitions == m.to {
		return nil
	}
	compacted, err := m.cluster.isCompacted(ctx, in.Name)
	if compacted {
		return fmt.Errorf("input %s is compacted and may be another group's table, which more partitions would break: if it is not, grow it yourself", in.Name)
	}
	return err
}

func (m *move) findUnread(ctx context.Context, in topic) ([]span, error) {
	var backlog topic
	var former, own []span
	for _, n := range in.Numbers() {
		p := m.before[at(in.Name, n)]
		from, err := m.firstUnread(in, n)
		if err == nil && p.meta.Backlog != "" && backlog.Name == "" {
			backlog, err = m.cluster.topic(ctx, p.meta.Backlog)
		}
		if err != nil {
			return nil, err
		}
		if p.meta.Backlog != "" {
			log := backlog.logs[n]
			former = append(former, span{backlog.Name, n, max(m.before[at(backlog.Name, n)].offset, log.Start), log.End, 0})
		}
		own = append(own, span{in.Name, n, from, in.logs[n].End, p.meta.InputEpoch})
	}
	return slices.DeleteFunc(slices.Concat(former, own), func(s span) bool { return s.from >= s.to }), nil
}

func (m *move) firstUnread(in topic, n int32) (int64, error) {
	log := in.logs[n]
	p, committed := m.before[at(in.Name, n)]
	switch {
	case !committed && n >= m.from && log.Start == 0:
		return 0, nil
	case !committed:
		return 0, fmt.Errorf("topic %s partition %d has no commit, so what the table includes of it is unknown: run the group, or choose an offset with \"goka reset\"", in.Name, n)
	case !record.SameTopic(p.meta.TopicID, in.ID):
		return 0, fmt.Errorf("topic %s was created anew since the group read it: choose its offsets with \"goka reset\"", in.Name)
	case !log.Holds(p.offset):
		return 0, fmt.Errorf("the commit %d of topic %s partition %d lies outside the log, which runs from %d to %d: choose an offset with \"goka reset\"",
			p.offset, in.Name, n, log.Start, log.End)
	}
	return p.offset, nil
}

// canRun reports whether the group can still be started on its old partitions, and read all that they hold.
func (m *move) canRun() bool {
	return m.from != m.to && m.table.Partitions == m.from && !slices.ContainsFunc(m.inputs, func(in input) bool { return in.Partitions != m.from })
}

// checkTable restores every partition, and refuses state that cannot be moved exactly.
func (m *move) checkTable(ctx context.Context, s *snapshot) error {
	m.watermarks, m.ahead = make([]int64, m.from), map[int32]fences{}
	for partition, p := range m.before {
		m.epoch, m.watermark = max(m.epoch, p.meta.Epoch), max(m.watermark, p.meta.Watermark)
		if n := partition.Number; n < m.from {
			m.watermarks[n] = max(m.watermarks[n], p.meta.Watermark)
		}
	}
	for _, n := range m.table.Numbers() {
		if err := m.restore(ctx, s, n); err != nil {
			return err
		}
		err := s.eachRow(ctx, n, func(row record.Change) error {
			if err := m.ruleOutByKey(row.Key, n); err != nil {
				return err
			}
			m.keys++
			return s.eachEntry(n, row, func(record.Entry) error {
				m.keys++ // in Kafka, each has a key of its own
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// fences say which unread messages one partition of the table includes, as after a crash. They speak of offsets in
// that partition and mean nothing in another, so those messages are left out of the backlog. The zero value has none.
type fences struct {
	restored *state.Partition
	inputs   []string
}

func (f fences) includes(topic string, r *record.Record) bool {
	input := slices.Index(f.inputs, topic)
	return input >= 0 && r.Key != nil && f.restored.Fenced(r.Key, input, r.Offset)
}

func (f fences) watermarkOf(key []byte) int64 {
	if f.restored == nil {
		return 0
	}
	return f.restored.KeyWatermark(key)
}

// restore reads a partition as its next owner would.
func (m *move) restore(ctx context.Context, s *snapshot, n int32) error {
	changelog := record.Changelog{Partition: n, Tail: record.Position{Offset: math.MaxInt64}}
	changelog.TimeToLive = time.Duration(m.before.newest().TimeToLive) * time.Millisecond
	var intact []string
	var committed, ends []int64
	for _, name := range m.before.inPartition(n).topicNames() {
		p, log := m.before[at(name, n)], record.Log{End: record.Never} // a backlog's commits are the group's own
		if i := slices.IndexFunc(m.inputs, func(in input) bool { return in.Name == name }); i >= 0 {
			log = m.inputs[i].logs[n]
		}
		if !p.intact(log) {
			continue
		}
		intact, committed, ends = append(intact, name), append(committed, p.offset), append(ends, log.End)
		changelog.Watermark = max(changelog.Watermark, p.meta.Watermark)
		if p.meta.TableID != m.table.ID || p.meta.Tail.Offset > m.table.logs[n].End {
			p.meta.Tail.Offset = 0 // it speaks of another log
		}
		changelog.Tail.Offset = min(changelog.Tail.Offset, p.meta.Tail.Offset)
	}
	changelog.Owned, changelog.Inputs = true, m.before.cursors(intact, n)
	restored, err := s.restore(ctx, changelog)
	if err != nil {
		return err
	}
	if !restored.FencesPassed(committed) {
		m.ahead[n] = fences{restored, intact}
	}
	m.epoch, m.watermark = max(m.epoch, restored.Next().Epoch), max(m.watermark, restored.FormerWatermark(ends))
	return nil
}
