package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// emptyApp marks all commits as unfinished, which keeps the app from starting, and deletes the app's topics. The commits
// that remain tell a rerun what is left. The sources' new commits come last, and have neither the mark nor a word of any stage.
func (r *reset) emptyApp(ctx context.Context, c *cluster, command string, app topology.Inventory, before, after positions) error {
	doomed, err := c.ownTopics(ctx, app)
	if err != nil {
		return err
	}
	c.printf("Plan: start app %s from nothing.\n", c.groupName)
	if len(doomed) > 0 {
		c.printf("  Delete its own topics: %s.\n", strings.Join(doomed, ", "))
		c.printf("  The app creates those that it needs again. Local stores and views notice the new topics, and empty themselves.\n")
	}
	c.printf("  Move the offsets of its sources.\n")
	printMoves(c.console, before, after)
	if !c.planned(r.execute) {
		return nil
	}
	after.keepNextInputs(before)
	upgraded := before.isUpgraded()
	for partition, p := range after {
		p.meta.OfApp, p.meta.Epoch = upgraded, before[partition].meta.Epoch
		after[partition] = p
	}
	err = c.commit(ctx, before.markedBy(command), "locked the app")
	if err == nil {
		err = c.removeAll(ctx, doomed)
	}
	if err == nil {
		err = c.awaitNoCommits(ctx, doomed)
	}
	if err == nil {
		err = c.commit(ctx, after, "moved the offsets")
	}
	if err != nil {
		return fmt.Errorf("%w\nThe app may be unable to start until this is run again", err)
	}
	return nil
}

// ownTopics returns those that exist, in the order to delete them in.
func (c *cluster) ownTopics(ctx context.Context, app topology.Inventory) (names []string, err error) {
	for _, name := range app.Own {
		t, err := c.topicIfAny(ctx, name)
		if err != nil {
			return nil, err
		}
		// The topic of the tasks never gets a record. One that has some is a user's, from before the library took that name.
		if t.Partitions > 0 && (name != topology.TasksTopic(c.groupName) || t.size() == 0) {
			names = append(names, name)
		}
	}
	return names, nil
}

// markedBy returns a copy in which each commit names a command that has yet to finish.
// All get the newest format among them, since the commits that have it may be deleted before a rerun.
func (all positions) markedBy(command string) positions {
	marked, upgraded := maps.Clone(all), all.isUpgraded()
	for partition, p := range marked {
		p.meta.Unfinished, p.meta.OfApp = &record.Unfinished{Command: command, Job: json.RawMessage("{}")}, upgraded
		marked[partition] = p
	}
	return marked
}

// awaitNoCommits follows the deletion of topics, whose commits the brokers drop a moment later.
func (c *cluster) awaitNoCommits(ctx context.Context, topics []string) error {
	return c.admin.Persist(ctx, func() error {
		commits, err := c.group.Commits(ctx)
		if i := slices.IndexFunc(commits, func(commit record.Commit) bool { return slices.Contains(topics, commit.Topic) }); i >= 0 {
			return notYet("the brokers still have commits in topic %s, which is deleted", commits[i].Topic)
		}
		return err
	})
}
