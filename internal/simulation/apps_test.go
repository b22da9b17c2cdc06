package simulation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

const (
	joinPoll   = 500 * time.Millisecond
	maxRollout = 5 * time.Second
)

func (w *world) topologyOf(app *flow.App) *topology.Topology {
	t, err := topology.Of(app)
	w.must(err)
	return t
}

// deployApp starts an app. A source or a stage's table that exists keeps its partition count. prepare is called before an instance starts.
func (w *world) deployApp(app *flow.App, partitions int32, prepare ...func(*group)) *group {
	t := w.topologyOf(app)
	w.createTopic(t.Tasks, partitions)
	g := w.deploy(t, partitions)
	g.app, g.facts = t, map[*log]record.Metadata{}
	for _, change := range prepare {
		change(g)
	}
	g.startAtRandom()
	return g
}

// replaceApp is for onRedeployment. All machines start another version of the app from then on.
func (g *group) replaceApp(app *flow.App) {
	g.publish(app)
	for _, m := range g.machines {
		m.app = g.app
	}
}

// rollOut replaces the app on one machine after another. Until its turn, a machine runs its former version, and starts that again after a crash.
func (g *group) rollOut(app *flow.App) {
	w := g.world
	g.publish(app)
	for _, m := range g.machines {
		if p := m.process; p != nil && !p.isSilent() && w.oneIn(2) {
			p.freeze()
			p.sleepThroughDeploy(w.now.Add(2 * maxRollout))
		} else {
			m.upgradeSoon()
		}
	}
}

func (m *machine) upgradeSoon() {
	m.world.after(m.world.between(0, maxRollout), func() {
		m.app = m.group.app
		if p := m.process; p != nil {
			p.whenAwake(anyOf(m.world, p.shutDown, p.crash))
		}
	})
}

// sleepThroughDeploy has a frozen process come back once another version has joined.
func (p *process) sleepThroughDeploy(atMost time.Time) {
	p.world.after(heartbeatInterval, func() {
		if p.world.now.Before(atMost) && !p.meetsOtherVersion() {
			p.sleepThroughDeploy(atMost)
			return
		}
		p.thaw()
		p.upgradeSoon()
	})
}

func (p *process) meetsOtherVersion() bool {
	return slices.ContainsFunc(p.group.members, func(other *process) bool { return !other.crashed && other.version != p.version })
}

func (g *group) publish(app *flow.App) {
	g.app = g.world.topologyOf(app)
	g.layOut(g.app, g.partitions)
}

// startApp makes a processor's checks, and lays the app out on the topics as they are now.
func (p *process) startApp() {
	w := p.world
	counts := w.partitionCounts()
	p.version, p.layout = p.app, p.app.Place(counts)
	_, refusal := p.layout.CheckDeploy(topology.Parse(p.group.allCommits()))
	w.require(refusal == nil, "the deploy is refused: %v", refusal)
	p.watchSources(counts)
	p.awaitOldVersion()
}

// watchSources ends the process once one has grown or appeared. A processor would begin a new session.
func (p *process) watchSources(counts map[string]int32) {
	p.after(p.world.between(time.Second, 4*time.Second), func() {
		if p.missesTopic() || slices.ContainsFunc(p.layout.Nodes[0].InputNames(), func(name string) bool { return len(p.world.topics[name]) > int(counts[name]) }) {
			p.shutDown()
		} else {
			p.watchSources(counts)
		}
	})
}

// awaitOldVersion joins some time after its look at the group, so another version may be admitted in between.
func (p *process) awaitOldVersion() {
	w, g := p.world, p.group
	if len(g.members) == 0 {
		p.admit()
	} else if conflict := p.layout.Join(topology.Parse(g.allCommits()), topology.Members{}); conflict != "" {
		w.tell("%s waits: %s", p.name, conflict)
		w.fired[heldBack]++
		p.after(joinPoll, p.awaitOldVersion)
		return
	} else if p.meetsOtherVersion() {
		w.fired[sideBySide]++
	}
	p.after(w.latency(), p.join)
}

func (p *process) admit() {
	w, g := p.world, p.group
	stored, logs := topology.Parse(g.allCommits()), map[string][]record.Log{}
	for _, inbox := range p.layout.Inboxes(stored) {
		for _, l := range w.topics[inbox] {
			logs[inbox] = append(logs[inbox], l.Log)
		}
		if len(logs[inbox]) > 0 && !slices.ContainsFunc(p.layout.Nodes, func(n *topology.Node) bool { return slices.Contains(n.InputNames(), inbox) }) {
			w.tell("%s finds that another version has created %s", p.name, inbox)
			p.shutDown()
			return
		}
	}
	due, refusal := p.layout.Admit(stored, logs)
	w.require(refusal == nil, "the deploy is refused: %v", refusal)
	if len(due) == 0 {
		return
	}
	w.tell("%s rewires the commits", p.name)
	w.fired[rewiring]++
	if w.rates != nil && w.oneIn(4) { // it dies between two requests
		g.commit(due[:w.random.IntN(len(due))])
		g.rewiredFor = nil
		p.crash()
	} else {
		g.commit(due)
		g.rewiredFor = p.layout
	}
}

// checkRoutes is for a process that commits. From a rewiring until the next, events take only the routes that it was made for.
func (p *process) checkRoutes() {
	if p.group.rewiredFor == nil {
		return
	}
	admitted := routesOf(p.group.rewiredFor)
	for edge, route := range routesOf(p.layout) {
		p.world.require(cmp.Or(admitted[edge], route) == route, "%s commits with other routes than the group was rewired for", p.name)
	}
}

func routesOf(l *topology.Layout) map[[2]string]topology.Route {
	routes := map[[2]string]topology.Route{}
	for _, n := range l.Nodes {
		for _, in := range n.Inputs {
			for _, send := range in.Wiring.Sends {
				if !strings.Contains(send.To, tallyStage) { // whose route may have changed while it was away
					routes[[2]string{in.Name, send.To}] = send.Route
				}
			}
		}
	}
	return routes
}

// checkCommit holds one of an app's against the earlier ones. Nothing in them ever goes back, in whichever version they are written.
func (g *group) checkCommit(l *log, c record.Commit) {
	w := g.world
	w.require(c.Offset >= g.committed(l).Offset, "the commit of %s/%d goes back from %d to %d", l.topic, l.partition, g.committed(l).Offset, c.Offset)
	if l.table == nil {
		if strings.Contains(c.Metadata, `"index"`) {
			w.fired[commitInPack]++
		}
		return
	}
	is, _, err := record.ParseMetadata(c.Metadata)
	w.must(err)
	was := g.facts[l]
	w.require(is.Epoch >= was.Epoch, "the epoch of %s/%d falls from %d to %d", l.topic, l.partition, was.Epoch, is.Epoch)
	w.require(is.Watermark >= was.Watermark, "the watermark of %s/%d falls from %d to %d", l.topic, l.partition, was.Watermark, is.Watermark)
	w.require(is.Tail.Offset >= was.Tail.Offset, "the tail of %s/%d falls from %d to %d", l.topic, l.partition, was.Tail.Offset, is.Tail.Offset)
	g.facts[l] = is
}
