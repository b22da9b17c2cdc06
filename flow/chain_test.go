package flow_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/topology"
)

// chain returns an app whose stages each count the events of a key, and hand them on.
func (s *site) chain(in goka.Stream[string], stages int) *flow.App {
	app := flow.NewApp(s.name)
	countInStages(flow.From(app, in), stages, asTheyAre).To(s.outputOfChain())
	return app
}

func asTheyAre(events *flow.Stream[string]) *flow.Stream[string] { return events }

func rekeyed(events *flow.Stream[string]) *flow.Stream[string] {
	return events.KeyBy(func(key, _ string) string { return key })
}

// countInStages has some steps before each of its stages.
func countInStages(events *flow.Stream[string], stages int, steps func(*flow.Stream[string]) *flow.Stream[string]) *flow.Stream[string] {
	for i := range stages {
		counts := flow.Count(fmt.Sprint("stage-", i), steps(events))
		events = flow.Map(counts.Updates(), func(_ string, n int64) string { return fmt.Sprint(n) }, codec.String())
	}
	return events
}

func (s *site) outputOfChain() goka.Stream[string] {
	name := s.Name("out")
	if topics, err := s.Admin.ListTopics(s.t.Context()); err != nil || !topics.Has(name) {
		s.Create(name, 1)
	}
	return goka.NewStream(name, codec.String())
}

func (s *site) tableOf(stage int) string {
	return s.Own(fmt.Sprint(s.name, ".stage-", stage, ".table"))
}

// sendToKeys sends one event to each of some keys.
func (s *site) sendToKeys(in goka.Stream[string], keys int) {
	var records []*kgo.Record
	partitions := int32(len(s.Ends(in.Name())))
	for i := range keys {
		records = append(records, kafkatest.Keyed(in.Name(), partitions, fmt.Sprint("key-", i), "event"))
	}
	s.Produce(records...)
}

// hasCounted checks that a stage has had as many events of each of the keys.
func (s *site) hasCounted(stage, keys, events int) {
	s.t.Helper()
	want := map[string]string{}
	for i := range keys {
		want[fmt.Sprint("key-", i)] = fmt.Sprint(events)
	}
	equal(s.t, s.tableOf(stage), s.Table(s.tableOf(stage)), want)
}

// inboxes returns those of an app that exist.
func (s *site) inboxes(app *flow.App) (names []string) {
	whole, err := topology.Of(app)
	topics, listErr := s.Admin.ListTopics(s.t.Context())
	kafkatest.Must(s.t, err, listErr)
	for _, name := range whole.OwnTopics() {
		if topics.Has(name) && whole.Owner(name) == nil && name != whole.Tasks {
			names = append(names, name)
		}
	}
	return names
}

func TestStagesOnTheKeyOfTheirSourceWriteNoRecordsBetweenThem(t *testing.T) {
	s := newSite(t)
	in := s.stream("in", 3)
	s.sendToKeys(in, 20)
	app := s.chain(in, 4)
	s.start(app).caughtUp()
	s.hasCounted(3, 20, 1)

	inbox := s.name + ".stage-0.in" // for a source that is partitioned in another way
	equal(t, "the inboxes", s.inboxes(app), []string{inbox})
	equal(t, "its ends", s.Ends(inbox), map[int32]int64{0: 0, 1: 0, 2: 0})
}

func TestANewOrderOfTheManualsShopCrossesKafkaThreeTimes(t *testing.T) {
	s := newSite(t)
	orders, customers := goka.NewTable(s.table("orders", 4).Name(), codec.JSON[order]()), s.table("customers", 4)
	app := flow.NewApp(s.name)
	sales := flow.JoinForeign("sales", flow.FromTable(app, orders), flow.FromTable(app, customers), customerOf, toSale, codec.JSON[sale]())
	totals := flow.Regroup("totals", sales, regionOf, addSale, dropSale, codec.Int64())
	var trips []string // of an order, which never passes the customers' own inlet
	for line := range strings.Lines(strings.ReplaceAll(app.String(), s.name+".", "")) {
		if words := strings.Fields(line); words[3] == "trip:" && words[0] != "sales.right.in" {
			trips = append(trips, words[2])
		}
	}
	equal(t, "the trips", trips, []string{"sales.right.requests", "sales.left.answers", "totals.in"})

	s.send(customers.Message("ann", "north"))
	p := s.start(app, goka.WithCommitInterval(time.Hour)) // so that no inbox is purged
	crossings := func() (records int) {
		kafkatest.Must(t, p.WaitReady(t.Context()))
		for _, inbox := range s.inboxes(app) {
			records += len(s.Read(inbox))
		}
		return records
	}
	equal(t, "the records that the customer has caused", crossings(), 0)
	s.send(orders.Message("first", order{"ann", 100}))
	p.until("the order is summed", func() bool { return s.Table(totals.Topic().Name())["north"] == "100" })
	if n := crossings(); n == 0 || n > 3 {
		t.Errorf("the inboxes have %d records", n)
	}
}
