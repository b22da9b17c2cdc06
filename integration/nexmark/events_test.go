package nexmark_test

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka/examples/nexmark/queries"
	"github.com/goka/goka/internal/kafkatest"
)

var midnight = time.Date(2024, time.March, 1, 0, 0, 0, 0, time.UTC)

// awkwardEvents returns three bursts of events, each of so many rounds. The first is around midnight, the second
// nearly an hour later, and the third after some days. Few ids, prices and times make for many ties.
func awkwardEvents(seed uint64, rounds int) (events []queries.Event) {
	r := rand.New(rand.NewPCG(seed, 0))
	oneOf := func(values ...int64) int64 { return values[r.IntN(len(values))] }
	var id int64
	for _, start := range []time.Duration{-20 * time.Second, time.Hour - 20*time.Second, 72 * time.Hour} {
		for round := range rounds {
			// The times lie on the windows' borders, or a millisecond to either side.
			now := func() int64 {
				return midnight.Add(start).UnixMilli() + (int64(round*20/rounds)+r.Int64N(3))*2000 + oneOf(-1, 0, 0, 0, 1)
			}
			// Some ids are yet to come, some are from an earlier burst, and some never come.
			near := func() int64 { return max(1, id+oneOf(-int64(rounds), -3, -1, 0, 0, 0, 1, 4)) }
			if id++; r.IntN(5) > 0 {
				events = append(events, queries.Event{Person: &queries.Person{ID: id, State: []string{"OR", "ID", "CA", "WA"}[r.IntN(4)], Time: now()}})
			}
			if at := now(); r.IntN(5) > 0 {
				life := oneOf(0, 2000, 4000, queries.MaxLife.Milliseconds())
				events = append(events, queries.Event{Auction: &queries.Auction{ID: id, Seller: near(), Category: oneOf(10, 10, 11), Time: at, Expires: at + life}})
			}
			for range 10 {
				b := queries.Bid{Auction: near(), Bidder: r.Int64N(int64(3 * rounds)), Price: oneOf(1, 9_999, 10_000, 999_999, 1_000_000), Time: now()}
				events = append(events, queries.Event{Bid: &b})
				if gap := oneOf(0, 9_999, 10_000); r.IntN(5) == 0 { // the same bid again, at once or about a session's gap later
					again := b
					again.Time += gap
					events = append(events, queries.Event{Bid: &again})
				}
			}
		}
	}

	// The longest auction is won in its last millisecond.
	longest := queries.Auction{ID: 1e6, Seller: 1, Category: 12, Time: midnight.UnixMilli(), Expires: midnight.Add(queries.MaxLife).UnixMilli()}
	events = append(events, queries.Event{Auction: &longest})
	for i, at := range []int64{longest.Time, longest.Expires, longest.Expires + 1} {
		events = append(events, queries.Event{Bid: &queries.Bid{Auction: longest.ID, Bidder: 1, Price: int64(i + 1), Time: at}})
	}

	// Delayed events go last among those that arrive together, so some are behind by all that is allowed.
	arrival, most := map[queries.Event]int64{}, queries.MaxDisorder.Milliseconds()
	for _, e := range events {
		arrival[e] = e.Time().UnixMilli() + oneOf(0, most, r.Int64N(most))
	}
	slices.SortStableFunc(events, func(a, b queries.Event) int {
		return cmp.Or(cmp.Compare(arrival[a], arrival[b]), b.Time().Compare(a.Time()))
	})
	return events
}

func encode(t *testing.T, e queries.Event) []byte {
	t.Helper()
	line, err := json.Marshal(e)
	kafkatest.Must(t, err)
	return line
}

func latestOf(events []queries.Event) time.Time {
	return slices.MaxFunc(events, func(a, b queries.Event) int { return a.Time().Compare(b.Time()) }).Time()
}

func endOf(events []queries.Event) []byte {
	latest := latestOf(events)
	return queries.End(latest)
}

func lines(t *testing.T, events []queries.Event) (text string) {
	t.Helper()
	for _, e := range events {
		text += string(encode(t, e)) + "\n"
	}
	return text
}

// sameRows also fails if no rows are wanted, since that would prove little.
func sameRows(t *testing.T, q queries.Query, got, want []string) {
	t.Helper()
	if slices.Sort(got); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("%s has %d rows, want %d:\n%.2000s\n%.2000s", q.Name, len(got), len(want), strings.Join(got, ", "), strings.Join(want, ", "))
	}
}
