package main

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/window"
)

// A pipeline counts each key's messages, and then the updates of that count in a stage that is chained to the first.
type pipeline struct {
	*kafkatest.Cluster
	t                *testing.T
	name, input, dir string
	unchained        bool
	watermark        time.Time // that a run waits for in the first stage
}

var ownParts = []string{"counts.in", "counts.table", "updates.in", "updates.table", "tasks"}

// newPipeline returns one that has three messages to read.
func newPipeline(t *testing.T, c *kafkatest.Cluster) *pipeline {
	p := &pipeline{Cluster: c, t: t, name: c.Name("app"), input: c.Create(c.Name("in"), 2, "retention.ms=-1"), dir: t.TempDir()}
	for _, part := range ownParts {
		c.Own(p.own(part))
	}
	var records []*kgo.Record
	for i, key := range []string{"a", "a", "b"} {
		records = append(records, kafkatest.Keyed(p.input, 2, key, ""))
		records[i].Timestamp = time.Date(2026, 1, 1, i, 0, 0, 0, time.UTC)
	}
	c.Produce(records...)
	return p
}

// forHistories gives a test stopped apps that have handled their messages, with each kind of commits.
func forHistories(t *testing.T, test func(p *pipeline, history string)) {
	t.Parallel()
	for _, history := range []string{"chained", "once unchained", "version 1", "half rewired"} {
		t.Run(history, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, kafkatest.New(t))
			p.unchained = history != "chained"
			kafkatest.Must(t, p.run())
			p.unchained = false
			switch history {
			case "once unchained":
				kafkatest.Must(t, p.run())
			case "version 1", "half rewired":
				p.toVersion1(history == "half rewired")
			}
			test(p, history)
		})
	}
}

func (p *pipeline) own(part string) string { return p.name + "." + part }

func (p *pipeline) app(second string) *flow.App {
	app := flow.NewApp(p.name)
	events := flow.From(app, goka.NewStream(p.input, codec.String()))
	if p.unchained {
		flow.Count(second, flow.Count("counts", events.Unchain()).Updates().Unchain())
	} else {
		flow.Count(second, flow.Count("counts", events).Updates())
	}
	return app
}

func (p *pipeline) run() error { return p.runApp(p.app("updates")) }

// runApp returns once the app has caught up and stopped, or has failed.
func (p *pipeline) runApp(app *flow.App) error {
	processor, err := flow.NewProcessor(p.Brokers, app, goka.WithStateDir(p.dir), goka.WithCommitInterval(20*time.Millisecond), goka.WithLogger(slog.New(slog.DiscardHandler)))
	kafkatest.Must(p.t, err)
	ctx, stop := context.WithTimeout(p.t.Context(), kafkatest.Patience)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- processor.Run(ctx) }()
	if processor.WaitReady(ctx) == nil {
		read := append(p.existing("counts.in", "updates.in"), p.input)
		kafkatest.Eventually(p.t, "the app has no lag", func() bool {
			return len(ended) > 0 || p.Lag(p.name, p.input) == 0 && p.Lag(p.name, read...) == 0 &&
				p.positions().lowestWatermark(p.own("counts.table")) >= p.watermark.UnixMilli()
		})
	}
	stop()
	return <-ended
}

func (p *pipeline) existing(parts ...string) (names []string) {
	topics, err := p.Admin.ListTopics(kadm.WithAuthorizedOps(p.t.Context())) // which no cache answers
	kafkatest.Must(p.t, err)
	for _, part := range parts {
		if topics.Has(p.own(part)) {
			names = append(names, p.own(part))
		}
	}
	return names
}

func (p *pipeline) positions() positions {
	found, err := p.Admin.FetchOffsets(p.t.Context(), p.name)
	kafkatest.Must(p.t, err)
	all := positions{}
	for _, c := range found.Sorted() {
		meta, _, err := record.ParseMetadata(c.Metadata)
		kafkatest.Must(p.t, err)
		all[at(c.Topic, c.Partition)] = position{offset: c.At, meta: meta}
	}
	return all
}

func (p *pipeline) setCommits(all positions) {
	var offsets kadm.Offsets
	for _, c := range all.commits() {
		offsets.Add(kadm.Offset{Topic: c.Topic, Partition: c.Partition, At: c.Offset, LeaderEpoch: -1, Metadata: c.Metadata})
	}
	p.Forget(p.name)
	kafkatest.Must(p.t, p.Admin.CommitAllOffsets(p.t.Context(), p.name, offsets))
}

// toVersion1 moves the facts of an unchained app's tables to their inboxes, where a release that ran each stage by itself had them.
// An upgrade that was cut short has got as far as the inboxes and the last table.
func (p *pipeline) toVersion1(halfRewired bool) {
	was, all := p.positions(), positions{}
	for n := range int32(2) {
		source := was[at(p.input, n)]
		source.meta.OfApp, source.meta.Epoch, source.meta.Sends, source.meta.NextInput = false, 0, "", ""
		source.meta.Stage.Feeds = p.own("counts.in")
		all[at(p.input, n)] = source
		for stage, feeds := range map[string]string{"counts": p.own("updates.in"), "updates": ""} {
			inbox, table := was[at(p.own(stage+".in"), n)], was[at(p.own(stage+".table"), n)].meta
			m := &inbox.meta
			m.OfApp, m.NextInput, m.Tail, m.TableID, m.Partitions, m.Stage = halfRewired, "", table.Tail, table.TableID, table.Partitions, table.Stage
			m.Stage.Reads, m.Stage.Branch, m.Stage.Feeds = table.Inlets[0].Reads, table.Inlets[0].Branch, feeds
			all[at(p.own(stage+".in"), n)] = inbox
		}
		if last := at(p.own("updates.table"), n); halfRewired {
			all[last] = was[last]
			all[last].meta.Inlets[0].Inbox = false
		}
	}
	if !halfRewired {
		p.Delete(p.own("tasks"))
	}
	p.setCommits(all)
}

func (p *pipeline) try(args ...string) (string, error) { return try(p.t, p.Cluster, nil, args...) }

func (p *pipeline) tool(args ...string) string {
	p.t.Helper()
	out, err := p.try(args...)
	kafkatest.Must(p.t, err)
	return out
}

func (p *pipeline) reset(flags ...string) []string {
	return append([]string{"reset", "-to", "earliest", "-execute", p.name}, flags...)
}

func (p *pipeline) wantCounts(a, b string) {
	p.t.Helper()
	for _, table := range []string{"counts.table", "updates.table"} {
		equal(p.t, table, p.Table(p.own(table)), map[string]string{"a": a, "b": b})
	}
}

func TestAnAppIsDescribedAndDumpedAndItsOwnTopicsAreNotMoved(t *testing.T) {
	forHistories(t, func(p *pipeline, history string) {
		inbox := map[string]string{"chained": "none", "once unchained": "former", "version 1": "in use", "half rewired": "former"}[history]
		stages, offsets, _ := strings.Cut(p.tool("describe", p.name), "INPUT")
		wantText(p.t, stages, "updates "+p.own("updates.table")+" "+p.own("updates.in")+" "+inbox, p.own("counts.in")+" in use", "Count(int64 as int64)")
		wantText(p.t, offsets, p.input+" 0", p.own("counts.in")+" 1")
		equal(p.t, "a table or the tasks have a lag", strings.Contains(offsets, ".table") || strings.Contains(offsets, ".tasks"), false)
		wantText(p.t, p.tool("dump", p.own("updates.table"), "a"), `"key":"a","value":"2"`)

		before := p.positions()
		for reason, args := range map[string][]string{
			"use -empty-app":    p.reset("-empty-table", p.own("updates.table")),
			"is an inbox":       p.reset("-input", p.own("counts.in")),
			"is the app's own":  p.reset("-input", p.own("updates.table")),
			"only its sources":  p.reset("-input", p.own("tasks")),
			"takes no -input":   p.reset("-input", p.input, "-empty-app"),
			"cannot be resized": {"repartition", "-partitions", "4", "-execute", p.name},
		} {
			_, err := p.try(args...)
			wantError(p.t, err, reason)
		}
		equal(p.t, "the commits", p.positions(), before)
	})
}

func TestAResetOfAnAppsSourcesReplaysOnTopAndKeepsItsVersion(t *testing.T) {
	forHistories(t, func(p *pipeline, history string) {
		before := p.positions()
		p.tool(p.reset()...)
		after := p.positions()
		equal(p.t, "where the group has commits", after.partitions(), before.partitions())
		for partition, was := range before {
			if is := after[partition]; partition.Topic == p.input {
				equal(p.t, "what a source says of the version", []any{is.meta.OfApp, is.meta.Stage, is.meta.Sends, is.meta.Version},
					[]any{was.meta.OfApp, was.meta.Stage, was.meta.Sends, was.meta.Version})
			} else {
				equal(p.t, "the commit of "+partition.Topic, is, position{offset: was.offset, meta: withoutEventTime(was.meta)})
			}
		}
		upgraded := history == "chained" || history == "once unchained"
		equal(p.t, "an instance may join others", p.waitsFor() == "", upgraded)
		wantError(p.t, p.runApp(p.app("renamed")), "holds the state of stage updates")
		kafkatest.Must(p.t, p.run())
		p.wantCounts("4", "2")
	})
}

func TestAResetOfAnAppsSourcesOpensItsWindowsAgain(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, kafkatest.New(t))
	last := kafkatest.Record(p.input, 1, "last", "")
	last.Timestamp, p.watermark = time.Date(2026, 1, 1, 2, 0, 0, 0, time.UTC), time.Date(2026, 1, 1, 2, 0, 0, 0, time.UTC)
	p.Produce(last)
	app := flow.NewApp(p.name)
	hourly := window.Count[string](window.Tumbling(time.Hour), 0)
	flow.Count("updates", flow.AggregateWindows("counts", flow.From(app, goka.NewStream(p.input, codec.String())), hourly, codec.Int64()).Updates)
	kafkatest.Must(t, p.runApp(app))
	wantText(t, p.tool("describe", p.name), p.own("counts.in")+" in use 2026-01-01T02:00:00.000Z")
	p.tool(p.reset()...)
	kafkatest.Must(t, p.runApp(app))
	equal(t, "the updates of all windows", p.Table(p.own("updates.table")), map[string]string{"a": "4", "b": "2", "last": "2"})
}

// waitsFor says what would keep an instance from joining while the group rebalances.
func (p *pipeline) waitsFor() string {
	whole, err := topology.Of(p.app("updates"))
	kafkatest.Must(p.t, err)
	counts := map[string]int32{p.input: 2}
	for _, name := range p.existing(ownParts...) {
		counts[name] = 2
	}
	return whole.Place(counts).Join(topology.Parse(p.positions().commits()), topology.Members{Hidden: true})
}

func TestAnEmptiedAppCountsOnTopOfNoTableWhereverTheToolIsInterrupted(t *testing.T) {
	forHistories(t, func(p *pipeline, history string) {
		crashed, own := errors.New("crashed"), p.existing(ownParts...)
		for step := range len(own) + 1 {
			_, err := try(p.t, p.Cluster, func(milestone string) error {
				if step == 0 || milestone != "locked the app" {
					return crashed
				}
				return nil
			}, p.reset("-empty-app")...)
			wantError(p.t, err, "crashed")
			wantError(p.t, p.run(), "-empty-app")
			kafkatest.Eventually(p.t, "each run has deleted one topic", func() bool { return len(p.existing(ownParts...)) == len(own)-step })
		}
		wantText(p.t, p.tool("describe", p.name), "Unfinished: goka reset -to earliest -empty-app")
		_, err := p.try(p.reset()...)
		wantError(p.t, err, "has not finished")

		p.Grow(p.input, 3)
		p.tool(p.reset("-empty-app")...)
		p.tool("reset", "-to", "2020-01-01T00:00:00Z", "-empty-app", "-execute", p.name)
		equal(p.t, "an earlier release stays away", p.positions()[at(p.input, 0)].meta.OfApp, history != "version 1")
		kafkatest.Must(p.t, p.run())
		p.wantCounts("2", "1")
		equal(p.t, "the chained stage's inboxes", p.existing("updates.in"), nil)
		wantText(p.t, p.tool("describe", p.name), "Tasks: 3")
	})
}

func TestEmptyingAnAppFindsAnInboxThatOnlyItsSenderNames(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, kafkatest.New(t))
	p.unchained = true
	kafkatest.Must(t, p.run())
	all := p.positions()
	for n := range int32(2) {
		delete(all, at(p.own("updates.in"), n))
		delete(all, at(p.own("updates.table"), n))
	}
	p.setCommits(all)
	neighbour := p.Create(p.Own(p.own("eu.counts.in")), 1)
	p.tool(p.reset("-empty-app")...)
	kafkatest.Eventually(t, "only another app's inbox is left", func() bool {
		return slices.Equal(p.existing("counts.in", "updates.in", "eu.counts.in"), []string{neighbour})
	})
}

func TestAnAppWhoseCommitsAnotherToolHasOverwrittenIsNotReset(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, kafkatest.New(t))
	kafkatest.Must(t, p.run())
	all := p.positions()
	for partition, was := range maps.Clone(all) {
		all[partition] = position{offset: was.offset}
	}
	p.setCommits(all)
	for _, args := range [][]string{p.reset(), p.reset("-empty-app")} {
		_, err := p.try(args...)
		wantError(t, err, "nothing tells its own topics from its sources")
	}
	kafkatest.Must(t, p.run())
	p.tool(p.reset("-empty-app")...)
	kafkatest.Must(t, p.run())
	p.wantCounts("2", "1")
}

func TestEmptyingAnAppStopsAtAChainedTableThatItMayNotDescribe(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, kafkatest.NewFake(t))
	kafkatest.Must(t, p.run())
	all := p.positions()
	for n := range int32(2) { // as the brokers would show them
		delete(all, at(p.own("updates.table"), n))
	}
	p.setCommits(all)
	fault := p.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: p.own("updates.table"), Err: kerr.TopicAuthorizationFailed, Count: -1})
	_, err := p.try(p.reset("-empty-app")...)
	wantError(t, err, "also reads topic "+p.own("updates.table"))
	p.Fired(fault, 1)
}
