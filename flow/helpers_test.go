package flow_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/topology"
)

func TestMain(m *testing.M) { kafkatest.Main(m, serve) }

type order struct {
	Customer string
	Cents    int64
}

type sale struct {
	Region string
	Cents  int64
}

var (
	orders  = goka.NewTable("orders", codec.JSON[order]())
	regions = goka.NewTable("regions", codec.String()) // by customer
	clicks  = goka.NewStream("clicks", codec.String())
	views   = goka.NewStream("views", codec.String())
	results = goka.NewStream("results", codec.String())
	rows    = goka.NewTable("rows", codec.String())

	epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
)

func customerOf(_ string, o order) string { return o.Customer }
func toSale(o order, region string) sale  { return sale{region, o.Cents} }
func regionOf(_ string, s sale) string    { return s.Region }
func addSale(sum int64, s sale) int64     { return sum + s.Cents }
func dropSale(sum int64, s sale) int64    { return sum - s.Cents }
func byValue(_, value string) string      { return value }

// pair shows a missing side as "-".
func pair[L, R any](l *L, r *R) string {
	var left, right any = "-", "-"
	if l != nil {
		left = *l
	}
	if r != nil {
		right = *r
	}
	return fmt.Sprint(left, "+", right)
}

func innerPair[L, R any](l L, r R) string { return pair(&l, &r) }
func leftPair[L, R any](l L, r *R) string { return pair(&l, r) }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func failsWith(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got %v, want an error with %q", err, text)
		}
	}
}

// history returns all that a topic has been sent, as "key=value", or as "key" for a deletion.
func history[T any](tt *gokatest.Tester, topic goka.Source[T]) (all []string) {
	for _, r := range gokatest.Records(tt, topic) {
		if r.Null {
			all = append(all, r.Key)
		} else {
			all = append(all, fmt.Sprint(r.Key, "=", r.Value))
		}
	}
	return all
}

// viewed returns a table as a view sees it.
func viewed[T any](t *testing.T, tt *gokatest.Tester, table goka.Table[T]) map[string]T {
	t.Helper()
	all := map[string]T{}
	for entry, err := range gokatest.View(tt, table).All() {
		kafkatest.Must(t, err)
		all[entry.Key] = entry.Value
	}
	return all
}

// A trial is one seeded run of an app.
type trial struct {
	*gokatest.Tester
	*rand.Rand
	t *testing.T
}

// forSeeds keeps all cores busy, so it does not run beside the tests that wait for a broker, which it would starve.
func forSeeds(t *testing.T, seeds uint64, run func(*testing.T, trial)) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 1))
			tt := gokatest.New(t, gokatest.WithPartitions(1+random.Int32N(4)), gokatest.WithShuffledReplay(seed))
			run(t, trial{tt, random, t})
		})
	}
}

func (r trial) pick(prefix string, n int) string { return fmt.Sprint(prefix, r.IntN(n)) }

// play starts the app on a backlog of some of the messages. It sends the rest in runs, with crashes and aborted transactions.
func (r trial) play(app *flow.App, messages []goka.Message) {
	r.t.Helper()
	whole, err := topology.Of(app)
	kafkatest.Must(r.t, err)
	var written []string
	for _, n := range whole.Place(nil).Nodes {
		if written = append(written, topology.Names(n.Outputs...)...); n.Table != nil {
			written = append(written, n.Table.Name)
		}
	}
	backlog := r.IntN(len(messages)/2 + 1)
	r.Send(messages[:backlog]...)
	gokatest.StartApp(r.Tester, app)
	for rest := messages[backlog:]; len(rest) > 0; {
		run := rest[:min(1+r.IntN(20), len(rest))]
		rest = rest[len(run):]
		r.FailNextEmit(goka.NewStream(written[r.IntN(len(written))], codec.Bytes()))
		if r.IntN(3) == 0 {
			r.Send(run...)
		} else {
			r.SendAndCrash(run...)
		}
	}
}

// A model is a table as a batch computation sees it.
type model[T any] struct {
	topic goka.Table[T]
	rows  map[string]T
}

func newModel[T any](topic goka.Table[T]) model[T] { return model[T]{topic, map[string]T{}} }

// change deletes the row one time in four.
func (m model[T]) change(r trial, key string, row T) goka.Message {
	if r.IntN(4) == 0 {
		delete(m.rows, key)
		return m.topic.Tombstone(key)
	}
	m.rows[key] = row
	return m.topic.Message(key, row)
}

func (m model[T]) row(key string) *T {
	if row, found := m.rows[key]; found {
		return &row
	}
	return nil
}

// shopChanges returns changes of both tables. Some orders have no customer, and some customers do not exist.
func shopChanges(r trial, count int) (changes []goka.Message, _ model[order], _ model[string]) {
	allOrders, allRegions := newModel(orders), newModel(regions)
	for range count {
		o := order{r.pick("k", 6), r.Int64N(100)}
		if r.IntN(8) == 0 {
			o.Customer = ""
		}
		if r.IntN(3) == 0 {
			changes = append(changes, allRegions.change(r, r.pick("k", 5), r.pick("region", 3)))
		} else {
			changes = append(changes, allOrders.change(r, r.pick("k", 10), o))
		}
	}
	return changes, allOrders, allRegions
}
