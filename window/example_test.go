package window_test

import (
	"fmt"
	"log"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/window"
)

func ExampleNewAggregator() {
	sales, open := goka.NewStream("sales", codec.Int64()), goka.NewTable("hourly-table", window.Codec(codec.Int64()))
	totals, err := window.NewAggregator(window.Aggregation[int64, int64]{
		Windows: window.Tumbling(time.Hour),
		Grace:   time.Minute,
		Add:     func(total, cents int64) int64 { return total + cents },
		OnClose: func(e goka.Event, r window.Result[int64]) error {
			fmt.Println(e.Key(), r.Start.Format(time.Kitchen), r.Value)
			return nil
		},
	})
	if err != nil {
		log.Panic(err)
	}
	g := goka.Define("hourly", open).Input(goka.On(sales, totals.OnMessage)).OnTimer(totals.OnTimer)

	var t kafkatest.ExampleT // stands in for a test's *testing.T
	tt := gokatest.New(t, gokatest.WithStartTime(time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC)))
	gokatest.Start(tt, g)
	for _, cents := range []int64{300, 200, 700} {
		tt.Send(sales.Message("shop", cents))
		tt.Advance(40 * time.Minute)
	}
	// Output: shop 9:00AM 500
}

func ExampleNewJoiner() {
	orders, payments := goka.NewStream("orders", codec.String()), goka.NewStream("payments", codec.Int64())
	waiting := goka.NewTable("paid-table", window.JoinCodec(orders.Codec(), payments.Codec()))
	paid, err := window.NewJoiner(window.Join[string, int64]{
		After: time.Hour,
		OnMatch: func(e goka.Event, product string, cents int64) error {
			fmt.Println(e.Key(), "paid", cents, "for", product)
			return nil
		},
	})
	if err != nil {
		log.Panic(err)
	}
	g := goka.Define("paid", waiting).Input(goka.On(orders, paid.OnLeft), goka.On(payments, paid.OnRight)).OnTimer(paid.OnTimer)

	var t kafkatest.ExampleT // stands in for a test's *testing.T
	tt := gokatest.New(t)
	gokatest.Start(tt, g)
	tt.Send(orders.Message("order-1", "tea"), orders.Message("order-2", "coffee"))
	tt.Advance(time.Minute)
	tt.Send(payments.Message("order-1", 350))
	tt.Advance(2 * time.Hour)
	tt.Send(payments.Message("order-2", 400))
	// Output: order-1 paid 350 for tea
}
