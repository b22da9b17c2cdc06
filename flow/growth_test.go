package flow_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

// The measurement needs GOKA_BROKERS, or kfake's work and memory would count too.
var (
	growthSize   = flag.Int("growth.size", 0, "with how many rows, versions or ids to measure each operator, beside 1,000")
	growthEvents = flag.Int("growth.events", 100_000, "how many events to time at each size")
	growthAlone  = flag.Bool("growth.alone", false, "measure in this process, and not each operator in one of its own")
)

// A growth is an operator with a load that keeps its state at some size.
type growth struct {
	name string

	// build adds the operator to an app. It may use either source or both.
	build func(app *flow.App, from numberSources, size int)

	// load returns the messages of the nth step. The first size steps build up the state, and the later ones are timed.
	load func(n, size int) []number
}

type numberSources struct {
	events goka.Stream[int64]
	rows   goka.Table[int64]
}

// A number is a message of a step, and has that step's time.
type number struct {
	isRow bool
	key   string
	value int
	hasID bool // as from a graph with EmitIDs
}

// timeOfStep is a millisecond for each step, so a retention of size milliseconds keeps that many.
func timeOfStep(n int) time.Time { return epoch.Add(time.Duration(n) * time.Millisecond) }

// scattered goes through all numbers below size in an order that no cache foresees.
func scattered(n, size int) int { return n * 7_654_321 % size }

// growths gets each operator's entries from the init of its test file.
var growths = []growth{{
	name:  "Count",
	build: func(app *flow.App, from numberSources, _ int) { flow.Count("counts", flow.From(app, from.events)) },
	load:  func(n, size int) []number { return []number{{key: fmt.Sprint("key-", scattered(n, size))}} },
}}

func TestWhatAnEventCostsAsTheStateGrows(t *testing.T) {
	if *growthSize == 0 {
		t.Skip("needs -growth.size")
	}
	for _, g := range growths {
		t.Run(g.name, func(t *testing.T) {
			if !*growthAlone { // the C heap keeps much of what an earlier app has freed
				output, err := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", strings.Replace(t.Name(), "/", "/^", 1)+"$", "-growth.alone",
					fmt.Sprint("-growth.size=", *growthSize), fmt.Sprint("-growth.events=", *growthEvents)).CombinedOutput()
				t.Logf("%s", output)
				kafkatest.Must(t, err)
				return
			}
			small, _ := g.cost(t, 1000)
			large, peakMB := g.cost(t, *growthSize)
			t.Logf("%s of CPU for an event, then %s: %.1f times; peak %d MB", small, large, large.Seconds()/small.Seconds(), peakMB)
		})
	}
}

// cost writes the timed steps in a transaction, so that the app sees them only when the writing is done.
func (g growth) cost(t *testing.T, size int) (cpu time.Duration, peakMB int) {
	s := newSiteAlone(t)
	from := numberSources{goka.NewStream(s.stream("events", 1).Name(), codec.Int64()), goka.NewTable(s.table("rows", 1).Name(), codec.Int64())}
	app := flow.NewApp(s.name)
	g.build(app, from, size)

	g.write(s, s.Client(), from, 0, size, size)
	debug.FreeOSMemory()
	kafkatest.Must(t, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // which resets the peak
	p := s.start(app, defaults...)
	defer p.stop()
	p.caughtUpAtLength()

	writer := s.Client(kgo.TransactionalID(s.name + "-load"))
	kafkatest.Must(t, writer.BeginTransaction())
	g.write(s, writer, from, size, size+*growthEvents, size)
	_, cpu = measure(t, func() {
		kafkatest.Must(t, writer.EndTransaction(t.Context(), kgo.TryCommit))
		p.caughtUpAtLength()
	})
	status, err := os.ReadFile("/proc/self/status")
	kafkatest.Must(t, err)
	kB, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	kafkatest.Must(t, err)
	return cpu / time.Duration(*growthEvents), kB * 1024 / 1e6
}

func (g growth) write(s *site, writer *kgo.Client, to numberSources, first, end, size int) {
	var records []*kgo.Record
	for n := first; n < end; n++ {
		for _, m := range g.load(n, size) {
			topic := to.events.Name()
			if m.isRow {
				topic = to.rows.Name()
			}
			r := kafkatest.Record(topic, 0, m.key, strconv.Itoa(m.value))
			if m.hasID {
				id := record.ID{Emit: record.Emit{Offset: int64(n)}, Floor: int64(n - n%100)}.Header()
				r.Headers = []kgo.RecordHeader{{Key: id.Key, Value: id.Value}}
			}
			r.Timestamp, records = timeOfStep(n), append(records, r)
		}
		if len(records) >= 5000 || n == end-1 {
			kafkatest.Must(s.t, writer.ProduceSync(s.t.Context(), records...).FirstErr())
			records = nil
		}
	}
}

// caughtUpAtLength is caughtUp with no deadline but the test's, and with so few requests that they do not count.
func (in *instance) caughtUpAtLength() {
	kafkatest.Must(in.site.t, in.WaitReady(in.site.t.Context()))
	for _, topic := range slices.Concat(in.inputs, in.inputs) {
		for in.site.Lag(in.site.name, topic) > 0 && !in.hasEnded() {
			time.Sleep(250 * time.Millisecond)
		}
	}
}
