package simulation

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/record"
)

// In the versions workload, prices change and go while sales that are out of order are joined with them. A sale must
// meet the price of its time, among at least those that it had to wait for. Versions are first dropped two minutes
// after they have ended, so the app runs for about that long before the faults begin.
type versions struct {
	world *world

	asOf       bool
	grace      time.Duration
	behind     time.Duration // how far event time is behind the wall clock
	changes    map[string][]priceChange
	awaited    map[string]datedSale
	hasDropped bool // all of goneKey
}

// A priceChange has no price if it is a deletion.
type priceChange struct {
	price         string
	at, writtenAt time.Time
}

type datedSale struct {
	key          string
	at, awaitsTo time.Time // it waits for the changes that are written before then
}

const (
	goneKey = "gone"

	// A sale is at most saleDisorder old when it is written, which is within the time that either join allows.
	saleDisorder, versionsKept = 50 * time.Second, time.Minute
)

func newVersions(w *world) workload {
	v := &versions{world: w, asOf: w.oneIn(2), changes: map[string][]priceChange{}, awaited: map[string]datedSale{}}
	app := flow.NewApp("versions").IdleTimeout(5 * time.Second)
	sales, rows := flow.From(app, saleStream), flow.FromTable(app, priceTable)
	if w.oneIn(2) {
		rows = rows.Unchain().Store("stored")
	}
	receipt := func(sale string, price *string) string {
		if price == nil {
			return sale + " "
		}
		return sale + " " + *price
	}
	if v.asOf {
		v.grace = anyOf(w, 0, 4*time.Second, 4*time.Second)
		flow.LeftJoinAsOf("priced", sales, rows, flow.AsOf{Retention: versionsKept, Grace: v.grace}, receipt, codec.String()).To(pricedSales)
	} else {
		flow.LeftJoinStreamTable("priced", sales, rows, receipt, codec.String()).To(pricedSales)
	}

	// Either the faults meet the first timers, or those find a stream that has been idle from the start. JoinStreamTable would wait an hour for that.
	calm, salesFrom := 112*time.Second+v.grace, time.Duration(0)
	if w.oneIn(2) && v.asOf {
		calm, salesFrom = 140*time.Second, 135*time.Second
	} else if w.oneIn(2) {
		v.behind = 24 * time.Hour
		app.IdleTimeout(time.Hour)
	}
	w.tell("%vas of: %t, grace %s, %s behind, sales from %s", app, v.asOf, v.grace, v.behind, salesFrom)
	rates := w.rates
	w.rates = nil
	w.createTopic(priceTable.Name(), anyOf[int32](w, 1, 2))
	w.deployApp(app, 2)
	v.watch()
	v.trade(salesFrom, calm+stormTime-2*time.Second)
	w.run(calm)
	w.rates = rates
	return v
}

func (v *versions) watch() {
	w := v.world
	for _, l := range w.topics[pricedSales.Name()] {
		l.onAppend = func(r record.Record) { v.check(string(r.Value)) }
	}
	w.home("versions.priced.table", goneKey).onAppend = func(r record.Record) {
		stamp, _ := record.ParseStamp(record.FindStamp(r.Headers))
		onlyRemembers := stamp.Absent && stamp.Collections == nil // a source's deletion, for a day
		v.hasDropped = v.hasDropped || string(r.Key) == goneKey && (r.Value == nil || onlyRemembers)
	}
}

// trade has most of its sales near the end, and some changes just after a sale, which may be dated before it.
func (v *versions) trade(salesFrom, end time.Duration) {
	w := v.world
	v.change(goneKey, "0", 0)
	w.after(time.Second, func() { v.change(goneKey, "", 0) })
	for n := range 25 {
		price := anyOf(w, "", strconv.Itoa(n), strconv.Itoa(n), strconv.Itoa(n))
		w.after(w.between(0, end), func() { v.change(anyOf(w, keys[:3]...), price, anyOf(w, 0, 0, w.between(0, 20*time.Second))) })
	}
	for n := range 30 {
		w.after(w.between(max(salesFrom, anyOf(w, 0, end-stormTime)), end), func() {
			key := anyOf(w, keys[:3]...)
			v.sell(fmt.Sprint("sale", n), key, anyOf(w, w.topics[saleStream.Name()]...), anyOf(w, 0, 0, w.between(0, saleDisorder), saleDisorder))
			if w.oneIn(3) {
				delay := w.between(0, 4*time.Second)
				w.after(delay, func() { v.change(key, strconv.Itoa(100+n), anyOf(w, 0, delay+time.Millisecond)) })
			}
		})
	}
	for _, l := range w.topics[saleStream.Name()] { // so that the watermark passes the deletion of goneKey
		w.after(max(salesFrom, 100*time.Second), func() { v.sell(fmt.Sprint("late", l.partition), keys[0], l, 0) })
	}
}

func (v *versions) ago(age time.Duration) time.Time {
	return v.world.now.Add(-v.behind - age).Truncate(time.Millisecond)
}

func (v *versions) change(key, price string, age time.Duration) {
	r := record.Record{Key: []byte(key), Timestamp: v.ago(age)}
	if price != "" {
		r.Value = []byte(price)
	} else if earlier := v.changes[key]; len(earlier) == 0 || earlier[len(earlier)-1].price == "" {
		return // it would change nothing, so Store would not pass it on
	}
	v.changes[key] = append(v.changes[key], priceChange{price, r.Timestamp, v.world.now})
	v.world.home(priceTable.Name(), key).append(r)
}

func (v *versions) sell(name, key string, to *log, age time.Duration) {
	v.awaited[name] = datedSale{key, v.ago(age), v.world.now.Add(max(v.grace-age-time.Millisecond, 0))}
	to.append(record.Record{Key: []byte(key), Value: []byte(name), Timestamp: v.ago(age)})
}

func (v *versions) check(receipt string) {
	name, met, _ := strings.Cut(receipt, " ")
	sale, isAwaited := v.awaited[name]
	v.world.require(isAwaited, "%s has a second receipt", name)
	delete(v.awaited, name)
	var right []string
	for changes := v.changes[sale.key]; ; changes = changes[:len(changes)-1] {
		if v.asOf {
			right = append(right, validAt(changes, sale.at))
		} else {
			right = append(right, v.currentAt(changes, sale.at)...)
		}
		if len(changes) == 0 || changes[len(changes)-1].writtenAt.Before(sale.awaitsTo) {
			break
		}
	}
	v.world.require(slices.Contains(right, met), "%s has met price %q, and should have met one of %q", name, met, right)
}

// validAt takes the change with the latest time up to the given one, and of equals the last.
func validAt(changes []priceChange, at time.Time) string {
	var valid priceChange
	for _, c := range changes {
		if !c.at.After(at) && !c.at.Before(valid.at) {
			valid = c
		}
	}
	return valid.price
}

// currentAt goes through the changes in their order until one is too new, but always takes the first price.
// A key may have started anew after a deletion that is old enough, so there can be two answers.
func (v *versions) currentAt(changes []priceChange, at time.Time) (prices []string) {
	var current priceChange
	for i, c := range changes {
		if i > 0 && current.price == "" && current.at.Before(v.ago(versionsKept)) {
			prices = append(prices, v.currentAt(changes[i:], at)...)
		}
		if i > 0 && c.at.After(at) {
			break
		}
		current = c
	}
	return append(prices, current.price)
}

func (v *versions) missing() error {
	if len(v.awaited) > 0 {
		return fmt.Errorf("%d sales have no receipt", len(v.awaited))
	}
	if !v.hasDropped {
		return errors.New("the versions of a key that was deleted long ago are still kept")
	}
	return nil
}
