package processor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
)

// writePatience is well above the ten seconds for which a checkpoint may fill.
const writePatience = 30 * time.Second

// meters outlast sessions.
type meters struct {
	commits, failedCommits, rebalances atomic.Int64
	handler                            stats.Latency
}

// Snapshot says how the processor stands.
func (p *Processor) Snapshot() stats.Snapshot {
	described := &stats.Processor{
		Group: p.topology.Group, Graph: describe(p.layout()), ExactlyOnce: p.mode.Mode == record.ExactlyOnce,
		Commits: p.meters.commits.Load(), FailedCommits: p.meters.failedCommits.Load(), Rebalances: p.meters.rebalances.Load(),
		Writes: p.cfg.Writes.Read(), HandlerLatency: p.meters.handler.Histogram(), Errors: p.cfg.Errors.Latest(),
	}
	snapshot, s := stats.Snapshot{Processor: described, Unready: "it is not running"}, p.current.Load()
	if failure := p.failure.Load(); failure != nil && *failure != nil {
		snapshot.Unready = "it has stopped: " + p.cfg.Errors.Text(*failure)
		_, misfit := errors.AsType[*graph.TopicError](*failure)
		if _, lost := errors.AsType[*graph.LostOffsetsError](*failure); !misfit && !lost { // those need an operator
			snapshot.Unhealthy = snapshot.Unready
		}
	}
	described.Running = s != nil
	if s != nil {
		snapshot.Unready = "it is waiting for the brokers"
		if s.opened.Load() {
			s.observe(&snapshot)
		} else if missing := s.missing.Load(); missing != nil && len(*missing) > 0 {
			snapshot.Unready = "it is waiting for topics that do not exist: " + strings.Join(*missing, ", ")
		}
	}
	return snapshot
}

// layout returns that of the running session, or else the one on new topics.
func (p *Processor) layout() *topology.Layout {
	if s := p.current.Load(); s != nil && s.opened.Load() {
		return s.layout
	}
	return p.topology.Place(nil)
}

func describe(t *topology.Layout) stats.Graph {
	if t.IsApp() {
		return describeApp(t)
	}
	p := t.Nodes[0]
	withoutLoop := func(names []string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return name == p.Loop })
	}
	g := stats.Graph{
		Inputs: withoutLoop(p.InputNames()), Outputs: withoutLoop(topology.Names(p.Outputs...)),
		Joins: topology.Names(p.Joins...), Lookups: topology.Names(p.Lookups...), Loop: p.Loop,
		InputPatterns: p.InputPatternTexts(), OutputPatterns: p.OutputPatternTexts(),
	}
	if p.Table != nil {
		g.Table = p.Table.Name
	}
	return g
}

// describeApp names the topics that are not the app's own, and the stages.
func describeApp(t *topology.Layout) stats.Graph {
	app, own := stats.Graph{Inputs: t.Nodes[0].InputNames(), InputPatterns: t.Nodes[0].InputPatternTexts()}, t.OwnTopics()
	for _, source := range t.Nodes[0].Inputs {
		app.Stages = append(app.Stages, stats.Stage{Name: source.Name, Topic: source.Name, Writes: source.Writes, Routes: routesFrom(source)})
	}
	for _, n := range t.Nodes {
		for _, out := range outputNames(n) {
			if !slices.Contains(own, out) && !slices.Contains(app.Outputs, out) {
				app.Outputs = append(app.Outputs, out)
			}
		}
		app.OutputPatterns = slices.Compact(slices.Sorted(slices.Values(append(app.OutputPatterns, n.OutputPatternTexts()...))))
		if n.Table == nil {
			continue
		}
		stage := stats.Stage{Name: strings.TrimSuffix(strings.TrimPrefix(n.Table.Name, t.Group+"."), ".table"), Topic: n.Table.Name, Routes: routesFrom(n.Inputs...)}
		for _, in := range n.Inputs {
			stage.Reads, stage.Writes = append(stage.Reads, in.Name), append(stage.Writes, in.Writes...)
		}
		app.Stages, app.Lookups = append(app.Stages, stage), append(app.Lookups, copyNames(n)...)
	}
	return app
}

var routeNames = map[topology.Route]string{topology.Direct: stats.Direct, topology.DirectIfHome: stats.DirectOrTrip, topology.Trip: stats.Trip}

// routesFrom returns how the events of some inputs reach each inlet.
func routesFrom(inputs ...topology.Input) map[string]string {
	routes := map[string]string{}
	for _, in := range inputs {
		for _, send := range in.Wiring.Sends {
			route := routeNames[send.Route]
			if other, seen := routes[send.To]; seen && other != route {
				route = stats.DirectOrTrip
			}
			routes[send.To] = route
		}
	}
	return routes
}

func (s *session) observe(snapshot *stats.Snapshot) {
	p, now := snapshot.Processor, time.Now()
	p.FetchedBytes, p.CommitWait = s.fetcher.HeldBytes(), s.committer.Wait(now)
	for _, n := range s.nodes {
		if table := n.Table; table != nil {
			p.Stores = append(p.Stores, stats.OfStore(table.Name, n.store)...)
		}
	}
	for _, c := range s.allCopies() {
		p.Stores = append(p.Stores, stats.OfStore(c.Topic.Name, c.Store)...)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	restoring := 0
	for _, w := range s.workers {
		// A write that waits for room fails after half as long.
		if busy := stats.Age(now, w.busySince.Load()); busy > s.cfg.OutageDeadline {
			snapshot.Unhealthy = fmt.Sprintf("a handler of partition %d has not returned for %s", w.partition.Number, busy.Round(time.Second))
		}
		if w.owner {
			p.Partitions = append(p.Partitions, w.observe(now)...)
			if !w.running.Load() {
				restoring++
			}
		} else if s.cfg.Standby && w.ctx.Err() == nil {
			for _, table := range w.logs[len(w.inputs):] {
				p.Partitions = append(p.Partitions, stats.Partition{Topic: table.Topic, Number: table.Number, State: stats.Standby})
			}
		}
	}
	slices.SortFunc(p.Partitions, func(a, b stats.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
	})
	conflict, stall := s.conflict.Load(), s.fetcher.Stall()
	var copyStall error
	for _, c := range s.allCopies() {
		_, err := c.Stall()
		copyStall = cmp.Or(copyStall, err)
	}
	switch {
	case s.stopping:
		snapshot.Unready = "it is shutting down"
	case conflict != nil:
		snapshot.Unready = "it waits to join its group, since " + *conflict
	case stall != nil:
		snapshot.Unready = "it " + s.cfg.Errors.Text(stall)
	case copyStall != nil:
		snapshot.Unready = s.cfg.Errors.Text(copyStall)
	case p.CommitWait > writePatience:
		snapshot.Unready = fmt.Sprintf("no commit has succeeded for %s", p.CommitWait.Round(time.Second))
	case !s.assigned && !s.readsNothing.Load():
		snapshot.Unready = "it has not joined its group"
	case restoring > 0:
		snapshot.Unready = fmt.Sprintf("partitions that are being restored: %d", restoring)
	default:
		snapshot.Unready = heldUp(p.Partitions)
	}
	for _, store := range s.stores { // last, since a store that is stuck causes much of the above
		store.Observe(snapshot, s.cfg.OutageDeadline)
	}
}

// heldUp names the first partition that the brokers keep from making progress, or returns "".
// One that waits for the application, or for other partitions' event time, does so on purpose.
func heldUp(partitions []stats.Partition) string {
	for _, p := range partitions {
		writing := p.WaitingFor == stats.ForOutputs || p.WaitingFor == stats.ForChangelog || p.WaitingFor == stats.ForTransaction
		switch {
		case p.Silence > engine.EndsLife:
			return fmt.Sprintf("the brokers have not answered about partition %d for %s", p.Number, p.Silence.Round(time.Second))
		case writing && p.UnmarkedFor > writePatience:
			return fmt.Sprintf("partition %d has waited for its %s for %s", p.Number, p.WaitingFor, p.UnmarkedFor.Round(time.Second))
		}
	}
	return ""
}

// observe describes each of the task's parts.
func (w *worker) observe(now time.Time) (parts []stats.Partition) {
	for i, part := range w.task.Parts {
		p := w.meters[i].Read(now)
		p.Topic, p.Number, p.State = part.Topic(), part.Partition, stats.Restoring
		if w.running.Load() {
			p.State, p.HeldBack = stats.Running, w.paused.Load()
		}
		// The worker cannot say so itself while it is held up.
		if stats.Age(now, w.busySince.Load()) > 2*engine.SealLate && p.UnmarkedFor > 0 {
			p.WaitingFor = stats.ForHandler
			if w.session.cfg.Writes.Blocked.Load() > 0 {
				p.WaitingFor = stats.ForOutputs
			}
		}
		if seen := w.ends.Load(); seen != nil {
			p.Silence = max(now.Sub(seen.At), 0)
		}
		for j := range p.Inputs {
			in := &p.Inputs[j]
			in.Topic, in.Chained, in.Fetched = part.Inputs[j].Name, part.Inputs[j].Wiring.NoTopic, in.Marked
		}
		parts = append(parts, p)
	}
	feeds := w.feeds.Load()
	for i, feed := range w.inputs {
		in := &parts[feed.Part].Inputs[feed.Index]
		if feeds != nil {
			in.Fetched, in.Paused = (*feeds)[i].Position()
			in.StalledFor = (*feeds)[i].StalledFor(now)
		}
		in.End = max(in.End, in.Fetched) // the brokers are asked only now and then
	}
	return parts
}
