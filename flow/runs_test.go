package flow_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/window"
)

var sentences = goka.NewStream("sentences", codec.String())

// wordsOf keys each word by its first letter. Those of one sentence travel in one pack.
func wordsOf(app *flow.App, in goka.Stream[string]) *flow.Stream[string] {
	words := flow.FlatMap(flow.From(app, in), func(_, text string) []string { return strings.Fields(text) }, codec.String())
	return words.KeyBy(func(_, word string) string { return word[:1] })
}

func TestAShuffleOfSmallEventsWritesFewRecords(t *testing.T) {
	const events = 100_000
	s := newSite(t)
	in, out := s.stream("in", 8), s.stream("out", 8)
	var messages []goka.Message
	for n := range events {
		messages = append(messages, in.Message(strconv.Itoa(n), strconv.Itoa(n%5000)))
	}
	s.send(messages...)
	app := flow.NewApp(s.name)
	flow.Count("counts", flow.From(app, in).KeyBy(byValue)).Updates().Filter(func(_ string, n int64) bool { return n == events/5000 }).
		To(goka.NewStream(out.Name(), codec.Int64()))
	s.start(app, goka.WithCommitInterval(time.Hour)).until("all are counted", func() bool { return len(s.Read(out.Name())) == 5000 })

	packs, packed := s.Read(s.name+".counts.in"), 0
	for _, r := range packs {
		count := 1
		if i := slices.IndexFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == record.PackHeader }); i >= 0 {
			count, _ = strconv.Atoi(string(r.Headers[i].Value))
		}
		packed += count
	}
	equal(t, "the events in the inbox", packed, events)
	if t.Logf("%d events travel in %d records", packed, len(packs)); len(packs) >= events/20 {
		t.Error("those are too many")
	}
}

func TestEventsAreMergedOnlyWhereNoStepCanTell(t *testing.T) {
	type counts = *flow.Table[int64]
	out := goka.NewTable("out", codec.Int64())
	sum := func(a, b int64) int64 { return a + b }
	for name, c := range map[string]struct {
		then func(*flow.App, counts)
		want topology.Merging
	}{
		"nothing":         {func(*flow.App, counts) {}, topology.Combined},
		"Throttle and To": {func(_ *flow.App, c counts) { c.Throttle("calm", time.Second).To(out) }, topology.Combined},
		"Store and Regroup": {func(_ *flow.App, c counts) {
			flow.Regroup("sums", c.Store("rows"), func(string, int64) string { return "" }, sum, sum, codec.Int64())
		}, topology.Combined},
		"a join by foreign key": {func(_ *flow.App, c counts) {
			flow.JoinForeign("pairs", c, c, func(key string, _ int64) string { return key }, sum, codec.Int64())
		}, topology.Combined},
		"a step under a policy": {func(app *flow.App, c counts) {
			app.OnError(func(goka.Failure) goka.Action { return goka.Skip() })
			c.Store("rows")
		}, topology.ByKey},
		"To":           {func(_ *flow.App, c counts) { c.To(out) }, topology.InOrder},
		"Store and To": {func(_ *flow.App, c counts) { c.Unchain().Store("rows").To(out) }, topology.InOrder},
		"Updates":      {func(_ *flow.App, c counts) { c.Updates() }, topology.InOrder},
		"Changes":      {func(_ *flow.App, c counts) { flow.Changes("changes", c) }, topology.InOrder},
		"Expire":       {func(_ *flow.App, c counts) { c.Store("rows", flow.Expire(time.Hour)) }, topology.InOrder},
		"a join with a stream": {func(app *flow.App, c counts) {
			flow.JoinStreamTable("met", flow.From(app, goka.NewStream("other", codec.Int64())), c, sum, codec.Int64())
		}, topology.InOrder},
		"middleware": {func(app *flow.App, _ counts) {
			app.Use(func(_ goka.Event, next func() error) error { return next() })
		}, topology.InOrder},
	} {
		app := flow.NewApp("app")
		c.then(app, flow.Count("counts", wordsOf(app, sentences)))
		whole, err := topology.Of(app)
		kafkatest.Must(t, err)
		equal(t, name, whole.Place(nil).Inlet("app.counts.in").Takes.Merging, c.want)
	}
}

// A spelling is an aggregate that its codec does not give back as it was.
type spelling struct {
	Letters string
	calls   int
}

func spell(s spelling, word string) spelling {
	return spelling{fmt.Sprint(s.Letters, s.calls, word), s.calls + 1}
}

// Middleware sees each event, so with it nothing is merged.
func TestMergingChangesNoRowTimeOrHeader(t *testing.T) {
	forSeeds(t, 6, func(t *testing.T, r trial) {
		var messages []goka.Message
		for n := range 30 {
			var text string
			for range r.IntN(12) {
				text += r.pick(string(rune('a'+r.IntN(3))), 4) + " "
			}
			at := r.Now().Add(time.Duration(n-r.IntN(4)-100) * time.Minute)
			messages = append(messages, sentences.Message("k", text).WithTimestamp(at).WithHeader("number", fmt.Append(nil, n)))
		}
		merged, mergedCalls := lastResults(t, messages, false)
		single, singleCalls := lastResults(t, messages, true)
		equal(t, "the results", merged, single)
		equal(t, "some changes were merged", mergedCalls < singleCalls, true)
	})
}

// lastResults also counts the changes that the stages have passed on.
func lastResults(t *testing.T, backlog []goka.Message, withMiddleware bool) (results map[string]string, changes int) {
	tt, app := gokatest.New(t, gokatest.WithPartitions(1)), flow.NewApp("app")
	if withMiddleware {
		app.Use(func(_ goka.Event, next func() error) error { return next() })
	}
	words, itself := wordsOf(app, sentences), func(word string) string { return word }
	show := func(_ string, row any) string { changes++; return fmt.Sprint(row) }
	tables := map[string]*flow.Table[string]{
		"count":    mappedBy(flow.Count("count", words), show),
		"distinct": mappedBy(flow.CountDistinct("distinct", words, itself), show),
		"top":      mappedBy(flow.TopEvents("top", words, 2, flow.Highest(itself).WithTies()), show),
		"joined":   mappedBy(flow.Reduce("joined", words, concat), show),
		"spelling": flow.MapTable(flow.Aggregate("spelling", words, spell, codec.JSON[spelling]()), func(_ string, s spelling) string { return s.Letters }, codec.String()),
	}
	for name, table := range tables {
		table.Throttle("calm-"+name, time.Second).To(goka.NewTable(name, codec.String()))
	}
	hopping := window.Aggregation[string, spelling]{Windows: window.Hopping(4*time.Minute, 2*time.Minute), Grace: 5 * time.Minute, Add: spell}
	closed := flow.AggregateWindows("windows", words, hopping, codec.JSON[spelling]()).Final
	flow.Map(closed, func(_ string, r window.Result[spelling]) string { return r.Value.Letters }, codec.String()).To(goka.NewStream("windows", codec.String()))
	tt.Send(backlog...)
	gokatest.StartApp(tt, app)
	tt.Advance(time.Minute)

	results = map[string]string{}
	for name := range maps.Keys(tables) {
		for _, r := range gokatest.Records(tt, goka.NewTable(name, codec.String())) {
			results[name+" "+r.Key] = fmt.Sprint(r.Value, r.Headers)
		}
	}
	for _, r := range gokatest.Records(tt, goka.NewStream("windows", codec.String())) {
		results[fmt.Sprint("windows ", r.Key, r.Timestamp.Unix())] = r.Value
	}
	return results, changes
}

func mappedBy[T any](t *flow.Table[T], show func(string, any) string) *flow.Table[string] {
	return flow.MapTable(t, func(key string, row T) string { return show(key, row) }, codec.String())
}

func TestAFailureInARunIsThatOfItsEventAlone(t *testing.T) {
	letters := goka.NewStream("letters", codec.Bytes())
	build := func() (*flow.App, goka.Table[string]) {
		app := flow.NewApp("app")
		return app, flow.Aggregate("joined", wordsOf(app, sentences), func(all, word string) string {
			if word == "awful" {
				panic("an awful word")
			}
			return all + word
		}, codec.String()).Topic()
	}
	sentence := sentences.Message("k", "a1 b1 a2 awful a3")

	tt := gokatest.New(t, gokatest.WithPartitions(1))
	app, joined := build()
	gokatest.StartApp(tt, app.OnError(func(goka.Failure) goka.Action { return goka.DeadLetter(letters) }, letters))
	tt.Send(sentence)
	equal(t, "the rows", gokatest.Values(tt, joined), map[string]string{"a": "a1a2a3", "b": "b1"})
	dead := gokatest.Records(tt, letters)
	equal(t, "the dead letters", len(dead), 1)
	equal(t, "its event", []string{string(dead[0].Value), dead[0].Headers["goka-source-offset"], dead[0].Headers["goka-source-index"]}, []string{"awful", "0", "2"})

	tt = gokatest.New(t, gokatest.WithPartitions(1))
	app, _ = build()
	gokatest.StartApp(tt, app)
	failsWith(t, tt.Try(sentence), "topic app.joined.in partition 0 offset 0", "index 2 of its pack", "an awful word")
}

func TestALargeEventKeepsItsPlaceAmongPackedOnes(t *testing.T) {
	tt, app, out := gokatest.New(t), flow.NewApp("app"), goka.NewStream("out", codec.String())
	wordsOf(app, sentences).ToTable("last").Updates().To(out)
	gokatest.StartApp(tt, app)
	var words, got []string
	for n := range 60 {
		words = append(words, "w"+strconv.Itoa(n)+strings.Repeat(".", []int{0, 10, 3000, 3000, 10_000}[n%5]*(n%3)))
	}
	tt.Send(sentences.Message("k", strings.Join(words, " ")))
	for _, r := range gokatest.Records(tt, out) {
		got = append(got, r.Value)
	}
	equal(t, "they are in order", slices.Equal(got, words), true)
}

func TestADamagedPackStopsTheAppUnderAnyPolicy(t *testing.T) {
	tt, app := gokatest.New(t), flow.NewApp("app").OnError(func(goka.Failure) goka.Action { return goka.Skip() })
	flow.Count("counts", wordsOf(app, sentences))
	gokatest.StartApp(tt, app)
	inbox := goka.NewStream("app.counts.in", codec.String())
	failsWith(t, tt.Try(inbox.Message("k", "\x07").WithHeader(record.PackHeader, []byte("2"))), "app.counts.in", "pack of events has format version 7")
}

var partners = goka.NewStream("partners", codec.String())

// metWords is a join whose left side comes in runs. Each word of the letter a has one result, once [startMeeting] has run.
func metWords(app *flow.App) *flow.Stream[string] {
	return flow.JoinStreams("met", wordsOf(app, sentences), flow.From(app, partners), flow.Within{Before: time.Hour, After: time.Hour},
		func(word, _ string) string { return word }, codec.String())
}

func startMeeting(t *testing.T, app *flow.App) *gokatest.Tester {
	tt := gokatest.New(t, gokatest.WithPartitions(1))
	gokatest.StartApp(tt, app)
	tt.Send(partners.Message("a", "partner"))
	return tt
}

func TestAFailureBehindARunIsThatOfOneEvent(t *testing.T) {
	app, calls, failures := flow.NewApp("app"), 0, 0
	lengths := flow.Aggregate("lengths", metWords(app), func(n int64, _ string) int64 {
		if calls++; calls%50 == 0 {
			panic("busy")
		}
		return n + 1
	}, codec.Int64())
	out := goka.NewTable("out", codec.Int64())
	lengths.To(out)
	app.OnError(func(f goka.Failure) goka.Action {
		failures++
		equal(t, "the attempt that has failed", f.Attempt, 1)
		return goka.Retry(0)
	})
	tt := startMeeting(t, app)
	tt.Send(sentences.Message("k", strings.Repeat("a ", 120)))
	equal(t, "the failures that the policy hears of", failures, 2)
	equal(t, "the count", gokatest.Values(tt, out), map[string]int64{"a": 120})
}

func TestAJoinTakesNoRunsWhereAnIDCouldShowThem(t *testing.T) {
	for want, processed := range map[topology.Merging]bool{topology.ByKey: false, topology.InOrder: true} {
		app, text := flow.NewApp("app"), codec.String()
		if rows := flow.Count("counts", metWords(app)).Updates(); processed {
			flow.Process("save", rows, flow.Handler[string, int64, string]{State: text, Output: text,
				OnMessage: func(*goka.Context[string], int64, func(string, string)) error { return nil }})
		}
		whole, err := topology.Of(app)
		kafkatest.Must(t, err)
		equal(t, "the merging", whole.Place(nil).Inlet("app.met.left").Takes.Merging, want)
	}
}

// A large event is a record of its own, between the packs that a round makes anew.
func TestAKeysEventsStayInOrderWhateverTheirSize(t *testing.T) {
	app, out := flow.NewApp("app"), goka.NewTable("out", codec.String())
	flow.Aggregate("marks", wordsOf(app, sentences), func(marks, word string) string { return marks + word[1:2] }, codec.String()).
		Throttle("calm", time.Second).To(out)
	tt, large := gokatest.New(t, gokatest.WithPartitions(1)), strings.Repeat(".", 5000)
	gokatest.StartApp(tt, app)
	tt.Send(sentences.Message("k", "a1 b1 a2 a3"+large+" b2 a4 b3"+large+" a5"+large+" a6"))
	tt.Advance(2 * time.Second)
	equal(t, "the marks", gokatest.Values(tt, out), map[string]string{"a": "123456", "b": "123"})
}

func TestEachLateEventOfARunIsCounted(t *testing.T) {
	s := newSite(t)
	in, out, app := s.stream("in", 1), s.stream("out", 1), flow.NewApp(s.name)
	counts := flow.AggregateWindows("counts", wordsOf(app, in), window.Count[string](window.Tumbling(time.Minute), 0), codec.Int64()).Final
	flow.Map(counts, func(_ string, r window.Result[int64]) string { return fmt.Sprint(r.Value) }, codec.String()).To(out)
	running := s.start(app)
	s.send(event{"k", "a1 a2", epoch}.message(in), event{"k", "b", epoch.Add(time.Hour)}.message(in))
	running.until("the first window is closed", func() bool { return len(s.values(out)) > 0 })
	s.send(event{"k", "a3 a4 a5", epoch}.message(in))
	running.caughtUp().stop()
	equal(t, "the counts", s.values(out), []string{"2"})
	late := 0
	for _, found := range regexp.MustCompile(`counts\.in count=(\d+)`).FindAllStringSubmatch(fmt.Sprint(running.log), -1) {
		count, _ := strconv.Atoi(found[1])
		late += count
	}
	equal(t, "the late events in the log", late, 3)
}
