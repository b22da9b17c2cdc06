package window_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/window"
)

func lastDigit(e event) string { return fmt.Sprint(e.ID % 10) }

func TestWindowsOfDistinctIDsAgreeWithABatch(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, beyondGrace bool) {
		size, grace := 20+random.Int64N(60), random.Int64N(15)
		hop := size / (1 + random.Int64N(3))
		input, spec := shuffledEvents(random, grace, beyondGrace), collectIDs(window.Hopping(ms(size), ms(hop)), grace)
		spec.Distinct = lastDigit
		b := fixedBatch(input, size, hop, grace)
		for p, ids := range b.windows {
			b.windows[p] = nil
			for _, id := range ids {
				if !slices.ContainsFunc(b.windows[p], func(earlier int) bool { return earlier%10 == id%10 }) {
					b.windows[p] = append(b.windows[p], id)
				}
			}
		}
		agreesWith(t, runWithFaults(t, random, aggregating(t, spec), idTable, input), b, len(b.late) > 0)
	})
}

func TestAClosedWindowsIDsAreDropped(t *testing.T) {
	spec := collectIDs(window.Tumbling(time.Second), 1000)
	spec.Distinct = lastDigit
	tt := gokatest.New(t)
	gokatest.Start(tt, aggregating(t, spec))
	for id := range 95 {
		tt.Send(event{ID: id, Key: "k", Ms: int64(id) * 100}.message())
	}
	must(t, collections.Read(gokatest.View(tt, idTable), "k", func(set *collections.Set, now int64) error {
		ids, err := set.Open(set.Declarations()[0], now)
		equal(t, "the ids of the two open windows", ids.Len(), 15)
		return err
	}))
}

func TestDistinctIDsAreRefusedWhereWindowsMergeOrGoByArrival(t *testing.T) {
	for _, windows := range []window.Windows{window.Sliding(time.Hour), window.Sessions(time.Hour), window.EveryN(2), window.LastN(2)} {
		_, err := window.NewAggregator(window.CountDistinct(windows, 0, lastDigit))
		failsWith(t, err, "distinct ids need tumbling, hopping or calendar windows, and these are "+windows.String())
	}
	_, err := window.NewAggregator(window.CountDistinct[event](window.Tumbling(time.Hour), 0, nil))
	failsWith(t, err, "CountDistinct was given nil")
}
