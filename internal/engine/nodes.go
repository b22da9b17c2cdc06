package engine

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
)

// newTask returns one whose nodes are wired together, and know nothing yet of where they resume.
func newTask(config Config) *task {
	t := &task{config: config}
	t.config.Context, t.cancel = context.WithCancel(config.Context)
	t.failure.wake = config.Wake
	t.memory = memoryLimit{bytes: math.MaxInt64, overdraft: config.Overdraft, now: config.Now}
	for i, part := range config.Task.Parts {
		t.nodes = append(t.nodes, t.newNode(part, config.Meters[i]))
	}
	for i, feed := range config.Task.Feeds() {
		in := t.nodes[feed.Part].inputs[feed.Index]
		in.feed, t.inputs = i, append(t.inputs, in)
		if in.Batch != nil {
			t.memory.batchInputs++
		}
	}
	t.through = make([]int64, len(t.inputs))
	t.ledger = newLedger(&t.config, &t.failure, t.tables, t.commitsAt)
	t.linkInputs()
	t.raiseBarriers()
	t.outboxes = newOutboxes(t.config.Task.Layout, t.nodes, &t.ledger)
	return t
}

func (t *task) newNode(part topology.Part, meter *stats.Meter) *node {
	binding := t.config.Bindings[part.Index]
	n := &node{Part: part, meter: meter}
	n.frame.Targets, n.frame.Partition, n.frame.Partitions = binding.Targets, part.Partition, part.Partitions
	n.frame.ClosedWindows = func(rule record.WindowRule) record.Closed { return t.closedWindows(n, rule) }
	var roles []eventtime.Role
	for i := range part.Inputs {
		in := t.newInput(n, &part.Inputs[i], &meter.Inputs[i])
		in.index, n.inputs, roles = i, append(n.inputs, in), append(roles, in.Wiring.Time)
		roles[i].Paced = roles[i].Paced && !t.config.Immediate
	}
	n.clock = eventtime.New(eventtime.Config{
		Settings: part.Time, HasTimers: part.OnTimer != nil, Roles: roles, Partition: part.Partition,
		Now: t.config.Now, Held: func() bool { return t.holdsTime(n) },
	})
	n.frame.IdleUntil = n.clock.IdleUntil
	if part.Table != nil {
		own := &topology.Input{Topic: topology.Topic{Name: part.Table.Name}}
		n.visitor, n.timers.input = t.newInput(n, own, new(stats.InputMeter)), t.newInput(n, own, &meter.Firings)
		n.table, n.held = newTable(n, binding.Store, !t.config.Task.IsApp(), t.config.Now()), map[string]int{}
		t.tables = append(t.tables, n.table)
	}
	return n
}

func (t *task) newInput(n *node, declared *topology.Input, meter *stats.InputMeter) *input {
	in := &input{Input: declared, node: n, feed: -1, meter: meter}
	in.failures.unavailable = backoff.Outage{Deadline: t.config.Options.OutageDeadline}
	in.partition = frame.InputPartition{
		Context:   t.config.Context,
		Topic:     cmp.Or(in.BacklogOf, in.Name),
		Partition: n.Partition,
		Lineage:   t.config.Random(),
		Now:       t.config.Now,
		Logger:    t.config.Options.Logger,
		Abort:     func(offset int64, err error) { t.failure.set(origin{input: in, offset: offset}.explain(err)) },
	}
	return in
}

// linkInputs connects each input to the inlets that it can hand events on to. An inlet
// may be missing, since its stage can have fewer partitions than the app has tasks.
func (t *task) linkInputs() {
	inlets := map[string]*input{}
	for _, n := range t.nodes {
		for _, in := range n.inputs {
			inlets[in.Name] = in
		}
	}
	for _, n := range t.nodes {
		for _, in := range n.inputs {
			for _, send := range in.Wiring.Sends {
				to := inlets[send.To]
				if to == nil || send.Route == topology.Trip {
					continue
				}
				in.links = append(in.links, link{to, send.Route == topology.DirectIfHome})
				if send.Route == topology.Direct && !to.Takes.First {
					to.node.clock.ChainTo(to.index, n.clock, in.index)
				}
			}
		}
		if n.table != nil {
			n.timers.input.links = n.inputs[0].links // a stage with timers sends the same way from all its inlets
			n.timers.awaited = slices.DeleteFunc(slices.Clone(t.inputs), func(feed *input) bool { return !n.hearsFrom(feed) })
		}
	}
}

// hearsFrom reports whether a feed's messages can change the node's keys without a trip. Those of a batch input change none.
func (n *node) hearsFrom(feed *input) bool {
	return feed.Batch == nil && (feed.node == n || slices.ContainsFunc(n.inputs, func(in *input) bool { return slices.Contains(in.Wiring.Roots, feed.Name) }))
}

// releaseFrames lets go of the last messages and their effects, which may be large.
func (t *task) releaseFrames() {
	for _, n := range t.nodes {
		if n.frame.Record != nil {
			n.frame.Release()
		}
	}
}

// close drops all that is not committed. Handlers' effects are no longer released, and calls are cancelled.
func (t *task) close() {
	t.cancel()
	t.memory.hold(0)
	for _, n := range t.nodes {
		n.warnOfLate(t.config.Options.Logger, true)
	}
	if t.ledger.commit != nil {
		t.ledger.commit.close()
	}
	if t.replays > 0 {
		t.config.Options.Logger.Info("skipped redelivered messages that the table already included", "count", t.replays)
	}
}
