package simulation

import (
	"slices"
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
	}
	return min(detour(mix(d.dice.Uint32(), d.design.routes)%odds), noDetour)
}

var tallies = graph.NewStream("tallies", codec.Int64())

// drawTally comes last, and leaves the rest of the drawing as it is.
func (d *drawing) drawTally() {
	if d.design.counts && len(d.streams) > 0 {
		flow.Count("tally", pick(d, d.streams...).flow).Updates().To(tallies)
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
	left       int  // of those that come when they hurt the most
}

func planDeploys(g *group, first design) {
	w := g.world
	d := &deploys{group: g, design: first, left: anyOf(w, 0, 0, 1, 2, 4)}
	if first.chains {
		d.left += 2
	}
	if d.left > 0 && w.oneIn(4) {
		g.crashBeforeItsFirstCommit()
	}
	if d.left > 0 && w.oneIn(3) {
		d.onVersion1 = true
		g.unchainAll()
	}
	g.onRedeployment, g.onCommit = d.whileStopped, d.onCommit
	w.checkTallies()
}

// onCommit may deploy while an inbox has messages.
func (d *deploys) onCommit(committed *log, _ int64) {
	g, w := d.group, d.group.world
	if d.left == 0 || w.rates == nil || committed.topic != g.layout.Tasks || !w.oneIn(8) {
		return
	}
	sources := g.layout.Nodes[0].InputNames()
	if !slices.ContainsFunc(g.inputs(), func(l *log) bool { return !slices.Contains(sources, l.topic) && l.End > g.committed(l).Offset+1 }) && !w.oneIn(8) {
		return
	}
	d.left--
	w.after(0, func() {
		if d.onVersion1 || w.oneIn(2) {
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
