// Shop joins orders to their customers by foreign key, and sums the sales by region.
// It runs on an embedded broker, and shows that a customer who moves takes the sales along.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/demo"
	"github.com/goka/goka/flow"
)

type order struct {
	Customer string
	Cents    int64
}

type customer struct{ Region string }

type sale struct {
	Region string
	Cents  int64
}

var (
	orders    = goka.NewTable("orders", codec.JSON[order]())
	customers = goka.NewTable("customers", codec.JSON[customer]())
)

func pipeline() (*flow.App, *flow.Table[int64]) {
	app := flow.NewApp("shop")
	sales := flow.JoinForeign("sales", flow.FromTable(app, orders), flow.FromTable(app, customers),
		func(_ string, o order) string { return o.Customer },
		func(o order, c customer) sale { return sale{c.Region, o.Cents} }, codec.JSON[sale]())
	return app, flow.Regroup("totals", sales,
		func(_ string, s sale) string { return s.Region },
		func(total int64, s sale) int64 { return total + s.Cents },
		func(total int64, s sale) int64 { return total - s.Cents }, codec.Int64())
}

var story = []struct {
	title   string
	changes []goka.Message
}{
	{"three orders:", []goka.Message{
		customers.Message("ann", customer{"north"}), customers.Message("bob", customer{"south"}),
		orders.Message("1", order{"ann", 500}), orders.Message("2", order{"ann", 250}), orders.Message("3", order{"bob", 100}),
	}},
	{"ann moves south:", []goka.Message{customers.Message("ann", customer{"south"})}},
}

func run(ctx context.Context, c *demo.Cluster) error {
	app, totals := pipeline()
	for _, chapter := range story {
		if err := c.Send(ctx, []string{orders.Name(), customers.Name()}, chapter.changes); err != nil {
			return err
		}
		if err := c.RunApp(ctx, app); err != nil {
			return err
		}
		fmt.Println(chapter.title)
		if _, err := demo.PrintTop(ctx, c, totals.Topic()); err != nil {
			return err
		}
	}
	return nil
}

func main() {
	if err := demo.Run(nil, run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
