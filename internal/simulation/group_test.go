package simulation

import (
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

// A group is one graph's deployment, and its consumer group.
type group struct {
	world       *world
	plan        topology.Plan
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

	commits     map[*log]record.Commit
	lateCommits int // that are on their way
	deployment  int

	// These are the workload's.
	onCommit       func(l *log, offset int64)
	onRedeployment func()
	maxRecordBytes int
	visitor        func() (handle func(*frame.Frame) error, committed func())
}

// deploy creates a graph's topics. No instance runs yet.
func (w *world) deploy(p topology.Plan, partitions int32) *group {
	g := &group{
		world: w, plan: p, partitions: partitions, maxRecordBytes: 1 << 20,
		owners: make([]*process, partitions), formers: make([]*process, partitions),
		revoking: map[int32]bool{}, commits: map[*log]record.Commit{},
	}
	g.options = config.Config{
		Logger: slog.New(slog.DiscardHandler), Memory: 64 << 20,
		CommitInterval: time.Second, DeferTimeout: 3 * time.Second, ShutdownTimeout: 20 * time.Second, OutageDeadline: time.Hour,
	}
	for _, name := range append(p.InputNames(), topology.Names(p.Outputs...)...) {
		w.createTopic(name, partitions)
	}
	if p.Table != nil {
		w.createTopic(p.Table.Name, partitions)
		for _, l := range w.topics[p.Table.Name] {
			l.table = newTable()
		}
	}
	w.groups = append(w.groups, g)
	g.coordinate()
	return g
}

// startAtRandom chooses the options and the number of instances.
func (g *group) startAtRandom() {
	w := g.world
	g.exactlyOnce = w.oneIn(3) || g.plan.IsStage()
	g.options.Memory = anyOf[config.Budget](w, 16<<10, 64<<10, 64<<20)
	g.options.CommitInterval = anyOf(w, 100*time.Millisecond, time.Second, 3*time.Second)
	g.options.CommitEvery = anyOf(w, 0, 0, 1, 5)
	w.tell("%s: exactly-once %t, memory %d, commits after %s or %d", g.plan.Group, g.exactlyOnce, g.options.Memory, g.options.CommitInterval, g.options.CommitEvery)
	for i := range anyOf(w, 1, 2, 2, 3) {
		g.addMachine(fmt.Sprint(g.plan.Group, len(w.groups), "-", i)).boot()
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
		if former := g.committed(l); former.Offset != c.Offset {
			g.world.tell("%s commits %s/%d@%d", g.plan.Group, c.Topic, c.Partition, c.Offset)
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

func (g *group) inputs() (logs []*log) {
	for _, in := range g.plan.Inputs {
		logs = append(logs, g.world.topics[in.Name]...)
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
func (g *group) compact(number int32) {
	for _, m := range g.machines {
		if p := m.process; p != nil && p.workers[number] != nil {
			if phase := p.workers[number].partition.Phase(); phase == engine.Surveying || phase == engine.Restoring {
				return
			}
		}
	}
	changelog := g.changelogs()[number]
	tail := changelog.End
	for _, in := range g.plan.Inputs {
		m, _, _ := record.ParseMetadata(g.committed(g.world.topics[in.Name][number]).Metadata)
		tail = min(tail, m.Tail.Offset)
	}
	if g.lateCommits > 0 {
		tail = 0
	}
	changelog.compact(tail)
}
