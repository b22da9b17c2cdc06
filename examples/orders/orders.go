package main

import (
	"fmt"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

// An Amount is the price of an order, or a payment for it.
type Amount struct{ Cents int64 }

// An Order is what the table keeps.
type Order struct {
	Status           string // empty until it is placed; then open, paid, shipped or cancelled
	Cents, PaidCents int64
}

// All are keyed by the order's id.
var (
	placed      = goka.NewStream("placed", codec.JSON[Amount]())
	payments    = goka.NewStream("payments", codec.JSON[Amount]())
	addresses   = goka.NewTable("addresses", codec.String())
	shipments   = goka.NewStream("shipments", codec.String())
	deadLetters = goka.NewStream("orders-dead", codec.Bytes())
	orders      = goka.NewTable("orders-table", codec.JSON[Order]())
)

const timeToPay = 15 * time.Minute

func onPlaced(ctx *goka.Context[Order], price Amount) error {
	order := ctx.Value()
	if order.Status != "" || price.Cents <= 0 {
		return fmt.Errorf("an order that is %q cannot be placed for %d cents", order.Status, price.Cents)
	}
	order.Status, order.Cents = "open", price.Cents
	ctx.SetTimer("unpaid", ctx.Now().Add(timeToPay))
	return settle(ctx, order)
}

func onPayment(ctx *goka.Context[Order], payment Amount) error {
	order := ctx.Value()
	if order.Status != "" && order.Status != "open" || payment.Cents <= 0 {
		return fmt.Errorf("an order that is %q cannot take %d cents", order.Status, payment.Cents)
	}
	order.PaidCents += payment.Cents
	return settle(ctx, order)
}

// settle moves an order on as far as it can go, and stores it.
func settle(ctx *goka.Context[Order], order Order) error {
	if order.Status == "open" && order.PaidCents >= order.Cents {
		order.Status = "paid"
		ctx.CancelTimer("unpaid")
	}
	if order.Status == "paid" {
		if address, known := addresses.Join(ctx); known {
			order.Status = "shipped"
			ctx.Emit(shipments.Message(ctx.Key(), address))
		} else {
			ctx.SetTimer("address", ctx.Now().Add(10*time.Second)) // a change of a joined table calls no handler
		}
	}
	ctx.SetValue(order)
	return nil
}

func onTimer(ctx *goka.Context[Order], timer goka.Timer) error {
	order := ctx.Value()
	if timer.Name == "unpaid" {
		order.Status = "cancelled"
	}
	return settle(ctx, order)
}

func setAside(goka.Failure) goka.Action { return goka.DeadLetter(deadLetters) }

func graph() *goka.Graph[Order] {
	return goka.Define("orders", orders).
		Input(goka.On(placed, onPlaced), goka.On(payments, onPayment)).
		Join(addresses).
		OnTimer(onTimer).
		OnError(setAside).
		Output(shipments, deadLetters)
}
