package simulation

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/window"
)

// In the prices workload, prices rise while sales are joined with them. A sale says which price its key had when it was
// written, and must meet that or a later one. The prices reach the join by a few random steps, and may share the sales' topic.
type prices struct {
	world   *world
	app     *flow.App
	latest  map[string]int // by key
	awaited map[string]bool

	stages    int
	rotations int    // how often the prices move on to the next key
	apart     string // a key whose prices have a topic of their own, which a pattern must find
	isSlow    bool   // the prices wait for calls, which could not keep up with a busy table
	isHistory bool   // the records are old and hours apart, and windows follow the join, so a source may be paced
}

var (
	priceStream = graph.NewStream("prices", codec.String())
	priceTable  = graph.NewTable("prices", codec.String())
	saleStream  = graph.NewStream("sales", codec.String())
	pricedSales = graph.NewStream("receipts", codec.String())
)

const saleCount = 30

type priceRows = *flow.Table[string]

func newPrices(w *world) workload {
	p := &prices{world: w, app: flow.NewApp("prices"), latest: map[string]int{}, awaited: map[string]bool{}}
	p.app.OnError(func(goka.Failure) goka.Action { return goka.Retry(300 * time.Millisecond) })
	sales, rows, saleTopic := p.drawSources()
	for range w.random.IntN(4) {
		rows = p.drawStep(rows)
	}
	for range p.rotations {
		sales = sales.KeyBy(nextKey)
	}
	receipt := func(sale string, price *string) string {
		if price == nil {
			return sale + " 0"
		}
		return sale + " " + *price
	}
	priced := flow.LeftJoinStreamTable("priced", sales, rows, receipt, codec.String())
	priced.To(pricedSales)
	if p.isHistory = w.oneIn(3); p.isHistory {
		spec := window.Count[string](window.Tumbling(time.Minute), 0)
		spec.MaxOpen = saleCount + 3 // a third of that is the room
		flow.AggregateWindows("windows", priced, spec, codec.Int64())
	}
	w.tell("%v", p.app)
	w.createTopic(priceTable.Name(), anyOf[int32](w, 1, 2, 2, 3))
	w.deployApp(p.app, 2)
	p.trade(saleTopic)
	return p
}

func (p *prices) drawSources() (sales *flow.Stream[string], rows priceRows, saleTopic string) {
	failsAtTimes := func(string, string) bool {
		if p.world.strikes(failedHandler) {
			panic(errInjected)
		}
		return true
	}
	switch p.world.random.IntN(5) {
	case 0:
		p.apart = p.world.anyKey()
		changes := flow.From(p.app, graph.NewStreamPattern(priceStream.Name()+"(-added)?", codec.String()))
		return flow.From(p.app, saleStream), changes.Filter(failsAtTimes).ToTable(p.stage()), saleStream.Name()
	case 1, 2:
		sales, changes := flow.From(p.app, priceStream).Filter(failsAtTimes).Split(func(_, value string) bool { return strings.HasPrefix(value, "sale") })
		return sales, changes.ToTable(p.stage()), priceStream.Name()
	default:
		return flow.From(p.app, saleStream), flow.FromTable(p.app, priceTable).Filter(failsAtTimes), saleStream.Name()
	}
}

func (p *prices) stage() string {
	p.stages++
	return fmt.Sprint("stage", p.stages)
}

// drawStep keeps each price as it is.
func (p *prices) drawStep(rows priceRows) priceRows {
	name, price := p.stage(), func(price string, _ *string) string { return price }
	empty := func() priceRows { return flow.FromTable(p.app, graph.NewTable("for-"+name, codec.String())) }
	switch p.world.random.IntN(9) {
	case 0:
		return rows.Store(name)
	case 1:
		return rows.Unchain()
	case 2:
		p.rotations++
		return rows.Updates().KeyBy(nextKey).ToTable(name)
	case 3:
		return flow.LeftJoinForeign(name, rows, empty(), nextKey, price, codec.String())
	case 4:
		return flow.LeftJoinStreamTable(name, rows.Updates(), empty(), price, codec.String()).ToTable(p.stage())
	case 5:
		return flow.LeftJoinTables(name, rows, empty(), price, codec.String())
	case 6:
		p.isSlow = true
		return flow.MapAsync(name, rows.Updates(), 3, func(_ context.Context, key, price string) (string, error) {
			p.world.current.beginCall(name + " " + key)
			return price, nil
		}, codec.String()).ToTable(p.stage())
	case 7:
		p.rotations++
		top := flow.Top(name, rows, nextKey, 1, flow.Highest(func(price string) string { return price }))
		return flow.MapTable(top, func(_ string, leaders []goka.Entry[string]) string { return leaders[0].Value }, codec.String())
	default:
		return flow.LeftJoinStreamTable(name, rows.Updates(), rows, price, codec.String()).ToTable(p.stage())
	}
}

func nextKey(key, _ string) string { return keys[(slices.Index(keys, key)+1)%len(keys)] }

func (p *prices) trade(saleTopic string) {
	w := p.world
	partitioner := anyOf(w, record.Murmur2, record.CRC32)
	var at time.Time // zero for the present
	raise := func(key string) {
		logs := w.topics[priceTable.Name()]
		if key == p.apart {
			logs = []*log{source{topic: priceTable.Name()}.addedTopic(w)}
		}
		p.latest[key]++
		partition, _ := partitioner.Partition([]byte(key), int32(len(logs)))
		logs[partition].append(record.Record{Key: []byte(key), Value: []byte(strconv.Itoa(p.latest[key])), Timestamp: at})
	}
	staysBusy := !p.isSlow && w.oneIn(6)
	w.inBursts(saleCount, func(n int) {
		key := w.anyKey()
		if p.isHistory {
			at = beginning.Add(time.Duration(n-2*saleCount) * time.Hour)
		}
		if !w.oneIn(4) {
			raise(key)
		}
		if n == saleCount-1 && staysBusy {
			defer p.keepBusy(raise)
		}
		sale := fmt.Sprintf("sale%d %d", n, p.latest[key])
		p.awaited[sale] = true
		anyOf(w, w.topics[saleTopic]...).append(record.Record{Key: []byte(key), Value: []byte(sale), Timestamp: at})
	})
	for _, l := range w.topics[pricedSales.Name()] {
		l.onAppend = func(r record.Record) { p.check(string(r.Value)) }
	}
}

// keepBusy gives the table no rest until the last sale has its receipt. It adds nothing to a long
// backlog, since with the least memory each price takes a commit, and the app would never catch up.
func (p *prices) keepBusy(raise func(key string)) {
	if len(p.awaited) > 0 {
		lags := func(l *log) bool { return l.End-p.world.groups[0].committed(l).Offset > 100 }
		if key := p.world.anyKey(); !slices.ContainsFunc(p.world.topics[priceTable.Name()], lags) {
			raise(key)
		}
		p.world.after(20*time.Millisecond, func() { p.keepBusy(raise) })
	}
}

func (p *prices) check(receipt string) {
	var name string
	var written, met int
	_, err := fmt.Sscan(receipt, &name, &written, &met)
	p.world.must(err)
	sale := fmt.Sprintf("%s %d", name, written)
	p.world.require(met >= written, "%s has met price %d, though price %d was written before it", name, met, written)
	p.world.require(p.awaited[sale], "%s has a second receipt", name)
	delete(p.awaited, sale)
}

func (p *prices) missing() error {
	if len(p.awaited) > 0 {
		return fmt.Errorf("%d sales have no receipt", len(p.awaited))
	}
	return nil
}
