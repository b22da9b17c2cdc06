package window_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

func TestAJoinByWindowAgreesWithABatch(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, beyondGrace bool) {
		size, grace := []int64{5, 20, 80}[random.IntN(3)], random.Int64N(15)
		input := shuffledEvents(random, grace, beyondGrace)
		for i, e := range input {
			input[i].Right = e.Key == "a" || e.Key == "b" && random.IntN(8) > 0 || random.IntN(12) == 0
		}
		tt := runWithFaults(t, random, joining(t, window.Join[event, event]{Windows: window.Tumbling(ms(size)), Grace: ms(grace)}), pairTable, input)

		var want []string
		var kept []event
		side, highestMs, matched := map[bool]string{false: "left", true: "right"}, map[bool]int64{}, map[int]bool{}
		for _, e := range input {
			highestMs[e.Right] = max(highestMs[e.Right], e.Ms)
			if len(highestMs) == 2 && e.Ms/size*size+size+grace <= min(highestMs[false], highestMs[true]) {
				want = append(want, fmt.Sprintf("late %s %d", side[e.Right], e.ID))
			} else {
				kept = append(kept, e)
			}
		}
		for _, l := range kept {
			for _, r := range kept {
				if !l.Right && r.Right && l.Key == r.Key && l.Ms/size == r.Ms/size {
					want, matched[l.ID], matched[r.ID] = append(want, fmt.Sprintf("match %d %d", l.ID, r.ID)), true, true
				}
			}
		}
		for _, e := range kept {
			if !matched[e.ID] {
				want = append(want, fmt.Sprintf("unmatched %s %d", side[e.Right], e.ID))
			}
		}
		notesAre(t, tt, want, "match", "unmatched", "late")
	})
}

// crowdedWindows has 2,500 records in each of three seconds. Only those of the second one have a partner, which comes after them.
func crowdedWindows() (input []goka.Message) {
	for id := range 7500 {
		input = append(input, event{ID: id, Key: "k", Ms: int64(id/2500*1000 + id%3)}.message())
	}
	return append(input, event{ID: -1, Key: "k", Ms: 1999, Right: true}.message())
}

func TestACrowdedWindowIsDroppedInPieces(t *testing.T) {
	perFiring := map[string]int{}
	var reported []int
	j, err := window.NewJoiner(window.Join[event, event]{Windows: window.Tumbling(time.Second), Grace: time.Minute, OnUnmatchedLeft: func(e goka.Event, left event) error {
		perFiring[e.ID()]++
		reported = append(reported, left.ID)
		return nil
	}, OnUnmatchedRight: func(goka.Event, event) error { return errors.New("it has partners") }})
	must(t, err)
	tt := gokatest.New(t)
	gokatest.Start(tt, goka.Define("pairs", pairTable).Input(goka.On(events, j.OnLeft).EventTime(event.time), goka.On(rightEvents, j.OnRight).EventTime(event.time)).
		OnTimer(j.OnTimer).AdvanceWhenIdle())
	tt.Send(crowdedWindows()...)
	letAllClose(tt)
	slices.Sort(reported)
	equal(t, "reported, different ones, and those of the second window", []int{len(reported), len(slices.Compact(slices.Clone(reported))), reported[2500] - reported[2499] - 1}, []int{5000, 5000, 2500})
	equal(t, "firings with results", len(perFiring), 6)
	equal(t, "keys in the end", len(gokatest.Values(tt, pairTable)), 0)
}

func TestEachPieceOfACrowdedWindowHasItsDeadLetter(t *testing.T) {
	letters := goka.NewStream("letters", codec.String())
	j, err := window.NewJoiner(window.Join[event, event]{
		Windows: window.Tumbling(time.Second), Grace: time.Minute, OnUnmatchedLeft: func(goka.Event, event) error { return errors.New("no") },
	})
	must(t, err)
	tt := gokatest.New(t)
	gokatest.Start(tt, goka.Define("pairs", pairTable).Input(goka.On(events, j.OnLeft).EventTime(event.time)).OnTimer(j.OnTimer).
		Output(letters).OnError(func(goka.Failure) goka.Action { return goka.DeadLetter(letters) }).AdvanceWhenIdle())
	tt.Send(crowdedWindows()[:2500]...)
	letAllClose(tt)
	var held []int
	for _, letter := range gokatest.Records(tt, letters) {
		held = append(held, strings.Count(letter.Value, `"ID":`))
	}
	equal(t, "the records in each letter", held, []int{1000, 1000, 500})
	equal(t, "keys in the end", len(gokatest.Values(tt, pairTable)), 0)
}
