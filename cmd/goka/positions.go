package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
)

// A position is a commit with its metadata decoded.
type position struct {
	offset int64
	meta   record.Metadata // zero if another program made the commit
	start  *start          // if a job is to change it yet
}

// newLineage returns a position that no changelog record is ahead of.
func newLineage(log record.Log, offset int64) position {
	return position{offset: offset, meta: record.Metadata{Offset: offset, TopicID: log.TopicID, Lineage: rand.Uint64()}}
}

// isOurs reports whether the commit has goka's metadata.
func (p position) isOurs() bool { return !reflect.ValueOf(p.meta).IsZero() }

// intact reports whether a task would trust the metadata.
func (p position) intact(log record.Log) bool {
	return p.isOurs() && p.meta.AnnouncedBy == "" && record.SameTopic(p.meta.TopicID, log.TopicID) && p.meta.Offset == p.offset && p.offset <= log.End
}

// positions are a group's commits.
type positions map[kafka.Partition]position

func at(topic string, partition int32) kafka.Partition {
	return kafka.Partition{Topic: topic, Number: partition}
}

func (all positions) partitions() []kafka.Partition {
	return slices.SortedFunc(maps.Keys(all), func(a, b kafka.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
	})
}

func (all positions) topicNames() (names []string) {
	for _, p := range all.partitions() {
		names = append(names, p.Topic)
	}
	return slices.Compact(names)
}

// newest returns the metadata that speaks of a table and has the highest epoch, or
// none. Its TableID is empty if the brokers gave the table no id.
func (all positions) newest() (newest record.Metadata) {
	for _, p := range all.partitions() {
		if m := all[p].meta; m.Partitions > 0 && m.Epoch >= newest.Epoch {
			newest = m
		}
	}
	if !isKnown(newest.TableID) {
		newest.TableID = ""
	}
	return newest
}

// dropFinishedBacklogs drops the commits of those that no input's commit names.
func (all positions) dropFinishedBacklogs() {
	named := map[string]bool{}
	for _, p := range all {
		named[p.meta.Backlog] = true
	}
	maps.DeleteFunc(all, func(p kafka.Partition, _ position) bool {
		return record.TableOfBacklog(p.Topic) != "" && !named[p.Topic]
	})
}

// withBacklogNames returns the names of the topics, and of the backlogs that the group has not begun.
func (all positions) withBacklogNames() []string {
	names := all.topicNames()
	for _, p := range all.partitions() {
		if m := all[p].meta; m.Backlog != "" && m.Unfinished == nil && !slices.Contains(names, m.Backlog) {
			names = append(names, m.Backlog)
		}
	}
	return names
}

func (all positions) withoutBacklogs() positions {
	some := maps.Clone(all)
	maps.DeleteFunc(some, func(p kafka.Partition, _ position) bool { return record.TableOfBacklog(p.Topic) != "" })
	return some
}

// inPartition returns the commits of one partition number.
func (all positions) inPartition(n int32) positions {
	some := maps.Clone(all)
	maps.DeleteFunc(some, func(p kafka.Partition, _ position) bool { return p.Number != n })
	return some
}

// cursors returns where the inputs stand in one partition.
func (all positions) cursors(inputs []string, partition int32) (cursors []record.Cursor) {
	for _, name := range inputs {
		if p, committed := all[at(name, partition)]; committed {
			cursors = append(cursors, record.Cursor{Input: record.IDOf(name), Lineage: p.meta.Lineage, Through: p.offset})
		}
	}
	return cursors
}

func (c *cluster) loopName() string { return record.LoopName(c.groupName) }

func (c *cluster) customaryTableName() string { return c.groupName + "-table" }

func (c *cluster) positions(ctx context.Context) (positions, error) {
	commits, err := ask(ctx, c, func() ([]record.Commit, error) { return c.group.Commits(ctx) })
	if err != nil {
		return nil, err
	}
	all := positions{}
	for _, commit := range commits {
		meta, _, err := record.ParseMetadata(commit.Metadata)
		if err != nil {
			return nil, fmt.Errorf("group %s, topic %s partition %d: %w", c.groupName, commit.Topic, commit.Partition, err)
		}
		all[at(commit.Topic, commit.Partition)] = position{offset: commit.Offset, meta: meta}
	}
	all.dropFinishedBacklogs()
	return all, c.checkNoneHidden(ctx, all)
}

// checkNoneHidden looks for the inputs that the commits lead to. Brokers leave out
// the commits of a topic that we may not describe, and report no error.
func (c *cluster) checkNoneHidden(ctx context.Context, all positions) error {
	checked := all.topicNames()
	for _, partition := range all.partitions() {
		name := all[partition].meta.NextInput
		if name == "" || slices.Contains(checked, name) {
			continue
		}
		if _, err := c.lookUp(ctx, name); err != nil {
			return fmt.Errorf("group %s also reads topic %s, whose commits are hidden from a user who may not describe it: %w", c.groupName, name, err)
		}
		checked = append(checked, name)
	}
	return nil
}

// keepNextInputs carries over how the former commits lead from one input to the next.
func (all positions) keepNextInputs(former positions) {
	for partition, p := range all {
		p.meta.NextInput = former[partition].meta.NextInput
		all[partition] = p
	}
}

// stoppedPositions refuses a live group.
func (c *cluster) stoppedPositions(ctx context.Context) (positions, error) {
	m, err := ask(ctx, c, func() (kafka.Membership, error) { return c.group.Membership(ctx) })
	if err != nil {
		return nil, err
	}
	if len(m.Members) > 0 {
		return nil, fmt.Errorf("group %s is live, with a member on host %s and %d in all: stop every instance first "+
			"(one that was killed, or has a group.instance.id, stays a member until its session times out)", c.groupName, m.Members[0].Host, len(m.Members))
	}
	return c.positions(ctx)
}

func (all positions) commits() (commits []record.Commit) {
	for _, p := range all.partitions() {
		commit := record.Commit{Topic: p.Topic, Partition: p.Number, Offset: all[p].offset}
		if all[p].isOurs() {
			commit.Metadata = all[p].meta.Encode()
		}
		commits = append(commits, commit)
	}
	return commits
}

// commit fails if the group has come alive: the brokers then take no offsets from outside.
func (c *cluster) commit(ctx context.Context, all positions, milestone string) error {
	commits := all.commits()
	// Many commits take several requests, which keep neighbours of one partition number together.
	slices.SortStableFunc(commits, func(a, b record.Commit) int { return cmp.Compare(a.Partition, b.Partition) })
	return c.reach(ctx, milestone, func() error { return c.group.Commit(ctx, commits) })
}
