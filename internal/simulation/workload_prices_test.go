package simulation

import (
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
)

// In the prices workload, prices rise while sales are joined with them. A sale says which price its key had when it was
// written, and must meet that or a later one. The prices reach the join by a few random steps, and may share the sales' topic.
type prices struct {
	world   *world
	app     *flow.App
	latest  map[string]int // by key
	awaited map[string]bool

	stages    int
	rotations int // how often the prices move on to the next key
}

var (
	priceStream = graph.NewStream("prices", codec.String())
	priceTable  = graph.NewTable("prices", codec.String())
	saleStream  = graph.NewStream("sales", codec.String())
	pricedSales = graph.NewStream("receipts", codec.String())
)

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
	flow.LeftJoinStreamTable("priced", sales, rows, receipt, codec.String()).To(pricedSales)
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
	if !p.world.oneIn(3) {
		return flow.From(p.app, saleStream), flow.FromTable(p.app, priceTable).Filter(failsAtTimes), saleStream.Name()
	}
	sales, changes := flow.From(p.app, priceStream).Filter(failsAtTimes).Split(func(_, value string) bool { return strings.HasPrefix(value, "sale") })
	return sales, changes.ToTable(p.stage()), priceStream.Name()
}

func (p *prices) stage() string {
	p.stages++
	return fmt.Sprint("stage", p.stages)
}

// drawStep keeps each price as it is.
func (p *prices) drawStep(rows priceRows) priceRows {
	name, price := p.stage(), func(price string, _ *string) string { return price }
	empty := func() priceRows { return flow.FromTable(p.app, graph.NewTable("for-"+name, codec.String())) }
	switch p.world.random.IntN(6) {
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
	default:
		return flow.LeftJoinStreamTable(name, rows.Updates(), rows, price, codec.String()).ToTable(p.stage())
	}
}

func nextKey(key, _ string) string { return keys[(slices.Index(keys, key)+1)%len(keys)] }

func (p *prices) trade(saleTopic string) {
	w := p.world
	partitioner := anyOf(w, record.Murmur2, record.CRC32)
	w.inBursts(30, func(n int) {
		key, logs := w.anyKey(), w.topics[priceTable.Name()]
		if !w.oneIn(4) {
			p.latest[key]++
			partition, _ := partitioner.Partition([]byte(key), int32(len(logs)))
			logs[partition].append(record.Record{Key: []byte(key), Value: []byte(strconv.Itoa(p.latest[key]))})
		}
		sale := fmt.Sprintf("sale%d %d", n, p.latest[key])
		p.awaited[sale] = true
		anyOf(w, w.topics[saleTopic]...).append(record.Record{Key: []byte(key), Value: []byte(sale)})
	})
	for _, l := range w.topics[pricedSales.Name()] {
		l.onAppend = func(r record.Record) { p.check(string(r.Value)) }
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
