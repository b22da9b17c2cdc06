package flow_test

import (
	"fmt"
	"strconv"
	"time"

	"github.com/goka/goka/flow"
)

func init() {
	type events = *flow.Stream[int64]
	onEvents := func(add func(events, time.Duration)) func(*flow.App, numberSources, int) {
		return func(app *flow.App, from numberSources, size int) {
			add(flow.From(app, from.events), time.Duration(size)*time.Millisecond)
		}
	}
	dedup := onEvents(func(s events, _ time.Duration) { s.Dedup("fresh", time.Hour) })
	dedupBy := onEvents(func(s events, span time.Duration) {
		s.DedupBy("fresh", span, func(n int64) string { return strconv.FormatInt(n*7_654_321%1_000_000_007, 36) })
	})
	ordered := onEvents(func(s events, span time.Duration) { s.Ordered("sorted", span) })
	expiringCount := onEvents(func(s events, span time.Duration) { flow.Count("counts", s, flow.Expire(span*3/2)) })
	expiringTable := onEvents(func(s events, span time.Duration) { s.ToTable("latest", flow.Expire(span)) })
	throttle := func(app *flow.App, from numberSources, _ int) {
		flow.FromTable(app, from.rows).Throttle("calm", time.Hour) // so that every change waits
	}

	oneKey := func(n, _ int) []number { return []number{{key: "hot", value: n}} }
	sameKeys := func(n, size int) []number { return []number{{key: fmt.Sprint("key-", scattered(n, size)), value: n}} }
	newKeys := func(n, _ int) []number { return []number{{key: fmt.Sprint("key-", scattered(n, 1_000_000_007))}} }
	growths = append(growths,
		growth{"Dedup", dedup, func(n, size int) []number {
			return []number{{key: fmt.Sprint("key-", scattered(n, size)), hasID: true}}
		}},
		growth{"Dedup on one key", dedup, func(int, int) []number { return []number{{key: "hot", hasID: true}} }},
		growth{"DedupBy", dedupBy, sameKeys},
		growth{"DedupBy on one key", dedupBy, oneKey},
		growth{"Ordered", ordered, sameKeys},
		growth{"Ordered on one key", ordered, oneKey},
		growth{"Expire of counts that stay", expiringCount, sameKeys},
		growth{"Expire of rows that go", expiringTable, newKeys},
		growth{"Throttle", throttle, func(n, size int) []number {
			return []number{{isRow: true, key: fmt.Sprint("key-", scattered(n, size)), value: n}}
		}},
	)
}
