package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/goka/goka/flow"
	"github.com/goka/goka/graph"
)

// A drawing is an app that is drawn at random, with its inputs and the outputs that must follow from them.
//
// To add an operator, list a function in streamOperators or tableOperators. It asks for inputs of which enough
// is known, applies the operator to their flow values and to their batches, and adds the two results as a node.
type drawing struct {
	world  *world
	dice   *rand.Rand // for the drawing alone; the app's functions use the world's
	design design
	app    *flow.App

	streams []*streamNode
	tables  []*tableNode
	stages  []string
	sources []source
	relays  []relay
	outputs []*output

	partitions      int32
	stagePartitions map[string]int32 // of the stages that have another count
	maxRecordBytes  int

	hasMiddleware  bool
	lacksPolicy    bool
	callsPerChance int   // of the app's functions, for each chance to fail
	poisoned       batch // all that the error policy must pass over

	branching   int      // one in so many inputs is not the latest node
	endsInTable bool     // the latest node is one
	inputs      []string // of the operator at hand
	lines       []string // that describe the app
	drawn       []string // the operators that have had results
}

// A node is a stream or table, both as the app has it and as a batch.
type node[T any] struct {
	batch
	flow T
	name string
	used bool
}

type (
	streamNode = node[*flow.Stream[item]]
	tableNode  = node[*flow.Table[item]]
)

type operator struct {
	name string
	draw func(*drawing)
}

const (
	appName   = "random"
	maxStages = 8

	// maxInputEvents keeps a run quick. A node with more is checked, but no operator follows it.
	maxInputEvents = 60
)

// drawApp draws the same for the same design.
func drawApp(w *world, from design) *drawing {
	d := &drawing{
		world: w, dice: rand.New(rand.NewPCG(from.seed, 0)), design: from, app: flow.NewApp(appName).IdleTimeout(endOfTime),
		stagePartitions: map[string]int32{}, maxRecordBytes: 1 << 20,
	}
	if d.partitions = pick[int32](d, 1, 2, 2, 3); from.chains {
		d.drawChain()
	} else if from.merges {
		d.drawMerges()
	} else {
		d.drawStages()
	}
	d.drawOutputs()
	d.drawPolicy()
	if d.oneIn(4) {
		for range 2 {
			d.stagePartitions[pick(d, d.stages...)] = pick[int32](d, 1, 2, 3, 4)
		}
	}
	d.drawTally()
	return d
}

func (d *drawing) drawStages() {
	d.branching, d.hasMiddleware, d.callsPerChance = pick(d, 2, 4, 20), !d.oneIn(3), pick(d, 3, 20, 100)
	for stages := 2 + d.dice.IntN(maxStages-1); len(d.stages) < stages; {
		operators := streamOperators
		if d.endsInTable && !d.oneIn(3) || d.oneIn(10) {
			operators = tableOperators
		}
		d.apply(pick(d, operators...))
	}
}

func pick[T any](d *drawing, choices ...T) T { return choices[d.dice.IntN(len(choices))] }

func (d *drawing) oneIn(n int) bool { return d.dice.IntN(n) == 0 }

func (d *drawing) apply(o operator) {
	d.inputs = nil
	stages := len(d.stages)
	o.draw(d)
	name, result := d.latest()
	d.lines = append(d.lines, fmt.Sprintf("%s = %s (%s) in stages %v: %d events, ordered %t, timed %t",
		name, o.name, strings.Join(d.inputs, ", "), d.stages[stages:], len(result.events), result.ordered, result.timed))
	if len(result.events) > 0 {
		d.drawn = append(d.drawn, o.name)
	}
}

func (d *drawing) latest() (name string, b batch) {
	if d.endsInTable {
		t := d.tables[len(d.tables)-1]
		return t.name, t.batch
	}
	s := d.streams[len(d.streams)-1]
	return s.name, s.batch
}

// stage returns the name for one more.
func (d *drawing) stage() string {
	d.stages = append(d.stages, fmt.Sprint("stage", len(d.stages)+1))
	return d.stages[len(d.stages)-1]
}

func (d *drawing) hasRoomForTwoStages() bool { return len(d.stages)+2 <= maxStages }

func (d *drawing) addStream(s *flow.Stream[item], b batch) *streamNode {
	added := &streamNode{batch: b, flow: s, name: fmt.Sprint("stream", len(d.streams)+1)}
	d.streams, d.endsInTable = append(d.streams, added), false
	return added
}

func (d *drawing) addTable(t *flow.Table[item], b batch) *tableNode {
	added := &tableNode{batch: b, flow: t, name: fmt.Sprint("table", len(d.tables)+1)}
	d.tables, d.endsInTable = append(d.tables, added), true
	return added
}

// A need says what an operator must know of an input, for its result to be determined.
type need struct {
	ordered, timed, settled bool

	growing    bool // it is a source that most likely gains a partition
	disordered bool // it has events that may be late
	second     bool // it is the other side of a join or merge, so the latest node is no more likely than any other
}

func (n need) isMetBy(b batch) bool {
	known := (b.ordered || !n.ordered) && (b.timed || !n.timed) && (b.settled || !n.settled)
	return known && (!b.timed || !n.disordered) && len(b.events) > 0 && len(b.events) <= maxInputEvents
}

// choose mostly takes the latest node that will do, which makes long runs. Earlier ones make
// diamonds and self-joins. If none will do, it takes a new source.
func choose[T any](d *drawing, nodes []*node[T], n need, newSource func(need) *node[T]) (chosen *node[T]) {
	switch fit := slices.DeleteFunc(slices.Clone(nodes), func(c *node[T]) bool { return !n.isMetBy(c.batch) }); {
	case len(fit) == 0 || n.second && d.oneIn(3):
		chosen = newSource(n)
	case n.second || d.oneIn(d.branching):
		chosen = pick(d, fit...)
	default:
		chosen = fit[len(fit)-1]
	}
	chosen.used, d.inputs = true, append(d.inputs, chosen.name)
	return chosen
}

// table returns an input, which in some versions takes a detour.
func (d *drawing) table(n need) *tableNode {
	in := *choose(d, d.tables, n, d.newTableSource)
	if d.drawDetour() != noDetour {
		in.flow = in.flow.Unchain()
		d.inputs[len(d.inputs)-1] += " unchained"
	}
	return &in
}

// stream is table for a stream. Only one side of a join is ever keyed anew, or a deploy would seem to swap the two.
func (d *drawing) stream(n need) *streamNode {
	in := *choose(d, d.streams, n, d.newStreamSource)
	if way := d.drawDetour(); way == keyedAnew && !n.second {
		in.flow = in.flow.KeyBy(func(key string, _ item) string { return key })
		d.inputs[len(d.inputs)-1] += " keyed anew"
	} else if way != noDetour {
		in.flow = in.flow.Unchain()
		d.inputs[len(d.inputs)-1] += " unchained"
	}
	return &in
}

// drawOutputs writes out all nodes that nothing follows, and some of the others.
func (d *drawing) drawOutputs() {
	for _, s := range d.streams {
		if !s.used || d.oneIn(2) {
			s.flow.To(graph.NewStream(s.name, d.codec()))
			d.outputs = append(d.outputs, newOutput(s.name, s.batch, false))
		}
	}
	for _, t := range d.tables {
		if !t.used || d.oneIn(2) && (!d.design.merges || d.oneIn(4)) {
			t.flow.To(graph.NewTable(t.name, d.codec()))
			d.outputs = append(d.outputs, newOutput(t.name, t.batch, true))
		}
	}
}
