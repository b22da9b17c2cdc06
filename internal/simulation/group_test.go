package simulation

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

const (
	sessionTimeout    = 2 * time.Second
	heartbeatInterval = 200 * time.Millisecond
	maxCommitDelay    = 2500 * time.Millisecond // after its timeout
)

// A group is one graph's or app's deployment, and its consumer group.
type group struct {
	world       *world
	layout      *topology.Layout // of the latest version; each process has its own
	options     config.Config
	exactlyOnce bool
	partitions  int32
	machines    []*machine

	members    []*process
	generation int
	owners     []*process // by partition
	formers    []*process // who is to be passed over for each
	moves      []int32    // that wait for a rebalance
	revoking   map[int32]bool

	commits       map[*log]record.Commit
	committedLogs []*log // in the order of their first commits, so that a seed replays
	lateCommits   int    // that are on their way
	deployment    int

	// These are for an app.
	app        *topology.Topology       // the latest version
	facts      map[*log]record.Metadata // the latest of each table
	rewiredFor *topology.Layout         // nil before the first rewiring, and after one that was cut short
	stalled    bool                     // no inbox is fetched, so that a deploy finds messages there

	// These are the workload's.
	onCommit       func(l *log, offset int64)
	onRedeployment func()
	maxRecordBytes int
	visitor        func() (handle func(*frame.Frame) error, committed func())
}

// deploy creates a topology's topics. No instance runs yet.
func (w *world) deploy(t *topology.Topology, partitions int32) *group {
	g := &group{world: w, maxRecordBytes: 1 << 20, revoking: map[int32]bool{}, commits: map[*log]record.Commit{}}
	g.layOut(t, partitions)
	g.owners, g.formers = make([]*process, g.partitions), make([]*process, g.partitions)
	g.options = config.Config{
		Logger: slog.New(slog.DiscardHandler), Memory: 64 << 20,
		CommitInterval: time.Second, DeferTimeout: 3 * time.Second, ShutdownTimeout: 20 * time.Second, OutageDeadline: time.Hour,
	}
	w.groups = append(w.groups, g)
	g.coordinate()
	return g
}

// layOut creates the topics that are missing. Those that the layout has no say in get the given count.
func (g *group) layOut(t *topology.Topology, partitions int32) {
	w, own := g.world, t.OwnTopics()
	for _, n := range t.Nodes {
		for _, name := range append(n.InputNames(), topology.Names(n.Outputs...)...) {
			if len(w.topics[name]) == 0 && !slices.Contains(own, name) {
				w.createTopic(name, partitions)
			}
		}
	}
	g.layout = t.Place(w.partitionCounts())
	for _, n := range g.layout.Nodes {
		if n.Table == nil {
			continue
		}
		for _, name := range append(n.InputNames(), n.Table.Name) {
			w.createTopic(name, g.layout.Partitions(n))
		}
		for _, l := range w.topics[n.Table.Name] {
			l.table = cmp.Or(l.table, newTable())
		}
	}
	if g.partitions = g.layout.Count; t.IsApp() {
		w.createTopic(t.Tasks, g.partitions)
	}
}

func (w *world) partitionCounts() map[string]int32 {
	counts := map[string]int32{}
	for name, logs := range w.topics {
		counts[name] = int32(len(logs))
	}
	return counts
}

// startAtRandom chooses the options and the number of instances.
func (g *group) startAtRandom() {
	w := g.world
	g.exactlyOnce = w.oneIn(3) || g.layout.IsApp()
	g.options.Memory = anyOf[config.Budget](w, 16<<10, 64<<10, 64<<20)
	g.options.CommitInterval = anyOf(w, 100*time.Millisecond, time.Second, 3*time.Second)
	g.options.CommitEvery = anyOf(w, 0, 0, 1, 5)
	w.tell("%s: exactly-once %t, memory %d, commits after %s or %d", g.layout.Group, g.exactlyOnce, g.options.Memory, g.options.CommitInterval, g.options.CommitEvery)
	for i := range anyOf(w, 1, 2, 2, 3) {
		g.addMachine(fmt.Sprint(g.layout.Group, len(w.groups), "-", i)).boot()
	}
}

// coordinate is the group's coordinator. A rebalance is cooperative: a partition is
// revoked in one generation and assigned in the next, which waits for the revoke.
func (g *group) coordinate() {
	w := g.world
	w.after(heartbeatInterval, g.coordinate)
	for _, p := range slices.Clone(g.members) {
		if p.isSilent() && w.now.Sub(p.silentSince) > sessionTimeout {
			w.fired[expulsion]++
			w.tell("the group throws %s out", p.name)
			g.leave(p)
			p.after(w.between(heartbeatInterval, 5*heartbeatInterval), p.lose)
		}
	}
	if len(g.members) == 0 || len(g.revoking) > 0 || len(g.moves) == 0 && !slices.Contains(g.owners, nil) {
		return
	}
	g.generation++
	generation := g.generation
	for _, p := range g.members {
		p.after(time.Millisecond, func() { p.generation = generation })
	}
	for i, p := range g.owners {
		number := int32(i)
		if p == nil {
			p = g.nextOwner(number)
			g.owners[number] = p
			p.after(time.Millisecond, func() { p.assign(number) })
		} else if slices.Contains(g.moves, number) {
			g.revoking[number] = true
			p.after(time.Millisecond, func() { p.revoke(number) })
		}
	}
	g.moves = nil
}

func (g *group) nextOwner(number int32) *process {
	others := slices.DeleteFunc(slices.Clone(g.members), func(p *process) bool { return p == g.formers[number] })
	if len(others) == 0 {
		return g.members[0]
	}
	return others[len(others)-g.world.some(len(others))]
}

func (g *group) move(number int32) { g.moves = append(g.moves, number) }

func (g *group) release(p *process, number int32) {
	if g.owners[number] == p {
		g.owners[number], g.formers[number] = nil, p
		delete(g.revoking, number)
	}
}

// enter gives an app's new member a partition, so that versions which may not meet would.
func (g *group) enter(p *process) {
	if g.members = append(g.members, p); g.app != nil && len(g.members) > 1 {
		g.move(g.world.random.Int32N(g.partitions))
	}
}

func (g *group) leave(p *process) {
	g.members = slices.DeleteFunc(g.members, func(member *process) bool { return member == p })
	for number := range g.partitions {
		g.release(p, number)
	}
}

// admits says whether a commit that was sent in some generation is taken now.
func (g *group) admits(p *process, generation int) error {
	if generation == g.generation && slices.Contains(g.members, p) {
		return nil
	}
	g.world.fired[refusedGeneration]++
	return &record.TransientError{Err: record.ErrNotMember}
}

func (g *group) commit(commits []record.Commit) {
	for _, c := range commits {
		l := g.world.topics[c.Topic][c.Partition]
		if g.app != nil {
			g.checkCommit(l, c)
		}
		if former := g.committed(l); former.Offset != c.Offset {
			g.world.tell("%s commits %s/%d@%d", g.layout.Group, c.Topic, c.Partition, c.Offset)
		}
		if _, found := g.commits[l]; !found {
			g.committedLogs = append(g.committedLogs, l)
		}
		g.commits[l] = c
		if g.onCommit != nil {
			g.onCommit(l, c.Offset)
		}
	}
}

func (g *group) committed(l *log) record.Commit {
	if c, found := g.commits[l]; found {
		return c
	}
	return record.Commit{Topic: l.topic, Partition: l.partition, Offset: record.NoOffset}
}

func (g *group) allCommits() (commits []record.Commit) {
	for _, l := range g.committedLogs {
		commits = append(commits, g.commits[l])
	}
	return commits
}

func (g *group) inputs() (logs []*log) {
	for _, n := range g.layout.Nodes {
		for _, name := range n.InputNames() {
			logs = append(logs, g.world.topics[name]...)
		}
	}
	return logs
}

func (g *group) changelogs() (logs []*log) {
	for _, n := range g.layout.Nodes {
		if n.Table != nil {
			logs = append(logs, g.world.topics[n.Table.Name]...)
		}
	}
	return logs
}

// redeploy kills all instances, and lets the workload change things while nothing of them is left.
func (g *group) redeploy() {
	g.deployment++
	g.generation++
	for _, m := range g.machines {
		if m.process != nil {
			m.process.crash()
		}
	}
	g.onRedeployment()
}

// compact leaves alone a changelog that is being restored, as min.compaction.lag.ms does its newest records.
func (g *group) compact(changelog *log) {
	number := changelog.partition
	for _, m := range g.machines {
		if p := m.process; p != nil && p.workers[number] != nil {
			if phase := p.workers[number].partition.Phase(); phase == engine.Surveying || phase == engine.Restoring {
				return
			}
		}
	}
	tail, facts := changelog.End, g.layout.Nodes[0].InputNames()
	if g.layout.IsApp() {
		facts = []string{changelog.topic}
	}
	for _, name := range facts {
		m, _, _ := record.ParseMetadata(g.committed(g.world.topics[name][number]).Metadata)
		tail = min(tail, m.Tail.Offset)
	}
	if g.lateCommits > 0 {
		tail = 0
	}
	changelog.compact(tail)
}
