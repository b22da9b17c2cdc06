package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

// An Amount is the price of an order, or a payment for it.
type Amount struct{ Cents int64 }

// An Order is what the table keeps.
type Order struct {
	Status           string // empty until it is placed; then open, shipped or cancelled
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
	if order.Status == "cancelled" || payment.Cents <= 0 {
		return fmt.Errorf("an order that is %q cannot take %d cents", order.Status, payment.Cents)
	}
	order.PaidCents += payment.Cents
	return settle(ctx, order)
}

var errNoAddress = errors.New("the order has no address")

// settle stores an order, and ships it once it is both placed and paid.
func settle(ctx *goka.Context[Order], order Order) error {
	if order.Status == "open" && order.PaidCents >= order.Cents {
		address, known := addresses.Join(ctx)
		if !known {
			return errNoAddress
		}
		order.Status = "shipped"
		ctx.CancelTimer("unpaid")
		ctx.Emit(shipments.Message(ctx.Key(), address))
	}
	ctx.SetValue(order)
	return nil
}

func onUnpaid(ctx *goka.Context[Order], _ goka.Timer) error {
	order := ctx.Value()
	order.Status = "cancelled"
	ctx.SetValue(order)
	return nil
}

// policy gives an address a moment to arrive, and sets all else aside at once.
func policy(f goka.Failure) goka.Action {
	if errors.Is(f.Err, errNoAddress) && f.Attempt < 5 {
		return goka.Retry(200 * time.Millisecond)
	}
	return goka.DeadLetter(deadLetters)
}

func graph() *goka.Graph[Order] {
	return goka.Define("orders", orders).
		Input(goka.On(placed, onPlaced), goka.On(payments, onPayment)).
		Join(addresses).
		OnTimer(onUnpaid).
		OnError(policy).
		Output(shipments, deadLetters)
}
