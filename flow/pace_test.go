package flow_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/window"
)

var timedEvents = flag.Int("history", 0, "time hourly windows over so many events, which span an hour and then a month")

const month = 30 * 24 * time.Hour

// A pageCount counts pages in windows behind a change of key, as an app or as a graph with a loop.
type pageCount struct {
	asApp       bool
	spec        window.Aggregation[string, int64]
	maxBuffered int // if it is set, the graph has a join in place of windows, and reports each page as unmatched

	events, pages int
	span          time.Duration
	busy, empty   int32 // partitions
}

func inAppAndGraph(t *testing.T, test func(t *testing.T, c pageCount)) {
	for _, name := range []string{"app", "graph"} {
		t.Run(name, func(t *testing.T) {
			test(t, pageCount{asApp: name == "app", spec: window.Count[string](window.Tumbling(time.Hour), 0), pages: 5})
		})
	}
}

// start writes the history, and an event in each busy partition that closes its windows. It returns how many those are.
func (c pageCount) start(s *site) (in, out string, windows int64, until func(string, func() bool)) {
	source, results := s.stream("in", c.busy+c.empty), goka.NewStream(s.stream("out", 1).Name(), codec.Int64())
	var records []*kgo.Record
	add := func(partition int32, page string, after time.Duration) {
		r := kafkatest.Record(source.Name(), partition, "user", page)
		r.Timestamp, records = epoch.Add(after), append(records, r)
	}
	distinct := map[string]bool{}
	for i := range c.events {
		page, after := fmt.Sprint("page-", i%c.pages), c.span/time.Duration(c.events)*time.Duration(i)
		distinct[fmt.Sprint(page, epoch.Add(after).Truncate(time.Hour))] = true
		add(int32(i)%c.busy, page, after)
	}
	for partition := range c.busy {
		add(partition, "end", c.span+2*time.Hour)
	}
	s.Produce(records...)

	options := []goka.Option{goka.WithStateDir(s.t.TempDir()), goka.WithLogger(slog.New(slog.DiscardHandler)), goka.WithProperty("group.protocol", "consumer")}
	if *timedEvents == 0 {
		options = append(options, goka.WithCommitInterval(100*time.Millisecond))
	}
	p, err := c.processor(s, source, results, options)
	kafkatest.Must(s.t, err)
	ctx, cancel := context.WithCancel(s.t.Context())
	running := &instance{Processor: p, site: s, cancel: cancel, ended: make(chan struct{})}
	go func() {
		running.err = p.Run(ctx)
		close(running.ended)
	}()
	s.t.Cleanup(func() { <-running.ended })
	return source.Name(), results.Name(), int64(len(distinct)), running.until
}

func (c pageCount) processor(s *site, in goka.Stream[string], out goka.Stream[int64], options []goka.Option) (*goka.Processor, error) {
	if c.asApp {
		app := flow.NewApp(s.name).IdleTimeout(time.Hour)
		counts := flow.AggregateWindows("counts", flow.From(app, in).KeyBy(byValue), c.spec, codec.Int64())
		flow.Map(counts.Final, func(_ string, r window.Result[int64]) int64 { return r.Value }, codec.Int64()).To(out)
		for _, suffix := range []string{".tasks", ".counts.in", ".counts.table"} {
			s.Own(s.name + suffix)
		}
		return flow.NewProcessor(s.Brokers, app, options...)
	}
	s.Own(s.name + "-loop")
	s.Own(s.name + "-table")
	if c.maxBuffered > 0 {
		join, err := window.NewJoiner(window.Join[string, string]{MaxBuffered: c.maxBuffered, OnUnmatchedLeft: func(e goka.Event, _ string) error {
			e.Emit(out.Message(e.Key(), 1))
			return nil
		}})
		kafkatest.Must(s.t, err)
		return goka.NewProcessor(s.Brokers, goka.Define(s.name, goka.NewTable(s.name+"-table", window.JoinCodec(codec.String(), codec.String()))).
			Input(goka.On(in, join.OnLeft).Rekey(byValue)).OnTimer(join.OnTimer).Output(out), options...)
	}
	c.spec.OnClose = func(e goka.Event, r window.Result[int64]) error {
		e.Emit(out.Message(e.Key(), r.Value))
		return nil
	}
	counts, err := window.NewAggregator(c.spec)
	kafkatest.Must(s.t, err)
	return goka.NewProcessor(s.Brokers, goka.Define(s.name, goka.NewTable(s.name+"-table", window.Codec(codec.Int64()))).
		Input(goka.On(in, counts.OnMessage).Rekey(byValue)).OnTimer(counts.OnTimer).Output(out).IdleTimeout(time.Hour), options...)
}

// closeAll waits for as long as more windows close.
func (c pageCount) closeAll(s *site) {
	_, out, windows, until := c.start(s)
	for closed := int64(0); closed < windows; {
		before := closed
		until("more windows have closed", func() bool {
			closed = int64(len(s.Read(out)))
			return closed > before
		})
	}
}

func TestAnEmptyPartitionPausesNoOtherWhileTheWindowsHaveRoom(t *testing.T) {
	t.Parallel()
	inAppAndGraph(t, func(t *testing.T, c pageCount) {
		s, began := newSite(t), time.Now()
		c.events, c.span, c.busy, c.empty = max(*timedEvents, 3000), month, 3, 1
		in, _, _, until := c.start(s)
		until("the source is read", func() bool { return s.Lag(s.name, in) == 0 })
		t.Logf("%d events took %s", c.events, time.Since(began).Round(time.Millisecond))
	})
}

// Each event opens a window, and one too many would stop the processor.
func TestManyPartitionsKeepAKeyWithinASmallLimitOfOpenWindows(t *testing.T) {
	t.Parallel()
	inAppAndGraph(t, func(t *testing.T, c pageCount) {
		c.spec.MaxOpen = 100
		c.events, c.pages, c.span, c.busy = 128, 1, 128*time.Hour, 8
		c.closeAll(newSite(t))
	})
}

func TestAKeyStaysWithinAJoinsLimitOfRecords(t *testing.T) {
	pageCount{maxBuffered: 100, events: 128, pages: 1, span: 128 * time.Hour, busy: 2}.closeAll(newSite(t))
}

func TestAMonthOfHourlyWindowsTakesAtMostTwiceAsLongAsAnHour(t *testing.T) {
	if *timedEvents == 0 {
		t.Skip("it needs -history")
	}
	inAppAndGraph(t, func(t *testing.T, c pageCount) {
		took := map[time.Duration]time.Duration{}
		for _, span := range []time.Duration{time.Hour, month} {
			t.Run(span.String(), func(t *testing.T) {
				cluster, began := kafkatest.New(t), time.Now()
				c.events, c.span, c.busy = *timedEvents, span, 4
				c.closeAll(&site{cluster, t, cluster.Name("app")})
				took[span] = time.Since(began).Round(time.Millisecond)
			})
		}
		if t.Log(took); took[month] > 2*took[time.Hour] {
			t.Error("the month has taken too long")
		}
	})
}
