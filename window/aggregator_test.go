package window_test

import (
	"errors"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

func send(tt *gokatest.Tester, input ...event) {
	for _, e := range input {
		tt.Send(e.message())
	}
}

// afterTimes runs an aggregation on records of the key "a", whose ids count from 1.
func afterTimes(t *testing.T, spec window.Aggregation[event, []int], timesMs ...int64) *gokatest.Tester {
	tt := gokatest.New(t)
	gokatest.Start(tt, aggregating(t, spec))
	for i, at := range timesMs {
		send(tt, event{ID: i + 1, Key: "a", Ms: at})
	}
	return tt
}

func TestAnotherKeyClosesAWindowAtItsEndPlusGrace(t *testing.T) {
	spec := collectIDs(window.Tumbling(ms(10)), 5)
	spec.OnUpdate = nil
	tt := afterTimes(t, spec, 9)
	view := gokatest.View(tt, idTable)

	send(tt, event{Key: "b", Ms: 14})
	state, _, err := view.Get("a")
	must(t, err)
	start := time.UnixMilli(originMs).UTC()
	equal(t, "open", state.Open(), []window.Result[[]int]{{Span: window.Span{Start: start, End: start.Add(ms(10))}, Value: []int{1}}})

	send(tt, event{Key: "b", Ms: 15})
	equal(t, "notes", allNotes(tt), []string{"close a[0,10) [1]"})
	_, found, err := view.Get("a")
	must(t, err)
	equal(t, "the key is there", found, false)
}

func TestARecordThatMissesSomeHoppingWindowsJoinsTheOthers(t *testing.T) {
	tt := afterTimes(t, collectIDs(window.Hopping(ms(20), ms(10)), 0), 20, 19)
	equal(t, "notes", allNotes(tt), []string{
		"update a[10,30) [1] for []", "update a[20,40) [1] for []",
		"update a[10,30) [1 2] for []", "late 2",
	})
}

func TestASessionNamesThoseThatItReplaces(t *testing.T) {
	tt := afterTimes(t, collectSessionIDs(10, 100), 0, 10, 5, 7, 12)
	equal(t, "notes", allNotes(tt), []string{
		"update a[0,10) [1] for []",
		"update a[10,20) [2] for []",
		"update a[0,20) [1 2 3] for [a[0,10) a[10,20)]",
		"update a[0,20) [1 2 3 4] for []",
		"update a[0,22) [1 2 3 4 5] for [a[0,20)]",
	})
}

func TestAClosedSessionIsNeverOverlapped(t *testing.T) {
	spec := collectSessionIDs(10, 0)
	spec.OnUpdate = nil
	tt := afterTimes(t, spec, 0, 12, 9, 15, 13) // 9 would bridge the two
	letAllClose(tt)
	equal(t, "notes", allNotes(tt), []string{"close a[0,10) [1]", "late 3", "close a[12,25) [2 4 5]"})
}

func TestAWindowThatStartsBefore1970IsAligned(t *testing.T) {
	state := gokatest.Values(afterTimes(t, collectIDs(window.Hopping(ms(20), ms(10)), 0), 1-originMs), idTable)["a"]
	var startsMs []int64
	for _, w := range state.Open() {
		startsMs = append(startsMs, w.Start.UnixMilli())
	}
	equal(t, "starts", startsMs, []int64{-10, 0})
}

func TestTooManyOpenWindowsFailTheMessage(t *testing.T) {
	spec := collectIDs(window.Tumbling(ms(10)), 20)
	spec.MaxOpen = 2
	tt := afterTimes(t, spec, 0, 10, 30, 31) // 30 closes the first
	failsWith(t, tt.Try(event{Key: "a", Ms: 20}.message()), `key "a" would have 3 open windows, but MaxOpen is 2`)
}

func TestAHandlersErrorFailsTheMessage(t *testing.T) {
	refuse := func(goka.Event, window.Result[[]int]) error { return errors.New("refused") }
	for name, change := range map[string]func(*window.Aggregation[event, []int]){
		"update": func(a *window.Aggregation[event, []int]) { a.OnUpdate = refuse },
		"close":  func(a *window.Aggregation[event, []int]) { a.OnClose = refuse },
		"late": func(a *window.Aggregation[event, []int]) {
			a.OnLate = func(e goka.Event, _ event) error { return refuse(e, window.Result[[]int]{}) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			spec := collectIDs(window.Tumbling(ms(10)), 0)
			change(&spec)
			err := afterTimes(t, spec).Try(event{Key: "a"}.message(), event{Key: "b", Ms: 10}.message(), event{Key: "a"}.message())
			failsWith(t, err, "refused")
		})
	}
}

func TestABadAggregationIsNamed(t *testing.T) {
	hour := window.Tumbling(time.Hour)
	for want, spec := range map[string]window.Aggregation[event, int]{
		"no Windows":                   {},
		"no Add":                       {Windows: hour},
		"the size is 0s":               {Windows: window.Tumbling(0)},
		"whole number of milliseconds": {Windows: window.Tumbling(1500 * time.Microsecond)},
		"the hop is 0s":                {Windows: window.Hopping(time.Hour, 0)},
		"longer than the size":         {Windows: window.Hopping(time.Minute, time.Hour)},
		"in 86400 windows":             {Windows: window.Hopping(24*time.Hour, time.Second)},
		"the gap is -1s":               {Windows: window.Sessions(-time.Second)},
		"sessions need a Merge":        {Windows: window.Sessions(time.Second)},
		"sessions use a Merge":         {Windows: hour, Merge: func(a, b int) int { return a + b }},
		"Grace is -1s":                 {Windows: hour, Grace: -time.Second},
		"MaxOpen is -1":                {Windows: hour, MaxOpen: -1},
	} {
		_, err := window.NewAggregator(spec)
		failsWith(t, err, want)
	}
}
