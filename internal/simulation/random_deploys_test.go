package simulation

import (
	"strconv"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/record"
)

// A design is what an app is drawn from.
type design struct {
	seed   uint64
	chains bool
	merges bool

	// These differ between its versions, which all have the same results.
	routes uint32 // decides which inputs pass through a step that changes only their route
	counts bool   // it has one more stage, which may come and go while other versions run
}

// A detour is a step that makes events take a trip.
type detour int

const (
	keyedAnew detour = iota
	unchained
	noDetour
)

func (d *drawing) drawDetour() detour {
	odds := uint32(10)
	if d.design.chains {
		odds = 5
	} else if d.design.merges && len(d.stages) == 0 {
		odds = 2
	}
	return min(detour(mix(d.dice.Uint32(), d.design.routes)%odds), noDetour)
}

const tallyStage = "tally"

var tallies = graph.NewStream("tallies", codec.Int64())

// drawTally comes last, and leaves the rest of the drawing as it is.
func (d *drawing) drawTally() {
	if d.design.counts && len(d.streams) > 0 {
		flow.Count(tallyStage, pick(d, d.streams...).flow).Updates().To(tallies)
	}
}

// checkTallies cannot know which events the stage has met, but it counts each once.
func (w *world) checkTallies() {
	counts := map[string]int{}
	w.createTopic(tallies.Name(), 1)
	w.topics[tallies.Name()][0].onAppend = func(r record.Record) {
		key := string(r.Key)
		counts[key]++
		w.require(string(r.Value) == strconv.Itoa(counts[key]), "tally %d of key %s is %s", counts[key], key, r.Value)
	}
}

// deploys are those of one random app.
type deploys struct {
	group  *group
	design design

	onVersion1 bool // the next is an upgrade from commits of that version
}

func planDeploys(g *group, first design) {
	w := g.world
	d, count := &deploys{group: g, design: first}, anyOf(w, 0, 0, 1, 2)
	if first.chains {
		count += 2
	}
	early := count > 0 && w.oneIn(4)
	if d.onVersion1 = count > 0 && w.oneIn(5) || early && w.oneIn(2); d.onVersion1 {
		g.unchainAll()
	}
	if early {
		g.crashBeforeItsFirstCommit()
		d.deployIn(w.between(heartbeatInterval, sessionTimeout))
	}
	for range count {
		d.deployIn(w.between(0, stormTime))
	}
	g.onRedeployment = d.whileStopped
	w.checkTallies()
}

// deployIn lets the inboxes fill before it deploys.
func (d *deploys) deployIn(delay time.Duration) {
	g, w := d.group, d.group.world
	w.after(delay-min(delay, w.between(0, 5*time.Second)), func() { g.stalled = true })
	w.after(delay, func() {
		if g.stalled = false; d.onVersion1 || w.oneIn(2) {
			g.redeploy()
		} else {
			g.rollOut(d.next())
		}
	})
}

func (d *deploys) whileStopped() {
	if d.onVersion1 {
		d.onVersion1 = false
		d.group.rewriteAsVersion1()
	}
	d.group.replaceApp(d.next())
}

func (d *deploys) next() *flow.App {
	w := d.group.world
	if w.oneIn(3) {
		d.design.counts = !d.design.counts
	} else {
		d.design.routes = (d.design.routes + anyOf[uint32](w, 1, 2)) % 3 // so that some are rollbacks
	}
	w.tell("version %+v is deployed", d.design)
	return drawApp(w, d.design).app
}

// crashBeforeItsFirstCommit leaves some partitions without one, while others write to their inboxes.
func (g *group) crashBeforeItsFirstCommit() {
	g.world.after(heartbeatInterval-time.Millisecond, func() {
		if p := g.machines[0].process; p != nil {
			p.crash()
		}
	})
}
