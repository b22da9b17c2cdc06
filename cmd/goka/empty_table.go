package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/goka/goka/internal/record"
)

// sampleStamps is how many of each partition's last records may show whose table a topic is.
const sampleStamps = 100

func (r *reset) withTable(ctx context.Context, c *cluster, command string, before, after positions) error {
	if err := c.skipLoop(ctx, after); err != nil {
		return err
	}
	after.keepNextInputs(before)
	known := before.newest()
	if r.abandons != nil {
		return r.replace(ctx, c, &job{command: command, Table: r.abandons.Table}, known, before, after)
	}
	table, err := r.tableToDelete(ctx, c, before)
	if err != nil {
		return err
	}
	if table.Partitions == 0 {
		return r.forgetTable(ctx, c, before, after)
	}
	j := &job{command: command}
	if j.Table, err = c.specOf(ctx, table.Topic); err != nil {
		return err
	}
	known.TableID, known.Partitions = table.ID, table.Partitions // by which a rerun knows it
	return r.replace(ctx, c, j, known, before, after)
}

// skipLoop adds the ends of the loop, if there is one. That is as good as
// deleting its messages, and keeps the topic as it is.
func (c *cluster) skipLoop(ctx context.Context, after positions) error {
	loop, err := c.topicIfAny(ctx, c.loopName())
	for n, log := range loop.logs {
		after[at(loop.Name, int32(n))] = newLineage(log, log.End)
	}
	return err
}

func (r *reset) replace(ctx context.Context, c *cluster, j *job, known record.Metadata, before, after positions) error {
	for partition, p := range after {
		p.meta.Epoch, p.meta.TableID, p.meta.Partitions = known.Epoch, known.TableID, known.Partitions
		after[partition] = p
	}
	r.printPlan(c, fmt.Sprintf("Delete table %s, and create it with %s.", j.Table.Name, j.Table), before, after)
	if !c.planned(r.execute) {
		return nil
	}
	return c.carryOut(ctx, j, after)
}

// forgetTable needs no job: any commit that it fails to set still names the deleted table.
func (r *reset) forgetTable(ctx context.Context, c *cluster, before, after positions) error {
	epoch := before.newest().Epoch
	for partition, p := range after {
		p.meta.Epoch = epoch
		after[partition] = p
	}
	r.printPlan(c, fmt.Sprintf("Delete nothing: table %s is missing or empty. A processor creates it if need be.", r.table), before, after)
	if !c.planned(r.execute) {
		return nil
	}
	if err := c.commit(ctx, after, "moved the offsets"); err != nil {
		return err
	}
	return c.removeLeftovers(ctx, r.table, nil)
}

func (*reset) printPlan(c *cluster, tableStep string, before, after positions) {
	c.printf("Plan: start group %s from nothing.\n  %s\n", c.groupName, tableStep)
	c.printf("  Local stores and views notice the new topic, and empty themselves. Stop any group that joins or looks up this table.\n")
	c.printf("  Move the offsets, those of a loop to its end.\n")
	printMoves(c.console, before, after)
}

// tableToDelete keeps a slip of the hand from deleting another topic. It returns
// one without partitions if the table is gone and nothing has to be deleted.
func (r *reset) tableToDelete(ctx context.Context, c *cluster, before positions) (topic, error) {
	if slices.Contains(r.inputs, r.table) || r.table == c.loopName() {
		return topic{}, fmt.Errorf("topic %s is an input of group %s, and not its table", r.table, c.groupName)
	}
	table, err := c.topicIfAny(ctx, r.table)
	if err != nil {
		return topic{}, err
	}
	id := before.newest().TableID
	if id == "" {
		return table, c.checkLooksLikeTable(ctx, table, before)
	}
	if id == table.ID {
		return table, nil
	}
	named, err := c.tableWithID(ctx, id)
	switch {
	case err != nil:
		return topic{}, err
	case named.Partitions > 0:
		return topic{}, fmt.Errorf("topic %s is not the table of group %s: its commits name %s", r.table, c.groupName, named.Name)
	case table.size() == 0:
		return topic{}, nil
	}
	if err := c.checkLooksLikeTable(ctx, table, before); err != nil {
		return topic{}, fmt.Errorf("%w. The table that the commits name is deleted. If this topic has taken its place, delete it yourself and run this again", err)
	}
	return table, nil
}

// checkLooksLikeTable judges a topic that the commits do not name by its id.
func (c *cluster) checkLooksLikeTable(ctx context.Context, t topic, all positions) error {
	if t.Name == c.customaryTableName() {
		if t.Partitions == 0 {
			return nil
		}
		if compacted, err := c.isCompacted(ctx, t.Name); err != nil || compacted {
			return err
		}
	}
	if written, err := c.hasWritten(ctx, t, all); err != nil || written {
		return err
	}
	return fmt.Errorf("nothing shows that topic %s is the table of group %s: the commits do not name it, "+
		"its last records are not the group's, and it is not a compacted topic called %s", t.Name, c.groupName, c.customaryTableName())
}

// hasWritten reports whether one of a topic's last records is stamped with a
// lineage of the commits. Those are random, so no other group's would match.
func (c *cluster) hasWritten(ctx context.Context, t topic, all positions) (written bool, err error) {
	lineages := map[uint64]bool{}
	for _, p := range all {
		if p.isOurs() {
			lineages[p.meta.Lineage] = true
		}
	}
	matches := func(r record.Record) bool {
		stamp, _ := record.ParseStamp(record.FindStamp(r.Headers)) // a plain record gives no inputs
		return slices.ContainsFunc(stamp.Inputs, func(in record.Cursor) bool { return lineages[in.Lineage] })
	}
	for n, log := range t.logs {
		err := c.read(ctx, t.Name, int32(n), max(log.Start, log.End-sampleStamps), log.End, func(batch record.Batch) error {
			written = written || slices.ContainsFunc(batch.Records, matches)
			return nil
		})
		if err != nil || written {
			return written, err
		}
	}
	return false, nil
}
