package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/internal/record"
)

type reset struct {
	to       string
	time     time.Time // if to is one
	inputs   []string
	table    string
	execute  bool
	abandons *job
}

func (r *reset) declare(flags *flag.FlagSet) {
	flags.StringVar(&r.to, "to", "", "`where` the inputs start: earliest, latest, or a time such as 2026-01-31T08:00:00Z (required)")
	flags.Func("input", "reset this `topic`; may be repeated (default: all that the group has commits for)", func(name string) error {
		r.inputs = append(r.inputs, name)
		return nil
	})
	flags.Func("empty-table", "also empty the group's table, which is this `topic`, and drop what its loop holds", func(name string) error {
		if r.table = name; name == "" { // an unset variable would replay on top of the table
			return errors.New("it needs the table's name")
		}
		return nil
	})
	flags.BoolVar(&r.execute, "execute", false, "carry out the plan")
}

func (r *reset) accept(args []string) (group string, err error) {
	switch r.to {
	case "":
		return "", errors.New("-to is required")
	case "earliest", "latest":
	default:
		if r.time, err = time.Parse(time.RFC3339, r.to); err != nil || r.time.UnixMilli() < 0 {
			return "", fmt.Errorf("-to %s: want earliest, latest, or a time since 1970 such as 2026-01-31T08:00:00Z", r.to)
		}
	}
	slices.Sort(r.inputs)
	r.inputs = slices.Compact(r.inputs)
	return oneGroup(args)
}

func (r *reset) commandLine(group string) string {
	words := []string{"goka reset -to", r.to}
	for _, name := range r.inputs {
		words = append(words, "-input", name)
	}
	if r.table != "" {
		words = append(words, "-empty-table", r.table)
	}
	return strings.Join(append(words, "-execute", group), " ")
}

func (r *reset) run(ctx context.Context, c *cluster) error {
	before, err := c.stoppedPositions(ctx)
	if err != nil {
		return err
	}
	command := r.commandLine(c.groupName)
	interrupted, err := before.toResume(command)
	if other, _ := before.unfinished(); err != nil && other != nil && other.Table.Name == r.table {
		r.abandons, err = other, nil // the way out of a job that cannot finish
	}
	if err != nil {
		return err
	}
	if interrupted != nil {
		return c.resume(ctx, interrupted, before, r.execute)
	}
	committed := slices.DeleteFunc(before.topicNames(), func(name string) bool { return name == c.loopName() })
	if len(r.inputs) == 0 {
		r.inputs = committed
	}
	if len(r.inputs) == 0 {
		return fmt.Errorf("group %s has no commits: check its name, or name its inputs with -input", c.groupName)
	}
	left := slices.DeleteFunc(slices.Clone(committed), func(name string) bool { return slices.Contains(r.inputs, name) })
	after, err := r.targets(ctx, c, r.table != "" || before.newest().TableID != "")
	switch {
	case err != nil:
		return err
	case r.table == "":
		return r.offsetsAlone(ctx, c, before, after, len(left) == 0)
	case len(left) > 0:
		return fmt.Errorf("-empty-table empties what all inputs have built, but -input leaves out %s", strings.Join(left, ", "))
	}
	return r.withTable(ctx, c, command, before, after)
}

// targets gives the inputs new lineages, or fences would skip the replay.
func (r *reset) targets(ctx context.Context, c *cluster, hasTable bool) (positions, error) {
	inputs, err := c.topics(ctx, r.inputs)
	if err != nil {
		return nil, err
	}
	after := positions{}
	for _, in := range inputs {
		var found []int64
		if !r.time.IsZero() {
			if found, err = ask(ctx, c, func() ([]int64, error) { return c.admin.OffsetsAt(ctx, in.Topic, r.time) }); err != nil {
				return nil, err
			}
		}
		for n, log := range in.logs {
			offset := log.End
			if r.to == "earliest" {
				offset = log.Start
			} else if found != nil && found[n] >= 0 {
				offset = found[n]
			}
			after[at(in.Name, int32(n))] = newLineage(log, offset)
		}
		if hasTable {
			if err := c.warnOfGrowth(ctx, in, after); err != nil {
				return nil, err
			}
		}
	}
	return after, nil
}

func (r *reset) offsetsAlone(ctx context.Context, c *cluster, before, after positions, allInputs bool) error {
	c.printf("Plan: move the offsets of group %s. Messages from there on are applied on top of its table, if it has one.\n", c.groupName)
	printMoves(c.console, before, after)
	if !c.planned(r.execute) {
		return nil
	}
	replays := false
	for partition, p := range after {
		replays = replays || p.offset < before[partition].offset
	}
	for partition, p := range after {
		if !replays { // closed windows stay closed
			p.meta.Watermark, p.meta.EventTime = before[partition].meta.Watermark, before[partition].meta.EventTime
		}
		// What is known of the table stays true. Without a tail, a task would read all of it again.
		if was := before[partition].meta; was.TopicID == "" {
			p.meta = record.Metadata{}
		} else {
			p.meta.Epoch, p.meta.Tail, p.meta.TableID, p.meta.Partitions = was.Epoch, was.Tail, was.TableID, was.Partitions
		}
		after[partition] = p
	}
	for partition, p := range before {
		// The loop stays where it is, but its watermark would make the whole replay late.
		if _, moved := after[partition]; allInputs && replays && !moved {
			p.meta.Watermark, p.meta.EventTime = 0, 0
			after[partition] = p
		}
	}
	if err := c.commit(ctx, after); err != nil {
		return err
	}
	return c.reached("moved the offsets")
}

func (r *reset) withTable(ctx context.Context, c *cluster, command string, before, after positions) error {
	table, err := r.checkedTable(ctx, c, before)
	if err != nil {
		return err
	}
	loop, err := c.lookUp(ctx, c.loopName())
	if err != nil {
		return err
	}
	if loop.Partitions > 0 {
		// Skipping its messages is as good as deleting them, and keeps the topic as it is.
		loop, err := c.withLogs(ctx, loop)
		if err != nil {
			return err
		}
		for n, log := range loop.logs {
			after[at(loop.Name, int32(n))] = newLineage(log, log.End)
		}
	}
	known := before.newest()
	for partition, p := range after {
		p.meta.Epoch, p.meta.TableID, p.meta.Partitions = known.Epoch, known.TableID, known.Partitions
		after[partition] = p
	}
	c.printf("Plan: start group %s from nothing.\n  Delete table %s, and create it with %s.\n", c.groupName, table.Name, table)
	c.printf("  Local stores and views notice that, and empty themselves. Stop any group that joins or looks up this table.\n  Move the offsets, those of a loop to its end.\n")
	printMoves(c.console, before, after)
	if !c.planned(r.execute) {
		return nil
	}
	return c.carryOut(ctx, &job{command: command, Table: table}, after)
}

// checkedTable keeps a slip of the hand from deleting another topic.
func (r *reset) checkedTable(ctx context.Context, c *cluster, before positions) (blueprint, error) {
	if r.abandons != nil {
		return r.abandons.Table, nil
	}
	table, err := c.topic(ctx, r.table)
	if err != nil {
		return blueprint{}, err
	}
	switch id := before.newest().TableID; {
	case slices.Contains(r.inputs, r.table) || r.table == c.loopName():
		return blueprint{}, fmt.Errorf("topic %s is an input of group %s, and not its table", r.table, c.groupName)
	case id != "" && id != table.ID:
		return blueprint{}, fmt.Errorf("topic %s is not the table of group %s, which \"goka describe\" names", r.table, c.groupName)
	case id == "" && (before.newest().TopicID != "" || r.table != c.groupName+"-table"):
		return blueprint{}, fmt.Errorf("nothing shows that topic %s is the table of group %s: its commits name none, "+
			"so it must be called %[2]s-table. Otherwise reset to latest, run the group once, and try again", r.table, c.groupName)
	case id == "":
		compacted, err := c.isCompacted(ctx, r.table)
		if err != nil {
			return blueprint{}, err
		}
		if !compacted {
			return blueprint{}, fmt.Errorf("topic %s does not look like a table: it is not compacted, and the commits of group %s do not name it", r.table, c.groupName)
		}
	}
	return c.blueprintOf(ctx, table.Topic)
}

func printMoves(out console, before, after positions) {
	out.columns(func(out console) {
		out.printf("\nINPUT\tPARTITION\tFROM\tTO\n")
		for _, partition := range after.partitions() {
			from := "-"
			if p, committed := before[partition]; committed {
				from = fmt.Sprint(p.offset)
			}
			out.printf("%s\t%d\t%s\t%d\n", partition.Topic, partition.Number, from, after[partition].offset)
		}
	})
}
