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
	"github.com/goka/goka/internal/topology"
)

type repartition struct {
	partitions  int
	partitioner string
	execute     bool
}

// A move takes a group from one partition count to another.
type move struct {
	cluster  *cluster
	from, to int32
	table    topic
	inputs   []input
	before   positions

	named       bool                 // the command line has a partitioner
	candidates  []record.Partitioner // those that nothing has ruled out
	partitioner record.Partitioner

	// These are known once the table is restored.
	keys       int64
	epoch      uint64  // the highest of any partition
	watermark  int64   // likewise
	watermarks []int64 // as each has committed it
	ahead      map[int32]fences

	// And these once the inputs have grown.
	waiting  bool              // some messages are unread
	backlogs map[string]string // by input
}

func (r *repartition) declare(flags *flag.FlagSet) {
	flags.IntVar(&r.partitions, "partitions", 0, "the new partition `count` (required)")
	flags.StringVar(&r.partitioner, "partitioner", "", "the `name` of the inputs' partitioner: java, librdkafka or sarama (default: the one that fits the table's keys)")
	flags.BoolVar(&r.execute, "execute", false, "carry out the plan")
}

func (r *repartition) accept(args []string) (string, error) {
	if r.partitions < 1 || r.partitions > math.MaxInt32 {
		return "", errors.New("-partitions needs the new partition count")
	}
	if _, known := record.PartitionerNamed(r.partitioner); !known && r.partitioner != "" {
		return "", fmt.Errorf("-partitioner %s: want java, librdkafka or sarama", r.partitioner)
	}
	return oneGroup(args)
}

func (r *repartition) run(ctx context.Context, c *cluster) error {
	before, err := c.stoppedPositions(ctx)
	if err != nil {
		return err
	}
	if app := topology.Parse(before.commits()).Inventory(c.groupName, nil); app.IsApp || len(app.Unclear) > 0 {
		return fmt.Errorf(`group %s is an app, whose stages cannot be resized with their state: grow its sources, and build it again with "goka reset -empty-app"`, c.groupName)
	}
	m := &move{cluster: c, to: int32(r.partitions), candidates: record.Partitioners(), before: before}
	if p, named := record.PartitionerNamed(r.partitioner); named {
		m.named, m.candidates = true, []record.Partitioner{p}
	}
	interrupted, err := m.toResume()
	if err != nil {
		return err
	}
	if interrupted != nil {
		return c.resume(ctx, interrupted, before, r.execute)
	}
	if err := m.findTable(ctx); err != nil {
		return err
	}
	if m.from == m.to && m.table.Partitions == m.to {
		strays, err := m.hasStrays(ctx)
		if err == nil && !strays {
			c.printf("Table %s has %d partitions already.\n", m.table.Name, m.to)
		}
		if !strays {
			return err
		}
	}
	j := new(job)
	if j.Table, err = c.specOf(ctx, m.table.Topic); err != nil {
		return err
	}
	j.Table.Partitions = m.to
	err = c.withSnapshot(ctx, m.table, func(s *snapshot) error {
		if err := m.check(ctx, s); err != nil {
			return err
		}
		m.printPlan(j.Table)
		if !c.planned(r.execute) {
			return nil
		}
		return m.prepare(ctx, s, j)
	})
	if err != nil || !r.execute {
		return err
	}
	return c.carryOut(ctx, j, m.after())
}

func (m *move) command(p record.Partitioner) string {
	return record.RepartitionCommand(m.cluster.groupName, m.to, p.Name())
}

// toResume takes up a job with any partitioner, unless one is named.
func (m *move) toResume() (interrupted *job, err error) {
	for _, p := range m.candidates {
		if interrupted, err = m.before.toResume(m.command(p)); err == nil {
			break
		}
	}
	return interrupted, err
}

// prepare does all that comes before the commits are changed, and completes the job.
func (m *move) prepare(ctx context.Context, s *snapshot, j *job) (err error) {
	if err := m.checkUnchanged(ctx); err != nil { // or another run's stage could be the only copy by now
		return err
	}
	if j.Stage, err = m.stage(ctx, s, j.Table); err != nil {
		return err
	}
	if err := m.growInputs(ctx); err != nil {
		return err
	}
	if err := m.makeBacklogs(ctx, j.Table); err != nil {
		return err
	}
	j.command, j.Backlogs = m.command(m.partitioner), slices.Sorted(maps.Values(m.backlogs))
	return m.checkUnchanged(ctx)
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
	m.cluster.printf("  Copy the %d keys of table %s to topic %s, in place of any topic of that name.\n", m.keys, table.Name, record.StageName(table.Name))
	for _, in := range m.inputs {
		if in.Partitions < m.to {
			m.cluster.printf("  Grow topic %s to %d partitions. That cannot be undone, and affects all its readers.\n", in.Name, m.to)
		}
		if len(in.unread) > 0 && !in.rekeyed && !m.canRun() {
			m.cluster.printf("  Copy the unread messages of topic %s to a backlog, which the group handles first.\n", in.Name)
		}
	}
	m.cluster.printf("  Delete table %s, create it with %s, and copy the keys back.\n", table.Name, table)
	if m.watermark > 0 {
		m.cluster.printf("  Give every partition the highest watermark, %s, once it has handled what is unread.\n", timeText(m.watermark))
	}
	m.cluster.printf("Producers that write to the inputs from now on must have seen the new partitions.\n")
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
// table that differ. The copy may have taken long, so it looks again before.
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
		err := m.findInputs(ctx)
		if err == nil && slices.ContainsFunc(m.inputs, func(in input) bool { return in.Partitions < m.to }) {
			return notYet("some brokers do not know of the new partitions yet")
		}
		return err
	})
}

// after returns the commits of the job. Old partitions keep their lineages, so that a message's outputs keep their ids.
func (m *move) after() positions {
	var closed record.Closed
	for _, p := range m.before {
		closed = closed.With(p.meta.Closed)
	}
	after := positions{}
	for _, in := range m.inputs {
		for n, start := range m.starts(in) {
			log := in.logs[n]
			p, committed := m.before[at(in.Name, int32(n))]
			if !committed {
				p = newLineage(log, log.Start)
			} else if !p.intact(log) {
				p = newLineage(log, p.offset)
			}
			if in.rekeyed {
				start.Offset = p.offset
			}
			p.start, p.meta.Epoch, p.meta.Closed = &start, m.epoch+1, closed
			p.meta.Rekeyed, p.meta.Mode = in.rekeyed, m.before.newest().Mode
			p.meta.TableID, p.meta.Partitions = m.table.ID, m.from // until the table is replaced
			after[at(in.Name, int32(n))] = p
		}
	}
	after.keepNextInputs(m.before)
	return after
}

// starts returns where each partition of an input goes on. Any key may come to any partition, and its watermark must not go
// back, so all get the highest event time. While messages wait the watermark is the lowest, or those that were behind would be late.
func (m *move) starts(in input) []start {
	// An idle input's own event time is behind the watermark, which it would keep from coming back after the backlog.
	common := start{Watermark: m.watermark, EventTime: m.watermark, Backlog: m.backlogs[in.Name]}
	if m.waiting {
		common.Watermark = min(max(slices.Min(m.watermarks), 1), m.watermark) // zero would pass for a reset, which opens all windows again
	}
	if len(m.candidates) == 1 && !in.rekeyed {
		common.MovedBy = m.partitioner.Name()
	}
	fired, slowest := common.Watermark, int64(record.Never) // timers move too, so only those before the lowest are known to have fired
	for partition, p := range m.before {
		if partition.Number >= m.from {
			continue
		}
		fired = min(fired, p.meta.Watermark-p.meta.TimerLag)
		if partition.Topic == in.Name {
			common.EventTime, slowest = max(common.EventTime, p.meta.EventTime), min(slowest, p.meta.EventTime)
		}
	}
	common.TimerLag = common.Watermark - fired
	starts := slices.Repeat([]start{common}, len(in.logs))
	for n, log := range in.logs {
		starts[n].Offset = log.End
		if in.rekeyed && len(in.unread) > 0 { // they stay where they are, and the loop must wait for them
			starts[n].EventTime = max(slowest, m.before[at(in.Name, int32(n))].meta.EventTime)
		}
	}
	return starts
}
