package window_test

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/gokatest"
)

// shuffledEvents returns events in their order of arrival. Their times lie close
// together, so that many fall exactly on a boundary.
func shuffledEvents(random *rand.Rand, graceMs int64, beyondGrace bool) []event {
	input := make([]event, 200)
	arrivalMs := make([]int64, len(input))
	var nowMs int64
	for id := range input {
		nowMs += random.Int64N(4)
		input[id] = event{ID: id, Key: string(rune('a' + random.IntN(3))), Ms: nowMs}
		arrivalMs[id] = nowMs + random.Int64N(graceMs+1)
		if beyondGrace && random.IntN(4) == 0 {
			arrivalMs[id] += random.Int64N(60)
		}
	}
	slices.SortStableFunc(input, func(a, b event) int { return cmp.Compare(arrivalMs[a.ID], arrivalMs[b.ID]) })
	return input
}

// runWithFaults sends the input through crashes and failed writes, lets all close,
// and requires that nothing is left in the table.
func runWithFaults[S any](t *testing.T, random *rand.Rand, g *goka.Graph[S], table goka.Table[S], input []event) *gokatest.Tester {
	t.Helper()
	handled, replays := map[string]bool{}, 0
	tt := gokatest.New(t)
	gokatest.Start(tt, g.Use(func(e goka.Event, next func() error) error {
		if e.Offset() >= 0 && handled[e.ID()] {
			replays++
		}
		handled[e.ID()] = true
		return next()
	}))

	faults := []func(batch ...goka.Message){
		tt.Send,
		tt.SendAndCrash,
		func(batch ...goka.Message) { tt.Crash(); tt.Send(batch...) },
		func(batch ...goka.Message) { tt.FailNextEmit(notes); tt.Send(batch...) },
		func(batch ...goka.Message) { tt.FailNextEmit(table); tt.Send(batch...) },
		func(batch ...goka.Message) {
			tt.FailNextEmit(table)
			tt.FailNextEmit(notes)
			tt.SendAndCrash(batch...)
		},
	}
	for len(input) > 0 {
		for _, fault := range random.Perm(len(faults)) {
			var batch []goka.Message
			for n := 1 + random.IntN(8); n > 0 && len(input) > 0; n-- {
				batch, input = append(batch, input[0].message()), input[1:]
			}
			faults[fault](batch...)
		}
	}
	if replays == 0 {
		t.Fatal("no fault made a handler run again")
	}
	if len(gokatest.Values(tt, table)) == 0 {
		t.Fatal("nothing was left for the timers to close")
	}
	tt.FailNextEmit(table)
	letAllClose(tt)
	equal(t, "the table in the end", gokatest.Values(tt, table), map[string]S{})
	return tt
}

// notesAre compares the notes that have one of some prefixes. Outputs are at
// least once, so repeats do not count.
func notesAre(t *testing.T, tt *gokatest.Tester, want []string, prefixes ...string) {
	t.Helper()
	missing := map[string]bool{}
	for _, text := range want {
		missing[text] = true
	}
	for _, text := range allNotes(tt) {
		kind, _, _ := strings.Cut(text, " ")
		delete(missing, text)
		if slices.Contains(prefixes, kind) && !slices.Contains(want, text) {
			t.Errorf("unexpected: %s", text)
		}
	}
	for _, text := range slices.Sorted(maps.Keys(missing)) {
		t.Errorf("missing: %s", text)
	}
}
