package flow_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/window"
)

var (
	joinTable = goka.NewTable("app.join.table", codec.Bytes())
	joinSides = [2]string{"left", "right"}
)

// A storedSide is how the records of one side of a key lie in joinTable.
type storedSide struct{ inValue, singles, chunks, inChunks int }

func (s storedSide) records() int { return s.inValue + s.singles + s.inChunks }

// storedSidesOf reads the stored format, and holds the key's numbers to what its chunks have.
func storedSidesOf(t *testing.T, tt *gokatest.Tester, key string) (sides [2]storedSide) {
	t.Helper()
	var value []byte
	parts := map[string]map[string][]byte{"left": {}, "right": {}, "chunks": {}}
	_, err := gokatest.Visit(tt, joinTable, func(ctx *goka.Context[[]byte]) error {
		if ctx.Key() != key {
			return nil
		}
		value = slices.Clone(ctx.Value())
		for name, entries := range parts {
			for partKey, part := range frame.WindowHostOf(ctx).Read(collections.PartOfValue+name).Scan(collections.All, false) {
				entries[partKey] = slices.Clone(part)
			}
		}
		return nil
	})
	kafkatest.Must(t, err)
	numbers := parts["chunks"]
	number := func(name string) int64 {
		if numbers[collections.PartOfValue+name] == nil {
			return 0
		}
		return collections.KeyInt64(string(numbers[collections.PartOfValue+name]))
	}
	for i, name := range joinSides {
		side := storedSide{inValue: len(timesIn(value)[i])}
		for partKey, part := range parts[name] {
			times := timesIn(part)[i]
			last := times[len(times)-1]
			equal(t, "a part's time", collections.KeyInt64(partKey[:8]), last)
			equal(t, "it is within the span", last-times[0] <= number(name+" span"), true)
			if len(times) == 1 {
				side.singles++
			} else {
				side.chunks, side.inChunks = side.chunks+1, side.inChunks+len(times)
			}
		}
		equal(t, "the extra records", number(name+" extra"), int64(side.inChunks-side.chunks))
		sides[i] = side
	}
	return sides
}

// timesIn returns those of the left and the right records in a join's value.
func timesIn(value []byte) (times [2][]int64) {
	if len(value) == 0 {
		return times
	}
	rest := value[len("\x01j"):]
	unsigned := func() uint64 {
		n, size := binary.Uvarint(rest)
		rest = rest[size:]
		return n
	}
	for side := range times {
		var ms int64
		for range unsigned() {
			later, size := binary.Varint(rest)
			ms, rest = ms+later, rest[size:]
			unsigned() // whether it has matched
			length := unsigned()
			times[side], rest = append(times[side], ms), rest[length:]
		}
	}
	return times
}

// A crowd is the input of a join whose keys have many records. An event's value is its key, its second, a number, and dots.
type crowd struct {
	within   flow.Within
	sides    [2][]event
	messages []goka.Message

	pairsOfRuns int
}

// newCrowd has events that are out of order and have ties. None is late.
func newCrowd(r trial, keys, count int) *crowd {
	c := &crowd{within: []flow.Within{{Before: 16 * time.Second, After: 40 * time.Second}, {Windows: window.Tumbling(time.Minute)}, {Retention: 30 * time.Second}}[r.IntN(3)]}
	c.within.Grace = 10 * time.Minute
	for n := 0; n < count; {
		var values []string
		for range 1 + r.IntN([]int{4, 4, 4, 4, 90}[r.IntN(5)]) {
			second, dots := n-r.IntN(20), 0
			if r.IntN(20) == 0 {
				second -= r.IntN(400)
			}
			if r.IntN(40) == 0 {
				dots = 2000 + r.IntN(6000)
			}
			values, n = append(values, fmt.Sprint(r.pick("k", keys), " ", second, " ", n, strings.Repeat(".", dots))), n+1
		}
		c.add(r.pick("s", 8), r.IntN(2), values...)
	}
	return c
}

func timeInCrowd(value string) time.Time {
	second, _ := strconv.Atoi(strings.Fields(value)[1]) // the test has written it
	return epoch.Add(time.Duration(second) * time.Second)
}

// add puts events in one message, so that they travel in one pack.
func (c *crowd) add(key string, side int, values ...string) {
	for _, value := range values {
		c.sides[side] = append(c.sides[side], event{key, value, timeInCrowd(value)})
	}
	all := event{key, strings.Join(values, ","), timeInCrowd(values[0])}
	c.messages = append(c.messages, all.message([]goka.Stream[string]{clicks, views}[side]))
}

func briefPair(left, right string) string {
	return fmt.Sprint(strings.TrimRight(left, "."), "/", len(left), "+", strings.TrimRight(right, "."), "/", len(right))
}

func (c *crowd) app() *flow.App {
	app := flow.NewApp("app")
	keyed := func(topic goka.Stream[string]) *flow.Stream[string] {
		events := flow.FlatMap(flow.From(app, topic).Filter(notEnd), func(_, all string) []string { return strings.Split(all, ",") }, codec.String())
		return flow.Redated(events, timeInCrowd).KeyBy(func(_, value string) string { return value[:2] })
	}
	pairs := flow.JoinStreams("join", keyed(clicks), keyed(views), c.within, briefPair, codec.String())
	pairs.To(results)
	flow.CountThoseOfRuns(pairs, &c.pairsOfRuns)
	return app
}

func (c *crowd) arePartners(left, right event) bool {
	if span, byWindows := c.within.Windows.SpanOf(left.at); byWindows {
		return !right.at.Before(span.Start) && right.at.Before(span.End)
	}
	later := right.at.Sub(left.at)
	return -later <= c.within.Before+c.within.Retention && later <= c.within.After+c.within.Retention
}

// finish compares the results with a batch computation, and requires that the watermark leaves nothing stored.
func (c *crowd) finish(r trial) {
	r.t.Helper()
	r.closeAll()
	var want []string
	for _, left := range c.sides[0] {
		for _, right := range c.sides[1] {
			if key := left.value[:2]; key == right.value[:2] && c.arePartners(left, right) {
				want = append(want, fmt.Sprint(key, "=", briefPair(left.value, right.value), " at ", max(left.at.Sub(epoch), right.at.Sub(epoch))))
			}
		}
	}
	var got []string
	for _, pair := range gokatest.Records(r.Tester, results) {
		got = append(got, fmt.Sprint(pair.Key, "=", pair.Value, " at ", pair.Timestamp.Sub(epoch)))
	}
	equal(r.t, "the number of pairs", len(got), len(want))
	equal(r.t, "the pairs", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	equal(r.t, "the records that compaction leaves", len(gokatest.Values(r.Tester, joinTable)), 0)
	keys, err := gokatest.Visit(r.Tester, joinTable, func(*goka.Context[[]byte]) error { return nil })
	kafkatest.Must(r.t, err)
	equal(r.t, "the keys with a value or parts", keys, 0)
}

func TestJoinsOfKeysWithManyRecordsEqualABatch(t *testing.T) {
	for name, inRuns := range map[string]bool{"in runs": true, "singly": false} {
		t.Run(name, func(t *testing.T) {
			forSeeds(t, 8, func(t *testing.T, r trial) {
				c := newCrowd(r, 2, 1000)
				app := c.app()
				if !inRuns {
					app.Use(func(_ goka.Event, next func() error) error { return next() })
				}
				r.play(app, c.messages)
				equal(t, "some pairs come from runs", c.pairsOfRuns > 0, inRuns)
				for _, side := range storedSidesOf(t, r.Tester, "k0") {
					if side.chunks < 10 || side.records() < 50 {
						t.Fatalf("a side has too few records or chunks: %+v", side)
					}
				}
				c.finish(r)
			})
		})
	}
}

// An earlier release stored a stage's records as a graph still does, each in a part of its own.
func TestAJoinAddsChunksBesideTheSingleRecordsOfAnEarlierRelease(t *testing.T) {
	forSeeds(t, 4, func(t *testing.T, r trial) {
		c := newCrowd(r, 1, 500)
		half := len(c.messages) / 2
		r.play(c.app().Use(func(e goka.Event, next func() error) error {
			targets := &frame.HandlingOf(e).Frame.Targets
			defer func(was bool) { targets.OfApp = was }(targets.OfApp)
			targets.OfApp = false
			return next()
		}), c.messages[:half])
		for _, side := range storedSidesOf(t, r.Tester, "k0") {
			equal(t, "there are only single records", side.singles > 0 && side.chunks == 0, true)
		}
		r.Stop("app")
		r.play(c.app(), c.messages[half:])
		for _, side := range storedSidesOf(t, r.Tester, "k0") {
			equal(t, "there are both", side.singles > 0 && side.chunks > 0, true)
		}
		c.finish(r)
	})
}

// Five such records would not fit in one chunk.
func TestAJoinTakesRecordsThatAreAsLargeAsKafkaAllows(t *testing.T) {
	t.Parallel()
	r, c := trial{Tester: gokatest.New(t, gokatest.WithPartitions(1)), t: t}, crowd{within: flow.Within{Retention: time.Hour}}
	for n, side := range []int{0, 0, 0, 0, 0, 1} {
		c.add("s", side, fmt.Sprint("k0 0 ", n, strings.Repeat(".", 950_000)))
	}
	gokatest.StartApp(r.Tester, c.app())
	r.Send(c.messages...)
	c.finish(r)
}

// JoinStreams has a limit that no test can reach, so the stage has a joiner of its own.
func TestMaxBufferedCountsTheRecordsInChunks(t *testing.T) {
	const limit = 150
	forSeeds(t, 4, func(t *testing.T, r trial) {
		type state = window.JoinState[string, string]
		joiner, err := window.NewJoiner(window.Join[string, string]{
			Before: time.Minute, After: time.Minute, Grace: time.Minute, MaxBuffered: limit, OnMatch: func(goka.Event, string, string) error { return nil },
		})
		kafkatest.Must(t, err)
		var refusal error
		app := flow.NewApp("app").OnError(func(f goka.Failure) goka.Action { refusal = f.Err; return goka.Skip() })
		flow.Process("join", flow.From(app, clicks).Filter(notEnd), flow.Handler[state, string, string]{
			State: window.JoinCodec(codec.String(), codec.String()), Output: codec.String(),
			OnMessage: func(ctx *goka.Context[state], side string, _ func(string, string)) error {
				if side == "left" {
					return joiner.OnLeft(ctx, side)
				}
				return joiner.OnRight(ctx, side)
			},
			OnTimer: func(ctx *goka.Context[state], timer goka.Timer, _ func(string, string)) error {
				return joiner.OnTimer(ctx, timer)
			},
		})
		tt := gokatest.New(t, gokatest.WithPartitions(1))
		gokatest.StartApp(tt, app)
		stored := func() int {
			sides := storedSidesOf(t, tt, "k")
			equal(t, "there are chunks", sides[0].chunks > 0 && sides[1].chunks > 0, true)
			return sides[0].records() + sides[1].records()
		}
		fill := func(room int, from time.Duration) {
			send := func() { sendAt(tt, clicks, "k", joinSides[r.IntN(2)], from+time.Duration(r.IntN(60))*time.Second) }
			refusal = nil
			for range room {
				send()
			}
			kafkatest.Must(t, refusal)
			for n := 0; refusal == nil && n <= limit-room; n++ { // those that have outlasted their time make room
				send()
			}
			failsWith(t, refusal, "would have 151 records", "MaxBuffered is 150")
			equal(t, "the stored records", stored(), limit)
		}
		fill(limit, 0)

		sendAt(tt, clicks, "other", "left", 150*time.Second) // the first half of the minute is then due
		tt.Crash()
		kept := stored()
		equal(t, "some are dropped", kept < limit, true)
		fill(limit-kept, 90*time.Second)
	})
}
