package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// inventory returns the zero one for a group that is no app.
func (c *cluster) inventory(ctx context.Context, all positions) (topology.Inventory, error) {
	stored := topology.Parse(all.commits())
	if app := stored.Inventory(c.groupName, nil); !app.IsApp {
		return app, nil
	}
	names, err := ask(ctx, c, func() ([]string, error) { return c.admin.TopicNames(ctx) })
	return stored.Inventory(c.groupName, names), err
}

// hasMessages is false for a table and for the topic of the tasks, whose commits say nothing of lag.
func hasMessages(app topology.Inventory, topic string) bool {
	return !slices.Contains(app.Own, topic) || slices.ContainsFunc(app.Inlets, func(in topology.StoredInlet) bool { return in.Name == topic })
}

func printStages(out console, inlets []topology.StoredInlet, all positions) {
	out.printf("\nSTAGE\tTABLE\tINLET\tINBOX\tWATERMARK\tKEEPS\n")
	for _, in := range inlets {
		inbox := "none"
		if in.HasTrips {
			inbox = "in use"
		} else if in.HasCommits {
			inbox = "former"
		}
		watermark := timeText(cmp.Or(all.lowestWatermark(in.Table), all.lowestWatermark(in.Name)))
		out.printf("%s\t%s\t%s\t%s\t%s\t%s\n", in.Stage, in.Table, in.Name, inbox, cmp.Or(watermark, "-"), cmp.Or(in.Keeps, "-"))
	}
}

// lowestWatermark leaves out the partitions that have none yet.
func (all positions) lowestWatermark(topic string) (lowest int64) {
	for partition, p := range all {
		if watermark := p.meta.Watermark; partition.Topic == topic && watermark > 0 {
			lowest = min(cmp.Or(lowest, watermark), watermark)
		}
	}
	return lowest
}

// checkFor refuses flags that do not fit the kind of group.
func (r *reset) checkFor(c *cluster, app topology.Inventory, before positions) error {
	switch {
	case app.IsApp && r.table != "":
		return fmt.Errorf("group %s is an app, whose stages can only be emptied together: use -empty-app", c.groupName)
	case len(app.Unclear) > 0 && len(r.inputs) == 0:
		return fmt.Errorf("another program has set the offsets of app %s in %s, so nothing tells its own topics from its sources: "+
			"run the app until it has committed, or delete its own topics yourself", c.groupName, strings.Join(app.Unclear, ", "))
	case !app.IsApp && r.app && before.newest().Partitions > 0:
		return fmt.Errorf("group %s is no app: use -empty-table", c.groupName)
	case r.app && len(r.inputs) > 0:
		return errors.New("-empty-app empties what all sources have built, and takes no -input")
	}
	for _, name := range r.inputs {
		if i := slices.IndexFunc(app.Inlets, func(in topology.StoredInlet) bool { return in.Name == name }); i >= 0 {
			return fmt.Errorf("topic %s is an inbox of stage %s, and only the app's sources can be moved", name, app.Inlets[i].Stage)
		}
		if slices.Contains(app.Own, name) {
			return fmt.Errorf("topic %s is the app's own, and only its sources can be moved", name)
		}
	}
	return nil
}

// keepDescriptions gives the new commits of an app's sources what the former ones say of its version, for the checks of a deploy.
// They stay in the format of their release: the next one must still find an upgrade to make, and the one before must stay away.
func (all positions) keepDescriptions(former positions) {
	described := map[string]record.Metadata{}
	for _, partition := range former.partitions() {
		if m := former[partition].meta; m.Stage.Name != "" {
			described[partition.Topic] = m
		}
	}
	upgraded := former.isUpgraded()
	for partition, p := range all {
		was := former[partition].meta
		if was.Stage.Name == "" { // the partition is new, or another program has moved it
			was = described[partition.Topic]
		}
		p.meta.Stage, p.meta.Sends, p.meta.Version = was.Stage, was.Sends, was.Version
		p.meta.OfApp = was.OfApp || was.Stage.Name == "" && upgraded
		all[partition] = p
	}
}

// isUpgraded reports whether some commit is of an app whose tasks run all its stages.
func (all positions) isUpgraded() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(all)), func(p position) bool { return p.meta.OfApp })
}
