package flow_test

import (
	"fmt"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/window"
)

func init() {
	highest, idOf := flow.Highest(func(n int64) int64 { return n }), func(n int64) string { return fmt.Sprint("id-", n) }
	steps := func(n int) time.Duration { return time.Duration(n) * time.Millisecond }
	keyOf := func(n, size int) string { return fmt.Sprint("key-", scattered(n, size)) }
	manyKeys := func(n, size int) []number { return []number{{key: keyOf(n, size), value: n}} }

	topOfAll := func(app *flow.App, from numberSources, _ int) {
		flow.Top("top", flow.FromTable(app, from.rows), func(string, int64) string { return "all" }, 10, highest)
	}
	countDistinct := func(app *flow.App, from numberSources, _ int) {
		flow.CountDistinct("ids", flow.From(app, from.events), idOf)
	}
	// Negative numbers go to the right side.
	join := func(within func(size int) flow.Within) func(*flow.App, numberSources, int) {
		return func(app *flow.App, from numberSources, size int) {
			lefts, rights := flow.From(app, from.events).Split(func(_ string, n int64) bool { return n >= 0 })
			flow.LeftJoinStreams("join", lefts, rights, within(size), leftPair, codec.String())
		}
	}
	retained := join(func(size int) flow.Within { return flow.Within{Retention: steps(size)} })

	growths = append(growths, []growth{
		{"Top of one group", topOfAll, func(n, size int) []number {
			return []number{{isRow: true, key: keyOf(n, size), value: scattered(n, 1_000_003)}}
		}},
		{"Top of one group whose leader always falls", topOfAll, func(n, size int) []number {
			return []number{{isRow: true, key: keyOf(n, size), value: -n}}
		}},
		{"TopEvents", func(app *flow.App, from numberSources, _ int) {
			flow.TopEvents("top", flow.From(app, from.events), 3, highest)
		}, manyKeys},
		{"TopWindows", func(app *flow.App, from numberSources, _ int) {
			flow.TopWindows("top", flow.From(app, from.events), window.Days(time.UTC), 0, 3, highest)
		}, manyKeys},
		{"CountDistinct", countDistinct, manyKeys},
		{"CountDistinct of one key", countDistinct, func(n, size int) []number { return []number{{key: "hot", value: scattered(n, size)}} }},
		{"CountDistinct in the windows of one key", func(app *flow.App, from numberSources, size int) {
			flow.AggregateWindows("ids", flow.From(app, from.events), window.CountDistinct(window.Hopping(steps(2*size), steps(size)), steps(size), idOf), codec.Int64())
		}, func(n, size int) []number { return []number{{key: "hot", value: scattered(n, size)}} }},
		{"a join by window of one key", join(func(size int) flow.Within {
			return flow.Within{Windows: window.Tumbling(steps(100)), Grace: steps(size)}
		}), func(n, _ int) []number {
			if n%100 == 50 {
				n = -n
			}
			return []number{{key: "hot", value: n}}
		}},
		{"a join with a retention", retained, func(n, size int) []number {
			return []number{{key: fmt.Sprint("key-", n), value: n}, {key: fmt.Sprint("key-", n-size/2), value: -1}}
		}},
		{"a join with a retention of one key", retained, func(n, _ int) []number { return []number{{key: "hot", value: n}} }},
	}...)
}
