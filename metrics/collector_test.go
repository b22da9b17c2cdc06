package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/metrics"
)

func TestMain(m *testing.M) { kafkatest.Main(m, nil) }

// A fixture counts, forwards "emit", fails on "fail", and blocks on "block".
type fixture struct {
	*kafkatest.Cluster
	t                           *testing.T
	group, in, out, dead, table string
	collector                   *metrics.Collector
	registry                    *prometheus.Registry
	unblock                     chan struct{}
}

func newFixture(t *testing.T, c *kafkatest.Cluster) *fixture {
	f := &fixture{
		Cluster: c, t: t, group: c.Name("group"), table: c.Name("table"), unblock: make(chan struct{}),
		in: c.Create(c.Name("in"), 2), out: c.Create(c.Name("out"), 1), dead: c.Create(c.Name("dead"), 1),
		collector: metrics.NewCollector(), registry: prometheus.NewPedanticRegistry(),
	}
	f.registry.MustRegister(f.collector)
	return f
}

func (f *fixture) options() []goka.Option {
	return []goka.Option{goka.WithStateDir(f.t.TempDir()), goka.WithLogger(slog.New(slog.DiscardHandler))}
}

func (f *fixture) run(name string, o goka.Observable, run func(context.Context) error) {
	kafkatest.Must(f.t, f.collector.Add(name, o))
	ended := make(chan error)
	go func() { ended <- run(f.t.Context()) }()
	f.t.Cleanup(func() { kafkatest.Must(f.t, <-ended) })
}

func (f *fixture) start(name string) {
	out, dead := goka.NewStream(f.out, codec.String()), goka.NewStream(f.dead, codec.Bytes())
	g := goka.Define(f.group, goka.NewTable(f.table, codec.Int64())).Output(out, dead).
		OnError(func(goka.Failure) goka.Action { return goka.DeadLetter(dead) }).
		OnTimer(func(*goka.Context[int64], goka.Timer) error { return nil }).
		Input(goka.On(goka.NewStream(f.in, codec.String()), func(ctx *goka.Context[int64], text string) error {
			ctx.SetValue(ctx.Value() + 1)
			switch text {
			case "emit":
				ctx.Forward(out)
			case "fail":
				return errors.New("as asked")
			case "block":
				<-f.unblock
			case "late":
				ctx.MarkLate()
			case "timers":
				ctx.SetTimer("now", ctx.Now())
				ctx.SetTimer("tomorrow", ctx.Now().Add(24*time.Hour))
			}
			return nil
		}))
	p, err := goka.NewProcessor(f.Brokers, g, append(f.options(), goka.WithCommitInterval(50*time.Millisecond))...)
	kafkatest.Must(f.t, err)
	f.run(name, p, p.Run)
}

func (f *fixture) send(partition int32, text string, n int) {
	var records []*kgo.Record
	for i := range n {
		records = append(records, kafkatest.Record(f.in, partition, fmt.Sprint("key-", i), text))
	}
	f.Produce(records...)
}

// sum adds up the series of a metric that have the given "label=value" pairs, and counts them.
func (f *fixture) sum(name string, labels ...string) (total float64, series int) {
	families, err := f.registry.Gather()
	kafkatest.Must(f.t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			matches := 0
			for _, l := range m.GetLabel() {
				if slices.Contains(labels, l.GetName()+"="+l.GetValue()) {
					matches++
				}
			}
			if strings.HasPrefix(family.GetName(), "goka_"+name) && matches == len(labels) {
				total += m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
				series++
			}
		}
	}
	return total, series
}

func (f *fixture) await(want int64, name string, labels ...string) {
	f.t.Helper()
	kafkatest.Eventually(f.t, fmt.Sprint(name, labels, " is ", want), func() bool {
		total, series := f.sum(name, labels...)
		return series > 0 && total == float64(want)
	})
}

func (f *fixture) awaitAbove(least float64, name string, labels ...string) {
	f.t.Helper()
	kafkatest.Eventually(f.t, fmt.Sprint(name, labels, " is above ", least), func() bool {
		total, _ := f.sum(name, labels...)
		return total > least
	})
}

func TestCountersAndLagEqualWhatTheBrokerSays(t *testing.T) {
	t.Parallel()
	f := newFixture(t, kafkatest.New(t))
	f.send(0, "emit", 100)
	f.send(1, "fail", 3)
	f.send(1, "late", 5)
	f.send(1, "timers", 7)
	f.start("p")
	f.await(115, "committed_offset")
	for name, want := range map[string]int64{
		"messages_handled": 115, "message_failures": 3, "messages_dead_lettered": 3, "messages_late": 5, "timers_fired": 7, "timers_pending": 7,
		"lag_records": 0, "lag_seconds": 0, "oldest_unmarked": 0, "end_offset": 115, "fetched_offset": 115, "marked_offset": 115,
		"writes_unacknowledged": 0, "commit_failures": 0, "processor_running": 1,
	} {
		f.await(want, name)
	}
	for _, topic := range []string{f.out, f.dead, f.table} {
		f.await(int64(len(f.Read(topic))), "writes_acknowledged", "topic="+topic)
	}
	for _, name := range []string{"handler_duration", "acknowledgement_duration", "commits", "rebalances", "cache_hits", "store_size", "watermark"} {
		f.awaitAbove(0, name)
	}

	// Scrapes go on while a handler does not return.
	defer close(f.unblock)
	f.send(0, "block", 40)
	f.await(40, "lag_records", "partition=0")
	f.await(f.Lag(f.group, f.in), "lag_records")
	f.await(f.Committed(f.group, f.in)[0], "committed_offset", "partition=0")
	f.await(1, "partition_waiting", "partition=0", "reason=handler")
}

func TestAStuckPartitionIsPlain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, kafkatest.NewFake(t))
	f.start("p")
	fault := f.Stall(f.out)
	defer fault.Remove()
	f.send(0, "emit", 10)
	f.send(1, "quiet", 10)
	f.Fired(fault, 2)
	f.awaitAbove(1, "oldest_unmarked", "partition=0")
	f.await(1, "partition_waiting", "partition=0", "reason=outputs")
	f.await(10, "writes_unacknowledged", "topic="+f.out)
	f.await(10, "lag_records", "partition=0")
	f.await(0, "lag_", "partition=1")
	fault.Remove()
	f.await(0, "lag_")
}

func TestSeveralShareACollectorAndSeriesLeaveWithTheirPartition(t *testing.T) {
	t.Parallel()
	f := newFixture(t, kafkatest.New(t))
	f.start("first")
	f.await(2, "partition_state", "name=first", "state=running")
	f.start("second")
	f.await(1, "partition_state", "name=second", "state=running")
	_, of0 := f.sum("", "name=first", "partition=0")
	_, of1 := f.sum("", "name=first", "partition=1")
	if (of0 == 0) == (of1 == 0) {
		t.Errorf("the first has %d series of one partition and %d of the other", of0, of1)
	}

	view, err := goka.NewView(f.Brokers, goka.NewTable(f.table, codec.Int64()), f.options()...)
	emitter, emitterErr := goka.NewEmitter(f.Brokers)
	kafkatest.Must(t, err, emitterErr, f.collector.Add("emitter", emitter))
	f.run("view", view, view.Run)
	kafkatest.Must(t, emitter.EmitSync(t.Context(), goka.NewStream(f.in, codec.String()).Message("k", "")), emitter.Close(t.Context()))
	f.await(1, "writes_acknowledged", "name=emitter")
	f.await(1, "view_state", "state=current")

	if err := f.collector.Add("view", view); err == nil {
		t.Error("a name was taken twice")
	}
	if err := f.collector.Add("failed", (*goka.Processor)(nil)); err == nil {
		t.Error("a nil processor was taken")
	}
	f.collector.Remove("view")
	if _, series := f.sum("", "name=view"); series > 0 {
		t.Error("series are left:", series)
	}
}

func TestHealthFailsForAHungHandlerAndNotForAMisfitTopic(t *testing.T) {
	t.Parallel()
	f := newFixture(t, kafkatest.New(t))
	in, table := goka.NewStream(f.in, codec.String()), goka.NewTable(f.table, codec.Int64())
	hang := func(*goka.Context[int64], string) error { <-f.unblock; return nil }
	p, err := goka.NewProcessor(f.Brokers, goka.Define(f.group, table).Input(goka.On(in, hang)), append(f.options(), goka.WithOutageDeadline(4*time.Second))...)
	misfit, misfitErr := goka.NewProcessor(f.Brokers, goka.Define(f.Name("other"), goka.NewTable(f.out, codec.Int64())).Input(goka.On(in, hang)), f.options()...)
	kafkatest.Must(t, err, misfitErr)
	if err, s := misfit.Run(t.Context()), stats.Of(misfit); err == nil || s.Unhealthy != "" || !strings.Contains(s.Unready, "partitions") {
		t.Error(err, s)
	}
	f.run("p", p, p.Run)
	defer close(f.unblock)
	f.send(0, "", 1)
	kafkatest.Eventually(t, "it is unhealthy", func() bool { return strings.Contains(stats.Of(p).Unhealthy, "handler of partition 0") })
}

func TestAHungCallShowsAsUnmarked(t *testing.T) {
	t.Parallel()
	f := newFixture(t, kafkatest.New(t))
	p, err := goka.NewProcessor(f.Brokers, goka.Stateless(f.group).Input(goka.OnAsync(goka.NewStream(f.in, codec.String()), 1,
		func(context.Context, string, string) (string, error) { <-f.unblock; return "", nil },
		func(*goka.Context[goka.None], string, string) error { return nil })), goka.WithLogger(slog.New(slog.DiscardHandler)))
	kafkatest.Must(t, err)
	f.run("p", p, p.Run)
	defer close(f.unblock)
	f.send(0, "", 1)
	f.awaitAbove(0.5, "oldest_unmarked")
}
