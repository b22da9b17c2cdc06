package flow_test

import (
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
)

// The measurements need GOKA_BROKERS, or kfake's own work would count too.
var (
	idleFor        = flag.Duration("idle.for", 0, "for how long to measure the CPU time of an idle app")
	idleStages     = flag.Int("idle.stages", 30, "how many stages that app has")
	idlePartitions = flag.Int("idle.partitions", 32, "how many partitions it has")
	latencyEvents  = flag.Int("latency.events", 0, "of how many events to measure the latency")
	widePartitions = flag.Int("wide.partitions", 600, "how many partitions the source of a wide app has")
	wideStages     = flag.Int("wide.stages", 8, "how many stages that app has")
	wideTasks      = flag.Int("wide.tasks", 1, "how many tasks it has")
)

// defaults undoes the options that make tests quick.
var defaults = []goka.Option{classic, goka.WithCommitInterval(time.Second)}

// measure returns how long something takes, and the CPU time of the process meanwhile.
func measure(t *testing.T, run func()) (took, cpu time.Duration) {
	used := func() time.Duration {
		var usage syscall.Rusage
		kafkatest.Must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	began, before := time.Now(), used()
	run()
	return time.Since(began).Round(time.Millisecond), (used() - before).Round(time.Millisecond)
}

func TestWhatAnIdleAppCosts(t *testing.T) {
	if *idleFor == 0 {
		t.Skip("needs -idle.for")
	}
	for name, steps := range map[string]func(*flow.Stream[string]) *flow.Stream[string]{"chained": asTheyAre, "rekeyed": rekeyed} {
		t.Run(name, func(t *testing.T) {
			s := newSiteAlone(t)
			in, options := s.stream("in", int32(*idlePartitions)), append(slices.Clip(defaults), goka.WithStateDir(t.TempDir()))
			out := s.outputOfChain()
			start := func(what string) (p *instance) {
				app := flow.NewApp(s.name)
				countInStages(flow.From(app, in), *idleStages, steps).To(out)
				took, cpu := measure(t, func() { p = s.start(app, options...); kafkatest.Must(t, p.WaitReady(t.Context())) })
				t.Logf("%s: %s, with %s of CPU", what, took, cpu)
				return p
			}
			p := start("first start")
			keys := 4 * *idlePartitions
			s.sendToKeys(in, keys)
			for len(s.Read(out.Name())) < keys && !p.hasEnded() {
				time.Sleep(time.Second)
			}
			for range 3 { // in the first, event time may still be on its way through the stages
				took, cpu := measure(t, func() { time.Sleep(*idleFor / 3) })
				t.Logf("idle: %.1f%% of a core", 100*cpu.Seconds()/took.Seconds())
			}
			p.stop()
			start("restart").stop()
			options = defaults
			start("restart without local stores").stop()

			app := flow.NewApp(s.name)
			countInStages(flow.From(app, in), *idleStages, steps)
			partitions := (1 + *idleStages + len(s.inboxes(app))) * *idlePartitions
			took, _ := measure(t, func() { s.Create(s.Name("as-many"), int32(partitions)) })
			t.Logf("to create %d partitions, as for the first start, takes the brokers alone %s", partitions, took)
		})
	}
}

// startCounter runs a graph that does what one stage of a chain does.
func (s *site) startCounter(group string, in, out goka.Stream[string], options ...goka.Option) *instance {
	count := func(ctx *goka.Context[int64], _ string) error {
		ctx.SetValue(ctx.Value() + 1)
		ctx.Emit(out.Message(ctx.Key(), fmt.Sprint(ctx.Value())))
		return nil
	}
	g := goka.Define(group, goka.NewTable(s.Own(group+"-table"), codec.Int64())).Input(goka.On(in, count)).Output(out)
	p, err := goka.NewProcessor(s.Brokers, g, append(options, goka.WithExactlyOnce(), goka.WithStateDir(s.t.TempDir()), goka.WithLogger(slog.New(slog.DiscardHandler)))...)
	kafkatest.Must(s.t, err)
	return s.run(&instance{Processor: p, site: s, log: new(kafkatest.Log), ended: make(chan struct{})})
}

func TestLatencyAtALightLoad(t *testing.T) {
	if *latencyEvents == 0 {
		t.Skip("needs -latency.events")
	}
	s := newSiteAlone(t)
	const partitions = 4
	out, names := s.outputOfChain(), []string{"an exactly-once graph", "one stage", "four stages"}
	inputs := []goka.Stream[string]{s.stream("graph", partitions), s.stream("one", partitions), s.stream("four", partitions)}
	s.startCounter(s.name, inputs[0], out).ready()
	for i, stages := range []int{1, 4} {
		app := flow.NewApp(fmt.Sprint(s.name, "-", stages))
		countInStages(flow.From(app, inputs[1+i]), stages, asTheyAre).To(out)
		s.start(app, defaults...).ready()
	}

	client := s.Client(kgo.ConsumeTopics(out.Name()), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ProducerLinger(0))
	latencies, random := make([][]time.Duration, len(inputs)), rand.New(rand.NewPCG(1, 1))
	for event := range *latencyEvents {
		for i, in := range inputs { // in turns, so that all meet the same machine
			time.Sleep(time.Duration(20+random.IntN(20)) * time.Millisecond)
			began := time.Now()
			kafkatest.Must(t, client.ProduceSync(t.Context(), kafkatest.Keyed(in.Name(), partitions, fmt.Sprint("key-", event), "event")).FirstErr())
			kafkatest.Must(t, client.PollRecords(t.Context(), 1).Err())
			latencies[i] = append(latencies[i], time.Since(began))
		}
	}
	median := func(i int) time.Duration { return slices.Sorted(slices.Values(latencies[i]))[*latencyEvents/2] }
	for i, name := range names {
		t.Logf("%s: median %s, %.2f times the line before", name, median(i).Round(100*time.Microsecond), median(i).Seconds()/median(max(i-1, 0)).Seconds())
	}
}

// Each partition has a commit of its own, and all of them together are more than one request holds.
func TestAnAppWithAWideSourceAndLongNamesCommits(t *testing.T) {
	s := newSite(t)
	const step = 1000 // so many partitions a slow broker makes in time
	in := s.stream(strings.Repeat("w", 200), int32(min(*widePartitions, step)))
	for has := step; has < *widePartitions; has += step {
		s.Grow(in.Name(), int32(min(*widePartitions, has+step)))
	}
	s.Create(s.name+".tasks", int32(*wideTasks))
	app := flow.NewApp(s.name)
	events := flow.From(app, in)
	var last *flow.Table[int64]
	for i := range *wideStages {
		last = flow.Count(fmt.Sprint(strings.Repeat("n", 99), i), events)
	}
	var records []*kgo.Record
	for partition := range int32(*widePartitions) {
		records = append(records, kafkatest.Record(in.Name(), partition, "key", "event"))
	}
	s.Produce(records...)

	var p *instance
	took, cpu := measure(t, func() { p = s.start(app, defaults...).ready() })
	t.Logf("the start took %s, with %s of CPU", took, cpu)
	took, cpu = measure(t, func() {
		client := s.Client(kgo.ConsumeTopics(last.Topic().Name()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		p.until("all events are counted", func() bool {
			return slices.ContainsFunc(client.PollFetches(nil).Records(), func(r *kgo.Record) bool { //nolint:staticcheck // with no context it does not wait
				return string(r.Value) == fmt.Sprint(*widePartitions)
			})
		})
		p.stop()
	})
	t.Logf("the events took %s, with %s of CPU", took, cpu)
	equal(t, "the lag", s.Lag(s.name, in.Name()), 0)
}
