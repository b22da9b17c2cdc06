package simulation

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/record"
)

// In the shop workload an app joins orders to customers by foreign key, and counts them by
// region. It also joins a stream with a table whose rows were all written before the start.
type shop struct {
	orders, regions map[string]string // the customer of each order, and the region of each customer
	counts          map[string]int64
	visits, greeted int
}

var (
	orderTable  = graph.NewTable("orders", codec.String())
	regionTable = graph.NewTable("regions", codec.String())
	countTable  = graph.NewTable("counts", codec.Int64())
	nameTable   = graph.NewTable("names", codec.String())
	visits      = graph.NewStream("visits", codec.String())
	greetings   = graph.NewStream("greetings", codec.String())
)

func newShop(w *world) workload {
	s := &shop{orders: map[string]string{}, regions: map[string]string{}, counts: map[string]int64{}}
	app, value := flow.NewApp("shop"), func(_, value string) string { return value }
	if w.oneIn(2) {
		sales := flow.JoinForeign("sales", flow.FromTable(app, orderTable), flow.FromTable(app, regionTable), value, value, codec.String())
		flow.Regroup("counts", sales, value, func(n int64, _ string) int64 { return n + 1 }, func(n int64, _ string) int64 { return n - 1 }, codec.Int64()).To(countTable)
		w.deployApp(app, 2)
		s.changeRows(w)
	} else {
		names := flow.FromTable(app, nameTable)
		if w.oneIn(2) {
			names = names.Unchain().Store("names").Unchain()
		}
		flow.JoinStreamTable("greet", flow.From(app, visits), names, value, codec.String()).To(greetings)
		w.deployApp(app, 2)
		s.visit(w)
	}
	return s
}

func (s *shop) changeRows(w *world) {
	w.inBursts(25, func(int) {
		topic, rows, key, row := orderTable.Name(), s.orders, w.anyKey(), []byte(w.anyKey())
		if w.oneIn(2) {
			topic, rows, row = regionTable.Name(), s.regions, []byte(anyOf(w, "north", "south", "east"))
		}
		rows[key] = string(row)
		if w.oneIn(5) {
			row = nil
			delete(rows, key)
		}
		w.home(topic, key).append(record.Record{Key: []byte(key), Value: row})
	})
	for _, l := range w.topics[countTable.Name()] {
		l.onAppend = func(r record.Record) {
			region := string(r.Key)
			s.counts[region], _ = strconv.ParseInt(string(r.Value), 10, 64)
			w.require(r.Value == nil || s.counts[region] > 0, "region %s has a count of %s", region, r.Value)
			if r.Value == nil {
				delete(s.counts, region)
			}
		}
	}
}

func (s *shop) visit(w *world) {
	for _, key := range keys {
		w.home(nameTable.Name(), key).append(record.Record{Key: []byte(key), Value: []byte(strings.ToUpper(key)), Timestamp: beginning.Add(time.Hour)})
	}
	w.inBursts(15, func(int) {
		s.visits++
		anyOf(w, w.topics[visits.Name()]...).append(record.Record{Key: []byte(w.anyKey()), Value: []byte{}})
	})
	for _, l := range w.topics[greetings.Name()] {
		l.onAppend = func(record.Record) { s.greeted++ }
	}
}

func (s *shop) missing() error {
	want := map[string]int64{}
	for _, customer := range s.orders {
		if region, found := s.regions[customer]; found {
			want[region]++
		}
	}
	if !maps.Equal(s.counts, want) || s.greeted != s.visits {
		return fmt.Errorf("the counts are %v and should be %v; %d visits have had %d greetings", s.counts, want, s.visits, s.greeted)
	}
	return nil
}
