// Bank moves money between accounts. A transfer debits its sender, and credits
// its receiver through the group's loop. Such a graph runs with transactions by default.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/demo"
)

// An order is keyed by its account. Without To it is a deposit.
type order struct {
	To    string
	Cents int64
}

var (
	orders   = goka.NewStream("orders", codec.JSON[order]())
	refusals = goka.NewStream("refusals", codec.JSON[order]())
	credits  = goka.NewLoop("bank", codec.Int64())
	balances = goka.NewTable("bank-table", codec.Int64())
)

func onOrder(ctx *goka.Context[int64], o order) error {
	switch {
	case o.Cents <= 0 || o.To != "" && o.Cents > ctx.Value():
		ctx.Forward(refusals)
	case o.To == "":
		return onCredit(ctx, o.Cents)
	default:
		ctx.SetValue(ctx.Value() - o.Cents)
		ctx.Emit(credits.Message(o.To, o.Cents)) // a handler can change only its own key
	}
	return nil
}

func onCredit(ctx *goka.Context[int64], cents int64) error {
	ctx.SetValue(ctx.Value() + cents)
	return nil
}

func graph() *goka.Graph[int64] {
	return goka.Define("bank", balances).Input(goka.On(orders, onOrder)).Loop(goka.On(credits, onCredit)).Output(refusals)
}

var sample = []goka.Message{
	orders.Message("savings", order{Cents: 1000}),
	orders.Message("savings", order{To: "rent", Cents: 700}),
	orders.Message("savings", order{To: "holiday", Cents: 500}), // refused
	orders.Message("savings", order{To: "holiday", Cents: 200}),
}

func run(ctx context.Context, c *demo.Cluster) error {
	if err := c.Send(ctx, []string{orders.Name(), refusals.Name()}, sample); err != nil {
		return err
	}
	p, err := goka.NewProcessor(c.Brokers, graph(), c.With()...)
	if err != nil {
		return err
	}
	if err := c.RunUntilCaughtUp(ctx, p.Run, "bank", orders.Name(), credits.Name()); err != nil {
		return err
	}
	return demo.Each(ctx, c, balances, func(account string, cents int64) { fmt.Println(account, cents) })
}

func main() {
	if err := demo.Run(nil, run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
