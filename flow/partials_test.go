package flow_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/window"
)

// travelled counts the events in an inbox.
func travelled(tt *gokatest.Tester, inbox string) (events int) {
	for _, r := range gokatest.Records(tt, goka.NewStream(inbox, codec.Bytes())) {
		packed, _ := strconv.Atoi(r.Headers[record.PackHeader])
		events += max(packed, 1)
	}
	return events
}

func TestReduceStartsFromAKeysFirstEventAndMergesBeforeTheTrip(t *testing.T) {
	tt, app := gokatest.New(t, gokatest.WithPartitions(1)), flow.NewApp("app")
	lengths := flow.Map(wordsOf(app, sentences), func(_, word string) int64 { return int64(len(word)) }, codec.Int64())
	shortest, joined := flow.Reduce("shortest", lengths, func(a, b int64) int64 { return min(a, b) }), flow.Reduce("joined", wordsFrom(lengths), concat)
	gokatest.StartApp(tt, app)
	tt.Send(sentences.Message("k", "apple bee at banana ant"))
	tt.Send(sentences.Message("k", "acorn"))
	equal(t, "the shortest", gokatest.Values(tt, shortest.Topic()), map[string]int64{"a": 2, "b": 3})
	equal(t, "the lengths in order", gokatest.Values(tt, joined.Topic()), map[string]string{"a": "5235", "b": "36"})
	equal(t, "the events that have travelled", travelled(tt, "app.joined.in"), 3)
}

func wordsFrom(numbers *flow.Stream[int64]) *flow.Stream[string] {
	return flow.Map(numbers, func(_ string, n int64) string { return fmt.Sprint(n) }, codec.String())
}

func TestMergedEventsStayWithinARecordAndInOrder(t *testing.T) {
	tt, app := gokatest.New(t, gokatest.WithPartitions(1)), flow.NewApp("app")
	joined := flow.Reduce("joined", wordsOf(app, sentences), concat)
	gokatest.StartApp(tt, app)
	var words []string
	for n := range 40 {
		words = append(words, "a"+strconv.Itoa(n)+strings.Repeat(".", []int{0, 3000, 10, 40_000}[n%4]))
	}
	tt.Send(sentences.Message("k", strings.Join(words, " ")))
	equal(t, "the row is right", gokatest.Values(tt, joined.Topic())["a"] == strings.Join(words, ""), true)
	equal(t, "the events that have travelled", travelled(tt, "app.joined.in"), 20)
}

func TestAMergeThatFailsBeforeTheTripFailsInItsStage(t *testing.T) {
	for cause, merge := range map[string]func(a, b float64) float64{
		"no sum":            func(float64, float64) float64 { panic("no sum") },
		"unsupported value": func(float64, float64) float64 { return math.Inf(1) },
	} {
		tt, app := gokatest.New(t, gokatest.WithPartitions(1)), flow.NewApp("app")
		flow.Reduce("sums", flow.Map(wordsOf(app, sentences), func(string, string) float64 { return 1 }, codec.JSON[float64]()), merge)
		gokatest.StartApp(tt, app)
		failsWith(t, tt.Try(sentences.Message("k", "a1 a2 a3")), "topic app.sums.in partition 0 offset 0", "index 1 of its pack", cause)
	}
}

func TestUnderAPolicyReduceSkipsOnlyTheEventThatFails(t *testing.T) {
	tt, app := gokatest.New(t, gokatest.WithPartitions(1)), flow.NewApp("app").OnError(func(goka.Failure) goka.Action { return goka.Skip() })
	joined := flow.Reduce("joined", wordsOf(app, sentences), func(earlier, later string) string {
		if len(earlier+later) > 8 {
			panic("too long")
		}
		return earlier + later
	})
	gokatest.StartApp(tt, app)
	tt.Send(sentences.Message("k", "a1 a2 a3"))
	tt.Send(sentences.Message("k", "a444 a5"))
	equal(t, "the row", gokatest.Values(tt, joined.Topic()), map[string]string{"a": "a1a2a3a5"})
}

func TestOnlyEventsThatCouldLeadTravel(t *testing.T) {
	tt, app, out := gokatest.New(t, gokatest.WithPartitions(1)), flow.NewApp("app"), goka.NewStream("out", codec.String())
	words, byDigit := wordsOf(app, sentences), flow.Highest(func(word string) string { return word[1:2] }).WithTies()
	top := flow.TopEvents("top", words, 2, byDigit)
	hourly := flow.TopWindows("hourly", words, window.Tumbling(time.Hour), 0, 1, byDigit).Final
	flow.Map(hourly, func(_ string, r window.Result[[]string]) string { return fmt.Sprint(r.Value) }, codec.String()).To(out)
	gokatest.StartApp(tt, app)
	tt.Send(sentences.Message("k", "a5 a7 a1 a6 a5 a6y a2 a7x").WithTimestamp(tt.Now().Add(-2 * time.Hour)))
	tt.Send(sentences.Message("k", "b0"))
	equal(t, "the leaders", gokatest.Values(tt, top.Topic())["a"], []string{"a7", "a7x"})
	equal(t, "those of the hour", history(tt, out), []string{"a=[a7 a7x]"})
	equal(t, "the events that have travelled", []int{travelled(tt, "app.top.in"), travelled(tt, "app.hourly.in")}, []int{6, 4})
}
