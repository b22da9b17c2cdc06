package window_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

var pairTable = goka.NewTable("pairs-table", window.JoinCodec(codec.JSON[event](), codec.JSON[event]()))

func joining(t *testing.T, spec window.Join[event, event]) *goka.Graph[window.JoinState[event, event]] {
	t.Helper()
	noting := func(what string) func(goka.Event, event) error {
		return func(e goka.Event, record event) error { return note(e, "%s %d", what, record.ID) }
	}
	spec.OnMatch = func(e goka.Event, left, right event) error { return note(e, "match %d %d", left.ID, right.ID) }
	spec.OnUnmatchedLeft, spec.OnUnmatchedRight = noting("unmatched left"), noting("unmatched right")
	spec.OnLateLeft, spec.OnLateRight = noting("late left"), noting("late right")
	j, err := window.NewJoiner(spec)
	must(t, err)
	return goka.Define("pairs", pairTable).
		Input(goka.On(events, j.OnLeft).EventTime(event.time), goka.On(rightEvents, j.OnRight).EventTime(event.time)).
		OnTimer(j.OnTimer).Output(notes).AdvanceWhenIdle()
}

// joinBatch has two records meet if the first is still stored when the second comes.
func joinBatch(input []event, beforeMs, afterMs, graceMs int64) (want []string, late int) {
	side, reachMs := map[bool]string{false: "left", true: "right"}, map[bool]int64{false: afterMs, true: beforeMs}
	highestMs, matched := map[bool]int64{}, map[int]bool{}
	var kept []event
	for _, e := range input {
		highestMs[e.Right] = max(highestMs[e.Right], e.Ms)
		horizonMs := min(highestMs[false], highestMs[true]) - graceMs
		if e.Ms < horizonMs {
			want, late = append(want, fmt.Sprintf("late %s %d", side[e.Right], e.ID)), late+1
		}
		for _, first := range kept {
			l, r := first, e
			if l.Right {
				l, r = r, l
			}
			if first.Ms+reachMs[first.Right] >= horizonMs && !l.Right && r.Right && l.Key == r.Key && l.Ms-beforeMs <= r.Ms && r.Ms <= l.Ms+afterMs {
				want, matched[l.ID], matched[r.ID] = append(want, fmt.Sprintf("match %d %d", l.ID, r.ID)), true, true
			}
		}
		if e.Ms+reachMs[e.Right] >= horizonMs {
			kept = append(kept, e)
		}
	}
	for _, e := range kept {
		if !matched[e.ID] {
			want = append(want, fmt.Sprintf("unmatched %s %d", side[e.Right], e.ID))
		}
	}
	return want, late
}

func TestAJoinAgreesWithABatch(t *testing.T) { joinAgreesWithABatch(t, 0) }

func TestAJoinAgreesWithABatchWhenItsBuffersOutgrowTheValue(t *testing.T) {
	joinAgreesWithABatch(t, 30)
}

func joinAgreesWithABatch(t *testing.T, leastGraceMs int64) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, beyondGrace bool) {
		before, after, grace := random.Int64N(10), random.Int64N(10), leastGraceMs+random.Int64N(15)
		input := shuffledEvents(random, grace, beyondGrace)
		for i := range input {
			input[i].Right = random.IntN(2) == 0
		}
		g := joining(t, window.Join[event, event]{Before: ms(before), After: ms(after), Grace: ms(grace)})
		tt := runWithFaults(t, random, g, pairTable, input)

		want, late := joinBatch(input, before, after, grace)
		equal(t, "some records are late", late > 0, beyondGrace)
		notesAre(t, tt, want, "match", "unmatched", "late")
	})
}

var buffered = flag.Int64("buffered", 20_000, "how many records of one key wait in the large join")

func TestALargeJoinAgreesWithABatch(t *testing.T) {
	const reachMs = 3
	lefts, rights := *buffered, int(*buffered/100)
	random := rand.New(rand.NewPCG(1, 1))
	var input []goka.Message
	leftsAt := map[int64][]int{}
	for id := range int(lefts) {
		e := event{ID: id, Key: "k", Ms: random.Int64N(lefts/40) * 10}
		input, leftsAt[e.Ms] = append(input, e.message()), append(leftsAt[e.Ms], id)
	}
	var want []string
	matchedAt := map[int64]bool{}
	for id := range rights {
		e := event{ID: id, Key: "k", Ms: random.Int64N(lefts / 4), Right: true}
		input = append(input, e.message())
		before := len(want)
		for at := e.Ms - reachMs; at <= e.Ms+reachMs; at++ {
			matchedAt[at] = true
			for _, left := range leftsAt[at] {
				want = append(want, fmt.Sprintf("match %d %d", left, id))
			}
		}
		if len(want) == before {
			want = append(want, fmt.Sprint("unmatched right ", id))
		}
	}
	for at, ids := range leftsAt {
		for i := 0; i < len(ids) && !matchedAt[at]; i++ {
			want = append(want, fmt.Sprint("unmatched left ", ids[i]))
		}
	}
	tt := gokatest.New(t)
	gokatest.Start(tt, joining(t, window.Join[event, event]{Before: ms(reachMs), After: ms(reachMs), Grace: time.Hour}))
	tt.Send(input[:lefts]...)
	tt.Crash()
	tt.Send(input[lefts:]...)
	letAllClose(tt)
	if got := allNotes(tt); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the join has %d results, which are not the batch's %d", len(got), len(want))
	}
}

func TestADeadLetterHoldsTheRecordsThatAJoinDrops(t *testing.T) {
	letters := goka.NewStream("letters", codec.Bytes())
	j, err := window.NewJoiner(window.Join[event, event]{
		Grace: time.Minute, OnUnmatchedLeft: func(goka.Event, event) error { return errors.New("no") },
	})
	must(t, err)
	tt := gokatest.New(t)
	gokatest.Start(tt, goka.Define("pairs", pairTable).Input(goka.On(events, j.OnLeft).EventTime(event.time)).OnTimer(j.OnTimer).
		Output(letters).OnError(func(goka.Failure) goka.Action { return goka.DeadLetter(letters) }).AdvanceWhenIdle())
	for id := range 30 {
		tt.Send(event{ID: id, Key: "k", Ms: int64(id)}.message())
	}
	letAllClose(tt)
	all := gokatest.Records(tt, letters)
	equal(t, "letters", len(all), 30)
	for id, letter := range all {
		equal(t, "a letter has its record", bytes.Contains(letter.Value, fmt.Appendf(nil, `"ID":%d,`, id)), true)
	}
}

func TestARecordWaitsUntilItsLastPartnerIsLate(t *testing.T) {
	tt := gokatest.New(t)
	gokatest.Start(tt, joining(t, window.Join[event, event]{After: ms(10), Grace: ms(5)}))
	moveWatermark := func(to int64) {
		send(tt, event{ID: 8, Key: "other", Ms: to}, event{ID: 9, Key: "other", Ms: to, Right: true})
	}
	send(tt, event{ID: 1, Key: "a"}, event{ID: 2, Key: "b"})
	moveWatermark(15)
	send(tt, event{ID: 3, Key: "a", Ms: 10, Right: true}, event{ID: 5, Key: "a", Ms: 10, Right: true})
	equal(t, "at the last moment", allNotes(tt), []string{"match 8 9", "match 1 3", "match 1 5"})
	moveWatermark(16)
	send(tt, event{ID: 4, Key: "b", Ms: 10, Right: true})
	notesAre(t, tt, []string{"unmatched left 2", "late right 4"}, "unmatched", "late")
}

func TestAFullJoinBufferFailsTheMessage(t *testing.T) {
	tt := gokatest.New(t)
	gokatest.Start(tt, joining(t, window.Join[event, event]{After: time.Hour, MaxBuffered: 2}))
	send(tt, event{Key: "a"}, event{Key: "a", Right: true}, event{Key: "b"})
	failsWith(t, tt.Try(event{Key: "a"}.message()), `key "a" would have 3 records in its join buffer, but MaxBuffered is 2`)
}

func TestABadJoinIsNamed(t *testing.T) {
	_, err := window.NewJoiner(window.Join[event, event]{Before: -time.Second, After: time.Microsecond, Grace: -1, MaxBuffered: -1})
	for _, want := range []string{"Before is -1s", "After is 1µs", "Grace is -1ns", "no OnMatch", "MaxBuffered is -1"} {
		failsWith(t, err, want)
	}
}
