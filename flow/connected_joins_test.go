package flow_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
)

type textCall = func(ctx context.Context, key, text string) (string, error)

// connectedJoins are those of joinConnected, each of which has an output of that name.
var connectedJoins = []string{"matched", "called", "called-and-moved", "calling"}

// joinConnected joins sales with prices that come from the topics of a pattern, and with slow calls on either side.
func joinConnected(app *flow.App, n siteNames, call textCall) {
	sales, prices := flow.From(app, n.stream("sales")), flow.From(app, textPattern(`prices-\d`+regexp.QuoteMeta(n.suffix)))
	join := func(way string, sales, prices *flow.Stream[string]) {
		flow.LeftJoinStreamTable(way, sales, prices.ToTable(way+"-prices"), leftPair, codec.String()).To(n.stream(way))
	}
	checked := flow.MapAsync("checked-prices", prices, 10, call, codec.String())
	join("matched", sales, prices)
	join("called", sales, checked)
	join("called-and-moved", sales, checked.KeyBy(sameKey))
	join("calling", flow.MapAsync("checked-sales", sales, 10, call, codec.String()), prices)
}

func echoSlowly(_ context.Context, _, text string) (string, error) {
	time.Sleep(rand.N(30 * time.Millisecond))
	return text, nil
}

var connectedSales = newService("connected sales", func(app *flow.App, n siteNames) { joinConnected(app, n, echoSlowly) })

func TestNoOrderOfDeliveryMakesAnEventMissARowFromACallOrANewTopic(t *testing.T) {
	forSeeds(t, 12, func(t *testing.T, r trial) {
		r.Tester = gokatest.New(t, gokatest.WithPartitions(1+r.Int32N(4)), gokatest.WithShuffledDelivery(r.Uint64()))
		app := flow.NewApp("app").OnError(func(goka.Failure) goka.Action { return goka.Retry(time.Second) })
		joinConnected(app, siteNames{}, func(_ context.Context, _, text string) (string, error) {
			if r.IntN(4) == 0 {
				return "", errService
			}
			return text, nil
		})
		var messages []goka.Message
		want := map[string]string{}
		for i := range 30 {
			key, price := fmt.Sprint("key-", i), strconv.Itoa(i)
			messages = append(messages, textStream(r.pick("prices-", 1+i/4)).Message(key, price), textStream("sales").Message(key, "sale"))
			want[key] = "sale+" + price
		}
		r.play(app, messages)
		for _, way := range connectedJoins {
			got := map[string]string{}
			for _, result := range gokatest.Records(r.Tester, textStream(way)) {
				got[result.Key] += result.Value
			}
			equal(t, way, got, want)
		}
	})
}

// Each change of a price is in any of the topics, so only its time says which is the later.
func TestASaleMeetsThePriceOfItsTimeBehindCallsAndPatterns(t *testing.T) {
	forSeeds(t, 12, func(t *testing.T, r trial) {
		r.Tester = gokatest.New(t, gokatest.WithPartitions(1+r.Int32N(4)), gokatest.WithShuffledDelivery(r.Uint64()))
		app, text := flow.NewApp("app"), codec.String()
		sales := flow.MapAsync("checked-sales", flow.From(app, textPattern(`sales-\d`)), 3, shout, text)
		prices := flow.FromChanges(app, textPattern(`prices-\d`), flow.ChangeFormat[string, string]{
			Row: func(price string) (*string, error) { return &price, nil }, Codec: text,
		})
		flow.LeftJoinAsOf("priced", sales, prices, flow.AsOf{Retention: time.Hour}, leftPair, text).To(results)
		saved := map[string]string{}
		prices.ToBatches("save", 5, 0, func(_ context.Context, batch []goka.Received[string]) error {
			for _, m := range batch {
				saved[m.Key] = m.Value
			}
			return nil
		})
		var messages []goka.Message
		var want []string
		latest := map[string]string{}
		for i := range 40 {
			key, price, at := r.pick("k", 3), strconv.Itoa(i), epoch.Add(time.Duration(i)*time.Second)
			messages = append(messages, textStream(r.pick("prices-", 1+i/10)).Message(key, price).WithTimestamp(at),
				textStream(r.pick("sales-", 1+i/10)).Message(key, "sale"+price).WithTimestamp(at))
			latest[key], want = price, append(want, key+"=SALE"+price+"+"+price)
		}
		r.play(app, messages)
		equal(t, "the sales", slices.Sorted(slices.Values(history(r.Tester, results))), slices.Sorted(slices.Values(want)))
		equal(t, "the saved prices", saved, latest)
	})
}

func TestAnEventNeverMissesARowFromACallOrANewTopic(t *testing.T) {
	s := newSite(t)
	sales, prices := s.stream("sales", 4).Name(), s.stream("prices-1", 2).Name()
	for _, way := range connectedJoins {
		s.stream(way, 1)
	}
	g, want := s.launch(connectedSales), map[string]string{}
	trade := func() {
		for range 50 {
			key, price := fmt.Sprint("key-", len(want)), strconv.Itoa(len(want))
			s.Produce(kafkatest.Keyed(prices, 2, key, price))
			s.Produce(kafkatest.Keyed(sales, 4, key, "sale"))
			want[key] = "sale+" + price
		}
	}
	check := func() {
		for _, way := range connectedJoins {
			var results []*kgo.Record
			g.until(way+" has all results", func() bool { results = s.Read(s.Name(way)); return len(results) >= len(want) })
			equal(t, "the results of "+way, len(results), len(want))
			for _, r := range results {
				equal(t, way+" for "+string(r.Key), string(r.Value), want[string(r.Key)])
			}
		}
	}
	trade()
	check()
	prices = s.stream("prices-2", 3).Name()
	trade()
	check()
	trade()
	g.kill(1, func() {
		prices = s.stream("prices-3", 2).Name()
		trade()
		equal(t, "the kill has left work", s.Lag(s.name, sales) > 0, true)
	})
	trade()
	check()
}
