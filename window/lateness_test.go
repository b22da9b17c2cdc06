package window_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

func TestAPaymentJustBehindTheWatermarkMeetsItsStoredOrder(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	gokatest.Start(tt, joining(t, window.Join[event, event]{After: time.Hour}))
	send(tt, event{ID: 1, Key: "a"}, event{ID: 8, Key: "b", Ms: 1001}, event{ID: 9, Key: "b", Ms: 1001, Right: true})
	send(tt, event{ID: 2, Key: "a", Ms: 1000, Right: true})
	letAllClose(tt)
	equal(t, "notes", allNotes(tt), []string{"match 8 9", "match 1 2", "late right 2"})
}

func TestAPaymentFromAnInputThatWasIdleMeetsItsStoredOrder(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	gokatest.Start(tt, joining(t, window.Join[event, event]{After: time.Hour, Grace: time.Minute}))
	for minute := range 4 {
		send(tt, event{ID: minute, Key: fmt.Sprint(minute), Ms: int64(minute) * 60_000})
		tt.Advance(50 * time.Second)
	}
	send(tt, event{ID: 9, Key: "0", Ms: 1000, Right: true})
	equal(t, "notes", allNotes(tt), []string{"match 0 9", "late right 9"})
}

func TestALateOrderWaitsForItsPayment(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	gokatest.Start(tt, joining(t, window.Join[event, event]{After: time.Hour}))
	send(tt, event{ID: 8, Key: "b", Ms: 1001}, event{ID: 9, Key: "b", Ms: 1001, Right: true})
	send(tt, event{ID: 1, Key: "paid"}, event{ID: 2, Key: "unpaid"}, event{ID: 3, Key: "paid", Ms: 2000, Right: true})
	letAllClose(tt)
	equal(t, "notes", allNotes(tt), []string{"match 8 9", "late left 1", "late left 2", "match 1 3", "unmatched left 2"})
}

func TestALateRecordOfABusyKeyIsUnmatchedIfItsPartnerHasGone(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	gokatest.Start(tt, joining(t, window.Join[event, event]{Before: ms(10), After: ms(10)}))
	for range 20 { // more than the key's value holds
		send(tt, event{Key: "a", Ms: 1000})
	}
	send(tt, event{ID: 1, Key: "a", Ms: 100}, event{ID: 2, Key: "a", Ms: 108, Right: true}, event{ID: 9, Key: "b", Ms: 115, Right: true})
	send(tt, event{ID: 3, Key: "a", Ms: 108, Right: true}, event{ID: 4, Key: "a", Ms: 106, Right: true}, event{ID: 5, Key: "a", Ms: 96})
	tt.Crash()
	letAllClose(tt)
	notesAre(t, tt, []string{"match 1 2", "match 5 4", "unmatched right 3", "unmatched right 9", "unmatched left 0"}, "match", "unmatched")
}

func TestALateRecordCountsInTheSlidingWindowsThatAreStillToCome(t *testing.T) {
	t.Parallel()
	spec := merging(collectIDs(window.Sliding(time.Hour), 0))
	spec.OnUpdate = nil
	tt := afterTimes(t, spec)
	send(tt, event{ID: 9, Key: "b", Ms: 1001}, event{ID: 1, Key: "a", Ms: 1000}, event{ID: 2, Key: "a", Ms: 5000})
	letAllClose(tt)
	equal(t, "notes", allNotes(tt), []string{"late 1", "close b[-3598998,1002) [9]", "close a[-3594999,5001) [1 2]"})
}

func TestARecordBehindTheWatermarkStartsOrExtendsASessionThatIsStillOpen(t *testing.T) {
	t.Parallel()
	spec := collectSessionIDs(10, 0)
	spec.OnUpdate = nil
	tt := afterTimes(t, spec, 0, 15, 10, 9) // 10 follows the closed session, and 9 would be part of it
	send(tt, event{ID: 5, Key: "b", Ms: 6}, event{ID: 6, Key: "c", Ms: 5})
	letAllClose(tt)
	equal(t, "notes", allNotes(tt), []string{"close a[0,10) [1]", "late 4", "late 6", "close b[6,16) [5]", "close a[10,25) [2 3]"})
}

func closingsOnly(spec window.Aggregation[event, []int]) window.Aggregation[event, []int] {
	spec.OnUpdate = nil
	return spec
}

func TestWhatHasClosedStaysClosedThroughADeploy(t *testing.T) {
	t.Parallel()
	tumbling := func(sizeMs, graceMs int64) window.Aggregation[event, []int] {
		return collectIDs(window.Tumbling(ms(sizeMs)), graceMs)
	}
	sliding := func(sizeMs, graceMs int64) window.Aggregation[event, []int] {
		return merging(collectIDs(window.Sliding(ms(sizeMs)), graceMs))
	}
	// Key a has records at 0, 1 and 2, and is gone when the watermark is at 35. After the deploy it gets 4 at 3, and 5 at 36.
	for name, c := range map[string]struct {
		before, after window.Aggregation[event, []int]
		want          []string
	}{
		"more grace":            {tumbling(10, 0), tumbling(10, 60_000), []string{"late 4", "close a[30,40) [5]"}},
		"a larger size":         {tumbling(10, 0), tumbling(100, 0), []string{"late 4", "close a[30,100) [5]"}},
		"sessions, more grace":  {collectSessionIDs(10, 0), collectSessionIDs(10, 60_000), []string{"late 4", "close a[36,46) [5]"}},
		"sessions, a wider gap": {collectSessionIDs(10, 0), collectSessionIDs(100, 0), []string{"late 4", "close a[36,136) [5]"}},
		"sliding, more grace":   {sliding(10, 0), sliding(10, 60_000), []string{"late 4", "close a[27,37) [5]"}},
		"sliding, a larger one": {sliding(10, 0), sliding(100, 0), []string{"late 4", "close a[26,37) [5]"}},
	} {
		for mode, options := range map[string][]gokatest.Option{"default": nil, "exactly-once": {gokatest.WithExactlyOnce()}} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				tt := gokatest.New(t, options...)
				gokatest.Start(tt, aggregating(t, closingsOnly(c.before)))
				send(tt, event{ID: 1, Key: "a"}, event{ID: 2, Key: "a", Ms: 1}, event{ID: 3, Key: "a", Ms: 2}, event{Key: "b", Ms: 35})
				_, kept := gokatest.Values(tt, idTable)["a"]
				equal(t, "the key has a value", kept, false)
				earlier := len(allNotes(tt))
				for range 2 { // the second start finds only the new settings
					tt.Stop("ids")
					gokatest.Start(tt, aggregating(t, closingsOnly(c.after)))
					send(tt, event{Key: "b", Ms: 35})
				}
				send(tt, event{ID: 4, Key: "a", Ms: 3}, event{ID: 5, Key: "a", Ms: 36})
				letAllClose(tt)
				var got []string
				for _, r := range gokatest.Records(tt, notes)[earlier:] {
					if r.Key == "a" {
						got = append(got, r.Value)
					}
				}
				equal(t, "notes", got, c.want)
			})
		}
	}
}

func TestARaisedGraceHoldsForTheWindowsThatAreOpen(t *testing.T) {
	t.Parallel()
	tt := afterTimes(t, closingsOnly(collectIDs(window.Tumbling(ms(10)), 0)), 5)
	tt.Stop("ids")
	gokatest.Start(tt, aggregating(t, closingsOnly(collectIDs(window.Tumbling(ms(10)), 100))))
	send(tt, event{ID: 9, Key: "b", Ms: 50}, event{ID: 2, Key: "a", Ms: 6})
	letAllClose(tt)
	equal(t, "notes", allNotes(tt), []string{"close a[0,10) [1 2]", "close b[50,60) [9]"})
}

func TestARaisedGraceDoesNotMakeARecordWaitForAPartnerThatIsGone(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t)
	gokatest.Start(tt, joining(t, window.Join[event, event]{After: ms(10)}))
	send(tt, event{ID: 1, Key: "a"}, event{ID: 8, Key: "b", Ms: 50}, event{ID: 9, Key: "b", Ms: 50, Right: true})
	tt.Stop("pairs")
	gokatest.Start(tt, joining(t, window.Join[event, event]{After: ms(10), Grace: time.Minute}))
	send(tt, event{ID: 2, Key: "a", Ms: 5, Right: true})
	letAllClose(tt)
	notesAre(t, tt, []string{"unmatched left 1", "late right 2"}, "unmatched", "late")
}

// Whatever the deploys, each record is in one final result or is late, and no result overlaps one that had closed before its deploy.
func TestDeploysNeitherReopenAWindowNorLoseARecord(t *testing.T) {
	t.Parallel()
	forSeeds(t, func(t *testing.T, random *rand.Rand, beyondGrace bool) {
		type final struct {
			Key            string
			StartMs, EndMs int64
			IDs            []int
		}
		const leastGraceMs = 5
		input, sessions := shuffledEvents(random, leastGraceMs, beyondGrace), random.IntN(2) == 0
		tt := gokatest.New(t, gokatest.WithExactlyOnce())
		finals, lates := jsonStream[final]("finals"), jsonStream[int]("lates")
		var deployedAt []int // the number of final results by then
		for run := range slices.Chunk(input, 25) {
			sizeMs, graceMs := 2+random.Int64N(20), leastGraceMs+random.Int64N(40)
			spec := collectIDs(window.Tumbling(ms(sizeMs)), graceMs)
			if sessions {
				spec = collectSessionIDs(sizeMs/3+1, graceMs)
			}
			spec.OnUpdate, spec.OnClose = nil, func(e goka.Event, r window.Result[[]int]) error {
				e.Emit(finals.Message("", final{e.Key(), sinceOrigin(r.Start), sinceOrigin(r.End), r.Value}))
				return nil
			}
			spec.OnLate = func(e goka.Event, late event) error {
				e.Emit(lates.Message("", late.ID))
				return nil
			}
			if len(deployedAt) > 0 {
				tt.Stop("ids")
			}
			deployedAt = append(deployedAt, len(gokatest.Records(tt, finals)))
			gokatest.Start(tt, aggregating(t, spec).Output(finals, lates))
			for _, e := range run {
				[]func(...goka.Message){tt.Send, tt.Send, tt.SendAndCrash}[random.IntN(3)](e.message())
			}
		}
		letAllClose(tt)

		var accounted []int
		for _, late := range gokatest.Records(tt, lates) {
			accounted = append(accounted, late.Value)
		}
		equal(t, "records are late within the grace", len(accounted) > 0 && !beyondGrace, false)
		all := gokatest.Records(tt, finals)
		versionOf := func(id int) int { return slices.IndexFunc(input, func(e event) bool { return e.ID == id }) / 25 }
		for _, r := range all {
			is := r.Value
			accounted = append(accounted, is.IDs...)
			for i, earlier := range all[:deployedAt[versionOf(is.IDs[0])]] {
				was := earlier.Value
				outlived := i >= deployedAt[versionOf(was.IDs[0])+1] // it was open at a deploy, and kept its span
				if !outlived && was.Key == is.Key && was.StartMs < is.EndMs && is.StartMs < was.EndMs {
					t.Errorf("%v overlaps %v, which had closed", is, was)
				}
			}
		}
		equal(t, "records", sorted(accounted), sorted(idsOf(input)))
	})
}

func TestSlidingWindowsAreNotTakenForTumblingOnes(t *testing.T) {
	t.Parallel()
	tt := afterTimes(t, merging(collectIDs(window.Sliding(time.Hour), 10)), 0)
	tt.Stop("ids")
	gokatest.Start(tt, aggregating(t, collectIDs(window.Tumbling(time.Hour), 10)))
	failsWith(t, tt.Try(event{Key: "a", Ms: 1}.message()), "windows of another kind")
}
