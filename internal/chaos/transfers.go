//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/window"
)

// In this workload every event changes its key twice. A bank pays for it to the next
// account, at once or by a timer, and a second group
// re-keys it into windows.

const (
	sections   = 7
	windowSize = 2 * time.Second
)

// fees are what some payments also send to two busy accounts. One by a timer has none,
// since a key remembers each firing that reaches it for a week.
func (e event) fees() map[string]int64 {
	if e.byTimer() || e.account()%20 != 1 {
		return nil
	}
	return map[string]int64{"tax": 1, "fee": 2}
}

func (e event) byTimer() bool { return e.Input == 1 && e.account()%5 == 0 }

type credit struct {
	Cents int64
	Cause *event `json:",omitempty"` // none for a fee
}

func (e event) account() int {
	n, _ := strconv.Atoi(strings.TrimPrefix(e.Key, "key-"))
	return n
}

func (e event) payee() string   { return fmt.Sprint("key-", (e.account()+1)%keyCount) }
func (e event) cents() int64    { return 1 + (e.Number*31+int64(e.account()))%100 }
func (e event) section() string { return fmt.Sprint("section-", e.account()%sections) }

func transfers(s instanceSettings, options []goka.Option) ([]*goka.Processor, error) {
	bank, err := goka.NewProcessor(s.Brokers, s.bank(), options...)
	if err != nil {
		return nil, err
	}
	g, err := s.sections()
	if err != nil {
		return nil, err
	}
	counter, err := goka.NewProcessor(s.Brokers, g, options...)
	return []*goka.Processor{bank, counter}, err
}

func (s instanceSettings) bank() *goka.Graph[state] {
	credits := goka.NewLoop(s.Group, codec.JSON[credit]())
	pay := func(ctx *goka.Context[state], e event) error {
		account, cents := ctx.Value(), e.cents()
		if alwaysTransacts(s.Mode, s.Upgrade) {
			cents += account.Cents / 10 // only transactions keep this exact
		}
		ctx.Emit(credits.Message(e.payee(), credit{cents, &e}))
		ctx.Emit(events(s.Output).Message(e.Key, e))
		for collector, fee := range e.fees() { // in another order each time
			ctx.Emit(credits.Message(collector, credit{Cents: fee}))
			cents += fee
		}
		account.Cents -= cents
		ctx.SetValue(account)
		return nil
	}
	onOrder := func(ctx *goka.Context[state], e event) error {
		if !e.byTimer() {
			return pay(ctx, e)
		}
		due := ctx.Now().Add(2 * time.Second / keyCount * time.Duration(e.account()))
		ctx.SetTimer(fmt.Sprintf("%9d", e.Number), due)
		return nil
	}
	onTimer := func(ctx *goka.Context[state], t goka.Timer) error {
		e := event{Key: ctx.Key(), Input: 1}
		_, err := fmt.Sscan(t.Name, &e.Number)
		return errors.Join(err, pay(ctx, e))
	}
	receive := func(ctx *goka.Context[state], c credit) error {
		account := ctx.Value()
		account.Cents += c.Cents
		if c.Cause != nil {
			account.Inputs[c.Cause.Input].apply(c.Cause.Number)
		}
		ctx.SetValue(account)
		return nil
	}
	return s.define(s.Group).Input(goka.On(events(s.Inputs[0]), onOrder), goka.On(events(s.Inputs[1]), onOrder)).
		Loop(goka.On(credits, receive)).OnTimer(onTimer).Output(events(s.Output))
}

func windowKey(section string, start time.Time) string { return fmt.Sprint(section, " ", start.Unix()) }

func (t topics) openWindows() goka.Table[window.State[int64]] {
	return goka.NewTable(t.Group+"-sections-table", window.Codec(codec.Int64()))
}

func (s instanceSettings) sections() (*goka.Graph[window.State[int64]], error) {
	results := goka.NewStream(s.Results, codec.Int64())
	counts, err := window.NewAggregator(window.Aggregation[event, int64]{
		Windows: window.Tumbling(windowSize),
		Add:     func(n int64, _ event) int64 { return n + 1 },
		OnClose: func(ctx goka.Event, r window.Result[int64]) error {
			ctx.Emit(results.Message(windowKey(ctx.Key(), r.Start), r.Value))
			return nil
		},
		OnLate: func(ctx goka.Event, e event) error {
			slog.Warn("a window has closed without an event", "window", windowKey(ctx.Key(), e.time().Truncate(windowSize)), "program", os.Args[0])
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	g := goka.Define(s.Group+"-sections", s.openWindows()).OnTimer(counts.OnTimer).Output(results).IdleTimeout(time.Hour)
	for _, input := range s.Inputs {
		g.Input(goka.On(events(input), counts.OnMessage).EventTime(event.time).Rekey(func(_ string, e event) string { return e.section() }))
	}
	return g, nil
}

// auditTransfers compares the balances and the windows with a batch computation.
func auditTransfers(ctx context.Context, g *group, table map[string]state) (report string, sound bool, err error) {
	balances, counts := map[string]int64{}, map[string]int64{}
	for n := range g.traffic.sent {
		e := eventAt(n)
		balances[e.Key] -= e.cents()
		balances[e.payee()] += e.cents()
		for collector, fee := range e.fees() {
			balances[e.Key] -= fee
			balances[collector] += fee
		}
		counts[windowKey(e.section(), e.time().Truncate(windowSize))]++
	}
	var sum, wrongBalances int64
	for key, want := range balances {
		sum += table[key].Cents
		dependsOnOrder := alwaysTransacts(g.mode, g.from != "") && strings.HasPrefix(key, "key-")
		if table[key].Cents != want && !dependsOnOrder {
			wrongBalances++
		}
	}
	wrongWindows, open, err := g.compareWindows(ctx, g.openWindows(), counts)
	const mostOpen = 2 * sections
	report = fmt.Sprintf("  %d accounts: the sum is off by %d, and %d are wrong; %d windows: %d wrong, %d still open\n",
		len(balances), sum, wrongBalances, len(counts), wrongWindows, open)
	return report, sum == 0 && wrongBalances == 0 && wrongWindows == 0 && open <= mostOpen, err
}

// compareWindows counts each result that differs, also one that a later result has corrected.
func (g *group) compareWindows(ctx context.Context, table goka.Table[window.State[int64]], want map[string]int64) (wrong, open int, err error) {
	missing := maps.Clone(want)
	compare := func(key string, count int64) {
		if count != want[key] {
			wrong++
		}
		delete(missing, key)
	}
	latest := map[string][]byte{}
	err = g.cluster.read(ctx, table.Name(), func(r *kgo.Record) error {
		latest[string(r.Key)] = r.Value
		return nil
	})
	for section, value := range latest {
		if len(value) == 0 {
			continue
		}
		windows, decodeErr := table.Codec().Decode(value)
		err = cmp.Or(err, decodeErr)
		for _, w := range windows.Open() {
			open++
			compare(windowKey(section, w.Start), w.Value)
		}
	}
	readErr := g.cluster.read(ctx, g.Results, func(r *kgo.Record) error {
		key := string(r.Key)
		if _, first := missing[key]; !first && g.mode == exactlyOnceMode {
			wrong++
		}
		count, err := codec.Int64().Decode(r.Value)
		compare(key, count)
		return err
	})
	return wrong + len(missing), open, cmp.Or(err, readErr)
}
