package flow_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/window"
)

// A visit has its page as its key, and its user as its value. A page's section is its first letter.
var rankedPages = newService("ranked-pages", func(app *flow.App, names siteNames) {
	visits, hours := flow.From(app, names.stream("visits")), window.Tumbling(time.Hour)
	top := flow.Top("top", flow.CountDistinct("users", visits, wholeValue), func(page string, _ int64) string { return page[:1] },
		3, flow.Highest(func(users int64) int64 { return users }))
	flow.MapTable(top, func(_ string, pages []goka.Entry[int64]) string { return fmt.Sprint(pages) }, codec.String()).To(names.table("top"))

	hourly := flow.AggregateWindows("hourly", visits, window.CountDistinct(hours, 0, wholeValue), codec.Int64()).Final
	last := flow.TopWindows("last", visits, hours, 0, 1, lastFirst).Final
	flow.JoinStreams("both", hourly, last, flow.Within{Windows: hours}, func(users window.Result[int64], last window.Result[[]string]) string {
		return show(users) + " " + last.Value[0]
	}, codec.String()).To(names.stream("hourly"))
})

func TestRanksAndDistinctCountsAreExactThroughAKill(t *testing.T) {
	const partitions, perHour = 3, 2000
	s := newSite(t)
	visits, top, hourly := s.stream("visits", partitions).Name(), s.table("top", 1).Name(), s.stream("hourly", 1).Name()
	random, hour := rand.New(rand.NewPCG(1, 2)), time.Duration(0)
	usersOf, wantHourly := map[string]map[string]bool{}, []string{}
	visitFor := func() {
		var records []*kgo.Record
		inHour := map[string][]string{}
		for i := range perHour {
			page, user := fmt.Sprintf("%c%d", 'a'+random.IntN(2), random.IntN(1+random.IntN(60))), fmt.Sprint("user-", random.IntN(500))
			r := kafkatest.Record(visits, int32(i%partitions), page, user)
			r.Timestamp, records = epoch.Add(hour+time.Duration(i)*time.Second), append(records, r)
			if usersOf[page] == nil {
				usersOf[page] = map[string]bool{}
			}
			usersOf[page][user], inHour[page] = true, append(inHour[page], user)
		}
		for page, users := range inHour {
			slices.Sort(users)
			users = slices.Compact(users)
			wantHourly = append(wantHourly, fmt.Sprintf("%s=%s-%s:%d %s", page, hour, hour+time.Hour, len(users), slices.Max(users)))
		}
		hour += time.Hour
		s.Produce(records...)
	}
	visitFor()
	visitFor()
	g := s.launch(rankedPages)
	g.until("a window has closed", func() bool { return len(s.Read(hourly)) > 0 })
	visitFor()
	g.kill(0, visitFor, func() { equal(t, "the kill has left work", s.Lag(s.name, visits) > 0, true) })
	closed := slices.Sorted(slices.Values(wantHourly))
	visitFor()

	wantTop, pagesOf := map[string]string{}, map[string][]goka.Entry[int64]{}
	for _, page := range slices.Sorted(maps.Keys(usersOf)) {
		pagesOf[page[:1]] = append(pagesOf[page[:1]], goka.Entry[int64]{Key: page, Value: int64(len(usersOf[page]))})
	}
	for section, pages := range pagesOf {
		slices.SortStableFunc(pages, func(a, b goka.Entry[int64]) int { return cmp.Compare(b.Value, a.Value) })
		wantTop[section] = fmt.Sprint(pages[:3])
	}
	g.caughtUp().until("the closed hours have their results", func() bool { return len(s.Read(hourly)) >= len(closed) })
	var got []string
	for _, r := range s.Read(hourly) {
		got = append(got, fmt.Sprintf("%s=%s", r.Key, r.Value))
	}
	equal(t, "the hours", slices.Sorted(slices.Values(got)), closed)
	equal(t, "the top pages", s.Table(top), wantTop)
}
