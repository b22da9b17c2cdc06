package flow_test

import (
	"fmt"
	"math/rand/v2"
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
	"github.com/goka/goka/internal/topology"
)

// validFrom reads the seconds in a value such as "a@10".
func validFrom(value string) time.Time {
	_, text, _ := strings.Cut(value, "@")
	seconds, _ := strconv.ParseFloat(text, 64)
	return atSecond(seconds)
}

func clicksAsOf(asOf flow.AsOf, steps ...func(*flow.Table[string]) *flow.Table[string]) *flow.App {
	app := flow.NewApp("app")
	table := flow.FromTable(app, regions, flow.RowTime(validFrom))
	for _, step := range steps {
		table = step(table)
	}
	flow.LeftJoinAsOf("join", flow.From(app, clicks), table, asOf, leftPair, codec.String()).To(results)
	return app
}

func dated(row string) goka.Message { return regions.Message("k", row) }

func TestAnEventMeetsTheRowThatWasValidAtItsTime(t *testing.T) {
	deleted := func(seconds float64) goka.Message { return regionAt("k", "", seconds) }
	for name, c := range map[string]struct {
		rows []goka.Message
		want string // at 5, 15, 25 and 35
	}{
		"in order":            {[]goka.Message{dated("a@10"), dated("b@25")}, "- a@10 b@25 b@25"},
		"out of order":        {[]goka.Message{dated("c@30"), dated("a@1"), dated("b@20")}, "a@1 a@1 b@20 c@30"},
		"a correction":        {[]goka.Message{dated("wrong@10"), dated("b@30"), dated("a@10")}, "- a@10 a@10 b@30"},
		"a tombstone":         {[]goka.Message{dated("a@10"), deleted(20), dated("b@30")}, "- a@10 - b@30"},
		"a row that is ahead": {[]goka.Message{dated("a@10"), dated("b@30"), deleted(20)}, "- a@10 - -"},
		"written again":       {[]goka.Message{dated("wrong@10"), deleted(20), deleted(22), dated("a@10")}, "- a@10 a@10 a@10"},
		"late and deleted":    {[]goka.Message{dated("b@10"), deleted(20), dated("a@1")}, "a@1 b@10 - -"},
	} {
		for way, step := range map[string]func(*flow.Table[string]) *flow.Table[string]{
			"unchained": (*flow.Table[string]).Unchain,
			"stored":    func(t *flow.Table[string]) *flow.Table[string] { return t.Store("stored") },
		} {
			t.Run(name+", "+way, func(t *testing.T) {
				tt := gokatest.New(t, gokatest.WithStartTime(atSecond(1000)))
				gokatest.StartApp(tt, clicksAsOf(flow.AsOf{Retention: time.Hour}, step))
				tt.Send(c.rows...)
				var want []string
				for i, row := range strings.Fields(c.want) {
					tt.Send(clickAt("k", float64(10*i+5)))
					want = append(want, fmt.Sprint(10*i+5, "+", row))
				}
				equal(t, "results", joined(tt), strings.Join(want, " "))
			})
		}
	}
}

func TestALateRowDoesNotUndoWhatAFilterHasDeleted(t *testing.T) {
	tt := gokatest.New(t)
	gokatest.StartApp(tt, clicksAsOf(flow.AsOf{Retention: time.Hour}, func(t *flow.Table[string]) *flow.Table[string] {
		return t.Filter(func(_, row string) bool { return !strings.HasPrefix(row, "closed") })
	}))
	tt.Send(dated("closed@20"), dated("a@10"), clickAt("k", 15), clickAt("k", 25))
	equal(t, "results", joined(tt), "15+a@10 25+-")
}

func TestChangeEventsAreDatedByTheirRows(t *testing.T) {
	app := flow.NewApp("app")
	changes := flow.ChangeFormat[string, string]{Codec: codec.String(), Row: func(event string) (*string, error) {
		if row, isWrite := strings.CutPrefix(event, "write "); isWrite {
			return &row, nil
		}
		return nil, nil
	}}
	table := flow.FromChanges(app, views, changes, flow.RowTime(validFrom))
	flow.LeftJoinAsOf("join", flow.From(app, clicks), table, flow.AsOf{Retention: time.Hour}, leftPair, codec.String()).To(results)
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	tt.Send(views.Message("k", "write b@20"), views.Message("k", "write a@10"), views.Message("k", "delete").WithTimestamp(atSecond(30)))
	tt.Send(clickAt("k", 5), clickAt("k", 15), clickAt("k", 25), clickAt("k", 35))
	equal(t, "results", joined(tt), "5+- 15+a@10 25+b@20 35+-")
}

// Each key's latest change is in its home, and is handled before the older ones that an earlier partition count has left elsewhere.
func TestAJoinAsOfKeepsTheRowsThatAnotherPartitionHasOvertaken(t *testing.T) {
	s := newSite(t)
	events, rates, out := s.stream("events", 1), s.table("rates", 2), s.stream("out", 1)
	app := flow.NewApp(s.name)
	table := flow.FromTable(app, rates, flow.RowTime(validFrom))
	flow.LeftJoinAsOf("join", flow.From(app, events), table, flow.AsOf{Retention: time.Hour}, leftPair, codec.String()).To(out)
	write := func(key, row string, isHome bool, writtenAt float64) {
		r := kafkatest.Keyed(rates.Name(), 2, key, row)
		if r.Timestamp = atSecond(writtenAt); row == "" {
			r.Value = nil
		}
		if !isHome {
			r.Partition = 1 - r.Partition
		}
		s.Produce(r)
	}
	write("changed", "b@20", true, 30)
	write("deleted", "", true, 30)
	p := s.start(app).caughtUp()
	write("changed", "a@10", false, 10)
	write("changed", "wrong@20", false, 20)
	write("deleted", "a@10", false, 10)
	for _, key := range []string{"changed", "deleted"} {
		s.send(events.Message(key, "15").WithTimestamp(atSecond(15)), events.Message(key, "35").WithTimestamp(atSecond(35)))
	}
	p.caughtUp()
	var got []string
	for _, r := range s.Read(out.Name()) {
		got = append(got, fmt.Sprintf("%s=%s", r.Key, r.Value))
	}
	equal(t, "results", slices.Sorted(slices.Values(got)), []string{"changed=15+a@10", "changed=35+b@20", "deleted=15+a@10", "deleted=35+-"})
}

func TestAnEventWaitsItsGraceForALateRowAndNoLonger(t *testing.T) {
	tt := gokatest.New(t, gokatest.WithPartitions(1))
	gokatest.StartApp(tt, clicksAsOf(flow.AsOf{Retention: time.Hour, Grace: 10 * time.Second}))
	tt.Send(dated("a@0"), clickAt("k", 5), clickAt("k", 14), dated("b@4"))
	equal(t, "within the grace", joined(tt), "")
	tt.Send(clickAt("k", 15), dated("c@3"), clickAt("k", 3))
	equal(t, "once the watermark is past it", joined(tt), "5+b@4 3+c@3")
	tt.Advance(9 * time.Second)
	tt.Send(dated("d@15"))
	equal(t, "before the wall clock is", joined(tt), "5+b@4 3+c@3")
	tt.Advance(time.Second)
	equal(t, "on a quiet stream", joined(tt), "5+b@4 3+c@3 14+b@4 15+d@15")
}

func TestVersionsGoAfterTheRetention(t *testing.T) {
	tt := gokatest.New(t, gokatest.WithPartitions(1))
	gokatest.StartApp(tt, clicksAsOf(flow.AsOf{Retention: 100 * time.Second}).IdleTimeout(24*time.Hour))
	tt.Send(dated("a@0"), dated("b@100"), dated("c@200"), dated("d@300"), clickAt("k", 399))
	tt.Advance(time.Hour)
	equal(t, "kept, with the mark of those that are gone", keptVersions(t, tt, "k"), 2)
	tt.Send(clickAt("k", 200), dated("too late@150"), clickAt("k", 199), clickAt("k", 400))
	tt.Advance(time.Hour)
	equal(t, "results", joined(tt), "399+d@300 200+c@200 199+- 400+d@300")
	equal(t, "kept for the latest row", keptVersions(t, tt, "k"), 1)
	tt.Send(regionAt("k", "", 500), clickAt("k", 600))
	tt.Advance(time.Hour)
	equal(t, "kept of a deleted key", keptVersions(t, tt, "k"), 0)
}

func TestAnEventWhoseVersionMayBeGoneIsReportedAsLate(t *testing.T) {
	for _, join := range []string{"JoinAsOf", "JoinStreamTable"} {
		t.Run(join, func(t *testing.T) {
			s := newSite(t)
			events, rates := s.stream("events", 1), s.table("rates", 1)
			app := flow.NewApp(s.name)
			if stream, table := flow.From(app, events), flow.FromTable(app, rates); join == "JoinAsOf" {
				flow.JoinAsOf("join", stream, table, flow.AsOf{Retention: time.Second}, innerPair, codec.String())
			} else {
				flow.JoinStreamTable("join", stream, table, innerPair, codec.String())
			}
			s.send(events.Message("k", "new"))
			p := s.start(app).caughtUp()
			p.until("an old event is logged", func() bool {
				s.send(events.Message("k", "old").WithTimestamp(epoch))
				return strings.Contains(p.log.String(), "messages were late")
			})
		})
	}
}

func TestAnEventWithoutATimeFailsAtAJoinAsOf(t *testing.T) {
	for _, grace := range []time.Duration{0, time.Second} {
		tt := gokatest.New(t)
		gokatest.StartApp(tt, clicksAsOf(flow.AsOf{Retention: time.Hour, Grace: grace}))
		failsWith(t, tt.Try(undated(clicks.Message("k", "v"))), "no event time, which stage join needs")
	}
}

func TestADeployThatWouldMixUpAJoinAsOfIsRefused(t *testing.T) {
	version := func(asOf flow.AsOf, options ...flow.SourceOption) *flow.App {
		app := flow.NewApp("app")
		flow.JoinAsOf("join", flow.From(app, clicks), flow.FromTable(app, regions, options...), asOf, innerPair, codec.String())
		return app
	}
	first := flow.AsOf{Retention: time.Hour, Grace: time.Second}
	equal(t, "other durations", deployAfter(t, version(first), version(flow.AsOf{Retention: time.Minute, Grace: time.Hour}), true), "")
	for reason, next := range map[string]*flow.App{
		"with a grace":         version(flow.AsOf{Retention: time.Hour}),
		"by a time in the row": version(first, flow.RowTime(validFrom)),
	} {
		equal(t, reason, strings.Contains(deployAfter(t, version(first), next, true), reason), true)
	}
}

func TestWhatAJoinAsOfStoresStaysAsItIs(t *testing.T) {
	app := clicksAsOf(flow.AsOf{Retention: time.Hour, Grace: time.Second})
	tt := gokatest.New(t, gokatest.WithPartitions(1))
	gokatest.StartApp(tt, app.IdleTimeout(24*time.Hour))
	tt.Send(dated("a@0"), dated("b@10"), regionAt("k", "", 4000), dated("c@5000"), clickAt("k", 3620))
	tt.Advance(2 * time.Hour)
	var got []string
	view := gokatest.View(tt, goka.NewTable("app.join.table", codec.Bytes()))
	for entry, err := range goka.NewMap[time.Time]("versions", codec.Bytes()).In(view, "k").All() {
		kafkatest.Must(t, err)
		got = append(got, fmt.Sprintf("%v %q", entry.Key.Sub(epoch).Seconds(), entry.Value))
	}
	equal(t, "the versions", got, []string{`10 "\x00\x01"`, `4000 "\x05b@10\x00"`, `5000 "\x00\x00"`})

	whole, err := topology.Of(app)
	kafkatest.Must(t, err)
	got = nil
	for _, stage := range whole.Nodes[1:] {
		got = append(got, stage.Table.Name+": "+stage.Keeps)
	}
	equal(t, "the stages", got, []string{
		"app.join.grace.table: JoinAsOf(string as string)",
		"app.join.table: JoinAsOf(string as string from regions, by a time in the row, with a grace)",
	})
}

// A key's record has room for four of them.
func TestTheLargestRowsCanHaveManyVersions(t *testing.T) {
	s := newSite(t)
	events, rates, out := s.stream("events", 1), s.table("rates", 1), s.stream("out", 1)
	app := flow.NewApp(s.name)
	stream, table := flow.From(app, events), flow.FromTable(app, rates)
	initial := func(_, row string) string { return row[:1] }
	flow.JoinStreamTable("latest", stream, table, initial, codec.String()).To(out)
	flow.JoinAsOf("valid", stream, table, flow.AsOf{Retention: time.Hour}, initial, codec.String()).To(out)
	var messages []goka.Message
	for _, at := range []float64{1, 2, 4, 5, 7, 8, 6, 3} {
		messages = append(messages, rates.Message("k", strings.Repeat(fmt.Sprint(at), 950_000)).WithTimestamp(atSecond(at)))
	}
	s.send(append(messages, events.Message("k", "").WithTimestamp(atSecond(3.5)))...)
	s.start(app).caughtUp()
	var got []string
	for _, r := range s.Read(out.Name()) {
		got = append(got, string(r.Value))
	}
	equal(t, "results", slices.Sorted(slices.Values(got)), []string{"2", "3"})
}

// Events are up to 40 seconds out of order. A row comes up to the grace after its time, or any time before.
func TestAJoinAsOfEqualsABatch(t *testing.T) {
	forSeeds(t, 20, func(t *testing.T, r trial) {
		r.shuffleDelivery()
		grace := 30 * r.IntN(2)
		app := clicksAsOf(flow.AsOf{Retention: 40 * time.Second, Grace: time.Duration(grace) * time.Second})
		var messages []goka.Message
		var events [][2]string
		versions := map[string][]datedRow{}
		for now := 100; now < 400; now += 2 {
			key := r.pick("k", 4)
			if r.IntN(2) == 0 {
				at := now - r.IntN(2)*r.IntN(40)
				messages, events = append(messages, clickAt(key, float64(at))), append(events, [2]string{key, fmt.Sprint(at)})
				continue
			}
			from := now - grace + 2*r.IntN(30)
			row := fmt.Sprint(strings.Repeat(fmt.Sprint(now), 1+r.IntN(50)), "@", from) // so that some are spilled
			messages, versions[key] = append(messages, regions.Message(key, row)), append(versions[key], datedRow{float64(from), row})
		}
		r.play(app, messages)
		r.Advance(time.Hour)
		var want []string
		for _, e := range events {
			at, _ := strconv.ParseFloat(e[1], 64)
			want = append(want, e[0]+"="+e[1]+"+"+rowAt(versions[e[0]], at))
		}
		equal(t, "results", slices.Sorted(slices.Values(history(r.Tester, results))), slices.Sorted(slices.Values(want)))
	})
}

var convertedPayments = newService("converted payments", func(app *flow.App, n siteNames) {
	payments := flow.FromTimed(app, n.stream("payments"), validFrom).KeyBy(func(_, payment string) string { return payment[:2] })
	rates := flow.FromTable(app, n.table("rates"), flow.RowTime(validFrom))
	flow.JoinAsOf("at-once", payments, rates, flow.AsOf{Retention: 7 * 24 * time.Hour}, innerPair, codec.String()).To(n.stream("at-once"))
	flow.JoinAsOf("patient", payments, rates, flow.AsOf{Retention: 7 * 24 * time.Hour, Grace: time.Second}, innerPair, codec.String()).To(n.stream("patient"))
})

// A day's rates are published on the day before, so the latest row is never the right one.
func TestPaymentsAreConvertedAtTheRateOfTheirDay(t *testing.T) {
	const days, day, currencies, perDay = 30, 24 * 60 * 60, 5, 530
	for _, way := range []string{"live", "from history"} {
		t.Run(way, func(t *testing.T) {
			s, random := newSite(t), rand.New(rand.NewPCG(1, 1))
			payments, rates := s.stream("payments", 4).Name(), s.Create(s.Name("rates"), 3, "cleanup.policy=compact", "min.compaction.lag.ms=3600000")
			outputs := []string{s.stream("at-once", 1).Name(), s.stream("patient", 1).Name()}
			rateOf := func(currency, d int) string { return fmt.Sprint(100*d+currency, "@", d*day) }
			publish := func(d int) {
				var records []*kgo.Record
				for currency := range currencies {
					records = append(records, kafkatest.Keyed(rates, 3, fmt.Sprint("c", currency), rateOf(currency, d)))
				}
				s.Produce(records...)
			}
			var want []string
			trade := func(from, to int) {
				for d := from; d < to; d++ {
					publish(d + 1)
					var records []*kgo.Record
					for i := range perDay {
						currency := random.IntN(currencies)
						payment := fmt.Sprint("c", currency, "@", d*day+i*day/perDay)
						records = append(records, kafkatest.Keyed(payments, 4, fmt.Sprint("account-", i), payment))
						want = append(want, fmt.Sprint("c", currency, "=", payment, "+", rateOf(currency, d)))
					}
					s.Produce(records...)
				}
			}
			publish(0)
			var g *pairOfProcesses
			if way == "live" {
				g = s.launch(convertedPayments)
				trade(0, days/2)
				g.until("there are results", func() bool { return len(s.Read(outputs[0])) > 0 })
				g.kill(1, func() { trade(days/2, days) })
			} else {
				trade(0, days)
				g = s.launch(convertedPayments)
				g.kill(1)
			}
			equal(t, "the kill has left work", len(s.Read(outputs[1])) < len(want), true)
			g.caughtUp()
			for _, topic := range outputs {
				g.hasWritten(topic, want)
			}
		})
	}
}
