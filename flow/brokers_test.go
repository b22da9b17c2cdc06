package flow_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/window"
)

// A site is a cluster with one app on it.
type site struct {
	*kafkatest.Cluster
	t    *testing.T
	name string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return newSiteAlone(t)
}

// newSiteAlone is for a measurement, beside which no other test may run.
func newSiteAlone(t *testing.T) *site {
	c := kafkatest.New(t)
	return &site{c, t, c.Name("app")}
}

func (s *site) stream(name string, partitions int32) goka.Stream[string] {
	return goka.NewStream(s.Create(s.Name(name), partitions, "retention.ms=-1"), codec.String())
}

func (s *site) table(name string, partitions int32, options ...goka.TopicOption) goka.Table[string] {
	return goka.NewTable(s.Create(s.Name(name), partitions, "cleanup.policy=compact"), codec.String(), options...)
}

func (s *site) send(messages ...goka.Message) {
	emitter, err := goka.NewEmitter(s.Brokers)
	kafkatest.Must(s.t, err)
	for _, m := range messages {
		kafkatest.Must(s.t, emitter.Emit(s.t.Context(), m, nil))
	}
	kafkatest.Must(s.t, emitter.Close(s.t.Context()))
}

type instance struct {
	*goka.Processor
	site   *site
	inputs []string
	log    *kafkatest.Log
	cancel func()
	ended  chan struct{}
	err    error
}

func (s *site) start(app *flow.App, options ...goka.Option) *instance {
	in := &instance{site: s, log: new(kafkatest.Log), ended: make(chan struct{})}
	p, err := flow.NewProcessor(s.Brokers, app, append([]goka.Option{
		goka.WithStateDir(s.t.TempDir()), goka.WithCommitInterval(100 * time.Millisecond),
		goka.WithLogger(slog.New(slog.NewTextHandler(in.log, nil))), goka.WithProperty("group.protocol", "consumer"),
	}, options...)...)
	kafkatest.Must(s.t, err)
	whole, _ := topology.Of(app)
	for _, n := range whole.Place(nil).Nodes {
		in.inputs = append(in.inputs, n.InputNames()...)
	}
	for _, name := range whole.OwnTopics() {
		s.Own(name)
	}
	in.Processor = p
	return s.run(in)
}

func (s *site) run(in *instance) *instance {
	ctx, cancel := context.WithCancel(s.t.Context())
	in.cancel = cancel
	go func() {
		in.err = in.Run(ctx)
		close(in.ended)
	}()
	s.t.Cleanup(func() {
		<-in.ended
		if s.t.Failed() {
			s.t.Log(in.log.String(), in.err)
		}
	})
	return in
}

func (in *instance) until(what string, holds func() bool) {
	in.site.t.Helper()
	kafkatest.Eventually(in.site.t, what, func() bool {
		select {
		case <-in.ended:
			in.site.t.Fatalf("Run ended before %s: %v", what, in.err)
		default:
		}
		return holds()
	})
}

// caughtUp waits for each input in turn, and twice, since a join by foreign key goes back to its first stage.
func (in *instance) caughtUp() *instance {
	in.site.t.Helper()
	_ = in.WaitReady(in.site.t.Context()) // until says why not
	for _, topic := range slices.Concat(in.inputs, in.inputs) {
		in.until(topic+" has no lag", func() bool { return in.site.Lag(in.site.name, topic) == 0 })
	}
	return in
}

func (in *instance) stop() {
	in.cancel()
	<-in.ended
	kafkatest.Must(in.site.t, in.err)
}

func (in *instance) isRefused(texts ...string) {
	in.site.t.Helper()
	select {
	case <-in.ended:
	case <-time.After(kafkatest.Patience):
		in.site.t.Fatal("it was not refused")
	}
	failsWith(in.site.t, in.err, texts...)
	if _, ok := errors.AsType[*goka.TopicError](in.err); !ok {
		in.site.t.Fatalf("%v is no TopicError", in.err)
	}
}

func TestTablesWithOtherPartitionsAndPartitionersAreJoined(t *testing.T) {
	s := newSite(t)
	left, right, out := s.table("left", 2, goka.PartitionedBy(goka.SaramaPartitioner)), s.table("right", 3), s.table("out", 1)
	app := flow.NewApp(s.name)
	joined := flow.JoinTables("joined", flow.FromTable(app, left), flow.FromTable(app, right), innerPair, codec.String())
	joined.To(out)
	want := map[string]string{}
	var messages []goka.Message
	for i := range 30 {
		key := fmt.Sprint("key-", i)
		want[key], messages = "l+r", append(messages, left.Message(key, "l"))
		s.Produce(kafkatest.Record(right.Name(), int32(i%3), key, "r")) // by a partitioner that nobody has declared
	}
	s.send(messages...)
	first := s.start(app).caughtUp()
	equal(t, "the rows", s.Table(out.Name()), want)
	equal(t, "the stage's partitions", len(s.Ends(joined.Topic().Name())), 3)

	local, err := goka.Local(first.Processor, joined.Topic())
	kafkatest.Must(t, err)
	first.until("the row is stored", func() bool {
		row, _, _ := local.Get("key-7")
		return row == "l+r"
	})
	first.until("the inbox is purged", func() bool {
		starts, err := s.Admin.ListStartOffsets(t.Context(), s.name+".joined.left")
		return err == nil && starts[s.name+".joined.left"][0].Offset > 0
	})

	// A source may grow, since no state is in its partitions.
	first.stop()
	s.Grow(right.Name(), 4)
	s.Produce(kafkatest.Record(right.Name(), 3, "key-7", "new"))
	s.start(app).caughtUp()
	equal(t, "the row from the new partition", s.Table(out.Name())["key-7"], "l+new")
}

func TestAStreamsBacklogWaitsForItsTable(t *testing.T) {
	s := newSite(t)
	events, customers, regions, out := s.stream("events", 2), s.table("customers", 2), s.table("regions", 2), s.stream("out", 1)
	app := flow.NewApp(s.name)
	located := flow.JoinForeign("located", flow.FromTable(app, customers), flow.FromTable(app, regions), byValue, byValue, codec.String())
	flow.LeftJoinStreamTable("joined", flow.From(app, events), located, leftPair, codec.String()).To(out)
	want, messages := map[string]string{}, []goka.Message{regions.Message("north", "cold")}
	for i := range 2000 {
		key := fmt.Sprint("key-", i)
		want[key], messages = "event+cold", append(messages, events.Message(key, "event").WithTimestamp(epoch), customers.Message(key, "north"))
	}
	s.send(messages...)
	s.start(app).caughtUp()
	equal(t, "the distinct results", slices.Compact(slices.Sorted(maps.Values(s.Table(out.Name())))), []string{"event+cold"})
	equal(t, "the results", len(s.Read(out.Name())), len(want))
}

// The backlog spans far more windows than a key may have open, and one partition is ten times as dense as the other.
func TestTwoInstancesTakeALongBacklogThroughWindowsBehindAChangeOfKey(t *testing.T) {
	s := newSite(t)
	in, out := s.stream("in", 2), s.stream("out", 1)
	app := flow.NewApp(s.name)
	spec := window.Count[string](window.Tumbling(time.Minute), 0)
	spec.MaxOpen = 800
	counts := flow.AggregateWindows("counts", flow.From(app, in).KeyBy(byValue), spec, codec.Int64())
	shown(counts.Final).Merge(counts.Late).To(out)

	var records []*kgo.Record
	var events []event
	add := func(partition int32, page string, at time.Time) {
		r := kafkatest.Record(in.Name(), partition, "user", page)
		r.Timestamp, records, events = at, append(records, r), append(events, event{value: page, at: at})
	}
	for i := range 2000 {
		at := epoch.Add(time.Duration(i) * time.Minute)
		add(0, "page", at)
		if i%10 == 0 {
			add(1, "page", at)
		}
	}
	want := countIn(events, fixed(time.Minute, time.Minute))
	add(0, "end", epoch.AddDate(0, 0, 2))
	add(1, "end", epoch.AddDate(0, 0, 2))
	kafkatest.Must(t, s.Client().ProduceSync(t.Context(), records...).FirstErr())

	first := s.start(app)
	s.start(app).caughtUp()
	var got []string
	first.until("all windows have closed", func() bool {
		got = nil
		for _, r := range s.Read(out.Name()) {
			got = append(got, string(r.Key)+"="+string(r.Value))
		}
		return len(got) >= len(want)
	})
	equal(t, "the windows", slices.Sorted(slices.Values(got)), want)
}

func TestASourceWaitsForItsWindowsAlsoAfterARestart(t *testing.T) {
	s := newSite(t)
	history, silent := s.stream("history", 1), s.stream("silent", 1)
	app := flow.NewApp(s.name).IdleTimeout(time.Hour) // so the silent source holds the watermark back
	const lead = 512
	spec := window.Count[string](window.Tumbling(time.Minute), 0)
	spec.MaxOpen = 2 + 3*2*lead // a third of those that are free is for the messages, which the two sources share
	flow.AggregateWindows("counts", flow.From(app, history).Merge(flow.From(app, silent)), spec, codec.Int64())
	longAgo := silent.Message("other", "").WithTimestamp(epoch.AddDate(-1, 0, 0)) // so all history is beyond the room's time
	s.send(longAgo)
	var records []*kgo.Record
	for i := range 2000 {
		records = append(records, kafkatest.Record(history.Name(), 0, "page", ""))
		records[i].Timestamp = epoch.Add(time.Duration(i) * time.Minute)
	}
	s.Produce(records...)

	for range 2 {
		p := s.start(app)
		p.until("the source has used up its lead", func() bool { return s.Committed(s.name, history.Name())[0] >= lead })
		kafkatest.Must(t, p.WaitReady(t.Context()))
		for range 5 { // each gives the source a turn
			s.send(longAgo)
			p.until("the other source has moved", func() bool { return s.Lag(s.name, silent.Name()) == 0 })
		}
		p.stop()
		equal(t, "the source's commit", s.Committed(s.name, history.Name())[0], lead)
	}
}

func TestDeploysKeepStateOrAreRefusedByName(t *testing.T) {
	s := newSite(t)
	in, names := s.stream("in", 1), s.table("names", 1)
	version := func(build func(*flow.Stream[string], *flow.Table[string]), changeable ...string) *instance {
		app := flow.NewApp(s.name).AllowChange(changeable...)
		build(flow.From(app, in).Unchain(), flow.FromTable(app, names))
		return s.start(app)
	}
	addLength := func(n int64, v string) int64 { return n + int64(len(v)) }
	lengths := func(events *flow.Stream[string], _ *flow.Table[string]) {
		flow.Aggregate("sum", events, addLength, codec.Int64())
	}
	sums := func() map[string]string { return s.Table(s.name + ".sum.table") }
	s.send(in.Message("k", "ab"), names.Message("k", "ann"))
	old := version(lengths).caughtUp()

	// Steps that change the inbox's type wait for the old version, and keep the state.
	mapped := version(func(events *flow.Stream[string], _ *flow.Table[string]) {
		sizes := flow.Map(events.Filter(notEnd), func(_, v string) int64 { return int64(len(v)) }, codec.Int64())
		flow.Aggregate("sum", sizes, func(sum, n int64) int64 { return sum + n }, codec.Int64())
	})
	mapped.until("it waits", func() bool { return mapped.log.Has("stop all instances of the old version") })
	old.stop()
	s.send(in.Message("k", "cde"), in.Message("end", "x"))
	mapped.caughtUp().stop()
	equal(t, "the sums", sums(), map[string]string{"k": "5"})

	version(func(events *flow.Stream[string], _ *flow.Table[string]) { flow.Count("sum", events) }).
		isRefused("stage sum", "Aggregate(int64 as int64)", "Count(int64 as int64)")
	version(func(events *flow.Stream[string], _ *flow.Table[string]) {
		flow.Aggregate("sum", events, byValue, codec.String())
	}).
		isRefused("stage sum", "Aggregate(string as string)")
	version(func(events *flow.Stream[string], _ *flow.Table[string]) {
		flow.Aggregate("total", events, addLength, codec.Int64())
	}).
		isRefused("stage sum", "stage total would start empty")
	withStore := func(events *flow.Stream[string], rows *flow.Table[string]) {
		lengths(events, rows)
		rows.Store("stored")
	}
	version(withStore).isRefused("stage stored, which would lack rows", names.Name())
	topics, err := s.Admin.ListTopics(t.Context(), s.name+".total.table", s.name+".stored.in")
	kafkatest.Must(t, err)
	equal(t, "the refused versions have left topics", topics.Has(s.name+".total.table") || topics.Has(s.name+".stored.in"), false)

	version(withStore, "stored").caughtUp().stop()
	rolledBack := version(lengths).caughtUp()
	rolledBack.until("it warns", func() bool { return rolledBack.log.Has("no longer has stage stored") })
	rolledBack.stop()
	version(withStore).isRefused("stage stored, which would lack rows")

	// The stage stops at this message, which therefore stays in its inbox.
	s.send(in.Message("k", "f"))
	stuck := version(func(events *flow.Stream[string], _ *flow.Table[string]) {
		flow.Aggregate("sum", events, func(int64, string) int64 { panic("a bug") }, codec.Int64())
	})
	<-stuck.ended
	failsWith(t, stuck.err, "a bug")
	version(func(events *flow.Stream[string], _ *flow.Table[string]) {
		flow.Aggregate("sum", flow.Map(events, func(_, v string) []byte { return []byte(v) }, codec.Bytes()), func(n int64, _ []byte) int64 { return n }, codec.Int64())
	}).isRefused("stage sum", "sent them as string as string", "until it has no lag")
	version(lengths).caughtUp()
	equal(t, "the sums", sums(), map[string]string{"k": "6"})
}

func TestAStageInTheMiddleIsRemovedOnlyOnceItsInboxIsEmpty(t *testing.T) {
	s := newSite(t)
	in := s.stream("in", 2)
	version := func(middle func(string, string) string) *instance {
		app := flow.NewApp(s.name)
		events := flow.From(app, in)
		if middle != nil {
			events = flow.Aggregate("middle", events.Unchain(), middle, codec.String()).Updates()
		}
		flow.Count("counts", events)
		return s.start(app)
	}
	version(byValue).caughtUp().stop()
	s.send(in.Message("k", ""))
	<-version(func(string, string) string { panic("a bug") }).ended
	version(nil).isRefused("stage middle is gone")

	old, shorter := version(byValue).caughtUp(), version(nil)
	shorter.until("it waits", func() bool { return shorter.log.Has("stop all instances of the old version") })
	old.stop()
	s.send(in.Message("k", ""))
	shorter.caughtUp()
	version(nil).caughtUp() // the removed stage's commits do not hold a second instance up
	equal(t, "the counts", s.Table(s.name+".counts.table"), map[string]string{"k": "2"})
}

func TestAJoinThatWaitsForItsTableStopsCleanly(t *testing.T) {
	s := newSite(t)
	events, rows := s.stream("events", 1), s.table("rows", 1)
	retry := func(goka.Failure) goka.Action { return goka.Retry(time.Hour) }
	app := flow.NewApp(s.name).OnError(retry)
	never := flow.FromTable(app, rows).Filter(func(string, string) bool { panic("not yet") })
	flow.JoinStreamTable("joined", flow.From(app, events), never, byValue, codec.String())
	s.send(rows.Message("k", "row"), events.Message("k", "event"))
	for range 3 {
		in := s.start(app)
		kafkatest.Must(t, in.WaitReady(t.Context()))
		in.stop()
	}
	equal(t, "the stream's commit", s.Committed(s.name, s.name+".joined.left")[0], 0)
}
