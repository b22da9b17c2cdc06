package simulation

import (
	"slices"
	"strconv"

	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/record"
)

// The merges workload is the random one for packs, runs and combining, which middleware and outputs mostly rule out there.
// Its events are multiplied and make a trip to a stage that sums them up. What follows may or may not see each change.
func newMerges(w *world) workload {
	return startRandomApp(w, design{seed: w.random.Uint64(), merges: true})
}

var (
	summingOperators = append(operatorsNamed(
		"Count", "Count", "Aggregate", "Aggregate", "CountDistinct", "TopEvents", "Count that expires", "Tumbling", "Hopping", "TopWindows",
		"CountDistinct in windows", "windows with late events", "ToBatches", "MapAsync",
	), operator{"Reduce", drawReduce}, operator{"Reduce", drawReduce})
	followingOperators = operatorsNamed("Store", "Regroup", "Top", "JoinTables", "Updates", "Changes", "Store that expires")
)

func (d *drawing) drawMerges() {
	d.branching, d.callsPerChance, d.lacksPolicy = 1000, 10, d.oneIn(2)
	in := d.newStreamSource(need{timed: !d.oneIn(4)})
	in.used = true
	most := uint32(max(maxInputEvents/len(in.events), 1))
	d.flatMap(in, func(e event) uint32 { return 1 + e.n%min(most, 5) })
	d.apply(pick(d, summingOperators...))
	if d.endsInTable && d.oneIn(2) {
		d.apply(pick(d, followingOperators...))
	}
	if d.endsInTable && !d.oneIn(3) {
		d.apply(operator{"Throttle", drawThrottle})
	}
}

// compose is associative, and not commutative. Each number stands for a linear function, and zero for the identity.
func compose(earlier, later uint32) uint32 {
	factor := 2*uint16(later>>16) + 1
	return uint32(uint16(earlier>>16)*factor+uint16(later>>16))<<16 | uint32(uint16(earlier)*factor+uint16(later))
}

func drawReduce(d *drawing) {
	in, merge := d.stream(need{}), plus
	if in.ordered {
		merge = compose
	}
	d.addTable(flow.Reduce(d.stage(), in.flow, func(earlier, later item) item {
		return earlier.set(merge(d.given(earlier), d.consume(later)))
	}), in.running(merge))
}

// notePack counts what a record of an inbox shows to have happened.
func (w *world) notePack(r record.Record) {
	events := record.Unpack(record.Batch{Records: []record.Record{r}}, record.NoOffset, 0)
	if piece := events.Next().Records; len(piece) > 1 {
		w.fired[pack]++
		if slices.ContainsFunc(piece, isCombined) {
			w.fired[combinedCount]++
		}
	}
}

// isCombined can go by the value, since an item is a mark and digits, and an id is digits.
func isCombined(r record.Record) bool {
	_, err := strconv.Atoi(string(r.Value))
	return len(r.Value) == 1 && err != nil
}
