package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/goka/goka/internal/record"
)

var partitioners = map[string]record.Partitioner{"java": record.Murmur2, "librdkafka": record.CRC32, "sarama": record.FNV1a}

type repartition struct {
	partitions  int
	partitioner string
	execute     bool
}

// A move takes a group from one partition count to another.
type move struct {
	cluster     *cluster
	from, to    int32
	partitioner record.Partitioner
	table       topic
	inputs      []topic // the loop too
	before      positions

	// These are known once the table is restored.
	keys      int64
	epoch     uint64 // the highest of any partition
	watermark int64  // likewise
}

func (r *repartition) declare(flags *flag.FlagSet) {
	flags.IntVar(&r.partitions, "partitions", 0, "the new partition `count` (required)")
	flags.StringVar(&r.partitioner, "partitioner", "java", "the `name` of the inputs' partitioner: java, librdkafka or sarama")
	flags.BoolVar(&r.execute, "execute", false, "carry out the plan")
}

func (r *repartition) accept(args []string) (string, error) {
	if r.partitions < 1 || r.partitions > math.MaxInt32 {
		return "", errors.New("-partitions needs the new partition count")
	}
	if _, known := partitioners[r.partitioner]; !known {
		return "", fmt.Errorf("-partitioner %s: want java, librdkafka or sarama", r.partitioner)
	}
	return oneGroup(args)
}

func (r *repartition) run(ctx context.Context, c *cluster) error {
	before, err := c.stoppedPositions(ctx)
	if err != nil {
		return err
	}
	if len(before.stages()) > 0 {
		return fmt.Errorf(`group %s is an app, whose stages cannot be resized with their state: grow its sources, and build it again with "goka reset -empty-app"`, c.groupName)
	}
	command := fmt.Sprintf("goka repartition -partitions %d -partitioner %s -execute %s", r.partitions, r.partitioner, c.groupName)
	interrupted, err := before.toResume(command)
	if err != nil {
		return err
	}
	if interrupted != nil {
		return c.resume(ctx, interrupted, before, r.execute)
	}
	m := &move{cluster: c, to: int32(r.partitions), partitioner: partitioners[r.partitioner], before: before}
	if err := m.findTable(ctx); err != nil {
		return err
	}
	if m.from == m.to && m.table.Partitions == m.to {
		c.printf("Table %s has %d partitions already.\n", m.table.Name, m.to)
		return nil
	}
	j := &job{command: command}
	if j.Table, err = c.specOf(ctx, m.table.Topic); err != nil {
		return err
	}
	j.Table.Partitions = m.to
	err = c.withSnapshot(m.table, func(s *snapshot) error {
		if err := m.check(ctx, s); err != nil {
			return err
		}
		m.printPlan(j.Table)
		if !c.planned(r.execute) {
			return nil
		}
		if err := m.checkUnchanged(ctx); err != nil { // or another run's stage could be the only copy by now
			return err
		}
		j.Stage, err = m.stage(ctx, s, j.Table)
		return err
	})
	if err != nil || !r.execute {
		return err
	}
	if err := m.growInputs(ctx); err != nil {
		return err
	}
	return c.carryOut(ctx, j, m.after())
}

func (m *move) findTable(ctx context.Context) error {
	meta := m.before.newest()
	if meta.TableID == "" {
		return fmt.Errorf("group %s has no commits that name a table by a topic id: check its name, or run it once, on Kafka 2.8 or later", m.cluster.groupName)
	}
	table, err := m.cluster.tableWithID(ctx, meta.TableID)
	if err != nil {
		return err
	}
	if table.Partitions == 0 {
		return fmt.Errorf("the table of group %s (topic id %s) is deleted, or hidden from this user", m.cluster.groupName, meta.TableID)
	}
	m.from = meta.Partitions
	m.table, err = m.cluster.withLogs(ctx, table)
	return err
}

func (m *move) printPlan(table topicSpec) {
	m.cluster.printf("Plan: move group %s from %d to %d partitions, by the %s partitioner.\n", m.cluster.groupName, m.from, m.to, m.partitioner)
	m.cluster.printf("  Copy the %d keys of table %s to topic %s, in place of any topic of that name.\n", m.keys, table.Name, stageName(table.Name))
	for _, in := range m.inputs {
		if in.Partitions < m.to {
			m.cluster.printf("  Grow topic %s to %d partitions. That cannot be undone, and affects all its readers.\n", in.Name, m.to)
		}
	}
	m.cluster.printf("  Delete table %s, create it with %s, and copy the keys back.\n", table.Name, table)
	if m.watermark > 0 {
		m.cluster.printf("  Give every partition the highest watermark, %s.\n", timeText(m.watermark))
	}
	m.cluster.printf("Stop all that views, joins or looks up the table: it would miss keys during the copy.\n")
	m.cluster.printf("Producers must not write to the inputs until they have seen the new partitions.\n")
}

func (m *move) checkUnchanged(ctx context.Context) error {
	now, err := m.cluster.stoppedPositions(ctx)
	if err != nil {
		return err
	}
	table, err := m.cluster.topic(ctx, m.table.Name)
	if err != nil {
		return err
	}
	same := func(a, b position) bool { return a.offset == b.offset && a.meta.Encode() == b.meta.Encode() }
	if !maps.EqualFunc(now, m.before, same) || !slices.Equal(table.logs, m.table.logs) {
		return fmt.Errorf("group %s or its table has changed during the copy: stop what writes to them, and run this again", m.cluster.groupName)
	}
	return nil
}

// growInputs is the point of no return: the group cannot run with inputs and a
// table that differ. The copy may have taken long, so it looks again before, and
// afterwards for what has slipped in.
func (m *move) growInputs(ctx context.Context) error {
	if err := m.checkUnchanged(ctx); err != nil {
		return err
	}
	if err := m.checkInputs(ctx); err != nil {
		return err
	}
	for _, in := range m.inputs {
		if in.Partitions < m.to {
			if err := m.cluster.grow(ctx, in.Name, m.to); err != nil {
				return err
			}
		}
	}
	return m.cluster.admin.Persist(ctx, func() error {
		err := m.checkInputs(ctx)
		if err == nil && slices.ContainsFunc(m.inputs, func(in topic) bool { return in.Partitions < m.to }) {
			return notYet("some brokers do not know of the new partitions yet")
		}
		return err
	})
}

// after returns the commits to start from. Old partitions keep their lineages,
// so that a message's outputs keep their ids. Any key may come to any partition,
// and its watermark must not go back, so all get the highest.
func (m *move) after() positions {
	fired := m.watermark // timers move too, so only those before the lowest are known to have fired
	var closed record.Closed
	for _, p := range m.before {
		closed = closed.With(p.meta.Closed)
		fired = min(fired, p.meta.Watermark-p.meta.TimerLag)
	}
	after := positions{}
	for _, in := range m.inputs {
		var eventTime int64
		for _, n := range in.Numbers() {
			eventTime = max(eventTime, m.before[at(in.Name, n)].meta.EventTime)
		}
		for _, n := range in.Numbers() {
			p, committed := m.before[at(in.Name, n)]
			if !committed {
				p = newLineage(in.logs[n], in.logs[n].Start)
			} else if !p.intact(in.logs[n]) {
				p = newLineage(in.logs[n], p.offset)
			}
			p.meta.Epoch, p.meta.Watermark, p.meta.EventTime = m.epoch+1, m.watermark, eventTime
			p.meta.TimerLag, p.meta.Closed = m.watermark-fired, closed
			p.meta.TableID, p.meta.Partitions = m.table.ID, m.from // until the table is replaced
			after[at(in.Name, n)] = p
		}
	}
	after.keepNextInputs(m.before)
	return after
}
