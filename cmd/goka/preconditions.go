package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/goka/goka/internal/record"
)

// check refuses a move that would not be exact.
func (m *move) check(ctx context.Context, s *snapshot) error {
	if err := m.findInputs(ctx); err != nil {
		return err
	}
	// The inputs are the quicker to check. But once they have grown, the advice is
	// to send unread messages again, which is wrong for any that the table includes.
	if m.canRun() {
		if err := m.checkInputs(ctx); err != nil {
			return err
		}
		return m.checkTable(ctx, s)
	}
	if err := m.checkTable(ctx, s); err != nil {
		return err
	}
	return m.checkInputs(ctx)
}

func (m *move) findInputs(ctx context.Context) (err error) {
	if m.to < m.from {
		return fmt.Errorf("group %s has %d partitions, and Kafka cannot take any from its inputs: start a new group on new topics", m.cluster.groupName, m.from)
	}
	if m.inputs, err = m.cluster.topics(ctx, m.before.topicNames()); err != nil {
		return err
	}
	for _, in := range m.inputs {
		if err := m.checkGrowth(ctx, in); err != nil {
			return err
		}
	}
	return nil
}

// checkInputs looks at the inputs anew, and refuses messages that the group could not apply exactly.
func (m *move) checkInputs(ctx context.Context) error {
	if err := m.findInputs(ctx); err != nil {
		return err
	}
	for _, in := range m.inputs {
		for _, n := range in.Numbers() {
			from, err := m.firstUnread(in, n)
			if err != nil {
				return err
			}
			if err := m.checkUnread(ctx, in, n, from); err != nil {
				return err
			}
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

// canRun reports whether the group can still be started on its old partitions.
func (m *move) canRun() bool {
	return m.table.Partitions == m.from && !slices.ContainsFunc(m.inputs, func(in topic) bool { return in.Partitions != m.from })
}

// checkUnread wants no unread message while the group can still read it. After
// that, each must be in the partition that its key's state is going to.
func (m *move) checkUnread(ctx context.Context, in topic, n int32, from int64) error {
	canRun := m.canRun()
	return m.cluster.read(ctx, in.Name, n, from, in.logs[n].End, func(batch record.Batch) error {
		for i := range batch.Records {
			r := record.AsInput(&batch.Records[i])
			if r == nil {
				continue
			}
			if canRun {
				return fmt.Errorf("topic %s partition %d has unread messages from offset %d on, which would stay behind when their keys move: "+
					"stop the producers, run the group until it has no lag, and stop it", in.Name, n, r.Offset)
			}
			if home, keyed := m.partitioner.Partition(r.Key, m.to); keyed && home != n {
				return fmt.Errorf("topic %s partition %d has an unread message at offset %d whose key %.100q belongs in partition %d of %d, so it would miss its state: "+
					"stop the producers, note the unread messages, skip them with \"goka reset -to latest -input %s\", and send them again after the move",
					in.Name, n, r.Offset, r.Key, home, m.to, in.Name)
			}
		}
		return nil
	})
}

// checkTable restores every partition, and refuses state that cannot be moved exactly.
func (m *move) checkTable(ctx context.Context, s *snapshot) error {
	for _, p := range m.before {
		m.epoch, m.watermark = max(m.epoch, p.meta.Epoch), max(m.watermark, p.meta.Watermark)
	}
	for _, n := range m.table.Numbers() {
		if err := m.restoreCommitted(ctx, s, n); err != nil {
			return err
		}
		// This also proves that no key has state in two partitions.
		err := s.eachRow(ctx, n, func(row record.Change) error {
			if home, keyed := m.partitioner.Partition([]byte(row.Key), m.from); !keyed || home != n {
				return fmt.Errorf("key %.100q is in partition %d of table %s, which is not where the %s partitioner puts it: "+
					"name the producers' partitioner with -partitioner. If they have several, or the group ran while an input grew, build a new table",
					row.Key, n, m.table.Name, m.partitioner)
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

// restoreCommitted refuses a partition with fences. They speak of offsets in
// that partition, and mean nothing in another.
func (m *move) restoreCommitted(ctx context.Context, s *snapshot, n int32) error {
	changelog := record.Changelog{Partition: n, Tail: record.Position{Offset: m.table.logs[n].End}}
	var intact []string
	var committed []int64
	for _, in := range m.inputs {
		p, found := m.before[at(in.Name, n)]
		if !found || !p.intact(in.logs[n]) {
			continue
		}
		intact, committed = append(intact, in.Name), append(committed, p.offset)
		changelog.Watermark = max(changelog.Watermark, p.meta.Watermark)
		if p.meta.TableID != m.table.ID || p.meta.Tail.Offset > m.table.logs[n].End {
			p.meta.Tail.Offset = 0 // it speaks of another log
		}
		changelog.Tail.Offset = min(changelog.Tail.Offset, p.meta.Tail.Offset)
	}
	changelog.Inputs = m.before.cursors(intact, n)
	restored, err := s.restore(ctx, changelog)
	if err != nil {
		return err
	}
	if restored.Tail(committed) != restored.Next() {
		return fmt.Errorf("partition %d of table %s includes messages that the group has not committed, as after a crash, and they would be applied twice: "+
			"run the group until it has no lag, and stop it cleanly. If its inputs have grown, start from nothing with \"goka reset -empty-table\", to a time after they grew, and then run this again", n, m.table.Name)
	}
	m.epoch, m.watermark = max(m.epoch, restored.Next().Epoch), max(m.watermark, restored.FormerWatermark(committed))
	return nil
}
