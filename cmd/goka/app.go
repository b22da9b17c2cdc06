package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goka/goka/internal/record"
)

// stages returns the stages that an app's commits name, by inbox. Any other group has none.
func (all positions) stages() map[string]record.Stage {
	stages := map[string]record.Stage{}
	for partition, p := range all {
		if p.meta.Stage.Table != "" {
			stages[partition.Topic] = p.meta.Stage
		}
	}
	return stages
}

func printStages(out console, stages map[string]record.Stage) {
	out.printf("\nSTAGE\tINBOX\tTABLE\tKEEPS\n")
	for _, inbox := range slices.Sorted(maps.Keys(stages)) {
		s := stages[inbox]
		out.printf("%s\t%s\t%s\t%s\n", s.Name, inbox, s.Table, s.Keeps)
	}
}

// emptyApp needs no job. It deletes the tables first and the inboxes last. In between,
// the inboxes' commits name tables that are gone, which keeps the app from starting and tells a rerun what is left.
func (r *reset) emptyApp(ctx context.Context, c *cluster, before, after positions) error {
	stages := before.stages()
	var first []string
	for _, s := range stages {
		first = append(first, s.Table)
	}
	first, inboxes := slices.Compact(slices.Sorted(slices.Values(first))), slices.Sorted(maps.Keys(stages))
	// An inbox can have messages before its stage has committed. Only its senders' commits name it, so it must go before those.
	for _, p := range before {
		for _, fed := range strings.Fields(p.meta.Stage.Feeds) {
			if _, committed := stages[fed]; !committed && !slices.Contains(first, fed) {
				first = append(first, fed)
			}
		}
	}
	c.printf("Plan: start app %s from nothing.\n", c.groupName)
	if len(first) > 0 {
		c.printf("  Delete its tables and inboxes: %s.\n", strings.Join(slices.Concat(first, inboxes), ", "))
		c.printf("  The app creates them again. Local stores and views notice the new topics, and empty themselves.\n")
	}
	c.printf("  Move the offsets of its sources.\n")
	printMoves(c.console, before, after)
	if !c.planned(r.execute) {
		return nil
	}
	after.keepNextInputs(before)
	// The first commit changes nothing, but fails if the app has come alive.
	err := c.commit(ctx, before, "made sure that the app is stopped")
	if err == nil {
		err = c.removeAll(ctx, first)
	}
	if err == nil {
		err = c.commit(ctx, after, "moved the offsets")
	}
	if err == nil {
		err = c.removeAll(ctx, inboxes)
	}
	if err != nil {
		return fmt.Errorf("%w\nThe app may be unable to start until this is run again", err)
	}
	return nil
}

func (c *cluster) removeAll(ctx context.Context, topics []string) error {
	for _, name := range topics {
		if err := c.remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// checkFor refuses flags that do not fit the kind of group.
func (r *reset) checkFor(c *cluster, before positions) error {
	stages := before.stages()
	switch {
	case len(stages) > 0 && r.table != "":
		return fmt.Errorf("group %s is an app, whose stages can only be emptied together: use -empty-app", c.groupName)
	case len(stages) == 0 && r.app && before.newest().Partitions > 0:
		return fmt.Errorf("group %s is no app: use -empty-table", c.groupName)
	case r.app && len(r.inputs) > 0:
		return errors.New("-empty-app empties what all sources have built, and takes no -input")
	}
	for _, name := range r.inputs {
		if s, inner := stages[name]; inner {
			return fmt.Errorf("topic %s is an inbox of stage %s, and only the app's sources can be moved", name, s.Name)
		}
	}
	return nil
}
