package window_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

// An earlier time than the horizon may be refused, but never gives a part of its window.
func TestASlidingWindowAtAnyTimeAgreesWithABatch(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, _ bool) {
		size, grace := 40+random.Int64N([]int64{20, 300}[random.IntN(2)]), random.Int64N(15)
		spec := merging(collectIDs(window.Sliding(ms(size)), grace))
		spec.OnUpdate, spec.OnClose = nil, nil
		tt := gokatest.New(t)
		gokatest.Start(tt, aggregating(t, spec))
		input, view := shuffledEvents(random, grace, false), gokatest.View(tt, idTable)
		var watermarkMs int64
		for i, e := range input {
			if watermarkMs = max(watermarkMs, e.Ms); i%20 == 0 {
				tt.SendAndCrash(e.message())
			} else {
				tt.Send(e.message())
			}
			at := event{Ms: watermarkMs - size + random.Int64N(2*size+10)}
			got, found, err := spec.At(view, e.Key, at.time())
			if errors.Is(err, window.ErrDropped) && at.Ms < watermarkMs-grace {
				continue
			}
			must(t, err)
			want := idsOf(slices.DeleteFunc(slices.Clone(input[:i+1]), func(held event) bool {
				return held.Key != e.Key || held.Ms > at.Ms || held.Ms <= at.Ms-size
			}))
			equal(t, "the window", []any{placeOf("", got.Span), sorted(got.Value), found}, []any{place{"", at.Ms + 1 - size, at.Ms + 1}, sorted(want), len(want) > 0})
		}
	})
}

func TestAReadOfASlidingWindowNamesWhatIsWrong(t *testing.T) {
	spec := merging(collectIDs(window.Sliding(time.Second), 0))
	tt := gokatest.New(t)
	gokatest.Start(tt, aggregating(t, spec))
	for at := range int64(10) {
		tt.Send(event{Key: "k", Ms: at * 500}.message())
	}
	view, now := gokatest.View(tt, idTable), event{Ms: 4500}.time()
	_, _, err := spec.At(view, "k", event{Ms: 1000}.time())
	equal(t, "an early window is dropped", errors.Is(err, window.ErrDropped), true)
	_, _, err = collectIDs(window.Tumbling(time.Second), 0).At(view, "k", now)
	failsWith(t, err, "At reads sliding windows, and these are Tumbling(1s)")
	_, _, err = collectIDs(window.Sliding(time.Second), 0).At(view, "k", now)
	failsWith(t, err, "Merge")
	misread := gokatest.View(tt, goka.NewTable(idTable.Name(), window.Codec(codec.Int64())))
	_, _, err = window.Count[event](window.Sliding(time.Second), 0).At(misread, "k", now)
	equal(t, "another codec cannot decode it", errors.Is(err, goka.ErrUndecodable), true)
}
