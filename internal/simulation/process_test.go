package simulation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// A machine keeps its disk from one process to the next.
type machine struct {
	world   *world
	group   *group
	name    string
	disks   map[string]*disk // a store for each table
	process *process         // nil between two

	app *topology.Topology // the version that it starts; nil for a graph
}

func (g *group) addMachine(name string) *machine {
	m := &machine{world: g.world, group: g, name: name, disks: map[string]*disk{}, app: g.app}
	g.machines = append(g.machines, m)
	return m
}

func (m *machine) diskOf(changelog *log) *disk {
	if m.disks[changelog.topic] == nil {
		m.disks[changelog.topic] = newDisk()
	}
	return m.disks[changelog.topic]
}

// A process is one run of an instance.
type process struct {
	overdraft engine.Overdraft // with no room at all, so that partitions often wait for each other

	*machine
	deployment int
	version    *topology.Topology // nil for a graph
	layout     *topology.Layout
	bindings   []engine.Binding
	workers    []*worker // by partition
	links      []*link

	generation      int // of the group, as far as it knows
	lost, stopping  bool
	crashed, frozen bool
	cutOffUntil     time.Time // it runs on, but its heartbeats and writes wait
	silentSince     time.Time
	overdue         []func() // what would have happened while it was frozen

	committer  *engine.Committer
	committing bool
	commitTurn int // only the latest alarm counts
}

func (m *machine) boot() {
	g := m.group
	m.world.tell("%s starts", m.name)
	p := &process{machine: m, deployment: g.deployment, layout: g.layout, workers: make([]*worker, g.partitions)}
	if m.process = p; m.app != nil {
		p.startApp()
	} else {
		p.join()
	}
}

func (p *process) join() {
	m, g := p.machine, p.group
	routeTo := func(topic string) *record.Route {
		return record.NewRoute(int32(len(m.world.topics[topic])), g.maxRecordBytes)
	}
	for _, n := range p.layout.Nodes {
		binding := engine.Binding{Targets: n.Targets(routeTo)}
		binding.Targets.Resolve = func(_ context.Context, topic string) (*record.Route, error) { return routeTo(topic), nil }
		if n.Table != nil {
			binding.Store = m.diskOf(m.world.topics[n.Table.Name][0])
		}
		p.bindings = append(p.bindings, binding)
	}
	if watcher := eventtime.NewWatcher(p.layout.Group, p.layout.Watches); watcher != nil {
		p.watchSenders(watcher)
	}
	durability := engine.AcknowledgedWrites(p, g.options)
	if g.exactlyOnce {
		durability = engine.Transactions(time.Minute, g.options)
	}
	p.committer = engine.NewCommitter(g.options, durability, func() { p.commitAfter(0) })
	g.enter(p)
	p.commitAfter(0)
}

// after is for all that the process itself does.
func (p *process) after(delay time.Duration, do func()) {
	p.world.after(delay, func() { p.whenAwake(do) })
}

func (p *process) whenAwake(do func()) {
	switch {
	case p.crashed:
	case p.frozen:
		p.overdue = append(p.overdue, do)
	default:
		do()
	}
}

func (p *process) isSilent() bool { return p.crashed || p.frozen || p.world.now.Before(p.cutOffUntil) }

func (p *process) freeze() {
	p.world.tell("%s freezes", p.name)
	p.frozen, p.silentSince = true, p.world.now
}

func (p *process) thaw() {
	if p.crashed {
		return
	}
	p.world.tell("%s thaws", p.name)
	overdue := p.overdue
	p.frozen, p.overdue = false, nil
	for _, do := range overdue {
		p.whenAwake(do)
	}
}

func (p *process) crash() {
	p.world.tell("%s crashes", p.name)
	p.exit()
	if p.world.strikes(lostDisk) {
		clear(p.disks)
	}
	for _, table := range slices.Sorted(maps.Keys(p.disks)) { // each store loses its own
		if d := p.disks[table]; p.world.oneIn(2) && d.undo(p.world.some(len(d.unsynced))) {
			p.world.fired[lostStoreWrites]++
		}
	}
}

func (p *process) exit() {
	p.crashed, p.silentSince, p.process = true, p.world.now, nil
	for _, l := range p.links {
		l.cut()
	}
	for _, w := range p.owned() {
		w.cancel()
		w.closeFeeds()
	}
	if !p.world.steady {
		p.world.after(p.world.between(100*time.Millisecond, 2*deleteRetention), p.boot)
	}
}

func (p *process) owned() []*worker {
	return slices.DeleteFunc(slices.Clone(p.workers), func(w *worker) bool { return w == nil })
}

func (p *process) assign(number int32) {
	if !p.stopping && !p.lost {
		p.world.tell("%s is given partition %d", p.name, number)
		p.workers[number] = newWorker(p, number)
	}
}

func (p *process) revoke(number int32) {
	if w := p.workers[number]; w != nil {
		p.world.tell("partition %d is revoked from %s", number, p.name)
		w.stop(true)
	}
}

// lose is when the process learns that the group has thrown it out.
func (p *process) lose() {
	p.world.tell("%s learns that it has lost its partitions", p.name)
	p.lost = true
	for _, w := range p.owned() {
		w.cancel()
		w.wake()
	}
	p.tidy()
}

func (p *process) shutDown() {
	p.world.tell("%s shuts down", p.name)
	p.stopping = true
	for _, w := range p.owned() {
		w.stop(false)
	}
	p.tidy()
}

// fail takes an error that would end Run.
func (p *process) fail(err error) {
	p.world.require(errors.Is(err, errInjected), "%s has failed: %w", p.name, err)
	p.shutDown()
}

// tidy gives up the partitions that have stopped, once no round can hold them.
func (p *process) tidy() {
	if p.committing || p.crashed {
		return
	}
	for _, w := range p.owned() {
		if w.partition.Phase() == engine.Stopped {
			p.world.tell("%s gives up partition %d", p.name, w.number)
			w.cancel()
			p.workers[w.number] = nil
			if !p.stopping {
				p.group.release(p, w.number)
			}
		}
	}
	switch {
	case len(p.owned()) > 0:
	case p.stopping:
		p.group.leave(p)
		p.exit()
	case p.lost:
		p.lost = false
		p.group.enter(p)
	}
}
