package flow_test

import (
	"fmt"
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
	"github.com/goka/goka/window"
)

func isSale(_, value string) bool  { return strings.HasPrefix(value, "sale") }
func sameKey(key, _ string) string { return key }

// waysToATable are the joins of pricedSales, each of which has an output of that name.
var waysToATable = []string{"plain", "staged", "shared", "joined", "ranked", "referred"}

var pricedSales = newService("priced sales", func(app *flow.App, n siteNames) {
	sales, prices := flow.From(app, n.stream("sales")), flow.FromTable(app, n.table("prices"))
	join := func(way string, sales *flow.Stream[string], prices *flow.Table[string]) {
		flow.LeftJoinStreamTable(way, sales, prices, leftPair, codec.String()).To(n.stream(way))
	}
	join("plain", sales, prices)
	join("staged", sales, prices.Store("stored").Updates().KeyBy(sameKey).ToTable("moved").Unchain())
	mixedSales, mixedPrices := flow.From(app, n.stream("mixed")).Split(isSale)
	join("shared", mixedSales, mixedPrices.KeyBy(sameKey).ToTable("mixed-prices"))
	join("joined", sales, flow.JoinStreamTable("inner", prices.Updates(), prices, byValue, codec.String()).ToTable("results"))
	best := flow.Top("best", prices, sameKey, 1, flow.Highest(func(price string) string { return price }))
	join("ranked", sales, flow.MapTable(best, func(_ string, top []goka.Entry[string]) string { return top[0].Value }, codec.String()))
	join("referred", sales, flow.JoinForeign("foreign", prices, prices, sameKey, byValue, codec.String()))
})

func TestAnEventNeverMissesARowThatWasWrittenBeforeIt(t *testing.T) {
	s := newSite(t)
	sales, prices, mixed := s.stream("sales", 4).Name(), s.table("prices", 3).Name(), s.stream("mixed", 2).Name()
	for _, way := range waysToATable {
		s.stream(way, 1)
	}
	g, sent := s.launch(pricedSales), 0
	trade := func() {
		for range 100 {
			sent++
			key, price := fmt.Sprint("key-", sent%150), strconv.Itoa(sent) // so it is a key's first row, or a change
			s.Produce(kafkatest.Keyed(prices, 3, key, price), kafkatest.Keyed(mixed, 2, key, price))
			s.Produce(kafkatest.Keyed(sales, 4, key, "sale"+price), kafkatest.Record(mixed, int32(sent%2), key, "sale"+price))
		}
	}
	trade()
	g.until("the joins have results", func() bool { return len(s.Read(s.Name("joined"))) > 0 })
	trade()
	g.kill(1, trade, func() { equal(t, "the kill has left work", s.Lag(s.name, sales) > 0, true) })
	trade()
	g.caughtUp()
	trade()

	for _, way := range waysToATable {
		var results []*kgo.Record
		g.until(way+" has all results", func() bool { results = s.Read(s.Name(way)); return len(results) >= sent })
		var receipts []string
		for _, r := range results {
			receipts = append(receipts, string(r.Value))
		}
		checkReceipts(t, way, receipts, sent)
	}
}

// checkReceipts requires one for each sale, with the price that was written just before it, or a later one.
func checkReceipts(t *testing.T, way string, receipts []string, sales int) {
	t.Helper()
	met, missed := map[int]bool{}, []string{}
	for _, receipt := range receipts {
		var written, price int
		if _, err := fmt.Sscanf(receipt, "sale%d+%d", &written, &price); err == nil && price >= written {
			met[written] = true
		} else {
			missed = append(missed, receipt)
		}
	}
	if len(met) != sales || len(receipts) != sales {
		t.Errorf("%s: %d of %d sales have met their price, in %d results; these have not: %.500s", way, len(met), sales, len(receipts), fmt.Sprint(missed))
	}
}

func TestNoOrderOfDeliveryMakesAnEventMissItsRow(t *testing.T) {
	const sales = 30
	forSeeds(t, 8, func(t *testing.T, r trial) {
		r.Tester = gokatest.New(t, gokatest.WithPartitions(1+r.Int32N(4)), gokatest.WithShuffledDelivery(r.Uint64()))
		var n siteNames
		var messages []goka.Message
		for i := range sales {
			key, price := r.pick("key-", 8), strconv.Itoa(i)
			messages = append(messages, n.table("prices").Message(key, price), n.stream("mixed").Message(key, price),
				n.stream("sales").Message(key, "sale"+price), n.stream("mixed").Message(key, "sale"+price))
		}
		gokatest.StartApp(r.Tester, pricedSales.app(n))
		r.Send(messages...)
		for _, way := range waysToATable {
			var receipts []string
			for _, result := range gokatest.Records(r.Tester, n.stream(way)) {
				receipts = append(receipts, result.Value)
			}
			checkReceipts(t, way, receipts, sales)
		}
	})
}

// The source has to pause for the windows again and again, and those wait for the join.
func TestAPacedSourceGoesThroughAJoinWithABusyTable(t *testing.T) {
	s := newSite(t)
	history, busy, out := s.stream("history", 1), s.table("busy", 2), s.stream("out", 1)
	app := flow.NewApp(s.name)
	spec := window.Count[string](window.Tumbling(time.Minute), 0)
	spec.MaxOpen = 400
	joined := flow.LeftJoinStreamTable("joined", flow.From(app, history), flow.FromTable(app, busy), leftPair, codec.String())
	counts := flow.AggregateWindows("counts", joined, spec, codec.Int64())
	shown(counts.Final).Merge(counts.Late).To(out)
	records := make([]*kgo.Record, 1001)
	for i := range records {
		records[i] = kafkatest.Record(history.Name(), 0, "page", "")
		records[i].Timestamp = epoch.Add(time.Duration(i) * time.Minute)
	}
	s.Produce(records...)
	defer s.Load(busy.Name(), 2)()
	s.start(app).until("all windows but the last have closed", func() bool { return len(s.Read(out.Name())) == len(records)-1 })
}

func TestAnEventWaitsForARowBehindAnOpenTransaction(t *testing.T) {
	s := newSite(t)
	sales, prices, out := s.stream("sales", 1), s.table("prices", 1), s.stream("out", 1)
	app := flow.NewApp(s.name)
	flow.LeftJoinStreamTable("joined", flow.From(app, sales), flow.FromTable(app, prices).Unchain().Store("stored").Unchain(), leftPair, codec.String()).To(out)
	p := s.start(app).caughtUp()

	writer := s.Client(kgo.TransactionalID(s.Name("writer")))
	write := func(price string) {
		kafkatest.Must(t, writer.BeginTransaction(), writer.ProduceSync(t.Context(), kafkatest.Record(prices.Name(), 0, "k", price)).FirstErr())
	}
	write("aborted")
	s.Produce(kafkatest.Record(prices.Name(), 0, "k", "hidden"))
	s.Produce(kafkatest.Record(sales.Name(), 0, "k", "first"))
	p.until("the event is in its inbox", func() bool { return s.Lag(s.name, sales.Name()) == 0 })
	kafkatest.Must(t, writer.EndTransaction(t.Context(), kgo.TryAbort))
	p.caughtUp()

	write("aborted too") // so the topic ends with nothing that a reader is given
	kafkatest.Must(t, writer.EndTransaction(t.Context(), kgo.TryAbort))
	s.Produce(kafkatest.Record(sales.Name(), 0, "k", "second"))
	p.caughtUp()
	var got []string
	for _, r := range s.Read(out.Name()) {
		got = append(got, string(r.Value))
	}
	equal(t, "the results", got, []string{"first+hidden", "second+hidden"})
}

func TestAJoinWithAStreamAsksNothingMoreOfTheBrokersWhileItIsIdle(t *testing.T) {
	t.Parallel()
	const rest, span, none = 2500 * time.Millisecond, 5500 * time.Millisecond, "no join"
	relays := map[string]*kafkatest.Relay{}
	for _, join := range []string{none, "JoinStreamTable", "JoinAsOf with a grace"} {
		s := newSiteAlone(t)
		sales, prices, out := s.stream("sales", 2), s.table("prices", 2), s.stream("out", 1)
		app := flow.NewApp(s.name)
		events, rows := flow.From(app, sales), flow.FromTable(app, prices).Unchain().Store("stored").Unchain()
		switch join {
		case none: // the same topics and trips
			flow.JoinTables("joined", events.Unchain().ToTable("sales"), rows, innerPair, codec.String()).Updates().To(out)
		case "JoinStreamTable":
			flow.JoinStreamTable("joined", events, rows, innerPair, codec.String()).To(out)
		default:
			flow.JoinAsOf("joined", events, rows, flow.AsOf{Retention: time.Hour, Grace: 100 * time.Millisecond}, innerPair, codec.String()).To(out)
		}
		for partition := range int32(2) { // an empty one would hold back the first watermark
			s.send(prices.Message(keyIn(partition, 2), "price"))
			s.send(sales.Message(keyIn(partition, 2), "sale"))
		}
		relays[join] = s.Relay()
		s.Brokers = relays[join].Brokers
		s.start(app).caughtUp().until("it has its results", func() bool { return len(s.Read(out.Name())) == 2 })
	}
	time.Sleep(rest)
	for _, relay := range relays {
		relay.TakeCounts()
	}
	time.Sleep(span)
	without := relays[none].TakeCounts()
	delete(relays, none)
	// The apps' periodic requests are out of step. Each of an instance's four clients also refreshes its metadata now and then.
	slack := map[string]int{"Metadata": 4, "Fetch": without["Fetch"] / 4}
	for join, relay := range relays {
		with := relay.TakeCounts()
		t.Logf("in %s, with %s: %v; without: %v", span, join, with, without)
		equal(t, "readings were counted", with["OffsetFetch"] > 0, true)
		for kind, count := range with {
			if count > without[kind]+slack[kind]+2 {
				t.Errorf("%d requests of the kind %s with %s, and %d without", count, kind, join, without[kind])
			}
		}
	}
}

// One side of a join of tables is ahead, so its result has a later time than the other side's change that follows.
func TestAnEventMeetsAChangeThatHasReachedAJoinedTableAfterALaterOne(t *testing.T) {
	var n siteNames
	app, text := flow.NewApp("app"), codec.String()
	sales, names, prices, out := n.stream("sales"), n.table("names"), n.table("prices"), n.stream("out")
	products := flow.JoinTables("products", flow.FromTable(app, names), flow.FromTable(app, prices), byValue, text)
	flow.LeftJoinStreamTable("priced", flow.From(app, sales), products, leftPair, text).To(out)
	tt := gokatest.New(t, gokatest.WithPartitions(1))
	gokatest.StartApp(tt, app)
	at := func(second int) time.Time { return tt.Now().Add(time.Duration(second-30) * time.Second) }
	for _, m := range []goka.Message{
		names.Message("k", "old").WithTimestamp(at(0)), prices.Message("k", "1").WithTimestamp(at(0)),
		names.Message("k", "new").WithTimestamp(at(20)), prices.Message("k", "2").WithTimestamp(at(10)),
		sales.Message("k", "before").WithTimestamp(at(5)), sales.Message("k", "between").WithTimestamp(at(15)), sales.Message("k", "after").WithTimestamp(at(25)),
	} {
		tt.Send(m)
	}
	equal(t, "the receipts", history(tt, out), []string{"k=before+1", "k=between+2", "k=after+2"})
}

func TestAnEventMeetsAllOfAnAggregateWhoseEventsWereOutOfOrder(t *testing.T) {
	type counts = *flow.Table[int64]
	joinNow := func(sales *flow.Stream[string], c counts) *flow.Stream[string] {
		return flow.LeftJoinStreamTable("priced", sales, c, leftPair, codec.String())
	}
	joinAsOf := func(sales *flow.Stream[string], c counts) *flow.Stream[string] {
		return flow.LeftJoinAsOf("priced", sales, c, flow.AsOf{Retention: time.Hour}, leftPair, codec.String())
	}
	for name, c := range map[string]struct {
		join    func(*flow.Stream[string], counts) *flow.Stream[string]
		options []flow.StageOption
	}{
		"a join": {joinNow, nil}, "a join, with Expire": {joinNow, []flow.StageOption{flow.Expire(time.Hour)}},
		"as of": {joinAsOf, nil}, "as of, with Expire": {joinAsOf, []flow.StageOption{flow.Expire(time.Hour)}},
	} {
		var n siteNames
		app, sales, visits, out := flow.NewApp("app"), n.stream("sales"), n.stream("visits"), n.stream("out")
		c.join(flow.From(app, sales), flow.Count("counts", flow.From(app, visits), c.options...)).To(out)
		tt := gokatest.New(t, gokatest.WithPartitions(1))
		gokatest.StartApp(tt, app)
		for _, m := range []struct {
			topic  goka.Stream[string]
			value  string
			second int
		}{{visits, "", 0}, {visits, "", 20}, {visits, "", 10}, {sales, "before", 5}, {sales, "between", 15}, {sales, "after", 25}} {
			tt.Send(m.topic.Message("k", m.value).WithTimestamp(tt.Now().Add(time.Duration(m.second-30) * time.Second)))
		}
		equal(t, name, history(tt, out), []string{"k=before+1", "k=between+3", "k=after+3"})
	}
}

// asOfADay joins sales with a table that is made of visits. send dates a message by minutes, from five hours ago.
func asOfADay[T any](t *testing.T, table func(visits *flow.Stream[string]) *flow.Table[T]) (send func(topic, key, value string, minutes ...int), receipts func() []string) {
	var n siteNames
	tt, app := gokatest.New(t, gokatest.WithPartitions(1)), flow.NewApp("app")
	rows := table(flow.From(app, n.stream("visits")))
	flow.LeftJoinAsOf("priced", flow.From(app, n.stream("sales")), rows, flow.AsOf{Retention: 24 * time.Hour}, leftPair, codec.String()).To(n.stream("out"))
	gokatest.StartApp(tt, app)
	start := tt.Now().Truncate(time.Hour).Add(-5 * time.Hour)
	return func(topic, key, value string, minutes ...int) {
		for _, minute := range minutes {
			tt.Send(n.stream(topic).Message(key, value).WithTimestamp(start.Add(time.Duration(minute) * time.Minute)))
		}
	}, func() []string { return history(tt, n.stream("out")) }
}

func TestALateEventOfAnExpiredRowLeavesTheVersionsSince(t *testing.T) {
	for _, later := range [][]int{nil, {200, 210}, {200, 210, 280}} {
		send, receipts := asOfADay(t, func(visits *flow.Stream[string]) *flow.Table[int64] {
			return flow.Count("counts", visits, flow.Expire(time.Hour))
		})
		send("visits", "k", "", append([]int{0, 10, 20, 30}, later...)...)
		send("visits", "other", "", 295)
		send("visits", "k", "", 5)
		send("sales", "k", "sale", 35, 70, 215)
		last := map[bool]string{true: "k=sale+2", false: "k=" + leftPair[string, int64]("sale", nil)}[later != nil]
		equal(t, fmt.Sprint("the receipts with visits at ", later), receipts(), []string{"k=sale+4", "k=sale+4", last})
	}
}

func TestTheUpdateOfAnEarlierWindowLeavesTheRowOfALaterOne(t *testing.T) {
	send, receipts := asOfADay(t, func(visits *flow.Stream[string]) *flow.Table[string] {
		hourly := window.Aggregation[string, string]{Windows: window.Tumbling(time.Hour), Grace: 3 * time.Hour, Add: concat}
		updates := flow.AggregateWindows("hourly", visits, hourly, codec.String()).Updates
		return flow.Map(updates, func(_ string, r window.Result[string]) string { return r.Value }, codec.String()).ToTable("rows")
	})
	send("visits", "k", "a", 10)
	send("visits", "k", "B", 70)
	send("visits", "k", "c", 20)
	send("sales", "k", "sale", 30, 80)
	equal(t, "the receipts", receipts(), []string{"k=sale+ac", "k=sale+B"})
}
