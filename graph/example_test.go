package graph_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
)

// t stands in for a test's *testing.T.
var t kafkatest.ExampleT

func ExampleGraph_Join() {
	orders := goka.NewStream("orders", codec.String())
	countries := goka.NewTable("countries", codec.String()) // by customer, as orders are
	g := goka.Stateless("shipping").Join(countries).Input(goka.On(orders, func(ctx *goka.Context[goka.None], product string) error {
		country, known := countries.Join(ctx)
		fmt.Printf("%s to %q, known: %t\n", product, country, known)
		return nil
	}))

	tt := gokatest.New(t)
	gokatest.Start(tt, g)
	tt.Send(countries.Message("customer-1", "NO"), orders.Message("customer-1", "tea"), orders.Message("customer-2", "coffee"))
	// Output:
	// tea to "NO", known: true
	// coffee to "", known: false
}

func ExampleGraph_OnError() {
	amounts, dead := goka.NewStream("amounts", codec.Int64()), goka.NewStream("amounts-dead", codec.Bytes())
	refuse := func(*goka.Context[goka.None], int64) error { return errors.New("the bank is closed") }
	g := goka.Stateless("payments").Input(goka.On(amounts, refuse)).Output(dead).OnError(func(f goka.Failure) goka.Action {
		if f.Attempt < 3 && !errors.Is(f.Err, goka.ErrUndecodable) {
			return goka.Retry(time.Second)
		}
		return goka.DeadLetter(dead)
	})

	tt := gokatest.New(t)
	gokatest.Start(tt, g)
	tt.Send(amounts.Message("k", 5), gokatest.Raw(amounts, []byte("k"), []byte("five")))
	for _, letter := range gokatest.Records(tt, dead) {
		fmt.Printf("%s, attempts: %s\n", letter.Value, letter.Headers["goka-attempts"])
	}
	// Output:
	// 5, attempts: 3
	// five, attempts: 1
}

func ExampleGraph_OnTimer() {
	heartbeats, devices := goka.NewStream("heartbeats", codec.String()), goka.NewTable("watchdog-table", codec.String())
	g := goka.Define("watchdog", devices).
		Input(goka.On(heartbeats, func(ctx *goka.Context[string], report string) error {
			ctx.SetValue(report)
			ctx.SetTimer("silent", ctx.Now().Add(time.Minute))
			return nil
		})).
		OnTimer(func(ctx *goka.Context[string], timer goka.Timer) error {
			fmt.Println(ctx.Key(), "is", timer.Name, "after", ctx.Value())
			return nil
		})

	tt := gokatest.New(t)
	gokatest.Start(tt, g)
	tt.Send(heartbeats.Message("oven", "180 C"), heartbeats.Message("freezer", "-18 C"))
	tt.Advance(45 * time.Second)
	tt.Send(heartbeats.Message("oven", "200 C"))
	tt.Advance(45 * time.Second)
	// Output: freezer is silent after -18 C
}

func ExampleOnAsync() {
	texts, translations := goka.NewStream("texts", codec.String()), goka.NewTable("translator-table", codec.String())
	translate := func(_ context.Context, _, text string) (string, error) {
		return strings.ToUpper(text), nil // a slow call to another service
	}
	keep := func(ctx *goka.Context[string], _, translation string) error {
		ctx.SetValue(translation)
		return nil
	}
	g := goka.Define("translator", translations).Input(goka.OnAsync(texts, 100, translate, keep))

	tt := gokatest.New(t)
	gokatest.Start(tt, g)
	tt.Send(texts.Message("greeting", "hello"))
	fmt.Println(gokatest.Values(tt, translations))
	// Output: map[greeting:HELLO]
}
