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
	app      bool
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
		r.table = name
		if name == "" { // an unset variable would replay on top of the table
			return errors.New("it needs the table's name")
		}
		return nil
	})
	flags.BoolVar(&r.app, "empty-app", false, "also delete the tables, the inboxes and the topic of the tasks of the group, which is an app")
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
	if r.app {
		words = append(words, "-empty-app")
	}
	return strings.Join(append(words, "-execute", group), " ")
}

func (r *reset) run(ctx context.Context, c *cluster) error {
	before, err := c.stoppedPositions(ctx)
	if err != nil {
		return err
	}
	app, err := c.inventory(ctx, before)
	if err != nil {
		return err
	}
	if err := r.checkFor(c, app, before); err != nil {
		return err
	}
	command := r.commandLine(c.groupName)
	interrupted, err := before.toResume(command)
	if other, _ := before.unfinished(); err != nil && other != nil && other.Table.Name == r.table && (r.table != "" || r.app) {
		r.abandons, err = other, nil // the way out of a job that cannot finish, or another -to for an app
	}
	if err != nil {
		return err
	}
	if interrupted != nil {
		return c.resume(ctx, interrupted, before, r.execute)
	}
	committed := slices.DeleteFunc(before.withoutBacklogs().topicNames(), func(name string) bool { return name == c.loopName() || slices.Contains(app.Own, name) })
	if len(r.inputs) == 0 {
		r.inputs = committed
	}
	if len(r.inputs) == 0 && (!r.app || !app.IsApp) {
		return fmt.Errorf("group %s has no commits: check its name, or name its inputs with -input", c.groupName)
	}
	left := slices.DeleteFunc(slices.Clone(committed), func(name string) bool { return slices.Contains(r.inputs, name) })
	after, err := r.targets(ctx, c, !app.IsApp && (r.table != "" || before.newest().Partitions > 0))
	switch {
	case err != nil:
		return err
	case r.app:
		return r.emptyApp(ctx, c, command, app, before, after)
	case r.table == "":
		return r.offsetsAlone(ctx, c, app.IsApp, before, after, len(left) == 0)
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

func (r *reset) offsetsAlone(ctx context.Context, c *cluster, isApp bool, before, after positions, allInputs bool) error {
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
			was := before[partition].meta
			p.meta.Watermark, p.meta.EventTime, p.meta.TimerLag = was.Watermark, was.EventTime, was.TimerLag
			p.meta.Closed = was.Closed
		}
		// What is known of the table stays true. Without a tail, a task would read all of it again.
		known := before.inPartition(partition.Number).newest()
		if isApp { // its source has no table
			known = record.Metadata{Epoch: before[partition].meta.Epoch}
		}
		p.meta.Epoch, p.meta.Tail, p.meta.TableID, p.meta.Partitions = known.Epoch, known.Tail, known.TableID, known.Partitions
		p.meta.TimeToLive, p.meta.MovedBy = known.TimeToLive, before[partition].meta.MovedBy
		after[partition] = p
	}
	after.keepDescriptions(before)
	for partition, p := range before {
		// The commits of a loop, an inbox or a table stay where they are, but their watermarks would make the whole replay late.
		if _, moved := after[partition]; allInputs && replays && !moved && p.isOurs() {
			p.meta = withoutEventTime(p.meta)
			after[partition] = p
		}
	}
	after.keepNextInputs(before)
	return c.commit(ctx, after, "moved the offsets")
}

func withoutEventTime(m record.Metadata) record.Metadata {
	m.Watermark, m.EventTime, m.TimerLag, m.Reached = 0, 0, 0, 0
	m.Inlets = slices.Clone(m.Inlets)
	for i := range m.Inlets {
		m.Inlets[i].Reached = 0
	}
	return m
}

func printMoves(out console, before, after positions) {
	out.columns(func(out console) {
		out.printf("\nINPUT\tPARTITION\tFROM\tTO\n")
		for _, partition := range after.partitions() {
			from := "-"
			if p, committed := before[partition]; committed {
				from = fmt.Sprint(p.offset)
			}
			if before[partition].meta.Backlog != "" {
				from += " (its backlog is dropped)"
			}
			out.printf("%s\t%d\t%s\t%d\n", partition.Topic, partition.Number, from, after[partition].offset)
		}
	})
}

// Bounds on the sample that is taken of each partition.
const (
	sampleKeys    = 100
	sampleTimeout = 3 * time.Second
)

// warnOfGrowth looks for a replay of messages from before their topic grew. It
// cannot refuse: Kafka does not record growth, and a sample may fit by chance.
func (c *cluster) warnOfGrowth(ctx context.Context, in topic, from positions) error {
	samples := make([][][]byte, in.Partitions)
	enough := errors.New("the sample is complete")
	for _, n := range in.Numbers() {
		start := from[at(in.Name, n)].offset
		// Nothing is lost if the sample ends early, so it does not wait out open transactions.
		sampling, cancel := context.WithTimeoutCause(ctx, sampleTimeout, enough)
		err := c.read(sampling, in.Name, n, start, min(start+sampleKeys, in.logs[n].End), func(batch record.Batch) error {
			for _, r := range batch.Records[:min(len(batch.Records), sampleKeys)] {
				samples[n] = append(samples[n], r.Key)
			}
			return nil
		})
		cancel()
		if errors.Is(err, enough) || errors.Is(err, record.ErrOutOfRange) {
			break
		}
		if err != nil {
			return err
		}
	}
	if former := formerCount(samples); former > 0 {
		c.printf("Warning: topic %s seems to have had %d partitions when the first of these messages were written. "+
			"A key that has moved since would get state in two partitions. Choose a time after the topic grew.\n", in.Name, former)
	}
	return nil
}

// formerCount returns a lower partition count that explains the keys which the
// present one does not, or zero. samples has the keys of each partition.
func formerCount(samples [][][]byte) int32 {
	present := int32(len(samples))
	explainedBy := func(count int32) bool {
		for _, p := range record.Partitioners() {
			fits := true
			for n := int32(0); n < present && fits; n++ {
				fits = !slices.ContainsFunc(samples[n], func(key []byte) bool {
					is, keyed := p.Partition(key, present)
					was, _ := p.Partition(key, count)
					return keyed && is != n && was != n
				})
			}
			if fits {
				return true
			}
		}
		return false
	}
	if explainedBy(present) {
		return 0
	}
	for count := present - 1; count > 0; count-- {
		if explainedBy(count) {
			return count
		}
	}
	return 0
}
