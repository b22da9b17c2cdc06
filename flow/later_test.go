package flow_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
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
)

// keyIn returns a key that belongs to a partition.
func keyIn(partition, partitions int32) string {
	for i := 0; ; i++ {
		if key := fmt.Sprint("k", i); kafkatest.Keyed("", partitions, key, "").Partition == partition {
			return key
		}
	}
}

// keptKeys returns those of which a stage's changelog holds anything, be it only a remembered deletion.
func keptKeys(tt *gokatest.Tester, stage string) []string {
	kept := map[string]bool{}
	for _, r := range gokatest.Records(tt, goka.NewTable("app."+stage+".table", codec.Bytes())) {
		if stamp, _ := record.ParseStamp([]byte(r.Headers[record.StampHeader])); !r.Null || stamp.Absent {
			kept[r.Key] = true
		} else {
			delete(kept, r.Key)
		}
	}
	return slices.Sorted(maps.Keys(kept))
}

func firstLetter(_, value string) string { return value[:1] }

func TestToTableKeepsTheLaterEventOfTwoPartitions(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t, gokatest.WithPartitions(2))
	latest := flow.From(app, clicks).KeyBy(firstLetter).ToTable("latest")
	latest.To(rows)
	send := func(partition int32, value string, at time.Duration) {
		tt.Send(event{keyIn(partition, 2), value, epoch.Add(at)}.message(clicks))
	}
	send(0, "a later", time.Hour)
	send(1, "a earlier", 0)
	gokatest.StartApp(tt, app)
	equal(t, "the changes", history(tt, rows), []string{"a=a later"})

	send(0, "a by its offset", time.Minute)
	send(1, "a before the one that was replaced", 30*time.Minute)
	tt.Crash()
	send(1, "a at the same time", time.Hour)
	equal(t, "the changes", history(tt, rows), []string{"a=a later", "a=a by its offset", "a=a at the same time"})
	equal(t, "the view", viewed(t, tt, latest.Topic()), map[string]string{"a": "a at the same time"})

	tt.Send(clicks.Message(keyIn(0, 2), "a from the future").WithTimestamp(tt.Now().AddDate(1, 0, 0)))
	send(0, "a corrected", 2*time.Hour)
	send(1, "a last", 3*time.Hour)
	equal(t, "the view after a wrong time", viewed(t, tt, latest.Topic()), map[string]string{"a": "a last"})
	for _, r := range gokatest.Records(tt, rows) {
		equal(t, "an output's headers", r.Headers, map[string]string{})
	}
}

func TestToTableKeepsTheLastOfWhatAStageHasSummedUp(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t, gokatest.WithPartitions(2))
	counts := flow.Count("counts", flow.From(app, clicks).KeyBy(byValue)).Updates()
	chained, apart := counts.ToTable("chained"), counts.KeyBy(func(key string, _ int64) string { return key }).ToTable("apart")
	gokatest.StartApp(tt, app)
	tt.Send(event{keyIn(0, 2), "a", epoch.Add(time.Hour)}.message(clicks), event{keyIn(1, 2), "a", epoch}.message(clicks))
	equal(t, "chained", viewed(t, tt, chained.Topic()), map[string]int64{"a": 2})
	equal(t, "behind a trip", viewed(t, tt, apart.Topic()), map[string]int64{"a": 2})
}

func isCancelled(_, value string) bool { return value[len(value)-1]%3 == 0 }

func TestAStreamDeletesRowsAlsoFromLaterStages(t *testing.T) {
	t.Parallel()
	cancellations := goka.NewStream("cancellations", codec.Int64())
	app, tt := flow.NewApp("app"), gokatest.New(t, gokatest.WithPartitions(1))
	open := flow.From(app, clicks).ToTable("open", flow.DeleteOn(flow.From(app, cancellations)), flow.Expire(oneDay))
	open.Store("stored").To(rows)
	gokatest.StartApp(tt, app)
	cancel := func(key string, at time.Duration) {
		tt.Send(cancellations.Message(key, 1).WithTimestamp(epoch.Add(at)))
	}

	cancel("overtaken", time.Hour)
	for _, key := range []string{"overtaken", "cancelled", "renewed"} {
		tt.Send(event{key, "v", epoch.Add(time.Minute)}.message(clicks))
	}
	cancel("cancelled", time.Hour)
	cancel("renewed", time.Second)
	equal(t, "the changes", history(tt, rows), []string{"cancelled=v", "renewed=v", "cancelled"})

	tt.Send(event{"last", "v", epoch.Add(2 * oneDay)}.message(clicks))
	cancel("unknown", 2*oneDay)
	tt.Send(event{"last", "v", epoch.Add(2*oneDay + time.Hour)}.message(clicks))
	tt.Advance(3 * time.Minute)
	equal(t, "the keys that are kept", [][]string{keptKeys(tt, "open"), keptKeys(tt, "stored")}, [][]string{{"last"}, {"last"}})
}

func TestOnlyToTableTakesDeletions(t *testing.T) {
	t.Parallel()
	app := flow.NewApp("app")
	flow.Count("counts", flow.From(app, clicks), flow.DeleteOn(flow.From(app, views)))
	_, err := flow.NewProcessor([]string{"unused"}, app)
	failsWith(t, err, "stage counts was given DeleteOn, which only ToTable takes")
}

func TestTheLatestEventsOfAllPartitionsEqualABatch(t *testing.T) {
	forSeeds(t, 24, func(t *testing.T, r trial) {
		app, messages, want := flow.NewApp("app"), []goka.Message{}, map[string]string{}
		for i, e := range r.events(120, time.Hour) {
			e.value = fmt.Sprint(r.IntN(9), " ", i)
			messages, want[e.value[:1]] = append(messages, e.message([]goka.Stream[string]{clicks, views}[r.IntN(2)])), e.value
		}
		events := flow.From(app, clicks).Merge(flow.From(app, views))
		switch mixed := events.KeyBy(func(_, value string) string { return value[len(value)-1:] }); r.IntN(4) { // a stage on the way
		case 0:
			events = flow.LeftJoinStreamTable("joined", mixed, flow.FromTable(app, regions), func(value string, _ *string) string { return value }, codec.String())
		case 1:
			events = mixed.DedupBy("fresh", time.Hour, func(value string) string { return value })
		case 2:
			events = flow.MapAsync("called", mixed, 4, func(_ context.Context, _, value string) (string, error) { return value, nil }, codec.String())
		}
		cancelled, others := events.KeyBy(firstLetter).Split(isCancelled)
		latest := others.ToTable("latest", flow.DeleteOn(cancelled))
		r.play(app, messages)
		maps.DeleteFunc(want, isCancelled)
		equal(t, "the rows", viewed(t, r.Tester, latest.Topic()), want)
	})
}

// A placedRow is the latest record of a key in one partition. Its value is empty for a deletion.
type placedRow struct {
	value string
	at    time.Time
}

// asAView returns a key's value, given its latest records in its home and in another partition.
func asAView(home, stray placedRow) string {
	if stray.at.After(home.at) && (stray.value != "" || home.value == "") {
		return stray.value
	}
	return home.value
}

// strays has another partitioner, and so puts rows outside their homes, as a writer does that has not seen the topic grow.
var strays = goka.NewTable(regions.Name(), codec.String(), goka.PartitionedBy(goka.SaramaPartitioner))

func TestRowsInSeveralPartitionsEqualABatch(t *testing.T) {
	forSeeds(t, 24, func(t *testing.T, r trial) {
		app, text := flow.NewApp("app"), codec.String()
		source, others := flow.FromTable(app, regions), flow.FromTable(app, rows)
		passes := func(_, value string) bool { return !strings.HasSuffix(value, "0") }
		after := func(_ string, c flow.Change[string]) string { return *cmp.Or(c.After, new("")) }
		tables := map[string]*flow.Table[string]{
			"stored":    source.Store("stored"),
			"changes":   flow.Map(flow.Changes("changes", source), after, text).ToTable("last").Filter(func(_, v string) bool { return v != "" }).Store("changed"),
			"by key":    flow.JoinTables("by-key", others, source, func(_, value string) string { return value }, text),
			"throttled": source.Throttle("throttled", time.Second),
			"new keys":  source.KeyBy("new-keys", func(key, _ string) string { return key }),
			"left":      flow.JoinForeign("left", source, others, func(key, _ string) string { return key }, func(value, _ string) string { return value }, text),
			"right":     flow.JoinForeign("right", others, source, func(key, _ string) string { return key }, func(_, value string) string { return value }, text),
			"regrouped": flow.Regroup("regrouped", source, func(key, _ string) string { return key },
				func(_, value string) string { return value }, func(_, _ string) string { return "" }, text),
		}
		filtered := source.Filter(passes).Store("filtered")

		var messages []goka.Message
		latest, at := map[string]*[2]placedRow{}, epoch
		for i := range 12 {
			messages, latest[fmt.Sprint("k", i)] = append(messages, rows.Message(fmt.Sprint("k", i), "").WithTimestamp(epoch)), new([2]placedRow)
		}
		for i := range 70 {
			key, writer, row := r.pick("k", 12), r.IntN(2), placedRow{fmt.Sprint("v", i), at.Add(time.Second)}
			if at = row.at; r.IntN(3) == 0 {
				row.value = ""
			}
			topic := []goka.Table[string]{regions, strays}[writer]
			m := topic.Message(key, row.value)
			if row.value == "" {
				m = topic.Tombstone(key)
			}
			if home, _ := record.Murmur2.Partition([]byte(key), r.partitions()); !record.FNV1a.Allows([]byte(key), home, r.partitions()) {
				latest[key][writer] = row
			} else {
				latest[key][0] = row
			}
			messages = append(messages, m.WithTimestamp(at))
		}
		r.play(app, messages)
		r.Advance(time.Minute)

		want := map[string]string{}
		for key, both := range latest {
			if value := asAView(both[0], both[1]); value != "" {
				want[key] = value
			}
		}
		for name, table := range tables {
			equal(t, name, viewed(t, r.Tester, table.Topic()), want)
		}
		maps.DeleteFunc(want, func(key, value string) bool { return !passes(key, value) })
		equal(t, "filtered", viewed(t, r.Tester, filtered.Topic()), want)
	})
}

func (r trial) partitions() int32 {
	for n := int32(4); ; n-- { // as many as forSeeds may choose
		r.Send(goka.NewStream("probe", codec.String()).Message(keyIn(n-1, n), ""))
		if all := gokatest.Records(r.Tester, goka.NewStream("probe", codec.String())); all[len(all)-1].Partition == n-1 {
			return n
		}
	}
}

func TestADeletionIsRememberedUntilTheWatermarkHasPassedIt(t *testing.T) {
	t.Parallel()
	app, tt := flow.NewApp("app"), gokatest.New(t, gokatest.WithPartitions(4))
	stored := flow.FromTable(app, regions).Store("stored")
	stored.To(rows)
	gokatest.StartApp(tt, app)
	const key = "k1"
	tt.Send(regions.Tombstone(key).WithTimestamp(epoch.Add(time.Hour)))
	tt.Crash()
	tt.Send(strays.Message(key, "old").WithTimestamp(epoch))
	if both := gokatest.Records(tt, regions); both[0].Partition == both[1].Partition {
		t.Fatal("the records are in one partition")
	}
	equal(t, "the view", viewed(t, tt, stored.Topic()), map[string]string{})
	equal(t, "the changes", history(tt, rows), nil)
	equal(t, "what is kept while partitions lag", keptKeys(tt, "stored"), []string{key})

	tt.Send(regions.Message("other", "north").WithTimestamp(epoch.Add(2 * time.Hour)))
	tt.Advance(3 * time.Minute)
	equal(t, "what is kept in the end", keptKeys(tt, "stored"), []string{"other"})
}

// The keys' earlier changes are in one partition, and their later ones in another.
func TestEventsMeetTheRowsOfTheirTimesInATableThatHasGrown(t *testing.T) {
	for seed := range uint64(24) {
		r := trial{gokatest.New(t, gokatest.WithPartitions(4), gokatest.WithShuffledDelivery(seed)), rand.New(rand.NewPCG(seed, 1)), t}
		app, asOf, byRow := flow.NewApp("app"), seed&1 != 0, seed&2 != 0
		var options []flow.SourceOption
		var writtenAfter time.Duration
		if byRow {
			options, writtenAfter = append(options, flow.RowTime(validFrom)), 10*time.Minute
		}
		if events, table := flow.From(app, clicks), flow.FromTable(app, regions, options...); asOf {
			flow.LeftJoinAsOf("join", events, table, flow.AsOf{Retention: time.Hour}, leftPair, codec.String()).To(results)
		} else {
			flow.LeftJoinStreamTable("join", events, table, leftPair, codec.String()).To(results)
		}
		var messages []goka.Message
		var want []string
		for k := range 10 {
			key, grownAt := fmt.Sprint("k", k), 1+r.IntN(4)
			for i := range 6 {
				topic, row, at := regions, new(fmt.Sprint("v@", i*3600)), epoch.Add(time.Duration(i)*time.Hour)
				if i < grownAt {
					topic = strays
				}
				m := topic.Message(key, *row).WithTimestamp(at.Add(writtenAfter))
				if i > 0 && r.IntN(3) == 0 && !strings.Contains(want[len(want)-1], "-") {
					m, row = topic.Tombstone(key).WithTimestamp(at), nil
				}
				messages = append(messages, m, event{key, fmt.Sprint(i), at.Add(time.Minute)}.message(clicks))
				want = append(want, key+"="+leftPair(i, row))
			}
		}
		r.Send(messages...)
		gokatest.StartApp(r.Tester, app)
		equal(t, fmt.Sprint("the results of seed ", seed), slices.Sorted(slices.Values(history(r.Tester, results))), want)
	}
}

func TestAnOvertakenRowDoesNotHideOneThatIsDatedAhead(t *testing.T) {
	app, tt := flow.NewApp("app"), gokatest.New(t, gokatest.WithPartitions(4), gokatest.WithStartTime(atSecond(100)))
	flow.LeftJoinStreamTable("join", flow.From(app, clicks), flow.FromTable(app, regions, flow.RowTime(validFrom)), leftPair, codec.String()).To(results)
	gokatest.StartApp(tt, app)
	const key = "k1"
	tt.Send(regionAt(key, "new@9000", 100))
	tt.Send(strays.Message(key, "old@0").WithTimestamp(epoch), clickAt(key, 90), clickAt(key, 110))
	equal(t, "the results", history(tt, results), []string{"k1=90+old@0", "k1=110+new@9000"})
}

func TestAJoinRemembersADeletionThatItsStreamHasPassed(t *testing.T) {
	t.Parallel()
	tt := gokatest.New(t, gokatest.WithPartitions(4))
	gokatest.StartApp(tt, clicksWithRegions())
	const key = "k1"
	tt.Send(clickAt(key, 100))
	tt.Advance(3 * time.Minute)
	tt.Send(regionAt(key, "", 50), clickAt(key, 200))
	tt.Advance(time.Hour)
	tt.Send(strays.Message(key, "old").WithTimestamp(epoch), clickAt(key, 300))
	equal(t, "the results", history(tt, results), []string{"k1=100+-", "k1=200+-", "k1=300+-"})
	tt.Advance(oneDay)
	equal(t, "what is kept in the end", keptKeys(tt, "join"), nil)
}

var copiesAGrownTable = newService("grown", func(app *flow.App, names siteNames) {
	source := flow.FromTable(app, names.table("source"))
	source.Store("stored").To(names.table("copy"))
	flow.MapTable(flow.Regroup("sizes", source, firstLetter, func(n int64, _ string) int64 { return n + 1 }, func(n int64, _ string) int64 { return n - 1 }, codec.Int64()),
		func(_ string, n int64) string { return fmt.Sprint(n) }, codec.String()).To(names.table("sizes"))
})

func TestATableThatHasGrownIsReadAsAViewReadsIt(t *testing.T) {
	const keys = 20_000
	s := newSite(t)
	source, copied, sizes := s.table("source", 4), s.table("copy", 1), s.table("sizes", 1)
	write := func(partitions int32, first, end int, valueOf func(i int) string) {
		var records []*kgo.Record
		for i := first; i < end; i++ {
			records = append(records, kafkatest.Keyed(source.Name(), partitions, fmt.Sprint("key-", i), valueOf(i)))
			if valueOf(i) == "" {
				records[len(records)-1].Value = nil
			}
		}
		s.Produce(records...)
	}
	changed := func(i int) string { return []string{"", "new"}[i%2] }
	write(4, 0, keys, func(int) string { return "old" })
	s.Grow(source.Name(), 6)
	write(6, 0, keys/2, changed)

	pair := s.launch(copiesAGrownTable)
	pair.until("some rows are copied", func() bool { return s.Ends(copied.Name())[0] > 0 })
	pair.kill(0, func() {
		write(6, keys/2, keys, changed)
		if s.Lag(s.name, source.Name()) == 0 {
			t.Error("nothing was left to do after the kill")
		}
	})
	pair.caughtUp()

	view, err := goka.NewView(s.Brokers, source, goka.WithStateDir(t.TempDir()), goka.WithLogger(slog.New(slog.DiscardHandler)))
	kafkatest.Must(t, err)
	ended := make(chan error)
	go func() { ended <- view.Run(t.Context()) }()
	t.Cleanup(func() { <-ended })
	kafkatest.Must(t, view.CatchUp(t.Context()))
	got, wrong, viewed := s.Table(copied.Name()), 0, 0
	for entry, err := range view.All() {
		kafkatest.Must(t, err)
		if viewed++; got[entry.Key] != entry.Value {
			wrong++
		}
	}
	equal(t, "the view's rows, the copy's, and the wrong ones", []int{viewed, len(got), wrong}, []int{keys / 2, keys / 2, 0})
	equal(t, "the sizes", s.Table(sizes.Name()), map[string]string{"n": fmt.Sprint(keys / 2)})
}

var keepsLatestEvents = newService("latest", func(app *flow.App, names siteNames) {
	flow.From(app, names.stream("events")).KeyBy(func(_, value string) string { return strings.Fields(value)[0] }).ToTable("latest").To(names.table("copy"))
})

// Each partition has later events first, and then the earlier ones of other keys. So most earlier ones arrive last.
func TestABacklogOfEventsUnderNewKeysLeavesTheLaterOnes(t *testing.T) {
	const keys = 10_000
	s := newSite(t)
	events, copied := s.stream("events", 2), s.table("copy", 1)
	want := map[string]string{}
	write := func(first, end int, isLater bool) {
		var records []*kgo.Record
		for i := first; i < end; i++ {
			key := fmt.Sprint("key-", i)
			r := kafkatest.Record(events.Name(), int32(i%2), "any", key+" earlier")
			if r.Timestamp = epoch; isLater {
				r = kafkatest.Record(events.Name(), int32(1-i%2), "any", key+" later")
				r.Timestamp, want[key] = epoch.Add(time.Hour), key+" later"
			}
			records = append(records, r)
		}
		s.Produce(records...)
	}
	write(0, keys, true)
	write(0, keys/2, false)
	pair := s.launch(keepsLatestEvents)
	pair.until("some rows are copied", func() bool { return s.Ends(copied.Name())[0] > 0 })
	pair.kill(1, func() { write(keys/2, keys, false) })
	pair.caughtUp()
	got := s.Table(copied.Name())
	maps.DeleteFunc(want, func(key, value string) bool { return got[key] == value })
	equal(t, "the rows, and the wrong ones", []int{len(got), len(want)}, []int{keys, 0})
}

// No stage of the app has timers, so nothing else needs its watermarks.
func TestADeletionBehindATripLeavesATombstoneOnceAllPartitionsHavePassedIt(t *testing.T) {
	s := newSite(t)
	events, app := s.stream("events", 2), flow.NewApp(s.name)
	gone, others := flow.From(app, events).KeyBy(firstLetter).Split(func(_, value string) bool { return strings.HasSuffix(value, "gone") })
	changelog := others.ToTable("latest", flow.DeleteOn(gone)).Topic().Name()
	send := func(partition int32, value string, at time.Duration) {
		s.send(event{keyIn(partition, 2), value, epoch.Add(at)}.message(events))
	}
	hasTombstone := func() bool {
		return slices.ContainsFunc(s.Read(changelog), func(r *kgo.Record) bool { return string(r.Key) == "a" && r.Value == nil })
	}
	send(0, "a gone", time.Hour)
	send(0, "b", 2*time.Hour)
	running := s.start(app).caughtUp()
	send(1, "a earlier", 0)
	running.caughtUp()
	equal(t, "a tombstone while a partition lags", hasTombstone(), false)
	send(1, "c", 2*time.Hour)
	running.until("the key has a tombstone", hasTombstone)
}

func TestATableThatHasGrownAndIsWrittenOutThroughNoStageIsNamedInTheLog(t *testing.T) {
	s := newSite(t)
	source, app := s.table("source", 2), flow.NewApp(s.name)
	flow.FromTable(app, source).To(s.table("copy", 1))
	flow.Count("counts", flow.From(app, s.stream("other", 2)))
	s.send(source.Message(keyIn(0, 2), "at home"))
	running := s.start(app).caughtUp()
	equal(t, "a warning for a key in its home", running.log.Has("put Store before the output"), false)
	s.Produce(kafkatest.Record(source.Name(), 1, keyIn(0, 2), "stray"))
	running.until("it warns", func() bool { return running.log.Has("put Store before the output") })
}

func init() {
	one := func(isRow bool, key, value int) []number {
		return []number{{isRow: isRow, key: fmt.Sprint("key-", key), value: value}}
	}
	latest := func(app *flow.App, from numberSources, _ int) {
		gone, others := flow.From(app, from.events).Split(func(_ string, n int64) bool { return n%5 == 0 })
		others.ToTable("latest", flow.DeleteOn(gone))
	}
	keyBy := func(newKey func(string, int64) string) func(*flow.App, numberSources, int) {
		return func(app *flow.App, from numberSources, _ int) { flow.FromTable(app, from.rows).KeyBy("keyed", newKey) }
	}
	anyRow := func(n, size int) []number { return one(true, scattered(n, size), n) }
	growths = append(growths,
		growth{
			"ToTable", func(app *flow.App, from numberSources, _ int) { flow.From(app, from.events).ToTable("latest") },
			func(n, size int) []number { return one(false, scattered(n, size), n) },
		},
		growth{"ToTable with DeleteOn", latest, func(n, size int) []number { return one(false, scattered(n, size), n+n/size) }},
		growth{"KeyBy of a table", keyBy(func(key string, _ int64) string { return "new-" + key }), anyRow},
		growth{"KeyBy of a table to one key", keyBy(func(string, int64) string { return "hot" }), anyRow},
	)
}
