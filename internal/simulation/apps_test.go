package simulation

import (
	"cmp"
	"slices"

	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/topology"
)

// deployApp runs each stage on machines of its own, which allows all that a shared instance could do.
// A source or a stage's table that exists keeps its partition count. prepare is called before an instance starts.
func (w *world) deployApp(app *flow.App, partitions int32, prepare ...func(*group)) {
	var groups []*group
	for _, p := range w.plansOf(app) {
		decisive := p.Inputs[0].Name
		if p.Table != nil {
			decisive = p.Table.Name
		}
		groups = append(groups, w.deploy(p, cmp.Or(int32(len(w.topics[decisive])), partitions)))
	}
	for _, g := range groups {
		for _, name := range g.plan.InputNames() {
			w.topics[name] = w.topics[name][:g.partitions] // a sender may have created more
		}
	}
	for _, g := range groups {
		for _, change := range prepare {
			change(g)
		}
		g.startAtRandom()
	}
}

// replaceApp is for onRedeployment. The instances that start from then on run another version of the app.
func (g *group) replaceApp(app *flow.App) {
	plans := g.world.plansOf(app)
	g.plan = plans[slices.IndexFunc(plans, func(p topology.Plan) bool { return p.Inputs[0].Name == g.plan.Inputs[0].Name })]
}

func (w *world) plansOf(app *flow.App) []topology.Plan {
	whole, err := topology.Of(app)
	w.must(err)
	return whole.Separately()
}
