package simulation

import (
	"slices"
	"strings"

	"github.com/goka/goka/flow"
	"github.com/goka/goka/graph"
)

// The chains workload is the random one, with all that is rare there made common: its apps
// are short runs of stages on one key, whose handlers often fail and whose routes often change.
func newChains(w *world) workload {
	if !w.oneIn(4) {
		w.rates[failedHandler], w.rates[slowInbox] = 0.3, 0.5
	}
	return startRandomApp(w, design{seed: w.random.Uint64(), chains: true})
}

var chainOperators = append(operatorsNamed(
	"Aggregate", "ToTable", "Count", "Process with a value", "Process with event timers", "Process that counts at its own pace",
	"Process with a list", "Tumbling", "windows behind windows",
), operator{"two branches into a list", drawBranchesIntoList})

func operatorsNamed(names ...string) (named []operator) {
	for _, name := range names {
		for _, o := range slices.Concat(streamOperators, tableOperators) {
			if o.name == name {
				named = append(named, o)
			}
		}
	}
	return named
}

// drawChain takes a table's updates, so that the next stage follows it.
func (d *drawing) drawChain() {
	d.branching, d.hasMiddleware, d.callsPerChance = 6, d.oneIn(2), 2
	for stages := 2 + d.dice.IntN(3); len(d.stages) < stages; {
		if d.endsInTable && d.tables[len(d.tables)-1].ordered {
			d.apply(operator{"Updates", drawUpdates})
		}
		d.apply(pick(d, chainOperators...))
	}
}

// drawBranchesIntoList has one unit append twice to a key's list. A record has room for those two entries, but not for many more.
func drawBranchesIntoList(d *drawing) {
	in := d.newStreamSource(need{})
	convert, step := d.conversion()
	both := &streamNode{
		flow:  in.flow.Merge(flow.Map(in.flow, step, d.codec())),
		batch: in.flatMap(func(e event) []event { return []event{e, convert(e)} }),
	}
	in.used, d.maxRecordBytes = true, smallRecordBytes
	d.process(both, itemHandler{Keep: []graph.Collection{appended}}, func(ctx *itemContext, n uint32, send func(string, item)) {
		appended.Of(ctx).Append(strings.Repeat(".", int(1+n%(smallRecordBytes/3))))
		send(ctx.Key(), newItem(uint32(appended.Of(ctx).Len())))
	}, batch.counted)
}
