package window_test

import (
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

func merging(spec window.Aggregation[event, []int]) window.Aggregation[event, []int] {
	spec.Merge = func(earlier, later []int) []int { return append(earlier, later...) }
	return spec
}

// slidingBatch also returns each update, as it should be at its record's arrival.
func slidingBatch(input []event, sizeMs, graceMs int64) (b batch, updates []string) {
	b.windows = map[place][]int{}
	var taken, withWindows []event
	var watermarkMs int64
	for _, e := range input {
		watermarkMs = max(watermarkMs, e.Ms)
		if e.Ms+graceMs < watermarkMs {
			b.late = append(b.late, e.ID)
		} else {
			withWindows = append(withWindows, e)
		}
		taken = append(taken, e)
		for _, last := range withWindows {
			p := place{e.Key, last.Ms + 1 - sizeMs, last.Ms + 1}
			holds := func(e event) bool { return e.Key == last.Key && p.startMs <= e.Ms && e.Ms < p.endMs }
			if holds(e) && watermarkMs < p.endMs+graceMs {
				b.windows[p] = idsOf(slices.DeleteFunc(slices.Clone(taken), func(e event) bool { return !holds(e) }))
				updates = append(updates, fmt.Sprintf("update %v %v for []", p, sorted(b.windows[p])))
			}
		}
	}
	return b, updates
}

func idsOf(events []event) (ids []int) {
	for _, e := range events {
		ids = append(ids, e.ID)
	}
	return ids
}

func TestSlidingWindowsAgreeWithABatch(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, beyondGrace bool) {
		size, grace := 1+random.Int64N([]int64{4, 60, 700}[random.IntN(3)]), random.Int64N(15)
		input := shuffledEvents(random, grace, beyondGrace)
		tt := runWithFaults(t, random, aggregating(t, merging(collectIDs(window.Sliding(ms(size)), grace))), idTable, input)
		b, updates := slidingBatch(input, size, grace)
		agreesWith(t, tt, b, beyondGrace)
		notesAre(t, tt, updates, "update")
	})
}

func TestRecordsThatAreTheSizeApartShareNoSlidingWindow(t *testing.T) {
	spec := merging(collectIDs(window.Sliding(10*time.Second), 0))
	spec.OnClose = nil
	tt := gokatest.New(t)
	gokatest.Start(tt, aggregating(t, spec))
	for id, at := range []int64{100_000, 105_000, 110_000, 110_000} {
		tt.Send(event{ID: id, Key: "k", Ms: at}.message())
	}
	equal(t, "notes", allNotes(tt), []string{
		"update k[90001,100001) [0] for []", "update k[95001,105001) [0 1] for []",
		"update k[100001,110001) [1 2] for []", "update k[100001,110001) [1 2 3] for []",
	})
	equal(t, "what a view sees", gokatest.Values(tt, idTable)["k"].Open()[0].Value, []int{1, 2, 3})
	letAllClose(tt)
	equal(t, "keys in the end", len(gokatest.Values(tt, idTable)), 0)
}

func TestCountWindowsGoByArrivalThroughACrash(t *testing.T) {
	const records = 90
	closings := func(spec window.Aggregation[event, []int]) (got [][]int) {
		spec.OnUpdate, spec.OnClose = nil, func(e goka.Event, r window.Result[[]int]) error {
			e.Emit(closed.Message(fmt.Sprint(e.Offset()), r.Value))
			return nil
		}
		tt := gokatest.New(t)
		gokatest.Start(tt, aggregating(t, spec).Output(closed))
		for id := range records {
			m := event{ID: id, Key: "k", Ms: int64(id / 4 % 7)}.message()
			if id%5 == 4 {
				tt.SendAndCrash(m)
			} else {
				tt.Send(m)
			}
		}
		for _, r := range gokatest.Records(tt, closed) {
			got = append(got, r.Value)
		}
		return slices.CompactFunc(got, slices.Equal) // a replay may send one again
	}
	var ids []int
	var lastForty [][]int
	for id := range records {
		ids = append(ids, id)
		lastForty = append(lastForty, ids[max(len(ids)-40, 0):])
	}
	equal(t, "pairs", closings(collectIDs(window.EveryN(2), 0)), slices.Collect(slices.Chunk(ids, 2)))
	equal(t, "the last forty", closings(merging(collectIDs(window.LastN(40), 0))), lastForty)
}

var closed = goka.NewStream("closed", codec.JSON[[]int]())

func TestWindowsOfAnotherKindAreNotOverwritten(t *testing.T) {
	for _, spec := range []window.Aggregation[event, []int]{
		merging(collectIDs(window.Sliding(time.Second), 0)), merging(collectIDs(window.LastN(2), 0)), collectIDs(window.EveryN(2), 0),
	} {
		before, err := window.NewAggregator(collectIDs(window.Tumbling(time.Hour), 0))
		must(t, err)
		after, err := window.NewAggregator(spec)
		must(t, err)
		tt := gokatest.New(t)
		gokatest.Start(tt, goka.Define("ids", idTable).Input(goka.On(events, before.OnMessage), goka.On(rightEvents, after.OnMessage)).
			OnTimer(before.OnTimer).Output(notes))
		tt.Send(event{Key: "k"}.message())
		failsWith(t, tt.Try(event{Key: "k", Right: true}.message()), "windows of another kind")
	}
}

type countingCodec struct {
	codec.Codec[int64]
	decoded int
}

func (c *countingCodec) Decode(data []byte) (int64, error) {
	c.decoded++
	return c.Codec.Decode(data)
}

func TestAMessageDecodesOnlyTheWindowsThatItFallsIn(t *testing.T) {
	aggregates := &countingCodec{Codec: codec.Int64()}
	table := goka.NewTable("counts-table", window.Codec[int64](aggregates))
	a, err := window.NewAggregator(window.Aggregation[event, int64]{
		Windows: window.Tumbling(time.Second), Grace: time.Hour, Add: func(n int64, _ event) int64 { return n + 1 },
	})
	must(t, err)
	tt := gokatest.New(t)
	gokatest.Start(tt, goka.Define("counts", table).Input(goka.On(events, a.OnMessage).EventTime(event.time)).OnTimer(a.OnTimer))
	for i := range int64(200) {
		tt.Send(event{Key: "k", Ms: i % 100 * 1000}.message())
	}
	equal(t, "aggregates decoded", aggregates.decoded, 100)
	open := gokatest.Values(tt, table)["k"].Open()
	equal(t, "windows, and the last one's count", []int64{int64(len(open)), open[99].Value}, []int64{100, 2})
}
