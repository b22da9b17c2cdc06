// Enrich turns orders into invoices. It joins each order with its customer,
// looks up the price, and sets aside what it cannot make sense of.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/demo"
)

// An order is keyed by its customer.
type order struct {
	ID, Product string
	Quantity    int64
}

var (
	orders      = goka.NewStream("orders", codec.JSON[order]())
	countries   = goka.NewTable("countries", codec.String()) // by customer, as orders are
	prices      = goka.NewTable("prices", codec.Int64())     // by product
	invoices    = goka.NewStream("invoices", codec.String())
	deadLetters = goka.NewStream("orders-dead", codec.Bytes())

	errUnknown = errors.New("unknown")
)

func invoice(ctx *goka.Context[goka.None], o order) error {
	country, knownCustomer := countries.Join(ctx)
	price, knownProduct := prices.Lookup(ctx, o.Product)
	if !knownCustomer || !knownProduct {
		return fmt.Errorf("customer %q or product %q is %w", ctx.Key(), o.Product, errUnknown)
	}
	ctx.Emit(invoices.Message(o.ID, fmt.Sprintf("%d cents to %s", price*o.Quantity, country)))
	return nil
}

// policy gives a table's update a moment to arrive. Bad bytes never get better.
func policy(f goka.Failure) goka.Action {
	if errors.Is(f.Err, errUnknown) && f.Attempt <= 5 {
		return goka.Retry(100 * time.Millisecond)
	}
	return goka.DeadLetter(deadLetters)
}

func graph() *goka.Graph[goka.None] {
	return goka.Stateless("enrich").Input(goka.On(orders, invoice)).Join(countries).Lookup(prices).
		Output(invoices, deadLetters).OnError(policy)
}

var sample = []goka.Message{
	countries.Message("customer-1", "NO"),
	prices.Message("tea", 350),
	orders.Message("customer-1", order{"order-1", "tea", 2}),
	orders.Message("customer-2", order{"order-2", "tea", 1}),
}

func run(ctx context.Context, c *demo.Cluster) error {
	if err := c.Send(ctx, []string{orders.Name(), countries.Name(), prices.Name(), invoices.Name(), deadLetters.Name()}, sample); err != nil {
		return err
	}
	p, err := goka.NewProcessor(c.Brokers, graph(), c.With()...)
	if err != nil {
		return err
	}
	if err := c.RunUntilCaughtUp(ctx, p.Run, "enrich", orders.Name()); err != nil {
		return err
	}
	show := func(label, topic string) error {
		return demo.Each(ctx, c, goka.NewTable(topic, codec.String()), func(key, text string) { fmt.Println(label, key, text) })
	}
	return errors.Join(show("invoice:", invoices.Name()), show("set aside:", deadLetters.Name()))
}

func main() {
	if err := demo.Run(nil, run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
