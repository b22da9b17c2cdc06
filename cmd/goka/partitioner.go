package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/goka/goka/internal/record"
)

// ruleOutByKey drops the partitioners that would not have put a key of the table where it is.
// That one remains also proves that no key has state in two partitions.
func (m *move) ruleOutByKey(key string, n int32) error {
	before := m.candidates[0]
	m.candidates = slices.DeleteFunc(m.candidates, func(p record.Partitioner) bool {
		home, keyed := p.Partition([]byte(key), m.from)
		return !keyed || home != n
	})
	if len(m.candidates) > 0 {
		return nil
	}
	return fmt.Errorf("key %.100q is in partition %d of table %s, which is not where the %s partitioner puts it%s", key, n, m.table.Name, before, m.otherPartitioners())
}

func (m *move) otherPartitioners() string {
	const mixed = "If the producers have several or one of their own, build a new table"
	if m.named {
		return ": leave out -partitioner, or name theirs. " + mixed
	}
	return ", and no other fits all keys either. " + mixed
}

// choosePartitioner follows the table's keys. Where those cannot tell, as in a single partition, it goes by the messages in
// added partitions. It never guesses, since keys that are moved by another partitioner than their messages would start anew.
func (m *move) choosePartitioner(ctx context.Context) error {
	hasUnread := false
	for _, in := range m.inputs {
		hasUnread = hasUnread || len(in.unread) > 0
		if in.rekeyed || len(m.candidates) == 1 && m.from > 1 {
			continue
		}
		added := slices.DeleteFunc(slices.Clone(in.unread), func(s span) bool { return s.partition < m.from })
		err := m.eachUnread(ctx, added, func(s span, r *record.Record) error { return m.ruleOutByMessage(in, s, r) })
		if err != nil {
			return err
		}
	}
	if len(m.candidates) > 1 && (m.keys > 0 || hasUnread) {
		var names []string
		for _, p := range m.candidates {
			names = append(names, p.Name())
		}
		return fmt.Errorf("the keys of table %s fit the partitioners %s alike, and under the wrong one they would miss their messages: "+
			"name the producers' with -partitioner", m.table.Name, strings.Join(names, ", "))
	}
	m.partitioner = m.candidates[0]
	return nil
}

func (m *move) ruleOutByMessage(in input, s span, r *record.Record) error {
	before := m.candidates[0]
	m.candidates = slices.DeleteFunc(m.candidates, func(p record.Partitioner) bool {
		for count := in.Partitions; count > s.partition; count-- { // it may have grown in steps
			if p.Allows(r.Key, s.partition, count) {
				return false
			}
		}
		return true
	})
	if len(m.candidates) > 0 {
		return nil
	}
	return fmt.Errorf("key %.100q is in partition %d of topic %s, which is not where the %s partitioner puts it%s", r.Key, s.partition, in.Name, before, m.otherPartitioners())
}

// hasStrays reports whether a group that has its count has unread messages that are not where their keys' state is.
// A producer writes those until it has seen the added partitions.
func (m *move) hasStrays(ctx context.Context) (bool, error) {
	m.partitioner = m.candidates[0]
	known := m.named
	for _, p := range m.before {
		if !known {
			m.partitioner, known = record.PartitionerNamed(p.meta.MovedBy)
		}
	}
	if !known {
		return false, nil
	}
	if err := m.findInputs(ctx); err != nil {
		return false, err
	}
	var spans []span
	for _, in := range m.inputs {
		if !in.rekeyed {
			spans = append(spans, in.unread...)
		}
	}
	return m.anyUnread(ctx, spans, m.isMisplaced)
}
