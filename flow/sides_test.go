package flow_test

import (
	"strings"
	"testing"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

func isOrder(_, value string) bool   { return strings.HasPrefix(value, "order") }
func isPayment(_, value string) bool { return strings.HasPrefix(value, "payment") }

// deployAfter holds an app against the commits of an earlier one, which may be of a release that stores no branches.
func deployAfter(t *testing.T, earlier, app *flow.App, branches bool) (refused string) {
	before, err := topology.Of(earlier)
	kafkatest.Must(t, err)
	var commits []record.Commit
	counts := map[string]int32{}
	for _, n := range before.Place(nil).Nodes {
		for _, in := range n.Inputs {
			m, topic := record.Metadata{Stage: record.Stage{Name: n.Stage, Keeps: n.Keeps, Reads: in.Takes.Reads}}, in.Name
			for _, send := range in.Wiring.Sends {
				m.Stage.Feeds += " " + send.To
			}
			if n.Table != nil {
				m.Stage.Table, counts[n.Table.Name] = n.Table.Name, 1
			}
			if branches && n.Table != nil {
				n.Describe(nil, &m)
				topic = n.Table.Name
			} else if branches {
				n.Describe(&in, &m)
			}
			commits = append(commits, record.Commit{Topic: topic, Metadata: m.Encode()})
		}
	}
	after, err := topology.Of(app)
	kafkatest.Must(t, err)
	if _, refusal := after.Place(counts).CheckDeploy(topology.Parse(commits)); refusal != nil {
		return refusal.Reason
	}
	return ""
}

func TestADeployThatSwapsTheSidesOfAJoinIsRefused(t *testing.T) {
	t.Parallel()
	type stream = *flow.Stream[string]
	type table = *flow.Table[string]
	joinStreams := func(swap bool, l, r stream) {
		if swap {
			l, r = r, l
		}
		flow.JoinStreams("join", l, r, flow.Within{Before: time.Hour, After: time.Hour}, byValue, codec.String())
	}
	filteredTables := func(app *flow.App, swap bool) (l, r table) {
		all := flow.FromTable(app, regions)
		if l, r = all.Filter(isOrder), all.Filter(isPayment); swap {
			return r, l
		}
		return l, r
	}
	for name, c := range map[string]struct {
		build     func(app *flow.App, swap bool)
		oneSource bool
	}{
		"two sources": {build: func(app *flow.App, swap bool) { joinStreams(swap, flow.From(app, clicks), flow.From(app, views)) }},
		"before earlier stages": {build: func(app *flow.App, swap bool) {
			l, r := flow.From(app, clicks), flow.From(app, views)
			if swap {
				l, r = r, l
			}
			joinStreams(false, l.ToTable("l").Updates(), r.ToTable("r").Updates())
		}},
		"a split": {oneSource: true, build: func(app *flow.App, swap bool) {
			l, r := flow.From(app, clicks).Split(isOrder)
			joinStreams(swap, l, r)
		}},
		"a split by a literal": {oneSource: true, build: func(app *flow.App, swap bool) {
			l, r := flow.From(app, clicks).Split(func(_, value string) bool { return value == "order" })
			joinStreams(swap, l, r)
		}},
		"two filters": {oneSource: true, build: func(app *flow.App, swap bool) {
			all := flow.From(app, clicks)
			joinStreams(swap, all.Filter(isOrder), all.Filter(isPayment))
		}},
		"tables by key": {oneSource: true, build: func(app *flow.App, swap bool) {
			l, r := filteredTables(app, swap)
			flow.JoinTables("join", l, r, byValue, codec.String())
		}},
		"tables by foreign key": {oneSource: true, build: func(app *flow.App, swap bool) {
			l, r := filteredTables(app, swap)
			flow.JoinForeign("join", l, r, byValue, byValue, codec.String())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			version := func(swap bool) *flow.App {
				app := flow.NewApp("app")
				c.build(app, swap)
				return app
			}
			for _, branches := range []bool{true, false} {
				equal(t, "unchanged", deployAfter(t, version(false), version(false), branches), "")
				equal(t, "allowed", deployAfter(t, version(false), version(true).AllowChange("join"), branches), "")
				refused := deployAfter(t, version(false), version(true), branches)
				equal(t, "refused: "+refused, strings.Contains(refused, "stage join, whose sides have changed"), branches || !c.oneSource)
			}
		})
	}
}

func TestASideOfAJoinMayGainStepsAndSources(t *testing.T) {
	t.Parallel()
	earlier, app := flow.NewApp("app"), flow.NewApp("app")
	flow.JoinStreams("join", flow.From(earlier, clicks), flow.From(earlier, views), flow.Within{}, byValue, codec.String())
	l, r := flow.From(app, clicks), flow.From(app, views)
	flow.JoinStreams("join", l.Filter(isOrder).Merge(flow.From(app, results)), r.Merge(l.Filter(isPayment)), flow.Within{}, byValue, codec.String())
	equal(t, "the refusal", deployAfter(t, earlier, app, true), "")
}

// The compiler numbers function literals in the order of their lines.
func TestReorderingTheLinesOfAnAppIsNoSwap(t *testing.T) {
	t.Parallel()
	type test = func(key, value string) bool
	version := func(left, right test) *flow.App {
		app := flow.NewApp("app")
		all := flow.From(app, clicks)
		flow.JoinStreams("join", all.Filter(left), all.Filter(right), flow.Within{}, byValue, codec.String())
		return app
	}
	// Each stands for the test of orders in one version, and for that of payments in the other.
	first := func(string, string) bool { return true }
	second := func(string, string) bool { return false }
	equal(t, "the refusal", deployAfter(t, version(first, second), version(second, first), true), "")
}
