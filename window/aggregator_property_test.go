package window_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

// The aggregate is a list of event ids, so it shows each record that is lost or doubled.
var idTable = goka.NewTable("ids-table", window.Codec(codec.JSON[[]int]()))

type place struct {
	key            string
	startMs, endMs int64
}

func placeOf(key string, s window.Span) place {
	return place{key, sinceOrigin(s.Start), sinceOrigin(s.End)}
}

func (p place) String() string { return fmt.Sprintf("%s[%d,%d)", p.key, p.startMs, p.endMs) }

func sorted(ids []int) []int { return slices.Sorted(slices.Values(ids)) }

func collectIDs(windows window.Windows, graceMs int64) window.Aggregation[event, []int] {
	return window.Aggregation[event, []int]{
		Windows: windows,
		Grace:   ms(graceMs),
		Add:     func(ids []int, e event) []int { return append(ids, e.ID) },
		OnUpdate: func(e goka.Event, r window.Result[[]int]) error {
			var replaced []place
			for _, s := range r.Replaces {
				replaced = append(replaced, placeOf(e.Key(), s))
			}
			defer clear(r.Value) // which must store nothing
			return note(e, "update %v %v for %v", placeOf(e.Key(), r.Span), sorted(r.Value), replaced)
		},
		OnClose: func(e goka.Event, r window.Result[[]int]) error {
			return note(e, "close %v %v", placeOf(e.Key(), r.Span), sorted(r.Value))
		},
		OnLate: func(e goka.Event, late event) error { return note(e, "late %d", late.ID) },
	}
}

func collectSessionIDs(gapMs, graceMs int64) window.Aggregation[event, []int] {
	return merging(collectIDs(window.Sessions(ms(gapMs)), graceMs))
}

func aggregating(t *testing.T, spec window.Aggregation[event, []int]) *goka.Graph[window.State[[]int]] {
	t.Helper()
	a, err := window.NewAggregator(spec)
	must(t, err)
	return goka.Define("ids", idTable).Input(goka.On(events, a.OnMessage).EventTime(event.time)).
		OnTimer(a.OnTimer).Output(notes).AdvanceWhenIdle()
}

// A batch is what an aggregation should give, worked out with all input at hand.
type batch struct {
	windows map[place][]int
	late    []int
}

func fixedBatch(input []event, sizeMs, hopMs, graceMs int64) batch {
	b := batch{windows: map[place][]int{}}
	var watermarkMs int64
	for _, e := range input {
		watermarkMs = max(watermarkMs, e.Ms)
		for start := e.Ms - sizeMs + 1; start <= e.Ms; start++ {
			switch p := (place{e.Key, start, start + sizeMs}); {
			case (originMs+start)%hopMs != 0:
			case watermarkMs >= p.endMs+graceMs:
				b.late = append(b.late, e.ID)
			default:
				b.windows[p] = append(b.windows[p], e.ID)
			}
		}
	}
	return b
}

func sessionsOf(input []event, gapMs int64) map[place][]int {
	sessions := map[place][]int{}
	var last place
	for _, e := range slices.SortedFunc(slices.Values(input), func(a, b event) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Ms, b.Ms))
	}) {
		var ids []int
		if e.Key == last.key && e.Ms < last.endMs {
			ids = sessions[last]
			delete(sessions, last)
		} else {
			last = place{key: e.Key, startMs: e.Ms}
		}
		last.endMs = e.Ms + gapMs
		sessions[last] = append(ids, e.ID)
	}
	return sessions
}

func sessionBatch(input []event, gapMs, graceMs int64) (b batch) {
	var taken []event
	var watermarkMs int64
	for _, e := range input {
		watermarkMs = max(watermarkMs, e.Ms)
		inOpenSession := func(p place) bool {
			return p.key == e.Key && p.startMs <= e.Ms && e.Ms < p.endMs && watermarkMs < p.endMs+graceMs
		}
		closedAfterIt := func(p place) bool { return p.key == e.Key && e.Ms < p.endMs && watermarkMs >= p.endMs+graceMs }
		sessions, ownIsOpen := slices.Collect(maps.Keys(sessionsOf(taken, gapMs))), watermarkMs < e.Ms+gapMs+graceMs
		if slices.ContainsFunc(sessions, inOpenSession) || ownIsOpen && !slices.ContainsFunc(sessions, closedAfterIt) {
			taken = append(taken, e)
		} else {
			b.late = append(b.late, e.ID)
		}
	}
	b.windows = sessionsOf(taken, gapMs)
	return b
}

func agreesWith(t *testing.T, tt *gokatest.Tester, b batch, beyondGrace bool) {
	t.Helper()
	equal(t, "some records are late", len(b.late) > 0, beyondGrace)
	var want []string
	for p, ids := range b.windows {
		want = append(want, fmt.Sprintf("close %v %v", p, sorted(ids)))
	}
	for _, id := range b.late {
		want = append(want, fmt.Sprint("late ", id))
	}
	notesAre(t, tt, want, "close", "late")

	// No window that has left the table is ever in it again.
	open, gone := map[string][]place{}, map[place]bool{}
	for _, r := range gokatest.Records(tt, idTable) {
		var now []place
		for _, w := range r.Value.Open() {
			now = append(now, placeOf(r.Key, w.Span))
			if gone[placeOf(r.Key, w.Span)] {
				t.Fatalf("%v was reopened", placeOf(r.Key, w.Span))
			}
		}
		for _, p := range open[r.Key] {
			gone[p] = !slices.Contains(now, p)
		}
		open[r.Key] = now
	}
}

func TestTumblingWindowsAgreeWithABatch(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, beyondGrace bool) {
		size, grace := 1+random.Int64N(20), random.Int64N(15)
		input := shuffledEvents(random, grace, beyondGrace)
		tt := runWithFaults(t, random, aggregating(t, collectIDs(window.Tumbling(ms(size)), grace)), idTable, input)
		agreesWith(t, tt, fixedBatch(input, size, size, grace), beyondGrace)
	})
}

func TestHoppingWindowsAgreeWithABatch(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, beyondGrace bool) {
		hop, grace := 2+random.Int64N(8), random.Int64N(15)
		size := hop + 1 + random.Int64N(3*hop)
		input := shuffledEvents(random, grace, beyondGrace)
		tt := runWithFaults(t, random, aggregating(t, collectIDs(window.Hopping(ms(size), ms(hop)), grace)), idTable, input)
		agreesWith(t, tt, fixedBatch(input, size, hop, grace), beyondGrace)
	})
}

func TestSessionsAgreeWithABatch(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, beyondGrace bool) {
		gap, grace := 2+random.Int64N(7), random.Int64N(15)
		input := shuffledEvents(random, grace, beyondGrace)
		tt := runWithFaults(t, random, aggregating(t, collectSessionIDs(gap, grace)), idTable, input)
		agreesWith(t, tt, sessionBatch(input, gap, grace), beyondGrace)
	})
}
