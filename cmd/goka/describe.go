package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/topology"
)

type describe struct{}

func (*describe) declare(*flag.FlagSet) {}

func (*describe) accept(args []string) (string, error) { return oneGroup(args) }

func (*describe) run(ctx context.Context, c *cluster) error {
	membership, err := ask(ctx, c, func() (kafka.Membership, error) { return c.group.Membership(ctx) })
	if err != nil {
		return err
	}
	all, err := c.positions(ctx)
	if err != nil {
		return err
	}
	if len(all)+len(membership.Members) == 0 {
		return fmt.Errorf("group %s has no members and no commits", c.groupName)
	}
	app, err := c.inventory(ctx, all)
	if err != nil {
		return err
	}
	inputs, err := c.topics(ctx, slices.DeleteFunc(all.withBacklogNames(), func(name string) bool { return !hasMessages(app, name) }))
	if err != nil {
		return err
	}
	table := "one for each stage of the app"
	if !app.IsApp {
		if table, err = describeTable(ctx, c, all); err != nil {
			return err
		}
	}
	j, err := all.unfinished()
	if err != nil {
		return err
	}
	c.columns(func(out console) {
		out.printf("Group:\t%s\nState:\t%s\nTable:\t%s\n", c.groupName, membership.State, table)
		if tasks := all[at(topology.TasksTopic(c.groupName), 0)].meta.Tasks; tasks > 0 {
			out.printf("Tasks:\t%d\n", tasks)
		}
		if j != nil {
			out.printf("Unfinished:\t%s\n", j.command)
		}
	})
	if len(app.Inlets) > 0 {
		c.columns(func(out console) { printStages(out, app.Inlets, all) })
	}
	if len(membership.Members) > 0 {
		c.columns(func(out console) { printMembers(out, membership.Members) })
	}
	c.columns(func(out console) { printOffsets(out, inputs, all) })
	return nil
}

func describeTable(ctx context.Context, c *cluster, all positions) (string, error) {
	meta := all.newest()
	if meta.Partitions == 0 {
		return "none in the commits", nil
	}
	if meta.TableID == "" {
		return fmt.Sprintf("unknown, since the brokers gave it no id (%d partitions)", meta.Partitions), nil
	}
	t, err := c.tableWithID(ctx, meta.TableID)
	switch {
	case t.Partitions == 0:
		return fmt.Sprintf("deleted, or hidden from this user (id %s, %d partitions)", meta.TableID, meta.Partitions), err
	case t.Partitions != meta.Partitions:
		return fmt.Sprintf("%s (id %s, %d partitions, but built on %d)", t.Name, t.ID, t.Partitions, meta.Partitions), err
	}
	return fmt.Sprintf("%s (id %s, %d partitions)", t.Name, t.ID, t.Partitions), err
}

func printMembers(out console, members []kafka.Participant) {
	out.printf("\nMEMBER\tINSTANCE\tHOST\tPARTITIONS\n")
	for _, m := range members {
		var numbers []int32
		for _, p := range m.Assigned {
			numbers = append(numbers, p.Number)
		}
		slices.Sort(numbers)
		owned := strings.Trim(fmt.Sprint(slices.Compact(numbers)), "[]")
		out.printf("%s\t%s\t%s\t%s\n", m.ID, cmp.Or(m.InstanceID, "-"), m.Host, cmp.Or(owned, "-"))
	}
}

func printOffsets(out console, inputs []topic, all positions) {
	out.printf("\nINPUT\tPARTITION\tCOMMITTED\tEND\tLAG\tWATERMARK\n")
	for _, in := range inputs {
		for n, log := range in.logs {
			p, committed := all[at(in.Name, int32(n))]
			offset, lag := "-", "-"
			if committed {
				offset, lag = fmt.Sprint(p.offset), fmt.Sprint(log.End-p.offset)
			}
			if committed && !log.Holds(p.offset) {
				lag = "outside the log"
			}
			out.printf("%s\t%d\t%s\t%d\t%s\t%s\n", in.Name, n, offset, log.End, lag, cmp.Or(timeText(p.meta.Watermark), "-"))
		}
	}
}
